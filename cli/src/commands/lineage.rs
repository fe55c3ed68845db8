//! `dimout lineage`.

use dimout_model::Result;
use dimout_proto::lineage::{ListRequest, SenderRequest, lineage_client::LineageClient};

use crate::output::{Answer, table};
use crate::views::or_dash;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the senders (the default)
    List,
    /// Print a sender's token; any earlier one of its stops working
    Add {
        /// The host that its jobs run on, or a name such as airflow
        name: String,
    },
    /// Stop accepting a sender's events; what it has sent stays
    Remove {
        /// The sender
        name: String,
    },
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let list = match arguments.action.unwrap_or(Action::List) {
        Action::List => call!(context, LineageClient::list_senders, ListRequest {})?,
        Action::Remove { name } => call!(context, LineageClient::remove_sender, SenderRequest { name })?,
        Action::Add { name } => {
            return context.print(&call!(context, LineageClient::add_sender, SenderRequest { name })?, |sender| {
                format!("OPENLINEAGE_URL={}\nOPENLINEAGE_API_KEY={}", sender.url, or_dash(&sender.token))
            });
        }
    };
    context.print(&list, |list| match &list.senders[..] {
        [] => "Nobody may send OpenLineage events. Start with: dimout lineage add NAME".to_owned(),
        all => table(
            ["sender", "added", "by"],
            all.iter().map(|one| [one.name.clone(), or_dash(&one.added), one.by.clone()]),
        ),
    })
}

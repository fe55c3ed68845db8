//! `dimout consumers`.

use dimout_model::Result;
use dimout_proto::discovery::discovery_client::DiscoveryClient;
use dimout_proto::discovery::{ConsumerList, ConsumersRequest, RuleRequest, rule_request::Ruling};

use crate::arguments::Paging;
use crate::output::{Answer, table};
use crate::views::{dataset, or_dash};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
struct Listing {
    /// Only those whose account, address, program, job or name holds this text
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Args)]
struct Subject {
    /// Its id, or a name, job, account, address or program that picks it out
    consumer: String,
    /// Why, for the audit trail
    #[arg(long)]
    reason: String,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the consumers (the default)
    List(Listing),
    /// Give a consumer a name that people know
    Name {
        #[command(flatten)]
        subject: Subject,
        /// What to call it
        name: String,
    },
    /// Count a consumer as another
    Merge {
        #[command(flatten)]
        subject: Subject,
        /// The consumer that it is counted as
        into: String,
    },
    /// Let a consumer keep nothing in use
    Ignore(Subject),
    /// Confirm that a consumer is a backup or scanner, which keeps nothing in use
    Sweeper(Subject),
    /// Take back all that was decided about a consumer
    Reset(Subject),
}

pub fn run(Arguments { action, listing }: Arguments, context: &Context) -> Result<Answer> {
    let (Subject { consumer, reason }, ruling) = match action.unwrap_or(Action::List(listing)) {
        Action::List(Listing { search, paging }) => {
            let (search, page) = (search.unwrap_or_default(), paging.page(context));
            let list = call!(context, DiscoveryClient::consumers, ConsumersRequest { search, page })?;
            return context.print_page(&list, (&list.extent, page), text);
        }
        Action::Name { subject, name } => (subject, Ruling::Name(name)),
        Action::Merge { subject, into } => (subject, Ruling::MergeInto(into)),
        Action::Ignore(subject) => (subject, Ruling::SetAside("ignored".into())),
        Action::Sweeper(subject) => (subject, Ruling::SetAside("sweeper".into())),
        Action::Reset(subject) => (subject, Ruling::Reset(true)),
    };
    context.print(&call!(context, DiscoveryClient::rule, RuleRequest { consumer, ruling: Some(ruling), reason })?, text)
}

fn text(list: &ConsumerList) -> String {
    let rows = list.consumers.iter().filter_map(|summary| {
        let consumer = summary.consumer.as_ref()?;
        let doubt = summary.may_be_sweeper.as_ref().map(|why| format!("\na sweeper? {why}")).unwrap_or_default();
        let [datasets, reads] = [summary.datasets_read, consumer.reads].map(|count| count.to_string());
        Some([
            consumer.id.clone(),
            dataset::who(consumer) + &doubt,
            or_dash(&summary.seen_on),
            datasets,
            reads,
            or_dash(&consumer.last_seen),
        ])
    });
    match list.consumers.len() {
        0 => "No consumer has been seen.".to_owned(),
        _ => table(["id", "who", "seen on", "datasets#", "reads#", "last seen"], rows),
    }
}

//! `dimout audit`.

mod pack;

use dimout_model::Result;
use dimout_proto::decommission::{AuditRequest, decommission_client::DecommissionClient};

use crate::output::Answer;
use crate::{Context, client::call, views};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<pack::Action>,
    /// Only this job or wave
    name: Option<String>,
    /// Only the items of this owner
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// Also list the items that are done, shared or kept
    #[arg(long)]
    all: bool,
    /// How many items to list, those due first; 0 lists all. The counts are always of all
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
}

pub fn run(Arguments { action, name, owner, all, limit }: Arguments, context: &Context) -> Result<Answer> {
    if let Some(action) = action {
        return pack::run(action, context);
    }
    let [name, owner] = [name, owner].map(Option::unwrap_or_default);
    let report = call!(context, DecommissionClient::audit, AuditRequest { name, owner, limit, all })?;
    context.print(&report, |report| views::decommission::audit(report, limit))?;
    Ok(if report.complete { Answer::Yes } else { Answer::No })
}

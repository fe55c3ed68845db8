//! `dimout rollback`.

use dimout_model::Result;
use dimout_proto::rehearsal::RollBackRequest;
use dimout_proto::rehearsal::rehearsals_client::RehearsalsClient;

use crate::output::Answer;
use crate::{Context, client::call, views};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job or wave. Every job that its runbook covers goes back
    name: String,
    /// Why, for the notices and the audit trail
    #[arg(long)]
    reason: Option<String>,
    /// Return once it has begun
    #[arg(long)]
    no_wait: bool,
}

pub fn run(Arguments { name, reason, no_wait }: Arguments, context: &Context) -> Result<Answer> {
    let run =
        call!(context, RehearsalsClient::roll_back, RollBackRequest { name, reason: reason.unwrap_or_default() })?;
    if no_wait { context.print(&run, views::rehearsal::run) } else { super::rehearsal::conclude(context, run) }
}

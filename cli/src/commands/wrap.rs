//! `dimout wrap`.

use dimout_model::Result;
use dimout_proto::lifecycle::{WrapRequest, lifecycle_client::LifecycleClient};

use crate::output::Answer;
use crate::{Context, client::call, views};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job: its id, name or path
    job: String,
    /// The orchestrator that now starts it
    #[arg(long = "in", value_name = "NAME")]
    orchestrator: String,
    /// The job as which the inventory lists its new entry; the two become one
    #[arg(long = "as", value_name = "JOB")]
    seen_as: Option<String>,
    /// Why, for the audit trail
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
}

pub fn run(Arguments { job, orchestrator, seen_as, reason }: Arguments, context: &Context) -> Result<Answer> {
    let request = WrapRequest { job, orchestrator, seen_as: seen_as.unwrap_or_default(), reason };
    context.print(&call!(context, LifecycleClient::wrap, request)?, views::life::text)
}

//! `dimout stage`.

use dimout_model::{Millis, Result};
use dimout_proto::lifecycle::{ShowRequest, StepRequest, lifecycle_client::LifecycleClient};

use crate::output::Answer;
use crate::{Context, arguments, client::call, views};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job or a wave
    name: String,
    /// Move it to discovered, planned, shadowing, standby, decommissioning or gone; see also `dimout cutover`
    stage: Option<String>,
    /// Name what takes over its work: a job of the inventory, or a name such as airflow/revenue
    #[arg(long, value_name = "NAME")]
    replacement: Option<String>,
    /// On your word: for a job that was under way before dimout came, or a step that it did not see
    #[arg(long, requires = "stage", requires = "reason")]
    attested: bool,
    /// When the attested step was taken [default: now]
    #[arg(long, value_name = "DATE", requires = "attested", value_parser = arguments::time)]
    on: Option<Millis>,
    /// Why; needed to attest, and to go back
    #[arg(long)]
    reason: Option<String>,
}

pub fn run(
    Arguments { name, stage, replacement, attested, on, reason }: Arguments,
    context: &Context,
) -> Result<Answer> {
    let lives = if stage.is_none() && replacement.is_none() {
        call!(context, LifecycleClient::show, ShowRequest { name })?
    } else {
        let [stage, replacement, reason] = [stage, replacement, reason].map(Option::unwrap_or_default);
        call!(context, LifecycleClient::step, StepRequest { name, stage, replacement, attested, at: on, reason })?
    };
    context.print(&lives, views::life::text)
}

//! `dimout tell`.

use dimout_model::Result;
use dimout_proto::cutover::{Readiness, TellRequest, cutovers_client::CutoversClient};

use crate::output::Answer;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job or a wave
    name: String,
    /// The day on which the consumers move
    #[arg(long, value_name = "DATE")]
    on: String,
    /// Send nothing, and record where and when you told them
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    announced: Option<String>,
    /// Add this to the notice
    #[arg(long, value_name = "TEXT", conflicts_with = "announced")]
    message: Option<String>,
}

pub fn run(Arguments { name, on, announced, message }: Arguments, context: &Context) -> Result<Answer> {
    let [announced, message] = [announced, message].map(Option::unwrap_or_default);
    context.print(&call!(context, CutoversClient::tell, TellRequest { name, on, announced, message })?, text)
}

fn text(readiness: &Readiness) -> String {
    let mut tellings = readiness.jobs.iter().chain([readiness]).flat_map(|job| &job.tellings);
    let Some(telling) = tellings.next() else { return String::new() };
    if telling.announced.is_some() {
        return format!("Recorded: the consumers of {} know of the move on {}.", readiness.name, telling.on);
    }
    let recipients: Vec<_> = telling.recipients.iter().map(|one| one.address.as_str()).collect();
    format!(
        "The notice of {} is on its way to {}.\nIt counts once it is delivered: `dimout readiness` names whom it has not reached.",
        telling.on,
        recipients.join(", ")
    )
}

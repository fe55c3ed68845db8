//! `dimout cutover`.

use dimout_model::{Millis, Result};
use dimout_proto::cutover::{CutOverRequest, Move, Moves, NameRequest, Output, cutovers_client::CutoversClient};
use dimout_rules::readiness::moving::State;

use crate::output::Answer;
use crate::views::{life, or_dash, pairs, section};
use crate::{Context, arguments, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job or a wave. With nothing else: show who has moved, and exit 1 until all are seen to have
    name: String,
    /// The day by which the old job is to be gone
    #[arg(long, value_name = "DATE", requires = "owner")]
    decommission_by: Option<String>,
    /// Who answers for that
    #[arg(long, value_name = "NAME", requires = "decommission_by")]
    owner: Option<String>,
    /// Go ahead though it is not ready, or before the day that consumers were told; the reason stays on show
    #[arg(long = "override", value_name = "REASON", requires = "owner")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: Option<String>,
    /// For a job that was cut over before dimout came: when
    #[arg(long, value_name = "DATE", requires = "reason", value_parser = arguments::time)]
    on: Option<Millis>,
}

pub fn run(Arguments { name, decommission_by, owner, reason, on }: Arguments, context: &Context) -> Result<Answer> {
    if let Some((decommission_by, owner)) = decommission_by.zip(owner) {
        let request =
            CutOverRequest { name, decommission_by, owner, override_reason: reason.unwrap_or_default(), at: on };
        return context.print(&call!(context, CutoversClient::cut_over, request)?, text);
    }
    let moves = call!(context, CutoversClient::show, NameRequest { name })?;
    context.print(&moves, text)?;
    let is_done = |one: &Move| one.doubts.is_empty() && one.consumers.iter().all(|it| it.state == State::Moved.word());
    Ok(if moves.jobs.iter().all(is_done) { Answer::Yes } else { Answer::No })
}

fn text(moves: &Moves) -> String {
    moves.jobs.iter().map(one).collect()
}

fn one(job: &Move) -> String {
    let names = |outputs: &[Output]| outputs.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join("\n");
    let about = [("old output", names(&job.old)), ("new output", names(&job.new)), ("doubts", job.doubts.join("\n"))];
    let rows = job.consumers.iter().map(|it| {
        let state = format!("{}{}", it.state, if it.names_old { "; its code names the old output" } else { "" });
        [it.who.clone(), state, or_dash(&it.last_read_old), or_dash(&it.last_read_new)]
    });
    format!(
        "{}\n{}{}",
        job.name,
        pairs(job.cutover.iter().flat_map(life::cutover).chain(about)),
        section("Consumers", ["consumer", "state", "last read the old", "last read the new"], rows)
    )
}

//! `dimout reconcile --record JOB`: one comparison of a shadow run.

use std::path::Path;

use dimout_model::{Failure, Result};
use dimout_proto::shadow::{PeriodResult, PrepareRequest, Task, shadow_client::ShadowClient};
use dimout_reconcile::Report;

use super::{Arguments, report, with_progress};
use crate::comparing::{self, Outcome};
use crate::{Context, client::call, output::Answer};

#[derive(clap::Args)]
pub struct Recording {
    /// Compare by the terms of this job's shadow run, and record the result there
    #[arg(long, value_name = "JOB")]
    pub record: Option<String>,
    /// Which of its pairs of outputs
    #[arg(long, value_name = "NAME", requires = "record")]
    pair: Option<String>,
    /// A day or a month [default: the one that the files' names show, or else today]
    #[arg(long, value_name = "DATE", requires = "record")]
    period: Option<String>,
    /// Also send the amounts at stake, and a few keys and cells as examples
    #[arg(long, requires = "record")]
    send_values: bool,
}

#[derive(serde::Serialize)]
struct Recorded {
    #[serde(flatten)]
    report: Option<Report>,
    recorded: PeriodResult,
}

/// The answer is yes if the period has passed.
pub fn run(job: &str, arguments: &Arguments, context: &Context) -> Result<Answer> {
    let task = task(job, arguments, context)?;
    crate::commands::run::unsent::send(context);
    let (options, values) = (arguments.options()?, arguments.recording.send_values);
    let reach = arguments.reach([0, 1].map(|side| Path::new(&task.sides[side].name)))?;
    let Outcome { comparison, report } =
        with_progress(|progress| comparing::carry_out(&task, reach, &options, values, progress));
    let recorded = call!(context, ShadowClient::record, comparison)?;
    let answer = if recorded.passed { Answer::Yes } else { Answer::No };
    context.print(&Recorded { report: report?, recorded }, |Recorded { report, recorded }| {
        let report = report.as_ref().map(|report| report::for_people(report, options.out.as_deref()) + "\n");
        let cause = recorded.cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
        let verdict = if recorded.passed { "passed" } else { "not passed" };
        format!(
            "{}Recorded for {}: {}{cause}; {verdict}.",
            report.unwrap_or_default(),
            recorded.period,
            recorded.outcome
        )
    })?;
    Ok(answer)
}

/// What was typed may repeat the terms, but never depart from them.
fn task(job: &str, arguments: &Arguments, context: &Context) -> Result<Task> {
    let given = arguments.old.iter().chain(&arguments.new).map(|side| comparing::absolute(&side.to_string_lossy()));
    let given = given.collect::<Result<Vec<_>>>()?;
    let [pair, period] =
        [&arguments.recording.pair, &arguments.recording.period].map(|it| it.clone().unwrap_or_default());
    let files = given.iter().filter(|side| Path::new(side).is_absolute()).cloned().collect();
    let mut task = call!(context, ShadowClient::prepare, PrepareRequest { job: job.into(), pair, period, files })?;
    let fixed = task.terms.clone().unwrap_or_default().rules;
    let refuse = |message: String| {
        Failure::refused(message).hint("leave that out, or change the terms with `dimout shadow start`")
    };
    // The route changes no answer.
    if let Some(rule) = arguments.rules.0.iter().find(|rule| !fixed.contains(rule) && !rule.starts_with("--route=")) {
        return Err(refuse(format!("{rule} is not among the rules that were fixed: {}", fixed.join(" "))));
    }
    for (side, name) in task.sides.iter_mut().zip(given) {
        if !side.name.is_empty() && side.name != name {
            return Err(refuse(format!("for {} the terms name {}, not {name}", task.period, side.name)));
        }
        side.name = name;
    }
    if task.sides.len() != 2 || task.sides.iter().any(|side| side.name.is_empty()) {
        return Err(
            Failure::invalid("the terms name no outputs").hint("give them: dimout reconcile OLD NEW --record JOB")
        );
    }
    Ok(task)
}

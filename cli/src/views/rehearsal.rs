//! Rehearsals, rollbacks and runbooks.

use dimout_proto::rehearsal::{Finding, Rehearsal, RehearsalList, Runbooks, Task};
use dimout_proto::rehearsal_words::seconds_in_words;
use dimout_proto::values::Page;

use super::{extent, or_dash, pairs, section};
use crate::output::table;

const BAR: f64 = 24.0;

fn took(seconds: Option<f64>) -> String {
    seconds.map(seconds_in_words).unwrap_or_default()
}

fn doing(task: &Task) -> String {
    format!("{}{}", task.what, task.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default())
}

/// One line, as a step begins or ends.
pub fn progress(task: &Task) -> String {
    let more = if task.outcome == "running" { doing(task) } else { format!("{} {}", took(task.seconds), task.cause()) };
    format!("{:>3}  {:<9}  {}  {}", task.number, task.outcome, task.name, more.trim()).trim_end().to_owned()
}

fn timeline(title: &str, tasks: &[Task]) -> String {
    let first = tasks.iter().filter_map(|task| task.started).min().unwrap_or_default().millis;
    let last = tasks.iter().filter_map(|task| task.ended.or(task.started)).max().unwrap_or_default().millis;
    let place = |at: i64| ((at - first) as f64 / (last - first).max(1) as f64 * (BAR - 1.0)).max(0.0) as usize;
    let rows = tasks.iter().map(|task| {
        let bar = task.started.map(|started| {
            let (from, to) = (place(started.millis), place(task.ended.map_or(last, |ended| ended.millis)));
            "·".repeat(from) + &if task.critical { "█" } else { "░" }.repeat(to.saturating_sub(from).max(1))
        });
        [
            task.number.to_string(),
            task.name.clone(),
            doing(task),
            task.outcome.clone(),
            took(task.seconds),
            bar.unwrap_or_default(),
        ]
    });
    section(title, ["#", "step", "does", "outcome", "took", "█ critical path"], rows)
}

fn findings(findings: &[Finding]) -> String {
    let lines = findings.iter().map(|finding| {
        let line = finding.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        let hint = finding.hint.as_ref().map(|hint| format!("\n{:11}{hint}", "")).unwrap_or_default();
        format!("  {:<9}{line}{}{hint}\n", finding.weight, finding.message)
    });
    titled("Findings", lines.collect())
}

fn titled(title: &str, lines: String) -> String {
    if lines.is_empty() { lines } else { format!("{title}\n{lines}\n") }
}

pub fn run(run: &Rehearsal) -> String {
    let about = pairs([
        ("id", run.id.clone()),
        ("state", [&run.state].into_iter().chain(&run.cause).cloned().collect::<Vec<_>>().join(": ")),
        ("stale", run.stale.join("\n")),
        ("course", run.course_in_words()),
        ("copy", run.copy().into()),
        ("way back", run.measured().unwrap_or_default()),
        ("way forward", took(run.forward_seconds)),
        ("starts", or_dash(&run.starts)),
        ("deadline", run.deadline.filter(|_| run.is_open()).map(|at| at.to_string()).unwrap_or_default()),
        ("recurs", run.every.as_ref().map(|every| format!("{every} ({})", run.zone)).unwrap_or_default()),
        ("by", run.by.clone()),
        ("why", run.reason().into()),
        ("announced", run.announced().into()),
        ("change", run.change_reference().into()),
        ("approved by", run.approved_by().into()),
        ("notices to", run.recipients.join(", ")),
        ("no address", if run.recipients.is_empty() { String::new() } else { run.untold.join(", ") }),
    ]);
    let legs: String = run.legs().into_iter().map(|(title, tasks)| timeline(title, tasks)).collect();
    let said = run.tasks().filter(|task| task.cause.is_some() || !task.output.is_empty()).map(|task| {
        let output: String = task.output.lines().map(|line| format!("     | {line}\n")).collect();
        format!(
            "{:>3}  {}{}\n{output}",
            task.number,
            task.name,
            task.cause.as_ref().map(|it| format!(": {it}")).unwrap_or_default()
        )
    });
    let asks = run.tasks().filter(|task| !task.asks.is_empty()).map(|task| {
        let command = format!("dimout rehearsal tick {} {} --as {}", run.id, task.number, task.asks.join("|"));
        format!("  {} ({}) is {}\n    {command}\n", task.name, doing(task), task.outcome)
    });
    let trend = run.trend.iter().filter(|_| run.trend.len() > 1).map(|one| {
        let state = format!("{}{}", one.state, if one.copy { ", on a copy" } else { "" });
        [or_dash(&one.at), seconds_in_words(one.seconds), seconds_in_words(one.claimed_seconds), state]
    });
    [
        format!("{}\n{about}{legs}", run.title()),
        titled("What the steps said", said.collect()),
        findings(&run.findings),
        section("Trend", ["run", "way back", "claimed", "state"], trend),
        titled("Not as it began", run.left_changed.iter().map(|change| format!("  {change}\n")).collect()),
        titled("For a person", asks.collect()),
    ]
    .concat()
}

pub fn list(list: &RehearsalList, page: Option<Page>) -> String {
    if list.rehearsals.is_empty() {
        return "None yet. `dimout rehearsal draft JOB` writes a runbook, and `dimout rehearsal run FILE` rehearses it.".into();
    }
    let rows = list.rehearsals.iter().map(|run| {
        let state = if run.stale.is_empty() { run.state.clone() } else { "passed, stale".into() };
        let (measured, claimed) = (took(run.seconds.filter(|_| run.whole)), seconds_in_words(run.claimed_seconds));
        [run.id.clone(), run.name.clone(), state, run.course_in_words(), or_dash(&run.starts), measured, claimed]
    });
    table(["id", "of", "state", "course", "starts", "way back", "claimed"], rows) + &extent(&list.extent, page)
}

pub fn runbooks(list: &Runbooks, with_text: bool) -> String {
    if list.runbooks.is_empty() {
        return "None yet. `dimout rehearsal draft JOB` writes one from the inventory.".into();
    }
    let each = list.runbooks.iter().map(|runbook| {
        let saved = runbook.saved.map(|at| format!("{at} by {}", runbook.saved_by()));
        let pass = [runbook.pass_in_brief().to_owned()].into_iter().chain(runbook.stale.iter().cloned());
        let about = pairs([
            ("jobs", runbook.jobs.iter().map(|job| job.name.as_str()).collect::<Vec<_>>().join(", ")),
            ("copy", runbook.copy().into()),
            ("claimed", seconds_in_words(runbook.claimed_seconds)),
            ("pass", if saved.is_some() { pass.collect::<Vec<_>>().join("\n") } else { String::new() }),
            ("saved", saved.unwrap_or_default()),
            (
                "checked",
                or_dash(&runbook.checked) + if runbook.findings.is_empty() { ", with nothing found" } else { "" },
            ),
        ]);
        let text = if with_text { format!("{}\n", runbook.text) } else { String::new() };
        format!("Runbook of {}\n{about}{}{text}", runbook.name, findings(&runbook.findings))
    });
    each.collect()
}

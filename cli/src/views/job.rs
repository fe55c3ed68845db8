//! One job.

use dimout_model::duration;
use dimout_proto::inventory::{Alert, Dependency, Fact, Job, JobDetail, Scheduled};

use super::{or_dash, pairs, section};

pub fn text(detail: &JobDetail) -> String {
    let job = detail.job.clone().unwrap_or_default();
    let took = |seconds: Option<f64>| seconds.map(|seconds| duration::words((seconds * 1000.0) as i64));
    let hints: Vec<_> = detail.owner_hints.iter().map(|hint| format!("{} ({})", hint.owner, hint.from)).collect();
    let about = pairs([
        ("id", job.id.clone()),
        ("command", or_dash(&job.command)),
        ("runs as", runs_as(&job)),
        ("schedule", or_dash(&job.schedule)),
        ("next run", detail.next_runs.first().map(ToString::to_string).unwrap_or_default()),
        ("usually takes", took(detail.usual_seconds).unwrap_or_default()),
        ("defined at", detail.definitions.join("\n")),
        ("code", detail.code.as_ref().map_or_else(|| "could not be read".to_owned(), |code| code.names.join("\n"))),
        ("lines", job.lines.map(|lines| lines.to_string()).unwrap_or_default()),
        ("workbook", job.rules_and_decisions().unwrap_or_default()),
        ("may use more", job.incomplete.join("\n")),
        ("owner hints", hints.join("\n")),
    ]);
    let uses = (detail.dependencies.iter()).map(|tie| {
        [tie.r#use.clone(), tie.dataset.clone(), tie.kind.clone(), basis(tie).to_owned(), or_dash(&tie.last_seen)]
    });
    let links = detail.links.iter().map(|link| {
        let job = link.job.clone() + if link.job_id.is_none() { " (not in the inventory)" } else { "" };
        let way = link.through.join(" → ") + if link.unscheduled { " (no scheduler knows of this)" } else { "" };
        [link.how.replace('-', " "), job, way]
    });
    let runs = (detail.runs.iter().take(5))
        .map(|run| [or_dash(&run.started), or_dash(&took(run.seconds)), or_dash(&run.exit_status)]);
    let credentials = detail.credentials.iter().map(|one| {
        [one.kind.clone(), or_dash(&one.account), or_dash(&one.target), or_dash(&one.place), or_dash(&one.expires)]
    });
    format!("job {}{}\n{about}", job.name, state(&job))
        + &detail.scheduled.iter().map(scheduled).collect::<String>()
        + &alerts(&detail.alerts)
        + &section("What it uses", ["use", "dataset", "kind", "known from", "last seen"], uses)
        + &section("Linked jobs", ["link", "job", "by way of"], links)
        + &section("Latest runs", ["started", "took", "exit status"], runs)
        + &section("Credentials", ["kind", "account", "for", "kept in", "expires"], credentials)
        + &facts(&detail.facts)
}

fn scheduled(one: &Scheduled) -> String {
    let facts = one
        .facts()
        .into_iter()
        .flat_map(|(label, lines)| lines.into_iter().map(move |line| [label.to_lowercase(), line]));
    let steps = one.steps.iter().map(|step| {
        ["step".to_owned(), format!("{} ({}{})", step.name, step.kind, if step.enabled { "" } else { ", disabled" })]
    });
    let title = format!("In {}, at {}{}", one.scheduler, one.defined_at, if one.enabled { "" } else { " (disabled)" });
    section(&title, ["what", "value"], facts.chain(steps))
}

pub fn alerts(alerts: &[Alert]) -> String {
    let rows =
        alerts.iter().map(|alert| [alert.job.clone(), alert.kind.clone(), or_dash(&alert.at), alert.message.clone()]);
    section("Alerts", ["job", "kind", "when", "what"], rows)
}

pub fn facts(facts: &[Fact]) -> String {
    let rows = (facts.iter()).map(|fact| {
        [
            fact.name.clone(),
            fact.value.clone(),
            fact.by.clone(),
            or_dash(&fact.at),
            fact.reason.clone().unwrap_or_default(),
        ]
    });
    section("Facts", ["fact", "value", "said by", "when", "why"], rows)
}

pub fn state(job: &Job) -> &'static str {
    match job.enabled {
        _ if job.gone => " (removed)",
        Some(false) => " (disabled)",
        _ if job.housekeeping => " (housekeeping)",
        _ => "",
    }
}

pub fn runs_as(job: &Job) -> String {
    or_dash(&job.user) + &job.host.as_ref().map(|host| format!("@{host}")).unwrap_or_default()
}

pub fn basis(tie: &Dependency) -> &'static str {
    match (tie.declared, tie.observed) {
        _ if tie.undocumented => "seen; UNDOCUMENTED",
        (true, true) => "its code, and seen",
        (true, false) => "its code",
        (false, _) => "seen",
    }
}

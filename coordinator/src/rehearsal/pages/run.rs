//! One run, live. What it needs of a person comes first, since that person may be holding a phone.

use axum::Form;
use axum::extract::Path;
use dimout_proto::rehearsal::{AbortRequest, ApproveRequest, Rehearsal, ShowRequest, Task, TickRequest};
use dimout_proto::rehearsal_words::seconds_in_words;
use maud::{Markup, html};

use super::{charts, findings};
use crate::access::Role;
use crate::rehearsal;
use crate::web::{Page, Visit, parts};

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let run = rehearsal::show(&visit.app, &visit.caller, ShowRequest { id, unlike: None }).await?;
    // Each part keeps its place from one update to the next, so that a form being filled in is left alone.
    let body = html! {
        p { (parts::badge(&run.state)) " " (run.cause()) }
        div {
            @if !run.left_changed.is_empty() {
                p.problem role="alert" { "Not as it began:" }
                ul { @for change in &run.left_changed { li { (change) } } }
            }
            @for why in &run.stale { p.warn { "This pass no longer counts: " (why) "." } }
        }
        div { @if visit.may(Role::Operator) { @for task in run.tasks().filter(|task| !task.asks.is_empty()) { (question(&run, task)) } } }
        div { @if run.is_open() && visit.may(Role::Operator) { (controls(&run)) } }
        div {
            @for (title, tasks) in run.legs() {
                h2 { (title) }
                (charts::timeline(&run, tasks, visit.app.clock.now()))
            }
            @if run.tasks().any(|task| task.critical) { p.quiet { "Solid bars are the critical path." } }
        }
        div { @if !run.findings.is_empty() { h2 { "Findings" } (findings(&run.findings)) } }
        h2 { "About" }
        (about(&run))
        (charts::trend(&run))
    };
    visit.live_page(&run.title(), body, run.is_open())
}

fn question(run: &Rehearsal, task: &Task) -> Markup {
    let label = |ask: &str| match (ask, task.outcome.as_str()) {
        ("done", "running") => "Tick off",
        ("done", "unknown") => "It has happened",
        ("done", _) => "I have seen to it",
        ("not-done", _) => "It has not happened",
        ("retry", _) => "Try again",
        _ => "It failed",
    };
    html! {
        form.ask method="post" action={ "/rehearsals/" (run.id) "/tick" } {
            strong { (task.name) }
            p { (task.what) @if let Some(host) = &task.host { " on " (host) } @if let Some(cause) = &task.cause { ": " (cause) } }
            input type="hidden" name="step" value=(task.number);
            input name="note" placeholder="A note, if you like" aria-label="Note";
            @for (index, ask) in task.asks.iter().enumerate() { button.second[index > 0] name="as" value=(ask) { (label(ask)) } }
        }
    }
}

fn controls(run: &Rehearsal) -> Markup {
    let action = |name| format!("/rehearsals/{}/{name}", run.id);
    html! {
        form.row method="post" action=(action("abort")) {
            input name="reason" placeholder="Why" aria-label="Why";
            @if run.state != "stuck" || run.is_in_earnest() {
                button.danger { @if run.is_to_come() { "Call it off" } @else { "Abort, and undo" } }
            }
            @if run.state == "stuck" { button.danger name="abandon" value="true" { "Leave it as it stands" } }
            @if run.state == "awaiting-approval" { button formaction=(action("approve")) { "Approve" } }
        }
    }
}

fn about(run: &Rehearsal) -> Markup {
    let jobs = html! { @for job in &run.jobs { a.name href={ "/runbooks/" (job.id) } { (job.name) } " " } };
    let listed = |names: &[String]| crate::known(names.join(", "));
    let given = [
        ("Course", Some(run.course_in_words())),
        ("Copy", run.copy.clone()),
        ("Way back", run.measured()),
        ("Way forward", run.forward_seconds.map(seconds_in_words)),
        ("Starts", run.starts.map(|at| at.to_string())),
        ("Deadline", run.deadline.map(|at| at.to_string())),
        ("Recurs", run.every.as_ref().map(|every| format!("{every} ({})", run.zone))),
        ("By", Some(run.by.clone())),
        ("Why", run.reason.clone()),
        ("Announced", run.announced.clone()),
        ("Change", run.change_reference.clone()),
        ("Approved by", run.approved_by.clone()),
        ("Notices to", listed(&run.recipients)),
        ("No address", listed(&run.untold)),
    ];
    parts::pairs(
        [("Jobs", jobs)]
            .into_iter()
            .chain(given.into_iter().filter_map(|(name, text)| Some((name, html! { (text?) })))),
    )
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Fields {
    step: String,
    r#as: String,
    note: String,
    reason: String,
    abandon: bool,
}

fn back_to(visit: &Visit, run: &Rehearsal) -> Page {
    visit.go_to(&format!("/rehearsals/{}", run.id))
}

pub async fn tick(visit: Visit, Path(id): Path<String>, Form(Fields { step, r#as, note, .. }): Form<Fields>) -> Page {
    back_to(&visit, &rehearsal::tick(&visit.app, &visit.caller, TickRequest { id, step, r#as, note }).await?)
}

pub async fn abort(visit: Visit, Path(id): Path<String>, Form(Fields { reason, abandon, .. }): Form<Fields>) -> Page {
    back_to(&visit, &rehearsal::abort(&visit.app, &visit.caller, AbortRequest { id, reason, abandon }).await?)
}

pub async fn approve(visit: Visit, Path(id): Path<String>, Form(Fields { reason, .. }): Form<Fields>) -> Page {
    let request = ApproveRequest { id, reason, change: String::new() };
    back_to(&visit, &rehearsal::approve(&visit.app, &visit.caller, request).await?)
}

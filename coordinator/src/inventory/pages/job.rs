//! One job's page.

use axum::extract::Path;
use dimout_model::duration;
use dimout_proto::inventory::{Dependency, Job, JobDetail, ShowRequest};
use maud::{Markup, html};

use crate::inventory::show;
use crate::web::{Page, Visit, parts};

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let detail = show(&visit.app, &visit.caller, ShowRequest { name: format!("job:{id}"), page: None })
        .await?
        .job
        .unwrap_or_default();
    let job = detail.job.clone().unwrap_or_default();
    let rehearsals = crate::rehearsal::pages::evidence(&visit, &job.id).await?;
    let lines = |items: &[String]| html! { @for item in items { div.name { (item) } } };
    let about = parts::pairs([
        ("Command", html! { code { (parts::text(&job.command)) } (badges(&job)) }),
        ("Runs as", html! { (parts::text(&job.user)) " on " (parts::text(&job.host)) }),
        ("Schedule", html! { code { (parts::text(&job.schedule)) } " " span.quiet { (parts::text(&job.scheduler)) } }),
        ("Next run", parts::time(detail.next_runs.first().copied())),
        ("Defined at", lines(&detail.definitions)),
        ("Code", html! { @if let Some(code) = &detail.code { (lines(&code.names)) } @else { "could not be read" } }),
        ("Lines", parts::text(&job.lines.map(|lines| lines.to_string()))),
        (
            "Owner, perhaps",
            html! { @for hint in &detail.owner_hints { div { (hint.owner) " " span.quiet { (hint.from) } } } },
        ),
    ]);
    let uses = detail.dependencies.iter().map(|tie| {
        html! {
            td { (tie.r#use) }
            td { @if let Some(id) = &tie.dataset_id { (parts::dataset_link(id, &tie.dataset)) } @else { span.name { (tie.dataset) } } }
            td { (tie.kind) } td { (basis(tie)) } td { (parts::time(tie.last_seen)) }
        }
    });
    visit.page(
        &job.name,
        html! {
            (about)
            p { a href={ "/impact/" (job.id) } { "What would break without it" } " · " a href={ "/plan/jobs/" (job.id) } { "Its place in the plan" } }
            @if !detail.alerts.is_empty() {
                h2 { "Alerts" }
                @for alert in &detail.alerts { p { (parts::badge(&alert.kind)) " " (parts::time(alert.at)) " " (alert.message) } }
            }
            (super::scheduling::sections(&detail))
            h2 { "What it uses" }
            @if let Some(counts) = job.rules_and_decisions() { p { "It has " (counts) "." } }
            @for why in &job.incomplete { p.quiet { "There may be more: " (why) "." } }
            (parts::table(&["Use", "Dataset", "Kind", "Known from", "Last seen"], uses, "Its code names nothing, and it has not been seen to use anything."))
            (super::links::section(&detail.links))
            (runs(&detail))
            (credentials(&detail))
            (rehearsals)
            (super::facts::section(&visit, &job.id, &detail.facts))
        },
    )
}

pub fn badges(job: &Job) -> Markup {
    let states = [
        ("removed", job.gone),
        ("disabled", !job.gone && job.enabled == Some(false)),
        ("housekeeping", job.housekeeping),
    ];
    html! { @for (state, holds) in states { @if holds { " " (parts::badge(state)) } } }
}

pub fn basis(tie: &Dependency) -> Markup {
    html! {
        @match (tie.declared, tie.observed) {
            _ if tie.undocumented => { "seen " (parts::badge("undocumented")) }
            (true, true) => "its code, and seen",
            (true, false) => "its code",
            (false, _) => "seen",
        }
    }
}

fn runs(detail: &JobDetail) -> Markup {
    let rows = detail.runs.iter().map(|run| {
        html! {
            td { (parts::time(run.started)) }
            td.number { (parts::text(&run.seconds.map(|seconds| duration::words((seconds * 1000.0) as i64)))) }
            td.number { (parts::text(&run.exit_status.map(|status| status.to_string()))) } td { (run.sensor) }
        }
    });
    html! { h2 { "Latest runs" } (parts::table(&["Started", "Took#", "Exit status#", "Seen by"], rows, "No run has been seen yet.")) }
}

fn credentials(detail: &JobDetail) -> Markup {
    let rows = detail.credentials.iter().map(|one| {
        html! {
            td { (one.kind) } td { (parts::text(&one.account)) } td { (parts::text(&one.target)) }
            td.name { (parts::text(&one.place)) } td { (parts::time(one.expires)) }
        }
    });
    html! { h2 { "Credentials" } (parts::table(&["Kind", "Account", "For", "Kept in", "Expires"], rows, "Its code refers to none.")) }
}

//! One job's page.

use axum::extract::Path;
use dimout_proto::inventory::{Dependency, Job, JobDetail, ShowRequest};
use maud::{Markup, html};

use crate::inventory::show;
use crate::web::{Cell, Page, Table, Visit, parts};

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let detail = show(&visit.app, &visit.caller, ShowRequest { name: format!("job:{id}"), page: None })
        .await?
        .job
        .unwrap_or_default();
    let job = detail.job.clone().unwrap_or_default();
    let (subject, brownouts) =
        (super::subject(&visit, &job.id).await?, crate::brownout::pages::evidence(&visit, &job.id).await?);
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
    let uses = Table::of(&detail.dependencies)
        .filter("Use", |tie| &tie.r#use)
        .column("Dataset", |tie| {
            tie.dataset_id.as_ref().map_or_else(|| Cell::name(&tie.dataset), |id| Cell::dataset(id, &tie.dataset))
        })
        .filter("Kind", |tie| &tie.kind)
        .filter("Known from", basis)
        .column("Last seen", |tie| tie.last_seen);
    visit.page(
        &job.name,
        html! {
            (super::tabs(&subject, "Details"))
            (about)
            @if !detail.alerts.is_empty() {
                h2 { "Alerts" }
                @for alert in &detail.alerts { p { (parts::badge(&alert.kind)) " " @if alert.at.is_some() { (parts::time(alert.at)) " " } (alert.message) } }
            }
            (super::scheduling::sections(&detail))
            h2 { "What it uses" }
            @if let Some(counts) = job.rules_and_decisions() { p { "It has " (counts) "." } }
            @for why in &job.incomplete { p.quiet { "There may be more: " (why) "." } }
            (visit.list("uses").whole(uses, "Its code names nothing, and it has not been seen to use anything."))
            (super::links::section(&detail.links))
            (runs(&visit, &detail))
            (credentials(&detail))
            (rehearsals)
            (super::facts::section(&visit, &job.id, &detail.facts))
            (brownouts)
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

pub fn basis(tie: &Dependency) -> Cell {
    match (tie.declared, tie.observed) {
        _ if tie.undocumented => Cell::drawn("seen, undocumented", html! { "seen " (parts::badge("undocumented")) }),
        (true, true) => "its code, and seen".into(),
        (true, false) => "its code".into(),
        (false, _) => "seen".into(),
    }
}

fn runs(visit: &Visit, detail: &JobDetail) -> Markup {
    let table = Table::of(&detail.runs)
        .column("Started", |run| run.started)
        .column("Took#", |run| run.seconds.map(|seconds| Cell::duration((seconds * 1000.0) as i64)))
        .column("Exit status#", |run| run.exit_status)
        .column("Seen by", |run| &run.sensor);
    html! { h2 { "Latest runs" } (visit.list("runs").whole(table, "No run has been seen yet.")) }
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

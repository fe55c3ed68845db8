//! The list of runs and runbooks, and their part of a job's page.

mod charts;
mod run;

use axum::Form;
use axum::extract::Path;
use dimout_model::Result;
use dimout_proto::rehearsal::{
    CheckRequest, Finding, ListRequest, Rehearsal, RollBackRequest, Runbook, Runbooks, Source, StartRequest,
};
use dimout_proto::values;
use maud::{Markup, html};

use crate::App;
use crate::access::{Caller, Role};
use crate::paging::Digest;
use crate::web::{self, Cell, Page, Route, Table, Visit, parts};

const RUNS_SHOWN: u32 = 500;

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/rehearsals", list),
        web::get("/rehearsals/{id}", run::page),
        web::post("/rehearsals/{id}/tick", run::tick),
        web::post("/rehearsals/{id}/abort", run::abort),
        web::post("/rehearsals/{id}/approve", run::approve),
        web::get("/runbooks/{job}", runbook),
        web::post("/runbooks/{job}", act),
    ]
}

async fn load(visit: &Visit, name: &str) -> Result<(Vec<Rehearsal>, Vec<Runbook>)> {
    let request = ListRequest { name: name.into(), page: Some(values::Page { limit: RUNS_SHOWN, offset: 0 }) };
    let runs = super::list(&visit.app, &visit.caller, request.clone()).await?.rehearsals;
    Ok((runs, super::list_runbooks(&visit.app, &visit.caller, request).await?.runbooks))
}

/// Each one's pass is weighed for it, so a large estate's are kept.
pub async fn runbooks(app: &App, caller: &Caller) -> Result<Digest<Runbooks>> {
    caller.operator(Role::Viewer)?;
    let caller = caller.clone();
    let list = |app| async move { super::list_runbooks(&app, &caller, ListRequest::default()).await };
    app.digest("runbooks", Some(Default::default()), list).await
}

async fn list(visit: Visit) -> Page {
    let (runs, runbooks) = load(&visit, "").await?;
    let to_mend = |runbook: &Runbook| runbook.findings.iter().filter(|finding| !finding.is_note()).count() as u64;
    let stored = Table::of(&runbooks)
        .column("Of", |it| Cell::link(format!("/runbooks/{}", it.jobs.first().map_or("", |job| &job.id)), &it.name))
        .column("Copy", |it| it.copy.clone())
        .column("Claimed", |it| length(it.claimed_seconds))
        .filter("Pass", |it| Cell::badge(it.pass_in_brief()))
        .column("To mend#", to_mend)
        .column("Checked", |it| it.checked);
    let body = html! {
        p.lead { "A rollback counts once it has been carried out and timed. Each rehearsal ends where it began." }
        (visit.list("rehearsals").whole(table(&runs), "None yet. `dimout rehearsal run RUNBOOK.toml` holds one."))
        h2 { "Runbooks" }
        (visit.list("runbooks").whole(stored, "None yet. `dimout rehearsal draft JOB` writes one from the inventory."))
    };
    visit.live_page("Rehearsals", body, runs.iter().any(Rehearsal::is_under_way))
}

fn length(seconds: f64) -> Cell {
    Cell::duration((seconds * 1000.0) as i64)
}

pub fn table(runs: &[Rehearsal]) -> Table<'_, Rehearsal> {
    Table::of(runs)
        .column("Of", |run| Cell::link(format!("/rehearsals/{}", run.id), &run.name))
        .filter("State", |run| Cell::badge(if run.stale.is_empty() { &run.state } else { "stale" }))
        .filter("Course", Rehearsal::course_in_words)
        .column("Starts", |run| run.starts)
        .column("Way back", |run| run.seconds.filter(|_| run.whole).map(length))
        .column("Claimed", |run| length(run.claimed_seconds))
}

fn findings(findings: &[Finding]) -> Markup {
    html! {
        ul.findings {
            @for finding in findings {
                li {
                    (parts::badge(&finding.weight)) " " (finding.message)
                    @if let Some(line) = finding.line { " (line " (line) ")" }
                    @if let Some(hint) = &finding.hint { br; span.quiet { (parts::with_code(hint)) } }
                }
            }
        }
    }
}

async fn runbook(visit: Visit, Path(job): Path<String>) -> Page {
    let (runs, runbooks) = load(&visit, &job).await?;
    let lives = dimout_proto::lifecycle::ShowRequest { name: job.clone() };
    let lives = crate::plan::lifecycle::show(&visit.app, &visit.caller, lives).await?.jobs;
    let body = html! {
        @if runbooks.is_empty() { (parts::empty("It has no runbook. `dimout rehearsal draft JOB` writes one from the inventory.")) }
        @for runbook in &runbooks {
            @if let Some(copy) = &runbook.copy { h2 { "On a copy: " (copy) } }
            (parts::pairs([
                ("Jobs", html! { @for job in &runbook.jobs { (parts::job_link(&job.id, &job.name)) " " } }),
                ("Claimed", html! { (dimout_proto::rehearsal_words::seconds_in_words(runbook.claimed_seconds)) }),
                ("Pass", html! { (parts::badge(runbook.pass_in_brief())) " " (runbook.stale.join("; ")) }),
                ("Saved", html! { (parts::time(runbook.saved)) " by " (runbook.saved_by()) }),
                ("Checked", parts::time(runbook.checked)),
            ]))
            (findings(&runbook.findings))
            @if visit.may(Role::Operator) {
                form.row method="post" {
                    input type="hidden" name="copy" value=(runbook.copy.is_some());
                    button name="act" value="rehearse" { "Rehearse now" }
                    button.second name="act" value="check" { "Check now" }
                }
                @if runbook.copy.is_none() {
                    details {
                        summary { "Roll back in earnest" }
                        form.row method="post" {
                            input name="reason" placeholder="Why" aria-label="Why";
                            button.danger name="act" value="roll-back" { "Go back, and stay there" }
                        }
                    }
                }
            }
            details { summary { "The runbook" } pre { (runbook.text) } }
        }
        h2 { "Runs" }
        (visit.list("runs").whole(table(&runs), "None yet."))
    };
    let name = runbooks.first().map(|runbook| &runbook.name).or(lives.first().map(|life| &life.name));
    visit.page(&format!("The way back to {}", name.unwrap_or(&job)), body)
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Act {
    act: String,
    copy: bool,
    reason: String,
}

async fn act(visit: Visit, Path(name): Path<String>, Form(form): Form<Act>) -> Page {
    let (app, caller, reason) = (&visit.app, &visit.caller, form.reason);
    let source = Some(Source { name: name.clone(), text: None, copy: form.copy });
    let run = match form.act.as_str() {
        "rehearse" => super::start(app, caller, StartRequest { source, reason, ..StartRequest::default() }).await?,
        "roll-back" => super::roll_back(app, caller, RollBackRequest { name, reason }).await?,
        _ => {
            let checked = super::check(app, caller, CheckRequest { source, save: false, reason }).await?;
            let job = checked.runbooks.iter().flat_map(|runbook| &runbook.jobs).next();
            return visit.go_to(&format!("/runbooks/{}", job.map_or("", |job| &job.id)));
        }
    };
    visit.go_to(&format!("/rehearsals/{}", run.id))
}

/// For a job's page. Nothing, until it has a runbook.
pub async fn evidence(visit: &Visit, job: &str) -> Result<Markup> {
    let (runs, runbooks) = load(visit, job).await?;
    Ok(html! {
        @if !runs.is_empty() || !runbooks.is_empty() {
            h2 { "Rehearsals" }
            p { a href={ "/runbooks/" (job) } { "Its runbook, and what the last check found" } }
            (table(&runs[..runs.len().min(5)]).plain("None has been held."))
        }
    })
}

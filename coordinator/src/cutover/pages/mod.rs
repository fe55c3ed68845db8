//! The pages of readiness and cutover.

mod moves;
mod readiness;

pub use readiness::table;

use axum::extract::{Form, Path};
use dimout_model::{Millis, Result};
use dimout_proto::cutover::{CutOverRequest, NameRequest, Readiness, TellRequest};
use dimout_proto::values::Time;
use maud::html;

use crate::App;
use crate::access::{Caller, Role};
use crate::paging::Digest;
use crate::plan::lifecycle;
use crate::store::{Id, sql};
use crate::web::{self, Cell, Fields, Page, Route, Table, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/cutovers", list),
        web::get("/cutovers/{id}", one),
        web::post("/cutovers/{id}", cut_over),
        web::post("/cutovers/{id}/tell", tell),
    ]
}

/// Each job's evidence is weighed for it, so a large estate's is kept.
pub async fn under_way(app: &App, caller: &Caller) -> Result<Digest<Readiness>> {
    caller.operator(Role::Viewer)?;
    let caller = caller.clone();
    let assess = |app| async move { super::assess(&app, &caller, NameRequest::default()).await };
    app.digest("readiness", Some(Default::default()), assess).await
}

async fn list(visit: Visit) -> Page {
    let under_way = under_way(&visit.app, &visit.caller).await?;
    let db = &mut *visit.app.store.read().await?;
    let query = "SELECT j.id, j.name, c.at, c.decommission_by, c.owner, c.overridden FROM cutovers c JOIN jobs j ON j.id = c.job_id
                 WHERE c.undone = 0 ORDER BY c.at DESC";
    let done: Vec<(Id, String, Millis, String, String, String)> = sql!(query).all(db).await?;
    let done = Table::of(&done)
        .column("Job", |(id, name, ..)| Cell::link(format!("/cutovers/{id}"), name))
        .column("Since", |(_, _, at, ..)| Time::from(*at))
        .column("Gone by", |(.., due, _, _)| due)
        .filter("Owner", |(.., owner, _)| owner)
        .column("Override", |(.., reason)| {
            Cell::drawn(reason, html! { @if !reason.is_empty() { (parts::badge("overridden")) " " (reason) } })
        });
    let waves = lifecycle::waves(db).await?;
    let body = html! {
        @if !waves.is_empty() {
            p.lead { "By wave: " @for wave in &waves { a.member href={ "/cutovers/" (wave.id) } { (wave.name) } } }
        }
        h2 { "Under way" }
        (parts::as_of(under_way.extent(0, None)))
        (readiness::jobs(&visit, &under_way.jobs))
        h2 { "Cut over" }
        (visit.list("done").whole(done, "No job has been cut over yet."))
    };
    visit.page("Cutovers", body)
}

/// A job or a wave.
async fn one(visit: Visit, Path(name): Path<String>) -> Page {
    let (app, caller) = (&visit.app, &visit.caller);
    let readiness = super::assess(app, caller, NameRequest { name: name.clone() }).await?;
    let selection = lifecycle::select(&mut *app.store.read().await?, &name).await?;
    let moves = super::moves::of_selection(app, &mut *app.store.read().await?, &selection).await?;
    let lives = readiness.jobs.iter().chain([&readiness]).filter_map(|one| one.life.as_ref());
    let is_ahead = lives.into_iter().any(|life| life.cutover.is_none());
    let body = html! {
        @for one in &moves.jobs { (moves::section(&visit, one, selection.wave.is_some())) }
        @if is_ahead { (readiness::sections(&visit, &readiness)) }
    };
    visit.page(&format!("Cutover of {}", readiness.name), body)
}

async fn cut_over(visit: Visit, Path(name): Path<String>, Form(form): Form<Fields>) -> Page {
    let [decommission_by, owner, reason] = form.take(["decommission_by", "owner", "reason"]);
    let request = CutOverRequest { name: name.clone(), decommission_by, owner, override_reason: reason, at: None };
    super::cut_over(&visit.app, &visit.caller, request).await?;
    back_to(&visit, &name).await
}

async fn tell(visit: Visit, Path(name): Path<String>, Form(form): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let jobs = lifecycle::select(&mut *visit.app.store.read().await?, &name).await?.pick();
    form.check_undecided(&visit, &format!("action = 'tell consumers' AND {}", jobs.on("subject_id"))).await?;
    let [on, announced, message] = form.take(["on", "announced", "message"]);
    super::tell(&visit.app, &visit.caller, TellRequest { name: name.clone(), on, announced, message }).await?;
    back_to(&visit, &name).await
}

async fn back_to(visit: &Visit, name: &str) -> Page {
    let selection = lifecycle::select(&mut *visit.app.store.read().await?, name).await?;
    visit.go_to(&format!("/cutovers/{}", selection.wave.unwrap_or_else(|| selection.jobs[0])))
}

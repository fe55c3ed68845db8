//! The pages of readiness and cutover.

mod moves;
mod readiness;

use axum::extract::{Form, Path};
use dimout_proto::cutover::{CutOverRequest, NameRequest, TellRequest};
use maud::html;

use crate::plan::lifecycle;
use crate::store::sql;
use crate::web::{self, Page, Route, Visit, parts};

const MOST_ROWS: usize = 200;

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/cutovers", list),
        web::get("/cutovers/{id}", one),
        web::post("/cutovers/{id}", cut_over),
        web::post("/cutovers/{id}/tell", tell),
    ]
}

async fn list(visit: Visit) -> Page {
    let under_way = super::assess(&visit.app, &visit.caller, NameRequest::default()).await?.jobs;
    let db = &mut *visit.app.store.read().await?;
    let latest = sql!("SELECT job_id FROM cutovers WHERE undone = 0 ORDER BY at DESC LIMIT $1", MOST_ROWS);
    let latest = latest.column(db).await?.into_iter().collect();
    let done = lifecycle::load(db, &latest).await?.into_iter().filter_map(|life| {
        let cutover = life.cutover.as_ref()?;
        Some(html! {
            td { a.name href={ "/cutovers/" (life.id) } { (life.name) } } td { (parts::badge(life.stage().word())) }
            td { (parts::time(Some(cutover.at.into()))) } td.tight { (cutover.decommission_by) } td { (cutover.owner) }
            td { @if let Some(reason) = &cutover.overridden { (parts::badge("overridden")) " " (reason) } }
        })
    });
    let waves = lifecycle::waves(db).await?;
    let body = html! {
        @if !waves.is_empty() {
            p.lead { "By wave: " @for wave in &waves { a.member href={ "/cutovers/" (wave.id) } { (wave.name) } } }
        }
        h2 { "Under way" }
        (readiness::jobs(&under_way))
        h2 { "Cut over" }
        (parts::table(&["Job", "Stage", "Since", "Gone by", "Owner", "Override"], done, "No job has been cut over yet."))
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
        @for one in &moves.jobs { (moves::section(one, selection.wave.is_some())) }
        @if is_ahead { (readiness::sections(&visit, &readiness)) }
    };
    visit.page(&format!("Cutover of {}", readiness.name), body)
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Fields {
    decommission_by: String,
    owner: String,
    reason: String,
    on: String,
    announced: String,
    message: String,
}

async fn cut_over(visit: Visit, Path(name): Path<String>, Form(form): Form<Fields>) -> Page {
    let Fields { decommission_by, owner, reason, .. } = form;
    let request = CutOverRequest { name: name.clone(), decommission_by, owner, override_reason: reason, at: None };
    super::cut_over(&visit.app, &visit.caller, request).await?;
    back_to(&visit, &name).await
}

async fn tell(visit: Visit, Path(name): Path<String>, Form(form): Form<Fields>) -> Page {
    let Fields { on, announced, message, .. } = form;
    super::tell(&visit.app, &visit.caller, TellRequest { name: name.clone(), on, announced, message }).await?;
    back_to(&visit, &name).await
}

async fn back_to(visit: &Visit, name: &str) -> Page {
    let selection = lifecycle::select(&mut *visit.app.store.read().await?, name).await?;
    visit.go_to(&format!("/cutovers/{}", selection.wave.unwrap_or_else(|| selection.jobs[0])))
}

//! The pages of what is unused, of impact, of alerts and of consumers.

mod consumers;
mod unused;

pub use consumers::consumer_table;
pub use unused::unused_jobs;

use axum::extract::{Form, Path};
use dimout_proto::discovery::*;
use dimout_proto::inventory::Alert;
use maud::html;

use crate::access::Role;
use crate::inventory::pages::{subject, tabs};
use crate::web::{self, Cell, Fields, Page, Route, Table, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/unused", unused::page),
        web::get("/impact/{id}", impact),
        web::get("/alerts", alerts),
        web::get("/consumers", consumers::list),
        web::get("/consumers/{id}", consumers::one),
        web::post("/consumers/{id}", consumers::rule),
        web::post("/accept-gaps/{id}", accept_gaps),
    ]
}

async fn impact(visit: Visit, Path(name): Path<String>) -> Page {
    let subject = subject(&visit, &name).await?;
    let list = visit.list("affected");
    let most_consumers = if list.wants_export() { 0 } else { 200 };
    let report = super::impact(&visit.app, &visit.caller, ImpactRequest { name, most_consumers }).await?;
    let what = |one: &Affected| match (one.kind.as_str(), &one.consumer) {
        ("job", _) => Cell::job(&one.id, &one.name),
        (_, Some(consumer)) => Cell::link(format!("/consumers/{}", one.id), consumer.to_string()),
        _ => Cell::dataset(&one.id, &one.name),
    };
    let table = Table::of(&report.affected)
        .column("Breaks", what)
        .filter("Kind", |one| one.what())
        .filter("Host", |one| &one.host)
        .filter("Critical", |one| &one.critical)
        .filter("Owner", |one| &one.owner)
        .column("By way of", |one| Cell::name(one.path.join(" → ")))
        .filter("Last step", |one| match one {
            Affected { undocumented: true, .. } => Cell::badge("undocumented"),
            Affected { unscheduled: true, .. } => Cell::badge("unscheduled"),
            _ => "".into(),
        });
    let body = html! {
        (tabs(&subject, "What would break"))
        (list.whole(table, "Nothing is known to depend on it."))
        @if report.more_consumers > 0 { p.quiet { "At least " (report.more_consumers) " more consumers are in the export." } }
        @if !report.incomplete.is_empty() {
            h2 { "Not known in full" } (visit.list("incomplete").whole(Table::of(&report.incomplete).column("Why", Cell::from), ""))
        }
        @if !report.unwatched.is_empty() {
            h2 { "There may be more" }
            p.warn { "These are not being watched, so their readers cannot all be known:" }
            (visit.list("unwatched").whole(Table::of(&report.unwatched).column("Dataset", Cell::name), ""))
        }
    };
    visit.page(&report.name, body)
}

async fn alerts(visit: Visit) -> Page {
    let list = visit.estate_list("alerts").await?.without_search();
    let AlertList { alerts, extent } =
        super::alerts(&visit.app, &visit.caller, AlertsRequest { page: list.page() }).await?;
    let body = html! {
        p.lead { "Missed runs, overruns, silent failures, and order that only the clock keeps." }
        (parts::as_of(extent))
        (list.show(alert_table(&alerts), extent.unwrap_or_default().total, "No run has been seen to go wrong."))
    };
    visit.page("Alerts", body)
}

pub fn alert_table(alerts: &[Alert]) -> Table<'_, Alert> {
    Table::of(alerts)
        .column("Job", |alert| Cell::job(&alert.job_id, &alert.job))
        .filter("Kind", |alert| Cell::badge(&alert.kind))
        .column("When", |alert| alert.at)
        .column("What", |alert| &alert.message)
}

async fn accept_gaps(visit: Visit, Path(id): Path<String>, Form(fields): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let id: crate::store::Id = id.parse()?;
    let request =
        AcceptGapsRequest { name: id.to_string(), reason: fields.one("reason"), ..AcceptGapsRequest::default() };
    super::accept_gaps(&visit.app, &visit.caller, request).await?;
    visit.go_to(&format!("/datasets/{id}"))
}

//! The page of the audit trail.

use dimout_proto::trail::HistoryRequest;
use maud::html;

use crate::inventory::pages::{subject, tabs};
use crate::web::{self, Cell, Page, Route, Table, Visit, parts};

const NEWEST: u32 = 2000;

pub fn routes() -> Vec<Route> {
    vec![web::get("/history", history)]
}

async fn history(visit: Visit) -> Page {
    let (list, name) = (visit.list("history"), visit.asked("of"));
    let request = HistoryRequest { name: name.into(), limit: if list.wants_export() { 0 } else { NEWEST } };
    let records = super::history(&visit.app, &visit.caller, request).await?.records;
    let subject = subject(&visit, name).await.ok();
    let table = Table::of(&records)
        .column("When", |record| record.at)
        .filter("Who", |record| &record.who)
        .filter("Did", |record| &record.action)
        .column("To", |record| Cell::name(&record.subject))
        .column("Detail", |record| &record.detail)
        .column("Why", |record| record.reason());
    let body = html! {
        @if let Some(subject) = &subject { (tabs(subject, "Decisions")) }
        @if records.len() == NEWEST as usize { p.lead { "The newest " (parts::count(NEWEST.into())) " decisions. The export has them all." } }
        (list.whole(table, "Nothing has been decided yet. Each fact, disposition and brownout will be recorded here."))
    };
    visit.page(subject.as_ref().map_or("History", |subject| &subject.name), body)
}

//! The pages of decommissioning.

mod burn_down;
mod checklist;
mod host;
mod item;
mod lists;

use dimout_proto::decommission::Item;
use maud::{Markup, html};

use crate::web::{self, Cell, Fields, Page, Route, Table, Visit, parts};

const SECTIONS: [(&str, &str); 3] =
    [("/decommission", "Burn-down"), ("/decommission/items", "Items"), ("/decommission/leftovers", "Leftovers")];

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/decommission", burn_down::page),
        web::post("/decommission/add", lists::add),
        web::get("/decommission/hosts/{id}", host::page),
        web::post("/decommission/hosts/{id}", host::retire),
        web::get("/decommission/items", lists::items),
        web::get("/decommission/items.csv", lists::tickets),
        web::get("/decommission/items/{id}", item::page),
        web::post("/decommission/items/{id}", item::change),
        web::get("/decommission/jobs/{id}", checklist::page),
        web::post("/decommission/jobs/{id}", checklist::change),
        web::get("/decommission/leftovers", lists::leftovers),
    ]
}

/// `section` is one of the labels above.
fn section(visit: &Visit, section: &str, body: Markup) -> Page {
    visit.page("Decommission", html! { (parts::tabs("Decommission", SECTIONS, section)) (body) })
}

fn state(item: &Item) -> Markup {
    html! { (parts::badge(&item.state)) @for mark in item.marks() { " " (parts::badge(mark)) } }
}

/// The command that would remove it, or why none is offered.
fn removal(item: &Item) -> Markup {
    html! {
        @if let Some(command) = &item.command { code.remove { (command) } }
        @for block in &item.blocked_by { div.warn { "Not offered: " (block) } }
        @for caution in item.cautions.iter().filter(|_| item.blocked_by.is_empty()) { div.quiet { (caution) } }
    }
}

fn items<'a>(items: &'a [Item]) -> Table<'a, Item> {
    Table::of(items)
        .column("Item", |item| Cell::link(format!("/decommission/items/{}", item.id), item.title()))
        .filter("What", |item| Cell::drawn(&item.what, html! { span.tight { (item.what) } }))
        .filter("Host", |item| &item.host)
        .filter("State", |item| Cell::drawn(&item.state, state(item)))
}

pub fn with_owners(all: &[Item]) -> Table<'_, Item> {
    items(all)
        .filter("Status", |item| &item.status)
        .filter("Owner", |item| &item.owner)
        .column("Due", |item| Cell::drawn(&item.due, html! { time { (item.due) } }))
        .column("Jobs", |item| item.jobs.join(", "))
}

fn with_removal<'a>(table: Table<'a, Item>) -> Table<'a, Item> {
    table.column("To remove it", |item| {
        let note =
            Some(item.note()).filter(|note| !note.is_empty() && item.shared_with.is_empty() || item.attested.is_some());
        Cell::drawn(&item.command, html! { @if let Some(note) = note { div { (note) } } (removal(item)) })
    })
}

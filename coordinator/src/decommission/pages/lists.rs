//! The items of the whole estate, the leftovers, and adding an item.

use axum::extract::Form;
use dimout_proto::decommission::{AddRequest, AuditRequest, Leftover, LeftoversRequest};
use dimout_rules::decommission::What;
use maud::{Markup, html};

use super::Fields;
use crate::access::Role;
use crate::decommission;
use crate::web::{self, Cell, Page, Table, Visit, parts};

/// The export has them all.
const MOST_ITEMS: u32 = 5000;

pub(super) async fn items(visit: Visit) -> Page {
    let report = decommission::audit(
        &visit.app,
        &visit.caller,
        AuditRequest { all: true, limit: MOST_ITEMS, ..Default::default() },
    )
    .await?;
    let table = super::with_owners(&report.items);
    let body = html! {
        p.lead { (report.total.clone().unwrap_or_default()) ". " a href="/decommission/items.csv" { "The open ones as tickets (CSV)" } }
        @if report.items.len() == MOST_ITEMS as usize { p.quiet { "These are the " (parts::count(MOST_ITEMS.into())) " that are due first." } }
        (visit.list("items").whole(table, "Nothing is being decommissioned."))
        @if visit.may(Role::Operator) { details { summary { "Add an item that belongs to no job" } (add_form("")) } }
    };
    super::section(&visit, "Items", body)
}

pub(super) async fn tickets(visit: Visit) -> Page {
    let csv = decommission::export(&visit.app, &visit.caller, AuditRequest::default()).await?;
    Ok(web::download("decommission.csv", "text/csv; charset=utf-8", csv.text))
}

pub(super) async fn leftovers(visit: Visit) -> Page {
    let list = visit.estate_list("leftovers").await?;
    let found = decommission::leftovers(&visit.app, &visit.caller, LeftoversRequest { page: list.page() }).await?;
    let track = |it: &Leftover| {
        html! {
            details {
                summary { "Track" }
                form.grid method="post" action="/decommission/add" {
                    @for (name, value) in [("what", &*it.what), ("name", &it.name), ("host", &it.host), ("place", it.place())] {
                        input type="hidden" name=(name) value=(value);
                    }
                    (owner_and_date(true)) button { "Track it" }
                }
            }
        }
    };
    let table = Table::of(&found.leftovers)
        .column("Name", |it| Cell::name(&it.name))
        .filter("What", |it| &it.what)
        .filter("Host", |it| &it.host)
        .column("In", |it| Cell::name(&it.place))
        .column("Evidence", |it| &it.evidence)
        .when(visit.may(Role::Operator), |table| table.control("Remove", track));
    let body = html! {
        p.lead { "Accounts, keys and outputs that belong to no job. No sensor sees every sign-in, so ask before you remove an account." }
        (parts::as_of(found.extent))
        (list.without_search().show(table, found.extent.unwrap_or_default().total, "No account, key or output was found that belongs to no job."))
    };
    super::section(&visit, "Leftovers", body)
}

fn owner_and_date(is_needed: bool) -> Markup {
    html! { label { "owner" input name="owner" required[is_needed]; } label { "by" input type="date" name="due" required[is_needed]; } }
}

/// `job` may be empty.
pub(super) fn add_form(job: &str) -> Markup {
    html! {
        form.grid method="post" action="/decommission/add" {
            input type="hidden" name="job" value=(job);
            label { "what" select name="what" {
                @for what in What::ALL.iter().rev().filter(|what| !matches!(what, What::Entry | What::Host)) { option { (what) } }
            } }
            label { "name or path" input name="name" required; }
            label { "host" input name="host"; }
            label { "its database, repository, file or fingerprint" input name="place"; }
            (owner_and_date(job.is_empty()))
            button { "Add" }
        }
    }
}

pub(super) async fn add(visit: Visit, Form(form): Form<Fields>) -> Page {
    let [job, what, name, host, place, owner, due] =
        form.take(["job", "what", "name", "host", "place", "owner", "due"]);
    let request = AddRequest { job, what, name, host, place, owner, due, ..AddRequest::default() };
    let added = decommission::add(&visit.app, &visit.caller, request).await?.items.remove(0);
    visit.go_to(&format!("/decommission/items/{}", added.id))
}

//! One item, its checks, and what a person can say of it.

use axum::extract::{Form, Path};
use dimout_proto::decommission::{ChangeRequest, Item, ShowRequest};
use maud::{Markup, html};

use super::Fields;
use crate::access::Role;
use crate::decommission;
use crate::store::{Id, Pick};
use crate::web::{Cell, Page, Table, Visit, fields, parts};

pub(super) async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let history = decommission::show_item(&visit.app, &visit.caller, ShowRequest { name: id }).await?;
    let item = history.item.clone().unwrap_or_default();
    let jobs = html! {
        @for (name, id) in item.jobs.iter().zip(&item.job_ids) { a.name.member href={ "/decommission/jobs/" (id) } { (name) } }
    };
    let mut about = vec![
        ("State", html! { (super::state(&item)) " " (item.cause()) }),
        ("What", html! { (item.what) " (" (item.kind) ")" }),
        ("Host", parts::text(&item.host)),
        ("Owner", html! { (item.owner) }),
        ("Due", html! { (item.due) }),
    ];
    about.extend((!item.jobs.is_empty()).then_some(("Jobs", jobs)));
    let said = [
        ("Attested", &item.attested),
        ("Legal hold", &item.legal_hold),
        ("Archive", &item.archive),
        ("Kept", &item.kept),
    ];
    about.extend(said.into_iter().filter_map(|(name, said)| Some((name, html! { (said.as_ref()?) }))));
    let texts = [("In", &item.place), ("Retention", &item.retention), ("Checked with", &item.action)];
    about.extend(texts.into_iter().filter(|(_, text)| text.is_some()).map(|(name, text)| (name, parts::text(text))));
    about.extend(
        (item.command.is_some() || !item.blocked_by.is_empty()).then(|| ("To remove it", super::removal(&item))),
    );
    let checks = Table::of(history.checks.iter().rev())
        .column("When", |check| check.at)
        .column("State", |check| Cell::badge(&check.state))
        .column("On the word of", |check| &check.by)
        .column("Cause", |check| &check.cause);
    let body = html! {
        (parts::pairs(about))
        @if visit.may(Role::Operator) && item.status != "withdrawn" { (forms(&visit, &item)) }
        h2 { "Checks" }
        (visit.list("checks").whole(checks, "It has not been checked yet."))
    };
    visit.page(&item.name, body)
}

pub(super) fn assignment(owner: &str) -> Markup {
    html! {
        label { "owner" input name="owner" value=(owner); }
        label { "new date" input type="date" name="date"; }
        label { "why" input name="text"; }
        button { "Assign" }
    }
}

fn forms(visit: &Visit, item: &Item) -> Markup {
    let form = |verb: &str, title: &str, fields: Markup| {
        html! {
            details open[verb == "attest" && item.state == "unknown"] {
                summary { (title) }
                form.grid method="post" action={ "/decommission/items/" (item.id) } { input type="hidden" name="verb" value=(verb); (fields) (fields::drawn(visit)) }
            }
        }
    };
    let one = |label: &str, button: &str| html! { label { (label) input name="text" required; } button { (button) } };
    html! {
        @if item.status != "done" {
            (form("attest", "Say in my name that it is gone", one("evidence", "Attest")))
            (form("assign", "Change the owner or the date", assignment(&item.owner)))
            @if item.retention.is_some() { (form("archive", "Record its archive", one("where it is", "Record"))) }
            @if item.kept.is_some() {
                (form("unkeep", "It is to go after all", html! { button { "Stop keeping it" } }))
            } @else if item.what != "entry" {
                (form("keep", "It stays", html! { label { "until" input type="date" name="date"; } (one("why", "Keep")) }))
            }
            (form("check-with", "Check it with a host's own action", html! {
                label { "host" input name="host" value=(item.host()); } (one("action (check-…)", "Check"))
            }))
        }
        @if item.legal_hold.is_some() {
            (form("release", "Lift the legal hold", one("why", "Release")))
        } @else if item.status != "done" {
            (form("hold", "Put it under a legal hold", one("why", "Hold")))
        }
    }
}

pub(super) async fn change(visit: Visit, Path(id): Path<String>, Form(form): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let [verb, text, owner, date, host] = form.take(["verb", "text", "owner", "date", "host"]);
    let item = decommission::item::Item::find(&mut *visit.app.store.read().await?, &id).await?;
    let subject = Id(item.job).some().unwrap_or(Id(item.host));
    form.check_undecided(&visit, &Pick::one(subject).on("subject_id")).await?;
    let request = ChangeRequest { names: vec![id], verb, text, owner, date, host };
    let changed = decommission::change(&visit.app, &visit.caller, request).await?.items.pop().unwrap_or_default();
    visit.go_to(&format!("/decommission/items/{}", changed.id))
}

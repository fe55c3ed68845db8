//! Retiring one host.

use axum::extract::{Form, Path};
use dimout_proto::decommission::{RetireRequest, ShowRequest};
use maud::html;

use super::Fields;
use crate::access::Role;
use crate::decommission;
use crate::web::{Cell, Page, Table, Visit, parts};

pub(super) async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let host = decommission::show_retirement(&visit.app, &visit.caller, ShowRequest { name: id }).await?;
    let (action, is_there) = (format!("/decommission/hosts/{}", host.host_id), host.destroyed.is_none());
    let mut about = vec![("State", parts::badge(&host.state))];
    let said = [("Last check", &host.last_check), ("Destroyed", &host.destroyed)];
    about.extend(said.into_iter().filter_map(|(name, said)| Some((name, html! { (said.as_ref()?) }))));
    about.extend(
        (!host.runs.is_empty())
            .then(|| ("Has entries for", html! { @for job in &host.runs { span.name.member { (job) } } })),
    );
    about.extend(is_there.then(|| {
        ("In the way", html! { @if host.clear { "Nothing that dimout can see." } @for obstacle in &host.obstacles { div.warn { (obstacle) } } })
    }));
    let talkers = Table::of(&host.talkers)
        .column("Who", |it| &it.who)
        .column("Uses", |it| Cell::name(&it.what))
        .column("Last seen", |it| it.last_seen);
    let body = html! {
        (parts::pairs(about))
        h2 { "Talks to it" }
        (visit.list("talkers").whole(talkers, "No other machine was seen to use it in the last 35 days."))
        h2 { "Its items" }
        (visit.list("items").whole(super::with_removal(super::items(&host.items)), "No checklist has anything on this host."))
        @if is_there && visit.may(Role::Operator) {
            h2 { "1. Last check" }
            form.grid method="post" action=(action) {
                label { "owner" input name="owner"; }
                label { "to be gone by" input type="date" name="due"; }
                button { "Make the last check" }
            }
        }
        @if is_there && host.last_check.is_some() && visit.may(Role::Admin) {
            h2 { "2. It has been destroyed" }
            p.quiet { "This closes its items in your name and revokes its agent. Its history stays." }
            form.grid method="post" action=(action) {
                label { "evidence" input name="destroyed" required; }
                @if !host.clear { label { "why, despite what is in the way" input name="despite" required; } }
                button.danger { "Attest" }
            }
        }
    };
    visit.page(&format!("Retiring {}", host.host), body)
}

pub(super) async fn retire(visit: Visit, Path(host): Path<String>, Form(form): Form<Fields>) -> Page {
    let [owner, due, destroyed, despite] = form.take(["owner", "due", "destroyed", "despite"]);
    let retired =
        decommission::retire(&visit.app, &visit.caller, RetireRequest { host, owner, due, destroyed, despite }).await?;
    visit.go_to(&format!("/decommission/hosts/{}", retired.host_id))
}

//! The pages of hosts, with what each can and cannot see.

use axum::extract::Path;
use dimout_model::Failure;
use dimout_proto::hosts::{DoctorRequest, Host, HostDiagnosis, HostList, InviteRequest, ListRequest, Sight};
use dimout_proto::values::Page as Part;
use maud::html;

use super::fleet::{CONCERNS, SORTS, STATES};
use crate::access::Role;
use crate::web::list::PER_PAGE;
use crate::web::{self, Cell, Page, Route, Table, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![web::get("/hosts", list), web::get("/hosts/{id}", one), web::post("/hosts/invite", invite)]
}

fn link(host: &Host) -> Cell {
    Cell::link(format!("/hosts/{}", host.id), &host.name)
}

pub fn blind_spots(hosts: &[HostDiagnosis]) -> Vec<(&Host, &Sight)> {
    let sights =
        hosts.iter().flat_map(|one| one.host.iter().flat_map(|host| one.sights.iter().map(move |sight| (host, sight))));
    sights.filter(|(_, sight)| sight.misses.is_some()).collect()
}

pub fn blind_table<'a>(spots: &'a [(&'a Host, &'a Sight)]) -> Table<'a, (&'a Host, &'a Sight)> {
    Table::of(spots)
        .filter("Host", |(host, _)| link(host))
        .filter("Sensor", |(_, sight)| &sight.sensor)
        .column("Of", |(_, sight)| Cell::name(sight.subject()))
        .column("Misses", |(_, sight)| &sight.misses)
        .column("To mend it", |(_, sight)| Cell::prose(sight.fix()))
}

fn host_table(hosts: &[HostDiagnosis]) -> Table<'_, Host> {
    let concerns = |host: &Host| html! { @for concern in &host.concerns { (parts::badge(concern)) " " } };
    Table::of(hosts.iter().flat_map(|one| &one.host))
        .column("Host", link)
        .column("State", |host| Cell::badge(&host.state))
        .column("Concerns", move |host| Cell::drawn(host.concerns.join(" "), concerns(host)))
        .column("Last heard from", |host| host.last_seen)
        .column("Addresses", |host| host.addresses.join(", "))
        .column("Agent", |host| &host.agent_version)
        .column("Outbox#", |host| {
            Cell::drawn(host.backlog_bytes, html! { (parts::count(host.backlog_bytes.div_ceil(1000))) " kB" })
        })
}

async fn list(visit: Visit) -> Page {
    let list = visit.list("hosts").sorted_by(&SORTS.map(|(key, _)| key));
    let list = list.choice("Only", STATES.into_iter().chain(CONCERNS));
    let (only, (sort, descending)) = (list.field("only").to_owned(), list.sort());
    let page = (!list.wants_export()).then(|| Part { limit: PER_PAGE, offset: list.offset() });
    let request = ListRequest { page, only: only.clone(), search: list.search().into(), sort: sort.into(), descending };
    let HostList { hosts, extent, fleet } = super::list(&visit.app, &visit.caller, request).await?;
    let (total, fleet) = (extent.unwrap_or_default().total, fleet.unwrap_or_default());
    let hosts = super::doctor::diagnose(&mut *visit.app.store.read().await?, hosts).await?;

    let figures = [
        (fleet.hosts, "hosts", ""),
        (fleet.reporting, "reporting", "reporting"),
        (fleet.away, "away", "away"),
        (fleet.behind, "behind", "behind"),
        (fleet.blind, "blind", "blind"),
        (fleet.old, "on an old release", "old"),
    ];
    let link = |word| visit.link_to_self(&[("only", word), ("page", "")]);
    let none = "None has joined. An admin invites one here, or with `dimout hosts invite`.";
    let table = host_table(&hosts);
    let rows = if page.is_some() { list.paged(&table, total, none) } else { list.whole(table, none) };
    let spots = blind_spots(&hosts);
    let body = html! {
        @if fleet.hosts > 0 {
            (parts::choice_of_figures(figures.map(|(number, label, word)| (number, label, link(word), only == word))))
        }
        @if fleet.batches_to_add > 0 {
            p.quiet { "Batches still to be added to the totals: " (parts::count(fleet.batches_to_add)) ", the oldest from " (parts::time(fleet.to_add_since)) "." }
        }
        @if visit.may(Role::Admin) { form.row method="post" action="/hosts/invite" { button { "Invite a host" } } }
        (rows)
        h2 #blind { "Blind spots" @if (hosts.len() as u64) < fleet.hosts { " of the hosts above" } }
        (visit.list("blind").whole(blind_table(&spots), "No sensor says that it misses anything."))
    };
    visit.page("Hosts", body)
}

async fn one(visit: Visit, Path(host): Path<String>) -> Page {
    let diagnosis = super::doctor(&visit.app, &visit.caller, DoctorRequest { host, page: None }).await?.hosts.pop();
    let Some(HostDiagnosis { host: Some(host), sights }) = diagnosis else {
        return Err(Failure::not_found("there is no such host").into());
    };
    let table = Table::of(&sights)
        .filter("Sensor", |sight| &sight.sensor)
        .column("Of", |sight| Cell::name(sight.subject()))
        .column("Sees", |sight| sight.sees())
        .column("Misses", |sight| Cell::drawn(sight.misses(), html! { span.warn { (sight.misses()) } }))
        .column("To mend it", |sight| Cell::prose(sight.fix()));
    let its = |path| parts::link_with(path, &[("host", &host.name)]);
    let body = html! {
        (parts::pairs([
            ("State", html! { @for word in [&host.state].into_iter().chain(&host.concerns) { (parts::badge(word)) " " } }),
            ("Last heard from", parts::time(host.last_seen)),
            ("Addresses", html! { (host.addresses.join(", ")) }),
            ("Time zone", parts::text(&host.zone)),
            ("Agent", parts::text(&host.agent_version)),
        ]))
        p { "Its " a href=(its("/jobs")) { "jobs" } ", " a href=(its("/datasets")) { "datasets" } " and " a href=(its("/problems")) { "problems" } ". " a href={ "/decommission/hosts/" (host.id) } { "Retire it" } }
        h2 { "What it can see" }
        (visit.list("sensors").whole(table, "No sensor has reported yet."))
    };
    visit.page(&host.name, body)
}

async fn invite(visit: Visit) -> Page {
    let invitation = super::invite(&visit.app, &visit.caller, InviteRequest::default()).await?;
    let body = html! {
        p { "Run this as root on the host, before " (parts::time(invitation.expires)) ". The token lets one host join, and is shown only now." }
        pre { "dimout-agent join " (invitation.token) "\ndimout-agent run" }
        p { "The agent only observes, until that host's own " code { "agent.toml" } " allows more. " a href="/hosts" { "Back to the hosts" } }
    };
    visit.page("Invite a host", body)
}

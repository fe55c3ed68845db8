//! The pages of hosts, with what each can and cannot see.

use axum::extract::Path;
use dimout_model::Failure;
use dimout_proto::hosts::{DoctorRequest, Host, HostDiagnosis, InviteRequest, Sight};
use maud::html;

use crate::access::Role;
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

async fn list(visit: Visit) -> Page {
    let all = super::doctor(&visit.app, &visit.caller, DoctorRequest::default()).await?.hosts;
    let hosts: Vec<_> = all.iter().filter_map(|one| Some((one.host.as_ref()?, &one.sights))).collect();
    let table = Table::of(&hosts)
        .column("Host", |(host, _)| link(host))
        .filter("State", |(host, _)| Cell::badge(&host.state))
        .column("Last heard from", |(host, _)| host.last_seen)
        .column("Addresses", |(host, _)| host.addresses.join(", "))
        .filter("Agent", |(host, _)| &host.agent_version)
        .column("Blind spots#", |(_, sights)| sights.iter().filter(|sight| sight.misses.is_some()).count());
    let spots = blind_spots(&all);
    let body = html! {
        @if visit.may(Role::Admin) { form.row method="post" action="/hosts/invite" { button { "Invite a host" } } }
        (visit.list("hosts").whole(table, "None has joined. An admin invites one here, or with `dimout hosts invite`."))
        h2 #blind { "Blind spots" }
        (visit.list("blind").whole(blind_table(&spots), "No sensor says that it misses anything."))
    };
    visit.page("Hosts", body)
}

async fn one(visit: Visit, Path(host): Path<String>) -> Page {
    let diagnosis = super::doctor(&visit.app, &visit.caller, DoctorRequest { host }).await?.hosts.pop();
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
            ("State", parts::badge(&host.state)),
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

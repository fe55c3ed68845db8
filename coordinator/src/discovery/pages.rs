//! The pages of what is unused, of impact, of alerts and of consumers.

use axum::extract::{Form, Path, Query};
use dimout_proto::discovery::{rule_request::Ruling, *};
use maud::{Markup, html};
use serde::Deserialize;

use crate::access::Role;
use crate::inventory::pages::{CONSUMER_HEADINGS, consumer_cells, dataset_table};
use crate::web::{self, Page, Route, Visit, parts};

const MOST_ROWS: usize = 200;

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/unused", unused),
        web::get("/impact/{id}", impact),
        web::get("/alerts", alerts),
        web::get("/consumers", consumers),
        web::post("/consumers/{id}", rule),
        web::post("/accept-gaps/{id}", accept_gaps),
    ]
}

fn first<T>(rows: &[T]) -> &[T] {
    &rows[..rows.len().min(MOST_ROWS)]
}

fn rest(total: usize, command: &str) -> Markup {
    html! { @if total > MOST_ROWS { p.quiet { "The first " (MOST_ROWS) " of " (total) ". " code { "dimout " (command) } " lists them all." } } }
}

async fn unused(visit: Visit) -> Page {
    let report = super::unused(&visit.app, &visit.caller, UnusedRequest::default()).await?;
    let jobs = first(&report.jobs).iter().filter_map(|one| {
        let job = one.job.as_ref()?;
        Some(html! { td { (parts::job_link(&job.id, &job.name)) } td { (parts::text(&job.host)) } td.name { (one.outputs.join(", ")) } td.name { (one.feeds.join(", ")) } })
    });
    let datasets = |list: &[_], when_empty| {
        html! { @if list.is_empty() { p.empty { (when_empty) } } @else { (dataset_table(first(list))) (rest(list.len(), "unused")) } }
    };
    visit.page(
        "Unused",
        html! {
            div.figures {
                (parts::figure(report.unused.len(), "unused datasets", "#unused")) (parts::figure(report.jobs.len(), "unused jobs", "#jobs"))
                (parts::figure(report.unknown.len(), "unknown", "#unknown")) (parts::figure(report.in_use, "in use", "/datasets"))
            }
            h2 #unused { "Datasets that nobody reads" }
            (datasets(&report.unused, "None has been silent for long enough under unbroken coverage."))
            h2 #jobs { "Jobs whose outputs nobody needs" }
            (parts::table(&["Job", "Host", "Outputs", "Read only by"], jobs, "None.")) (rest(report.jobs.len(), "unused"))
            @if !report.upstream.is_empty() { h2 { "Datasets that only those jobs read" } (datasets(&report.upstream, "")) }
            h2 #unknown { "Not known" } (datasets(&report.unknown, "Every dataset has a verdict."))
        },
    )
}

async fn impact(visit: Visit, Path(name): Path<String>) -> Page {
    let report = super::impact(&visit.app, &visit.caller, ImpactRequest { name }).await?;
    let rows = first(&report.affected).iter().map(|one| {
        html! {
            td {
                @match one.kind.as_str() {
                    "job" => (parts::job_link(&one.id, &one.name)),
                    "consumer" => { (one.name) " " span.quiet { (one.consumer.iter().filter_map(|c| c.program.as_deref()).collect::<String>()) } }
                    _ => (parts::dataset_link(&one.id, &one.name)),
                }
            }
            td { (one.what()) } td { (parts::text(&one.host)) } td { (parts::text(&one.critical)) } td { (parts::text(&one.owner)) }
            td { span.name { (one.path.join(" → ")) } @if one.undocumented { " " (parts::badge("undocumented")) } @if one.unscheduled { " " (parts::badge("unscheduled")) } }
        }
    });
    visit.page(
        &format!("Without {}", report.name),
        html! {
            (parts::table(&["Breaks", "Kind", "Host", "Critical", "Owner", "By way of"], rows, "Nothing is known to depend on it."))
            (rest(report.affected.len(), "impact"))
            @if !report.incomplete.is_empty() {
                h2 { "Not known in full" }
                @for reason in first(&report.incomplete) { div { (reason) } }
            }
            @if !report.unwatched.is_empty() {
                h2 { "There may be more" }
                p.warn { "These are not being watched, so their readers cannot all be known:" }
                @for name in first(&report.unwatched) { div.name { (name) } }
            }
        },
    )
}

async fn alerts(visit: Visit) -> Page {
    let alerts = super::alerts(&visit.app, &visit.caller, AlertsRequest::default()).await?.alerts;
    let rows = first(&alerts).iter().map(|alert| {
        html! { td { (parts::job_link(&alert.job_id, &alert.job)) } td { (parts::badge(&alert.kind)) } td { (parts::time(alert.at)) } td { (alert.message) } }
    });
    let table = parts::table(&["Job", "Kind", "When", "What"], rows, "No run has been seen to go wrong.");
    visit.page("Alerts", html! { (table) (rest(alerts.len(), "alerts")) })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    search: String,
    ruling: String,
    value: String,
    reason: String,
}

async fn consumers(visit: Visit, Query(fields): Query<Fields>) -> Page {
    let request = ConsumersRequest {
        search: fields.search.clone(),
        page: Some(dimout_proto::values::Page { limit: MOST_ROWS as u32, offset: 0 }),
    };
    let list = super::consumers(&visit.app, &visit.caller, request).await?;
    let forgotten = super::forgotten(&visit.app, &visit.caller, ForgottenRequest::default()).await?.hosts;
    let rows = list.consumers.iter().filter_map(|summary| {
        let consumer = summary.consumer.as_ref()?;
        Some(html! {
            (consumer_cells(consumer)) td.number { (summary.datasets_read) } td.number { (consumer.reads) } td { (parts::time(consumer.last_seen)) }
            td {
                code.quiet.tight { (consumer.id) }
                @if let Some(why) = &summary.may_be_sweeper { div.warn { "A backup or scanner? " (why) } }
                @if visit.may(Role::Operator) { (ruling_form(&consumer.id)) }
            }
        })
    });
    let hosts = first(&forgotten).iter().map(|host| {
        html! {
            td.name { (host.address) } td { (parts::text(&host.name)) } td.number { (host.datasets) } td.number { (host.accesses) }
            td { (parts::time(host.last_seen)) } td { (host.users.join(", ")) } td { (host.programs.join(", ")) }
        }
    });
    let header = [&CONSUMER_HEADINGS[..], &["Datasets read#", "Reads#", "Last seen", "Id"]].concat();
    visit.page(
        "Consumers",
        html! {
            h2 { "Forgotten hosts" }
            (parts::table(&["Address", "Name", "Datasets#", "Accesses#", "Last seen", "Accounts", "Programs"], hosts, "Every address seen so far has an agent."))
            (rest(forgotten.len(), "forgotten"))
            h2 { "Everybody" }
            (parts::search_form(&fields.search, html! {}))
            (parts::table(&header, rows, "Nobody has been seen yet.")) (rest(list.extent.unwrap_or_default().total as usize, "consumers"))
        },
    )
}

fn ruling_form(id: &str) -> Markup {
    let rulings = [
        ("name", "Call it"),
        ("merge", "Merge into (id)"),
        ("ignored", "Ignore it"),
        ("sweeper", "It is a sweeper"),
        ("reset", "Take all back"),
    ];
    html! {
        details {
            summary { "Decide" }
            form.row method="post" action={ "/consumers/" (id) } {
                select name="ruling" aria-label="Decision" { @for (value, label) in rulings { option value=(value) { (label) } } }
                input name="value" placeholder="Name or id" aria-label="Name or id";
                input name="reason" required placeholder="Why" aria-label="Why";
                button { "Save" }
            }
        }
    }
}

async fn rule(visit: Visit, Path(consumer): Path<String>, Form(fields): Form<Fields>) -> Page {
    let ruling = match fields.ruling.as_str() {
        "name" => Ruling::Name(fields.value),
        "merge" => Ruling::MergeInto(fields.value),
        "reset" => Ruling::Reset(true),
        _ => Ruling::SetAside(fields.ruling),
    };
    super::rule(&visit.app, &visit.caller, RuleRequest { consumer, ruling: Some(ruling), reason: fields.reason })
        .await?;
    visit.go_to("/consumers")
}

async fn accept_gaps(visit: Visit, Path(id): Path<String>, Form(fields): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let id: crate::store::Id = id.parse()?;
    let request = AcceptGapsRequest { name: id.to_string(), reason: fields.reason, ..AcceptGapsRequest::default() };
    super::accept_gaps(&visit.app, &visit.caller, request).await?;
    visit.go_to(&format!("/datasets/{id}"))
}

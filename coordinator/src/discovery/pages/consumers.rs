//! The lists of consumers and of forgotten hosts, and one consumer's page.

use axum::extract::{Form, Path};
use dimout_model::{Failure, Millis, Result};
use dimout_proto::discovery::{rule_request::Ruling, *};
use dimout_proto::inventory::Consumer;
use maud::{Markup, html};

use crate::access::Role;
use crate::discovery::{self, consumers::summaries};
use crate::inventory::pages::who_columns;
use crate::store::{Db, Id, Pick, sql};
use crate::web::list::List;
use crate::web::{Cell, Fields, Page, Table, Visit, fields, parts};

/// Of one consumer, on its page. The export has them all.
const MOST_DATASETS: usize = 2000;

pub async fn list(visit: Visit) -> Page {
    let (app, caller, list) = (&visit.app, &visit.caller, visit.estate_list("consumers").await?);
    let show = |list: List, found: ConsumerList, when_empty| {
        let rows = list.show(consumer_table(&found.consumers), found.extent.unwrap_or_default().total, when_empty);
        html! { (parts::as_of(found.extent)) (rows) }
    };
    let (current, rows) = match visit.asked("show") {
        "forgotten" => ("Forgotten hosts", forgotten(&visit, list).await?),
        "new" => {
            let found = discovery::newcomers(app, caller, list.page()).await?;
            let lead = html! { p.lead { "First seen in the last seven days, and no known job. One leaves this list once it is named or set aside." } };
            ("New", html! { (lead) (show(list.without_search(), found, "Nobody new has been seen.")) })
        }
        _ => {
            let search = if list.page().is_some() { list.search().into() } else { String::new() };
            let found = discovery::consumers(app, caller, ConsumersRequest { search, page: list.page() }).await?;
            (
                "Everybody",
                show(list, found, "Nobody has been seen yet. Agents see readers, and `dimout import` reads old logs."),
            )
        }
    };
    let tabs =
        [("/consumers", "Everybody"), ("/consumers?show=new", "New"), ("/consumers?show=forgotten", "Forgotten hosts")];
    visit.page("Consumers", html! { (parts::tabs("Consumers", tabs, current)) (rows) })
}

fn consumer_of(summary: &ConsumerSummary) -> &Consumer {
    static NOBODY: std::sync::LazyLock<Consumer> = std::sync::LazyLock::new(Consumer::default);
    summary.consumer.as_ref().unwrap_or(&NOBODY)
}

pub fn consumer_table(summaries: &[ConsumerSummary]) -> Table<'_, ConsumerSummary> {
    who_columns(Table::of(summaries), consumer_of)
        .column("Datasets read#", |summary| summary.datasets_read)
        .column("Reads#", |summary| consumer_of(summary).reads)
        .column("First seen", |summary| consumer_of(summary).first_seen)
        .column("Last seen", |summary| consumer_of(summary).last_seen)
        .column("Remark", |summary| {
            summary.may_be_sweeper.as_ref().map(|why| format!("A backup or scanner? {why}")).unwrap_or_default()
        })
}

async fn forgotten(visit: &Visit, list: List<'_>) -> Result<Markup> {
    let found = discovery::forgotten(&visit.app, &visit.caller, ForgottenRequest { page: list.page() }).await?;
    let table = Table::of(&found.hosts)
        .column("Address", |host| {
            Cell::link(parts::link_with("/consumers", &[("search", &host.address)]), &host.address)
        })
        .column("Name", |host| &host.name)
        .column("Datasets#", |host| host.datasets)
        .column("Accesses#", |host| host.accesses)
        .column("Last seen", |host| host.last_seen)
        .column("Accounts", |host| host.users.join(", "))
        .column("Programs", |host| host.programs.join(", "));
    let rows = list.without_search().show(
        table,
        found.extent.unwrap_or_default().total,
        "Every address seen so far has an agent.",
    );
    Ok(html! { p.lead { "Addresses that use something and have no agent." } (parts::as_of(found.extent)) (rows) })
}

/// A dataset with its name, a sensor, and what that saw: reads, writes, and the first and last time.
type Use = (Id, String, String, i64, i64, Millis, Millis);

async fn uses(db: &mut Db, consumers: &Pick, most: usize) -> Result<Vec<Use>> {
    let query = format!(
        "SELECT d.id, d.name, e.sensor, CAST(SUM(e.reads) AS BIGINT), CAST(SUM(e.writes) AS BIGINT), MIN(e.first_seen), MAX(e.last_seen)
         FROM edges e JOIN names n ON n.id = e.name_id JOIN datasets d ON d.id = n.dataset_id WHERE {}
         GROUP BY d.id, e.sensor ORDER BY 7 DESC, 1 LIMIT $1",
        consumers.on("e.consumer_id")
    );
    sql!(query, most).all(db).await
}

pub async fn one(visit: Visit, Path(id): Path<String>) -> Page {
    let (id, db, list): (Id, _, _) = (id.parse()?, &mut *visit.app.store.read().await?, visit.list("datasets"));
    let merged = sql!("SELECT consumer_id FROM consumer_notes WHERE merged_into = $1", id).column(db).await?;
    let all: Pick = merged.into_iter().chain([id]).collect();
    let summary = summaries(db, &all).await?.pop().ok_or_else(|| Failure::not_found("there is no such consumer"))?;
    let uses = uses(db, &all, if list.wants_export() { i64::MAX as usize } else { MOST_DATASETS }).await?;
    let table = Table::of(&uses)
        .column("Dataset", |(id, name, ..)| Cell::dataset(&id.to_string(), name))
        .filter("Sensor", |(_, _, sensor, ..)| sensor)
        .column("Reads#", |(.., reads, _, _, _)| *reads)
        .column("Writes#", |(.., writes, _, _)| *writes)
        .column("First seen", |(.., first, _)| crate::known_time(*first))
        .column("Last seen", |(.., last)| crate::known_time(*last));
    let consumer = consumer_of(&summary);
    let job = consumer.job_id.as_ref().zip(consumer.job.as_ref()).map(|(id, name)| Cell::job(id, name));
    let body = html! {
        (parts::pairs([
            ("Account", parts::text(&consumer.user)),
            ("From", html! { (parts::text(&consumer.host.clone().or(consumer.client.clone()))) }),
            ("Program", parts::text(&consumer.program)),
            ("Job", html! { (Cell::from(job)) }),
            ("Seen on", parts::text(&summary.seen_on)),
            ("Id", html! { code { (consumer.id) } }),
        ]))
        @if visit.may(Role::Operator) { h2 { "Decide" } (ruling_form(&visit, id)) }
        h2 { "What it uses" }
        @if uses.len() == MOST_DATASETS { p.quiet { "The latest " (MOST_DATASETS) ". The export has them all." } }
        (list.whole(table, "Nothing."))
    };
    visit.page(&consumer.to_string(), body)
}

fn ruling_form(visit: &Visit, id: Id) -> Markup {
    let rulings = [
        ("name", "Call it"),
        ("merge", "Merge it into"),
        ("ignored", "Ignore it"),
        ("sweeper", "It is a backup or a scanner"),
        ("reset", "Take all back"),
    ];
    html! {
        form.grid method="post" action={ "/consumers/" (id) } {
            label { "decision" select name="ruling" { @for (value, label) in rulings { option value=(value) { (label) } } } }
            label { "its name, or the other's id" input name="value"; }
            label { "why" input name="reason" required; }
            (fields::drawn(visit))
            button { "Save" }
        }
    }
}

pub async fn rule(visit: Visit, Path(consumer): Path<String>, Form(fields): Form<Fields>) -> Page {
    fields.check_undecided(&visit, &Pick::one(consumer.parse()?).on("subject_id")).await?;
    let ruling = match fields.one("ruling").as_str() {
        "name" => Ruling::Name(fields.one("value")),
        "merge" => Ruling::MergeInto(fields.one("value")),
        "reset" => Ruling::Reset(true),
        other => Ruling::SetAside(other.into()),
    };
    let request = RuleRequest { consumer, ruling: Some(ruling), reason: fields.one("reason") };
    let ruled = discovery::rule(&visit.app, &visit.caller, request).await?;
    visit.go_to(
        &ruled.consumers.first().map_or("/consumers".into(), |one| format!("/consumers/{}", consumer_of(one).id)),
    )
}

//! One dataset's page: who reads it, when, and on what evidence.

use axum::extract::Path;
use dimout_model::Failure;
use dimout_proto::inventory::{Consumer, Dataset, DatasetDetail, ShowRequest};
use dimout_proto::values::Page as Part;
use maud::{Markup, html};

use super::{heat_map, job, who_columns};
use crate::access::Role;
use crate::inventory::show;
use crate::settings;
use crate::web::list::{List, PER_PAGE};
use crate::web::{Cell, Page, Table, Visit, parts};

/// Up to so many consumers are all loaded, to be sorted and filtered. Of more, the busiest come first.
const FEW_CONSUMERS: u32 = 200;

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let (subject, list) = (super::subject(&visit, &id).await?, visit.list("consumers"));
    let limit = list.offset().saturating_add(PER_PAGE).max(FEW_CONSUMERS);
    let page = (!list.wants_export()).then_some(Part { limit, offset: 0 });
    let shown = show(&visit.app, &visit.caller, ShowRequest { name: subject.id.to_string(), page }).await?;
    let mut detail = shown.dataset.ok_or_else(|| Failure::not_found("that is a job, not a dataset"))?;
    let dataset = detail.dataset.take().unwrap_or_default();
    let brownouts = crate::brownout::pages::evidence(&visit, &dataset.id).await?;
    let zone = settings::zone(&mut *visit.app.store.read().await?).await?;
    let jobs = Table::of(&detail.jobs)
        .column("Job", |tie| Cell::job(&tie.job_id, &tie.job))
        .filter("Use", |tie| &tie.r#use)
        .filter("Known from", job::basis);
    let body = html! {
        (super::tabs(&subject, "Details"))
        (about(&dataset, &detail))
        h2 { "Reads by day" }
        (heat_map::draw(&detail.days, &dataset.coverage.clone().unwrap_or_default(), &zone, visit.app.clock.now()))
        h2 { "Consumers" } (consumers(list, &dataset))
        h2 { "Jobs" } (visit.list("jobs").whole(jobs, "No known job names or uses it."))
        @if !detail.mentions.is_empty() {
            h2 { "Mentioned in" } (visit.list("mentions").whole(Table::of(&detail.mentions).column("Place", Cell::name), ""))
        }
        (super::facts::section(&visit, &dataset.id, &detail.facts))
        (brownouts)
        (coverage(&visit, &dataset, &detail))
    };
    visit.page(&dataset.name, body)
}

fn about(dataset: &Dataset, detail: &DatasetDetail) -> Markup {
    let unsure =
        dataset.silence.iter().flat_map(|silence| silence.cannot_exclude.clone()).collect::<Vec<_>>().join(" or ");
    let verdict = html! {
        (parts::badge(&dataset.verdict)) " " (dataset.reason)
        @if !unsure.is_empty() { ". That cannot exclude a " (unsure) " reader." }
    };
    let place = html! {
        (dataset.kind) " on " (parts::text(&dataset.host))
        @if let Some(database) = &dataset.database { ", database " (database) }
        @if dataset.present == Some(false) { " " (parts::badge("removed")) }
    };
    let others: Vec<_> = detail.seen_as.iter().filter(|name| **name != dataset.name).take(5).collect();
    let seen_as = (!others.is_empty()).then(|| ("Seen as", html! { @for name in others { div.name { (name) } } }));
    parts::pairs([("Verdict", verdict), ("Where", place)].into_iter().chain(seen_as))
}

fn consumers(list: List, dataset: &Dataset) -> Markup {
    let evidence = |consumer: &Consumer| {
        let sensors: Vec<_> = consumer.evidence.iter().map(|evidence| evidence.sensor.as_str()).collect();
        sensors.join(", ") + &consumer.through.as_ref().map(|via| format!(", through {via}")).unwrap_or_default()
    };
    let total = dataset.consumers.len() as u64 + dataset.more_consumers;
    let is_crowd = total > FEW_CONSUMERS.into() && !list.wants_export();
    let (skipped, most) = if is_crowd { (list.offset() as usize, PER_PAGE as usize) } else { (0, usize::MAX) };
    let table = who_columns(Table::of(dataset.consumers.iter().skip(skipped).take(most)), |consumer| consumer)
        .column("Reads#", |consumer| consumer.reads)
        .column("Writes#", |consumer| consumer.writes)
        .column("Refused#", |consumer| consumer.refused)
        .column("Rhythm", |consumer| &consumer.rhythm)
        .column("Last seen", |consumer| consumer.last_seen)
        .column("Evidence", evidence);
    let when_empty = "None has been seen. The verdict says whether that means anything.";
    if is_crowd { list.without_search().paged(&table, total, when_empty) } else { list.whole(table, when_empty) }
}

fn coverage(visit: &Visit, dataset: &Dataset, detail: &DatasetDetail) -> Markup {
    let proofs = Table::of(&detail.proofs)
        .column("Sensor", |proof| &proof.sensor)
        .column("Proved by", |proof| &proof.proof)
        .column("From", |proof| proof.from)
        .column("To", |proof| proof.to);
    let gaps =
        || dataset.coverage.iter().flat_map(|coverage| coverage.gaps.iter().rev()).filter(|gap| gap.from.is_some());
    let table = Table::of(gaps())
        .column("From", |gap| gap.from)
        .column("To", |gap| gap.to)
        .column("Reason", |gap| &gap.reason)
        .filter("State", |gap| Cell::badge(&gap.state))
        .column("Accepted by", |gap| gap.accepted_by.as_deref().unwrap_or_default());
    html! {
        h2 { "Coverage" }
        (proofs.plain("It has never been provably watched. Hosts says what would mend that."))
        h2 { "Gaps" }
        (visit.list("gaps").whole(table, "None within the time watched."))
        @if visit.may(Role::Operator) && gaps().any(|gap| gap.state == "open") {
            form.row method="post" action={ "/accept-gaps/" (dataset.id) } {
                input name="reason" required placeholder="Why they hid no reader" aria-label="Why they hid no reader" size="40";
                button { "Accept the open gaps" }
            }
        }
    }
}

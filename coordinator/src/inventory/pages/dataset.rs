//! One dataset's page: who reads it, when, and on what evidence.

use axum::extract::Path;
use dimout_model::Failure;
use dimout_proto::inventory::{Dataset, DatasetDetail, Day, ShowRequest};
use jiff::civil::Date;
use maud::{Markup, html};

use super::{CONSUMER_HEADINGS, consumer_cells};
use crate::access::Role;
use crate::inventory::show;
use crate::web::{Page, Visit, parts};

const DAYS_DRAWN: i32 = 120;

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let shown = show(&visit.app, &visit.caller, ShowRequest { name: id, page: None }).await?;
    let detail = shown.dataset.ok_or_else(|| Failure::not_found("that is a job, not a dataset"))?;
    let dataset = detail.dataset.clone().unwrap_or_default();
    let brownouts = crate::brownout::pages::evidence(&visit, &dataset.id).await?;
    let jobs = detail.jobs.iter().map(|tie| {
        html! { td { (parts::job_link(&tie.job_id, &tie.job)) } td { (tie.r#use) } td { (super::job::basis(tie)) } }
    });
    visit.page(
        &dataset.name,
        html! {
            (about(&dataset, &detail))
            p { a href={ "/impact/" (dataset.id) } { "What would break without it" } }
            h2 { "Consumers" } (consumers(&dataset))
            (reads_by_day(&detail.days))
            h2 { "Jobs" } (parts::table(&["Job", "Use", "Known from"], jobs, "No known job names or uses it."))
            @if !detail.mentions.is_empty() { h2 { "Mentioned in" } @for place in &detail.mentions { div.name { (place) } } }
            (brownouts)
            (coverage(&dataset, &detail))
            @let mut gaps = dataset.coverage.iter().flat_map(|coverage| &coverage.gaps);
            @if visit.may(Role::Operator) && gaps.any(|gap| gap.state == "open" && gap.from.is_some()) {
                form.row method="post" action={ "/accept-gaps/" (dataset.id) } {
                    input name="reason" required placeholder="Why they hid no reader" aria-label="Why they hid no reader" size="40";
                    button { "Accept the open gaps" }
                }
            }
            (super::facts::section(&visit, &dataset.id, &detail.facts))
        },
    )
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

fn consumers(dataset: &Dataset) -> Markup {
    let rows = dataset.consumers.iter().map(|consumer| {
        let sensors: Vec<_> = consumer.evidence.iter().map(|evidence| evidence.sensor.as_str()).collect();
        html! {
            (consumer_cells(consumer))
            td.number { (consumer.reads) } td.number { (consumer.writes) } td.number { (consumer.refused) }
            td { (parts::text(&consumer.rhythm)) } td { (parts::time(consumer.last_seen)) }
            td { (sensors.join(", ")) @if let Some(via) = &consumer.through { ", through " code { (via) } } }
        }
    });
    let header =
        [&CONSUMER_HEADINGS[..], &["Reads#", "Writes#", "Refused#", "Rhythm", "Last seen", "Evidence"]].concat();
    parts::table(&header, rows, "None has been seen. The verdict says whether that means anything.")
}

fn reads_by_day(days: &[Day]) -> Markup {
    let dated: Vec<_> = days.iter().filter_map(|day| Some((day.date.parse::<Date>().ok()?, day.reads))).collect();
    let most = dated.iter().map(|(_, reads)| *reads).max().unwrap_or(0);
    let (Some(&(last, _)), 1.., 2..) = (dated.last(), most, dated.len()) else { return html! {} };
    html! {
        h2 { "Reads in the " (DAYS_DRAWN) " days to " (last) }
        svg.days viewBox={ "0 0 " (DAYS_DRAWN * 10) " 100" } preserveAspectRatio="none" role="img" aria-label="Reads by day" {
            @for (date, reads) in dated.iter().filter(|(_, reads)| *reads > 0) {
                @let column = DAYS_DRAWN - 1 - (last - *date).get_days();
                @let height = (*reads as f64 / most as f64 * 100.0).max(4.0).round();
                @if column >= 0 { rect x=(column * 10) y=(100.0 - height) width="8" height=(height) { title { (date) ": " (reads) } } }
            }
        }
    }
}

fn coverage(dataset: &Dataset, detail: &DatasetDetail) -> Markup {
    let proofs = detail.proofs.iter().map(|proof| {
        html! { td { (proof.sensor) } td { (proof.proof) } td { (parts::time(proof.from)) } td { (parts::time(proof.to)) } }
    });
    let gaps = dataset.coverage.iter().flat_map(|coverage| coverage.gaps.iter().rev()).filter(|gap| gap.from.is_some());
    let gaps = gaps.map(|gap| {
        html! {
            td { (parts::time(gap.from)) } td { (parts::time(gap.to)) } td { (gap.reason) }
            td { (parts::badge(&gap.state)) @if let Some(person) = &gap.accepted_by { " by " (person) } }
        }
    });
    html! {
        h2 { "Coverage" }
        (parts::table(&["Sensor", "Proved by", "From", "To"], proofs, "It has never been provably watched. Hosts says what would mend that."))
        h2 { "Gaps" }
        (parts::table(&["From", "To", "Reason", "State"], gaps, "None within the time watched."))
    }
}

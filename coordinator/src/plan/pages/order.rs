//! The headline and the order, with the form that sets a fact on many jobs at once.

use axum::extract::Form;
use dimout_model::Failure;
use dimout_proto::inventory::SetRequest;
use dimout_proto::plan::{Figures, HeadlineRequest, OrderRequest, Ranked};
use dimout_proto::values::Page as Part;
use maud::{Markup, html};

use super::{Fields, job_link, tick};
use crate::access::Role;
use crate::inventory::facts;
use crate::plan;
use crate::store::{Id, Pick};
use crate::web::{Cell, Page, Table, Visit, parts};

pub(super) async fn page(visit: Visit) -> Page {
    let list = visit.estate_list("plan").await?.without_search();
    let figures =
        plan::headline(&visit.app, &visit.caller, HeadlineRequest { page: Some(Part { limit: 20, offset: 0 }) })
            .await?;
    let request = OrderRequest { order: visit.asked("order").into(), page: list.page(), ..OrderRequest::default() };
    let ranking = plan::order(&visit.app, &visit.caller, request).await?;
    let (is_safest, may_set) = (ranking.order == "safest", visit.may(Role::Operator));
    let named = |job: &Ranked| {
        Cell::drawn(
            &job.name,
            html! { @if may_set { (tick("set-fact", job.id(), &job.name)) } (job_link(job.id(), &job.name)) },
        )
    };
    let score = |job: &Ranked, place: usize, score: f64| {
        Cell::drawn(
            score,
            html! { span title=(job.workings()[place].1) { @if [2, 3].contains(&place) { (format!("{score:.1}")) } @else { (score) } } },
        )
    };
    let in_words = |job: &Ranked| {
        job.unknown
            .iter()
            .cloned()
            .chain(job.disagreements.iter().map(ToString::to_string))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let table = Table::of(&ranking.jobs)
        .column("Job", named)
        .when(is_safest, |table| table.column("Score#", |job| score(job, 4, job.safest)))
        .when(!is_safest, |table| {
            table
                .column("Reach#", |job| score(job, 0, job.reach))
                .column("Risk#", |job| score(job, 1, job.risk))
                .column("Difficulty#", |job| score(job, 2, job.difficulty))
                .column("Value#", |job| score(job, 3, job.value))
        })
        .filter("Stage", |job| Cell::badge(&job.stage))
        .filter("Disposition", |job| &job.disposition)
        .filter("Wave", |job| &job.wave)
        .column("Doubts", |job| Cell::drawn(in_words(job), doubts(job)));
    let total = ranking.extent.unwrap_or_default().total;
    let body = html! {
        (headline(&figures))
        h2 { @if is_safest { "Safest first" } @else { "Learning first" } }
        p.lead {
            "What is unknown is scored as the worse case. A job's name opens up its scores. "
            @if is_safest { a href="/plan" { "Learning first" } } @else { a href="/plan?order=safest" { "Safest first" } }
        }
        (parts::as_of(ranking.extent))
        (list.show(table, total, "There are no jobs yet. Agents find them, and a sheet adds the rest."))
        @if may_set && total > 0 { form.row #set-fact method="post" action="/plan/facts" { "For the jobs ticked, set" (fact_fields(&visit)) } }
    };
    super::page(&visit, "Order", body)
}

fn headline(figures: &Figures) -> Markup {
    html! {
        div.figures {
            (parts::figure(parts::count(figures.jobs), "jobs", "/jobs"))
            @for ((worry, number, unknown), link) in figures.worries().into_iter().zip(["/plan/dispositions", "/plan/sheet", "/jobs", "/plan/sheet"]) {
                (parts::figure(parts::count(number), &if unknown == 0 { worry.to_owned() } else { format!("{worry}; {unknown} not known") }, link))
            }
        }
        @if figures.jobs > 0 { (parts::pairs(figures.breakdowns().map(|(name, counts)| (name, html! { (counts) })))) }
        @if !figures.personal_data_without_retention.is_empty() {
            p.warn { "Personal data with no retention: " (figures.personal_data_without_retention.join(", ")) }
        }
    }
}

pub fn doubts(job: &Ranked) -> Markup {
    html! {
        @if !job.unknown.is_empty() { div.quiet { "unknown: " (job.unknown.join(", ")) } }
        @for disagreement in &job.disagreements { div.warn { (disagreement) } }
    }
}

pub fn fact_fields(visit: &Visit) -> Markup {
    html! {
        select name="fact" aria-label="Fact" { @for (fact, _) in facts::all() { option value=(fact) { (fact.replace('_', " ")) } } }
        input name="value" required placeholder="value, or unknown" aria-label="Value";
        input name="reason" placeholder="why" aria-label="Why";
        (crate::web::fields::drawn(visit))
        button { "Set" }
    }
}

pub(super) async fn set(visit: Visit, Form(form): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    if form.all("job").is_empty() {
        return Err(Failure::invalid("no job is ticked").hint("tick the jobs that the fact is for").into());
    }
    let jobs: Pick = form.all("job").iter().filter_map(|job| job.parse::<Id>().ok()).collect();
    form.check_undecided(&visit, &jobs.on("subject_id")).await?;
    let facts = [(form.one("fact"), form.one("value"))].into();
    facts::set(&visit.app, &visit.caller, SetRequest { names: form.all("job"), facts, reason: form.one("reason") })
        .await?;
    visit.go_to(&form.one("from").parse::<Id>().map_or("/plan".to_owned(), |job| format!("/plan/jobs/{job}")))
}

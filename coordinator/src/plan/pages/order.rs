//! The headline and the order, with the form that sets a fact on many jobs at once.

use axum::extract::{Form, Query};
use dimout_model::Failure;
use dimout_proto::inventory::SetRequest;
use dimout_proto::plan::{Figures, HeadlineRequest, OrderRequest, Ranked};
use maud::{Markup, html};

use super::{Fields, job_link, table};
use crate::access::Role;
use crate::inventory::facts;
use crate::plan;
use crate::store::Id;
use crate::web::{Page, Visit, parts};

pub(super) async fn page(visit: Visit, Query(query): Query<Fields>) -> Page {
    let figures = plan::headline(&visit.app, &visit.caller, HeadlineRequest::default()).await?;
    let request = OrderRequest { order: query.one("order"), ..OrderRequest::default() };
    let ranking = plan::order(&visit.app, &visit.caller, request).await?;
    let (is_safest, may_set) = (ranking.order == "safest", visit.may(Role::Operator));
    let rows = ranking.jobs.iter().map(|job| {
        let id = job.id.as_deref().unwrap_or_default();
        let [reach, risk, difficulty, value, safest] = job.workings().map(|(_, working)| working);
        html! {
            td.tight { @if may_set { input type="checkbox" name="job" value=(id) aria-label=(job.name); " " } (job_link(id, &job.name)) }
            @if is_safest { td.number title=(safest) { strong { (job.safest) } } } @else {
                td.number title=(reach) { (job.reach) } td.number title=(risk) { (job.risk) }
                td.number title=(difficulty) { (format!("{:.1}", job.difficulty)) }
                td.number title=(value) { strong { (format!("{:.1}", job.value)) } }
            }
            td { (parts::badge(job.stage.as_deref().unwrap_or_default())) }
            td { (parts::text(&job.disposition)) } td { (parts::text(&job.wave)) } td { (doubts(job)) }
        }
    });
    let scores: &[&str] = if is_safest { &["Score#"] } else { &["Reach#", "Risk#", "Difficulty#", "Value#"] };
    let header = [&["Job"], scores, &["Stage", "Disposition", "Wave", "Doubts"]].concat();
    let body = html! {
        (headline(&figures))
        h2 { @if is_safest { "Safest first" } @else { "Learning first" } }
        p.lead {
            "What is unknown is scored as the worse case. A job's name opens up its scores. "
            @if is_safest { a href="/plan" { "Learning first" } } @else { a href="/plan?order=safest" { "Safest first" } }
        }
        form method="post" action="/plan/facts" {
            (table(&header, rows, "There are no jobs yet. Agents find them, and a sheet adds the rest."))
            @if may_set && !ranking.jobs.is_empty() { div.pager { "For the jobs ticked, set" (fact_fields()) } }
        }
    };
    super::page(&visit, "Order", body)
}

fn headline(figures: &Figures) -> Markup {
    html! {
        div.figures {
            (parts::figure(figures.jobs, "jobs", "/jobs"))
            @for ((worry, number, unknown), link) in figures.worries().into_iter().zip(["/plan/dispositions", "/plan/sheet", "/jobs", "/plan/sheet"]) {
                (parts::figure(number, &if unknown == 0 { worry.to_owned() } else { format!("{worry}; {unknown} not known") }, link))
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

pub fn fact_fields() -> Markup {
    html! {
        select name="fact" aria-label="Fact" { @for (fact, _) in facts::all() { option value=(fact) { (fact.replace('_', " ")) } } }
        input name="value" required placeholder="value, or unknown" aria-label="Value";
        input name="reason" placeholder="why" aria-label="Why";
        button { "Set" }
    }
}

pub(super) async fn set(visit: Visit, Form(form): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    if form.all("job").is_empty() {
        return Err(Failure::invalid("no job is ticked")
            .hint("go back, and tick the jobs that the fact is for")
            .into());
    }
    let facts = [(form.one("fact"), form.one("value"))].into();
    facts::set(&visit.app, &visit.caller, SetRequest { names: form.all("job"), facts, reason: form.one("reason") })
        .await?;
    visit.go_to(&form.one("from").parse::<Id>().map_or("/plan".to_owned(), |job| format!("/plan/jobs/{job}")))
}

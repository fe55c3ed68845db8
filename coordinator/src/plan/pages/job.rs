//! One job's place in the plan.

use axum::extract::{Form, Path};
use dimout_model::Failure;
use dimout_proto::lifecycle::{Life, ShowRequest, StepRequest};
use dimout_proto::plan::OrderRequest;
use dimout_proto::values::Page as Part;
use dimout_rules::rhythm::date_of;
use maud::{Markup, html};

use super::{Fields, order};
use crate::access::Role;
use crate::inventory::pages::{subject, tabs};
use crate::plan;
use crate::plan::lifecycle::{self, Disposition, Stage};
use crate::store::sql;
use crate::web::{Page, Visit, fields, parts};

pub(super) async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let name = format!("job:{id}");
    let life = lifecycle::show(&visit.app, &visit.caller, ShowRequest { name: name.clone() }).await?.jobs.remove(0);
    let request = OrderRequest { name, page: Some(Part { limit: 1, offset: 0 }), ..OrderRequest::default() };
    let (ranking, subject) = (plan::order(&visit.app, &visit.caller, request).await?, subject(&visit, &life.id).await?);
    let db = &mut *visit.app.store.read().await?;
    let is_shadowed = crate::shadow::is_shadowed(db, subject.id).await?;
    let has_checklist =
        !sql!("SELECT opened FROM checklists WHERE job_id = $1", subject.id).column::<i64>(db).await?.is_empty();
    let decided = html! {
        @if let Some(one) = &life.disposition {
            (one.kind) ": " (one.reason) " " span.quiet { (one.by) ", " (parts::time(one.at)) }
        } @else { "undecided" }
    };
    let replacement = match life.replacement_id.as_ref().zip(life.replacement.as_ref()) {
        Some((id, name)) => parts::job_link(id, name),
        None => parts::text(&life.replacement),
    };
    let next =
        html! { (parts::text(&life.next)) @for missing in &life.missing { div.warn { (parts::with_code(missing)) } } };
    let mut about = vec![("Stage", parts::badge(&life.stage)), ("Next", next), ("Disposition", decided)];
    about.extend([("Replacement", replacement), ("Wave", parts::text(&life.wave))]);
    about.extend(life.wrapped_in.as_ref().map(|orchestrator| ("Wrapped in", html! { (orchestrator) })));
    let cutover = html! {
        a href={ "/cutovers/" (life.id) } {
            @if let Some(it) = &life.cutover { "to be gone by " (it.decommission_by) ", owner " (it.owner) } @else { "Its readiness" }
        }
        @if let Some(reason) = life.cutover.as_ref().and_then(|it| it.overridden.as_ref()) { div.warn { "Overridden: " (reason) } }
    };
    let is_replaced = life.disposition.as_ref().is_none_or(|it| ["rebuild", "absorb"].contains(&it.kind.as_str()));
    about.extend(is_replaced.then_some(("Cutover", cutover)));
    let steps = life.steps.iter().map(|step| {
        html! {
            td { (step.stage) } td { (parts::time(step.at)) } td { (step.by) } td { (parts::badge(&step.basis)) }
            td { (step.reason.as_deref().unwrap_or_default()) }
        }
    });
    let body = html! {
        (tabs(&subject, "Migration"))
        (parts::pairs(about))
        @if is_replaced {
            p {
                @if is_shadowed { a.member href={ "/shadows/" (life.id) } { "Its shadow run" } }
                a.member href={ "/runbooks/" (life.id) } { "Its way back" }
            }
        }
        @if has_checklist { p { a href={ "/decommission/jobs/" (life.id) } { "What is left to remove" } } }
        @if let Some(ranked) = ranking.jobs.first() {
            h2 { "Scores" }
            (parts::pairs(ranked.workings().map(|(score, working)| (score, html! { (working) }))))
            (order::doubts(ranked)) (parts::as_of(ranking.extent))
        }
        h2 { "Steps" }
        (parts::table(&["Stage", "Since", "By", "Basis", "Why"], steps, "It has only been discovered. A disposition makes it planned."))
        @if visit.may(Role::Operator) { (forms(&visit, &life)) }
    };
    visit.page(&life.name, body)
}

fn forms(visit: &Visit, life: &Life) -> Markup {
    html! {
        h2 { "Decide" }
        form.grid method="post" action="/plan/dispositions" {
            input type="hidden" name="job" value=(life.id);
            (fields::shown("disposition", life.disposition.as_ref().map_or("", |one| &one.kind))) (fields::replace_anyway())
            label { "disposition" select name="disposition" { @for one in Disposition::ALL { option { (one) } } } }
            label { "replaced or absorbed by" input name="replacement"; }
            label { "why" input name="reason" required; }
            button { "Decide" }
        }
        h2 { "Move" }
        form.grid method="post" action={ "/plan/jobs/" (life.id) "/stage" } {
            label { "stage" select name="stage" {
                @for stage in Stage::ALL { option selected[life.next.as_deref() == Some(stage.word())] { (stage) } }
            } }
            label { "replacement" input name="replacement"; }
            label { "I attest that it got there on" input type="date" name="on"; }
            label { "why" input name="reason"; }
            (fields::drawn(visit))
            button { "Move" }
        }
        h2 { "State a fact" }
        form.row method="post" action="/plan/facts" {
            input type="hidden" name="job" value=(life.id); input type="hidden" name="from" value=(life.id);
            (order::fact_fields(visit))
        }
    }
}

pub(super) async fn step(visit: Visit, Path(id): Path<String>, Form(form): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    form.check_undecided(&visit, &crate::store::Pick::one(id.parse()?).on("subject_id")).await?;
    let mut at = None;
    if let Some(date) = form.all("on").pop() {
        let zone = crate::settings::zone(&mut *visit.app.store.read().await?).await?;
        let not_a_date = |_| Failure::invalid(format!("\"{date}\" is not a date"));
        let day = date.parse::<jiff::civil::Date>().map_err(not_a_date)?;
        let start = zone.to_timestamp(day.at(0, 0, 0, 0)).map_err(not_a_date)?;
        at = (day != date_of(visit.app.clock.now(), &zone)).then_some(start.as_millisecond());
    }
    let [stage, replacement, reason] = ["stage", "replacement", "reason"].map(|field| form.one(field));
    let request =
        StepRequest { name: format!("job:{id}"), stage, replacement, attested: !form.one("on").is_empty(), at, reason };
    let life = lifecycle::step(&visit.app, &visit.caller, request).await?.jobs.remove(0);
    visit.go_to(&format!("/plan/jobs/{}", life.id))
}

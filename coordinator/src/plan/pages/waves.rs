//! The waves with their bridges, and the forms that change them.

use axum::extract::{Form, Query};
use dimout_proto::lifecycle::EditWaveRequest;
use dimout_proto::plan::{AdoptWavesRequest, JobName, ProvideRequest, WavePlan, WavesRequest};
use maud::{Markup, html};

use super::{Fields, MOST_ROWS, job_link, table};
use crate::access::Role;
use crate::plan::{self, lifecycle};
use crate::web::{Page, Visit, parts};

pub(super) async fn page(visit: Visit, Query(query): Query<Fields>) -> Page {
    let request = WavesRequest { propose: !query.one("propose").is_empty(), page: None };
    let plan = plan::waves(&visit.app, &visit.caller, request).await?;
    let may_edit = visit.may(Role::Operator) && !plan.proposed;
    let body = html! {
        @if plan.proposed {
            form.row method="post" action="/plan/waves" {
                span.lead { "This is a proposal. It would replace every wave that is not under way." }
                @if visit.may(Role::Operator) { button name="do" value="adopt" { "Adopt" } }
            }
        } @else {
            p { a href="/plan/waves?propose=yes" { "Propose waves from domains and dependencies" } }
        }
        @for warning in plan.warnings.iter().take(MOST_ROWS) { p.warn { (warning) } }
        (waves(&plan, may_edit))
        (bridges(&plan, may_edit))
    };
    super::page(&visit, "Waves", body)
}

fn waves(plan: &WavePlan, may_edit: bool) -> Markup {
    let jobs = |jobs: &[JobName]| {
        html! {
            @for job in jobs.iter().take(MOST_ROWS) {
                span.member { @if may_edit { input type="checkbox" name="job" value=(job.id) aria-label=(job.name); " " } (job_link(&job.id, &job.name)) }
            }
            @if jobs.len() > MOST_ROWS { span.quiet { "and " (jobs.len() - MOST_ROWS) " more" } }
        }
    };
    let rows = plan.waves.iter().enumerate().map(|(place, wave)| {
        html! { td.number { (place + 1) } td { (wave.name) } td { (parts::text(&wave.stage)) } td { (jobs(&wave.jobs)) } }
    });
    html! {
        form method="post" action="/plan/waves" {
            (table(&["Turn#", "Wave", "Stage", "Jobs"], rows, "There are no waves yet."))
            @if !plan.unplaced.is_empty() { p { "In no wave: " (jobs(&plan.unplaced)) } }
            @if may_edit {
                div.pager {
                    input name="wave" list="waves" required placeholder="a wave, old or new" aria-label="Wave";
                    datalist id="waves" { @for wave in &plan.waves { option value=(wave.name) {} } }
                    input name="rename" placeholder="new name" aria-label="New name";
                    input name="position" type="number" min="1" placeholder="new turn" aria-label="New turn";
                    button name="do" value="edit" { "Save, with the jobs ticked" }
                    button.plain name="do" value="delete" { "Delete the wave" }
                }
            }
        }
    }
}

fn bridges(plan: &WavePlan, may_edit: bool) -> Markup {
    let within = |job: &str, wave: &Option<String>| html! { span.name { (job) } " " span.quiet { (wave.as_deref().unwrap_or("no wave")) } };
    let bridges = plan.bridges.iter().map(|one| {
        html! {
            td.name { (one.dataset) } td { (within(&one.producer, &one.producer_wave)) }
            td { (within(&one.consumer, &one.consumer_wave)) } td.tight { (one.direction) }
            td { @if may_edit {
                form.tight method="post" action="/plan/waves" {
                    input type="hidden" name="dataset" value=(one.dataset_id);
                    input name="how" value=[&one.provided] aria-label="How it is provided for"; " "
                    button.plain name="do" value="provide" { "Record" }
                }
            } @else { (parts::text(&one.provided)) } }
        }
    });
    let records = plan.records.iter().map(|one| {
        html! { td.name { (one.dataset) } td { (parts::badge(&one.system)) } td.name { (one.writers.join(", ")) } td { (parts::text(&one.passes_in)) } }
    });
    html! {
        h2 { "Bridges" }
        (table(&["Dataset", "Producer", "Consumer", "Direction", "Provided for by"], bridges, "No dependency crosses the edge of a wave."))
        h2 { "Systems of record" }
        (table(&["Dataset", "System", "Written by", "Passes over in"], records, "No dataset is shared between waves or writers."))
    }
}

pub(super) async fn change(visit: Visit, Form(form): Form<Fields>) -> Page {
    let (app, caller) = (&visit.app, &visit.caller);
    match form.one("do").as_str() {
        "adopt" => {
            _ = plan::adopt_waves(app, caller, AdoptWavesRequest { replace: true, reason: String::new() }).await?
        }
        "provide" => {
            _ = plan::provide(app, caller, ProvideRequest { dataset: form.one("dataset"), how: form.one("how") })
                .await?
        }
        "delete" => {
            let request = EditWaveRequest { wave: form.one("wave"), delete: true, ..EditWaveRequest::default() };
            lifecycle::edit_wave(app, caller, request).await?;
        }
        _ => {
            let (wave, add, rename) = (form.one("wave"), form.all("job"), form.one("rename"));
            let position = form.one("position").parse().unwrap_or(0);
            lifecycle::edit_wave(app, caller, EditWaveRequest { wave, add, rename, position, ..Default::default() })
                .await?;
        }
    }
    visit.go_to("/plan/waves")
}

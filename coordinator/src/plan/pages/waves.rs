//! The waves with their bridges, and the forms that change them.

use axum::extract::Form;
use dimout_proto::lifecycle::EditWaveRequest;
use dimout_proto::plan::{AdoptWavesRequest, Bridge, JobName, ProvideRequest, Wave, WavePlan, WavesRequest};
use maud::{Markup, html};

use super::{Fields, job_link, tick};
use crate::access::Role;
use crate::plan::{self, lifecycle};
use crate::web::list::{List, PER_PAGE};
use crate::web::{Cell, Page, Table, Visit, fields, parts};

pub(super) async fn page(visit: Visit) -> Page {
    let (list, shown) = (visit.estate_list("waves").await?.without_search(), visit.asked("show"));
    let request = WavesRequest { propose: !visit.asked("propose").is_empty(), page: list.page() };
    let plan = plan::waves(&visit.app, &visit.caller, request).await?;
    let may_edit = visit.may(Role::Operator) && !plan.proposed;
    let parts = [
        (plan.waves_total, "waves", ""),
        (plan.unplaced_total, "jobs in no wave", "unplaced"),
        (plan.bridges_total, "bridges", "bridges"),
        (plan.records_total, "shared datasets", "records"),
    ];
    let link = |part| parts::link_with("/plan/waves", &[("propose", visit.asked("propose")), ("show", part)]);
    let body = html! {
        @if plan.proposed {
            form.row method="post" action="/plan/waves" {
                (fields::drawn(&visit))
                span.lead { "This is a proposal. It would replace every wave that is not under way." }
                @if visit.may(Role::Operator) { button name="do" value="adopt" { "Adopt" } }
            }
        } @else {
            p { a href="/plan/waves?propose=yes" { "Propose waves from domains and dependencies" } }
        }
        (parts::choice_of_figures(parts.map(|(number, label, part)| (number, label, link(part), part == shown))))
        (parts::as_of(plan.extent))
        @for warning in plan.warnings.iter().take(PER_PAGE as usize) { p.warn { (warning) } }
        @match shown {
            "bridges" => (bridges(&visit, list, &plan, may_edit)),
            "records" => (records(list, &plan)),
            "unplaced" => {
                @let table = Table::of(&plan.unplaced).column("Job", |job| Cell::drawn(&job.name, member(job, may_edit)));
                (list.show(table, plan.unplaced_total, "Every job is in a wave."))
                @if may_edit { (edit_form(&visit, &plan)) }
            }
            _ => { (waves(list, &plan, may_edit)) @if may_edit { (edit_form(&visit, &plan)) } }
        }
    };
    super::page(&visit, "Waves", body)
}

fn member(job: &JobName, may_edit: bool) -> Markup {
    html! { span.member { @if may_edit { (tick("edit-wave", &job.id, &job.name)) } (job_link(&job.id, &job.name)) } }
}

fn waves(list: List, plan: &WavePlan, may_edit: bool) -> Markup {
    let first = list.page().map_or(0, |page| page.offset) + 1;
    let turns: Vec<_> = (first..).zip(&plan.waves).collect();
    let jobs = |wave: &Wave| {
        let names: Vec<_> = wave.jobs.iter().map(|job| job.name.as_str()).collect();
        let more = html! { @if wave.more_jobs > 0 { span.quiet { "and " (parts::count(wave.more_jobs)) " more" } } };
        Cell::drawn(names.join(", "), html! { @for job in &wave.jobs { (member(job, may_edit)) } (more) })
    };
    let table = Table::of(&turns)
        .column("Turn#", |(turn, _)| *turn)
        .column("Wave", |(_, wave)| &wave.name)
        .filter("Stage", |(_, wave)| Cell::badge(&wave.stage))
        .column("Jobs", |(_, wave)| jobs(wave));
    list.show(table, plan.waves_total, "There are no waves yet. Have some proposed, or tick jobs that are in no wave.")
}

fn edit_form(visit: &Visit, plan: &WavePlan) -> Markup {
    html! {
        form.row #edit-wave method="post" action="/plan/waves" {
            input name="wave" list="waves" required placeholder="a wave, old or new" aria-label="Wave";
            datalist id="waves" { @for wave in &plan.waves { option value=(wave.name) {} } }
            input name="rename" placeholder="new name" aria-label="New name";
            input name="position" type="number" min="1" placeholder="new turn" aria-label="New turn";
            (fields::drawn(visit))
            button name="do" value="edit" { "Save, with the jobs ticked" }
            button.plain name="do" value="delete" { "Delete the wave" }
        }
    }
}

fn bridges(visit: &Visit, list: List, plan: &WavePlan, may_edit: bool) -> Markup {
    let provision = |one: &Bridge| {
        let form = html! {
            form.tight method="post" action="/plan/waves" {
                input type="hidden" name="dataset" value=(one.dataset_id); (fields::drawn(visit))
                input name="how" value=[&one.provided] aria-label="How it is provided for"; " "
                button.plain name="do" value="provide" { "Record" }
            }
        };
        if may_edit { Cell::drawn(&one.provided, form) } else { Cell::from(&one.provided) }
    };
    let table = Table::of(&plan.bridges)
        .column("Dataset", |one| Cell::dataset(&one.dataset_id, &one.dataset))
        .column("Producer", |one| Cell::name(&one.producer))
        .filter("From wave", |one| &one.producer_wave)
        .column("Consumer", |one| Cell::name(&one.consumer))
        .filter("To wave", |one| &one.consumer_wave)
        .filter("Direction", |one| &one.direction)
        .column("Provided for by", provision);
    list.show(table, plan.bridges_total, "No dependency crosses the edge of a wave.")
}

fn records(list: List, plan: &WavePlan) -> Markup {
    let table = Table::of(&plan.records)
        .column("Dataset", |one| Cell::name(&one.dataset))
        .filter("System of record", |one| Cell::badge(&one.system))
        .column("Written by", |one| Cell::name(one.writers.join(", ")))
        .filter("Passes over in", |one| &one.passes_in);
    list.show(table, plan.records_total, "No dataset is shared between waves or writers.")
}

pub(super) async fn change(visit: Visit, Form(form): Form<Fields>) -> Page {
    let (app, caller) = (&visit.app, &visit.caller);
    let rivals = match form.one("dataset").parse() {
        Ok(dataset) => crate::store::Pick::one(dataset).on("subject_id"),
        Err(_) => "action IN ('edit wave', 'adopt waves')".to_owned(),
    };
    form.check_undecided(&visit, &rivals).await?;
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
    visit.go_to(if form.one("do") == "provide" { "/plan/waves?show=bridges" } else { "/plan/waves" })
}

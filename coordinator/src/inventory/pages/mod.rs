//! The inventory's pages.

mod dataset;
mod facts;
mod heat_map;
mod job;
mod links;
mod lists;
mod scheduling;

pub use job::basis;
pub use lists::{HIDDEN_JOBS, dataset_table, job_table, problem_table};

use dimout_model::Result;
use dimout_proto::inventory::Consumer;
use maud::{Markup, html};

use super::{Found, Sort, find};
use crate::web::{self, Cell, Route, Table, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/jobs", lists::jobs),
        web::get("/jobs/{id}", job::page),
        web::get("/datasets", lists::datasets),
        web::get("/datasets/{id}", dataset::page),
        web::get("/problems", lists::problems),
        web::post("/facts/{id}", facts::save),
    ]
}

/// The job or dataset that a page is about.
pub async fn subject(visit: &Visit, name: &str) -> Result<Found> {
    find(&mut *visit.app.store.read().await?, name, Sort::JOB_OR_DATASET).await
}

fn page_of(subject: &Found) -> String {
    format!("/{}/{}", if subject.sort == Sort::Job { "jobs" } else { "datasets" }, subject.id)
}

/// The pages of one job or dataset.
pub fn tabs(subject: &Found, current: &str) -> Markup {
    let id = subject.id;
    let mut tabs = vec![
        (page_of(subject), "Details"),
        (format!("/graph/{id}"), "Graph"),
        (format!("/impact/{id}"), "What would break"),
    ];
    tabs.extend((subject.sort == Sort::Job).then(|| (format!("/plan/jobs/{id}"), "Migration")));
    tabs.push((format!("/history?of={id}"), "Decisions"));
    parts::tabs(subject.sort.word(), tabs, current)
}

/// Adds the columns that say who a consumer is.
pub fn who_columns<'a, T>(table: Table<'a, T>, of: fn(&'a T) -> &'a Consumer) -> Table<'a, T> {
    table
        .column("Who", move |row| who(of(row)))
        .column("From", move |row| of(row).host.as_ref().or(of(row).client.as_ref()))
        .column("Program", move |row| &of(row).program)
        .column("Job", move |row| jobs_of(of(row)))
}

fn who(consumer: &Consumer) -> Cell {
    let name = consumer.name.as_deref().or(consumer.user.as_deref()).unwrap_or("unidentified");
    let account = consumer.user.as_deref().filter(|_| consumer.name.is_some());
    let words: Vec<_> = [name].into_iter().chain(account).chain(consumer.set_aside.as_deref()).collect();
    let markup = html! {
        @if consumer.id.is_empty() { (name) } @else { a href={ "/consumers/" (consumer.id) } { (name) } }
        @if let Some(account) = account { " " span.quiet { (account) } }
        @if let Some(ruling) = &consumer.set_aside { " " (parts::badge(ruling)) }
    };
    Cell::drawn(words.join(" "), markup)
}

fn jobs_of(consumer: &Consumer) -> Cell {
    let Some((id, name)) = consumer.job_id.as_ref().zip(consumer.job.as_ref()) else { return Cell::default() };
    let markup =
        html! { (parts::job_link(id, name)) @for other in &consumer.other_jobs { ", " span.name { (other) } } };
    Cell::drawn(consumer.other_jobs.iter().fold(name.clone(), |all, other| all + ", " + other), markup)
}

//! The inventory's pages.

mod dataset;
mod facts;
mod job;
mod links;
mod lists;
mod scheduling;

pub use lists::dataset_table;

use dimout_proto::inventory::Consumer;
use maud::{Markup, html};

use crate::web::{self, Route, parts};

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/", lists::overview),
        web::get("/jobs", lists::jobs),
        web::get("/jobs/{id}", job::page),
        web::get("/datasets", lists::datasets),
        web::get("/datasets/{id}", dataset::page),
        web::get("/problems", lists::problems),
        web::post("/facts/{id}", facts::save),
    ]
}

/// The headings over [`consumer_cells`].
pub const CONSUMER_HEADINGS: [&str; 4] = ["Who", "From", "Program", "Job"];

pub fn consumer_cells(consumer: &Consumer) -> Markup {
    html! {
        td {
            @match (&consumer.name, &consumer.user) {
                (Some(name), user) => { (name) " " span.quiet { (user.as_deref().unwrap_or_default()) } }
                (None, Some(user)) => (user),
                (None, None) => span.quiet { "unidentified" },
            }
            @if let Some(ruling) = &consumer.set_aside { " " (parts::badge(ruling)) }
        }
        td { (parts::text(&consumer.host.clone().or(consumer.client.clone()))) }
        td { (parts::text(&consumer.program)) }
        td {
            @if let Some((id, name)) = consumer.job_id.as_ref().zip(consumer.job.as_ref()) { (parts::job_link(id, name)) }
            @else { (parts::not_known()) }
            @for other in &consumer.other_jobs { ", " span.name { (other) } }
        }
    }
}

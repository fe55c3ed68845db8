//! The plan's pages.

mod costs;
mod job;
mod order;
mod proposals;
mod sheet;
mod timetable;
mod waves;

use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use maud::{Markup, html};

use crate::web::{self, Cell, Fields, Page, Route, Visit, parts};

const SECTIONS: [(&str, &str); 6] = [
    ("/plan", "Order"),
    ("/plan/dispositions", "Dispositions"),
    ("/plan/waves", "Waves"),
    ("/plan/timetable", "Timetable"),
    ("/plan/cost", "Cost"),
    ("/plan/sheet", "Sheet"),
];

pub fn routes() -> Vec<Route> {
    // A sheet comes back from its preview in hex.
    let upload = sheet::import.layer(DefaultBodyLimit::max(2 * super::sheet::LARGEST + (1 << 16)));
    vec![
        web::get("/plan", order::page),
        web::post("/plan/facts", order::set),
        web::get("/plan/jobs/{id}", job::page),
        web::post("/plan/jobs/{id}/stage", job::step),
        web::get("/plan/dispositions", proposals::page),
        web::post("/plan/dispositions", proposals::decide),
        web::get("/plan/waves", waves::page),
        web::post("/plan/waves", waves::change),
        web::get("/plan/timetable", timetable::page),
        web::get("/plan/cost", costs::page),
        web::get("/plan/sheet", sheet::page),
        web::post("/plan/sheet", upload),
        web::get("/plan/sheet/{format}", sheet::export),
    ]
}

/// `section` is one of the labels above.
fn page(visit: &Visit, section: &str, body: Markup) -> Page {
    visit.page("Plan", html! { (parts::tabs("Plan", SECTIONS, section)) (body) })
}

fn job_link(id: &str, name: &str) -> Cell {
    Cell::link(format!("/plan/jobs/{id}"), name)
}

/// A box that ticks a job for the form of this id, which lies outside the list.
fn tick(form: &str, id: &str, name: &str) -> Markup {
    html! { input type="checkbox" form=(form) name="job" value=(id) aria-label=(name); " " }
}

//! The pages that look across every capability: the overview, search and the calendar.

mod calendar;
mod home;
mod needs;
mod search;

pub use home::stages;
pub use needs::needs;

use crate::web::{self, Route};

pub fn routes() -> Vec<Route> {
    vec![web::get("/", home::page), web::get("/search", search::page), web::get("/calendar", calendar::page)]
}

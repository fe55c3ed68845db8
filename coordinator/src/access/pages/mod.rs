//! The pages for signing on, for one's own access, and for managing people.

mod own;
mod people;
mod signing_on;

use maud::html;

use crate::web::{self, Page, Route, Visit};

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/sign-in", signing_on::begin),
        web::get("/sso/callback", signing_on::finish),
        web::get("/access", own::page),
        web::post("/access/code", own::code),
        web::post("/access/tokens", own::add_token),
        web::post("/access/revoke", own::revoke),
        web::get("/people", people::page),
        web::post("/people", people::add),
        web::post("/people/link", people::link),
        web::post("/people/remove", people::remove),
        web::post("/people/role", people::change_role),
    ]
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    role: String,
    lasts: String,
    sso: String,
}

/// The answer to a form, and so never in the browser's history.
fn secret(visit: &Visit, title: &str, about: &str, secret: &str, back: &str) -> Page {
    let body = html! {
        p.lead { (web::parts::with_code(about)) }
        pre #secret { (secret) }
        p { "It is shown only now. " a href=(back) { "Done" } }
    };
    visit.page(title, body)
}

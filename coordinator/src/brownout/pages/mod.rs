//! The list of brownouts, and their part of a dataset's page.

mod window;

use axum::extract::Path;
use dimout_model::{Result, duration};
use dimout_proto::brownout::{AbortRequest, ListRequest, Window};
use maud::{Markup, html};

use crate::access::Role;
use crate::web::{self, Page, Route, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/brownouts", list),
        web::get("/brownouts/{id}", window::page),
        web::post("/brownouts/abort", abort_all),
        web::post("/brownouts/{id}/abort", abort),
        web::post("/brownouts/{id}/approve", window::approve),
    ]
}

async fn list(visit: Visit) -> Page {
    let windows = super::list(&visit.app, &visit.caller, ListRequest::default()).await?.brownouts;
    let any_open = windows.iter().any(Window::is_open);
    let body = html! {
        p.lead { "A short, announced outage shows who still needs something. " code { "dimout brownout plan NAME" } " proposes times." }
        @if any_open && visit.may(Role::Operator) {
            form.row method="post" action="/brownouts/abort" { button.danger { "Abort all" } span.quiet { "Ends every open window, and cancels those to come." } }
        }
        (table(&windows, "None yet."))
    };
    visit.live_page("Brownouts", body, any_open)
}

/// For the page of a dataset or job.
pub async fn evidence(visit: &Visit, subject: &str) -> Result<Markup> {
    let windows = super::list(&visit.app, &visit.caller, ListRequest { name: subject.into() }).await?.brownouts;
    Ok(html! { h2 { "Brownouts" } (table(&windows, "None has been held.")) })
}

fn table(windows: &[Window], when_empty: &str) -> Markup {
    let rows = windows.iter().map(|window| {
        html! {
            td { a.name href={ "/brownouts/" (window.id()) } { (window.name) } } td { (window.host) } td { (parts::badge(&window.state)) }
            td { (window.deny) } td { (parts::time(window.starts)) } td.tight { (duration::words(window.length())) }
            td.tight { (parts::text(&window.enforced())) } td.tight { (parts::text(&window.refused_in_brief())) }
        }
    });
    parts::table(&["Of", "Host", "State", "Denies", "Starts", "Planned", "Enforced", "Refused"], rows, when_empty)
}

async fn abort_all(visit: Visit) -> Page {
    super::abort(&visit.app, &visit.caller, AbortRequest { all: true, ..AbortRequest::default() }).await?;
    visit.go_to("/brownouts")
}

async fn abort(visit: Visit, Path(id): Path<String>) -> Page {
    let aborted = super::abort(&visit.app, &visit.caller, AbortRequest { id, ..AbortRequest::default() }).await?;
    visit.go_to(&format!("/brownouts/{}", aborted.brownouts.first().map_or("", Window::id)))
}

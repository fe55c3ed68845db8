//! The list of brownouts, and their part of a dataset's or a job's page.

mod new;
mod reply;
mod window;

use axum::extract::Path;
use dimout_model::Result;
use dimout_proto::brownout::{AbortRequest, ListRequest, Window};
use maud::{Markup, html};

use crate::access::Role;
use crate::web::{self, Cell, Page, Route, Table, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/brownouts", list),
        web::get("/brownouts/new", new::page),
        web::post("/brownouts/new", new::send),
        web::get("/brownouts/{id}", window::page),
        web::post("/brownouts/abort", abort_all),
        web::post("/brownouts/{id}/abort", abort),
        web::post("/brownouts/{id}/announced", window::announced),
        web::post("/brownouts/{id}/approve", window::approve),
        web::post("/replies/{id}", window::settle),
        web::get("/reply/{id}/{secret}", reply::page),
        web::post("/reply/{id}/{secret}", reply::send),
    ]
}

async fn list(visit: Visit) -> Page {
    let windows = super::list(&visit.app, &visit.caller, ListRequest::default()).await?.brownouts;
    let any_open = windows.iter().any(Window::is_open);
    let body = html! {
        div.bar {
            span.quiet { "A short, announced outage shows who still needs something." }
            @if visit.may(Role::Operator) { a.button href="/brownouts/new" { "Plan a brownout" } }
        }
        @if any_open && visit.may(Role::Operator) {
            form.row method="post" action="/brownouts/abort" { button.danger { "Abort all" } span.quiet { "Ends every open window, and cancels those to come." } }
        }
        (visit.list("brownouts").whole(table(&windows), "None yet. A dataset's own page proposes times for one."))
    };
    visit.live_page("Brownouts", body, any_open)
}

/// For the page of a dataset or job.
pub async fn evidence(visit: &Visit, subject: &str) -> Result<Markup> {
    let windows = super::list(&visit.app, &visit.caller, ListRequest { name: subject.into() }).await?.brownouts;
    Ok(html! {
        h2 { "Brownouts" }
        (visit.list("brownouts").whole(table(&windows), "None has been held. Only a brownout finds everybody."))
        @if visit.may(Role::Operator) { p { a href=(parts::link_with("/brownouts/new", &[("name", subject)])) { "Plan a brownout" } } }
    })
}

pub fn table(windows: &[Window]) -> Table<'_, Window> {
    Table::of(windows)
        .column("Of", |window| Cell::link(format!("/brownouts/{}", window.id()), &window.name))
        .filter("Host", |window| &window.host)
        .filter("State", |window| Cell::badge(&window.state))
        .column("Denies", |window| &window.deny)
        .column("Starts", |window| window.starts)
        .column("Planned", |window| Cell::duration(window.length()))
        .column("Enforced", |window| {
            window.enforced_seconds.map(|seconds| Cell::from(window.enforced()).ranked(seconds))
        })
        .column("Refused", |window| window.refused_in_brief())
        .column("Replies#", |window| window.replies.len())
}

async fn abort_all(visit: Visit) -> Page {
    super::abort(&visit.app, &visit.caller, AbortRequest { all: true, ..AbortRequest::default() }).await?;
    visit.go_to("/brownouts")
}

async fn abort(visit: Visit, Path(id): Path<String>) -> Page {
    let aborted = super::abort(&visit.app, &visit.caller, AbortRequest { id, ..AbortRequest::default() }).await?;
    visit.go_to(&format!("/brownouts/{}", aborted.brownouts.first().map_or("", Window::id)))
}

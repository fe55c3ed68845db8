//! The frame around every page.

use axum::extract::{Request, State};
use axum::{middleware::Next, response::Response};
use maud::{DOCTYPE, Markup, html};

use super::Visit;
use crate::access::{Caller, Role};

/// Groups of pages, in the order of a migration.
#[rustfmt::skip]
const MENU: &[(&str, &[(&str, &str)])] = &[
    ("", &[
        ("/", "Overview"),
        ("/calendar", "Calendar"),
    ]),
    ("Discover", &[
        ("/jobs", "Jobs"),
        ("/datasets", "Datasets"),
        ("/consumers", "Consumers"),
        ("/unused", "Unused"),
        ("/alerts", "Alerts"),
        ("/brownouts", "Brownouts"),
    ]),
    ("Migrate", &[
        ("/plan", "Plan"),
        ("/shadows", "Shadow runs"),
        ("/rehearsals", "Rehearsals"),
        ("/cutovers", "Cutovers"),
        ("/decommission", "Decommission"),
    ]),
    ("Look after", &[
        ("/hosts", "Hosts"),
        ("/problems", "Problems"),
        ("/history", "History"),
        ("/audit-pack", "Audit pack"),
        ("/people", "People"),
        ("/access", "Your access"),
    ]),
];

tokio::task_local! {
    /// Kept beside the request, since a page that tells of an error is made with no [`Visit`].
    static BANNER: Option<String>;
}

pub async fn under_banner(State(banner): State<Option<String>>, request: Request, next: Next) -> Response {
    BANNER.scope(banner, next.run(request)).await
}

pub fn frame(title: &str, visit: Option<&Visit>, body: Markup, is_live: bool) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · dimout" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/style.css";
                script type="module" src="/pages.js" {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header {
                    a.brand href="/" { "dimout" }
                    @if let Some(visit) = visit { (menu(visit)) }
                }
                main #content data-live[is_live] {
                    @if let Ok(Some(banner)) = BANNER.try_with(Clone::clone) { p.banner role="note" { (banner) } }
                    h1 { (title) }
                    (body)
                }
            }
        }
    }
}

fn menu(visit: &Visit) -> Markup {
    html! {
        form role="search" action="/search" {
            input #search-all type="search" name="for" value=(visit.asked("for")) placeholder="Search ( / )" aria-label="Search for anything";
        }
        a.menu href="#menu" { "Menu" }
        nav #menu aria-label="Sections" {
            @for (group, pages) in MENU {
                div {
                    @if !group.is_empty() { span { (group) } }
                    @for (link, label) in pages.iter().filter(|(link, _)| *link != "/people" || visit.may(Role::Admin)) {
                        @let is_here = *link == visit.path || visit.path.starts_with(&format!("{link}/"));
                        a href=(link) aria-current=[is_here.then_some("page")] { (label) }
                    }
                }
            }
        }
        @if let Caller::Operator { name, role } = &visit.caller {
            form.visitor method="post" action="/sign-out" {
                span.quiet { (name) " (" (role) ") " } button.plain { "Sign out" }
            }
        }
    }
}

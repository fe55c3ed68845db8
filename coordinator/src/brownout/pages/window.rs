//! One window, live.

use axum::extract::Path;
use dimout_model::duration;
use dimout_proto::brownout::{ApproveRequest, ShowRequest, Window};
use maud::{Markup, html};

use crate::access::Role;
use crate::inventory::pages::{CONSUMER_HEADINGS, consumer_cells};
use crate::web::{Page, Visit, parts};

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let window = crate::brownout::show(&visit.app, &visit.caller, ShowRequest { id }).await?;
    let action = |name| format!("/brownouts/{}/{name}", window.id());
    let body = html! {
        @if !window.by_hand.is_empty() {
            p.problem role="alert" { "The undo has failed, and is being tried again. To do it by hand, on " (window.host) ":" }
            pre { (window.by_hand.join("\n")) }
        }
        @if window.is_open() && visit.may(Role::Operator) {
            form.row method="post" action=(action("abort")) {
                button.danger { @if window.enforced_seconds.is_some() { "Abort, and give access back" } @else { "Call it off" } }
                @if window.state == "awaiting-approval" { button formaction=(action("approve")) { "Approve" } }
            }
        }
        (about(&window))
        @for note in &window.notes { p.warn { (note) } }
        (findings(&window))
        (plan(&window))
        (notices(&window))
    };
    visit.live_page(&format!("Brownout of {}", window.name), body, window.is_open())
}

pub async fn approve(visit: Visit, Path(id): Path<String>) -> Page {
    let window =
        crate::brownout::approve(&visit.app, &visit.caller, ApproveRequest { id, ..ApproveRequest::default() }).await?;
    visit.go_to(&format!("/brownouts/{}", window.id()))
}

fn about(window: &Window) -> Markup {
    let link = if window.kind == "job" { parts::job_link } else { parts::dataset_link };
    let what = html! {
        (window.kind) " " @if let Some(id) = &window.subject_id { (link(id, &window.name)) } @else { code { (window.name) } } " on " (window.host)
    };
    let always = [
        ("State", html! { (parts::badge(&window.state)) " " (window.cause()) }),
        ("Of", what),
        ("Denies", html! { (window.deny) " (" (window.method) ")" }),
        (
            "Planned",
            html! { (parts::time(window.starts)) " to " (parts::time(window.ends)) " (" (duration::words(window.length())) ")" },
        ),
        ("By", html! { (window.by) }),
    ];
    let given = [
        ("Enforced for", window.enforced()),
        ("Why", window.reason.clone()),
        ("Announced", window.announced.clone()),
        ("Change", window.change_reference.clone()),
        ("Approved by", window.approved_by.clone()),
    ];
    parts::pairs(always.into_iter().chain(given.into_iter().filter_map(|(name, text)| Some((name, html! { (text?) })))))
}

fn findings(window: &Window) -> Markup {
    let refused = window.refused.iter().flat_map(|refused| &refused.list).map(|one| {
        let consumer = one.consumer.clone().unwrap_or_default();
        html! {
            td { (parts::badge(if one.new { "new" } else { "known" })) } (consumer_cells(&consumer))
            td.number { (consumer.refused) } td { (parts::time(consumer.first_seen)) } td { (parts::time(consumer.last_seen)) }
        }
    });
    let nobody = match (&window.refused, window.enforced_seconds) {
        (Some(_), _) => "Nobody has been refused.",
        (None, Some(_)) => "Refusals cannot be seen in this window, so an empty list would prove nothing.",
        (None, None) => "The window has not been in force.",
    };
    let jobs = window.jobs.iter().map(|one| {
        html! { td { (parts::job_link(&one.job_id, &one.job)) } td { (parts::badge(&one.what)) } td { (parts::time(one.at)) } td.number { (parts::text(&one.exit_status.map(|status| status.to_string()))) } }
    });
    let shrunk = window.shrunk.iter().map(|one| html! { td.name { (one.dataset) } td.name { (one.job) } td.number { (one.bytes_before) } td.number { (one.bytes) } });
    html! {
        h2 { "Refused" }
        (parts::table(&[&["Known"], &CONSUMER_HEADINGS[..], &["Times#", "First", "Last"]].concat(), refused, nobody))
        @if !window.jobs.is_empty() { h2 { "Jobs that failed or were skipped" } (parts::table(&["Job", "What", "When", "Exit status#"], jobs, "")) }
        @if !window.shrunk.is_empty() { h2 { "Outputs that shrank" } (parts::table(&["Output", "Job", "Bytes before#", "Bytes now#"], shrunk, "")) }
    }
}

fn plan(window: &Window) -> Markup {
    let expected = window.expected.iter().map(|one| {
        html! {
            td { @if let Some(id) = &one.job_id { (parts::job_link(id, &one.who)) } @else { (one.who) } } td { (parts::text(&one.rhythm)) }
            td { (parts::text(&one.due.map(|due| if due { "yes" } else { "no" }.into()))) }
            td.name { (parts::text(&one.writes.as_ref().map(|writes| writes.names.join(", ")))) }
        }
    });
    html! {
        h2 { "Expected to fail" }
        (parts::table(&["Who", "Comes", "In this window", "Writes"], expected, "No consumer is known."))
        h2 { "What it cannot stop or see" } ul { @for limit in &window.limits { li { (limit) } } }
        h2 { "The change" } pre { (window.change.join("\n")) }
        h2 { "Its undo" } pre { (window.undo.join("\n")) }
    }
}

fn notices(window: &Window) -> Markup {
    let rows = window.notices.iter().map(|one| html! { td { (one.occasion) } td { (one.to) } td { (parts::badge(&one.state)) " " span.warn { (one.error()) } } });
    html! {
        h2 { "Notices" } (parts::table(&["Occasion", "To", "State"], rows, "dimout has sent none."))
        @if !window.untold.is_empty() { p.quiet { "No address is known for " (window.untold.join(", ")) ". The setting " code { "contacts" } " gives them one." } }
    }
}

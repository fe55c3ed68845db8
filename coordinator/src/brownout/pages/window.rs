//! One window, live.

use axum::extract::{Form, Path};
use dimout_model::duration;
use dimout_proto::brownout::{AnnouncedRequest, ApproveRequest, Expected, Reply, SettleRequest, ShowRequest, Window};
use maud::{Markup, html};

use crate::access::Role;
use crate::brownout;
use crate::inventory::pages::who_columns;
use crate::web::list::PER_PAGE;
use crate::web::{Cell, Fields, Page, Table, Visit, parts};

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let window = brownout::show(&visit.app, &visit.caller, ShowRequest { id }).await?;
    let is_asked =
        window.is_open() && window.replies.iter().any(|reply| reply.asks_abort && reply.settled_by.is_none());
    let body = html! {
        // Each part has a place of its own, so that a live update that adds one moves no form.
        div {
            @if !window.by_hand.is_empty() {
                p.problem role="alert" { "The undo has failed, and is being tried again. To do it by hand, on " (window.host) ":" }
                pre { (window.by_hand.join("\n")) }
            }
            @if is_asked { p.problem role="alert" { "A consumer asks for an abort. See " a href="#replies" { "the replies" } "." } }
        }
        div { @if window.is_open() && visit.may(Role::Operator) { (actions(&window)) } }
        div { (about(&window)) @for note in &window.notes { p.warn { (note) } } }
        div { (replies(&visit, &window)) }
        div { (findings(&visit, &window)) }
        (plan(&visit, &window, true))
        (notices(&visit, &window))
    };
    visit.live_page(&format!("Brownout of {}", window.name), body, window.is_open())
}

fn actions(window: &Window) -> Markup {
    let action = |name| format!("/brownouts/{}/{name}", window.id());
    html! {
        form.row method="post" action=(action("abort")) {
            button.danger { @if window.enforced_seconds.is_some() { "Abort, and give access back" } @else { "Call it off" } }
        }
        @if window.state == "awaiting-approval" {
            form.row method="post" action=(action("approve")) {
                input name="change" placeholder="Change reference, if any" aria-label="The change board's reference, if any";
                button { "Approve" }
            }
        }
        @if window.state == "scheduled" && window.announced.is_none() {
            form.row method="post" action=(action("announced")) {
                input name="how" required placeholder="Where and when" aria-label="Where and when people were told";
                button.second { "I have told people myself" }
            }
        }
    }
}

fn back(visit: &Visit, window: &Window) -> Page {
    visit.go_to(&format!("/brownouts/{}", window.id()))
}

pub async fn approve(visit: Visit, Path(id): Path<String>, Form(form): Form<Fields>) -> Page {
    let request = ApproveRequest { id, change: form.one("change"), reason: String::new() };
    back(&visit, &brownout::approve(&visit.app, &visit.caller, request).await?)
}

pub async fn announced(visit: Visit, Path(id): Path<String>, Form(form): Form<Fields>) -> Page {
    back(&visit, &brownout::announced(&visit.app, &visit.caller, AnnouncedRequest { id, how: form.one("how") }).await?)
}

pub async fn settle(visit: Visit, Path(reply): Path<String>, Form(form): Form<Fields>) -> Page {
    let request = SettleRequest { reply, reason: form.one("reason") };
    back(&visit, &brownout::replies::settle(&visit.app, &visit.caller, request).await?)
}

pub fn subject_link(window: &Window) -> Markup {
    let link = if window.kind == "job" { parts::job_link } else { parts::dataset_link };
    window.subject_id.as_ref().map_or_else(|| html! { code { (window.name) } }, |id| link(id, &window.name))
}

pub fn about(window: &Window) -> Markup {
    let always = [
        ("State", html! { (parts::badge(&window.state)) " " (window.cause()) }),
        ("Of", html! { (window.kind) " " (subject_link(window)) " on " (window.host) }),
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

fn replies(visit: &Visit, window: &Window) -> Markup {
    let settlement = |reply: &Reply| match &reply.settled_by {
        Some(by) => Cell::from(format!("{} ({by})", reply.settlement())),
        None if visit.may(Role::Operator) => Cell::drawn(
            "",
            html! {
                form.row method="post" action={ "/replies/" (reply.id) } {
                    input name="reason" required placeholder="Why it no longer holds" aria-label="Why it no longer holds";
                    button.second { "Settle" }
                }
            },
        ),
        None => Cell::badge("open"),
    };
    let table = Table::of(&window.replies)
        .column("Who", |reply| &reply.who)
        .filter("Says", |reply| Cell::badge(if reply.asks_abort { "please abort" } else { "I use this" }))
        .column("Words", |reply| &reply.words)
        .column("When", |reply| reply.at)
        .column("Settled", settlement);
    html! {
        h2 #replies { "Replies" }
        p.quiet { "With this link, anybody can say that they use it or ask for an abort. It opens nothing else: " code { (window.reply_link()) } }
        (visit.list("replies").whole(table, "Nobody has replied."))
    }
}

fn findings(visit: &Visit, window: &Window) -> Markup {
    let refused = window.refused.iter().flat_map(|refused| &refused.list);
    let refused: Vec<_> = refused.filter_map(|one| Some((one.new, one.consumer.as_ref()?))).collect();
    let known = Table::of(&refused).filter("Known", |(is_new, _)| Cell::badge(if *is_new { "new" } else { "known" }));
    let refused = who_columns(known, |(_, consumer)| consumer)
        .column("Times#", |(_, consumer)| consumer.refused)
        .column("First", |(_, consumer)| consumer.first_seen)
        .column("Last", |(_, consumer)| consumer.last_seen);
    let nobody = match (&window.refused, window.enforced_seconds) {
        (Some(_), _) => "Nobody has been refused.",
        (None, Some(_)) => "Refusals cannot be seen in this window, so an empty list would prove nothing.",
        (None, None) => "The window has not been in force.",
    };
    let jobs = Table::of(&window.jobs)
        .column("Job", |one| Cell::job(&one.job_id, &one.job))
        .filter("What", |one| Cell::badge(&one.what))
        .column("When", |one| one.at)
        .column("Exit status#", |one| one.exit_status);
    let shrunk = Table::of(&window.shrunk)
        .column("Output", |one| Cell::name(&one.dataset))
        .column("Job", |one| Cell::name(&one.job))
        .column("Bytes before#", |one| one.bytes_before)
        .column("Bytes now#", |one| one.bytes);
    html! {
        h2 { "Refused" } (visit.list("refused").whole(refused, nobody))
        @if !window.jobs.is_empty() { h2 { "Jobs that failed or were skipped" } (visit.list("jobs").whole(jobs, "")) }
        @if !window.shrunk.is_empty() { h2 { "Outputs that shrank" } (visit.list("shrunk").whole(shrunk, "")) }
    }
}

/// A dry run has no URL, so its list can have no controls.
pub fn plan(visit: &Visit, window: &Window, has_url: bool) -> Markup {
    let who = |one: &Expected| one.job_id.as_ref().map_or_else(|| Cell::from(&one.who), |id| Cell::job(id, &one.who));
    let expected = Table::of(&window.expected)
        .column("Who", who)
        .column("Comes", |one| &one.rhythm)
        .filter("In this window", |one| one.due)
        .column("Writes", |one| Cell::name(one.writes.as_ref().map(|writes| writes.names.join(", "))));
    let (nobody, more) = ("No consumer is known.", window.expected.len().saturating_sub(PER_PAGE as usize));
    html! {
        h2 { "Expected to fail" }
        @if has_url { (visit.list("expected").whole(expected, nobody)) } @else {
            (expected.first(PER_PAGE as usize).plain(nobody))
            @if more > 0 { p.warn { "And " (more) " more." } }
        }
        h2 { "What it cannot stop or see" } ul { @for limit in &window.limits { li { (parts::with_code(limit)) } } }
        h2 { "The change" } pre { (window.change.join("\n")) }
        h2 { "Its undo" } pre { (window.undo.join("\n")) }
    }
}

fn notices(visit: &Visit, window: &Window) -> Markup {
    let table = Table::of(&window.notices)
        .filter("Occasion", |one| &one.occasion)
        .column("To", |one| &one.to)
        .filter("State", |one| Cell::badge(&one.state))
        .column("Error", |one| one.error());
    html! {
        h2 { "Notices" } (visit.list("notices").whole(table, "dimout has sent none."))
        @if !window.untold.is_empty() { p.quiet { "No address is known for " (window.untold.join(", ")) ". The setting " code { "contacts" } " gives them one." } }
    }
}

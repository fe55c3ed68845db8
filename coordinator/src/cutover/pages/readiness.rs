//! Before the cutover: the items, what the consumers were told, and the forms.

use dimout_proto::cutover::{Readiness, Telling};
use maud::{Markup, html};

use crate::access::Role;
use crate::web::{Cell, Table, Visit, fields, parts};

fn verdict(readiness: &Readiness) -> Markup {
    parts::badge(if readiness.ready { "ready" } else { "blocked" })
}

pub fn table(jobs: &[Readiness]) -> Table<'_, Readiness> {
    Table::of(jobs)
        .column("Job", |job| Cell::link(format!("/cutovers/{}", job.id()), &job.name))
        .column("Score#", |job| Cell::from(format!("{} of {}", job.score, job.of)).ranked(job.score.into()))
        .filter("State", |job| Cell::badge(if job.ready { "ready" } else { "blocked" }))
        .column("Open", |job| {
            Cell::drawn(job.blocked_by.join("; "), html! { @for item in &job.blocked_by { div { (item) } } })
        })
}

pub fn jobs(visit: &Visit, jobs: &[Readiness]) -> Markup {
    visit.list("jobs").whole(table(jobs), "No job is shadowing. Begin with `dimout shadow start JOB`.")
}

pub fn sections(visit: &Visit, readiness: &Readiness) -> Markup {
    let items = readiness.items.iter().map(|item| {
        let link = item.link.as_ref().and_then(|link| link.strip_prefix(&visit.app.site));
        html! {
            td { (parts::badge(if item.met { "met" } else { "open" })) }
            td.number { @if item.weight > 0 { (item.weight) } }
            td { @if let Some(link) = link { a href=(link) { (item.title) } } @else { (item.title) } }
            td { (item.evidence) @if let Some(next) = &item.next { div.quiet { "Next: " (parts::with_code(next)) } } }
        }
    });
    let (id, may_act) = (readiness.id(), visit.may(Role::Operator));
    html! {
        p.lead {
            strong { (readiness.score) " of " (readiness.of) } " " (verdict(readiness))
            @if readiness.life.is_some() { " " (parts::job_link(id, &readiness.name)) }
        }
        (parts::table(&["State", "Weight#", "Item", "Evidence"], items, ""))
        @if readiness.life.is_none() { h2 { "Its jobs" } (jobs(visit, &readiness.jobs)) }
        h2 #told { "Telling the consumers" }
        @if readiness.life.is_some() { (tellings(&readiness.tellings)) }
        @if may_act {
            form.grid method="post" action={ "/cutovers/" (id) "/tell" } {
                label { "they move on" input type="date" name="on" required; }
                label { "add to the notice" input name="message"; }
                label { "or: I told them (where and when)" input name="announced"; }
                (fields::drawn(visit))
                button { "Tell" }
            }
            h2 { "Cut over" }
            form.grid method="post" action={ "/cutovers/" (id) } {
                label { "the old job is gone by" input type="date" name="decommission_by" required; }
                label { "who answers for that" input name="owner" required; }
                @if readiness.ready {
                    label { "why, if before the day that they were told" input name="reason"; }
                    button { "Cut over" }
                } @else {
                    label { "why, though it is not ready" input name="reason" required; }
                    button.danger { "Override and cut over" }
                }
            }
        }
    }
}

fn tellings(tellings: &[Telling]) -> Markup {
    let rows = tellings.iter().map(|telling| {
        html! {
            td.tight { (telling.on) } td { (parts::time(telling.at)) } td { (telling.by) }
            td {
                @if let Some(how) = &telling.announced { (parts::badge("attested")) " " (how) }
                @for to in &telling.recipients { div { (parts::badge(&to.state)) " " (to.address) " " span.quiet { (to.error()) } } }
            }
        }
    });
    parts::table(&["Move on", "Told", "By", "How"], rows, "Nobody has been told yet.")
}

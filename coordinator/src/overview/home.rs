//! The overview: what needs a person today, and where the migration stands.

use dimout_model::clock::DAY;
use dimout_proto::inventory::{ListRequest, Listing};
use dimout_proto::plan::{Figures, HeadlineRequest};
use dimout_proto::trail::HistoryRequest;
use dimout_proto::values::Page as Part;
use dimout_rules::coverage::Span;
use maud::{Markup, html};

use super::calendar::{self, Entry};
use super::needs::Need;
use crate::exports::Format;
use crate::inventory::pages::{dataset_table, job_table, problem_table};
use crate::plan::lifecycle::Stage;
use crate::web::{Page, Visit, parts};
use crate::{hosts, inventory, plan, trail};

/// Up to so many jobs, datasets or problems are all shown.
const FEW: u32 = 15;
const LINES: usize = 6;

pub async fn page(visit: Visit) -> Page {
    let (app, caller, now) = (&visit.app, &visit.caller, visit.app.clock.now());
    let limit = if app.is_large().await? { 1 } else { FEW };
    let listing = inventory::list(app, caller, ListRequest { limit, ..ListRequest::default() }).await?;
    let fleet = hosts::count(&mut *app.store.read().await?, now).await?;
    let totals = listing.totals.unwrap_or_default();
    if fleet.hosts + totals.jobs + totals.datasets + totals.problems == 0 {
        return visit.live_page("Overview", first_steps(), true);
    }
    let figures = plan::headline(app, caller, HeadlineRequest { page: Some(Part::default()) }).await?;
    let needs = super::needs(app, caller).await?;
    let ahead = calendar::entries(app, caller, Span { from: now, to: now + 30 * DAY }).await?;
    let decisions =
        trail::history(app, caller, HistoryRequest { limit: LINES as u32, ..Default::default() }).await?.records;
    let body = html! {
        div.figures {
            (parts::figure(format!("{} of {}", parts::count(fleet.reporting), parts::count(fleet.hosts)), "hosts reporting", "/hosts"))
            (parts::figure(parts::count(totals.jobs), "jobs", "/jobs"))
            (parts::figure(parts::count(totals.datasets), "datasets", "/datasets"))
            (parts::figure(parts::count(figures.undocumented), "undocumented", "/jobs?sort=-undocumented"))
            (parts::figure(parts::count(totals.problems), "problems", "/problems"))
        }
        h2 { "Needs attention" }
        @if needs.is_empty() { (parts::empty("Nothing is waiting for a person.")) } @else { ul.needs { @for one in &needs { (need(one)) } } }
        h2 { a href="/plan" { "Where it stands" } }
        (stages(&figures)) (parts::as_of(figures.extent))
        div.halves {
            section {
                h2 { a href="/calendar" { "Now and next" } }
                @if ahead.is_empty() { (parts::empty("Nothing is set for the next 30 days. A dataset's page plans a brownout.")) }
                @else { ul.lines { @for entry in ahead.iter().take(LINES) { li { (entry.in_a_line()) } } } }
            }
            section {
                h2 { a href="/history" { "Latest decisions" } }
                @if decisions.is_empty() { (parts::empty("None yet. Begin by giving each job an owner.")) }
                @else { ul.lines { @for one in &decisions {
                    li { span.quiet { (parts::time(one.at)) } span { (one.who) ": " (one.action) " " span.name { (one.subject) } } }
                } } }
            }
        }
        (small_estate(&listing))
        p.quiet {
            "To take away: " a.member href="/report" { "the report" } "The graph, for "
            @for format in Format::ALL { a.member href={ "/export/" (format.word()) } { (format.title()) } }
        }
    };
    // A first agent's jobs arrive just after it has joined.
    visit.live_page("Overview", body, totals.jobs == 0 || ahead.iter().any(Entry::is_running))
}

fn first_steps() -> Markup {
    html! {
        p.lead { "dimout knows of nothing yet. Any of these begins the inventory:" }
        (parts::pairs([
            ("Watch a host", html! { a href="/hosts" { "Invite it" } ", and its agent finds the jobs and watches who reads what." }),
            ("Read old logs", parts::with_code("`dimout import PATH` takes query logs, share logs and schedulers' exports.")),
            ("Bring a list", html! { a href="/plan/sheet" { "Import the spreadsheet" } " of jobs that you keep now." }),
        ]))
    }
}

fn need(need: &Need) -> Markup {
    html! {
        li.urgent[need.is_urgent] {
            strong { (parts::count(need.count)) } " " a href=(need.link) { (need.what) } " "
            span { @for (name, link) in &need.examples { a.name href=(link) { (name) } " " } }
        }
    }
}

/// The jobs by stage, as one bar.
pub fn stages(figures: &Figures) -> Markup {
    if figures.jobs == 0 {
        return parts::empty("No job is known yet.");
    }
    let jobs_in =
        |stage: &Stage| figures.by_stage.iter().find(|count| count.name == stage.word()).map_or(0, |count| count.jobs);
    let before = |stage: &Stage| Stage::ALL.iter().filter(|other| *other < stage).map(jobs_in).sum::<u64>();
    html! {
        svg.stages viewBox={ "0 0 " (figures.jobs) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for stage in Stage::ALL.iter() { rect data-kind=(stage) x=(before(stage)) width=(jobs_in(stage)) height="1" {} }
        }
        p.legend { @for stage in Stage::ALL.iter() { span data-kind=(stage) { strong { (parts::count(jobs_in(stage))) } " " (stage) } " " } }
    }
}

fn small_estate(listing: &Listing) -> Markup {
    let totals = listing.totals.unwrap_or_default();
    let is_whole = |rows: usize, total: u64| total > 0 && rows as u64 == total;
    html! {
        @if is_whole(listing.jobs.len(), totals.jobs) { h2 { "Jobs" } (job_table(&listing.jobs).plain("")) }
        @if is_whole(listing.datasets.len(), totals.datasets) { h2 { "Datasets" } (dataset_table(&listing.datasets).plain("")) }
        @if is_whole(listing.problems.len(), totals.problems) { h2 { "Problems" } (problem_table(&listing.problems).plain("")) }
    }
}

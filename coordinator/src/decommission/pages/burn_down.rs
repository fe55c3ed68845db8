//! What is left, drawn by day and counted by kind, wave, owner and job.

use dimout_proto::decommission::{BurnRequest, Day, Tally};
use dimout_rules::decommission::Kind;
use jiff::civil::Date;
use maud::{Markup, html};

use crate::decommission;
use crate::web::{Cell, Page, Table, Visit, parts};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 180.0;
/// Room for the numbers at the left, and for a line of text above and below.
const LEFT: f64 = 50.0;
const LINE: f64 = 20.0;
const FEWEST_DAYS: f64 = 14.0;

pub(super) async fn page(visit: Visit) -> Page {
    let list = visit.estate_list("jobs").await?;
    let burn = decommission::burn(&visit.app, &visit.caller, BurnRequest { page: list.page() }).await?;
    let total = burn.total.clone().unwrap_or_default();
    if total == Tally::default() {
        let what_next = "Nothing is being decommissioned. A job gets its checklist at `dimout cutover`, or at `dimout disposition JOB delete`.";
        return super::section(&visit, "Burn-down", parts::empty(what_next));
    }
    let items = |status| parts::link_with("/decommission/items", &[("status", status)]);
    let jobs = Table::of(&burn.jobs)
        .column("Job", |job| {
            Cell::link(format!("/decommission/jobs/{}", job.id), job.tally.as_ref().map(|it| &it.name))
        })
        .filter("Stage", |job| Cell::badge(&job.stage));
    let body = html! {
        (parts::as_of(burn.extent))
        div.figures {
            (parts::figure(parts::count(total.open), "open", &items("open")))
            (parts::figure(parts::count(total.overdue), "overdue", &items("open")))
            (parts::figure(parts::count(total.gone), "seen to be gone", &items("done")))
            (parts::figure(parts::count(total.attested), "attested", &items("done")))
            (parts::figure(&burn.saving_booked, "a day saved", "/plan/cost"))
        }
        p.quiet { (burn.saved) " saved so far, by the jobs that are gone. The others would save " (burn.saving_to_come) " a day." }
        h2 { "Items left" }
        (chart(&burn.days))
        @if total.shared > 0 { p.quiet { "Of these, " (parts::count(total.shared)) " are shared with something that stays, and so are not open." } }
        h2 { "By job" }
        (list.without_search().show(counts(jobs, |job| job.tally.as_ref()), burn.extent.unwrap_or_default().total, "No job is being retired."))
        @for (name, heading, tallies) in [("kinds", "Kind", &burn.kinds), ("waves", "Wave", &burn.waves), ("owners", "Owner", &burn.owners)] {
            h2 { "By " (heading.to_lowercase()) }
            (visit.list(name).whole(counts(Table::of(tallies).column(heading, |it| &it.name), |it| Some(it)), ""))
        }
    };
    super::section(&visit, "Burn-down", body)
}

fn counts<'a, T>(table: Table<'a, T>, tally: fn(&T) -> Option<&Tally>) -> Table<'a, T> {
    type Figure = fn(&Tally) -> u64;
    let columns: [(_, Figure); 6] = [
        ("Open#", |it| it.open),
        ("Overdue#", |it| it.overdue),
        ("Gone#", |it| it.gone),
        ("Attested#", |it| it.attested),
        ("Shared#", |it| it.shared),
        ("Kept#", |it| it.kept),
    ];
    columns.into_iter().fold(table, |table, (heading, count)| table.column(heading, move |row| tally(row).map(count)))
}

/// Each count holds until the next day on which one changed.
fn chart(days: &[Day]) -> Markup {
    let dates: Vec<Date> = days.iter().filter_map(|day| day.date.parse().ok()).collect();
    let Some((first, last)) = dates.first().zip(dates.last()) else { return html! {} };
    let number = |date: &Date| f64::from((*date - *first).get_days());
    let wide = (WIDTH - LEFT) / (number(last) + 1.0).max(FEWEST_DAYS);
    let most = days.iter().map(|day| day.left.values().sum::<u64>()).max().unwrap_or(0).max(1);
    let (tall, floor, end) = (HEIGHT / most as f64, LINE + HEIGHT, LEFT + (number(last) + 1.0) * wide);
    let left = |day: &Day, kinds: &[Kind]| kinds.iter().filter_map(|kind| day.left.get(kind.word())).sum::<u64>();
    let now = days.last().map_or(0, |day| left(day, Kind::ALL));
    html! {
        svg.burn viewBox={ "0 0 " (WIDTH) " " (floor + LINE) } role="img" aria-label={ "Items left by day: at most " (most) ", now " (now) } {
            @for count in [0, most / 2, most] {
                @let y = floor - count as f64 * tall;
                line x1=(LEFT) x2=(WIDTH) y1=(y) y2=(y) {}
                text x=(LEFT - 6.0) y=(y + 4.0) text-anchor="end" { (count) }
            }
            @for (index, (day, date)) in days.iter().zip(&dates).enumerate() {
                @let length = dates.get(index + 1).map_or(1.0, |next| number(next) - number(date));
                @for (place, kind) in Kind::ALL.iter().enumerate().filter(|(_, kind)| left(day, &[**kind]) > 0) {
                    rect data-kind=(kind) x=(LEFT + number(date) * wide) width=(length * wide) shape-rendering="crispEdges"
                        y=(floor - left(day, &Kind::ALL[place..]) as f64 * tall) height=(left(day, &[*kind]) as f64 * tall) {
                        title { (day.date) ", " (kind) ": " (left(day, &[*kind])) }
                    }
                }
            }
            text x=(LEFT) y=(floor + 16.0) { (first) }
            @if end > LEFT + 160.0 { text x=(end) y=(floor + 16.0) text-anchor="end" { (last) } }
        }
        p.legend { @for kind in Kind::ALL { span data-kind=(kind) { (kind) " " (days.last().map_or(0, |day| left(day, &[*kind]))) } " " } }
    }
}

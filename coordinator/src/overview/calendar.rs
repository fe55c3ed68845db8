//! The calendar of brownouts, rehearsals, cutovers and the dates by which old jobs are to be gone.

use dimout_model::{Failure, Millis, Result};
use dimout_rules::coverage::Span;
use dimout_rules::rhythm::date_of;
use dimout_rules::windows::Calendar;
use jiff::{ToSpan, civil::Date, tz::TimeZone};
use maud::{Markup, html};

use crate::access::{Caller, Role};
use crate::store::{Db, Id, sql};
use crate::web::{Cell, Page, Table, Visit, parts};
use crate::{App, brownout, calendar, rehearsal, settings};

/// The list beneath the month has the rest.
const IN_A_DAY: usize = 4;

pub struct Entry {
    /// Such as "brownout".
    kind: &'static str,
    name: String,
    link: String,
    state: String,
    span: Span,
    /// Its first and last day, in the estate's zone.
    days: (Date, Date),
    /// The time of day at which it begins. Empty for a deadline.
    time: String,
}

impl Entry {
    fn new(kind: &'static str, name: String, link: String, state: String, span: Span, zone: &TimeZone) -> Self {
        let time = zone.to_datetime(dimout_model::clock::timestamp(span.from)).strftime("%H:%M").to_string();
        let days = (date_of(span.from, zone), date_of((span.to - 1).max(span.from), zone));
        Self { kind, name, link, state, span, days, time }
    }

    pub fn is_running(&self) -> bool {
        ["starting", "running", "ending"].contains(&&*self.state)
    }

    pub fn in_a_line(&self) -> Markup {
        html! {
            span.quiet.tight { (self.days.0) " " (self.time) }
            span { (self.kind) " " a.name href=(self.link) { (self.name) } " " (parts::badge(&self.state)) }
        }
    }
}

/// Those that touch `span`, earliest first.
pub async fn entries(app: &App, caller: &Caller, span: Span) -> Result<Vec<Entry>> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let zone = settings::zone(db).await?;
    let mut entries = cutovers(db, span, &zone).await?;
    for (window, its) in brownout::windows_in(db, span).await? {
        let link = format!("/brownouts/{}", window.id());
        entries.push(Entry::new("brownout", window.name, link, window.state, its, &zone));
    }
    for run in rehearsal::runs_in(db, span, app.clock.now()).await? {
        let from = run.starts.unwrap_or_default().millis;
        let its = Span { from, to: run.ended.or(run.deadline).map_or(from, |end| end.millis) };
        let (kind, link) =
            (if run.is_in_earnest() { "rollback" } else { "rehearsal" }, format!("/rehearsals/{}", run.id));
        entries.push(Entry::new(kind, run.name, link, run.state, its, &zone));
    }
    entries.sort_by_key(|entry| entry.span.from);
    Ok(entries)
}

async fn cutovers(db: &mut Db, span: Span, zone: &TimeZone) -> Result<Vec<Entry>> {
    let [first, last] = [span.from, span.to - 1].map(|at| date_of(at, zone));
    let query = "SELECT j.id, j.name, c.at, c.decommission_by, (SELECT COUNT(*) FROM stages s WHERE s.job_id = j.id AND s.stage = 'gone')
                 FROM cutovers c JOIN jobs j ON j.id = c.job_id
                 WHERE c.undone = 0 AND (c.at BETWEEN $1 AND $2 OR c.decommission_by BETWEEN $3 AND $4)";
    let query = sql!(query, span.from, span.to, first.to_string(), last.to_string());
    let mut entries = Vec::new();
    for (job, name, at, due, is_gone) in query.all::<(Id, String, Millis, String, i64)>(db).await? {
        let entry = |kind, link, state: &str, at| {
            Entry::new(kind, name.clone(), link, state.into(), Span { from: at, to: at }, zone)
        };
        if (span.from..span.to).contains(&at) {
            entries.push(entry("cutover", format!("/cutovers/{job}"), "done", at));
        }
        if let Some(due) = due.parse().ok().filter(|due| (first..=last).contains(due)) {
            let (link, state) = (format!("/decommission/jobs/{job}"), if is_gone > 0 { "gone" } else { "due" });
            entries.push(Entry { time: String::new(), ..entry("removal", link, state, calendar::day(due, zone).from) });
        }
    }
    Ok(entries)
}

pub async fn page(visit: Visit) -> Page {
    let rules = calendar::load(&mut *visit.app.store.read().await?).await?;
    let (zone, today) = (rules.zone.clone(), date_of(visit.app.clock.now(), &rules.zone));
    let month = match visit.asked("month") {
        "" => today.first_of_month(),
        typed => format!("{typed}-01")
            .parse()
            .ok()
            .filter(|day: &Date| (1971..9000).contains(&day.year()))
            .ok_or_else(|| Failure::invalid(format!("\"{typed}\" is not a month")).hint("write it like 2027-03"))?,
    };
    let monday = month - month.weekday().to_monday_zero_offset().days();
    let sunday = month.last_of_month() + (6 - month.last_of_month().weekday().to_monday_zero_offset()).days();
    let span = Span { from: calendar::day(monday, &zone).from, to: calendar::day(sunday, &zone).to };
    let entries = entries(&visit.app, &visit.caller, span).await?;
    let only_blackouts = Calendar { working_hours: "".parse()?, ..rules };
    let link = |months: i32| format!("/calendar?month={}", (month + months.months()).strftime("%Y-%m"));
    let table = Table::of(&entries)
        .column("When", |entry| Cell::from(format!("{} {}", entry.days.0, entry.time)))
        .filter("What", |entry| entry.kind)
        .column("Of", |entry| Cell::link(entry.link.clone(), &entry.name))
        .filter("State", |entry| Cell::badge(&entry.state));
    let body = html! {
        div.bar {
            nav.choices aria-label="Months" { a href=(link(-1)) { "← Earlier" } a href="/calendar" { "Today" } a href=(link(1)) { "Later →" } }
            span.quiet { "Times are in " (zone.iana_name().unwrap_or("UTC")) "." }
            @if visit.may(Role::Operator) { a.button href="/brownouts/new" { "Plan a brownout" } }
        }
        div.month {
            @for day in monday.series(1.day()).take(7) { span.weekday { (day.strftime("%a")) } }
            @for day in monday.series(1.day()).take_while(|day| *day <= sunday) {
                @let is_blackout = only_blackouts.obstacle(calendar::day(day, &zone)).is_some();
                div.today[day == today].outside[day.month() != month.month()].blackout[is_blackout] {
                    span.quiet { (day.day()) @if is_blackout { " blackout" } }
                    (in_day(&entries, day))
                }
            }
        }
        (visit.list("calendar").whole(table, "Nothing is set for this month. A dataset's page plans a brownout."))
    };
    visit.live_page(&month.strftime("%B %Y").to_string(), body, entries.iter().any(Entry::is_running))
}

fn in_day(entries: &[Entry], day: Date) -> Markup {
    let entries: Vec<_> = entries.iter().filter(|entry| (entry.days.0..=entry.days.1).contains(&day)).collect();
    html! {
        @for entry in entries.iter().take(IN_A_DAY) {
            a href=(entry.link) data-kind=(entry.kind) data-state=(entry.state) title={ (entry.kind) " of " (entry.name) ": " (entry.state) } {
                small { @if entry.days.0 == day { (entry.time) " " } (entry.kind) } " "
                (entry.name.rsplit('/').find(|part| !part.is_empty()).unwrap_or(&entry.name))
            }
        }
        @if entries.len() > IN_A_DAY { small { "and " (entries.len() - IN_A_DAY) " more" } }
    }
}

//! The weeks ahead, and one day hour by hour.

use axum::extract::Query;
use dimout_proto::plan::{Slot, TimetableRequest};
use maud::{Markup, html};

use super::{Fields, job_link, table};
use crate::inventory::facts::Deadline;
use crate::plan;
use crate::web::{Page, Visit, parts};

const MINUTES: u32 = 24 * 60;
/// So that a short run can still be seen.
const THINNEST: u32 = 6;

pub(super) async fn page(visit: Visit, Query(query): Query<Fields>) -> Page {
    let times =
        plan::timetable(&visit.app, &visit.caller, TimetableRequest { from: query.one("from"), days: 0, page: None })
            .await?;
    let today = &times.days[0];
    let rows = times.jobs.iter().map(|job| {
        html! {
            td { (job_link(&job.id, &job.name)) } td { (parts::text(&job.schedule)) }
            td.number.tight { (parts::text(&job.usual())) } td.tight { (parts::text(&job.deadline)) } td { (bars(job)) }
        }
    });
    let body = html! {
        form.row { input type="date" name="from" value=(today.date) aria-label="Day"; button { "Show" } span.quiet { "Times are in " (times.zone) "." } }
        div.calendar {
            @for day in &times.days {
                a href={ "/plan/timetable?from=" (day.date) } data-marks=(day.marks.join(" ")) title=(day.rare.join(", ")) {
                    strong { (day.weekday) " " (day.date[5..]) } " " (day.runs) " runs"
                    @if !day.rare.is_empty() { ", " (day.rare.len()) " rare" }
                    @for mark in day.marks.iter().filter(|mark| *mark != "weekend") { " " span.warn { (mark) } }
                }
            }
        }
        h2 { (today.weekday) " " (today.date) }
        (table(&["Job", "Schedule", "Takes#", "Deadline", "00:00 to 24:00, with a line every 6 hours"], rows, "There are no jobs yet."))
    };
    super::page(&visit, "Timetable", body)
}

fn bars(job: &Slot) -> Markup {
    let length = ((job.usual_seconds.unwrap_or(0.0) / 60.0) as u32).clamp(THINNEST, MINUTES);
    let mut spans: Vec<(u32, u32)> = Vec::new();
    for &start in &job.starts {
        match spans.last_mut().filter(|(from, to)| (*from..=*to).contains(&start)) {
            Some((_, to)) => *to = start + length,
            None => spans.push((start, start + length)),
        }
    }
    let clock = |minute: u32| format!("{:02}:{:02}", minute / 60, minute % 60);
    let label =
        job.starts.first().map_or("no run".to_owned(), |first| format!("{} from {}", job.starts.len(), clock(*first)));
    html! {
        svg.hours viewBox={ "0 0 " (MINUTES) " 10" } preserveAspectRatio="none" role="img" aria-label=(label) {
            @for hour in [6, 12, 18] { rect.rule x=(hour * 60) width="3" height="10" {} }
            @for (from, to) in spans { rect x=(from) y="2" width=(to - from) height="6" { title { (clock(from)) } } }
            @if let Some(Ok(Deadline::Daily(due))) = job.deadline.as_deref().map(str::parse) {
                rect.due x=(i32::from(due.hour()) * 60 + i32::from(due.minute())) width="5" height="10" { title { "deadline" } }
            }
        }
    }
}

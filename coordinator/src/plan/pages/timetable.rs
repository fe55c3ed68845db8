//! The weeks ahead, and one day hour by hour.

use dimout_proto::plan::{Slot, TimetableRequest};
use maud::{Markup, html};

use super::job_link;
use crate::inventory::facts::Deadline;
use crate::plan;
use crate::web::{Cell, Page, Table, Visit, parts};

const MINUTES: u32 = 24 * 60;
/// So that a short run can still be seen.
const THINNEST: u32 = 6;

pub(super) async fn page(visit: Visit) -> Page {
    let list = visit.estate_list("timetable").await?.without_search();
    let request = TimetableRequest { from: visit.asked("from").into(), days: 0, page: list.page() };
    let times = plan::timetable(&visit.app, &visit.caller, request).await?;
    let today = &times.days[0];
    let table = Table::of(&times.jobs)
        .column("Job", |job| job_link(&job.id, &job.name))
        .column("Schedule", |job| &job.schedule)
        .column("Takes#", |job| job.usual_seconds.map(|seconds| Cell::from(job.usual()).ranked(seconds)))
        .column("Deadline", |job| &job.deadline)
        .control("00:00 to 24:00", bars);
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
        (parts::as_of(times.extent))
        (list.show(table, times.extent.unwrap_or_default().total, "There are no jobs yet."))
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

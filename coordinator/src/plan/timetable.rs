//! What runs when and for how long, with the month ends.

use dimout_model::clock::timestamp;
use dimout_model::schedule::Schedule;
use dimout_model::{Failure, Millis, Result, duration};
use dimout_proto::plan::{Day, Slot, Times, TimetableRequest};
use dimout_proto::values::Page;
use dimout_rules::rhythm::{date_of, end_of_closing, is_working_day};
use dimout_rules::{coverage::Span, windows::Calendar};
use foldhash::HashMap;
use jiff::civil::Date;
use jiff::{ToSpan, tz::TimeZone};

use super::estate::{self, Entry};
use crate::access::{Caller, Role};
use crate::inventory::jobs::runs;
use crate::paging::cut;
use crate::store::Pick;
use crate::{App, calendar, settings};

/// Long enough to hold a month end.
const USUAL_DAYS: u32 = 35;
const MOST_DAYS: u32 = 400;

/// The firings of one job's schedules, which many jobs have in common.
struct Firings {
    first: Option<Millis>,
    by_day: Vec<u64>,
    on_first_day: Vec<u32>,
}

pub async fn timetable(app: &App, caller: &Caller, request: TimetableRequest) -> Result<Times> {
    caller.operator(Role::Viewer)?;
    let (page, days) = (request.page, if request.days == 0 { USUAL_DAYS } else { request.days });
    let key = format!("timetable {days} {}", request.from);
    let all = app.digest(&key, page, move |app| times(app, request.from, days)).await?;
    let first = page.map(|page| Page { offset: 0, ..page });
    let day = |day: &Day| Day { rare: cut(&day.rare, first).to_vec(), ..day.clone() };
    Ok(Times {
        zone: all.zone.clone(),
        days: all.days.iter().map(day).collect(),
        jobs: cut(&all.jobs, page).to_vec(),
        extent: all.extent(all.jobs.len(), page),
    })
}

async fn times(app: App, from: String, count: u32) -> Result<Times> {
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let zone = settings::zone(db).await?;
    let first = match from.trim() {
        "" => date_of(now, &zone),
        from => (from.parse().ok().filter(|date: &Date| (1970..9000).contains(&date.year())))
            .ok_or_else(|| Failure::invalid(format!("\"{from}\" is not a date")).hint("write it like 2027-03-31"))?,
    };
    if count > MOST_DAYS {
        return Err(Failure::invalid(format!("a timetable spans at most {MOST_DAYS} days")));
    }
    let dates = || first.series(1.day());
    let midnights = dates().take(count as usize + 1).map(|date| zone.to_timestamp(date.at(0, 0, 0, 0)));
    let midnights = midnights.map(|at| Ok(at.map_err(Failure::invalid)?.as_millisecond()));
    let midnights = midnights.collect::<Result<Vec<_>>>()?;
    let mut days: Vec<_> = dates().take(count as usize).map(day).collect();
    // With no working hours, a blackout is the only obstacle left.
    let blackouts = Calendar { working_hours: "".parse()?, ..calendar::load(db).await? };
    for (day, ends) in days.iter_mut().zip(midnights.windows(2)) {
        day.marks.extend(blackouts.obstacle(Span { from: ends[0], to: ends[1] }).map(|_| "blackout".to_owned()));
    }

    let (entries, runs) = (estate::entries(db).await?, runs::load(db, &Pick::All, now).await?);
    let (mut known, mut jobs) = (HashMap::default(), Vec::new());
    for entry in entries.iter().filter(|entry| !entry.is_gone()) {
        let schedules = schedules(entry, &zone);
        let key: Vec<_> =
            schedules.iter().map(|(text, _, zone)| (*text, zone.iana_name().map(str::to_owned))).collect();
        let firings = known.entry(key).or_insert_with(|| firings(&schedules, &midnights, &zone));
        let is_rare = firings.by_day.iter().filter(|runs| **runs > 0).count() * 10 <= days.len();
        for (day, runs) in days.iter_mut().zip(&firings.by_day).filter(|(_, runs)| **runs > 0) {
            day.runs += runs;
            day.rare.extend(is_rare.then(|| entry.job.name.clone()));
        }
        let words: Vec<_> = schedules.iter().map(|(_, schedule, _)| schedule.words()).collect();
        let enabled = entry.job.definitions.iter().filter(|one| one.definition.enabled);
        let as_written = enabled.map(|one| one.definition.schedule.as_str()).find(|text| !text.is_empty());
        let stated_length = entry.fact("duration").and_then(|length| duration::parse(length).ok());
        jobs.push(Slot {
            id: entry.job.id.to_string(),
            name: entry.job.name.clone(),
            host: entry.job.host_name.clone(),
            schedule: crate::known(words.join("; ")).or(as_written.or(entry.fact("schedule")).map(Into::into)),
            usual_seconds: stated_length.or(runs.usual_duration(entry.job.id)).map(|length| length as f64 / 1000.0),
            deadline: entry.fact("deadline").map(Into::into),
            runs: firings.by_day.iter().sum(),
            first: firings.first.map(Into::into),
            starts: firings.on_first_day.clone(),
        });
    }
    jobs.sort_by_key(|slot| (slot.first.is_none(), slot.first));
    Ok(Times { zone: zone.iana_name().unwrap_or("UTC").into(), days, jobs, extent: None })
}

/// Those of its definitions or, for want of any, the one that a person has stated.
fn schedules<'a>(entry: &'a Entry, zone: &TimeZone) -> Vec<(&'a str, Schedule, TimeZone)> {
    let mut schedules: Vec<_> =
        entry.job.schedules().map(|(one, schedule, zone)| (one.definition.schedule.as_str(), schedule, zone)).collect();
    if schedules.is_empty() {
        // To systemd "daily" is midnight, and to a person any time.
        let stated = entry.fact("schedule").filter(|text| !text.trim().chars().all(char::is_alphabetic));
        schedules.extend(stated.and_then(|text| Some((text, Schedule::parse(text).ok()?, zone.clone()))));
    }
    schedules
}

fn firings(schedules: &[(&str, Schedule, TimeZone)], midnights: &[Millis], zone: &TimeZone) -> Firings {
    let (from, to) = (midnights[0], midnights[midnights.len() - 1]);
    let of_each = schedules.iter().flat_map(|(_, schedule, zone)| {
        schedule.firings(timestamp(from - 1), zone).map(|at| at.as_millisecond()).take_while(|at| *at < to)
    });
    let mut all: Vec<_> = of_each.collect();
    all.sort_unstable();
    let before = |midnight: Millis| all.partition_point(|at| *at < midnight);
    let minute = |at: &Millis| {
        let time = zone.to_datetime(timestamp(*at));
        time.hour() as u32 * 60 + time.minute() as u32
    };
    Firings {
        first: all.first().copied(),
        by_day: midnights.windows(2).map(|day| (before(day[1]) - before(day[0])) as u64).collect(),
        on_first_day: all[..before(midnights[1])].iter().map(minute).collect(),
    }
}

fn day(date: Date) -> Day {
    let closed_by = date.first_of_month().yesterday().ok().and_then(end_of_closing);
    let marks = [
        ("weekend", !is_working_day(date)),
        ("month end", date == date.last_of_month()),
        ("closing", is_working_day(date) && closed_by.is_some_and(|last| date <= last)),
    ];
    let marks = marks.into_iter().filter(|(_, holds)| *holds).map(|(mark, _)| mark.to_owned()).collect();
    Day { date: date.to_string(), weekday: date.strftime("%a").to_string(), marks, ..Day::default() }
}

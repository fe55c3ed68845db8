//! When Control-M orders a job.

use dimout_model::clock::{DAY, HOUR, MINUTE};
use dimout_model::schedule::{self, Days, Rule};
use dimout_model::{Millis, command};
use jiff::civil::{Date, Time, Weekday};

use super::{Entry, inherited};
use crate::schedulers::Job;
use crate::schedulers::building::{MONTHS, weekday};

/// `path` is the job, after the folders that hold it.
pub fn add(job: &mut Job, path: &[&Entry]) {
    if inherited(path, &["FOLDER_ORDER_METHOD"]).eq_ignore_ascii_case("manual") {
        return job.event("it is ordered by hand");
    }
    let own = path[path.len() - 1];
    let (start, end) = (inherited(path, &["TIMEFROM"]), time(inherited(path, &["TIMETO"])));
    // An export names the months of every job. A file that somebody wrote may give a time and no more.
    let is_daily = !start.is_empty() && !own.attributes.contains_key("JAN");
    let Some(days) = days_within(path).or(is_daily.then_some(Days::Every)) else { return };
    let times = |list: &str| list.split(',').filter(|it| !it.is_empty()).map(time).collect::<Option<Vec<_>>>();
    let is_cyclic = own.get("CYCLIC") == "1";
    let rule = match (times(start), times(own.get("CYCLIC_TIMES_SEQUENCE")), length(own.get("INTERVAL"))) {
        (_, Some(times), _) if is_cyclic && !times.is_empty() => Rule::at(times, days),
        (Some(start), _, Some(every)) if is_cyclic => {
            if own.get("IND_CYCLIC").to_uppercase().starts_with('E') {
                // Counted from each run's end, so only the day's first run has a time.
                job.schedule(Rule::at(start, days));
                return job.schedule(format!("every {}", schedule::length(every)));
            }
            let start = start.first().copied().unwrap_or(Time::midnight());
            Rule::between(start, end.unwrap_or(Time::constant(23, 59, 59, 0)), every, days)
        }
        (Some(start), ..) => Rule::at(start, days),
        (None, ..) => Rule::at([], Days::Unknown),
    };
    let date = |name| Date::strptime("%Y%m%d", inherited(path, &[name])).ok();
    job.schedule(match (date("ACTIVE_FROM"), date("ACTIVE_TILL")) {
        // The other way round, they give a stretch in which it does not run.
        (Some(from), Some(until)) if from > until => {
            let paused = Days::Dates(vec![(until.tomorrow().unwrap_or(until), from.yesterday().unwrap_or(from))]);
            Rule { days: rule.days.clone().and(paused.others()), ..rule }
        }
        (from, until) => Rule { from: from.map(Into::into), until: until.map(|it| it.at(23, 59, 59, 0)), ..rule },
    });
}

/// The IANA name for those of Control-M's own names that can mean only one zone.
pub fn zone(name: &str) -> &str {
    match name {
        "EST" => "America/New_York",
        "CST" => "America/Chicago",
        "MST" => "America/Denver",
        "PST" => "America/Los_Angeles",
        "HAW" => "Pacific/Honolulu",
        "TOK" => "Asia/Tokyo",
        "SYD" => "Australia/Sydney",
        other => other,
    }
}

fn time(text: &str) -> Option<Time> {
    Time::strptime("%H%M", text.trim().replace(':', "")).ok()
}

/// `00015M`, `2H` or `1D`.
fn length(text: &str) -> Option<Millis> {
    let number: u32 = text.trim_end_matches(char::is_alphabetic).parse().ok().filter(|number| *number > 0)?;
    Some(
        Millis::from(number)
            * if text.ends_with('H') {
                HOUR
            } else if text.ends_with('D') {
                DAY
            } else {
                MINUTE
            },
    )
}

/// The days of the last entry, which runs only when its folder does. None if nothing gives it any.
fn days_within(path: &[&Entry]) -> Option<Days> {
    let (own, folders) = path.split_last()?;
    let of_folder = days_within(folders);
    let calendar = |used: &Entry| {
        let name = used.name.trim_start_matches('!');
        let defined = path.iter().rev().flat_map(|entry| &entry.calendars);
        let mut defined = defined.filter(|it| it.name.trim_start_matches('!') == name).filter_map(days);
        if name == "*" { of_folder.clone() } else { Some(defined.next().unwrap_or_else(|| Days::calendar(name))) }
    };
    let (excluded, included): (Vec<_>, Vec<_>) = own.calendars.iter().partition(|it| it.name.starts_with('!'));
    let by_calendars = included.into_iter().filter_map(calendar).reduce(Days::or);
    let is_all_of_them = own.get("RULE_BASED_CALENDAR_RELATIONSHIP").starts_with('A');
    let chosen =
        [days(own), by_calendars].into_iter().flatten().reduce(if is_all_of_them { Days::and } else { Days::or });
    let days = match (chosen, of_folder.clone()) {
        (Some(chosen), Some(of_folder)) if chosen != of_folder => chosen.and(of_folder),
        (chosen, of_folder) => chosen.or(of_folder)?,
    };
    Some(excluded.into_iter().filter_map(calendar).fold(days, |days, off| days.and(off.others())))
}

/// By the entry's own attributes. None if they give it no days.
pub fn days(entry: &Entry) -> Option<Days> {
    let listed = |items, calendar, of: fn(&str, &Days) -> Option<Days>| {
        let (items, calendar) = (entry.get(items), entry.get(calendar));
        let working = if calendar.is_empty() { Days::Every } else { Days::calendar(calendar) };
        (!items.is_empty() || !calendar.is_empty()).then(|| list(items, working, of).unwrap_or(Days::Unknown))
    };
    let both = [listed("DAYS", "DAYSCAL", day_of_month), listed("WEEKDAYS", "WEEKSCAL", day_of_week)];
    let is_both = entry.get("DAYS_AND_OR").to_uppercase().starts_with('A');
    let days = match entry.get("DATE") {
        "" => {
            let flags = MONTHS.map(|month| entry.get(&month[..3].to_uppercase()));
            let months = (1..=12)
                .filter(|month| flags[*month as usize - 1] == "1" || !flags.contains(&"1") && !flags.contains(&"0"));
            both.into_iter().flatten().reduce(if is_both { Days::and } else { Days::or })?.and(Days::months(months))
        }
        dates => {
            let digits: Vec<_> = dates.chars().filter_map(|c| c.to_digit(10)).map(|digit| digit as i8).collect();
            let each = digits.as_chunks().0.iter();
            Days::any(each.map(|[m, n, d, e]| Days::Every.nth([d * 10 + e]).and(Days::months([m * 10 + n]))))
        }
    };
    let confirming = Days::calendar(entry.get("CONFCAL"));
    Some(match &*entry.get("SHIFT").to_uppercase().replace(' ', "") {
        _ if entry.get("CONFCAL").is_empty() => days,
        _ if entry.get("SHIFTNUM").parse().is_ok_and(|by: i32| by != 0) => Days::Unknown,
        shift if shift.starts_with("NEXT") => days.moved(true, confirming),
        shift if shift.starts_with("PREV") => days.moved(false, confirming),
        shift if shift.starts_with("NOCONF") => days,
        _ => days.and(confirming),
    })
}

/// A day counts if it is a working day. With `+` it counts anyway, with `-` never, and with `>` or `<` it moves to one.
fn list(items: &str, working: Days, of: fn(&str, &Days) -> Option<Days>) -> Option<Days> {
    let (mut plain, mut others, mut never) = (Vec::new(), Days::none(), Days::none());
    let items = items.to_uppercase();
    for item in items.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let bare = item.trim_start_matches(['+', '-', '>', '<']);
        let days = if bare == "ALL" { Days::Every } else { of(bare, &working)? };
        match item.as_bytes()[0] {
            b'+' => others = others.or(days),
            b'-' => never = never.or(days),
            way @ (b'>' | b'<') => others = others.or(days.moved(way == b'>', working.clone())),
            b'D' | b'L' if !bare.contains('W') => others = others.or(days),
            _ => plain.push(days),
        }
    }
    let is_all = plain.is_empty() && !items.split(',').any(|item| item.starts_with(['>', '<', 'D', 'L']));
    let is_only_forced = is_all && working == Days::Every && others != Days::none();
    let plain = if is_all && !is_only_forced { working } else { Days::any(plain).and(working) };
    Some(plain.or(others).and(never.others()))
}

/// `15`, or `D2` and `L2` for the second working day from the month's start and from its end.
fn day_of_month(item: &str, working: &Days) -> Option<Days> {
    let place = |number: &str| number.parse::<i8>().ok().filter(|place| (1..=31).contains(place));
    Some(match item.split_at_checked(1)? {
        ("D", number) => working.clone().nth([place(number)?]),
        ("L", number) => working.clone().nth([-place(number)?]),
        _ => Days::Every.nth([place(item)?]),
    })
}

/// `1` or `MON`, or `D1W2` for the month's second Monday.
fn day_of_week(item: &str, _: &Days) -> Option<Days> {
    let day = |text: &str| match command::among("0 1 2 3 4 5 6 7", text) {
        true => Weekday::from_sunday_zero_offset(text.parse::<i8>().ok()? % 7).ok(),
        false => weekday(text),
    };
    match item.strip_prefix('D').and_then(|rest| rest.rsplit_once('W')) {
        Some((name, week)) => Some(Days::weekdays([day(name)?]).nth([week.parse().ok()?])),
        None => Some(Days::weekdays([day(item)?])),
    }
}

//! When an Oozie coordinator is due: a period from its start, or a cron expression by Quartz's rules.

use std::sync::LazyLock;

use dimout_model::Millis;
use dimout_model::clock::{HOUR, MINUTE};
use dimout_model::schedule::{Days, Rule, Unit};
use jiff::ToSpan;
use jiff::civil::{DateTime, Time, Weekday};
use jiff::tz::TimeZone;
use regex::Regex;

use super::Properties;
use crate::dates;
use crate::schedulers::building::{month, weekday};
use crate::xml::{Element, Node};

/// With the zone that it is reckoned in: the coordinator's for days and months, and otherwise UTC.
pub fn rule(coordinator: Node, properties: &Properties) -> Option<(Rule, String)> {
    static PERIOD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:\$\{\s*coord:(\w+)\(\s*(\d+)\s*\)\s*\}|(\d+))$").expect("a fixed pattern"));
    let frequency = properties.unwrapped(coordinator.attr("frequency").trim());
    let period = PERIOD.captures(frequency);
    let unit = period.as_ref().and_then(|found| found.get(1)).map_or("minutes", |unit| unit.as_str());
    let zone = if matches!(unit, "minutes" | "hours") {
        "UTC".into()
    } else {
        properties.expand(coordinator.attr("timezone"))
    };
    let local = |name| -> Option<DateTime> {
        let at = dates::parse(&properties.expand(coordinator.attr(name)), None).ok()?.millis(&TimeZone::UTC)?;
        Some(TimeZone::get(&zone).unwrap_or(TimeZone::UTC).to_datetime(dimout_model::clock::timestamp(at)))
    };
    // The end itself is not a time at which it runs.
    let until = local("end").map(|end| end.saturating_sub(1.second()));
    let Some(period) = period else {
        return Some((Rule { from: local("start"), until, ..cron(&properties.expand(frequency))? }, zone));
    };
    let (count, start): (u32, _) = (period.get(2).or(period.get(3))?.as_str().parse().ok()?, local("start")?);
    let every = |unit| Days::stride(count, unit, start.date());
    let rule = match unit {
        "minutes" | "hours" => {
            let every = Millis::from(count) * if unit == "hours" { HOUR } else { MINUTE };
            return Some((Rule { until, ..Rule::once(start).repeated(every, None) }, zone));
        }
        "days" => Rule::at([start.time()], every(Unit::Days)),
        "months" => Rule::at([start.time()], Days::Every.nth([start.day()]).and(every(Unit::Months))),
        "endOfDays" => Rule::at([Time::midnight()], Days::stride(count, Unit::Days, start.date().tomorrow().ok()?)),
        "endOfMonths" => {
            let first = start.date().last_of_month().tomorrow().ok()?;
            Rule::at([Time::midnight()], Days::Every.nth([1]).and(Days::stride(count, Unit::Months, first)))
        }
        _ => return None,
    };
    Some((Rule { from: Some(start), until, ..rule }, zone))
}

/// Weekdays count from 1 for Sunday. With both kinds of day given, either will do.
fn cron(text: &str) -> Option<Rule> {
    let text = text.to_uppercase();
    let [minutes, hours, of_month, months, of_week] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (minutes, hours) = (values(minutes, 0, 59, &|_| None)?, values(hours, 0, 23, &|_| None)?);
    let times = hours.iter().flat_map(|hour| minutes.iter().filter_map(|minute| Time::new(*hour, *minute, 0, 0).ok()));
    let weekdays = |text: &str| {
        let days = values(text, 1, 7, &|name| weekday(name).map(Weekday::to_sunday_one_offset))?;
        Some(Days::weekdays(days.into_iter().filter_map(|day| Weekday::from_sunday_one_offset(day).ok())))
    };
    let working = || Days::Weekdays(0b1_1111);
    let of_month = match of_month {
        "*" | "?" => None,
        "L" => Some(Days::Every.nth([-1])),
        "LW" => Some(working().nth([-1])),
        "1W" => Some(working().nth([1])),
        _ => Some(match (of_month.strip_prefix("L-"), of_month.strip_suffix('W')) {
            (Some(before), _) => Days::Every.nth([-1 - before.parse::<i8>().ok().filter(|it| *it >= 0)?]),
            (_, Some(day)) => {
                let day = Days::Every.nth([day.parse().ok()?]);
                let sunday = Days::weekdays([Weekday::Sunday]).and(Days::Every.nth([-1]).others());
                day.clone()
                    .and(sunday.clone())
                    .moved(true, working())
                    .or(day.and(sunday.others()).moved(false, working()))
            }
            _ => Days::Every.nth(values(of_month, 1, 31, &|_| None)?),
        }),
    };
    let of_week = match (of_week.split_once('#'), of_week.strip_suffix('L')) {
        _ if matches!(of_week, "*" | "?") => None,
        (Some((day, place)), _) => Some(weekdays(day)?.nth([place.parse().ok()?])),
        (_, Some("")) => weekdays("7"),
        (_, Some(day)) => Some(weekdays(day)?.nth([-1])),
        _ => Some(weekdays(of_week)?),
    };
    let days = of_month.into_iter().chain(of_week).reduce(Days::or).unwrap_or_default();
    Some(Rule::at(times, days.and(Days::months(values(months, 1, 12, &month)?))))
}

/// Unlike cron's, a range may go round the end.
fn values(field: &str, low: i8, high: i8, named: &dyn Fn(&str) -> Option<i8>) -> Option<Vec<i8>> {
    let value = |text: &str| text.parse().ok().or_else(|| named(text)).filter(|value| (low..=high).contains(value));
    let mut all = Vec::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (value(first)?, value(last)?),
            None if matches!(range, "*" | "") => (low, high),
            None => (value(range)?, if step.is_some() { high } else { value(range)? }),
        };
        let step = step.unwrap_or("1").parse().ok().filter(|step| *step > 0)?;
        let count = (last - first).rem_euclid(high - low + 1) as usize + 1;
        all.extend((first..=high).chain(low..first).take(count).step_by(step));
    }
    Some(all)
}

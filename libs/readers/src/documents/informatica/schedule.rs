//! A workflow's own schedule.

use dimout_model::Millis;
use dimout_model::clock::{DAY, HOUR, MINUTE};
use dimout_model::findings::{Definition, Trigger, trigger::On};
use dimout_model::schedule::{Days, Rule, Unit};
use jiff::civil::{Date, Time};

use crate::dates::{self, Order};
use crate::schedulers::weekday;
use crate::xml::{Element, Node};

pub fn apply(scheduler: Node, job: &mut Definition) {
    let Some(info) = scheduler.child("SCHEDULEINFO") else { return };
    let event = match info.attr("SCHEDULETYPE") {
        "ONDEMAND" => return,
        "CONTINUOUS" => Some("its last run ends"),
        "ONSERVERINIT" => Some("PowerCenter's service starts"),
        _ => None,
    };
    job.triggers.extend(event.map(|words| Trigger { on: Some(On::Event(words.to_owned())), ..Trigger::default() }));
    if event.is_none() || info.child("SCHEDULEOPTIONS").is_some() {
        job.schedule = rule(info).unwrap_or_else(|| Rule::at([], Days::Unknown)).to_string();
    }
}

fn rule(info: Node) -> Option<Rule> {
    let part = |name| info.within(name).next();
    let options = part("STARTOPTIONS")?;
    let start = date(options.attr("STARTDATE"))?;
    let time = Time::strptime("%H:%M", options.attr("STARTTIME").trim()).ok()?;
    let length = |node: Node| {
        let count = |name| node.attr(name).parse::<u16>().map_or(0, Millis::from);
        count("DAYS") * DAY + count("HOURS") * HOUR + count("MINUTES") * MINUTE
    };
    let rule = match part("SCHEDULEOPTIONS")?.attr("SCHEDULETYPE") {
        "ONCE" => return Some(Rule::once(start.to_datetime(time))),
        "RECURRING" => match length(part("RECURRING")?) {
            0 => return None,
            every if every % DAY == 0 => Rule::at([time], Days::stride((every / DAY) as u32, Unit::Days, start)),
            every => Rule::once(start.to_datetime(time)).repeated(every, None),
        },
        _ => {
            let days = days(part("REPEAT")?, start)?;
            match part("DAILYFREQUENCY").filter(|it| it.attr("RUNONCE") != "YES").map_or(0, length) {
                0 => Rule::at([time], days),
                every => Rule::between(time, Time::constant(23, 59, 59, 0), every, days),
            }
        }
    };
    // An end after some number of runs is left out, since the export does not say how many there have been.
    let until = match part("ENDOPTIONS").filter(|it| it.attr("ENDTYPE") == "ENDON") {
        Some(end) => Some(date(end.attr("ENDON"))?.at(23, 59, 59, 0)),
        None => None,
    };
    Some(Rule { from: Some(start.into()), until, ..rule })
}

fn date(text: &str) -> Option<Date> {
    dates::parse(text, Some(Order::MonthFirst)).ok().map(|moment| moment.civil.date())
}

fn days(repeat: Node, start: Date) -> Option<Days> {
    let chosen = |filter: Node| {
        let Some(day) = weekday(filter.attr("DAY")) else {
            return Some(Days::Every.nth([filter.attr("DAYOFMONTH").parse().ok()?]));
        };
        let place =
            ["FIRST", "SECOND", "THIRD", "FOURTH", "LAST"].iter().position(|it| *it == filter.attr("OCCURRENCE"));
        Some(place.into_iter().fold(Days::weekdays([day]), |days, at| days.nth([[1, 2, 3, 4, -1][at]])))
    };
    let chosen = || repeat.all("FILTER").map(chosen).collect::<Option<Vec<_>>>()?.into_iter().reduce(Days::or);
    let stride = |unit| Days::stride(repeat.attr("INTERVAL").parse().unwrap_or(1), unit, start);
    match repeat.attr("TYPE") {
        "DAILY" => Some(stride(Unit::Days)),
        "WEEKLY" => Some(chosen()?.and(stride(Unit::Weeks))),
        "MONTHLY" => Some(chosen()?.and(stride(Unit::Months))),
        _ => None,
    }
}

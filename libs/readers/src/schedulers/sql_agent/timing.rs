//! A schedule as `msdb.dbo.sysschedules` keeps it.

use dimout_model::Millis;
use dimout_model::clock::{HOUR, MINUTE, SECOND};
use dimout_model::schedule::{Days, Rule, Unit};
use jiff::civil::{Date, Time};

use crate::schedulers::Job;
use crate::schedulers::building::weekdays_of;

/// In the order in which `deploy/catalog/sqlserver.sql` prints them.
const COLUMNS: &str = "freq_type freq_interval freq_subday_type freq_subday_interval freq_relative_interval \
    freq_recurrence_factor active_start_date active_end_date active_start_time active_end_time";
const NO_END: u32 = 99_991_231;

/// Gives the job the schedule whose columns `get` has.
pub fn add(job: &mut Job, get: &dyn Fn(&str) -> Option<u32>) {
    match get("freq_type") {
        Some(64) => job.schedule("@reboot"),
        Some(128) => job.event("the machine is idle"),
        _ => job.schedule(rule(get).unwrap_or_else(|| Rule::at([], Days::Unknown))),
    }
}

/// The schedules of a catalog's export, which are lists of numbers with `;` between.
pub fn listed(text: &str) -> String {
    let mut job = Job::default();
    for numbers in text.split(';').filter(|numbers| !numbers.trim().is_empty()) {
        let pairs = || COLUMNS.split_whitespace().zip(numbers.split_whitespace());
        add(&mut job, &|name| pairs().find(|(column, _)| *column == name)?.1.parse().ok());
    }
    job.definition.schedule
}

fn rule(get: &dyn Fn(&str) -> Option<u32>) -> Option<Rule> {
    let date = |number: u32| Date::new((number / 10_000) as i16, (number / 100 % 100) as i8, (number % 100) as i8).ok();
    let time =
        |number: u32| Time::new((number / 10_000) as i8, (number / 100 % 100) as i8, (number % 100) as i8, 0).ok();
    // Left out, it is the day on which the script was run.
    let start = get("active_start_date").and_then(date);
    let stride =
        |count: u32, unit| if count <= 1 { Some(Days::Every) } else { Some(Days::stride(count, unit, start?)) };
    let (interval, factor) = (get("freq_interval").unwrap_or(1), get("freq_recurrence_factor").unwrap_or(1));
    let days = match get("freq_type").unwrap_or(1) {
        1 => Days::dates([start?]),
        4 => stride(interval, Unit::Days)?,
        8 => weekdays_of(interval).and(stride(factor, Unit::Weeks)?),
        16 => Days::Every.nth([interval.try_into().ok()?]).and(stride(factor, Unit::Months)?),
        32 => {
            let of = match interval {
                1..=7 => weekdays_of(1 << (interval - 1)),
                8 => Days::Every,
                9 => weekdays_of(0b011_1110),
                10 => weekdays_of(0b100_0001),
                _ => return None,
            };
            let place = [1, 2, 4, 8, 16].iter().position(|bit| Some(*bit) == get("freq_relative_interval"))?;
            of.nth([[1, 2, 3, 4, -1][place]]).and(stride(factor, Unit::Months)?)
        }
        _ => return None,
    };
    let (first, last) =
        (time(get("active_start_time").unwrap_or(0))?, time(get("active_end_time").unwrap_or(235_959))?);
    let unit =
        [(2, SECOND), (4, MINUTE), (8, HOUR)].into_iter().find(|(kind, _)| Some(*kind) == get("freq_subday_type"));
    let from = start.filter(|_| !matches!(days, Days::Dates(_))).map(Into::into);
    let until = get("active_end_date").filter(|end| *end != NO_END).and_then(date).map(|end| end.at(23, 59, 59, 0));
    let rule = match unit {
        Some((_, unit)) => Rule::between(first, last, unit * Millis::from(get("freq_subday_interval")?), days),
        None => Rule::at([first], days),
    };
    Some(Rule { from, until, ..rule })
}

//! The calendar events of systemd.time(7), as in `OnCalendar=Mon..Fri *-*-* 02:30`.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::field::WEEKDAY;
use super::series::{MICROSECONDS, Series};
use crate::{Failure, Result};

const LAST_YEAR: i64 = 2199;
/// Of each part.
const LEAST: [i64; 6] = [0, 1, 1, 0, 0, 0];
const DAY: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timer {
    /// Bit 0 is Monday.
    weekdays: u8,
    /// Year, month, day, hour, minute and microsecond.
    parts: [Series; 6],
    /// Days are counted from the month's end.
    backwards: bool,
    zone: Option<TimeZone>,
    /// As it was written, but for a shorthand.
    pub(super) spelled: String,
}

impl Timer {
    pub fn parse(text: &str) -> Result<Self> {
        let named = |(rest, last): (_, &str)| Some((rest, Some(TimeZone::get(last).ok()?)));
        let (event, zone) = text.rsplit_once(' ').and_then(named).unwrap_or((text, None));
        let event = event.trim().to_ascii_lowercase();
        let mut timer = Self::of(expanded(&event)).map_err(|part| {
            Failure::invalid(format!("the {part} of the calendar event cannot be read, or is out of range"))
                .hint("write weekdays, date, time and zone as in 'Mon..Fri *-*-* 02:30:00 UTC'; see systemd.time(7)")
        })?;
        let zone_name = zone.as_ref().and_then(TimeZone::iana_name).unwrap_or_default();
        timer.spelled = match expanded(&event) {
            same if same == event => text.to_owned(),
            other => format!("{} {zone_name}", other.replace("mon", "Mon")).trim().to_owned(),
        };
        timer.zone = timer.zone.or(zone);
        Ok(timer)
    }

    /// The error names the part that is wrong.
    fn of(event: &str) -> Result<Self, &'static str> {
        let mut words = event.split_whitespace().peekable();
        let weekdays = words.next_if(|word| word.starts_with(char::is_alphabetic));
        let weekdays = weekdays.map_or(Some(0x7f), self::weekdays).ok_or("weekday")?;
        if let Some(epoch) = words.next_if(|word| word.starts_with('@')) {
            let at = epoch[1..].parse().ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
            let at = at.filter(|_| words.next().is_none()).ok_or("time")?;
            return Ok(Self { weekdays, zone: Some(TimeZone::UTC), ..Self::of(&at.strftime("%F %T").to_string())? });
        }
        let date = words.next_if(|word| !word.contains(':')).unwrap_or("*-*-*");
        let time = words.next().unwrap_or("0:0");
        if words.next().is_some() {
            return Err("time zone");
        }
        let (months, day) = date.rsplit_once(['-', '~']).ok_or("date")?;
        let (year, month) = months.split_once('-').unwrap_or(("*", months));
        let backwards = date[months.len()..].starts_with('~') && day != "*";
        let (hour, rest) = time.split_once(':').ok_or("time")?;
        let (minute, second) = rest.split_once(':').unwrap_or((rest, "0"));
        let parts = [
            Series::years(year, 1970..=LAST_YEAR).ok_or("year")?,
            Series::whole(month, 1..=12).ok_or("month")?,
            if backwards { Series::backwards(day) } else { Series::whole(day, 1..=31) }.ok_or("day")?,
            Series::whole(hour, 0..=23).ok_or("hour")?,
            Series::whole(minute, 0..=59).ok_or("minute")?,
            Series::seconds(second).ok_or("second")?,
        ];
        Ok(Self { weekdays, parts, backwards, zone: None, spelled: String::new() })
    }

    /// It moves through the parts as systemd does, from the year down. So a time that the clock skips
    /// does not come, and one that comes twice counts once.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let zone = self.zone.as_ref().unwrap_or(zone);
        let mut at = parts(zone.to_datetime(after.checked_add(SignedDuration::from_micros(1)).ok()?));
        'search: while at[0] <= LAST_YEAR {
            at = parts(carried(at, zone)?);
            for (place, series) in self.parts.iter().enumerate() {
                let date = Date::new(at[0] as i16, at[1] as i8, at[2] as i8).ok()?;
                let origin = if place == DAY && self.backwards { i64::from(date.days_in_month()) + 1 } else { 0 };
                let is_on_day = place != DAY + 1 || self.weekdays >> date.weekday().to_monday_zero_offset() & 1 == 1;
                let Some(next) = series.first_from(at[place] - origin).filter(|_| is_on_day) else {
                    at[place.checked_sub(1)?] += 1;
                    at[place..].copy_from_slice(&LEAST[place..]);
                    continue 'search;
                };
                if next + origin > at[place] {
                    at[place] = next + origin;
                    at[place + 1..].copy_from_slice(&LEAST[place + 1..]);
                }
                // After a step past the end, systemd resets only the part below the greatest one that has
                // changed. So `*:0/7` goes from 23:56 to 00:07.
                let real = parts(carried(at, zone)?);
                if let Some(changed) = (0..LEAST.len()).find(|place| real[*place] != at[*place]) {
                    at = real;
                    at.iter_mut().zip(LEAST).skip(changed + 1).take(1).for_each(|(part, least)| *part = least);
                    continue 'search;
                }
            }
            let instants = zone.to_ambiguous_timestamp(carried(at, zone).filter(|_| at[0] <= LAST_YEAR)?);
            if let Some(next) = [instants.earlier().ok()?, instants.later().ok()?].into_iter().find(|at| *at > after) {
                return Some(next);
            }
            at[5] += 1;
        }
        None
    }
}

fn parts(at: DateTime) -> [i64; 6] {
    let microsecond = i64::from(at.second()) * MICROSECONDS + i64::from(at.subsec_nanosecond()) / 1000;
    [at.year().into(), at.month().into(), at.day().into(), at.hour().into(), at.minute().into(), microsecond]
}

/// The wall time that parts past their range, or in an hour that is skipped, come to.
fn carried([year, month, day, hour, minute, microsecond]: [i64; 6], zone: &TimeZone) -> Option<DateTime> {
    let first = Date::new((year + (month - 1) / 12).try_into().ok()?, ((month - 1) % 12 + 1) as i8, 1).ok()?;
    let since = ((((day - 1) * 24 + hour) * 60 + minute) * 60) * MICROSECONDS + microsecond;
    let wall = DateTime::from(first).checked_add(SignedDuration::from_micros(since)).ok()?;
    Some(zone.to_datetime(zone.to_timestamp(wall).ok()?))
}

fn expanded(event: &str) -> &str {
    match event {
        "minutely" => "*-*-* *:*:00",
        "hourly" => "*-*-* *:00:00",
        "daily" => "*-*-* 00:00:00",
        "weekly" => "mon *-*-* 00:00:00",
        "monthly" => "*-*-01 00:00:00",
        "quarterly" => "*-01,04,07,10-01 00:00:00",
        "semiannually" | "semi-annually" | "biannually" | "bi-annually" => "*-01,07-01 00:00:00",
        "yearly" | "annually" | "anually" => "*-01-01 00:00:00",
        other => other,
    }
}

fn weekdays(list: &str) -> Option<u8> {
    let day = |word: &str| {
        let is_named = |name: &&str| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(word);
        WEEKDAY.names.iter().position(is_named).map(|from_sunday| (from_sunday + 6) % 7)
    };
    list.strip_suffix(',').unwrap_or(list).split(',').try_fold(0, |bits, item| {
        let (first, last) = item.split_once("..").or_else(|| item.split_once('-')).unwrap_or((item, item));
        let days = day(first)?..=day(last)?;
        (!days.is_empty()).then(|| days.fold(bits, |bits, day| bits | 1 << day))
    })
}

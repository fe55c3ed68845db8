//! A [`Rule`] as text, which people read and `reading` takes back.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};

use super::field::{MONTH, WEEKDAY};
use super::{Days, Rule, Unit};
use crate::Millis;
use crate::clock::{DAY, HOUR, MINUTE, SECOND};

impl Display for Rule {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut clauses = Vec::from_iter((!self.times.is_empty()).then(|| format!("at {}", times(&self.times))));
        if let Some(repeat) = self.repeat {
            clauses.push(format!("and every {}", length(repeat.every)));
            clauses.extend(repeat.lasting.map(|lasting| format!("for {}", length(lasting))));
        }
        if self.repeat.is_some() && self.times.is_empty() {
            clauses.insert(0, "at 00:00".into());
        }
        clauses.push(format!("on {}", self.days));
        clauses.extend(self.from.map(|from| format!("from {}", moment(from, Time::midnight()))));
        clauses.extend(self.until.map(|until| format!("until {}", moment(until, END_OF_DAY))));
        clauses.extend(self.zone.as_ref().map(|zone| match zone.iana_name() {
            Some(name) => format!("in {name}"),
            None => format!("in {}", Timestamp::UNIX_EPOCH.to_zoned_datetime(zone.clone()).strftime("%:z")),
        }));
        out.write_str(&clauses.join(" "))
    }
}

pub(super) const END_OF_DAY: Time = Time::constant(23, 59, 59, 0);

impl Display for Days {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let joined = |parts: &[Self], word| parts.iter().map(enclosed).collect::<Vec<_>>().join(word);
        out.write_str(&match self {
            Self::Every => "every day".into(),
            Self::Unknown => "unknown days".into(),
            Self::Weekdays(bits) => names(u16::from(*bits), |at| WEEKDAY.names[(at + 1) % 7]),
            Self::Months(bits) => names(*bits, |at| MONTH.names[at]),
            Self::Dates(stretches) => list(
                stretches.iter().map(|(from, to)| if from == to { from.to_string() } else { format!("{from}..{to}") }),
            ),
            Self::Stride { count, unit, since } => format!("every {count} {} since {since}", unit.word()),
            Self::Calendar(name) => format!("calendar {name}"),
            Self::Nth(places, days) => {
                let of = if **days == Self::Every { "day".into() } else { enclosed(days) };
                format!("{} {of}", list(places.iter().map(|place| ordinal(*place))))
            }
            Self::Not(days) if **days == Self::Every => "no day".into(),
            Self::Not(days) => format!("not {}", enclosed(days)),
            Self::All(parts) => joined(parts, " and "),
            Self::Any(parts) => joined(parts, " or "),
            Self::Moved { days, later, to } => {
                format!("{} moved to {} {}", enclosed(days), if *later { "next" } else { "previous" }, enclosed(to))
            }
        })
    }
}

impl Unit {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Days => "days",
            Self::Weeks => "weeks",
            Self::Months => "months",
        }
    }
}

/// A calendar's name as one word.
pub(super) fn escaped(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || "();".contains(c), "_")
}

fn enclosed(days: &Days) -> String {
    if matches!(days, Days::All(_) | Days::Any(_) | Days::Moved { .. }) {
        format!("({days})")
    } else {
        days.to_string()
    }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(",")
}

fn names(bits: u16, name: impl Fn(usize) -> &'static str) -> String {
    let places: Vec<_> = (0..12).filter(|at| bits >> at & 1 == 1).collect();
    let short = |at: &usize| name(*at)[..3].to_owned();
    list(places.chunk_by(|a, b| a + 1 == *b).flat_map(|run| match run {
        [first, _, .., last] => vec![format!("{}-{}", short(first), short(last))],
        few => few.iter().map(short).collect(),
    }))
}

fn ordinal(place: i8) -> String {
    match place {
        -1 => "last".into(),
        ..=-2 => format!("{}-last", ordinal(-place)),
        1 | 21 | 31 => format!("{place}st"),
        2 | 22 => format!("{place}nd"),
        3 | 23 => format!("{place}rd"),
        _ => format!("{place}th"),
    }
}

fn time(time: Time) -> String {
    time.strftime(if time.second() == 0 { "%H:%M" } else { "%H:%M:%S" }).to_string()
}

fn times(times: &[Time]) -> String {
    let past_the_hour: BTreeSet<_> = times.iter().map(|at| time(*at)[2..].to_owned()).collect();
    match past_the_hour.len() * 24 == times.len() {
        true => list(past_the_hour.iter().map(|rest| format!("*{rest}"))),
        false => list(times.iter().map(|at| time(*at))),
    }
}

fn moment(at: DateTime, understood: Time) -> String {
    if at.time() == understood { at.date().to_string() } else { format!("{}T{}", at.date(), time(at.time())) }
}

/// Exact to the second, as in `1h30m`.
pub fn length(mut length: Millis) -> String {
    let mut text = String::new();
    for (unit, suffix) in [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")] {
        if length >= unit || unit == SECOND && text.is_empty() {
            text += &format!("{}{suffix}", length / unit);
            length %= unit;
        }
    }
    text
}

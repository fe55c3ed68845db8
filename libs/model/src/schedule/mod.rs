//! When a job is due: cron expressions by Debian's rules, anacron's periods, systemd's calendar events,
//! and [`Rule`]s for the schedulers that have no one-line form of their own.

mod days;
mod field;
mod firing;
mod reading;
mod rule;
#[cfg(test)]
mod rule_tests;
mod series;
mod spelling;
#[cfg(test)]
mod tests;
mod timer;
mod words;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::clock::DAY;
use crate::{Failure, Millis, Result, duration};
pub use days::{Days, Unit};
use field::Field;
pub use rule::{Repeat, Rule};
pub use spelling::length;
use timer::Timer;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schedule {
    Cron(Fields),
    Reboot,
    /// Anacron's, spelled `anacron 7` or `anacron @monthly`: once in so many days, at no set time.
    Period {
        days: u32,
    },
    /// Spelled `every 15m`: that long after its last run, whenever that was.
    Interval(Millis),
    Timer(Box<Timer>),
    Rule(Box<Rule>),
    /// Any of them, spelled with `;` between.
    Several(Vec<Schedule>),
}

/// The five fields of a cron expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fields {
    minute: Field,
    hour: Field,
    day: Field,
    month: Field,
    weekday: Field,
}

const MONTH_DAYS: u32 = 31;
const YEAR_DAYS: u32 = 366;
/// The limit of [`Days::effort`], with calendars filled in.
const MOST_EFFORT: usize = 2000;
/// For one schedule, counting calendars that are made of others.
const MOST_CALENDARS: usize = 64;

impl Schedule {
    /// The form is told from the text.
    pub fn parse(text: &str) -> Result<Self> {
        if text.contains(';') {
            return text.split(';').map(Self::parse).collect::<Result<_>>().map(Self::Several);
        }
        let (text, words) = (text.trim(), text.split_whitespace().count());
        let first = text.split(' ').next().unwrap_or_default().to_ascii_lowercase();
        let is_event = text.contains(':')
            || words < 5 && first.starts_with(char::is_alphabetic)
            || words < 3 && first.contains(['-', '~'])
            || first.strip_prefix('@').is_some_and(|rest| rest.parse::<u64>().is_ok());
        match &*first {
            "at" | "on" => Ok(Self::Rule(reading::rule(text)?.into())),
            "every" => Ok(Self::Interval(duration::parse(&text[first.len()..])?)),
            _ if is_event && first != "anacron" => Self::calendar_event(text),
            _ => Self::cron(text),
        }
    }

    /// What systemd takes for `OnCalendar`.
    pub fn calendar_event(text: &str) -> Result<Self> {
        Ok(Self::Timer(Timer::parse(text)?.into()))
    }

    /// What cron or anacron takes.
    pub fn cron(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["@reboot"] => Ok(Self::Reboot),
            ["@yearly" | "@annually"] => Self::parse("0 0 1 1 *"),
            ["@monthly"] => Self::parse("0 0 1 * *"),
            ["@weekly"] => Self::parse("0 0 * * 0"),
            ["@daily" | "@midnight"] => Self::parse("0 0 * * *"),
            ["@hourly"] => Self::parse("0 * * * *"),
            [nickname] if nickname.starts_with('@') => Err(Failure::invalid("cron has no such nickname")
                .hint("use @reboot, @hourly, @daily, @midnight, @weekly, @monthly, @yearly or @annually")),
            ["anacron", period] => Self::anacron(period),
            [minute, hour, day, month, weekday] => Ok(Self::Cron(Fields {
                minute: field::MINUTE.parse(minute)?,
                hour: field::HOUR.parse(hour)?,
                day: field::DAY.parse(day)?,
                month: field::MONTH.parse(month)?,
                weekday: field::WEEKDAY.parse(weekday)?,
            })),
            ref fields => Err(Failure::invalid(format!("a schedule has 5 fields, and this has {}", fields.len()))
                .hint("write minute, hour, day of month, month and day of week in one pair of quotes: '30 2 * * *'")),
        }
    }

    fn anacron(period: &str) -> Result<Self> {
        let days = match period {
            "@daily" => 1,
            "@weekly" => 7,
            "@monthly" => MONTH_DAYS,
            "@yearly" | "@annually" => YEAR_DAYS,
            days => days.parse().map_err(|_| {
                Failure::invalid("the period is not a number of days").hint("write a number such as 7, or @monthly")
            })?,
        };
        Ok(Self::Period { days })
    }

    /// The first firing strictly after `after`. None if the clock does not decide it, or for 30 February.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Cron(fields) => fields.next_after(after, zone),
            Self::Timer(timer) => timer.next_after(after, zone),
            Self::Rule(rule) => rule.next_after(after, zone),
            Self::Several(all) => all.iter().filter_map(|one| one.next_after(after, zone)).min(),
            Self::Reboot | Self::Period { .. } | Self::Interval(_) => None,
        }
    }

    /// Whether its firings are all that it has: the clock alone decides them, and no calendar is missing.
    pub fn is_foreseeable(&self) -> bool {
        match self {
            Self::Cron(_) | Self::Timer(_) => true,
            Self::Rule(rule) => rule.is_known(),
            Self::Several(all) => all.iter().all(Self::is_foreseeable),
            Self::Reboot | Self::Period { .. } | Self::Interval(_) => false,
        }
    }

    /// The calendars that it names. While it names any, that part of it has no firings.
    pub fn missing_calendars(&self) -> Vec<String> {
        let mut names = Vec::new();
        match self {
            Self::Several(all) => names.extend(all.iter().flat_map(Self::missing_calendars)),
            Self::Rule(rule) => {
                rule.days.has(&mut |days| {
                    names.extend(if let Days::Calendar(name) = days { Some(name.clone()) } else { None });
                    false
                });
            }
            _ => {}
        }
        names.sort();
        names.dedup();
        names
    }

    /// Fills in the calendars that `find` has the `Calendar.days` of.
    pub fn with_calendars<'a>(self, find: &dyn Fn(&str) -> Option<&'a str>) -> Self {
        match self {
            Self::Several(all) => Self::Several(all.into_iter().map(|one| one.with_calendars(find)).collect()),
            Self::Rule(mut rule) => {
                let (mut left, mut is_changed) = (MOST_CALENDARS, true);
                while std::mem::take(&mut is_changed) {
                    rule.days.fill(&mut |name| {
                        let text = find(name)?;
                        (left, is_changed) = (left.saturating_sub(1), true);
                        let rule = Some(text).filter(|_| left > 0).and_then(|text| reading::rule(text).ok());
                        Some(rule.map_or(Days::Unknown, |rule| rule.days))
                    });
                }
                if rule.days.effort() > MOST_EFFORT {
                    rule.days = Days::Unknown;
                }
                Self::Rule(rule)
            }
            other => other,
        }
    }

    /// Every firing strictly after `after`, in order.
    pub fn firings<'a>(&'a self, after: Timestamp, zone: &'a TimeZone) -> impl Iterator<Item = Timestamp> + 'a {
        std::iter::successors(self.next_after(after, zone), move |last| self.next_after(*last, zone))
    }

    /// The longest time between two runs, for a schedule that has no firings to count on.
    pub fn period(&self) -> Option<Millis> {
        match self {
            Self::Period { days } => Some(Millis::from(*days) * DAY),
            Self::Interval(length) => Some(*length),
            Self::Several(all) => all.iter().filter_map(Self::period).min(),
            Self::Cron(_) | Self::Reboot | Self::Timer(_) | Self::Rule(_) => None,
        }
    }

    /// Such as "at 02:30 on Monday to Friday".
    pub fn words(&self) -> String {
        match self {
            Self::Cron(fields) => fields.words(),
            Self::Timer(timer) => format!("whenever the clock matches {}", timer.spelled),
            Self::Rule(rule) if rule.times.is_empty() => format!("{rule}, at no set time"),
            Self::Rule(rule) => rule.to_string(),
            Self::Several(all) => all.iter().map(Self::words).collect::<Vec<_>>().join("; and "),
            Self::Interval(every) => format!("{} after its last run", length(*every)),
            Self::Reboot => "when the host starts".to_owned(),
            Self::Period { days: 0 } => "whenever anacron runs".to_owned(),
            Self::Period { days: 1 } => "once a day, at no set time".to_owned(),
            Self::Period { days: 7 } => "once a week, at no set time".to_owned(),
            Self::Period { days: MONTH_DAYS } => "once a month, at no set time".to_owned(),
            Self::Period { days: YEAR_DAYS } => "once a year, at no set time".to_owned(),
            Self::Period { days } => format!("once in {days} days, at no set time"),
        }
    }
}

impl crate::findings::Calendar {
    pub fn of(name: &str, days: Days) -> Self {
        Self { name: spelling::escaped(name), days: Rule::at([], days).to_string() }
    }
}

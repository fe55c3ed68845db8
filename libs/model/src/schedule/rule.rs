//! The one form that the schedules of Task Scheduler, SQL Server Agent, AutoSys, Control-M, Oozie and at are put in.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::Days;
use crate::Millis;
use crate::clock::{DAY, SECOND};

/// 29 February falls on a given weekday at least this often.
const LONGEST_WAIT_MONTHS: usize = 41 * 12;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    /// Rising. With none, it is due from the start of each of its days.
    pub times: Vec<Time>,
    pub repeat: Option<Repeat>,
    pub days: Days,
    pub from: Option<DateTime>,
    /// The last time at which it may fire.
    pub until: Option<DateTime>,
    /// In place of the job's.
    pub zone: Option<TimeZone>,
}

/// Firings after each of the rule's own, until its next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeat {
    pub every: Millis,
    /// A firing at its very end counts. None: for ever.
    pub lasting: Option<Millis>,
}

impl Rule {
    /// A long list of evenly spaced times becomes a repetition.
    pub fn at(times: impl IntoIterator<Item = Time>, days: Days) -> Self {
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort_unstable();
        times.dedup();
        let gaps: Vec<_> = times.windows(2).map(|pair| pair[1].duration_since(pair[0]).as_millis() as Millis).collect();
        let is_even = gaps.len() > 3 && gaps.iter().all(|gap| *gap == gaps[0]);
        let repeat = is_even.then(|| Repeat { every: gaps[0], lasting: Some(gaps.iter().sum()) });
        times.truncate(if is_even { 1 } else { times.len() });
        Self { times, repeat, days, ..Self::default() }
    }

    pub fn once(at: DateTime) -> Self {
        Self::at([at.time()], Days::dates([at.date()]))
    }

    /// From `start` to `end` on each of its days. An earlier end lies on the next day.
    pub fn between(start: Time, end: Time, every: Millis, days: Days) -> Self {
        let lasting = (end.duration_since(start).as_millis() as Millis).rem_euclid(DAY);
        Self::at([start], days).repeated(every, Some(lasting - lasting % every.max(SECOND)))
    }

    pub fn repeated(self, every: Millis, lasting: Option<Millis>) -> Self {
        let repeats = every >= SECOND && lasting.is_none_or(|lasting| lasting >= every);
        Self { repeat: repeats.then_some(Repeat { every, lasting }), ..self }
    }

    pub(super) fn is_known(&self) -> bool {
        !self.days.has(&mut |days| matches!(days, Days::Unknown | Days::Calendar(_)))
    }

    pub(super) fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        if !self.is_known() {
            return None;
        }
        let zone = self.zone.as_ref().unwrap_or(zone);
        let now = zone.to_datetime(after);
        let today = self.from.map_or(now, |from| from.max(now)).date();
        let start = self.starts(today, true, zone).find(|start| *start > after);
        let repeated = self.repeat.and_then(|Repeat { every, lasting }| {
            let last = self.starts(now.date(), false, zone).find(|start| *start <= after)?;
            let elapsed = (after.duration_since(last).as_millis() as Millis / every + 1).checked_mul(every)?;
            let next = last.checked_add(SignedDuration::from_millis(elapsed)).ok()?;
            // By the wall clock, so that a day's repetitions fill a day of 23 or 25 hours.
            let lasted = zone.to_datetime(next).duration_since(zone.to_datetime(last)).as_millis() as Millis;
            lasting.is_none_or(|lasting| lasted <= lasting).then_some(next)
        });
        let next = start.into_iter().chain(repeated).min()?;
        self.until.is_none_or(|until| zone.to_datetime(next) <= until).then_some(next)
    }

    /// Its firings without their repetitions, from `day` on or from `day` back. One at a time that the
    /// clock skips comes as much later, and one at a time that comes twice comes the first time.
    fn starts<'a>(&'a self, day: Date, on: bool, zone: &'a TimeZone) -> impl Iterator<Item = Timestamp> + 'a {
        let step = if on { 1 } else { -1 }.months();
        let months = std::iter::successors(Some(day.first_of_month()), move |first| first.checked_add(step).ok());
        let in_force = move |first: &Date| match on {
            true => self.until.is_none_or(|until| *first <= until.date()),
            false => self.from.is_none_or(|from| first.last_of_month() >= from.date()),
        };
        let ordered = move |count: usize| (0..count).map(move |at| if on { at } else { count - 1 - at });
        let dates = months.take(LONGEST_WAIT_MONTHS).take_while(in_force).flat_map(move |first| {
            let bits = self.days.in_month(first);
            let days = ordered(31).filter(move |at| bits >> at & 1 == 1);
            days.filter_map(move |at| Date::new(first.year(), first.month(), at as i8 + 1).ok())
        });
        let times = if self.times.is_empty() { const { &[Time::midnight()] } } else { &self.times[..] };
        (dates.filter(move |date| if on { *date >= day } else { *date <= day }))
            .flat_map(move |date| ordered(times.len()).map(move |at| date.to_datetime(times[at])))
            .filter(|start| self.from.is_none_or(|from| *start >= from))
            .filter_map(|start| zone.to_timestamp(start).ok())
    }
}

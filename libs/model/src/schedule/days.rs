//! Sets of days, however a scheduler describes them. A month's days are the bits of one number.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Days {
    #[default]
    Every,
    /// The scheduler's rule is one that dimout cannot work out.
    Unknown,
    /// Bit 0 is Monday.
    Weekdays(u8),
    /// Bit 0 is January.
    Months(u16),
    /// The first and last day of each stretch.
    Dates(Vec<(Date, Date)>),
    /// Every so many of a unit, the first of which begins on `since`.
    Stride {
        count: u16,
        unit: Unit,
        since: Date,
    },
    Calendar(String),
    /// Of those in each month, these by their place: 1 is the first and -1 the last.
    Nth(Vec<i8>, Box<Days>),
    Not(Box<Days>),
    All(Vec<Days>),
    Any(Vec<Days>),
    /// Each of `days` that is not among `to` gives way to the nearest later, or earlier, one that is.
    Moved {
        days: Box<Days>,
        later: bool,
        to: Box<Days>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Days,
    Weeks,
    Months,
}

impl Days {
    pub fn none() -> Self {
        Self::Every.others()
    }

    /// Its name is kept as one word.
    pub fn calendar(name: &str) -> Self {
        Self::Calendar(super::spelling::escaped(name))
    }

    pub fn weekdays(days: impl IntoIterator<Item = Weekday>) -> Self {
        match days.into_iter().fold(0, |bits, day| bits | 1 << day.to_monday_zero_offset()) {
            0 => Self::none(),
            0x7f => Self::Every,
            bits => Self::Weekdays(bits),
        }
    }

    /// From 1 for January.
    pub fn months(months: impl IntoIterator<Item = i8>) -> Self {
        let months = months.into_iter().filter(|month| (1..=12).contains(month));
        match months.fold(0, |bits, month| bits | 1 << (month - 1)) {
            0 => Self::none(),
            0xfff => Self::Every,
            bits => Self::Months(bits),
        }
    }

    pub fn dates(dates: impl IntoIterator<Item = Date>) -> Self {
        let mut dates: Vec<_> = dates.into_iter().collect();
        dates.sort_unstable();
        dates.dedup();
        let stretches = dates.chunk_by(|a, b| a.tomorrow().is_ok_and(|next| next == *b));
        let stretches: Vec<_> = stretches.map(|stretch| (stretch[0], stretch[stretch.len() - 1])).collect();
        if stretches.is_empty() { Self::none() } else { Self::Dates(stretches) }
    }

    /// Counted from the day, the week (which begins on Sunday) or the month that holds `start`.
    pub fn stride(count: u32, unit: Unit, start: Date) -> Self {
        let since = match unit {
            Unit::Days => start,
            Unit::Weeks => start.saturating_sub(start.weekday().to_sunday_zero_offset().days()),
            Unit::Months => start.first_of_month(),
        };
        match u16::try_from(count) {
            Ok(0 | 1) => Self::Every,
            Ok(count) => Self::Stride { count, unit, since },
            Err(_) => Self::Unknown,
        }
    }

    pub fn nth(self, places: impl IntoIterator<Item = i8>) -> Self {
        let mut places: Vec<_> = places.into_iter().filter(|place| (1..=31).contains(&place.unsigned_abs())).collect();
        places.sort_unstable_by_key(|place| (*place < 0, *place));
        places.dedup();
        if places.is_empty() { Self::none() } else { Self::Nth(places, self.into()) }
    }

    pub fn others(self) -> Self {
        if let Self::Not(days) = self { *days } else { Self::Not(self.into()) }
    }

    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Every, days) | (days, Self::Every) => days,
            (one, other) if one == Self::none() || other == Self::none() => Self::none(),
            (Self::All(mut all), days) => Self::All({
                all.push(days);
                all
            }),
            (one, other) => Self::All(vec![one, other]),
        }
    }

    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Every, _) | (_, Self::Every) => Self::Every,
            (none, days) | (days, none) if none == Self::none() => days,
            (Self::Weekdays(one), Self::Weekdays(other)) => Self::Weekdays(one | other),
            (Self::Nth(one, of), Self::Nth(other, same)) if of == same => of.nth([one, other].concat()),
            (Self::Any(mut any), days) => Self::Any({
                any.push(days);
                any
            }),
            (one, other) => Self::Any(vec![one, other]),
        }
    }

    pub fn any(days: impl IntoIterator<Item = Self>) -> Self {
        days.into_iter().fold(Self::none(), Self::or)
    }

    pub fn moved(self, later: bool, to: Self) -> Self {
        Self::Moved { days: self.into(), later, to: to.into() }
    }

    /// Bit 0 is the first of the month that begins on `first`.
    pub(super) fn in_month(&self, first: Date) -> u32 {
        let length = i32::from(first.days_in_month());
        let those = |holds: &dyn Fn(i32) -> bool| (0..length).fold(0, |bits, at| bits | u32::from(holds(at)) << at);
        let whole = u32::MAX >> (32 - length);
        let index = |date: &Date| (date.duration_since(first).as_hours() / 24) as i32;
        match self {
            Self::Every => whole,
            Self::Unknown | Self::Calendar(_) => 0,
            Self::Weekdays(bits) => {
                let start = i32::from(first.weekday().to_monday_zero_offset());
                those(&|at| bits >> ((start + at) % 7) & 1 == 1)
            }
            Self::Months(bits) => whole * u32::from(bits >> (first.month() - 1) & 1),
            Self::Dates(stretches) => {
                let last = first.last_of_month();
                let here = stretches.iter().filter(|(from, to)| *from <= last && first <= *to);
                here.map(|(from, to)| (index(from), index(to)))
                    .fold(0, |bits, (from, to)| bits | those(&|at| (from..=to).contains(&at)))
            }
            Self::Stride { count, unit: Unit::Months, since } => {
                let months = i32::from(first.year() - since.year()) * 12 + i32::from(first.month() - since.month());
                whole * u32::from(months % i32::from(*count) == 0)
            }
            Self::Stride { count, unit, since } => {
                let (start, days) = (index(since), if *unit == Unit::Weeks { 7 } else { 1 });
                those(&|at| (at - start).div_euclid(days) % i32::from(*count) == 0)
            }
            Self::Nth(places, days) => {
                let bits = days.in_month(first);
                let count = bits.count_ones() as i8;
                let place = |at: i32| (bits << (31 - at)).count_ones() as i8;
                bits & those(&|at| places.contains(&place(at)) || places.contains(&(place(at) - count - 1)))
            }
            Self::Not(days) => whole & !days.in_month(first),
            Self::All(all) => all.iter().fold(whole, |bits, days| bits & days.in_month(first)),
            Self::Any(any) => any.iter().fold(0, |bits, days| bits | days.in_month(first)),
            Self::Moved { days, later, to } => {
                // A day may move across the month's edge, so the month that it comes from is laid beside this one.
                let other = first.saturating_add(if *later { -1 } else { 1 }.months());
                let (low, high) = if *later { (other, first) } else { (first, other) };
                let both =
                    |of: &Self| u64::from(of.in_month(low)) | u64::from(of.in_month(high)) << low.days_in_month();
                let (days, to) = (both(days), both(to));
                let landing = |at: u32| match later {
                    true => Some(to >> at).filter(|rest| *rest != 0).map(|rest| at + rest.trailing_zeros()),
                    false => (to & u64::MAX >> (63 - at)).checked_ilog2(),
                };
                let landed = (0..62).filter(|at| days >> at & 1 == 1).filter_map(landing);
                let landed = landed.fold(0_u64, |bits, at| bits | 1 << at);
                (if *later { landed >> low.days_in_month() } else { landed }) as u32 & whole
            }
        }
    }

    pub(super) fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Nth(_, days) | Self::Not(days) => vec![days],
            Self::All(parts) | Self::Any(parts) => parts.iter().collect(),
            Self::Moved { days, to, .. } => vec![days, to],
            _ => Vec::new(),
        }
    }

    /// Whether `holds` for it or any part of it.
    pub(super) fn has(&self, holds: &mut impl FnMut(&Self) -> bool) -> bool {
        holds(self) || self.parts().into_iter().any(|part| part.has(holds))
    }

    /// How many sets one month's days are worked out from.
    pub(super) fn effort(&self) -> usize {
        let parts = self.parts().into_iter().map(Self::effort).fold(1, usize::saturating_add);
        parts.saturating_mul(if matches!(self, Self::Moved { .. }) { 2 } else { 1 })
    }

    /// Puts its days in the place of each calendar that `find` knows.
    pub(super) fn fill(&mut self, find: &mut dyn FnMut(&str) -> Option<Self>) {
        match self {
            Self::Calendar(name) => {
                if let Some(days) = find(name) {
                    *self = days;
                }
            }
            Self::Nth(_, days) | Self::Not(days) => days.fill(find),
            Self::All(parts) | Self::Any(parts) => parts.iter_mut().for_each(|part| part.fill(find)),
            Self::Moved { days, to, .. } => [days, to].into_iter().for_each(|part| part.fill(find)),
            _ => {}
        }
    }
}

//! One part of a systemd calendar event, such as `1,15`, `7..23` or `0/15`.

use std::ops::RangeInclusive;

pub const MICROSECONDS: i64 = 1_000_000;
/// As many as systemd takes.
const MOST_ITEMS: usize = 240;

/// First, last and step. A step with no last value goes on past the part's range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Series(Vec<(i64, i64, i64)>);

struct Item {
    first: i64,
    last: Option<i64>,
    step: Option<i64>,
}

impl Series {
    pub fn whole(text: &str, range: RangeInclusive<i64>) -> Option<Self> {
        Self::of(text, range, 1, |value| value)
    }

    pub fn seconds(text: &str) -> Option<Self> {
        Self::of(text, 0..=60 * MICROSECONDS - 1, MICROSECONDS, |value| value)
    }

    pub fn years(text: &str, range: RangeInclusive<i64>) -> Option<Self> {
        Self::of(text, range, 1, |year| match year {
            ..70 => year + 2000,
            70..100 => year + 1900,
            _ => year,
        })
    }

    /// Days from the month's end, as negative numbers. Steps go towards the end.
    pub fn backwards(text: &str) -> Option<Self> {
        let item = |Item { first, last, step }: Item| {
            let (from, to) = last.map_or((-first, if step.is_some() { -1 } else { -first }), |last| (-last, -first));
            let steps = step.is_none_or(|step| from + step <= to);
            (from >= -28 && to <= -1 && steps).then_some((from, end(last, step, to), step.unwrap_or(1)))
        };
        items(text, 1, |value| value)?.into_iter().map(item).collect::<Option<_>>().map(Self)
    }

    fn of(text: &str, range: RangeInclusive<i64>, unit: i64, widened: fn(i64) -> i64) -> Option<Self> {
        if text == "*" {
            return Some(Self(vec![(*range.start(), *range.end(), unit)]));
        }
        let item = |Item { first, last, step }| {
            let to = last.unwrap_or(if step.is_some() { *range.end() } else { first });
            let steps = step.is_none_or(|step| first + step <= to);
            (range.contains(&first) && range.contains(&to) && steps).then_some((
                first,
                end(last, step, to),
                step.unwrap_or(1),
            ))
        };
        items(text, unit, widened)?.into_iter().map(item).collect::<Option<_>>().map(Self)
    }

    pub fn first_from(&self, value: i64) -> Option<i64> {
        let next = |&(first, last, step): &(i64, i64, i64)| {
            Some(first + ((value - first).max(0) + step - 1) / step * step).filter(|next| *next <= last)
        };
        self.0.iter().filter_map(next).min()
    }
}

fn end(last: Option<i64>, step: Option<i64>, to: i64) -> i64 {
    if last.is_none() && step.is_some() { i64::MAX } else { to }
}

/// A range is cut back to its last step, and one with no room for a step is its first value alone.
fn items(text: &str, unit: i64, widened: fn(i64) -> i64) -> Option<Vec<Item>> {
    let item = |text: &str| {
        let (range, step) = text.split_once('/').map_or((text, None), |(range, step)| (range, Some(step)));
        let step = step.map_or(Some(None), |step| number(step, unit).filter(|step| *step > 0).map(Some))?;
        let Some((first, last)) = range.split_once("..") else {
            return Some(Item { first: widened(number(range, unit)?), last: None, step });
        };
        let (first, last) = (widened(number(first, unit)?), widened(number(last, unit)?));
        let is_too_short = unit > 1 && step.is_none() && first + unit > last;
        let step = step.unwrap_or(unit);
        match (last - first) / step {
            _ if last < first || is_too_short => None,
            0 => Some(Item { first, last: None, step: None }),
            steps => Some(Item { first, last: Some(first + steps * step), step: Some(step) }),
        }
    };
    text.split(',').map(item).collect::<Option<Vec<_>>>().filter(|items| items.len() <= MOST_ITEMS)
}

/// Only seconds have fractions.
fn number(text: &str, unit: i64) -> Option<i64> {
    let is_plain = text.starts_with(|c: char| c.is_ascii_digit())
        && text.ends_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || c == '.' && unit > 1);
    let value = text.parse::<f64>().ok().filter(|_| is_plain)? * unit as f64;
    (value <= f64::from(i32::MAX)).then_some(value.round() as i64)
}

//! AutoSys's standard calendars, which list dates, and its extended ones, which have rules.

use std::sync::LazyLock;

use dimout_model::schedule::{Days, Schedule};
use regex::Regex;

use super::jil::Statement;
use crate::dates::{self, Order};
use crate::schedulers::building::{month, weekday};

/// None if a date cannot be read.
pub fn standard(calendar: &Statement) -> Option<Days> {
    // AutoSys writes the month first unless it is set up otherwise, which only a day past the 12th shows.
    let order = calendar.rows.iter().find_map(|row| dates::order_of(row)).unwrap_or(Order::MonthFirst);
    let dates = calendar.rows.iter().map(|row| dates::parse(row, Some(order)).ok().map(|moment| moment.civil.date()));
    dates.collect::<Option<Vec<_>>>().map(Days::dates)
}

/// None if it has cycles, an adjustment, or a keyword that is not known.
pub fn extended(calendar: &Statement) -> Option<Days> {
    let marks = calendar.get("workday");
    let week = match marks.len() == 7 && !marks.contains(',') {
        true => (marks.bytes().zip(0..).filter(|(mark, _)| *mark != b'.'))
            .filter_map(|(_, day)| jiff::civil::Weekday::from_monday_zero_offset(day).ok())
            .collect(),
        false => calendar.list("workday").filter_map(weekday).collect::<Vec<_>>(),
    };
    let week = if week.is_empty() { Days::Weekdays(0b1_1111) } else { Days::weekdays(week) };
    let holidays = Some(calendar.get("holcal")).filter(|name| !name.is_empty()).map(Days::calendar);
    let working = week.clone().and(holidays.clone().map_or(Days::Every, Days::others));
    let mut days =
        condition(calendar.get("condition"), &working).filter(|_| matches!(calendar.get("adjust"), "" | "0"))?;
    let rules = [("non_workday", Some(week.others()), "S"), ("holiday", holidays, "")];
    for (name, off, default) in rules.into_iter().filter_map(|(name, off, default)| Some((name, off?, default))) {
        let (clashing, rest) = (days.clone().and(off.clone()), days.clone().and(off.clone().others()));
        days = match &*Some(calendar.get(name)).filter(|it| !it.is_empty()).unwrap_or(default).to_uppercase() {
            "" => rest,
            "S" => days,
            "O" => clashing,
            "N" => days.moved(true, off.others()),
            way @ ("W" | "P") => rest.or(clashing.moved(way == "W", working.clone())),
            _ => return None,
        };
    }
    Some(days)
}

/// Its operators are those of dimout's own spelling, so only the keywords are translated.
fn condition(text: &str, working: &Days) -> Option<Days> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w#]+|\S").expect("a fixed pattern"));
    let text = if text.is_empty() { "DAILY".to_owned() } else { text.to_uppercase() };
    let words = TOKEN.find_iter(&text).map(|token| match token.as_str() {
        "&" | "AND" => Some("and".to_owned()),
        "|" | "," | "OR" => Some("or".to_owned()),
        "!" | "NOT" => Some("not".to_owned()),
        "(" | "{" => Some("(".to_owned()),
        ")" | "}" => Some(")".to_owned()),
        word => match word.strip_prefix('X') {
            Some(excluded) => keyword(excluded, working).map(Days::others),
            None => keyword(word, working),
        }
        .map(|days| format!("({days})")),
    });
    match Schedule::parse(&format!("on {}", words.collect::<Option<Vec<_>>>()?.join(" "))) {
        Ok(Schedule::Rule(rule)) => Some(rule.days),
        _ => None,
    }
}

fn keyword(word: &str, working: &Days) -> Option<Days> {
    static COUNTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(MNTHD|WORKD|[A-Z]{3})([#MX])(\d+|L)$").expect("a fixed pattern"));
    let kind = |name: &str| match name {
        "" | "DAILY" | "MNTHD" => Some(Days::Every),
        "WORK" | "WORKD" | "WORKDAYS" => Some(working.clone()),
        "WEEK" | "WEEKDAYS" => Some(Days::Weekdays(0b1_1111)),
        _ => weekday(name).map(|day| Days::weekdays([day])).or_else(|| month(name).map(|month| Days::months([month]))),
    };
    if let Some(found) = COUNTED.captures(word) {
        let place: i8 = if &found[3] == "L" { -1 } else { found[3].parse().ok()? };
        let days = kind(&found[1])?.nth([if &found[2] == "M" { -place.abs() } else { place }]);
        return Some(if &found[2] == "X" { days.others() } else { days });
    }
    match word.split_at_checked(3) {
        Some(("FOM", of)) => Some(kind(of)?.nth([1])),
        Some(("EOM", of)) => Some(kind(of)?.nth([-1])),
        _ => kind(word),
    }
}

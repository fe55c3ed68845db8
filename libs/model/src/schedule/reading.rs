//! Reads a [`Rule`] as `spelling` writes it.

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::fmt::temporal::DateTimeParser;

use super::field::{MONTH, WEEKDAY};
use super::spelling::END_OF_DAY;
use super::{Days, MOST_EFFORT, Rule, Unit};
use crate::{Failure, Result, duration};

const DEEPEST: usize = 24;

struct Words<'a> {
    rest: &'a [&'a str],
    depth: usize,
}

pub fn rule(text: &str) -> Result<Rule> {
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    let all: Vec<_> = spaced.split_whitespace().collect();
    let mut words = Words { rest: &all, depth: 0 };
    let rule = words.rule().filter(|_| words.rest.is_empty()).ok_or_else(|| {
        Failure::invalid(format!("the schedule cannot be read at or after word {}", all.len() - words.rest.len()))
            .hint("write it like 'at 06:30 on Mon-Fri' or 'at 18:00 on last day'; see docs/schedulers.md")
    })?;
    if rule.days.effort() > MOST_EFFORT {
        return Err(Failure::refused("the schedule has too many parts").hint("list its dates instead"));
    }
    Ok(rule)
}

impl<'a> Words<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().copied()
    }

    /// Passes `phrase` if it comes next.
    fn take(&mut self, phrase: &str) -> bool {
        let count = phrase.split(' ').count();
        let found = self.rest.get(..count).is_some_and(|next| next.join(" ").eq_ignore_ascii_case(phrase));
        self.rest = &self.rest[if found { count } else { 0 }..];
        found
    }

    fn rule(&mut self) -> Option<Rule> {
        let mut rule = Rule::default();
        if self.take("at") {
            for time in self.next()?.split(',') {
                let hours = if time.starts_with("*:") { 0..24 } else { 0..1 };
                for hour in hours {
                    rule.times.push(format!("{:0>5}", time.replace('*', &format!("{hour:02}"))).parse().ok()?);
                }
            }
            rule.times.sort_unstable();
            rule.times.dedup();
        }
        if self.take("and every") {
            let every = duration::parse(self.next()?).ok()?;
            let lasting = if self.take("for") { Some(duration::parse(self.next()?).ok()?) } else { None };
            rule = rule.repeated(every, lasting);
        }
        if self.take("on") {
            rule.days = self.days()?;
        }
        if self.take("from") {
            rule.from = Some(self.moment(Time::midnight())?);
        }
        if self.take("until") {
            rule.until = Some(self.moment(END_OF_DAY)?);
        }
        if self.take("in") {
            rule.zone = Some(DateTimeParser::new().parse_time_zone(self.next()?).ok()?);
        }
        Some(rule)
    }

    fn moment(&mut self, understood: Time) -> Option<DateTime> {
        let word = self.next()?;
        if word.contains(':') { word.parse().ok() } else { Some(word.parse::<Date>().ok()?.to_datetime(understood)) }
    }

    /// `and` binds more tightly than `or`.
    fn days(&mut self) -> Option<Days> {
        let mut any = Days::none();
        loop {
            let mut all = self.moved()?;
            while self.take("and") {
                all = all.and(self.moved()?);
            }
            any = any.or(all);
            if !self.take("or") {
                return Some(any);
            }
        }
    }

    fn moved(&mut self) -> Option<Days> {
        let days = self.one()?;
        let later = self.take("moved to next");
        Some(if later || self.take("moved to previous") { days.moved(later, self.one()?) } else { days })
    }

    fn one(&mut self) -> Option<Days> {
        self.depth += 1;
        let days = (self.depth <= DEEPEST).then(|| self.unguarded()).flatten();
        self.depth -= 1;
        days
    }

    fn unguarded(&mut self) -> Option<Days> {
        let word = self.next()?.to_ascii_lowercase();
        match &*word {
            "(" => self.days().filter(|_| self.take(")")),
            "day" => Some(Days::Every),
            "every" if self.take("day") => Some(Days::Every),
            "no" if self.take("day") => Some(Days::none()),
            "unknown" if self.take("days") => Some(Days::Unknown),
            "not" => Some(self.one()?.others()),
            "calendar" => Some(Days::Calendar(self.next()?.to_owned())),
            "every" => {
                let count = self.next()?.parse().ok().filter(|count| *count > 0)?;
                let unit = [Unit::Days, Unit::Weeks, Unit::Months].into_iter().find(|unit| self.take(unit.word()))?;
                self.take("since").then_some(())?;
                Some(Days::Stride { count, unit, since: self.next()?.parse().ok()? })
            }
            _ => match word.split(',').map(place).collect::<Option<Vec<_>>>() {
                Some(places) => Some(self.one()?.nth(places)),
                None => listed(&word),
            },
        }
    }
}

fn place(word: &str) -> Option<i8> {
    let (word, sign) = word.strip_suffix("-last").map_or((word, 1), |word| (word, -1));
    let number = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)?.parse().ok());
    if word == "last" { Some(-1) } else { number.filter(|number| (1..=31).contains(number)).map(|at: i8| at * sign) }
}

fn listed(word: &str) -> Option<Days> {
    let stretch = |item: &str| {
        let (from, to) = item.split_once("..").unwrap_or((item, item));
        Some((from.parse().ok()?, to.parse().ok()?))
    };
    if word.starts_with(|c: char| c.is_ascii_digit()) {
        return word.split(',').map(stretch).collect::<Option<_>>().map(Days::Dates);
    }
    let weekday = |day| Weekday::from_sunday_zero_offset(day).ok();
    let weekdays = WEEKDAY.parse(word).map(|field| Days::weekdays(field.values().into_iter().filter_map(weekday)));
    weekdays.or_else(|_| MONTH.parse(word).map(|field| Days::months(field.values()))).ok()
}

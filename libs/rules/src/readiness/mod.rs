//! Whether a job is ready to cut over: seven weighted items, the month end and the deadline. Any open one blocks.

pub mod moving;
mod parallel;
#[cfg(test)]
mod tests;

pub use parallel::{Compared, Pair, Parallel, Replacement};

use std::{fmt, str::FromStr};

use dimout_model::clock::HOUR;
use dimout_model::{Failure, Millis, Result, duration};
use jiff::civil::Date;

use crate::lifecycle::words;

const LONGEST_RESTART: Millis = HOUR;

words!(Item, "an item of readiness" {
    Differences = "differences",
    Reasons = "reasons",
    Green = "green",
    Told = "told",
    Restart = "restart",
    Rehearsed = "rehearsed",
    Owner = "owner",
    MonthEnd = "month-end",
    Deadline = "deadline",
});

impl Item {
    pub fn weight(self) -> u32 {
        match self {
            Self::Differences | Self::Reasons | Self::Restart | Self::Rehearsed => 3,
            Self::Green | Self::Told => 2,
            Self::Owner => 1,
            Self::MonthEnd | Self::Deadline => 0,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Differences => "in the last 14 days, only differences of accepted kinds",
            Self::Reasons => "each accepted difference has a written reason",
            Self::Green => "the replacement has run green for 14 days in a row",
            Self::Told => "the consumers have been told, with a date",
            Self::Restart => "the old job can be restarted within an hour",
            Self::Rehearsed => "a rollback has been rehearsed",
            Self::Owner => "the owner, or the lack of one, is recorded",
            Self::MonthEnd => "the parallel run has crossed a month end",
            Self::Deadline => "the replacement meets the old job's deadline",
        }
    }
}

/// What the evidence says of one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub evidence: String,
    /// What to do about an open item. None: it is met.
    pub next: Option<&'static str>,
}

impl Finding {
    fn met(evidence: impl Into<String>) -> Self {
        Self { evidence: evidence.into(), next: None }
    }

    fn open(evidence: impl Into<String>, next: &'static str) -> Self {
        Self { evidence: evidence.into(), next: Some(next) }
    }

    pub fn is_met(&self) -> bool {
        self.next.is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub parallel: Parallel,
    pub told: Option<Told>,
    pub rollback: Rollback,
    /// "none" is the recorded lack of one.
    pub owner: Option<String>,
}

/// All that was said of the latest date.
#[derive(Clone, Debug)]
pub struct Told {
    pub on: Date,
    pub consumers: usize,
    /// Those whom nothing has reached.
    pub untold: Vec<String>,
    pub delivered: bool,
    /// Where and when, on a person's word.
    pub announced: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Rollback {
    /// None: there is no runbook.
    pub claimed: Option<Millis>,
    /// The way back as it was last timed, whether or not that rehearsal passed.
    pub measured: Option<Millis>,
    pub passed: Option<Date>,
    /// Why that pass does not count.
    pub stale: Vec<String>,
}

impl Evidence {
    pub fn judge(&self, item: Item) -> Finding {
        match item {
            Item::Differences => self.parallel.differences(),
            Item::Reasons => self.parallel.reasons(),
            Item::Green => self.parallel.green(),
            Item::MonthEnd => self.parallel.month_end(),
            Item::Deadline => self.parallel.deadline(),
            Item::Told => self.told(),
            Item::Restart => self.rollback.restart(),
            Item::Rehearsed => self.rollback.rehearsed(),
            Item::Owner => match self.owner.as_deref() {
                Some("none") => Finding::met("it is recorded that it has no owner"),
                Some(owner) => Finding::met(format!("its owner is {owner}")),
                None => Finding::open("nobody has said who owns it", "`dimout set JOB owner=NAME`, or `owner=none`"),
            },
        }
    }

    fn told(&self) -> Finding {
        let Some(Told { on, consumers, untold, delivered, announced }) = &self.told else {
            let next =
                "`dimout tell JOB --on DATE` sends a notice; add `--announced \"where and when\"` to record your own";
            return Finding::open("nobody has been told", next);
        };
        let next = "give them addresses in the contacts setting and run dimout tell again, \
                    or tell them yourself and add --announced";
        match announced {
            _ if !untold.is_empty() => Finding::open(format!("word of {on} has not reached {}", some(untold)), next),
            Some(how) => Finding::met(format!("the move on {on} was announced, on a person's word: {how}")),
            None if *delivered => {
                Finding::met(format!("a notice of the move on {on} was delivered; known consumers: {consumers}"))
            }
            None => Finding::open(format!("the notice of {on} has not been delivered"), next),
        }
    }
}

const WRITE_RUNBOOK: &str = "write a runbook with `dimout rehearsal draft JOB`, and run it with `dimout rehearsal run`";

impl Rollback {
    fn restart(&self) -> Finding {
        let (length, evidence) = match (self.measured, self.claimed) {
            (Some(length), _) => (length, format!("measured: the way back took {}", duration::words(length))),
            (None, Some(length)) => (length, format!("claimed, not measured: {}", duration::words(length))),
            (None, None) => return Finding::open("no runbook covers it", WRITE_RUNBOOK),
        };
        let next = "shorten the way back, as by keeping the old job running, and rehearse it";
        if length <= LONGEST_RESTART { Finding::met(evidence) } else { Finding::open(evidence, next) }
    }

    fn rehearsed(&self) -> Finding {
        let rehearse = "`dimout rehearsal run RUNBOOK.toml`";
        match self.passed {
            Some(day) if self.stale.is_empty() => Finding::met(format!("a rehearsal passed on {day}")),
            Some(day) => {
                Finding::open(format!("the pass of {day} does not count: {}", self.stale.join("; ")), rehearse)
            }
            None if self.claimed.is_none() => Finding::open("no runbook covers it", WRITE_RUNBOOK),
            None => Finding::open("no rehearsal has passed", rehearse),
        }
    }
}

/// The first few, and how many more there are.
pub fn some(names: &[String]) -> String {
    const SHOWN: usize = 5;
    let more = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    format!("{}{more}", names[..names.len().min(SHOWN)].join(", "))
}

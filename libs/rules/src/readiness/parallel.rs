//! The items that the parallel run answers.

use jiff::{ToSpan, civil::Date};

use super::{Finding, some};
use crate::shadow::periods::{Outcome, Period};

const DAYS: i32 = 14;
/// However long ago they were, so that a monthly job is judged on more than one run.
const LEAST_PERIODS: usize = 2;

const START: &str = "`dimout shadow start JOB --key COLUMN --replacement NAME`";
const GO_ON: &str = "keep both running and comparing; `dimout shadow show JOB` lists the periods";

#[derive(Clone, Debug, Default)]
pub struct Parallel {
    pub today: Date,
    /// Those that have not been stopped.
    pub pairs: Vec<Pair>,
    /// Entries of the ledger that are accepted, and those of them that have no reason.
    pub accepted: usize,
    pub without_reason: usize,
    pub crossed_month_end: bool,
    /// When the old job's output is due, in words.
    pub deadline: Option<String>,
    pub replacement: Replacement,
}

/// An old output and its new one.
#[derive(Clone, Debug)]
pub struct Pair {
    pub first_day: Date,
    /// Oldest first, without those that are still waited for.
    pub periods: Vec<Compared>,
}

#[derive(Clone, Copy, Debug)]
pub struct Compared {
    pub period: Period,
    pub outcome: Outcome,
    /// It has a difference that is not accepted.
    pub unsettled: bool,
}

/// The replacement's runs from [`Parallel::since`] on.
#[derive(Clone, Debug, Default)]
pub struct Replacement {
    pub runs: usize,
    pub faults: Vec<String>,
    pub in_time: usize,
    pub too_late: Vec<String>,
}

impl Pair {
    /// The last day that has been judged.
    fn through(&self, today: Date) -> Option<Date> {
        self.periods.last().map(|last| last.period.last.min(today))
    }

    fn recent(&self, today: Date) -> &[Compared] {
        let before = self.through(today).unwrap_or(today).saturating_sub(DAYS.days());
        let first = self.periods.partition_point(|one| one.period.last <= before);
        &self.periods[first.min(self.periods.len().saturating_sub(LEAST_PERIODS))..]
    }

    fn too_short(&self, today: Date) -> Option<String> {
        let days = self.through(today).map_or(0, |through| (through - self.first_day).get_days() + 1);
        if days < DAYS {
            return Some(format!("only {} of {DAYS} days have been judged", days.max(0)));
        }
        (self.periods.len() < LEAST_PERIODS).then(|| "only one period has been due, and two are needed".to_owned())
    }
}

impl Parallel {
    /// The first day that counts.
    pub fn since(&self) -> Date {
        // A month that is made of days reaches back no further than they do.
        let of_pair = |pair: &Pair| {
            let recent = pair.recent(self.today);
            recent.iter().find(|one| !one.period.is_month).or(recent.first()).map(|one| one.period.first())
        };
        self.pairs.iter().filter_map(of_pair).fold(self.today.saturating_sub((DAYS - 1).days()), Date::min)
    }

    fn recent(&self) -> impl Iterator<Item = &Compared> {
        self.pairs.iter().flat_map(|pair| pair.recent(self.today))
    }

    /// Such as `2027-03-05 (missed)`, newest first.
    fn those(&self, fits: impl Fn(&Compared) -> bool) -> Option<String> {
        let mut found: Vec<_> = self.recent().filter(|one| fits(one)).map(|one| (one.period, one.outcome)).collect();
        found.sort_unstable_by(|a, b| b.cmp(a));
        let found: Vec<_> = found.iter().map(|(period, outcome)| format!("{period} ({outcome})")).collect();
        (!found.is_empty()).then(|| some(&found))
    }

    fn too_short(&self) -> Option<Finding> {
        if self.pairs.is_empty() {
            return Some(Finding::open("no shadow run is under way", START));
        }
        self.pairs.iter().find_map(|pair| pair.too_short(self.today)).map(|why| Finding::open(why, GO_ON))
    }

    pub(super) fn differences(&self) -> Finding {
        if let Some(periods) = self.those(|one| one.unsettled) {
            let next = "`dimout ledger JOB` lists them: mend the replacement, or explain and decide them";
            return Finding::open(format!("differences that are not accepted: {periods}"), next);
        }
        if let Some(periods) = self.those(|one| !one.outcome.was_compared()) {
            let next = "compare them, if both outputs are kept: `dimout reconcile --record JOB --period DATE`";
            return Finding::open(format!("due, and not compared: {periods}"), next);
        }
        let evidence =
            format!("{} periods were compared, with nothing but accepted differences", self.recent().count());
        self.too_short().unwrap_or(Finding::met(evidence))
    }

    pub(super) fn reasons(&self) -> Finding {
        let has_compared = self.pairs.iter().flat_map(|pair| &pair.periods).any(|one| one.outcome.was_compared());
        match (self.accepted, self.without_reason) {
            _ if !has_compared => {
                Finding::open("nothing has been compared", if self.pairs.is_empty() { START } else { GO_ON })
            }
            (0, _) => Finding::met("no difference has been accepted"),
            (all, 0) => Finding::met(format!("accepted entries of the ledger: {all}, each with a reason")),
            (all, bare) => Finding::open(format!("{bare} of {all} have no reason"), "`dimout ledger JOB` lists them"),
        }
    }

    pub(super) fn green(&self) -> Finding {
        if let Some(periods) = self.those(|one| !matches!(one.outcome, Outcome::Equal | Outcome::Differs)) {
            return Finding::open(format!("not green: {periods}"), GO_ON);
        }
        if !self.replacement.faults.is_empty() {
            let next = "mend the replacement; the 14 days count from its last fault";
            return Finding::open(some(&self.replacement.faults), next);
        }
        let runs = match self.replacement.runs {
            0 => "its runs are not seen, so this rests on its output".to_owned(),
            runs => format!("runs seen: {runs}, and none failed"),
        };
        let evidence = format!("its output was there in time for {} periods; {runs}", self.recent().count());
        self.too_short().unwrap_or(Finding::met(evidence))
    }

    pub(super) fn month_end(&self) -> Finding {
        match self.crossed_month_end {
            true => Finding::met("a period that holds a month's last day was compared"),
            false if self.pairs.is_empty() => Finding::open("no shadow run is under way", START),
            false => Finding::open("no month's last day has been compared", GO_ON),
        }
    }

    pub(super) fn deadline(&self) -> Finding {
        let Replacement { in_time, too_late, .. } = &self.replacement;
        match &self.deadline {
            None => Finding::met("no deadline for its output is recorded, so none was checked"),
            Some(deadline) if !too_late.is_empty() => Finding::open(
                format!("the deadline ({deadline}) was missed on {}", some(too_late)),
                "start the replacement earlier or make it faster, or agree on another deadline",
            ),
            Some(deadline) if *in_time == 0 => Finding::open(
                format!("no run of the replacement was seen to end, so the deadline ({deadline}) is not checked"),
                "send its OpenLineage events, or run it under dimout run",
            ),
            Some(deadline) => Finding::met(format!("runs that met the deadline ({deadline}): all {in_time}")),
        }
    }
}

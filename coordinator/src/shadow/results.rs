//! What each period came to, and the shadow run as a whole.

use dimout_model::Result;
use dimout_proto::shadow::{Entry, ListRequest, PeriodResult, ShadowRun, ShowRequest, Summaries, Summary};
use dimout_rules::shadow::ledger::State;
use dimout_rules::shadow::periods::{Outcome, Period, between};
use jiff::{ToSpan, civil::Date};

use super::{Pair, Shadow, finishes, hazards, load, named, shadowed_jobs};
use crate::access::{Caller, Role};
use crate::inventory::jobs;
use crate::store::{Db, Pick};
use crate::{App, known};

pub async fn show(app: &App, caller: &Caller, request: ShowRequest) -> Result<ShadowRun> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    named(db, &request.job, app.clock.now()).await?.reply(db).await
}

pub async fn list(app: &App, caller: &Caller, _: ListRequest) -> Result<Summaries> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let mut runs = Vec::new();
    for job in shadowed_jobs(db).await? {
        let shadow = load(db, job, app.clock.now()).await?;
        runs.push(shadow.results(&shadow.ledger(db).await?.entries).0);
    }
    Ok(Summaries { runs })
}

fn is_unsettled(entry: &Entry) -> bool {
    !entry.state.parse().is_ok_and(State::is_settled)
}

/// The next day on which the pair is compared: a month may end at a weekend.
fn day_after(pair: &Pair, period: Period) -> Date {
    let [first, last] = [1, 3].map(|days: i32| period.last.saturating_add(days.days()));
    between(&pair.every, first, last).into_iter().find(|it| !it.is_month).map_or(first, |day| day.last)
}

impl Shadow {
    pub async fn reply(&self, db: &mut Db) -> Result<ShadowRun> {
        let (summary, periods) = self.results(&self.ledger(db).await?.entries);
        let replacement = self.replacement(db).await?;
        let both: Pick = replacement.into_iter().chain([self.life.id]).collect();
        let runs = jobs::runs::load(db, &both, self.now).await?;
        Ok(ShadowRun {
            summary: Some(summary),
            terms: self.versions.clone(),
            periods,
            hazards: hazards::of(db, self.life.id, replacement).await?,
            finishes: replacement.map_or_else(Vec::new, |new| finishes::of(self, runs.of(self.life.id), runs.of(new))),
        })
    }

    fn results(&self, entries: &[Entry]) -> (Summary, Vec<PeriodResult>) {
        let mut all: Vec<_> =
            self.pairs.iter().flat_map(|pair| self.periods_of(pair).into_iter().map(move |it| (it, pair))).collect();
        all.sort_by_key(|(period, _)| std::cmp::Reverse(*period));
        let results: Vec<_> = all.iter().map(|(period, pair)| self.result(pair, *period, entries)).collect();
        let crossed = |pair: &Pair| {
            let ends_month = |period: &Period| period.last.month() != day_after(pair, *period).month();
            self.periods_of(pair).into_iter().filter(ends_month).any(|it| self.outcome(pair, it, &[]).was_compared())
        };
        let summary = Summary {
            job: self.life.name.clone(),
            job_id: self.life.id.to_string(),
            replacement: self.life.replacement.clone(),
            periods: results.iter().filter(|result| result.outcome != Outcome::Waiting.word()).count() as u32,
            passed: results.iter().filter(|result| result.passed).count() as u32,
            unsettled: entries.iter().filter(|entry| is_unsettled(entry)).count() as u32,
            crossed_month_end: self.pairs.iter().any(crossed),
        };
        (summary, results)
    }

    /// `entries` are the period's own that are not gone.
    pub(super) fn outcome(&self, pair: &Pair, period: Period, entries: &[&Entry]) -> Outcome {
        let is_due = self.now >= self.due(pair, period);
        match self.attempt(pair, period).map(|attempt| &attempt.comparison) {
            None if is_due => Outcome::Missed,
            None => Outcome::Waiting,
            Some(comparison) if !comparison.failed.is_empty() => Outcome::Failed,
            Some(comparison) if !comparison.missing.is_empty() => Outcome::Missing,
            Some(comparison) if !comparison.late.is_empty() => Outcome::Late,
            Some(_) if entries.is_empty() => Outcome::Equal,
            Some(_) => Outcome::Differs,
        }
    }

    pub(super) fn result(&self, pair: &Pair, period: Period, entries: &[Entry]) -> PeriodResult {
        let (name, attempt) = (period.to_string(), self.attempt(pair, period));
        let is_own = |entry: &&Entry| entry.period == name && entry.pair == pair.terms.pair;
        let entries: Vec<_> = entries.iter().filter(is_own).filter(|entry| entry.state != State::Gone.word()).collect();
        let (outcome, comparison) = (self.outcome(pair, period, &entries), attempt.map(|attempt| &attempt.comparison));
        PeriodResult {
            pair: pair.terms.pair.clone(),
            due: Some(self.due(pair, period).into()),
            outcome: outcome.to_string(),
            passed: matches!(outcome, Outcome::Equal | Outcome::Differs) && !entries.iter().any(|it| is_unsettled(it)),
            cause: comparison.and_then(|it| [&it.failed, &it.missing, &it.late].into_iter().cloned().find_map(known)),
            at: attempt.map(|attempt| attempt.at.into()),
            by: attempt.map(|attempt| attempt.who.clone()),
            attempts: attempt.map_or(0, |attempt| attempt.count),
            counts: comparison.and_then(|comparison| comparison.counts),
            compared: comparison.map(|comparison| comparison.compared.clone()).unwrap_or_default(),
            period: name,
        }
    }
}

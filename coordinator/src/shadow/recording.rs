//! What one comparison is to do, and keeping what came of it.

use dimout_model::clock::timestamp;
use dimout_model::{Code, Failure, Result};
use dimout_proto::shadow::{Comparison, Pattern, PeriodResult, PrepareRequest, Source, Task};
use dimout_rules::rhythm::date_of;
use dimout_rules::shadow::periods::{Period, start_of};
use dimout_rules::shadow::sides;
use prost::Message;

use super::terms::tells_periods;
use super::{Attempt, Pair, Shadow, decoded, load, named, next_number};
use crate::App;
use crate::access::{Caller, Role};
use crate::store::{Db, Id, sql};
use crate::trail::Decision;

const LARGEST_COMPARISON: usize = 4 << 20;

pub async fn prepare(app: &App, caller: &Caller, request: PrepareRequest) -> Result<Task> {
    caller.operator(Role::Operator)?;
    let shadow = named(&mut *app.store.read().await?, &request.job, app.clock.now()).await?;
    let stated =
        Some(&request.period).filter(|text| !text.is_empty()).map(|text| text.parse::<Period>()).transpose()?;
    let wanted = |pair: &&Pair| request.pair.is_empty() || pair.terms.pair == request.pair;
    for pair in shadow.pairs.iter().filter(wanted).filter(|pair| sides::is_dated(&pair.terms.old)) {
        for period in shadow.periods_of(pair).into_iter().filter(|period| stated.is_none_or(|it| it == *period)) {
            let task = shadow.task(pair, period)?;
            if task.sides.iter().map(|side| &side.name).eq(&request.files) {
                return Ok(task);
            }
        }
    }
    let named_by_files = shadow.pairs.iter().filter(wanted).find(|pair| request.files.first() == Some(&pair.terms.old));
    let pair = named_by_files.map_or_else(|| shadow.pair(&request.pair), Ok)?;
    let today = date_of(shadow.now, &shadow.zone);
    let period = stated.unwrap_or(if pair.has_days() { Period::day(today) } else { Period::month(today) });
    shadow.check_period(pair, period)?;
    shadow.task(pair, period)
}

impl Shadow {
    /// The comparison of the present period, for a runbook. An empty name is the only pair.
    pub fn present_task(&self, pair: &str) -> Result<Task> {
        let (pair, today) = (self.pair(pair)?, date_of(self.now, &self.zone));
        self.task(pair, if pair.has_days() { Period::day(today) } else { Period::month(today) })
    }

    fn check_period(&self, pair: &Pair, period: Period) -> Result<()> {
        if !self.periods_of(pair).contains(&period) {
            let message = format!("{period} is not a period of this shadow run, or has not begun");
            return Err(Failure::refused(message).hint("`dimout shadow show JOB` lists them; name one with --period"));
        }
        if period.is_month && pair.has_days() && date_of(self.now, &self.zone) < period.last {
            return Err(Failure::refused(format!("{period} is not over")).hint("compare its days until then"));
        }
        Ok(())
    }

    pub(super) fn task(&self, pair: &Pair, period: Period) -> Result<Task> {
        // A month that is made of days begins with the shadow run, since the replacement has no earlier ones.
        let first = if pair.has_days() { period.first().max(pair.first_day).min(period.last) } else { period.first() };
        let (start, end, due) = (start_of(first, &self.zone), period.end(&self.zone), self.due(pair, period));
        let side = |name: &String| {
            let is_kept = tells_periods(&pair.terms, name);
            // What is overwritten after the period's end may be the next period's.
            let late_after = if is_kept || name.is_empty() { due } else { end };
            Ok(Source {
                name: sides::fill(name, first, period.last)?,
                not_before: (!is_kept).then_some(start),
                late_after,
            })
        };
        let local =
            |at| timestamp(at).to_zoned_datetime(self.zone.clone()).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string();
        Ok(Task {
            job_id: self.life.id.to_string(),
            version: pair.version,
            terms: Some(pair.terms.clone()),
            period: period.to_string(),
            sides: [&pair.terms.old, &pair.terms.new].into_iter().map(side).collect::<Result<_>>()?,
            from: local(start),
            to: local(end),
        })
    }
}

pub async fn record(app: &App, caller: &Caller, comparison: Comparison) -> Result<PeriodResult> {
    let who = caller.operator(Role::Operator)?;
    keep(app, comparison, |_| Ok(who.to_owned())).await
}

pub async fn deliver(app: &App, caller: &Caller, comparison: Comparison) -> Result<PeriodResult> {
    let host = caller.agent()?;
    let who = |pair: &Pair| match &pair.terms.host {
        name if Id::host(name) == host => Ok(format!("the agent on {name}")),
        _ => Err(Failure::new(Code::Forbidden, "this comparison is not this host's to make")),
    };
    keep(app, comparison, who).await
}

pub(super) async fn keep(
    app: &App,
    mut comparison: Comparison,
    who: impl Fn(&Pair) -> Result<String>,
) -> Result<PeriodResult> {
    let (job, period, now): (Id, Period, _) = (comparison.job_id.parse()?, comparison.period.parse()?, app.clock.now());
    let says_why = !comparison.missing.is_empty() || !comparison.failed.is_empty();
    if comparison.encoded_len() > LARGEST_COMPARISON || comparison.counts.is_some() == says_why {
        return Err(Failure::invalid("a comparison has counts or the cause of their lack, in at most 4 MB"));
    }
    let mut db = app.store.write().await?;
    let shadow = load(&mut db, job, now).await?;
    let pair = shadow.pairs.iter().find(|pair| pair.version == comparison.version);
    let pair = pair.ok_or_else(|| Failure::refused("the terms changed during the comparison").hint("compare again"))?;
    let (who, name, patterns) = (who(pair)?, &pair.terms.pair, std::mem::take(&mut comparison.patterns));
    shadow.check_period(pair, period)?;

    let before = shadow.attempt(pair, period);
    // Tables do not say when they were filled, but one that was still missing when due was late.
    if let Some(Attempt { comparison: earlier, at, .. }) = before.filter(|_| comparison.late.is_empty()) {
        let was_overdue = *at >= shadow.due(pair, period) && !earlier.missing.is_empty();
        let overdue = || format!("when it was due, {}", earlier.missing);
        comparison.late = if was_overdue && earlier.late.is_empty() { overdue() } else { earlier.late.clone() };
    }
    if comparison.counts.is_some() {
        enter(&mut db, &shadow, name, period, patterns).await?;
    }
    let upsert = "INSERT INTO comparisons VALUES ($1, $2, $3, $4, $5, $6, 1) ON CONFLICT (job_id, pair, period) DO UPDATE
                  SET comparison = excluded.comparison, who = excluded.who, at = excluded.at, attempts = comparisons.attempts + 1";
    sql!(upsert, job, name, period.to_string(), comparison.encode_to_vec(), &who, now).run(&mut db).await?;

    let after = load(&mut db, job, now).await?;
    let result = after.result(pair, period, &after.ledger(&mut db).await?.entries);
    // An agent that tries again and again, to the same end, makes one record.
    if comparison.counts.is_some() || before.is_none_or(|before| before.comparison != comparison) {
        let detail = format!("{name}, {period}: {}", result.outcome);
        Decision::new(&who, "compare").on(job, &shadow.life.name).detail(detail).record(app, &mut db).await?;
    }
    db.commit().await?;
    Ok(result)
}

/// A pattern that is found again as it was keeps its number and its explanation. Any other is new.
async fn enter(db: &mut Db, shadow: &Shadow, pair: &str, period: Period, mut patterns: Vec<Pattern>) -> Result<()> {
    let (job, period) = (shadow.life.id, period.to_string());
    let query = "SELECT number, pattern FROM ledger_entries WHERE job_id = $1 AND pair = $2 AND period = $3";
    for (number, bytes) in sql!(query, job, pair, &period).all::<(i64, Vec<u8>)>(db).await? {
        let known: Pattern = decoded(&bytes)?;
        let again = patterns.iter().position(|pattern| *pattern == known).map(|at| patterns.remove(at));
        let update = "UPDATE ledger_entries SET gone = $3 WHERE job_id = $1 AND number = $2";
        sql!(update, job, number, again.is_none()).run(db).await?;
    }
    for (pattern, number) in patterns.iter().zip(next_number(db, "ledger_entries", job).await?..) {
        let insert = "INSERT INTO ledger_entries VALUES ($1, $2, $3, $4, $5, $6, 0, NULL)";
        sql!(insert, job, number, pair, &period, pattern.encode_to_vec(), shadow.now).run(db).await?;
    }
    Ok(())
}

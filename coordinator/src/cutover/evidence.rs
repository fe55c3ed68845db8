//! Gathers what the readiness rule asks about one job.

use dimout_model::{Millis, Result};
use dimout_proto::shadow::{Entry, Finish, Ledger, PeriodResult};
use dimout_rules::readiness::{Compared, Pair, Parallel, Replacement, Rollback};
use dimout_rules::rhythm::date_of;
use dimout_rules::shadow::ledger::State;
use dimout_rules::shadow::periods::{Outcome, start_of};
use jiff::tz::TimeZone;

use crate::inventory::facts::Deadline;
use crate::inventory::jobs;
use crate::shadow::Shadow;
use crate::store::{Db, Id, Pick, sql};

pub async fn parallel(
    db: &mut Db,
    shadow: &Shadow,
    deadline: Option<&String>,
    zone: &TimeZone,
    now: Millis,
) -> Result<Parallel> {
    let (run, ledger) = (shadow.reply(db).await?, shadow.ledger(db).await?);
    let mut pairs = Vec::new();
    for pair in shadow.pairs.iter().filter(|pair| pair.last_day.is_none()) {
        let own = run.periods.iter().rev().filter(|result| result.pair == pair.terms.pair);
        let judged = own.filter(|result| result.outcome != Outcome::Waiting.word());
        let periods = judged.map(|result| compared(result, &ledger)).collect::<Result<_>>()?;
        pairs.push(Pair { first_day: pair.first_day, periods });
    }
    let accepted = || ledger.entries.iter().filter(|entry| entry.state == State::Accepted.word());
    let has_reason = |entry: &Entry| {
        ledger.explanations.iter().any(|one| Some(one.number) == entry.explanation && !one.reason.trim().is_empty())
    };
    let mut parallel = Parallel {
        today: date_of(now, zone),
        pairs,
        accepted: accepted().count(),
        without_reason: accepted().filter(|entry| !has_reason(entry)).count(),
        crossed_month_end: run.summary.is_some_and(|summary| summary.crossed_month_end),
        // A date says when the migration is due, and not the output.
        deadline: deadline.filter(|text| !matches!(text.parse(), Ok(Deadline::On(_)))).cloned(),
        replacement: Replacement::default(),
    };
    if let Some(job) = shadow.replacement(db).await? {
        let since = start_of(parallel.since(), zone);
        parallel.replacement = replacement(db, job, &run.finishes, since, zone, now).await?;
    }
    Ok(parallel)
}

fn compared(result: &PeriodResult, ledger: &Ledger) -> Result<Compared> {
    let mut own = ledger.entries.iter().filter(|entry| entry.period == result.period && entry.pair == result.pair);
    let unsettled = !result.passed && own.any(|entry| !entry.state.parse().is_ok_and(State::is_settled));
    Ok(Compared { period: result.period.parse()?, outcome: result.outcome.parse()?, unsettled })
}

async fn replacement(
    db: &mut Db,
    job: Id,
    finishes: &[Finish],
    since: Millis,
    zone: &TimeZone,
    now: Millis,
) -> Result<Replacement> {
    // Alerts know only the latest runs, which for an hourly job are far fewer than 14 days' worth.
    let query = "SELECT COUNT(DISTINCT r.started / 60000), MAX(CASE WHEN r.exit_status <> 0 THEN r.started END)
                 FROM job_keys k JOIN runs r ON r.key_id = k.key_id WHERE k.job_id = $1 AND r.started >= $2";
    let (runs, failed): (i64, Option<Millis>) = sql!(query, job, since).one(db).await?;
    let mut faults = Vec::from_iter(failed.map(|at| format!("a run failed on {}", date_of(at, zone))));
    let latest = jobs::runs::load(db, &Pick::one(job), now).await?;
    for alert in jobs::load(db, &Pick::one(job)).await?.iter().flat_map(|job| latest.alerts(job, now)) {
        let at = alert.at.unwrap_or_default().millis;
        if at >= since && !["failed", "overrun"].contains(&alert.kind.as_str()) {
            faults.push(format!("on {}, {}", date_of(at, zone), alert.message));
        }
    }
    let started = |finish: &Finish| finish.started.unwrap_or_default().millis;
    let those = |met| finishes.iter().filter(move |it| started(it) >= since && it.met_deadline == Some(met));
    let too_late = those(false).map(|finish| date_of(started(finish), zone).to_string()).collect();
    Ok(Replacement { runs: runs as usize, faults, in_time: those(true).count(), too_late })
}

/// With the rehearsal that it rests on.
pub async fn rollback(db: &mut Db, job: Id, zone: &TimeZone, now: Millis) -> Result<(Rollback, Option<Id>)> {
    let crate::rehearsal::Standing { claimed, measured, pass } = crate::rehearsal::standing(db, job, now).await?;
    let rests_on = pass.as_ref().map(|pass| pass.id).or(measured.map(|(id, _)| id));
    let (measured, passed) = (measured.map(|(_, taken)| taken), pass.as_ref().map(|pass| date_of(pass.at, zone)));
    Ok((Rollback { claimed, measured, passed, stale: pass.map(|pass| pass.stale).unwrap_or_default() }, rests_on))
}

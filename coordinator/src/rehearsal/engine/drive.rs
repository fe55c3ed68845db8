//! Turns the rules' moves into orders for hosts.

use dimout_model::clock::DAY;
use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::steps::{Order, Work, work::Kind as Does};
use dimout_rules::rehearsal::{Kind, Move, Outcome, Plan};

use super::{End, ending, seen};
use crate::rehearsal::checks::old_job;
use crate::rehearsal::record::{Record, Session};
use crate::rehearsal::{announce, seconds, work};
use crate::store::{Db, Id};
use crate::{App, holds, steps};

/// A real rollback has no deadline. Should its session run out, another is opened.
const LASTING: Millis = DAY;

/// Opens a session on each host. No step starts before the engine has seen to that.
pub async fn begin(app: &App, db: &mut Db, record: &mut Record) -> Result<()> {
    record.run.state = "starting".into();
    for host in record.steps.iter().filter_map(|step| step.host()).collect::<std::collections::BTreeSet<_>>() {
        open(db, record, host, app.clock.now()).await?;
    }
    announce::tell(app, db, record, "started").await
}

async fn open(db: &mut Db, record: &mut Record, host: Id, now: Millis) -> Result<Id> {
    let (id, is_lasting) = (Id::random(), record.run.is_in_earnest());
    steps::open(db, id, host, now, if is_lasting { now + LASTING } else { record.span().to }, is_lasting).await?;
    record.sessions.push(Session { id: id.0, host: host.0, opened: now, is_overruled: false });
    Ok(id)
}

async fn session(db: &mut Db, record: &mut Record, host: Id, now: Millis) -> Result<Id> {
    let Some(last) = record.sessions.iter().rfind(|session| session.host == host.0).cloned() else {
        return open(db, record, host, now).await;
    };
    let is_gone = match holds::report(db, Id(last.id)).await? {
        Some(hold) => holds::is_over(&hold),
        None => now > last.opened + steps::TIME_TO_OPEN,
    };
    if !is_gone || !record.run.is_in_earnest() {
        return Ok(Id(last.id));
    }
    steps::release(db, Id(last.id)).await?;
    open(db, record, host, now).await
}

/// Does all that can be done now, and ends the run if that is all.
pub async fn drive(app: &App, db: &mut Db, record: &mut Record) -> Result<()> {
    if !record.run.is_under_way() || record.run.state == "starting" && record.retreat.is_none() {
        return Ok(());
    }
    let plan = record.plan()?;
    loop {
        let (mut progress, now) = (record.progress(), app.clock.now());
        let moves = progress.advance(&plan, record.is_urgent);
        for (attempt, outcome) in record.tasks.iter_mut().zip(&progress.outcomes) {
            outcome.word().clone_into(&mut attempt.task.outcome);
        }
        let mut has_more = false;
        for next in moves {
            let (task, end) = match next {
                Move::Start(task) => (task, start(db, record, &plan, task, now).await?),
                Move::Stop(task) => (task, stop(db, record, task, now).await?),
            };
            if let Some(end) = end {
                settle(db, record, &plan, task, end).await?;
                has_more = true;
            }
        }
        if !has_more {
            return ending::conclude(app, db, record, &plan).await;
        }
    }
}

/// Gives its end, if it has one at once.
async fn start(db: &mut Db, record: &mut Record, plan: &Plan, task: usize, now: Millis) -> Result<Option<End>> {
    let step = record.steps[plan.tasks[task].step].clone();
    record.tasks[task].task.started = Some(now.into());
    if step.does() == Kind::Seen {
        record.tasks[task].read_before = seen::dated_ahead(db, record, &step, now).await?;
    }
    let Some(host) = step.host() else { return Ok(None) };
    let session = session(db, record, host, now).await?;
    let outward = plan.tasks[task].reverses.map(|outward| &record.tasks[outward]).filter(|it| it.session == session.0);
    let work = match outward {
        Some(outward) => Ok(Work { kind: Some(Does::Undo(outward.order_id())) }),
        None => match old_job::danger(db, &step, now).await? {
            Some(danger) => Err(danger),
            None => work::of(db, &step, plan.tasks[task].leg, now).await,
        },
    };
    let work = match work {
        Ok(Work { kind: Some(Does::Backfill(backfill)) }) if backfill.periods.is_empty() => {
            return Ok(Some(End::new(Outcome::Done, now, "no run is known to have been missed")));
        }
        Ok(work) => work,
        Err(failure) if failure.code == Code::Unavailable => return Err(failure),
        Err(Failure { message, hint, .. }) => {
            let cause = [message].into_iter().chain(hint).collect::<Vec<_>>().join("; ");
            return Ok(Some(End::new(Outcome::NotBegun, now, cause)));
        }
    };
    // Code that was edited after the check is not what this rehearsal vouches for.
    let digest = step.code().and_then(|code| record.digests.get(&code)).filter(|_| outward.is_none());
    let (digest, is_undo) = (digest.cloned().unwrap_or_default(), outward.is_some());
    record.tasks[task].session = session.0;
    if is_undo && holds::report(db, session).await?.is_some_and(|hold| hold.phase == "undoing") {
        return Ok(None);
    }
    let order =
        Order { id: record.tasks[task].order_id(), work: Some(work), timeout: step.timeout, digest, abort: false };
    steps::order(db, session, &order).await.map(|()| None)
}

async fn stop(db: &mut Db, record: &mut Record, task: usize, now: Millis) -> Result<Option<End>> {
    let attempt = &mut record.tasks[task];
    if attempt.session == 0 {
        return Ok(Some(End::new(Outcome::Failed, now, "it was called off")));
    }
    if attempt.stopped.is_none() {
        attempt.stopped = Some(now);
        steps::abort(db, Id(attempt.session), &attempt.order_id()).await?;
    }
    Ok(None)
}

/// Records how a task ended.
pub async fn settle(db: &mut Db, record: &mut Record, plan: &Plan, task: usize, end: End) -> Result<()> {
    let mut progress = record.progress();
    progress.record(plan, task, end.outcome);
    let outward_session = plan.tasks[task].reverses.map(|outward| record.tasks[outward].session);
    let is_on_host = !matches!(record.steps[plan.tasks[task].step].does(), Kind::Manual | Kind::Seen);
    let attempt = &mut record.tasks[task];
    let length = end.word.as_ref().and_then(|word| Some(word.ended? - word.started?));
    // The host's times are the truer ones, unless they show that its clock is off.
    let is_plausible =
        |(from, to): &(Millis, Millis)| attempt.started().is_none_or(|ordered| ordered <= *from) && *to <= end.at;
    let on_host = end.word.as_ref().and_then(|word| word.started.zip(word.ended)).filter(is_plausible);
    let (from, to) = on_host.unwrap_or((attempt.started().unwrap_or(end.at - length.unwrap_or(0)), end.at));
    let by_the_clock = (!is_on_host || end.outcome.is_good()).then_some(to - from);
    (attempt.task.started, attempt.task.ended) = (Some(from.into()), Some(to.into()));
    attempt.task.seconds = length.or(by_the_clock).map(seconds);
    (attempt.task.outcome, attempt.task.cause) = (progress.outcomes[task].word().into(), end.cause);
    match end.word {
        Some(word) => {
            attempt.session = outward_session.filter(|_| !word.undoes.is_empty()).unwrap_or(attempt.session);

            attempt.word = word.id;
        }
        // A host that comes back must not begin what has been given up.
        None if attempt.session != 0 && outward_session.is_none() => {
            steps::abort(db, Id(attempt.session), &attempt.order_id()).await?;
        }
        None => {}
    }
    if progress.retreating && end.outcome.is_bad() {
        let (state, verb) =
            if end.outcome == Outcome::Unknown { ("interrupted", "was cut off") } else { ("failed", "failed") };
        let cause = format!("\"{}\" {verb}: {}", attempt.task.name, attempt.task.cause());
        record.call_off(state, cause);
    }
    Ok(())
}

//! Runs and runbooks, for people to look at.

use std::time::Duration;

use dimout_model::Result;
use dimout_proto::rehearsal::*;
use dimout_rules::coverage::Span;

use super::record::Record;
use super::runbook::{self, ids};
use super::{checks, standing};
use crate::access::{Caller, Role};
use crate::plan::lifecycle;
use crate::store::{Db, Id, Pick, sql};
use crate::{App, paging, steps};

const TREND_KEPT: u32 = 30;

pub async fn show(app: &App, caller: &Caller, request: ShowRequest) -> Result<Rehearsal> {
    caller.operator(Role::Viewer)?;
    let mut changes = app.changes();
    if let (Some(unlike), Ok(id)) = (request.unlike, request.id.parse::<Id>()) {
        let differs = async {
            while Record::version(&mut *app.store.read().await?, id).await? == unlike && changes.changed().await.is_ok()
            {
            }
            Result::<()>::Ok(())
        };
        tokio::time::timeout(Duration::from_secs(1), differs).await.unwrap_or(Ok(()))?;
    }
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let record = Record::find(db, &request.id).await?;
    let mut run = record.reply(now)?;
    for session in &record.sessions {
        let words = steps::words(db, Id(session.id)).await?;
        for task in run.steps.iter_mut().chain(&mut run.forward) {
            let attempt = &record.tasks[task.number as usize - 1];
            let id = if attempt.word.is_empty() { attempt.order_id() } else { attempt.word.clone() };
            if let Some(word) = words.iter().find(|word| attempt.session == session.id && word.id == id) {
                task.output.clone_from(&word.output);
            }
        }
    }
    if run.state == "passed" {
        run.stale = standing::stale(db, &record, now).await?;
    }
    if !run.is_under_way() {
        run.trend = trend(db, &record, now).await?;
    }
    Ok(run)
}

async fn trend(db: &mut Db, record: &Record, now: i64) -> Result<Vec<Measure>> {
    let ran = format!("is_open = 0 AND state NOT IN ('missed', 'cancelled') AND {}", Record::of_jobs(&record.pick()));
    let mut trend = Vec::new();
    for other in Record::all(db, &ran, TREND_KEPT).await?.iter().rev() {
        if let Rehearsal { id, starts, seconds: Some(seconds), claimed_seconds, state, copy, whole: true, .. } =
            other.reply(now)?
        {
            trend.push(Measure { id, at: starts, seconds, claimed_seconds, state, copy: copy.is_some() });
        }
    }
    Ok(trend)
}

async fn picked(db: &mut Db, name: &str) -> Result<Pick> {
    Ok(if name.is_empty() { Pick::All } else { lifecycle::select(db, name).await?.pick() })
}

pub async fn list(app: &App, caller: &Caller, request: ListRequest) -> Result<RehearsalList> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let jobs = Record::of_jobs(&picked(db, &request.name).await?);
    let records = Record::all(db, &jobs, request.page.map_or(0, |page| page.offset.saturating_add(page.limit))).await?;
    let (total,): (i64,) = sql!(format!("SELECT COUNT(*) FROM rehearsals WHERE {jobs}")).one(db).await?;
    let rehearsals = paging::cut(&standing::replies(db, &records, app.clock.now()).await?, request.page).to_vec();
    Ok(RehearsalList { rehearsals, extent: paging::extent(total as usize, request.page) })
}

/// Those that are to come or under way, latest first. It reads nothing of the inventory.
pub async fn open(db: &mut Db, now: i64) -> Result<Vec<Rehearsal>> {
    Record::all(db, "is_open = 1", 0).await?.iter().map(|record| record.reply(now)).collect()
}

/// Those that begin within `span`, or began before it and are still open.
pub async fn runs_in(db: &mut Db, span: Span, now: i64) -> Result<Vec<Rehearsal>> {
    let condition = format!("starts < {} AND (starts >= {} OR is_open = 1)", span.to, span.from);
    Record::all(db, &condition, 0).await?.iter().map(|record| record.reply(now)).collect()
}

pub async fn list_runbooks(app: &App, caller: &Caller, request: ListRequest) -> Result<Runbooks> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let jobs = picked(db, &request.name).await?;
    let stored = runbook::Runbook::of(db, &jobs).await?;
    replies(app, db, &stored).await
}

async fn replies(app: &App, db: &mut Db, all: &[runbook::Runbook]) -> Result<Runbooks> {
    let mut runbooks = Vec::new();
    for runbook in all {
        let mut reply = runbook.reply();
        if let Some(job) = ids(&runbook.jobs).next().filter(|_| reply.saved.is_some())
            && let Some(pass) = standing::standing(db, job, app.clock.now()).await?.pass
        {
            (reply.pass, reply.stale) = (Some(pass.id.to_string()), pass.stale);
        }
        runbooks.push(reply);
    }
    Ok(Runbooks { runbooks })
}

pub async fn check(app: &App, caller: &Caller, request: CheckRequest) -> Result<Runbooks> {
    // It has hosts try the jobs' credentials, which is more than looking.
    let who = caller.operator(Role::Operator)?;
    let source = request.source.unwrap_or_default();
    let mut runbooks = runbook::Runbook::from(&mut *app.store.read().await?, &source).await?;
    for runbook in &mut runbooks {
        checks::check(app, runbook, checks::SHORTEST).await?;
    }
    if let Some(refusal) = checks::refusal(&runbooks).filter(|_| request.save) {
        return Err(refusal);
    }
    let mut db = app.store.write().await?;
    for runbook in &mut runbooks {
        if request.save {
            runbook.save(app, &mut db, who, &request.reason).await?;
        } else if source.text.is_none() {
            runbook.update(&mut db).await?;
        }
    }
    db.commit().await?;
    replies(app, &mut *app.store.read().await?, &runbooks).await
}

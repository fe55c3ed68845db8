//! What a host is asked to do for a step.

use dimout_model::clock::timestamp;
use dimout_model::{Failure, Millis, Result};
use dimout_proto::steps::{self, Action, Backfill, Fresh, SignIn, Work, work};
use dimout_rules::rehearsal::{Kind, Leg};

use super::runbook::Step;
use crate::inventory::jobs::{self, Job};
use crate::plan::lifecycle::{self, Stage};
use crate::store::{Db, Id, Pick, sql};

pub const MOST_PERIODS: usize = 2000;

/// For its task on `leg`, where that reverses no other.
pub async fn of(db: &mut Db, step: &Step, leg: Leg, now: Millis) -> Result<Work> {
    let is_undo = step.is_undone_on(leg);
    let kind = match step.does() {
        Kind::Action if is_undo => work::Kind::Action(Action { name: step.undo.clone(), undo: step.action.clone() }),
        Kind::Action => work::Kind::Action(Action { name: step.action.clone(), undo: step.undo.clone() }),
        kind @ (Kind::Resume | Kind::Pause) => match (entry(&job(db, step).await?)?, (kind == Kind::Resume) != is_undo)
        {
            (entry, true) => work::Kind::Resume(entry),
            (entry, false) => work::Kind::Pause(entry),
        },
        Kind::Run => work::Kind::Run(entry(&job(db, step).await?)?),
        Kind::Backfill => {
            let job = job(db, step).await?;
            let (entry, idle) = (entry(&job)?, Idle::of(db, job, now).await?);
            if idle.missed.len() > MOST_PERIODS {
                return Err(Failure::refused(format!("{} has missed over {MOST_PERIODS} runs", step.subject))
                    .hint("catch up with one of the host's own actions"));
            }
            work::Kind::Backfill(Backfill { job: Some(entry), periods: idle.missed, action: step.action.clone() })
        }
        Kind::Fresh => {
            let query = "SELECT db FROM datasets WHERE id = $1 AND kind = 'table'";
            let database = sql!(query, step.output).column::<String>(db).await?.pop();
            let output = database.map_or(step.subject.clone(), |database| format!("{database}:{}", step.subject));
            work::Kind::Fresh(Fresh { output, column: step.detail.clone(), within: step.within })
        }
        Kind::Reconciles => {
            let shadow = crate::shadow::load(db, Id(step.job), now).await?;
            if shadow.pairs.iter().all(|pair| pair.terms.old.is_empty()) {
                return Err(Failure::refused(format!("no shadow run of {} names two outputs", step.subject))
                    .hint("`dimout shadow start JOB --old OUTPUT --new OUTPUT --key COLUMN` says what is compared"));
            }
            work::Kind::Reconcile(shadow.present_task(&step.detail)?)
        }
        Kind::SignsIn => return sign_in(&job(db, step).await?, &step.detail),
        Kind::Manual | Kind::Seen => return Err(Failure::internal("no host carries out this step")),
    };
    Ok(Work { kind: Some(kind) })
}

pub fn sign_in(job: &Job, account: &str) -> Result<Work> {
    Ok(Work { kind: Some(work::Kind::SignIn(SignIn { job: Some(entry(job)?), account: account.into() })) })
}

pub async fn job(db: &mut Db, step: &Step) -> Result<Job> {
    let job = jobs::load(db, &Pick::one(Id(step.job))).await?.pop();
    job.ok_or_else(|| Failure::not_found(format!("the job {} is no longer known", step.subject)))
}

fn entry(job: &Job) -> Result<steps::Job> {
    let enabled = job.definitions.iter().filter(|one| one.definition.enabled).count();
    match &job.definitions[..enabled.max(1).min(job.definitions.len())] {
        [only] => Ok(steps::Job { key: only.definition.key.clone(), origin: only.origin.clone() }),
        [] => Err(Failure::refused(format!("{} is not scheduled anywhere", job.name))
            .hint("put its entry back, or bring it back with one of the host's own actions")),
        _ => Err(Failure::refused(format!("{} is scheduled in several places", job.name))
            .hint("use one of the host's own actions for it")),
    }
}

/// So that a paused job still has its firings.
pub fn as_if_enabled(job: &mut Job) {
    if !job.is_enabled() {
        job.definitions.iter_mut().for_each(|one| one.definition.enabled = true);
    }
}

/// How long a job has not run, and what that leaves to catch up.
pub struct Idle {
    /// Its last good run, or else its cutover. None if neither is known.
    pub since: Option<Millis>,
    /// When each run was due, in the job's zone. One more than `MOST_PERIODS` stands for any more.
    pub missed: Vec<String>,
    pub usual_length: Option<Millis>,
}

impl Idle {
    pub async fn of(db: &mut Db, mut job: Job, now: Millis) -> Result<Self> {
        let runs = jobs::runs::load(db, &Pick::one(job.id), now).await?;
        let last = runs.of(job.id).iter().rfind(|run| run.exit_status.is_none_or(|status| status == 0));
        let since = last.map(|run| run.started).or(lifecycle::of(db, job.id).await?.reached(Stage::CutOver));
        as_if_enabled(&mut job);
        let zone = job.schedules().next().map_or(jiff::tz::TimeZone::UTC, |(.., zone)| zone);
        let local = |at| timestamp(at).to_zoned_datetime(zone.clone()).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string();
        let due = since.map(|since| job.firings(since, MOST_PERIODS + 1)).unwrap_or_default();
        let missed = due.into_iter().take_while(|at| *at <= now).map(local).collect();
        Ok(Self { since, missed, usual_length: runs.usual_duration(job.id) })
    }
}

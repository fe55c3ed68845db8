//! Steps from one stage to another.

use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::lifecycle::{Lives, StepRequest};
use dimout_proto::values::Time;

use super::{Basis, Life, Stage, lives, name_replacement, select};
use crate::App;
use crate::access::{Caller, Role};
use crate::store::{Db, Id, sql};
use crate::trail::Decision;

#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub to: Stage,
    pub basis: Basis,
    pub who: &'a str,
    /// Needed to attest, and to go back.
    pub reason: &'a str,
    /// None: now.
    pub at: Option<Millis>,
}

/// Takes a job on to its next stage or back to an earlier one, and records that in the audit trail.
/// A step out of order is refused with what is missing. Gives false if the job was there already.
pub async fn move_to(app: &App, db: &mut Db, job: Id, step: Move<'_>) -> Result<bool> {
    let (life, now) = (super::of(db, job).await?, app.clock.now());
    let Move { to, basis, who, reason, at } = step;
    let (from, at) = (life.stage(), at.unwrap_or(now));
    if to == from {
        return Ok(false);
    }
    if reason.trim().is_empty() && (to < from || basis == Basis::Attested) {
        let what = if to < from { "going back" } else { "an attestation" };
        return Err(Failure::invalid(format!("{what} needs a reason")).hint("give one with --reason"));
    }
    let mut missing = life.standing().missing(to, basis);
    if at > now {
        missing.push(format!("{} is in the future", Time::from(at)));
    }
    // A job may well have been under way before its disposition was written down here.
    if let Some(last) = life.steps.last().filter(|last| step.at.is_some() && from > Stage::Planned && at < last.at) {
        missing.push(format!("it reached {from} only at {}", Time::from(last.at)));
    }
    if !missing.is_empty() {
        let message = format!("{} cannot go from {from} to {to}: {}", life.name, missing.join("; "));
        return Err(Failure::refused(message).hint(
            "`dimout disposition` decides its fate, and --replacement names what takes over; \
             what happened out of dimout's sight is entered with --attested --reason WHY",
        ));
    }
    for undone in life.steps.iter().filter(|reached| reached.stage > to) {
        sql!("DELETE FROM stages WHERE job_id = $1 AND stage = $2", job, undone.stage.word()).run(db).await?;
    }
    if to < Stage::CutOver {
        super::cutovers::undo(db, job, now).await?;
    }
    if to != Stage::Discovered {
        let insert = "INSERT INTO stages VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
        sql!(insert, job, to.word(), at, who, basis.word(), reason).run(db).await?;
    }
    let dated = step.at.map(|at| format!(", as of {}", Time::from(at))).unwrap_or_default();
    let detail = format!("{from} → {to} ({basis}{dated})");
    Decision::new(who, "stage").on(job, &life.name).detail(detail).reason(reason).record(app, db).await?;
    crate::decommission::follow(app, db, job, who).await?;
    Ok(true)
}

/// A wave moves whole or not at all, but for those of its jobs whose road avoids the stage.
pub async fn step(app: &App, caller: &Caller, request: StepRequest) -> Result<Lives> {
    let who = caller.operator(Role::Operator)?;
    if request.at.is_some() && !request.attested {
        return Err(Failure::invalid("only an attested step can be dated").hint("add --attested --reason WHY"));
    }
    let mut db = app.store.write().await?;
    let selection = select(&mut db, &request.name).await?;
    if !request.replacement.is_empty() {
        if selection.wave.is_some() {
            return Err(Failure::invalid("a replacement is named for one job, not for a wave"));
        }
        name_replacement(app, &mut db, who, selection.jobs[0], &request.replacement, &request.reason).await?;
    }
    if request.replacement.is_empty() || !request.stage.is_empty() {
        let basis = if request.attested { Basis::Attested } else { Basis::Decided };
        let step = Move { to: request.stage.parse()?, basis, who, reason: &request.reason, at: request.at };
        let mut jobs = super::load(&mut db, &selection.pick()).await?;
        if selection.wave.is_some() {
            jobs.retain(|life| life.standing().road().contains(&step.to));
            // Those that are ahead wait for the rest; the wave goes back only if none is behind.
            if jobs.iter().any(|life| life.stage() < step.to) {
                jobs.retain(|life| life.stage() < step.to);
            }
        }
        let mut refusals = Vec::new();
        for life in jobs {
            if let Some(refusal) = past_readiness(&life, step.to) {
                refusals.push(refusal);
                continue;
            }
            match move_to(app, &mut db, life.id, step).await {
                Err(failure) if failure.code == Code::Refused => refusals.push(failure),
                outcome => _ = outcome?,
            }
        }
        crate::plan::refuse_any(refusals)?;
    }
    let reply = lives(&mut db, &selection.pick()).await?;
    db.commit().await?;
    app.wake();
    Ok(reply)
}

/// No person's word makes a job ready, and only a cutover, with its date and owner, takes it further.
fn past_readiness(life: &Life, to: Stage) -> Option<Failure> {
    let (from, has_cutover) = (life.stage(), life.standing().road().contains(&Stage::CutOver));
    let why = match to {
        _ if from == to || !has_cutover => return None,
        Stage::Ready => "ready rests on evidence alone",
        _ if from < Stage::CutOver && to >= Stage::CutOver => "a cutover needs a decommission date and an owner",
        _ => return None,
    };
    Some(Failure::refused(format!("{} cannot go from {from} to {to}: {why}", life.name)).hint(
        "`dimout readiness JOB` shows the evidence. Then: dimout cutover JOB --decommission-by DATE --owner NAME; \
         add --override REASON if it is not ready, and --on DATE for an earlier day",
    ))
}

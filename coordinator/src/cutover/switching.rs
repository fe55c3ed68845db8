//! The cutover: the only way to that stage.

use std::time::Duration;

use dimout_model::{Failure, Result};
use dimout_proto::cutover::{CutOverRequest, Moves};
use dimout_rules::rhythm::date_of;
use jiff::civil::Date;

use super::{date, moves, readiness, remark, replaced};
use crate::access::{Caller, Role};
use crate::inventory::facts::Form;
use crate::plan::lifecycle::{self, Basis, Cutover, Life, Move, Stage, checked_name};
use crate::store::Db;
use crate::trail::Decision;
use crate::{App, rehearsal, settings};

pub(super) const USAGE: &str = "dimout cutover JOB --decommission-by DATE --owner NAME";

/// A wave is cut over whole or not at all.
pub async fn cut_over(app: &App, caller: &Caller, request: CutOverRequest) -> Result<Moves> {
    let who = caller.operator(Role::Operator)?;
    let cutover = terms(app, who, &request).await?;
    // An override is for when things are broken, so it does not wait long for a host.
    let patience = if cutover.overridden.is_some() { rehearsal::A_MOMENT } else { Duration::from_secs(60) };
    let silences = rehearsal::refresh(app, &request.name, patience).await?;
    let mut db = app.store.write().await?;
    let selection = lifecycle::select(&mut db, &request.name).await?;
    let mut lives = replaced(&mut db, &selection).await?;
    lives.retain(|life| life.stage() < Stage::CutOver);
    if lives.is_empty() {
        return Err(Failure::refused(format!(
            "{} is cut over already, and its date and owner are fixed",
            selection.name
        ))
        .hint("`dimout cutover JOB` shows who has moved"));
    }
    refuse_in_a_rehearsal(app, &mut db, &lives).await?;
    let (mut refusals, day) = (Vec::new(), date_of(cutover.at, &settings::zone(&mut db).await?));
    for life in &lives {
        let readiness = readiness::of_job(app, &mut db, life.id).await?;
        let told = readiness.tellings.first().and_then(|telling| telling.on.parse::<Date>().ok());
        let early =
            told.filter(|on| *on > day).map(|on| format!("the consumers were told {on}, which is still to come"));
        let open: Vec<_> = readiness.blocked_by.iter().chain(&early).chain(&silences).cloned().collect();
        if open.is_empty() || cutover.overridden.is_some() {
            // Evidence of today says nothing of an earlier day.
            let overridden = cutover.overridden.clone().filter(|_| !open.is_empty() || request.at.is_some());
            let cutover = Cutover { overridden, open, ..cutover.clone() };
            record(app, &mut db, life, &cutover, request.at.is_some()).await?;
        } else if readiness.ready {
            let wait = if early.is_some() { "wait, or give them another day with `dimout tell`" } else { "try again" };
            refusals.push(
                Failure::refused(format!("{} cannot be cut over now: {}", life.name, open.join("; ")))
                    .hint(format!("{wait}; --override REASON goes ahead, and stays on record")),
            );
        } else {
            let (score, of, open) = (readiness.score, readiness.of, open.join("; "));
            refusals.push(
                Failure::refused(format!("{} is not ready ({score} of {of}). Still open: {open}", life.name))
                    .hint("`dimout readiness JOB` says what to do; --override REASON goes ahead, and stays on record"),
            );
        }
    }
    crate::plan::refuse_any(refusals)?;
    db.commit().await?;
    app.wake();
    moves::of_selection(app, &mut *app.store.read().await?, &selection).await
}

/// A rehearsal ends where it began, and so would point the consumers back after the cutover. No override helps that.
async fn refuse_in_a_rehearsal(app: &App, db: &mut Db, lives: &[Life]) -> Result<()> {
    let mut runs = rehearsal::open(db, app.clock.now()).await?;
    runs.retain(|run| run.is_under_way() && run.copy.is_none());
    for life in lives {
        if let Some(run) = runs.iter().find(|run| run.jobs.iter().any(|job| job.id == life.id.to_string())) {
            return Err(Failure::refused(format!("a {} of {} is {}", run.noun(), life.name, run.state))
                .hint(format!("wait for its end; `dimout rehearsal show {}` says what it waits for", run.id)));
        }
    }
    Ok(())
}

async fn terms(app: &App, who: &str, request: &CutOverRequest) -> Result<Cutover> {
    let owner = Form::Owner.read(&request.owner, None)?.filter(|owner| owner != "none");
    let Some(owner) = owner.filter(|_| !request.decommission_by.trim().is_empty()) else {
        let message = "a cutover needs the date by which the old job is gone, and an owner who answers for that";
        return Err(Failure::invalid(message).hint(USAGE));
    };
    let overridden = remark(&request.override_reason, "--override")?;
    if overridden.is_none() && (request.at.is_some() || !request.override_reason.is_empty()) {
        return Err(Failure::invalid("an override, and a cutover on an earlier day, need a reason")
            .hint("give one with --override"));
    }
    let (at, decommission_by) =
        (request.at.unwrap_or(app.clock.now()), date(&request.decommission_by, "--decommission-by")?);
    let day = date_of(at, &settings::zone(&mut *app.store.read().await?).await?);
    if decommission_by < day {
        return Err(Failure::invalid(format!("{decommission_by} is before the cutover, which is on {day}"))
            .hint("give --decommission-by a later date"));
    }
    let (owner, overridden) = (checked_name(&owner, "an owner")?.into(), overridden.map(Into::into));
    Ok(Cutover { at, who: who.into(), decommission_by, owner, overridden, open: Vec::new() })
}

async fn record(app: &App, db: &mut Db, life: &Life, cutover: &Cutover, is_dated: bool) -> Result<()> {
    let (who, reason) = (cutover.who.as_str(), cutover.overridden.as_deref().unwrap_or_default());
    let basis = if cutover.overridden.is_some() { Basis::Attested } else { Basis::Evidence };
    let step = Move { to: Stage::CutOver, basis, who, reason, at: is_dated.then_some(cutover.at) };
    if basis == Basis::Evidence {
        lifecycle::move_to(app, db, life.id, Move { to: Stage::Ready, ..step }).await?;
    }
    lifecycle::move_to(app, db, life.id, step).await?;
    cutover.store(db, life.id).await?;
    let mut detail = format!("to be decommissioned by {}; owner {}", cutover.decommission_by, cutover.owner);
    if !cutover.open.is_empty() {
        detail += &format!("; still open: {}", cutover.open.join("; "));
    }
    let action = if basis == Basis::Evidence { "cut over" } else { "cut over by override" };
    Decision::new(who, action).on(life.id, &life.name).detail(detail).reason(reason).record(app, db).await
}

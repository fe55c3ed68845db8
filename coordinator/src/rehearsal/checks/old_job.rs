//! Whether the old job may be run, and how far behind it has fallen.

use dimout_model::{Failure, Millis, Result, duration};
use dimout_proto::rehearsal::Finding;
use dimout_rules::rehearsal::Kind;

use super::Weight;
use crate::inventory::jobs::Job;
use crate::rehearsal::runbook::{Runbook, Step};
use crate::rehearsal::work::{self, Idle, MOST_PERIODS};
use crate::shadow;
use crate::store::Db;

/// Why a step must not run its job, if that is so.
pub async fn danger(db: &mut Db, step: &Step, now: Millis) -> Result<Option<Failure>> {
    if !matches!(step.does(), Kind::Run | Kind::Backfill) {
        return Ok(None);
    }
    let job = work::job(db, step).await?;
    let refused = |why: &str| Failure::refused(format!("dimout does not {} {}: {why}", step.does(), job.name));
    let by_hand = "make this step manual, or rehearse it on a copy";
    if job.sends_outward() == Some(true) {
        return Ok(Some(refused("it sends something outward, which would be sent again").hint(by_hand)));
    }
    let replacement = shadow::load(db, job.id, now).await?.replacement(db).await?;
    if let Some(shared) = shadow::hazards::of(db, job.id, replacement).await?.iter().find(|it| it.kind == "one-target")
    {
        return Ok(Some(
            refused(&format!("it shares a target with its replacement: {}", shared.message)).hint(by_hand),
        ));
    }
    Ok((job.facts.get("rerunnable").map(String::as_str) != Some("yes")).then(|| {
        refused("it is not recorded as safe to run again")
            .hint(format!("if a second run does no harm: dimout set '{}' rerunnable=yes", job.name))
    }))
}

pub(super) async fn hazards(db: &mut Db, runbook: &Runbook, now: Millis) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for step in &runbook.steps {
        findings.extend(
            danger(db, step, now).await?.map(|failure| Weight::Refuses.at(step.line, "unsafe-to-run", failure)),
        );
        if step.does() == Kind::Resume && work::job(db, step).await?.sends_outward() == Some(true) {
            let failure =
                Failure::refused(format!("{} sends something outward if it falls due meanwhile", step.subject));
            findings.push(Weight::Note.at(step.line, "sends-outward", failure.hint("rehearse between its runs")));
        }
    }
    Ok(findings)
}

pub(super) async fn idleness(db: &mut Db, runbook: &Runbook, job: Job, now: Millis) -> Result<Option<Finding>> {
    let (name, id) = (job.name.clone(), job.id);
    let Idle { since, missed, usual_length } = Idle::of(db, job, now).await?;
    let Some(since) = since.filter(|_| !missed.is_empty()) else { return Ok(None) };
    let count = if missed.len() > MOST_PERIODS { format!("over {MOST_PERIODS}") } else { missed.len().to_string() };
    let mut message =
        format!("{name} has been idle for {}, and has missed {count} of its runs", duration::words(now - since));
    if let Some(needed) = usual_length.map(|usual| usual * missed.len() as Millis) {
        message += &format!("; a backfill would take about {}", duration::words(needed));
        message += if needed > runbook.claimed { ", which is more than the claim" } else { "" };
    }
    let has_backfill = runbook.steps.iter().any(|step| step.does() == Kind::Backfill && step.job == id.0);
    message += if has_backfill { "" } else { "; no step backfills them" };
    Ok(Some(Weight::Note.finding("idle", message, "keep the old job running, unread, and nothing is left to catch up")))
}

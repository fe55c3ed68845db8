//! What a job's rehearsals prove now: the latest pass, and whatever has made it stale.

use dimout_model::{Millis, Result, duration};
use dimout_proto::rehearsal::Rehearsal;
use dimout_proto::values::Time;
use dimout_rules::coverage::Span;
use prost::Message;

use super::record::{Part, Record};
use super::runbook::{Runbook, Step, ids};
use super::{COPIES_COUNT, PASS_LASTS, readers};
use crate::inventory::jobs::{self, Job};
use crate::store::{Db, Id, Pick};

#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// None if the job has no runbook.
    pub claimed: Option<Millis>,
    /// The latest run that timed the whole way back, pass or not, and what it took. A copy's only if copies count.
    pub measured: Option<(Id, Millis)>,
    /// One that is not stale, if there is any.
    pub pass: Option<Pass>,
}

#[derive(Clone, Debug)]
pub struct Pass {
    pub id: Id,
    pub at: Millis,
    pub way_back: Millis,
    pub copy: Option<String>,
    /// Why it does not count. Empty if it does.
    pub stale: Vec<String>,
}

/// So many of a job's latest runs are looked at.
const RUNS_KEPT: u32 = 100;

pub async fn standing(db: &mut Db, job: Id, now: Millis) -> Result<Standing> {
    let runbooks = Runbook::of(db, &Pick::one(job)).await?;
    let claimed = runbooks.iter().find(|runbook| runbook.copy.is_none()).map(|runbook| runbook.claimed);
    let ran = format!("state NOT IN ('missed', 'cancelled') AND {}", Record::of_jobs(&Pick::one(job)));
    let records = Record::all(db, &ran, RUNS_KEPT).await?;
    let copies_count = COPIES_COUNT.text(db).await? == "yes";
    let mut counted = records.iter().filter(|record| copies_count || record.run.copy.is_none());
    let measured = counted.find_map(|record| Some((record.id(), part_of(record, job)?.way_back?)));

    let mut passes = Vec::new();
    for is_copy in [false, true] {
        let mut alike = records.iter().filter(|record| record.run.copy.is_some() == is_copy);
        let Some(record) = alike.find(|record| record.run.state == "passed") else { continue };
        let Some(part) = part_of(record, job) else { continue };
        let (at, stale) = (record.run.ended.unwrap_or_default().millis, why_stale(db, record, part, now).await?);
        let (way_back, copy) = (part.way_back.unwrap_or_default(), record.run.copy.clone());
        passes.push(Pass { id: record.id(), at, way_back, copy, stale });
    }
    Ok(Standing { claimed, measured, pass: passes.into_iter().min_by_key(|pass| !pass.stale.is_empty()) })
}

fn part_of(record: &Record, job: Id) -> Option<&Part> {
    record.parts.iter().find(|part| part.jobs.contains_key(&job.0))
}

/// Every run of these jobs, latest first.
pub async fn summaries(db: &mut Db, jobs: &Pick, now: Millis) -> Result<Vec<Rehearsal>> {
    let records = Record::all(db, &Record::of_jobs(jobs), 0).await?;
    replies(db, &records, now).await
}

/// `records` are latest first. Only a latest pass is worth the work of asking whether it is stale.
pub(super) async fn replies(db: &mut Db, records: &[Record], now: Millis) -> Result<Vec<Rehearsal>> {
    let (mut runs, mut passed) = (Vec::new(), foldhash::HashSet::default());
    for record in records {
        let mut run = record.reply(now)?;
        if run.state == "passed" {
            let is_latest = ids(&run.jobs).filter(|job| passed.insert((*job, run.copy.is_some()))).count() > 0;
            run.stale = if is_latest { stale(db, record, now).await? } else { vec!["a later one has passed".into()] };
        }
        runs.push(run);
    }
    Ok(runs)
}

pub(super) async fn stale(db: &mut Db, record: &Record, now: Millis) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for part in &record.parts {
        let new: Vec<_> =
            why_stale(db, record, part, now).await?.into_iter().filter(|why| !all.contains(why)).collect();
        all.extend(new);
    }
    Ok(all)
}

async fn why_stale(db: &mut Db, record: &Record, part: &Part, now: Millis) -> Result<Vec<String>> {
    let (mut why, run) = (Vec::new(), &record.run);
    let span = Span { from: record.span().from, to: run.ended.unwrap_or_default().millis };
    if run.copy.is_some() && COPIES_COUNT.text(db).await? != "yes" {
        why.push("it ran on a copy, and the setting copies_count is no".into());
    }
    let lasts = PASS_LASTS.duration(db).await?;
    if now - span.to > lasts {
        why.push(format!("it is more than {} old", duration::words(lasts)));
    }

    let pick: Pick = part.jobs.keys().map(|job| Id(*job)).collect();
    let runbooks = Runbook::of(db, &pick).await?;
    let real = runbooks.iter().filter(|runbook| runbook.copy.is_none() && run.copy.is_some());
    match runbooks.iter().filter(|runbook| runbook.copy.is_some() == run.copy.is_some()).collect::<Vec<_>>()[..] {
        [runbook] if runbook.id == part.runbook && real.map(|runbook| &runbook.id).eq(&part.real) => {
            let edited = runbook.digests.iter().filter(|(name, now)| record.digests.get(*name) != Some(now));
            why.extend(edited.map(|(name, _)| format!("{name} has changed")));
            let lapsed = runbook.findings.iter().filter(|it| it.kind.ends_with("-credential") && !it.is_note());
            why.extend(lapsed.map(|finding| format!("at the last check, {}", finding.message)));
        }
        _ => why.push("the runbook has changed".into()),
    }

    let jobs = jobs::load(db, &pick).await?;
    let edited = jobs.iter().filter(|job| part.jobs.get(&job.id.0) != Some(&digest(job)));
    why.extend(edited.map(|job| format!("the job {} has changed", job.name)));
    let steps = runbooks.iter().filter(|runbook| runbook.id == part.runbook).flat_map(|runbook| &runbook.steps);
    let needed: Pick = steps.filter_map(Step::host).chain(jobs.iter().map(|job| job.host)).collect();
    let mut absent = crate::hosts::load(db, &needed, now).await?;
    absent.retain(|host| ["away", "revoked"].contains(&host.state.as_str()));
    why.extend(absent.iter().map(|host| format!("the host {} is {}", host.name, host.state)));
    // One that has only read during the run is the run's own doing.
    let mut new = readers::of(db, &jobs, now).await?;
    new.retain(|reader| !part.readers.contains(&reader.key) && !(span.from..=span.to).contains(&reader.last_read));
    why.extend(new.iter().map(|reader| format!("there is a new consumer, {}", reader.label)));

    let failed =
        format!("state IN ('failed', 'stuck', 'abandoned') AND starts > {} AND {}", span.from, Record::of_jobs(&pick));
    let later = Record::all(db, &failed, 0).await?;
    if let Some(later) = later.iter().find(|later| later.run.copy.is_none() || run.copy.is_some()) {
        let end = if later.run.state == "stuck" { "is stuck" } else { "failed" };
        why.push(format!("the {} of {} {end}", later.run.noun(), Time::from(later.span().from)));
    }
    Ok(why)
}

/// Of what a job runs, when, and as whom. Pausing it, as a cutover does, is no change.
pub(super) fn digest(job: &Job) -> i64 {
    let mut parts: Vec<Vec<u8>> = Vec::new();
    for defined in &job.definitions {
        let mut definition = defined.definition.clone();
        (definition.enabled, definition.line) = (false, 0);
        if let Some(declared) = &mut definition.declared {
            (declared.credentials, declared.owner_hints) = (Vec::new(), Vec::new());
        }
        parts.push(definition.encode_to_vec());
    }
    parts.sort();
    Id::of("job digest", job.id, &parts.iter().map(Vec::as_slice).collect::<Vec<_>>()).0
}

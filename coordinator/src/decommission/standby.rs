//! The standby clock of each retiring job.

use dimout_model::clock::DAY;
use dimout_model::{Millis, Result};
use dimout_proto::decommission::{Checklist as Reply, EndStandbyRequest, LateReader, ShowRequest, Standby};
use dimout_rules::decommission::Status;
use dimout_rules::decommission::standby::{self, FIRST_QUIET, UNKNOWN_CYCLE};
use foldhash::HashMap;
use prost::Message;

use super::checklists::{self, Checklist, on_evidence, step_to};
use super::item::Item;
use super::{quarantine, statement, telling};
use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::datasets::{self, Dataset, Datasets, Depth};
use crate::inventory::jobs::Job;
use crate::plan::lifecycle::{self, Basis, Move, Stage};
use crate::store::{Id, Pick, sql};

/// The latest of them.
const MOST_LATE_READERS: usize = 20;

/// An output that is to fall silent.
pub struct Output {
    dataset: Id,
    name: String,
}

impl Output {
    /// None for one that stays, since its readers may stay too.
    pub fn of(item: &Item) -> Option<Self> {
        (!item.rewritten && !item.is(Status::Kept))
            .then(|| Self { dataset: Id(item.dataset), name: item.name().into() })
    }
}

/// Also moves each job on or back, by its clock and by its items.
pub async fn review(app: &App, jobs: &[&Job], outputs: &HashMap<Id, Vec<Output>>) -> Result<()> {
    let (pick, now): (Pick, _) = (jobs.iter().map(|job| job.id).collect(), app.clock.now());
    let outputs_of = |job: Id| outputs.get(&job).map_or(&[][..], Vec::as_slice);
    let wanted = jobs.iter().flat_map(|job| outputs_of(job.id)).map(|output| output.dataset).collect();
    let datasets = datasets::load(&mut *app.store.read().await?, &wanted, Depth::Hours, now).await?;
    let by_id: HashMap<_, _> = datasets.list.iter().map(|dataset| (dataset.id, dataset)).collect();

    let mut db = app.store.write().await?;
    let mut checklists = checklists::load(&mut db, &pick).await?;
    let quarantines = quarantine::under_way(&mut db).await?;
    for job in jobs {
        let Some(checklist) = checklists.get_mut(&job.id) else { continue };
        let (mut standby, quiet_for) = clock(job, checklist, outputs_of(job.id), &datasets, &by_id);
        let own: Vec<_> = quarantines.iter().filter(|one| one.job == job.id).collect();
        standby.quarantines = own.iter().map(|one| one.brownout.to_string()).collect();
        telling::late_readers(app, &mut db, checklist, &standby.late_readers).await?;
        let last_read = standby.late_readers.first().and_then(|reader| reader.at).unwrap_or_default().millis;
        let (stage, cycle) = (checklist.life.stage(), i64::from(standby.cycle_days) * DAY);
        let reason = |length: Millis| format!("no output was read in {} covered days", length / DAY);
        if own.iter().any(|one| last_read >= one.started) {
            let why = "an output was wanted in its quarantine";
            quarantine::lift(app, &mut db, job.id, why).await?;
            if stage > Stage::Standby {
                lifecycle::move_to(app, &mut db, job.id, on_evidence(Stage::Standby, why)).await?;
            }
        } else if quiet_for >= cycle {
            step_to(app, &mut db, &checklist.life, on_evidence(Stage::Decommissioning, &reason(quiet_for))).await?;
        } else if quiet_for >= FIRST_QUIET {
            step_to(app, &mut db, &checklist.life, on_evidence(Stage::Standby, &reason(quiet_for))).await?;
        }
        if checklist.standby.as_ref() != Some(&standby) {
            sql!("UPDATE checklists SET standby = $2 WHERE job_id = $1", job.id, standby.encode_to_vec())
                .run(&mut db)
                .await?;
        }
    }
    let checklists = checklists::load(&mut db, &pick).await?;
    checklists::progress(app, &mut db, &checklists).await?;
    db.commit().await
}

/// With the length of the quiet so far.
fn clock(
    job: &Job,
    checklist: &Checklist,
    outputs: &[Output],
    datasets: &Datasets,
    by_id: &HashMap<Id, &Dataset>,
) -> (Standby, Millis) {
    let (mut standby, is_own) = (Standby::default(), |other: Id| other == job.id);
    if job.sends_outward() == Some(true) {
        standby.obstacles.push("it sends something outward, whose readers no sensor sees".into());
    } else if outputs.is_empty() {
        standby.obstacles.push("it has no known output of its own to watch".into());
    }
    let (mut cycle, mut from, mut to) = (0, checklist.opened, Millis::MAX);
    for output in outputs {
        let Some(dataset) = by_id.get(&output.dataset) else {
            standby.obstacles.push(format!("{}: it is not watched", output.name));
            continue;
        };
        let mut since = checklist.opened;
        for usage in dataset
            .usage
            .iter()
            .filter(|usage| usage.counts && usage.totals.last_wanted != 0 && !usage.only_by(&is_own))
        {
            let who = datasets.consumer(usage, Depth::Totals).map(|consumer| consumer.to_string()).unwrap_or_default();
            let (own_cycle, at) =
                (standby::cycle(&usage.hours_read(), &datasets.policy.zone), usage.totals.last_wanted);
            if own_cycle > cycle {
                (cycle, standby.slowest) = (own_cycle, Some(who.clone()));
            }
            if at > checklist.opened {
                let (output, output_id) = (output.name.clone(), dataset.id.to_string());
                standby.late_readers.push(LateReader { who, output, output_id, at: Some(at.into()) });
            }
            since = since.max(at);
        }
        let doubt = dataset.doubts_without(&is_own).next().map_or(Ok(()), |doubt| Err(doubt.to_owned()));
        match doubt.and_then(|()| standby::quiet(&dataset.coverage, since)) {
            Ok(quiet) => (from, to) = (from.max(quiet.from), to.min(quiet.to)),
            Err(why) => standby.obstacles.push(format!("{}: {why}", output.name)),
        }
    }
    let cycle = if cycle == 0 { UNKNOWN_CYCLE } else { cycle };
    standby.cycle_days = (cycle / DAY) as u32;
    standby.obstacles.sort();
    standby.late_readers.sort_by(|a, b| (b.at, &b.who, &b.output).cmp(&(a.at, &a.who, &a.output)));
    standby.late_readers.truncate(MOST_LATE_READERS);
    if !standby.obstacles.is_empty() {
        return (standby, 0);
    }
    (Standby { quiet_since: Some(from.into()), ends: Some((from + cycle).into()), ..standby }, to - from)
}

/// On a person's word, where the clock cannot run or need not.
pub async fn end_standby(app: &App, caller: &Caller, request: EndStandbyRequest) -> Result<Reply> {
    let who = caller.operator(Role::Operator)?;
    let said = statement(who, app.clock.now(), &request.reason, "a reason: give one with --reason")?;
    let mut db = app.store.write().await?;
    let life = checklists::named(&mut db, &request.job).await?.life;
    let step = Move { to: Stage::Decommissioning, basis: Basis::Attested, who, reason: &said.text, at: None };
    step_to(app, &mut db, &life, step).await?;
    db.commit().await?;
    app.wake();
    super::show(app, caller, ShowRequest { name: life.id.to_string() }).await
}

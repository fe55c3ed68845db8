//! Items as replies give them: with the command that would remove each, unless something forbids that.

use dimout_model::{Millis, Result};
use dimout_proto::decommission as reply;
use dimout_rules::decommission::{Status, What};
use foldhash::HashMap;

use super::checklists::{self, Checklist};
use super::item::Item;
use super::removal;
use crate::known;
use crate::store::{Db, Id, Pick, sql};

/// For one `job`, an item that falls to a later one is shared with that.
pub async fn replies(db: &mut Db, items: Vec<Item>, job: Option<Id>, now: Millis) -> Result<Vec<reply::Item>> {
    let checklists = checklists::load(db, &items.iter().flat_map(|item| &item.jobs).copied().map(Id).collect()).await?;
    let holders: Pick = items.iter().filter(|item| holds_others(item)).map(|item| Id(item.host)).collect();
    let query = format!(
        "SELECT host_id, MIN(name) FROM items WHERE {} AND guarded = 1 GROUP BY host_id",
        holders.on("host_id")
    );
    let guarded: HashMap<Id, String> = sql!(query).all(db).await?.into_iter().collect();
    let reply = |item: Item| {
        let jobs: Vec<_> = item.jobs.iter().filter_map(|job| checklists.get(&Id(*job))).collect();
        let mut reply = plain(&item, &jobs, now);
        let last = jobs.iter().find(|last| last.life.id.0 == item.job && job.is_some_and(|job| job != last.life.id));
        if let Some(last) = last.filter(|_| item.is(Status::Open)) {
            (reply.status, reply.shared, reply.overdue) = (Status::Shared.to_string(), true, false);
            reply.shared_with.push(last.life.name.clone());
        }
        if !item.state().is_done() && !item.is(Status::Withdrawn) {
            reply.blocked_by = blocks(&item, &jobs, guarded.get(&Id(item.host)).filter(|_| holds_others(&item)));
            reply.cautions = cautions(&item, &jobs);
            reply.command = removal::of(&item).filter(|_| reply.blocked_by.is_empty());
        } else if item.state().is_done() && (item.legal_hold.is_some() || item.needs_archive) {
            reply.cautions.push("it was removed under a legal hold, or with no archive recorded".into());
        }
        reply
    };
    Ok(items.into_iter().map(reply).collect())
}

fn holds_others(item: &Item) -> bool {
    matches!(item.what(), What::Host | What::Database)
}

fn plain(item: &Item, jobs: &[&Checklist], now: Millis) -> reply::Item {
    reply::Item {
        kind: item.kind.clone(),
        name: item.name().into(),
        state: item.state().to_string(),
        id: item.id().to_string(),
        what: item.probe.what.clone(),
        host: known(item.host_name.clone()),
        place: item.place(),
        cause: known(item.cause.clone()),
        since: crate::known_time(item.since),
        by: known(item.by.clone()),
        status: item.status.clone(),
        owner: item.owner.clone(),
        due: item.due.clone(),
        overdue: item.is(Status::Open) && item.late <= now,
        reopened: item.reopened,
        jobs: jobs.iter().map(|job| job.life.name.clone()).collect(),
        job_ids: jobs.iter().map(|job| job.life.id.to_string()).collect(),
        shared: !item.shared_with.is_empty() && !item.state().is_done(),
        shared_with: item.shared_with.clone(),
        attested: item.rests_on.clone(),
        legal_hold: item.legal_hold.clone(),
        archive: item.archive.clone(),
        kept: item.kept.clone(),
        retention: known(item.retention.clone()),
        action: known(item.probe.action.clone()),
        ..reply::Item::default()
    }
}

fn late_reader(item: &Item, job: &Checklist) -> Option<String> {
    let mut readers = job.standby.iter().flat_map(|standby| &standby.late_readers);
    let reader = readers.find(|reader| reader.output_id == Id(item.dataset).to_string())?;
    Some(format!("{} wanted it at {}", reader.who, reader.at.unwrap_or_default()))
}

fn blocks(item: &Item, jobs: &[&Checklist], guarded: Option<&String>) -> Vec<String> {
    let mut blocks = Vec::new();
    if !item.shared_with.is_empty() {
        blocks.push(format!("it is shared with {}", item.shared_with.join(", ")));
    }
    if !item.strangers.is_empty() {
        blocks.push(format!("it has been used from {} in the last 35 days", item.strangers.join(", ")));
    }
    let on_standby = || jobs.iter().filter(|job| job.is_on_standby());
    let still_running = on_standby().filter(|job| jobs.len() > 1 && job.life.standing().still_defined);
    blocks.extend(still_running.map(|job| format!("{} is on standby, and still uses it", job.life.name)));
    blocks.extend(on_standby().find_map(|job| late_reader(item, job)));
    blocks.extend(item.legal_hold.as_ref().map(|hold| format!("it is under a legal hold: {}", hold.text)));
    if item.needs_archive {
        let until = if item.retention == "forever" { "" } else { "until " };
        blocks.push(format!("it must be kept {until}{}, and no archive is recorded", item.retention));
    }
    blocks.extend(guarded.map(|name| format!("{name} on its host is under a legal hold, or lacks its archive")));
    blocks.extend(
        item.kept.as_ref().filter(|_| item.is(Status::Kept)).map(|kept| format!("it is to be kept: {}", kept.text)),
    );
    if item.what().is_output()
        && jobs.iter().any(|job| job.standby.as_ref().is_some_and(|it| !it.quarantines.is_empty()))
    {
        blocks.push("its quarantine is not over".into());
    }
    blocks
}

fn cautions(item: &Item, jobs: &[&Checklist]) -> Vec<String> {
    let mut cautions = Vec::new();
    if jobs.iter().any(|job| job.is_on_standby()) {
        cautions.push(super::WAIT_FOR_STANDBY.into());
    }
    cautions.extend(jobs.iter().filter(|job| !job.is_on_standby()).find_map(|job| late_reader(item, job)));
    if item.what().is_output() && item.retention.is_empty() {
        cautions.push("nobody has said how long it must be kept".into());
    }
    cautions
}

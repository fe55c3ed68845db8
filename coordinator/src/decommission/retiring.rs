//! Retiring a host: what still depends on it, a last check, and a person's word that it was destroyed.

use std::time::{Duration, Instant};

use dimout_model::{Failure, Millis, Result};
use dimout_proto::decommission::{RetireRequest, Retirement, ShowRequest, Statement, Talker};
use dimout_rules::decommission::What;
use dimout_rules::verdict::LEAST_SILENCE;
use prost::Message;

use super::batch::{Batch, ask_again};
use super::evidence::UNCHECKED;
use super::item::{Item, probe};
use super::{checklists, date, offer, review, said_at, showing, statement};
use crate::App;
use crate::access::{Caller, Role};
use crate::holds::decode;
use crate::hosts::{self, Directory, has_agent};
use crate::inventory::{Found, Sort, find};
use crate::plan::lifecycle::checked_name;
use crate::store::{Db, Id, Pick, sql};
use crate::trail::Decision;

pub const AGENT: &str = "dimout-agent";
const TIME_TO_ANSWER: Duration = Duration::from_secs(8);
const MOST_TALKERS: usize = 200;

pub async fn show_retirement(app: &App, caller: &Caller, request: ShowRequest) -> Result<Retirement> {
    caller.operator(Role::Viewer)?;
    review::catch_up(app).await?;
    let db = &mut *app.store.read().await?;
    let host = find(db, &request.name, &[Sort::Host]).await?;
    retirement(db, &host, app.clock.now()).await
}

async fn retirement(db: &mut Db, host: &Found, now: Millis) -> Result<Retirement> {
    let query = sql!("SELECT last_check, destroyed FROM retirements WHERE host_id = $1", host.id);
    let (last_check, destroyed) = query.optional::<(Vec<u8>, Vec<u8>)>(db).await?.unwrap_or_default();
    let said = |bytes: Vec<u8>| (!bytes.is_empty()).then(|| decode::<Statement>(&bytes)).transpose();
    let (last_check, destroyed) = (said(last_check)?, said(destroyed)?);
    let query = "SELECT j.name, (SELECT COUNT(*) FROM checklists c WHERE c.job_id = j.id) FROM jobs j
                 WHERE j.host_id = $1 AND j.gone IS NULL AND j.housekeeping = 0 ORDER BY 1";
    let runs: Vec<(String, i64)> = sql!(query, host.id).all(db).await?;
    let mut items = Item::all(db, "host_id = $1 AND status <> 'withdrawn'", vec![host.id.into()]).await?;
    showing::in_order(&mut items);
    let talkers = talkers(db, host.id, now).await?;

    let mut obstacles: Vec<_> =
        runs.iter().filter(|(_, retiring)| *retiring == 0).map(|(job, _)| format!("{job} still runs on it")).collect();
    // One that has not come since the last check may have moved.
    let is_current = |talker: &&Talker| {
        talker.last_seen.zip(last_check.as_ref()).is_none_or(|(seen, check)| seen.millis > said_at(check))
    };
    obstacles
        .extend(talkers.iter().filter(is_current).map(|talker| format!("{} still uses {}", talker.who, talker.what)));
    let guarded = items.iter().filter(|item| item.is_guarded());
    obstacles.extend(guarded.map(|item| format!("{} is under a legal hold, or lacks its archive", item.name())));
    Ok(Retirement {
        host: host.name.clone(),
        host_id: host.id.to_string(),
        state: (destroyed.as_ref().map(|_| "destroyed").or(last_check.as_ref().map(|_| "retiring")))
            .unwrap_or("in-service")
            .into(),
        clear: obstacles.is_empty(),
        obstacles,
        runs: runs.into_iter().map(|(job, _)| job).collect(),
        talkers,
        items: offer::replies(db, items, None, now).await?,
        last_check,
        destroyed,
    })
}

/// Other machines that have lately used something on it, and live jobs elsewhere whose code names it.
async fn talkers(db: &mut Db, host: Id, now: Millis) -> Result<Vec<Talker>> {
    let directory = Directory::load(db).await?;
    let is_live = "NOT EXISTS (SELECT 1 FROM checklists l WHERE l.job_id = j.id)";
    let query = format!(
        "SELECT j.name, j.host_id, MIN(d.name) FROM datasets d JOIN names n ON n.dataset_id = d.id JOIN declared x ON x.name_id = n.id
         JOIN jobs j ON j.id = x.job_id WHERE d.host_id = $1 AND j.host_id <> $1 AND x.enabled = 1 AND {is_live} GROUP BY j.id, j.name, j.host_id ORDER BY 1"
    );
    let named = sql!(query, host).all::<(String, Id, String)>(db).await?.into_iter();
    let on = |other| directory.name(other).unwrap_or_default();
    let mut talkers: Vec<_> = named
        .map(|(job, other, what)| Talker { who: format!("{job} on {}", on(other)), what, last_seen: None })
        .collect();
    let query = "SELECT c.host_id, c.account, c.client, MIN(d.name), MAX(e.last_seen) FROM datasets d JOIN names n ON n.dataset_id = d.id
                 JOIN edges e ON e.name_id = n.id JOIN consumers c ON c.id = e.consumer_id
                 WHERE d.host_id = $1 AND e.last_seen > $2
                 AND NOT EXISTS (SELECT 1 FROM consumer_notes o WHERE o.consumer_id = c.id AND o.set_aside IS NOT NULL)
                 GROUP BY 1, 2, 3 ORDER BY 5 DESC";
    for (seen_on, account, client, what, at) in
        sql!(query, host, now - LEAST_SILENCE).all::<(Id, String, String, String, Millis)>(db).await?
    {
        let from = directory.resolve(seen_on, &client);
        if from != Some(host) {
            let place = from.and_then(|from| directory.name(from)).unwrap_or(client);
            let who = if account.is_empty() { place } else { format!("{account}@{place}") };
            talkers.push(Talker { who, what, last_seen: Some(at.into()) });
        }
    }
    talkers.truncate(MOST_TALKERS);
    Ok(talkers)
}

pub async fn retire(app: &App, caller: &Caller, request: RetireRequest) -> Result<Retirement> {
    // The attestation revokes an agent.
    let who = caller.operator(if request.destroyed.is_empty() { Role::Operator } else { Role::Admin })?;
    review::review(app).await?;
    let mut db = app.store.read().await?;
    let host = find(&mut db, &request.host, &[Sort::Host]).await?;
    let before = retirement(&mut db, &host, app.clock.now()).await?;
    drop(db);
    if let Some(said) = before.destroyed.as_ref().filter(|_| request.destroyed.is_empty()) {
        return Err(Failure::refused(format!("{} has attested that {} was destroyed", said.by, host.name)));
    }
    match request.destroyed.as_str() {
        "" => check_last(app, who, &host, &request).await?,
        _ => attest(app, who, &host, &request, &before).await?,
    }
    app.wake();
    show_retirement(app, caller, ShowRequest { name: host.id.to_string() }).await
}

/// Has its agent look for everything anew. None if it has no agent, and else whether that answered.
async fn ask(app: &App, host: Id) -> Result<Option<bool>> {
    let mut db = app.store.write().await?;
    if !has_agent(&mut db, host).await? {
        return Ok(None);
    }
    let version = ask_again(&mut db, host, app.clock.now()).await?;
    db.commit().await?;
    app.wake();
    let (asked, mut has_answered) = (Instant::now(), false);
    while asked.elapsed() < TIME_TO_ANSWER {
        tokio::time::sleep(Duration::from_millis(50)).await;
        let db = &mut *app.store.read().await?;
        has_answered =
            sql!("SELECT answered FROM checkers WHERE host_id = $1", host).one::<(i64,)>(db).await?.0 >= version;
        // Its databases and actions answer a moment after its files.
        let unknown = "checker_id = $1 AND state = 'unknown' AND status <> 'withdrawn'";
        if has_answered && Item::all(db, unknown, vec![host.into()]).await?.iter().all(|item| item.cause != UNCHECKED) {
            break;
        }
    }
    Ok(Some(has_answered))
}

async fn check_last(app: &App, who: &str, host: &Found, request: &RetireRequest) -> Result<()> {
    let owner = (!request.owner.trim().is_empty()).then(|| checked_name(&request.owner, "an owner")).transpose()?;
    let due = date(&request.due)?;
    let mut db = app.store.write().await?;
    let mut own = vec![Item::new(host.id, &host.name, probe(What::Host, &host.name, ""))];
    own.extend(
        has_agent(&mut db, host.id).await?.then(|| Item::new(host.id, &host.name, probe(What::Agent, AGENT, ""))),
    );
    let mut batch = Batch::load(&mut db, &own.iter().map(Item::id).collect::<Pick>().on("id")).await?;
    for new in own {
        let item = batch.merge(Item { stands_alone: true, ..new });
        if owner.is_some() || item.given_owner.is_empty() {
            item.given_owner = owner.or(Some(&*item.owner).filter(|known| !known.is_empty())).unwrap_or(who).to_owned();
        }
        due.into_iter().for_each(|due| item.given_due = due.to_string());
    }
    batch.settle(app, &mut db).await?;
    checklists::changed(&mut db).await?;
    db.commit().await?;

    let heard = match ask(app, host.id).await? {
        None => "it has no agent",
        Some(true) => "its agent answered",
        Some(false) => "its agent did not answer",
    };
    let (mut db, now) = (app.store.write().await?, app.clock.now());
    let found = retirement(&mut db, host, now).await?;
    let text =
        format!("{heard}; jobs with an entry on it: {}; others that use it: {}", found.runs.len(), found.talkers.len());
    let check = Statement { by: who.into(), at: Some(now.into()), text };
    let store = "INSERT INTO retirements VALUES ($1, $2, $3) ON CONFLICT (host_id) DO UPDATE SET last_check = excluded.last_check";
    sql!(store, host.id, check.encode_to_vec(), Vec::new()).run(&mut db).await?;
    Decision::new(who, "last check").on(host.id, &host.name).detail(check.text).record(app, &mut db).await?;
    db.commit().await
}

async fn attest(app: &App, who: &str, host: &Found, request: &RetireRequest, before: &Retirement) -> Result<()> {
    let name = &host.name;
    statement(who, 0, &request.destroyed, "evidence, such as a ticket or a certificate of destruction")?;
    if before.last_check.is_none() {
        return Err(
            Failure::refused(format!("{name} has not had its last check")).hint("first: dimout hosts retire HOST")
        );
    }
    if !before.clear && request.despite.trim().is_empty() {
        return Err(Failure::refused(format!("something still depends on {name}: {}", before.obstacles.join("; ")))
            .hint("retire or move that first, or add --override REASON"));
    }
    if ask(app, host.id).await? == Some(true) {
        return Err(Failure::refused(format!("the agent on {name} still answers, so the host has not been destroyed")));
    }
    let (mut db, now) = (app.store.write().await?, app.clock.now());
    let said = statement(who, now, &request.destroyed, "evidence")?;
    sql!("UPDATE retirements SET destroyed = $2 WHERE host_id = $1", host.id, said.encode_to_vec())
        .run(&mut db)
        .await?;
    if has_agent(&mut db, host.id).await? {
        hosts::revoke_agent(app, &mut db, who, host, "the host was destroyed").await?;
    }
    let jobs = sql!("SELECT id FROM jobs WHERE host_id = $1 AND gone IS NULL", host.id).column::<Id>(&mut db).await?;
    forget_jobs(&mut db, &Pick::These(jobs), now).await?;
    let despite = crate::known(request.despite.trim().into())
        .map(|why| format!("despite {}: {why}", before.obstacles.join("; ")));
    let decision = Decision::new(who, "attest host destroyed").on(host.id, name).detail(despite.unwrap_or_default());
    decision.reason(&said.text).record(app, &mut db).await?;
    let mut batch = Batch::load(&mut db, &Pick::one(host.id).on("host_id")).await?;
    for item in batch.items.values_mut() {
        item.forgotten |= item.what() == What::Entry && !item.state().is_done();
        item.cleared = if item.what() == What::Host { now } else { item.cleared };
    }
    batch.settle(app, &mut db).await?;
    checklists::changed(&mut db).await?;
    db.commit().await
}

/// Takes their definitions out of the inventory, as a report of their absence would. Their history stays.
pub async fn forget_jobs(db: &mut Db, jobs: &Pick, now: Millis) -> Result<()> {
    for table in ["definitions", "declared"] {
        sql!(format!("DELETE FROM {table} WHERE {}", jobs.on("job_id"))).run(db).await?;
    }
    sql!(format!("UPDATE jobs SET gone = $1 WHERE gone IS NULL AND {}", jobs.on("id")), now).run(db).await.map(drop)
}

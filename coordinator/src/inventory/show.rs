//! One job, or one dataset: who reads it, when, and on what evidence.

use std::collections::BTreeMap;

use dimout_model::{Failure, Millis, Result};
use dimout_proto::inventory::*;
use dimout_proto::values::Page;
use dimout_rules::rhythm::date_of;

use super::datasets::{self, Depth};
use super::{Sort, facts, find, jobs};
use crate::access::{Caller, Role};
use crate::store::{Db, Id, Pick, sql};
use crate::{App, known, paging};

pub async fn show(app: &App, caller: &Caller, request: ShowRequest) -> Result<Shown> {
    caller.operator(Role::Viewer)?;
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let found = find(db, &request.name, Sort::JOB_OR_DATASET).await?;
    Ok(match found.sort {
        Sort::Job => Shown { job: Some(job(db, found.id, now).await?), dataset: None },
        _ => Shown { job: None, dataset: Some(dataset(db, found.id, request.page, now).await?) },
    })
}

fn vanished() -> Failure {
    Failure::not_found("it has just left the inventory").hint("look it up again")
}

async fn job(db: &mut Db, id: Id, now: Millis) -> Result<JobDetail> {
    let job = jobs::load(db, &Pick::one(id)).await?.pop().ok_or_else(vanished)?;
    let declared = job.declared().next();
    let owner_hints = declared.iter().flat_map(|declared| &declared.owner_hints);
    let credentials = declared.iter().flat_map(|declared| &declared.credentials).cloned();
    let facts = facts::of(db, id).await?;
    let runs = jobs::runs::load(db, &Pick::one(id), now).await?;
    let mut alerts = runs.alerts(&job, now);
    alerts.extend(jobs::runs::clock_order_of(db, &job, now).await?);
    let links = super::links::of_job(db, &job, &mut alerts).await?;
    Ok(JobDetail {
        links,
        scheduled: job.scheduled(),
        job: Some(job.reply()),
        dependencies: job.ties.iter().map(|tie| job.dependency(tie)).collect(),
        definitions: job.definitions.iter().map(jobs::Defined::place).collect(),
        code: declared.map(|declared| declared.code.iter().collect()),
        owner_hints: owner_hints.map(|hint| OwnerHint { owner: hint.owner.clone(), from: hint.from.clone() }).collect(),
        credentials: credentials
            .map(|credential| Credential {
                kind: credential.kind,
                account: known(credential.account),
                place: known(credential.place),
                target: known(credential.target),
                expires: credential.expires.map(Into::into),
            })
            .collect(),
        facts,
        next_runs: job.firings(now, 3).into_iter().map(Into::into).collect(),
        runs: runs.reply(id),
        usual_seconds: runs.usual_duration(id).map(|length| length as f64 / 1000.0),
        alerts,
    })
}

async fn dataset(db: &mut Db, id: Id, page: Option<Page>, now: Millis) -> Result<DatasetDetail> {
    let pick = Pick::one(id);
    let datasets = match page {
        Some(page) => {
            datasets::glance(db, &pick, Depth::Hours, now, page.offset as usize + page.limit as usize).await?
        }
        None => datasets::load(db, &pick, Depth::Hours, now).await?,
    };
    let dataset = datasets.list.first().ok_or_else(vanished)?;

    let naming = "SELECT d.job_id FROM names n JOIN declared d ON d.name_id = n.id WHERE n.dataset_id = $1";
    let naming: Vec<Id> = sql!(naming, id).column(db).await?;
    let jobs =
        jobs::load(db, &dataset.usage.iter().flat_map(|usage| usage.jobs.clone()).chain(naming).collect()).await?;
    let ties = jobs
        .iter()
        .flat_map(|job| job.ties.iter().filter(|tie| tie.dataset == Some(id)).map(|tie| job.dependency(tie)));
    let ties = ties.collect();

    let mut days = BTreeMap::<_, Day>::new();
    for (hour, (reads, writes)) in datasets.hours(db, dataset).await? {
        let date = date_of(hour, &datasets.policy.zone);
        let day = days.entry(date).or_insert_with(|| Day { date: date.to_string(), reads: 0, writes: 0 });
        day.reads += reads;
        day.writes += writes;
    }
    let mut proofs = BTreeMap::<_, Proof>::new();
    for stretch in datasets.watching.bearing_on(dataset, &datasets.passes).into_iter().filter(|one| one.watched) {
        let (from, to) = (Some(stretch.span.from.into()), Some(stretch.span.to.into()));
        let fresh = || Proof { sensor: stretch.sensor.clone(), proof: stretch.words.clone(), from, to };
        let proof = proofs.entry((&stretch.sensor, &stretch.words)).or_insert_with(fresh);
        (proof.from, proof.to) = (proof.from.min(from), proof.to.max(to));
    }

    // The inner limit keeps the store from working out each `last` twice.
    let seen_as =
        "SELECT name FROM (SELECT n.name, (SELECT MAX(e.last_seen) FROM edges e WHERE e.name_id = n.id) AS last
                   FROM names n WHERE n.dataset_id = $1 LIMIT 1000000000) x WHERE last IS NOT NULL
                   GROUP BY name ORDER BY MAX(last) DESC LIMIT 20";
    let seen_as = sql!(seen_as, id).column::<Vec<u8>>(db).await?;
    let mentions = "SELECT DISTINCT m.path, m.line FROM names n JOIN mentions m ON m.name_id = n.id WHERE n.dataset_id = $1 ORDER BY 1, 2";
    let mentions = sql!(mentions, id).all::<(String, i64)>(db).await?;
    let mut reply = datasets.reply(dataset, Depth::Hours);
    reply.consumers = paging::cut(&reply.consumers, page).to_vec();
    Ok(DatasetDetail {
        dataset: Some(reply),
        jobs: ties,
        seen_as: seen_as.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect(),
        days: days.into_values().collect(),
        proofs: proofs.into_values().collect(),
        mentions: mentions.into_iter().map(|(path, line)| format!("{path}:{line}")).collect(),
        facts: facts::of(db, id).await?,
    })
}

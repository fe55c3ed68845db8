//! Every consumer with the breadth of its reading, by which a sweeper is told.

use dimout_model::clock::DAY;
use dimout_model::{Failure, Millis, Result};
use dimout_proto::discovery::{ConsumerList, ConsumerSummary, ConsumersRequest};
use dimout_proto::inventory::Consumer;
use dimout_proto::values::Page;
use foldhash::{HashMap, HashSet};
use prost::Message;

use crate::App;
use crate::access::{Caller, Role};
use crate::haystack::Haystack;
use crate::inventory::Totals;
use crate::inventory::consumers::Consumers;
use crate::paging::{Digest, cut};
use crate::store::{Db, Id, Pick, sql};

/// A sweeper reads at least so many datasets, and at least this share of all that it could.
const SWEEP_DATASETS: usize = 5;
const SWEEP_PERCENT: usize = 70;
const NEW_FOR: Millis = 7 * DAY;

/// Every consumer, encoded to take little room, with the words by which it is found.
#[derive(Default)]
struct Everybody {
    summaries: Vec<Vec<u8>>,
    words: Haystack,
    /// The places of those that are new.
    newcomers: Vec<usize>,
}

pub async fn consumers(app: &App, caller: &Caller, request: ConsumersRequest) -> Result<ConsumerList> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("consumers", request.page, everybody).await?;
    let fitting = all.words.holding(request.search.trim())?;
    all.list(&fitting, request.page)
}

/// Those first seen in the last week that are no known job, and of which nobody has said anything yet.
pub async fn newcomers(app: &App, caller: &Caller, page: Option<Page>) -> Result<ConsumerList> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("consumers", page, everybody).await?;
    all.list(&all.newcomers, page)
}

impl Digest<Everybody> {
    fn list(&self, places: &[usize], page: Option<Page>) -> Result<ConsumerList> {
        let decoded = |place: &usize| ConsumerSummary::decode(&self.summaries[*place][..]).map_err(Failure::internal);
        let consumers = cut(places, page).iter().map(decoded).collect::<Result<_>>()?;
        Ok(ConsumerList { consumers, extent: self.extent(places.len(), page) })
    }
}

async fn everybody(app: App) -> Result<Everybody> {
    let db = &mut *app.store.read().await?;
    let mut all = summaries(db, &Pick::All).await?;
    drop_counters(db, &mut all).await?;
    mark_sweepers(db, &mut all).await?;
    let mut everybody = Everybody::default();
    let is_new = |one: &Consumer| {
        let is_recent = one.first_seen.is_some_and(|first| first.millis > app.clock.now() - NEW_FOR);
        is_recent && one.reads + one.refused > 0 && one.name.is_none() && one.set_aside.is_none() && one.job.is_none()
    };
    for summary in all {
        everybody.newcomers.extend(summary.consumer.as_ref().is_some_and(is_new).then_some(everybody.summaries.len()));
        everybody.words.push(&descriptions(&summary).map(String::as_str).collect::<Vec<_>>().join("\n"));
        everybody.summaries.push(summary.encode_to_vec());
    }
    Ok(everybody)
}

/// A counter moves for everybody's reads, so it would pass for a sweeper. What only it saw is shown on each dataset.
async fn drop_counters(db: &mut Db, all: &mut Vec<ConsumerSummary>) -> Result<()> {
    let query = "SELECT consumer_id FROM edges WHERE consumer_id = $1 AND sensor NOT IN ('counter', 'atime') LIMIT 1";
    let mut counters = HashSet::default();
    for one in all.iter().filter_map(|summary| summary.consumer.as_ref()) {
        let is_nameless = [&one.name, &one.job, &one.user, &one.client, &one.program].iter().all(|it| it.is_none());
        if is_nameless && sql!(query, one.id.parse::<Id>()?).column::<Id>(db).await?.is_empty() {
            counters.insert(one.id.clone());
        }
    }
    all.retain(|summary| summary.consumer.as_ref().is_none_or(|one| !counters.contains(&one.id)));
    Ok(())
}

/// The words by which a person might pick it out.
pub fn descriptions(summary: &ConsumerSummary) -> impl Iterator<Item = &String> {
    let consumer = summary.consumer.iter();
    consumer.flat_map(|one| [&one.name, &one.job, &one.user, &one.client, &one.host, &one.program]).flatten()
}

/// Those that read most widely first. One that was merged is counted with the other.
pub async fn summaries(db: &mut Db, pick: &Pick) -> Result<Vec<ConsumerSummary>> {
    let query = format!(
        "SELECT consumer_id, CAST(SUM(reads) AS BIGINT), CAST(SUM(writes) AS BIGINT), CAST(SUM(refused) AS BIGINT),
         MIN(first_seen), MAX(last_seen), COUNT(DISTINCT CASE WHEN last_wanted <> 0 THEN n.dataset_id END)
         FROM edges e JOIN names n ON n.id = e.name_id WHERE {} GROUP BY consumer_id, sensor",
        pick.on("consumer_id")
    );
    let mut by_consumer = HashMap::<Id, (Totals, i64)>::default();
    for (id, reads, writes, refused, first, last, breadth) in
        sql!(query).all::<(Id, i64, i64, i64, Millis, Millis, i64)>(db).await?
    {
        let [reads, writes, refused] = [reads, writes, refused].map(i64::unsigned_abs);
        let (totals, widest) = by_consumer.entry(id).or_default();
        totals.keep_greater(&Totals { reads, writes, refused, first, last, last_wanted: 0 });
        *widest = breadth.max(*widest);
    }
    let traced = format!("SELECT DISTINCT consumer_id, job_id FROM traces WHERE {}", pick.on("consumer_id"));
    let mut jobs = HashMap::<Id, Option<Id>>::default();
    for (consumer, job) in sql!(traced).all(db).await? {
        // Traced to several jobs, it is none of them.
        jobs.entry(consumer).and_modify(|known| *known = None).or_insert(Some(job));
    }
    let directory = Consumers::load(db, pick, jobs.values().flatten().copied().collect()).await?;
    let mut merged = HashMap::<Id, (Totals, i64)>::default();
    for (id, (totals, breadth)) in by_consumer {
        let (sum, widest) = merged.entry(directory.get(id).map_or(id, |who| who.id)).or_default();
        sum.add(&totals);
        *widest = breadth.max(*widest);
    }
    let mut merged: Vec<_> = merged.into_iter().collect();
    merged.sort_by_key(|(id, (totals, breadth))| (-breadth, std::cmp::Reverse(totals.reads), *id));
    let summary = |(id, (totals, breadth)): (Id, (Totals, i64))| {
        let who = directory.get(id)?;
        Some(ConsumerSummary {
            consumer: Some(directory.reply(who, who.job.or(jobs.get(&id).copied().flatten()), &totals)),
            seen_on: directory.hosts.name(who.seen_on),
            datasets_read: breadth.unsigned_abs(),
            may_be_sweeper: None,
        })
    };
    Ok(merged.into_iter().filter_map(summary).collect())
}

/// By breadth alone, never by name: a partner's feed is `rsync` too, but of one folder.
async fn mark_sweepers(db: &mut Db, summaries: &mut [ConsumerSummary]) -> Result<()> {
    let query =
        "SELECT d.host_id, d.kind, d.db, COUNT(DISTINCT d.id) FROM datasets d JOIN names n ON n.dataset_id = d.id
                 WHERE n.present = 1 GROUP BY d.host_id, d.kind, d.db";
    let rows = sql!(query).all::<(Id, String, String, i64)>(db).await?.into_iter();
    let listed: HashMap<_, _> =
        rows.map(|(host, kind, database, count)| ((host, kind, database), count as usize)).collect();
    let Some(fewest) = listed.values().filter(|count| **count >= SWEEP_DATASETS).min() else { return Ok(()) };
    let enough = SWEEP_DATASETS.max(fewest * SWEEP_PERCENT / 100) as u64;

    for summary in summaries.iter_mut().filter(|summary| summary.datasets_read >= enough) {
        let Some(consumer) = summary.consumer.as_ref().filter(|consumer| consumer.set_aside.is_none()) else {
            continue;
        };
        let query = "SELECT DISTINCT d.host_id, d.kind, d.db, d.name FROM edges e JOIN names n ON n.id = e.name_id
                     JOIN datasets d ON d.id = n.dataset_id WHERE e.consumer_id = $1 AND e.reads > 0";
        let mut read = HashMap::<_, Vec<String>>::default();
        for (host, kind, database, name) in
            sql!(query, consumer.id.parse::<Id>()?).all::<(Id, String, String, _)>(db).await?
        {
            read.entry((host, kind, database)).or_default().push(name);
        }
        summary.may_be_sweeper = read.iter().find_map(|(place, names)| {
            let (count, all) = (names.len(), names.len().max(*listed.get(place)?));
            let folders: HashSet<_> = names.iter().filter_map(|name| Some(name.rsplit_once(['/', '\\'])?.0)).collect();
            let is_broad = count >= SWEEP_DATASETS && count * 100 >= all * SWEEP_PERCENT && folders.len() != 1;
            is_broad.then(|| format!("it reads {count} of the {all} {}s known there", place.1))
        });
    }
    Ok(())
}

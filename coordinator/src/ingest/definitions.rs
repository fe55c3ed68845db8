//! Definitions, and the jobs that outlast their edits.

use dimout_model::findings::{Definition, Definitions, trigger};
use dimout_model::{Failure, Millis, Result};
use foldhash::{HashMap, HashSet};
use prost::Message;

use super::{Names, Origin, key_id};
use crate::inventory::{self, Use};
use crate::store::{Db, Id, Pick, among, delete_among, insert_many, row, sql};

/// A definition as its origin had it before.
struct Former {
    job: Id,
    since: Millis,
    definition: Definition,
}

/// Many origins at once, since a disk may have thousands. Of two reports of one origin, the later stands.
pub async fn store(db: &mut Db, origin: &Origin, names: &mut Names, found: &[Definitions]) -> Result<()> {
    if found.is_empty() {
        return Ok(());
    }
    let (host, mut seen) = (origin.host, HashSet::default());
    let mut found: Vec<_> = found.iter().rev().filter(|it| seen.insert(&it.origin)).collect();
    found.reverse();
    let places: Vec<_> = found.iter().map(|it| &*it.origin).collect();
    let (mut former, mut former_names) = (Vec::new(), Vec::<Id>::new());
    for take in among(db, "DELETE FROM definitions", host, "origin", &places, "RETURNING job_id, since, definition") {
        for (job, since, bytes) in take.all::<(Id, Millis, Vec<u8>)>(db).await? {
            former.push(Former { job, since, definition: Definition::decode(&bytes[..]).map_err(Failure::internal)? });
        }
    }
    if !former.is_empty() {
        for take in among(db, "DELETE FROM declared", host, "origin", &places, "RETURNING name_id") {
            former_names.extend(take.column::<Id>(db).await?);
        }
        delete_among(db, "job_words", host, "origin", &places).await?;
    }

    let all: Vec<_> = found.iter().flat_map(|it| &it.definitions).collect();
    let mut jobs = jobs_of(db, host, &all, &former).await?.into_iter();
    let unchanged: HashMap<_, _> = former.iter().map(|was| (timing(was.job, &was.definition), was.since)).collect();
    let (mut job_rows, mut joined) = (HashMap::default(), HashMap::default());
    let (mut keys, mut definitions, mut declared, mut words) = (vec![], vec![], vec![], vec![]);
    for Definitions { origin: place, definitions: here } in found {
        for ((position, definition), (job, has_joined)) in here.iter().enumerate().zip(jobs.by_ref()) {
            let Definition { name, kind, user, housekeeping, .. } = definition;
            let key = key_id(host, &definition.key);
            let since = unchanged.get(&timing(job, definition)).copied().unwrap_or(origin.received);
            let rows = if has_joined { &mut joined } else { &mut job_rows };
            rows.insert(job, row![job, host, name, kind, user, *housekeeping, None::<i64>]);
            keys.push(row![key, job]);
            definitions.push(row![host, place, position, job, key, since, definition.encode_to_vec()]);
            words.extend(
                inventory::links::words(definition).map(|(word, goes_by)| row![host, place, job, word, goes_by]),
            );
            if !housekeeping {
                let uses = uses(definition).into_iter();
                declared.extend(uses.map(|(how, dataset)| {
                    row![host, place, job, names.written_down(dataset), how.word(), definition.enabled]
                }));
            }
        }
    }
    let into = "jobs (id, host_id, name, kind, account, housekeeping, gone)";
    let revive = "ON CONFLICT (id) DO UPDATE SET gone = NULL";
    let renew =
        "name = excluded.name, kind = excluded.kind, account = excluded.account, housekeeping = excluded.housekeeping";
    insert_many(db, into, &format!("{revive}, {renew}"), job_rows.into_values().collect()).await?;
    // A job keeps the name that its first scheduler gave it.
    insert_many(db, into, revive, joined.into_values().collect()).await?;
    insert_many(db, "job_keys", "ON CONFLICT DO NOTHING", keys).await?;
    insert_many(db, "definitions", "", definitions).await?;
    insert_many(db, "declared", "ON CONFLICT DO NOTHING", declared).await?;
    insert_many(db, "job_words", "ON CONFLICT DO NOTHING", words).await?;
    names.save(db).await?;

    if !former.is_empty() {
        let mark_gone = format!(
            "UPDATE jobs SET gone = $1 WHERE {} AND NOT EXISTS (SELECT 1 FROM definitions d WHERE d.job_id = jobs.id)",
            former.iter().map(|was| was.job).collect::<Pick>().on("id")
        );
        sql!(mark_gone, origin.received).run(db).await?;
        inventory::forget_unused_names(db, former_names).await?;
    }
    Ok(())
}

fn timing(job: Id, definition: &Definition) -> (Id, &str, bool) {
    (job, &definition.schedule, definition.enabled)
}

/// The job of each definition: the one that has had its key; or else the one that another scheduler
/// runs the same command for, which it then joins; or else one of the same name and user that has just
/// lost its definition here, or lost its last one earlier; or else a new one.
async fn jobs_of(db: &mut Db, host: Id, definitions: &[&Definition], former: &[Former]) -> Result<Vec<(Id, bool)>> {
    let keys: Vec<_> = definitions.iter().map(|definition| key_id(host, &definition.key)).collect();
    let query = format!("SELECT key_id, job_id FROM job_keys WHERE {}", Pick::These(keys.clone()).on("key_id"));
    let mut by_key: HashMap<Id, Id> = sql!(query).all(db).await?.into_iter().collect();
    let mut taken: HashSet<Id> = by_key.values().copied().collect();

    let gone: Vec<(Id, String, String)> = if by_key.len() < keys.len() {
        let query = "SELECT id, name, account FROM jobs WHERE gone IS NOT NULL AND host_id = $1 ORDER BY gone DESC";
        sql!(query, host).all(db).await?
    } else {
        Vec::new()
    };
    let here = former.iter().map(|was| (was.job, &was.definition.name, &was.definition.user));
    let mut vacant = HashMap::<(&str, &str), Vec<Id>>::default();
    for (job, name, user) in here.chain(gone.iter().map(|(job, name, user)| (*job, name, user))) {
        vacant.entry((name, user)).or_default().push(job);
    }

    let work = |of: &Definition| (!of.work.is_empty()).then(|| Id::of("work", host, &[of.work.as_bytes()]));
    let works: Pick = definitions.iter().filter_map(|definition| work(definition)).collect();
    let query = format!("SELECT work_id, job_id, scheduler FROM job_works WHERE {}", works.on("work_id"));
    let rows = sql!(query).all::<(Id, Id, String)>(db).await?.into_iter();
    let mut by_work: HashMap<_, _> = rows.map(|(work, job, scheduler)| (work, (job, scheduler))).collect();

    let (mut jobs, mut claims) = (Vec::new(), Vec::new());
    for (definition, key) in definitions.iter().zip(keys) {
        let work = work(definition);
        let first = work.and_then(|work| by_work.get(&work));
        let twin = first.filter(|(_, scheduler)| *scheduler != definition.scheduler).map(|(job, _)| *job);
        let job = *by_key.entry(key).or_insert_with(|| {
            let mut alike = vacant.get(&(&*definition.name, &*definition.user)).into_iter().flatten().copied();
            twin.or_else(|| alike.find(|job| taken.insert(*job))).unwrap_or_else(|| Id::of("job", key, &[]))
        });
        if let Some(work) = work.filter(|_| first.is_none()) {
            by_work.insert(work, (job, definition.scheduler.clone()));
            claims.push(row![work, job, &definition.scheduler]);
        }
        jobs.push((job, twin == Some(job)));
    }
    insert_many(db, "job_works", "ON CONFLICT DO NOTHING", claims).await?;
    Ok(jobs)
}

fn uses(definition: &Definition) -> Vec<(Use, &dimout_model::findings::DatasetRef)> {
    let mut uses = Vec::new();
    if let Some(declared) = &definition.declared {
        for (how, datasets) in [
            (Use::Reads, &declared.reads),
            (Use::Writes, &declared.writes),
            (Use::Calls, &declared.calls),
            (Use::Names, &declared.named),
            (Use::TestsFor, &declared.flags),
        ] {
            uses.extend(datasets.iter().map(|dataset| (how, dataset)));
        }
    }
    for trigger in &definition.triggers {
        if let Some(trigger::On::Arrival(dataset)) = &trigger.on {
            uses.push((Use::TestsFor, dataset));
        }
    }
    uses
}

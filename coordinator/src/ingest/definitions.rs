//! Definitions, and the jobs that outlast their edits.

use dimout_model::findings::{Definition, Definitions, trigger};
use dimout_model::{Failure, Millis, Result};
use foldhash::HashMap;
use prost::Message;

use super::{Names, Origin, key_id};
use crate::inventory::{self, Use};
use crate::store::{Db, Id, Pick, insert_many, row, sql};

/// A definition as its origin had it before.
struct Former {
    job: Id,
    since: Millis,
    definition: Definition,
}

pub async fn store(db: &mut Db, origin: &Origin, names: &mut Names, found: &Definitions) -> Result<()> {
    let (host, place) = (origin.host, &found.origin);
    let mut former = Vec::new();
    let take = "DELETE FROM definitions WHERE host_id = $1 AND origin = $2 RETURNING job_id, since, definition";
    for (job, since, bytes) in sql!(take, host, place).all::<(Id, Millis, Vec<u8>)>(db).await? {
        former.push(Former { job, since, definition: Definition::decode(&bytes[..]).map_err(Failure::internal)? });
    }
    let take = "DELETE FROM declared WHERE host_id = $1 AND origin = $2 RETURNING name_id";
    let former_names: Vec<Id> = sql!(take, host, place).column(db).await?;
    sql!("DELETE FROM job_words WHERE host_id = $1 AND origin = $2", host, place).run(db).await?;

    let mut words = Vec::new();
    let jobs = jobs_of(db, host, &found.definitions, &former).await?;
    let unchanged: HashMap<_, _> = former.iter().map(|was| (timing(was.job, &was.definition), was.since)).collect();
    let (mut job_rows, mut keys, mut definitions, mut declared) = (HashMap::default(), vec![], vec![], vec![]);
    for (position, (definition, job)) in found.definitions.iter().zip(jobs).enumerate() {
        let Definition { name, kind, user, housekeeping, .. } = definition;
        let key = key_id(host, &definition.key);
        let since = unchanged.get(&timing(job, definition)).copied().unwrap_or(origin.received);
        job_rows.insert(job, row![job, host, name, kind, user, *housekeeping, None::<i64>]);
        keys.push(row![key, job]);
        definitions.push(row![host, place, position, job, key, since, definition.encode_to_vec()]);
        words.extend(inventory::links::words(definition).map(|(word, goes_by)| row![host, place, job, word, goes_by]));
        if !housekeeping {
            let uses = uses(definition).into_iter();
            declared.extend(uses.map(|(how, dataset)| {
                row![host, place, job, names.written_down(dataset), how.word(), definition.enabled]
            }));
        }
    }
    let revive =
        "ON CONFLICT (id) DO UPDATE SET name = excluded.name, kind = excluded.kind, account = excluded.account,
                  housekeeping = excluded.housekeeping, gone = NULL";
    insert_many(
        db,
        "jobs (id, host_id, name, kind, account, housekeeping, gone)",
        revive,
        job_rows.into_values().collect(),
    )
    .await?;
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

/// The job of each definition: the one that has had its key; or else one of the same name and
/// user that has just lost its definition here, or lost its last one earlier; or else a new one.
async fn jobs_of(db: &mut Db, host: Id, definitions: &[Definition], former: &[Former]) -> Result<Vec<Id>> {
    let keys: Vec<_> = definitions.iter().map(|definition| key_id(host, &definition.key)).collect();
    let query = format!("SELECT key_id, job_id FROM job_keys WHERE {}", Pick::These(keys.clone()).on("key_id"));
    let mut by_key: HashMap<Id, Id> = sql!(query).all(db).await?.into_iter().collect();
    let mut taken: foldhash::HashSet<Id> = by_key.values().copied().collect();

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

    let job_of = |(definition, key): (&Definition, Id)| {
        *by_key.entry(key).or_insert_with(|| {
            let mut alike = vacant.get(&(&*definition.name, &*definition.user)).into_iter().flatten().copied();
            alike.find(|job| taken.insert(*job)).unwrap_or_else(|| Id::of("job", key, &[]))
        })
    };
    Ok(definitions.iter().zip(keys).map(job_of).collect())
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

//! Jobs that are made of other jobs, as an Airflow DAG is of its tasks.

use std::collections::BTreeSet;

use dimout_model::Result;
use dimout_model::findings::{Declared, Definition, Findings};
use prost::Message;

use super::{SENSOR, alone, definition};
use crate::ingest::key_id;
use crate::store::{Db, Id, Pick, sql};

/// Adds the job to `findings` if it is new, or starts other tasks than before, or is now `declared` otherwise.
pub(super) async fn define(
    db: &mut Db,
    findings: &mut Findings,
    host: Id,
    [key, name]: [&str; 2],
    declared: Option<Declared>,
) -> Result<()> {
    let stored = sql!("SELECT definition FROM definitions WHERE host_id = $1 AND origin = $2", host, key);
    let stored = stored.optional::<(Vec<u8>,)>(db).await?.and_then(|(bytes,)| Definition::decode(&bytes[..]).ok());
    let query = "SELECT child_name FROM lineage_parents WHERE parent_id = $1";
    let mut starts: Vec<String> = sql!(query, key_id(host, key)).column(db).await?;
    starts.sort_unstable();
    let mut declared = declared.or_else(|| stored.as_ref()?.declared.clone());
    if !starts.is_empty() {
        declared = Some(Declared { starts, partial: true, ..declared.unwrap_or_default() });
    }
    if stored.is_none_or(|stored| stored.declared != declared) {
        findings.definitions.push(alone(Definition { declared, ..definition(key, name, SENSOR) }));
    }
    Ok(())
}

/// The job itself, its tasks, and theirs.
pub async fn with_tasks(db: &mut Db, job: Id) -> Result<BTreeSet<Id>> {
    let (mut all, mut latest) = (BTreeSet::from([job]), vec![job]);
    while !latest.is_empty() {
        let query = format!(
            "SELECT child.job_id FROM definitions parent JOIN lineage_parents ON parent_id = parent.key_id
             JOIN definitions child ON child.host_id = parent.host_id AND child.key_id = child_id WHERE {}",
            Pick::These(latest).on("parent.job_id")
        );
        latest = sql!(query).column(db).await?;
        latest.retain(|task| all.insert(*task));
    }
    Ok(all)
}

//! In a rush, batches of plain reads are acknowledged as they came, and added to the totals afterwards.
//! A host reads the same things again and again, so the longer that takes, the more batches share each row written.

use dimout_model::findings::Findings;
use dimout_model::{Failure, Millis, Result};
use prost::Message;

use super::Origin;
use crate::App;
use crate::store::{Db, Id, Savepoint, insert_many, row, sql};

/// Past this a host's batches are stored before they are acknowledged, which slows it down.
pub const MOST_PER_HOST: usize = 60;
const LARGEST_BATCH: usize = 256 << 10;
const HOSTS_PER_COMMIT: usize = 50;

/// Only findings that give the same in any order, and that nothing running waits for.
pub fn takes(findings: &[u8]) -> bool {
    let is_plain = |findings: Findings| {
        Findings { accesses: Vec::new(), coverage: Vec::new(), gaps: Vec::new(), ..findings } == Findings::default()
    };
    findings.len() <= LARGEST_BATCH && Findings::decode(findings).is_ok_and(is_plain)
}

pub async fn add(db: &mut Db, batches: Vec<(Origin, &Vec<u8>)>) -> Result<()> {
    let rows =
        batches.into_iter().map(|(from, findings)| row![from.host, from.received, from.clock_error, findings.clone()]);
    insert_many(db, "inbox", "", rows.collect()).await.map(drop)
}

/// Stores all of one host's together.
pub async fn empty(db: &mut Db, host: Id) -> Result<()> {
    let take = sql!("DELETE FROM inbox WHERE host_id = $1 RETURNING clock_error, received, findings", host);
    let mut batches: Vec<(Millis, Millis, Vec<u8>)> = take.all(db).await?;
    batches.sort_by_key(|&(clock_error, received, _)| (clock_error, received));
    for alike in batches.chunk_by(|a, b| a.0 == b.0) {
        let mut origin = Origin { host, received: 0, clock_error: alike[0].0, keep_history: true };
        let mut findings = Findings::default();
        for (_, received, bytes) in alike {
            findings.merge(&bytes[..]).map_err(Failure::internal)?;
            origin.received = *received;
        }
        super::store(db, &origin, findings).await?;
    }
    Ok(())
}

/// Goes once through the hosts that have any waiting.
pub async fn empty_all(app: &App) -> Result<()> {
    let next = format!("SELECT DISTINCT host_id FROM inbox WHERE host_id > $1 ORDER BY 1 LIMIT {HOSTS_PER_COMMIT}");
    let mut after = Id(-1);
    loop {
        let hosts: Vec<Id> = sql!(next.clone(), after).column(&mut *app.store.read().await?).await?;
        let Some(&last) = hosts.last() else { return Ok(()) };
        let mut db = app.store.write().await?;
        for host in hosts {
            // One host's that cannot be stored stay where they are, and hold up no other's.
            let savepoint = Savepoint::set(&mut db).await?;
            let stored = empty(&mut db, host).await;
            if let Err(failure) = savepoint.end(&mut db, stored).await? {
                tracing::warn!("the findings of host {host} wait in the inbox: {failure}");
            }
        }
        db.commit().await?;
        app.wake();
        after = last;
    }
}

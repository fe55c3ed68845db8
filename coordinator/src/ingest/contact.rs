//! When each host was last heard from, how much it has waiting, and the error of its clock.

use dimout_model::clock::MINUTE;
use dimout_model::{Millis, Result};
use dimout_proto::agent::Batch;
use foldhash::HashMap;

use crate::store::{Db, Id, Pick, insert_many, row, sql};

/// A smaller difference between the clocks cannot be told from a slow link.
const LEAST_CLOCK_ERROR: Millis = 5 * MINUTE;
const CLOCK_ERROR_PROVED_AFTER: Millis = MINUTE / 2;

#[derive(Default)]
pub struct Contact {
    last_seen: Option<Millis>,
    error: Millis,
    /// The error that its batches suggest, and since when.
    seen: Millis,
    since: Millis,
    /// Set once it has been noted.
    backlog: Option<u64>,
}

impl Contact {
    pub async fn load(db: &mut Db, hosts: &Pick) -> Result<HashMap<Id, Self>> {
        let columns = "id, last_seen, clock_error, clock_error_seen, clock_error_seen_since";
        let rows = sql!(format!("SELECT {columns} FROM hosts WHERE {}", hosts.on("id"))).all(db).await?.into_iter();
        Ok(rows
            .map(|(id, last_seen, error, seen, since)| (id, Self { last_seen, error, seen, since, backlog: None }))
            .collect())
    }

    /// Gives the error of the host's clock. It is in whole minutes, so that it stays the same from one
    /// batch to the next. Once a host is known, a change must last: batches that were held up on their
    /// way look late too, but come all at once.
    pub fn note(&mut self, received: Millis, batches: &[Batch]) -> Millis {
        let (sent_at, backlog) = batches.last().map_or((0, 0), |batch| (batch.sent_at, batch.backlog));
        let backlog = backlog.saturating_sub(batches.iter().map(|batch| batch.findings.len() as u64).sum());
        let behind = if sent_at == 0 { 0 } else { received.saturating_sub(sent_at).clamp(-(1 << 47), 1 << 47) };
        let seen = if behind.abs() < LEAST_CLOCK_ERROR { 0 } else { (behind + MINUTE / 2).div_euclid(MINUTE) * MINUTE };
        let agree = |other: Millis| (seen - other).abs() <= MINUTE;
        let since = if agree(self.seen) { self.since } else { received };
        let is_sure = self.last_seen.is_none() || received - since >= CLOCK_ERROR_PROVED_AFTER;
        let error = if is_sure && !agree(self.error) { seen } else { self.error };
        *self = Self { last_seen: Some(received), error, seen, since, backlog: Some(backlog) };
        error
    }

    pub async fn save(db: &mut Db, contacts: HashMap<Id, Self>) -> Result<()> {
        let columns = ["last_seen", "clock_error", "clock_error_seen", "clock_error_seen_since", "backlog"];
        let into = format!("hosts (id, name, {})", columns.join(", "));
        let update = columns.map(|column| format!("{column} = excluded.{column}")).join(", ");
        let rows = contacts
            .into_iter()
            .filter_map(|(id, one)| Some(row![id, "", one.last_seen, one.error, one.seen, one.since, one.backlog?]));
        insert_many(db, &into, &format!("ON CONFLICT (id) DO UPDATE SET {update}"), rows.collect()).await.map(drop)
    }
}

//! Reads, writes and refusals: totals per hour, and over all time.

use std::collections::BTreeMap;

use dimout_model::clock::HOUR;
use dimout_model::findings::{ConsumerRef, Findings};
use dimout_model::{Millis, Result};
use foldhash::{HashMap, HashSet};

use super::{Names, Origin, key_id};
use crate::inventory::Totals;
use crate::store::{Db, Id, Value, insert_many, row};

/// The rows of any number of hosts, each added once, to be stored together.
#[derive(Default)]
pub struct Rows {
    consumers: Vec<[Value; 6]>,
    edges: Vec<[Value; 9]>,
    hours: Vec<[Value; 8]>,
    refusals: Vec<[Value; 8]>,
    hours_to_trace: HashSet<Millis>,
}

impl Rows {
    pub fn add(&mut self, origin: &Origin, names: &mut Names, findings: &Findings) {
        let nobody = ConsumerRef::default();
        let mut consumers = HashMap::<&ConsumerRef, Id>::default();
        // In key order, which is the order of the tables' own indexes.
        let mut edges = BTreeMap::<(Id, Id, &str), Totals>::new();
        let mut hours = BTreeMap::<(Id, Id, &str, Millis), Totals>::new();

        for access in &findings.accesses {
            let Some(dataset) = &access.dataset else { continue };
            let (name, who) = (names.seen(dataset), access.consumer.as_ref().unwrap_or(&nobody));
            let consumer = *consumers.entry(who).or_insert_with(|| consumer_id(origin.host, who));
            let (first, last) = (origin.time(access.first), origin.time(access.last));
            let last_wanted = if access.reads == 0 { 0 } else { or_now(last, origin) };
            let totals = Totals { reads: access.reads, writes: access.writes, refused: 0, first, last, last_wanted };
            edges.entry((name, consumer, &access.sensor)).or_default().add(&totals);
            if origin.keep_history && last != 0 {
                let hour = last - last % HOUR;
                hours.entry((name, consumer, &access.sensor, hour)).or_default().add(&totals);
                if who.job.is_empty() {
                    self.hours_to_trace.insert(hour);
                }
            }
        }
        for refusal in &findings.refusals {
            let Some(dataset) = &refusal.dataset else { continue };
            let (name, who) = (names.seen(dataset), refusal.consumer.as_ref().unwrap_or(&nobody));
            let consumer = *consumers.entry(who).or_insert_with(|| consumer_id(origin.host, who));
            let (at, refused) = (origin.time(refusal.at), refusal.count.max(1));
            let last_wanted = if refusal.write { 0 } else { or_now(at, origin) };
            let totals = Totals { refused, first: at, last: at, last_wanted, ..Totals::default() };
            edges.entry((name, consumer, &refusal.sensor)).or_default().add(&totals);
            self.refusals.push(row![
                name,
                consumer,
                &refusal.sensor,
                at,
                origin.received,
                refused,
                refusal.write,
                &refusal.reason
            ]);
        }

        self.consumers.extend(consumers.into_iter().map(|(who, id)| {
            row![id, origin.host, &who.user, &who.client, &who.program, key_id(origin.host, &who.job)]
        }));
        self.edges.extend(edges.into_iter().map(|((name, consumer, sensor), t)| {
            row![name, consumer, sensor, t.reads, t.writes, t.refused, t.first, t.last, t.last_wanted]
        }));
        self.hours.extend(hours.into_iter().map(|((name, consumer, sensor, hour), t)| {
            row![name, consumer, sensor, hour, t.reads, t.writes, t.first, t.last]
        }));
    }

    pub async fn save(self, db: &mut Db) -> Result<()> {
        insert_many(db, "consumers", "ON CONFLICT DO NOTHING", self.consumers).await?;
        let add = format!(
            "ON CONFLICT (name_id, consumer_id, sensor) DO UPDATE SET {}, refused = edges.refused + excluded.refused, {}",
            add_totals("edges"),
            keep_greater("edges", "last_wanted")
        );
        insert_many(db, "edges", &add, self.edges).await?;
        let add = format!("ON CONFLICT (name_id, consumer_id, sensor, hour) DO UPDATE SET {}", add_totals("accesses"));
        insert_many(db, "accesses", &add, self.hours).await?;
        insert_many(db, "refusals", "", self.refusals).await?;
        crate::inventory::trace_again(db, self.hours_to_trace).await
    }
}

/// A read with no time of its own must not pass for an old one.
fn or_now(at: Millis, origin: &Origin) -> Millis {
    if at == 0 { origin.received } else { at }
}

fn consumer_id(host: Id, who: &ConsumerRef) -> Id {
    Id::of("consumer", host, &[&who.user, &who.client, &who.program, &who.job].map(String::as_bytes))
}

fn add_totals(table: &str) -> String {
    format!(
        "reads = {table}.reads + excluded.reads, writes = {table}.writes + excluded.writes, {},
         first_seen = CASE WHEN excluded.first_seen <> 0 AND ({table}.first_seen = 0 OR excluded.first_seen < {table}.first_seen)
         THEN excluded.first_seen ELSE {table}.first_seen END",
        keep_greater(table, "last_seen")
    )
}

// The two stores have no common name for the greater of two values.
fn keep_greater(table: &str, column: &str) -> String {
    format!(
        "{column} = CASE WHEN excluded.{column} > {table}.{column} THEN excluded.{column} ELSE {table}.{column} END"
    )
}

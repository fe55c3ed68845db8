//! Scan counters, which can show use and never its absence.

use std::collections::BTreeMap;

use dimout_model::Millis;
use dimout_model::clock::HOUR;
use dimout_model::findings::{Access, ConsumerRef, DatasetRef, Findings, Gap, Scope};
use dimout_readers::catalogs::{COUNTER, Row, of_kind};
use dimout_sql::Dialect;
use serde::{Deserialize, Serialize};

/// Saved with the findings that it gave, so that use while the agent is away is noticed too.
#[derive(Default, Serialize, Deserialize)]
pub struct Counters {
    at: Millis,
    counts: BTreeMap<String, u64>,
}

impl Counters {
    /// Adds to `findings` what has moved since the last reading. True if there is anything new to save.
    pub fn compare<'a>(
        &mut self,
        rows: &'a [Row],
        dialect: Dialect,
        database_of: impl Fn(&'a str) -> &'a str,
        now: Millis,
        findings: &mut Findings,
    ) -> bool {
        let mut counts = BTreeMap::new();
        for row in of_kind(rows, "counter") {
            let count = row.detail.parse().unwrap_or(0);
            counts.insert(row.name.clone(), count);
            // Making a table's indexes scans it, so its first reading says nothing.
            let Some(&before) = self.counts.get(&row.name) else { continue };
            let database = database_of(&row.name);
            if count < before {
                findings.gaps.push(Gap {
                    sensor: COUNTER.into(),
                    scope: Some(Scope::tables(database, &row.name)),
                    from: self.at,
                    to: now,
                    reason: "its scan counter fell, as after a crash or a reset".into(),
                });
            } else if count > before {
                findings.accesses.push(Access {
                    sensor: COUNTER.into(),
                    dataset: Some(DatasetRef::table(database, &row.name)),
                    consumer: Some(ConsumerRef::default()),
                    // MariaDB counts rows, and not scans.
                    reads: if dialect == Dialect::Mysql { 1 } else { count - before },
                    writes: 0,
                    first: self.at,
                    last: now,
                });
            }
        }
        // The saved time bounds the first rise after a restart, so it is kept fresh.
        let changed = counts != self.counts || now / HOUR != self.at / HOUR;
        *self = Self { at: now, counts };
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rise_is_a_reader_and_a_fall_is_a_gap() {
        let mut counters = Counters::default();
        let mut read = |count: u64, now| {
            let rows =
                [Row { kind: "counter".into(), name: "s.T".into(), detail: count.to_string(), ..Row::default() }];
            let mut findings = Findings::default();
            counters.compare(&rows, Dialect::Postgres, |_| "dwh", now, &mut findings);
            let reads: u64 = findings.accesses.iter().map(|access| access.reads).sum();
            (reads, findings.gaps.first().map(|gap| (gap.from, gap.to)))
        };
        assert_eq!(
            [read(5, 10), read(5, 20), read(8, 30), read(1, 40)],
            [(0, None), (0, None), (3, None), (0, Some((30, 40)))]
        );
    }
}

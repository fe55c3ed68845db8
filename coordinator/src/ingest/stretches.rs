//! Coverage and gaps. Stretches of one sensor, scope and wording that touch become one row.

use dimout_model::clock::SECOND;
use dimout_model::findings::{DatasetKind, Findings, Scope};
use dimout_model::{Millis, Result};
use foldhash::HashMap;

use super::Origin;
use crate::inventory;
use crate::store::{Db, Id, Pick, Value, insert_many, row, sql};

/// Heartbeats that miss each other by less than this still touch.
const SEAM: Millis = SECOND / 10;

struct Stretch<'a> {
    watched: bool,
    sensor: &'a str,
    scope: &'a Scope,
    from: Millis,
    to: Millis,
    words: &'a str,
}

/// The stretches of any number of hosts, to be stored together.
#[derive(Default)]
pub struct Rows {
    /// A row of each series, but for its times.
    series: HashMap<Id, [Value; 10]>,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    series: Id,
    from: Millis,
    to: Millis,
    is_stored: bool,
}

/// For all of a host's datasets, where the coordinator itself knows that something may be missing.
pub async fn record_gap(db: &mut Db, host: Id, from: Millis, to: Millis, words: &str) -> Result<()> {
    let mut rows = Rows::default();
    for kind in [DatasetKind::File, DatasetKind::Table, DatasetKind::Endpoint] {
        // Reads come before their coverage, so any since its end may still have been on their way.
        let covered = "SELECT MAX(to_time) FROM stretches WHERE host_id = $1 AND kind = $2 AND watched = 1";
        let (covered,): (Option<Millis>,) = sql!(covered, host, kind.word()).one(db).await?;
        let from = covered.map_or(from, |covered| covered.min(from));
        let scope = &Scope { kind: kind.into(), ..Scope::default() };
        rows.push(host, false, Stretch { watched: false, sensor: "coordinator", scope, from, to, words });
    }
    rows.save(db).await
}

impl Rows {
    pub fn add(&mut self, origin: &Origin, windows: bool, findings: &Findings) {
        for coverage in &findings.coverage {
            let Some(scope) = &coverage.scope else { continue };
            // No host can have watched the future.
            let (from, to) = (origin.time(coverage.from), origin.time(coverage.to).min(origin.received));
            if from != 0 && from <= to {
                let (sensor, words) = (&coverage.sensor, &coverage.proof);
                self.push(origin.host, windows, Stretch { watched: true, sensor, scope, from, to, words });
            }
        }
        for gap in &findings.gaps {
            // A gap that does not say where or when it was may have been anywhere, and just now.
            let everywhere = [Scope::files(""), Scope::tables("", "")];
            let to = if gap.to == 0 { origin.received } else { origin.time(gap.to) };
            let from = if gap.from == 0 { to } else { origin.time(gap.from).min(to) };
            for scope in if gap.scope.is_some() { gap.scope.as_slice() } else { &everywhere } {
                let stretch = Stretch { watched: false, sensor: &gap.sensor, scope, from, to, words: &gap.reason };
                self.push(origin.host, windows, stretch);
            }
        }
    }

    fn push(&mut self, host: Id, windows: bool, Stretch { watched, sensor, scope, from, to, words }: Stretch<'_>) {
        let (kind, prefix) = (scope.kind().word(), inventory::scope_key(scope, watched, windows));
        let sort = if watched { "coverage" } else { "gap" };
        let series = Id::of(sort, host, &[sensor, kind, &scope.database, &prefix, words].map(str::as_bytes));
        let row = || row![series, from, to, host, watched, sensor, kind, &scope.database, prefix, words];
        self.series.entry(series).or_insert_with(row);
        self.pieces.push(Piece { series, from, to, is_stored: false });
    }

    pub async fn save(mut self, db: &mut Db) -> Result<()> {
        let Some(earliest) = self.pieces.iter().map(|piece| piece.from).min() else { return Ok(()) };
        let of_them = self.series.keys().copied().collect::<Pick>().on("series_id");
        let stored = format!("SELECT series_id, from_time, to_time FROM stretches WHERE {of_them} AND to_time >= $1");
        let stored = sql!(stored, earliest - SEAM).all(db).await?.into_iter();
        self.pieces.extend(stored.map(|(series, from, to)| Piece { series, from, to, is_stored: true }));
        self.pieces.sort_unstable();

        // Each counts as stored for as long as it is one stored row, unchanged.
        let mut joined = Vec::<Piece>::new();
        for piece in self.pieces {
            match joined.last_mut().filter(|last| last.series == piece.series && piece.from <= last.to + SEAM) {
                None => joined.push(piece),
                Some(last) => {
                    (last.to, last.is_stored) = (last.to.max(piece.to), false);
                    if piece.is_stored && piece.from != last.from {
                        let absorb = "DELETE FROM stretches WHERE series_id = $1 AND from_time = $2";
                        sql!(absorb, piece.series, piece.from).run(db).await?;
                    }
                }
            }
        }
        let rows = joined.into_iter().filter(|piece| !piece.is_stored).map(|piece| {
            let mut row = self.series[&piece.series].clone();
            (row[1], row[2]) = (piece.from.into(), piece.to.into());
            row
        });
        let extend = "ON CONFLICT (series_id, from_time) DO UPDATE SET to_time = excluded.to_time";
        insert_many(db, "stretches", extend, rows.collect()).await.map(drop)
    }
}

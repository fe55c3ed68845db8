//! Coverage and gaps. Stretches of one sensor, scope and wording that touch become one row.

use dimout_model::clock::SECOND;
use dimout_model::findings::{DatasetKind, Findings, Scope};
use dimout_model::{Millis, Result};

use super::{Names, Origin};
use crate::inventory;
use crate::store::{Db, Id, sql};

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

impl<'a> Stretch<'a> {
    fn series(&self) -> (&'a str, i32, &'a str, &'a [u8], &'a str) {
        (self.sensor, self.scope.kind, &self.scope.database, self.scope.prefix.as_ref(), self.words)
    }
}

/// For all of a host's datasets, where the coordinator itself knows that something may be missing.
pub async fn record_gap(db: &mut Db, host: Id, from: Millis, to: Millis, words: &str) -> Result<()> {
    for kind in [DatasetKind::File, DatasetKind::Table, DatasetKind::Endpoint] {
        // Reads come before their coverage, so any since its end may still have been on their way.
        let covered = "SELECT MAX(to_time) FROM stretches WHERE host_id = $1 AND kind = $2 AND watched = 1";
        let (covered,): (Option<Millis>,) = sql!(covered, host, kind.word()).one(db).await?;
        let from = covered.map_or(from, |covered| covered.min(from));
        let scope = &Scope { kind: kind.into(), ..Scope::default() };
        add(db, host, false, Stretch { watched: false, sensor: "coordinator", scope, from, to, words }).await?;
    }
    Ok(())
}

pub async fn store(db: &mut Db, origin: &Origin, names: &Names, findings: &Findings) -> Result<()> {
    let mut stretches = Vec::new();
    for coverage in &findings.coverage {
        let Some(scope) = &coverage.scope else { continue };
        // No host can have watched the future.
        let (from, to) = (origin.time(coverage.from), origin.time(coverage.to).min(origin.received));
        if from != 0 && from <= to {
            stretches.push(Stretch {
                watched: true,
                sensor: &coverage.sensor,
                scope,
                from,
                to,
                words: &coverage.proof,
            });
        }
    }
    // Several batches may have come together, each with the next minute of the same stretch.
    stretches.sort_by_key(|one| (one.series(), one.from));
    stretches.dedup_by(|next, one| {
        let touches = next.series() == one.series() && next.from <= one.to + SEAM;
        one.to = if touches { one.to.max(next.to) } else { one.to };
        touches
    });
    for stretch in stretches {
        add(db, origin.host, names.windows, stretch).await?;
    }
    for gap in &findings.gaps {
        // A gap that does not say where or when it was may have been anywhere, and just now.
        let everywhere = [Scope::files(""), Scope::tables("", "")];
        let to = if gap.to == 0 { origin.received } else { origin.time(gap.to) };
        let from = if gap.from == 0 { to } else { origin.time(gap.from).min(to) };
        for scope in if gap.scope.is_some() { gap.scope.as_slice() } else { &everywhere } {
            let stretch = Stretch { watched: false, sensor: &gap.sensor, scope, from, to, words: &gap.reason };
            add(db, origin.host, names.windows, stretch).await?;
        }
    }
    Ok(())
}

async fn add(db: &mut Db, host: Id, windows: bool, stretch: Stretch<'_>) -> Result<()> {
    let Stretch { watched, sensor, scope, from, to, words } = stretch;
    let (kind, prefix) = (scope.kind().word(), inventory::scope_key(scope, watched, windows));
    let sort = if watched { "coverage" } else { "gap" };
    let series = Id::of(sort, host, &[sensor, kind, &scope.database, &prefix, words].map(str::as_bytes));
    let absorb =
        "DELETE FROM stretches WHERE series_id = $1 AND from_time <= $3 AND to_time >= $2 RETURNING from_time, to_time";
    let touching: Vec<(Millis, Millis)> = sql!(absorb, series, from - SEAM, to + SEAM).all(db).await?;
    let (from, to) = touching.into_iter().fold((from, to), |(from, to), other| (from.min(other.0), to.max(other.1)));
    let insert = "INSERT INTO stretches VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
    sql!(insert, series, from, to, host, watched, sensor, kind, &scope.database, prefix, words).run(db).await.map(drop)
}

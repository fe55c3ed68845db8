//! Thins old detail. Totals, decisions, refusals and all that a verdict rests on stay.

use std::time::Duration;

use dimout_model::clock::{DAY, HOUR};
use dimout_model::{Failure, Millis, Result, duration};

use crate::App;
use crate::settings::Setting;
use crate::store::{Db, Id, Pick, sql};

pub(crate) const SETTINGS: &[Setting] = &[DETAIL];

const DETAIL: Setting = Setting {
    name: "keep_detail",
    default: "400d",
    help: "How long reads are kept hour by hour, and connections at all; at least 35d",
    check: |text| match duration::parse(text)? {
        kept if kept >= 35 * DAY => Ok(()),
        _ => Err(Failure::refused("brownouts and rhythms need at least 35 days of detail").hint("give at least 35d")),
    },
};

/// Alerts look this far back, and a yearly job needs it.
const RUNS_KEPT: Millis = 800 * DAY;
const NAMES_PER_COMMIT: usize = 500;

pub(crate) fn start_tasks(app: &App) {
    app.keep_running("thinning old detail", Duration::from_secs(3600), |app| async move { thin(&app).await });
}

pub async fn thin(app: &App) -> Result<()> {
    let mut db = app.store.read().await?;
    let until = (app.clock.now() - DETAIL.duration(&mut db).await?) / DAY * DAY;
    let (mut from,): (Millis,) = sql!("SELECT thinned_until FROM upkeep").one(&mut db).await?;
    drop(db);
    while from < until {
        let first = sql!("SELECT MIN(hour) FROM accesses WHERE hour >= $1", from);
        let (first,): (Option<Millis>,) = first.one(&mut *app.store.read().await?).await?;
        let day = first.map_or(until, |hour| hour / DAY * DAY).min(until);
        from = until.min(day + DAY);
        let names = sql!("SELECT DISTINCT name_id FROM accesses WHERE hour >= $1 AND hour < $2", day, from);
        for names in names.column::<Id>(&mut *app.store.read().await?).await?.chunks(NAMES_PER_COMMIT) {
            let mut db = app.store.write().await?;
            thin_day(&mut db, &Pick::These(names.to_vec()), day).await?;
            db.commit().await?;
        }
        let mut db = app.store.write().await?;
        sql!("DELETE FROM connections WHERE closed < $1", from).run(&mut db).await?;
        sql!("UPDATE upkeep SET thinned_until = $1", from).run(&mut db).await?;
        if from == until {
            let before = until.min(app.clock.now() - RUNS_KEPT);
            sql!("DELETE FROM run_outputs WHERE started < $1", before).run(&mut db).await?;
            sql!("DELETE FROM runs WHERE started < $1", before).run(&mut db).await?;
        }
        db.commit().await?;
    }
    Ok(())
}

/// Name, consumer, sensor, hour, reads, writes, last seen, and the one job that it was traced to (-1 for several).
type Hour = (Id, Id, String, Millis, i64, i64, Millis, Option<Id>);

/// Of each unbroken run of like hours in a day, the first takes in all but the last. So every pause
/// of a day or more, and every hour that explains a counter, is still there to see.
async fn thin_day(db: &mut Db, names: &Pick, day: Millis) -> Result<()> {
    let query = format!(
        "SELECT a.name_id, a.consumer_id, a.sensor, a.hour, a.reads, a.writes, a.last_seen,
         (SELECT CASE WHEN COUNT(*) > 1 THEN -1 ELSE MAX(t.job_id) END FROM traces t
          WHERE t.name_id = a.name_id AND t.consumer_id = a.consumer_id AND t.hour = a.hour)
         FROM accesses a WHERE {} AND a.hour + 0 >= $1 AND a.hour + 0 < $2 ORDER BY 1, 2, 4, 3",
        names.on("a.name_id")
    );
    let hours: Vec<Hour> = sql!(query, day, day + DAY).all(db).await?;
    // Where two sensors saw one consumer, the greater count stands hour by hour, so those hours must stay.
    let by_one_sensor =
        hours.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter(|all| all.iter().all(|one| one.2 == all[0].2));
    let follows = |a: &Hour, b: &Hour| {
        b.3 == a.3 + HOUR && (a.4 > 0, a.5 > 0, a.7) == (b.4 > 0, b.5 > 0, b.7) && a.7 != Some(Id(-1))
    };
    for run in by_one_sensor.flat_map(|all| all.chunk_by(follows)) {
        let [(name, consumer, sensor, hour, ..), between @ .., last] = run else { continue };
        let Some(latest) = between.last().filter(|_| !crate::inventory::datasets::COUNTERS.contains(&&**sensor)) else {
            continue;
        };
        let [reads, writes] = between.iter().fold([0, 0], |[reads, writes], one| [reads + one.4, writes + one.5]);
        let theirs = "name_id = $1 AND consumer_id = $2";
        let add = format!(
            "UPDATE accesses SET reads = reads + $5, writes = writes + $6, last_seen = $7 WHERE {theirs} AND sensor = $3 AND hour = $4"
        );
        sql!(add, *name, *consumer, sensor, *hour, reads, writes, latest.6).run(db).await?;
        for table in ["accesses", "traces"] {
            sql!(
                format!("DELETE FROM {table} WHERE {theirs} AND hour > $3 AND hour < $4"),
                *name,
                *consumer,
                *hour,
                last.3
            )
            .run(db)
            .await?;
        }
    }
    Ok(())
}

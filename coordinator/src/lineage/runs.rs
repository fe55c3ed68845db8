//! A run as all its events so far have it, whatever their order.

use std::collections::BTreeMap;

use dimout_model::findings::Run;
use dimout_model::{Millis, Result};

use super::SENSOR;
use crate::store::{Db, Id, sql};

/// Its start, end and exit status.
pub type State = (Millis, Option<Millis>, Option<i64>);

async fn own(db: &mut Db, run: Id) -> Result<Option<State>> {
    sql!("SELECT started, ended, exit_status FROM lineage_runs WHERE id = $1", run).optional(db).await
}

/// A run that sends no events of its own lasts as long as its tasks, and fails if the last try of one does.
pub async fn state(db: &mut Db, run: Id) -> Result<Option<State>> {
    if let Some(state) = own(db, run).await? {
        return Ok(Some(state));
    }
    let query = "SELECT child_id, started, ended, exit_status FROM lineage_tasks JOIN lineage_runs ON id = run_id
                 WHERE parent_run_id = $1 ORDER BY started, id";
    let tries = sql!(query, run).all::<(Id, Millis, Option<Millis>, Option<i64>)>(db).await?;
    let last: BTreeMap<_, _> = tries.iter().map(|(task, _, ended, status)| (*task, ended.zip(*status))).collect();
    let all = last.into_values().try_fold((0, 0), |all, end| end.map(|end| (end.0.max(all.0), end.1.max(all.1))));
    Ok(tries.first().map(|first| (first.1, all.map(|(ended, _)| ended), all.map(|(_, status)| status))))
}

/// It began with its earliest event, and a failure is never forgotten.
pub async fn advance(db: &mut Db, run: Id, kind: Option<&str>, at: Millis) -> Result<()> {
    let (started, ended, status) = own(db, run).await?.unwrap_or((at, None, None));
    let ending = match kind {
        Some("COMPLETE") => Some(0),
        Some("FAIL" | "ABORT") => Some(1),
        _ => None,
    };
    let upsert = "INSERT INTO lineage_runs VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE
                  SET started = excluded.started, ended = excluded.ended, exit_status = excluded.exit_status";
    sql!(upsert, run, started.min(at), ended.max(ending.map(|_| at)), status.max(ending)).run(db).await.map(drop)
}

/// Takes back what the inventory has of a run that has changed since `before`, and gives it as it is now.
pub async fn restate(db: &mut Db, job: Id, run: Id, before: Option<State>) -> Result<Option<Run>> {
    let Some((started, ended, status)) = state(db, run).await?.filter(|now| Some(*now) != before) else {
        return Ok(None);
    };
    if let Some((started, ..)) = before {
        sql!("DELETE FROM runs WHERE key_id = $1 AND started = $2 AND sensor = $3", job, started, SENSOR)
            .run(db)
            .await?;
    }
    let exit_status = status.map(|status| status as i32);
    Ok(Some(Run { sensor: SENSOR.into(), started, ended, exit_status, ..Run::default() }))
}

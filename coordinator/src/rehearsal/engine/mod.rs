//! Carries runs out. `news` finds what has happened, `drive` asks the rules what follows and orders
//! that in the same transaction, so a crash at any point repeats nothing.

mod drive;
mod ending;
mod news;
mod seen;

pub use drive::{begin, drive, settle};
pub use ending::close;
pub use news::End;

use std::time::{Duration, Instant};

use dimout_model::{Millis, Result};

use super::record::Record;
use crate::App;
use news::News;

const UNDER_WAY: &str = "is_open = 1 AND state IN ('starting', 'running', 'stuck')";
/// Timeouts are noticed, and reads are looked for, this often.
const TICK: Duration = Duration::from_millis(250);

/// Not `keep_running`, whose rests would be added to every step.
pub async fn run(app: App) {
    loop {
        while !app.leads() {
            tokio::time::sleep(TICK).await;
        }
        lead(&app).await;
    }
}

/// For as long as this coordinator is the one that runs what is scheduled.
async fn lead(app: &App) {
    let (mut changes, booted) = (app.changes(), app.peers.leads_since().unwrap_or_else(|| app.clock.now()));
    while let Err(failure) = interrupt_all(app, booted).await {
        tracing::warn!("rehearsals: {failure}");
        tokio::time::sleep(TICK).await;
    }
    let mut looked = Instant::now();
    while app.leads() {
        let (started, looks) = (Instant::now(), looked.elapsed() >= TICK);
        looked = if looks { started } else { looked };
        let is_idle =
            turn(app, looks).await.inspect_err(|failure| tracing::warn!("rehearsals: {failure}")).unwrap_or(true);
        if is_idle {
            // A stream of wake-ups from ingest must not keep a core busy.
            tokio::time::sleep((started.elapsed() * 3).max(Duration::from_millis(5))).await;
        }
        _ = tokio::time::timeout(TICK, changes.changed()).await;
    }
}

/// Their times would hold the outage, and an interrupted run is no pass. A real rollback goes on.
async fn interrupt_all(app: &App, booted: Millis) -> Result<()> {
    let mut db = app.store.write().await?;
    for mut record in Record::all(&mut db, UNDER_WAY, 0).await? {
        if !record.run.is_in_earnest() && record.span().from < booted {
            record.call_off("interrupted", "the coordinator was restarted".into());
            drive(app, &mut db, &mut record).await?;
            record.save(&mut db).await?;
        }
    }
    db.commit().await?;
    app.wake();
    Ok(())
}

/// Gives whether nothing is running.
async fn turn(app: &App, looks: bool) -> Result<bool> {
    let records = Record::all(&mut *app.store.read().await?, UNDER_WAY, 0).await?;
    let mut outcome = Ok(records.iter().all(|record| record.run.state == "stuck"));
    // One that fails must not keep the others from their end.
    for record in records {
        outcome = advance(app, record, looks).await.and(outcome);
    }
    outcome
}

/// News is looked for on a reading connection, since most turns find none.
async fn advance(app: &App, mut record: Record, looks: bool) -> Result<()> {
    let plan = record.plan()?;
    let news = news::of(&mut *app.store.read().await?, &record, &plan, looks, app.clock.now()).await?;
    if news.is_empty() {
        return Ok(());
    }
    let mut db = app.store.write().await?;
    if Record::version(&mut db, record.id()).await? != record.run.version {
        return Ok(());
    }
    for one in news {
        match one {
            News::Ready(stuck_rivals) => {
                for mut rival in stuck_rivals {
                    let cause = format!("rollback {} took over", record.id());
                    close(app, &mut db, &mut rival, "abandoned", Some(cause)).await?;
                    rival.save(&mut db).await?;
                }
                record.run.state = "running".into();
            }
            News::CallOff(state, cause) => {
                record.call_off(state, cause);
                record.is_urgent = true;
            }
            News::Interrupted(cause) => record.call_off("interrupted", cause),
            News::Ended(task, end) => settle(&mut db, &mut record, &plan, task, *end).await?,
        }
    }
    drive(app, &mut db, &mut record).await?;
    record.save(&mut db).await?;
    db.commit().await?;
    app.wake();
    Ok(())
}

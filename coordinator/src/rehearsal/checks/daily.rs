//! Checks each stored runbook once a day, and tells people of what is new.

use std::time::Duration;

use dimout_model::clock::DAY;
use dimout_model::{Millis, Result};
use futures_util::future::join_all;

use super::{SHORTEST, check, hosts};
use crate::App;
use crate::holds::decode;
use crate::plan::lifecycle::{self, Stage};
use crate::rehearsal::announce;
use crate::rehearsal::runbook::Runbook;
use crate::store::{Id, sql};

/// How long somebody who only looks is kept waiting for a host.
pub const A_MOMENT: Duration = Duration::from_secs(3);

pub async fn check_all(app: &App) -> Result<()> {
    let query = "SELECT id, checked FROM runbooks WHERE checked <= $1 ORDER BY checked LIMIT 8";
    let due: Vec<(Id, Millis)> = sql!(query, app.clock.now() - DAY).all(&mut *app.store.read().await?).await?;
    join_all(due.into_iter().map(|(id, checked)| check_one(app, id, checked))).await.into_iter().collect()
}

async fn check_one(app: &App, id: Id, checked: Millis) -> Result<()> {
    let mut db = app.store.write().await?;
    let claim = "UPDATE runbooks SET checked = $3 WHERE id = $1 AND checked = $2 RETURNING record";
    let Some(bytes) = sql!(claim, id, checked, app.clock.now()).column::<Vec<u8>>(&mut db).await?.pop() else {
        return Ok(());
    };
    let mut runbook: Runbook = decode(&bytes)?;
    let lives = lifecycle::load(&mut db, &runbook.pick()).await?;
    db.commit().await?;
    if lives.iter().all(|life| life.stage() >= Stage::Decommissioning) {
        return Ok(());
    }
    let before = runbook.findings.clone();
    check(app, &mut runbook, SHORTEST).await?;
    let mut db = app.store.write().await?;
    runbook.update(&mut db).await?;
    let is_news = |it: &&dimout_proto::rehearsal::Finding| {
        (!it.is_note() || it.kind == "expiring-credential") && !before.iter().any(|old| old.message == it.message)
    };
    let news: Vec<_> = runbook.findings.iter().filter(is_news).collect();
    if !news.is_empty() {
        announce::findings(app, &mut db, &runbook, &news).await?;
    }
    db.commit().await
}

/// Asks the hosts whether the actions and scripts of a job's or wave's runbooks have been edited, so that a pass goes
/// stale at once. What a host does not say in time stays as it was last heard, and is returned in words.
pub async fn refresh(app: &App, job_or_wave: &str, patience: Duration) -> Result<Vec<String>> {
    let mut db = app.store.read().await?;
    let jobs = lifecycle::select(&mut db, job_or_wave).await?.pick();
    let runbooks = Runbook::of(&mut db, &jobs).await?;
    drop(db);
    let one = async |mut runbook: Runbook| {
        runbook.steps.retain(|step| step.code().is_some());
        let silence = format!("a host does not say whether the rollback of {} is still as rehearsed", runbook.name);
        let silence = runbook.copy.is_none().then_some(silence);
        let Ok(answers) = tokio::time::timeout(patience, hosts::ask(app, &runbook, &[], SHORTEST)).await else {
            return Ok(silence);
        };
        let hosts::Answers { digests, findings, .. } = answers?;
        let silence = silence.filter(|_| findings.iter().any(|finding| finding.kind == "host-away"));
        if digests.iter().all(|(name, digest)| runbook.digests.get(name) == Some(digest)) {
            return Ok(silence);
        }
        let mut db = app.store.write().await?;
        for mut stored in Runbook::of(&mut db, &runbook.pick()).await?.into_iter().filter(|it| it.id == runbook.id) {
            stored.digests.extend(digests.clone());
            stored.update(&mut db).await?;
        }
        db.commit().await.map(|()| silence)
    };
    join_all(runbooks.into_iter().map(one).collect::<Vec<_>>())
        .await
        .into_iter()
        .filter_map(Result::transpose)
        .collect()
}

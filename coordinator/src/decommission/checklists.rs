//! Which jobs are being retired, by whom and when; and the stages that their items' states lead to.

use dimout_model::{Failure, Millis, Result};
use dimout_proto::decommission::Standby;
use dimout_rules::rhythm::date_of;
use foldhash::HashMap;
use jiff::civil::Date;

use super::{DIMOUT, WITHIN, quarantine};
use crate::inventory::{Sort, find};
use crate::plan::lifecycle::{self, Basis, Disposition, Life, Move, Stage};
use crate::store::{Db, Id, Pick, sql};
use crate::trail::Decision;
use crate::{App, holds, settings};

pub struct Checklist {
    pub life: Life,
    /// At the cutover, or the decision to delete.
    pub opened: Millis,
    pub owner: String,
    pub due: Date,
    /// None until its items have been listed.
    pub standby: Option<Standby>,
}

pub type Checklists = HashMap<Id, Checklist>;

impl Checklist {
    pub fn is_on_standby(&self) -> bool {
        self.life.stage() < Stage::Decommissioning
    }
}

/// Opens or withdraws a job's checklist, as its stage and disposition call for. The next review lists the items.
pub async fn follow(app: &App, db: &mut Db, job: Id, who: &str) -> Result<()> {
    let life = lifecycle::of(db, job).await?;
    let is_retiring = life.stage() >= Stage::CutOver
        || life.stage() > Stage::Discovered && life.disposition() == Some(Disposition::Delete);
    let action = if is_retiring {
        let open = sql!(
            "INSERT INTO checklists VALUES ($1, $2, $3, NULL, NULL, $4) ON CONFLICT DO NOTHING",
            job,
            app.clock.now(),
            who,
            Vec::new()
        );
        if life.stage() == Stage::Gone || open.run(db).await? == 0 {
            return Ok(());
        }
        let note =
            "INSERT INTO namesakes SELECT $1, id FROM jobs WHERE name = $2 AND gone IS NULL ON CONFLICT DO NOTHING";
        sql!(note, job, &life.name).run(db).await?;
        "open checklist"
    } else {
        if sql!("DELETE FROM checklists WHERE job_id = $1", job).run(db).await? == 0 {
            return Ok(());
        }
        quarantine::lift(app, db, job, "its job is no longer being retired").await?;
        "withdraw checklist"
    };
    changed(db).await?;
    Decision::new(who, action).on(job, &life.name).record(app, db).await
}

/// Has the next reader wait for a review.
pub async fn changed(db: &mut Db) -> Result<()> {
    sql!("UPDATE checklist_changes SET made = made + 1").run(db).await.map(drop)
}

pub async fn load(db: &mut Db, jobs: &Pick) -> Result<Checklists> {
    let query = format!(
        "SELECT c.job_id, c.opened, c.opened_by, c.owner, c.due, c.standby, f.value FROM checklists c
         LEFT JOIN facts f ON f.subject_id = c.job_id AND f.name = 'owner' AND f.value <> 'none' WHERE {}",
        jobs.on("c.job_id")
    );
    type Row = (Id, Millis, String, Option<String>, Option<String>, Vec<u8>, Option<String>);
    let rows: HashMap<Id, Row> = sql!(query).all::<Row>(db).await?.into_iter().map(|row| (row.0, row)).collect();
    let mut checklists = Checklists::default();
    if rows.is_empty() {
        return Ok(checklists);
    }
    let (zone, within) = (settings::zone(db).await?, WITHIN.duration(db).await?);
    for life in lifecycle::load(db, &rows.keys().copied().collect()).await? {
        let (_, opened, opened_by, owner, due, standby, jobs_owner) = &rows[&life.id];
        let cutover = life.cutover.as_ref();
        let owner = owner.as_ref().or(cutover.map(|it| &it.owner)).or(jobs_owner.as_ref()).unwrap_or(opened_by).clone();
        let due = due.as_ref().and_then(|due| due.parse().ok()).or(cutover.map(|it| it.decommission_by));
        let due = due.unwrap_or_else(|| date_of(opened.saturating_add(within), &zone));
        let standby = (!standby.is_empty()).then(|| holds::decode(standby)).transpose()?;
        checklists
            .insert(life.id, Checklist { opened: cutover.map_or(*opened, |it| it.at), owner, due, standby, life });
    }
    Ok(checklists)
}

pub async fn named(db: &mut Db, typed: &str) -> Result<Checklist> {
    let job = find(db, typed, &[Sort::Job]).await?;
    load(db, &Pick::one(job.id)).await?.remove(&job.id).ok_or_else(|| {
        Failure::refused(format!("{} is not being retired, so it has no checklist", job.name))
            .hint("it gets one at `dimout cutover`, or at `dimout disposition JOB delete`")
    })
}

/// Takes a job on, stage by stage.
pub async fn step_to(app: &App, db: &mut Db, life: &Life, step: Move<'_>) -> Result<()> {
    for to in [Stage::Standby, Stage::Decommissioning, Stage::Gone] {
        if life.stage() < to && to <= step.to {
            lifecycle::move_to(app, db, life.id, Move { to, ..step }).await?;
        }
    }
    Ok(())
}

pub fn on_evidence(to: Stage, reason: &str) -> Move<'_> {
    Move { to, basis: Basis::Evidence, who: DIMOUT, reason, at: None }
}

/// A job is gone once nothing that falls to it is open, and comes back with an item that does.
pub async fn progress(app: &App, db: &mut Db, checklists: &Checklists) -> Result<()> {
    let query = format!(
        "SELECT l.job_id, MAX(CAST(CASE WHEN i.state <> 'unknown' OR i.reopened = 1 THEN 1 ELSE 0 END AS BIGINT))
         FROM item_jobs l JOIN items i ON i.id = l.item_id
         WHERE {} AND i.job_id = l.job_id AND i.status || '' = 'open' GROUP BY l.job_id",
        checklists.keys().copied().collect::<Pick>().on("l.job_id")
    );
    let open: HashMap<Id, i64> = sql!(query).all(db).await?.into_iter().collect();
    for checklist in checklists.values().filter(|checklist| checklist.standby.is_some()) {
        let life = &checklist.life;
        match (open.get(&life.id), life.stage() == Stage::Gone) {
            (None, false) if !life.standing().still_defined => {
                let reason = match checklist.is_on_standby() {
                    true => "nothing on its checklist is left; it was removed before its standby was over",
                    false => "nothing on its checklist is left",
                };
                step_to(app, db, life, on_evidence(Stage::Gone, reason)).await?;
            }
            (Some(1), true) => {
                lifecycle::move_to(app, db, life.id, on_evidence(Stage::Decommissioning, "an item is open again"))
                    .await?;
            }
            _ => {}
        }
    }
    Ok(())
}

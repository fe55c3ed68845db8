//! The record of a cutover: its date, its owner, and any override.

use dimout_model::{Failure, Millis, Result};
use dimout_proto::lifecycle as reply;
use foldhash::HashMap;
use jiff::civil::Date;

use crate::known;
use crate::store::{Db, Id, Pick, sql};

#[derive(Clone, Debug)]
pub struct Cutover {
    pub at: Millis,
    pub who: String,
    /// The last day for it, in the estate's time zone.
    pub decommission_by: Date,
    /// Who answers for the decommissioning.
    pub owner: String,
    /// Why it went ahead though it was not ready, and the items that were open.
    pub overridden: Option<String>,
    pub open: Vec<String>,
}

/// Those in force, by job.
pub(super) async fn load(db: &mut Db, jobs: &Pick) -> Result<HashMap<Id, Cutover>> {
    let query = format!(
        "SELECT job_id, at, who, decommission_by, owner, overridden, open_items FROM cutovers WHERE undone = 0 AND {}",
        jobs.on("job_id")
    );
    let rows = sql!(query).all::<(Id, _, _, String, _, _, String)>(db).await?.into_iter();
    rows.map(|(job, at, who, date, owner, overridden, open)| {
        let (decommission_by, open) =
            (date.parse().map_err(Failure::internal)?, open.lines().map(Into::into).collect());
        Ok((job, Cutover { at, who, decommission_by, owner, overridden: known(overridden), open }))
    })
    .collect()
}

pub(super) async fn undo(db: &mut Db, job: Id, now: Millis) -> Result<()> {
    sql!("UPDATE cutovers SET undone = $2 WHERE job_id = $1 AND undone = 0", job, now).run(db).await.map(drop)
}

impl Cutover {
    pub(crate) async fn store(&self, db: &mut Db, job: Id) -> Result<()> {
        let (date, open) = (self.decommission_by.to_string(), self.open.join("\n"));
        let overridden = self.overridden.as_deref().unwrap_or_default();
        let insert = "INSERT INTO cutovers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0)";
        sql!(insert, Id::random(), job, self.at, &self.who, date, &self.owner, overridden, open).run(db).await.map(drop)
    }

    pub fn reply(&self) -> reply::Cutover {
        reply::Cutover {
            at: Some(self.at.into()),
            by: self.who.clone(),
            decommission_by: self.decommission_by.to_string(),
            owner: self.owner.clone(),
            overridden: self.overridden.clone(),
            open: self.open.clone(),
        }
    }
}

//! The audit trail. Each decision joins a hash chain, in the transaction that carries it out.

pub(crate) mod pages;

use dimout_model::Result;
use dimout_proto::token::fingerprint;
use dimout_proto::trail::*;

use crate::access::{Caller, Role};
use crate::store::{Db, Id, Pick, sql};
use crate::{App, inventory, known};

crate::grpc::service!(trail_server::Trail, trail_server::TrailServer {
    history(HistoryRequest) -> Records = history,
});

/// `Decision::new(who, "set").on(id, name).detail(…).reason(…).record(app, &mut db)`.
#[derive(Default)]
#[must_use]
pub struct Decision<'a> {
    who: &'a str,
    action: &'a str,
    subject_id: Id,
    subject: &'a str,
    detail: String,
    reason: &'a str,
}

impl<'a> Decision<'a> {
    pub fn new(who: &'a str, action: &'a str) -> Self {
        Self { who, action, ..Self::default() }
    }

    pub fn on(self, subject_id: Id, subject: &'a str) -> Self {
        Self { subject_id, subject, ..self }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn reason(self, reason: &'a str) -> Self {
        Self { reason, ..self }
    }

    pub async fn record(self, app: &App, db: &mut Db) -> Result<()> {
        let (number, before): (i64, String) =
            sql!("UPDATE trail_head SET number = number + 1 RETURNING number, hash").one(db).await?;
        let at = app.clock.now();
        // Hash the text as the store will keep it.
        let [who, action, subject, detail, reason] =
            [self.who, self.action, self.subject, &self.detail, self.reason].map(crate::store::storable);
        let hash = link(&before, number, at, [&who, &action, &subject, &detail, &reason]);
        sql!("UPDATE trail_head SET hash = $1", &hash).run(db).await?;
        let insert = "INSERT INTO trail VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        sql!(insert, number, at, who, action, self.subject_id, subject, detail, reason, hash).run(db).await?;
        Ok(())
    }
}

/// A record's hash, which covers the hash of the one before it.
pub(crate) fn link(before: &str, number: i64, at: i64, [who, action, subject, detail, reason]: [&str; 5]) -> String {
    let record = serde_json::to_vec(&(before, number, at, who, action, subject, detail, reason));
    fingerprint(&record.expect("text and numbers are JSON"))
}

pub async fn history(app: &App, caller: &Caller, request: HistoryRequest) -> Result<Records> {
    caller.operator(Role::Viewer)?;
    let mut db = app.store.read().await?;
    let subjects = match request.name.as_str() {
        "" => Pick::All,
        name => Pick::one(inventory::find(&mut db, name, inventory::Sort::ANY).await?.id),
    };
    let query = format!(
        "SELECT number, at, who, action, subject, detail, reason, hash FROM trail WHERE {} ORDER BY number DESC LIMIT $1",
        subjects.on("subject_id")
    );
    let limit = if request.limit == 0 { i64::MAX } else { request.limit.into() };
    let rows: Vec<(i64, i64, _, _, _, _, _, _)> = sql!(query, limit).all(&mut db).await?;
    let records = rows.into_iter().map(|(number, at, who, action, subject, detail, reason, hash)| Record {
        number,
        at: Some(at.into()),
        who,
        action,
        subject,
        detail,
        reason: known(reason),
        hash,
    });
    Ok(Records { records: records.collect() })
}

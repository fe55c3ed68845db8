//! The changes wanted of hosts, as rows. Whoever wants one (a brownout, a rehearsal) places an
//! order here and reads the host's reports; `stream` keeps each agent in step.

mod stream;

pub(crate) use stream::service;

use std::time::{Duration, Instant};

use dimout_model::clock::HOUR;
use dimout_model::{Failure, Millis, Result};
use dimout_proto::changes::{Answer, Hold, Order, Preview, Question, Target};
use prost::Message;

use crate::App;
use crate::store::{Db, Id, sql};

const TIME_TO_ANSWER: Duration = Duration::from_secs(25);

/// What a host would do for a target, or why it would not. Nothing is changed.
pub async fn preview(app: &App, host: Id, target: &Target, length: Millis) -> Result<Preview> {
    let question = Question { target: Some(target.clone()), length, ..Question::default() };
    Ok(ask(app, host, question).await?.preview.unwrap_or_default())
}

/// A refusal is a failure.
pub(crate) async fn ask(app: &App, host: Id, question: Question) -> Result<Answer> {
    let (id, now) = (Id::random(), app.clock.now());
    let mut db = app.store.write().await?;
    let agent = "SELECT name, CAST(CASE WHEN joined IS NULL OR revoked IS NOT NULL THEN 0 ELSE 1 END AS BIGINT) FROM hosts WHERE id = $1";
    let (name, has_agent): (String, i64) = sql!(agent, host).one(&mut db).await?;
    if has_agent == 0 {
        return Err(
            Failure::refused(format!("the host \"{name}\" has no agent")).hint("join one: `dimout hosts invite`")
        );
    }
    let question = Question { id: id.to_string(), ..question };
    sql!("DELETE FROM questions WHERE asked < $1", now - HOUR).run(&mut db).await?;
    sql!("INSERT INTO questions VALUES ($1, $2, $3, $4, NULL)", id, host, now, question.encode_to_vec())
        .run(&mut db)
        .await?;
    db.commit().await?;
    app.wake();

    let (asked, mut answer) = (Instant::now(), None::<Vec<u8>>);
    while answer.is_none() && asked.elapsed() < TIME_TO_ANSWER {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let query = "SELECT answer FROM questions WHERE id = $1 AND answer IS NOT NULL";
        answer = sql!(query, id).column(&mut *app.store.read().await?).await?.pop();
    }
    let mut db = app.store.write().await?;
    sql!("DELETE FROM questions WHERE id = $1", id).run(&mut db).await?;
    db.commit().await?;
    let silent = || {
        Failure::unavailable(format!("the agent on {name} does not answer"))
            .hint("`dimout hosts` says when it was last heard from")
    };
    match decode(&answer.ok_or_else(silent)?)? {
        Answer { preview: None, refusal, hint, .. } => {
            Err(Failure { hint: crate::known(hint), ..Failure::refused(format!("{name}: {refusal}")) })
        }
        answer => Ok(answer),
    }
}

/// The order's id, length and `may_begin` follow from the other arguments. Wake the app after the commit.
pub async fn place(db: &mut Db, id: Id, host: Id, order: &Order, begin_by: Millis, deadline: Millis) -> Result<()> {
    let insert = "INSERT INTO holds VALUES ($1, $2, 'hold', $3, $4, $5, NULL, 0)";
    sql!(insert, id, host, begin_by, deadline, order.encode_to_vec()).run(db).await.map(drop)
}

pub async fn end(db: &mut Db, id: Id) -> Result<()> {
    sql!("UPDATE holds SET wanted = 'end' WHERE id = $1", id).run(db).await.map(drop)
}

/// The host's latest word on a hold, with its times on the coordinator's clock.
pub async fn report(db: &mut Db, id: Id) -> Result<Option<Hold>> {
    let report =
        sql!("SELECT report FROM holds WHERE id = $1 AND report IS NOT NULL", id).column::<Vec<u8>>(db).await?;
    report.first().map(|bytes| decode(bytes)).transpose()
}

/// The same, for the hold's owner, which thereby takes it in.
pub async fn take_report(db: &mut Db, id: Id) -> Result<Option<Hold>> {
    sql!("UPDATE holds SET news = 0 WHERE id = $1", id).run(db).await?;
    report(db, id).await
}

/// Before anything that the host says on a new stream is stored.
async fn note_new_contact(app: &App, host: Id) -> Result<()> {
    let open = "SELECT id FROM holds WHERE host_id = $1 AND wanted <> 'end' AND report IS NOT NULL";
    // Most hosts have none, and all of them connect at once after a restart.
    if sql!(open, host).column::<Id>(&mut *app.store.read().await?).await?.is_empty() {
        return Ok(());
    }
    let mut db = app.store.write().await?;
    sql!(format!("INSERT INTO broken_contacts {open} ON CONFLICT DO NOTHING"), host).run(&mut db).await?;
    db.commit().await
}

/// Whether its agent was restarted, or lost the coordinator, and has come back.
pub async fn has_lost_contact(db: &mut Db, id: Id) -> Result<bool> {
    Ok(!sql!("SELECT hold_id FROM broken_contacts WHERE hold_id = $1", id).column::<Id>(db).await?.is_empty())
}

pub fn is_over(hold: &Hold) -> bool {
    ["undone", "kept"].contains(&hold.phase.as_str())
}

pub(crate) fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(Failure::internal)
}

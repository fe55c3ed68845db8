//! The steps wanted of hosts, as rows. Steps run within a *session*, which is a hold on one host:
//! `holds::report` says how it stands, and the hold's stream carries its orders and words.
//!
//! Wake the app after each commit. `App::changes` fires as soon as a word has been stored.

pub(crate) mod exchange;

use std::time::Duration;

use dimout_model::clock::{MINUTE, SECOND};
use dimout_model::{Failure, Millis, Result};
use dimout_proto::changes::{self, Question, Target, target::Kind};
use dimout_proto::steps::{Order, Session, Verdict, Word, Work};
use prost::Message;

use crate::App;
use crate::holds::{self, decode};
use crate::store::{Db, Id, sql};

/// How long a host has to open a session.
pub const TIME_TO_OPEN: Millis = 30 * SECOND;

/// For each piece of work, whether the host could and would do it in a session of that length.
/// It fails if the host is away, or allows no session so long. A lasting one has the length 0.
pub async fn ask(app: &App, host: Id, works: Vec<Work>, length: Millis) -> Result<Vec<Verdict>> {
    let question = Question { target: Some(target(length == 0)), length, works, ..Question::default() };
    Ok(holds::ask(app, host, question).await?.verdicts)
}

fn target(lasting: bool) -> Target {
    Target { kind: Some(Kind::Steps(Session { lasting })), ..Target::default() }
}

/// Orders may follow at once; they start when the hold's phase is "held". At the deadline the host
/// ends what is running and, unless the session is lasting, undoes what is owed.
pub async fn open(db: &mut Db, session: Id, host: Id, now: Millis, deadline: Millis, lasting: bool) -> Result<()> {
    let order = changes::Order { target: Some(target(lasting)), ..changes::Order::default() };
    holds::place(db, session, host, &order, now + TIME_TO_OPEN, deadline).await
}

/// Orders that are open together run side by side. Giving an id again changes nothing.
pub async fn order(db: &mut Db, session: Id, order: &Order) -> Result<()> {
    let insert = "INSERT INTO steps SELECT $1, $2, COUNT(*), $3, 'run', NULL FROM steps WHERE session_id = $1
                  ON CONFLICT DO NOTHING";
    sql!(insert, session, &order.id, order.encode_to_vec()).run(db).await.map(drop)
}

/// Ends the order's processes. Its word becomes "failed", and its undo is still owed.
pub async fn abort(db: &mut Db, session: Id, id: &str) -> Result<()> {
    let update = "UPDATE steps SET wanted = 'abort' WHERE session_id = $1 AND id = $2 AND wanted = 'run'";
    sql!(update, session, id).run(db).await.map(drop)
}

/// The host ends what is running, and undoes what is owed, last first. The hold ends "undone" or
/// is "stuck": an action's undo that has failed, or whose outcome is unknown, is not run again unasked.
pub async fn release(db: &mut Db, session: Id) -> Result<()> {
    holds::end(db, session).await
}

/// Ends the session with everything left as it is. For a stuck one, this says that a person has seen to it.
pub async fn keep(db: &mut Db, session: Id) -> Result<()> {
    if !holds::report(db, session).await?.is_some_and(|hold| holds::is_over(&hold)) {
        sql!("UPDATE holds SET wanted = 'keep' WHERE id = $1", session).run(db).await?;
    }
    Ok(())
}

/// The host's latest word on each order that it has spoken of, and on the undos that it made by
/// itself. Times are on the coordinator's clock.
pub async fn words(db: &mut Db, session: Id) -> Result<Vec<Word>> {
    // First, since a session's last words are stored together with its end.
    let over = holds::report(db, session).await?.filter(holds::is_over);
    let query = "SELECT id, word FROM steps WHERE session_id = $1 ORDER BY number";
    let rows = sql!(query, session).all::<(String, Option<Vec<u8>>)>(db).await?;
    let read = |(id, word): (String, Option<Vec<u8>>)| match word {
        Some(word) => Some(decode(&word)),
        None => over.as_ref().map(|hold| {
            let summary = format!("it never began, since the host's session was over: {}", hold.cause);
            Ok(Word { id, state: "failed".into(), summary, ..Word::default() })
        }),
    };
    rows.into_iter().filter_map(read).collect()
}

pub async fn word(db: &mut Db, session: Id, id: &str) -> Result<Option<Word>> {
    Ok(words(db, session).await?.into_iter().find(|word| word.id == id))
}

pub fn is_over(word: &Word) -> bool {
    word.state != "running"
}

/// Waits for an order's last word. `None`: the host has not had it within `patience`.
pub async fn wait(app: &App, session: Id, id: &str, patience: Millis) -> Result<Option<Word>> {
    let mut changes = app.changes();
    let last = async {
        loop {
            if let Some(word) = word(&mut *app.store.read().await?, session, id).await?.filter(is_over) {
                return Ok(word);
            }
            // Another coordinator's commit wakes nobody here.
            _ = tokio::time::timeout(Duration::from_secs(1), changes.changed()).await;
        }
    };
    tokio::time::timeout(Duration::from_millis(patience.unsigned_abs()), last).await.ok().transpose()
}

/// One piece of work whose effect stays, such as pausing the old job at cutover.
pub async fn carry_out(app: &App, host: Id, work: Work, timeout: Millis) -> Result<Word> {
    let (session, now) = (Id::random(), app.clock.now());
    let only = Order { id: "only".into(), work: Some(work), timeout, ..Order::default() };
    let mut db = app.store.write().await?;
    open(&mut db, session, host, now, now + timeout + MINUTE, true).await?;
    order(&mut db, session, &only).await?;
    db.commit().await?;
    app.wake();
    let word = wait(app, session, &only.id, TIME_TO_OPEN + timeout).await;
    let mut db = app.store.write().await?;
    keep(&mut db, session).await?;
    db.commit().await?;
    app.wake();
    word?.ok_or_else(|| {
        Failure::unavailable("the host's agent does not answer, so the outcome is not known")
            .hint("`dimout hosts` says when it was last heard from")
    })
}

//! What consumers with no account say through the link in an announcement: "I use this", or "please abort".
//! Until an operator settles it, such a reply keeps the brownout's subject from being called unused.

use dimout_model::clock::DAY;
use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::brownout::{Reply, SettleRequest, ShowRequest, Window};

use super::dependents::outputs;
use super::record::Record;
use super::subject::Subject;
use crate::access::{Caller, Role, hash};
use crate::inventory::jobs;
use crate::notices::{self, Notice};
use crate::store::{Db, Id, insert_many, row, sql};
use crate::{App, known};

/// After the window's end. Somebody who comes once a month learns of it late.
const LINK_LASTS: Millis = 45 * DAY;
const MOST_REPLIES: i64 = 200;
pub const LONGEST_NAME: usize = 200;
pub const LONGEST_WORDS: usize = 2000;

pub(super) fn path(record: &Record) -> String {
    format!("/reply/{}/{}", record.id(), record.reply_secret)
}

/// The brownout that a link opens. A wrong link and an old one cannot be told apart.
pub(super) async fn behind_link(db: &mut Db, id: &str, secret: &str, now: Millis) -> Result<Record> {
    let records = Record::all(db, &format!("id = {}", id.parse().unwrap_or(Id::NONE).0)).await?;
    let opens = |record: &Record| hash(&record.reply_secret) == hash(secret) && now < record.span().to + LINK_LASTS;
    records.into_iter().find(opens).ok_or_else(|| {
        Failure::new(Code::Forbidden, "this link has expired, or is not whole")
            .hint("write to whoever sent you the announcement")
    })
}

pub(super) async fn add(app: &App, (id, secret): (&str, &str), who: &str, words: &str, asks_abort: bool) -> Result<()> {
    let now = app.clock.now();
    let record = behind_link(&mut *app.store.read().await?, id, secret, now).await?;
    let (who, words) = (who.split_whitespace().collect::<Vec<_>>().join(" "), words.trim().replace("\r\n", "\n"));
    if who.is_empty() {
        return Err(Failure::invalid("say who you are, so that you can be answered"));
    }
    if who.chars().count() > LONGEST_NAME || words.chars().count() > LONGEST_WORDS {
        return Err(Failure::invalid(format!(
            "a name has at most {LONGEST_NAME} characters, and a message {LONGEST_WORDS}"
        )));
    }
    let (mut db, name, by) = (app.store.write().await?, &record.window.name, &record.window.by);
    if sql!("SELECT COUNT(*) FROM replies WHERE brownout_id = $1", record.id).one::<(i64,)>(&mut db).await?.0
        >= MOST_REPLIES
    {
        return Err(
            Failure::refused(format!("this link has had its {MOST_REPLIES} replies")).hint(format!("write to {by}"))
        );
    }
    // The same words sent twice are one reply, and are heard again if it had been settled.
    let reply = Id::of("reply", record.id(), &[who.as_bytes(), words.as_bytes(), &[asks_abort.into()]]);
    let insert = "INSERT INTO replies VALUES ($1, $2, $3, $4, $5, $6, '', '')
                  ON CONFLICT (id) DO UPDATE SET at = $3, settled_by = '', settlement = '' WHERE replies.settled_by <> ''";
    if sql!(insert, reply, record.id, now, &who, &words, asks_abort).run(&mut db).await? == 0 {
        return Ok(());
    }
    let used = datasets_of(&mut db, &record).await?.into_iter().map(|dataset| row![reply, dataset]).collect();
    insert_many(&mut db, "said_to_be_used", "ON CONFLICT DO NOTHING", used).await?;
    let (action, subject) = match asks_abort {
        true => ("ask for an abort", format!("ABORT ASKED: brownout of {name}")),
        false => ("say it is used", format!("Somebody uses {name}")),
    };
    let detail = format!("{}: {who}", record.id());
    record.decision("a holder of the link", action).detail(detail).reason(&words).record(app, &mut db).await?;
    let quoted = words.replace('\n', "\n> ");
    let body = format!(
        "Through the announcement's link, unverified:\n\n> {who}\n> {quoted}\n\n{}/brownouts/{}\n",
        app.site,
        record.id()
    );
    let notice = Notice {
        about: reply,
        occasion: format!("reply {now}"),
        subject,
        body,
        calendar: String::new(),
        expires: now + DAY,
    };
    let (addresses, _) = notices::audience(&mut db, &[by.clone()].into()).await?;
    // A webhook's file that cannot be read must not lose the reply.
    let recipients = notices::recipients(&mut db, addresses).await.unwrap_or_default();
    notices::queue(&mut db, &notice, &recipients, now).await?;
    db.commit().await?;
    app.wake();
    Ok(())
}

async fn datasets_of(db: &mut Db, record: &Record) -> Result<Vec<Id>> {
    let mut datasets = Subject::of(record).datasets(db).await?;
    let jobs = jobs::load(db, &record.subject_id().into_iter().collect()).await?;
    datasets.extend(jobs.iter().flat_map(outputs).chain(record.subject_id()));
    Ok(datasets)
}

/// Each with its brownout's id, oldest first. `condition` is SQL with no text from users in it.
async fn load(db: &mut Db, condition: &str) -> Result<Vec<(String, Reply)>> {
    let query = format!(
        "SELECT brownout_id, id, at, who, words, asks_abort, settled_by, settlement FROM replies WHERE {condition} ORDER BY at, id"
    );
    let rows = sql!(query).all::<(Id, Id, Millis, _, _, i64, _, _)>(db).await?.into_iter();
    let replies = rows.map(|(brownout, id, at, who, words, asks_abort, by, settlement)| {
        let (id, at, settled_by, settlement) = (id.to_string(), Some(at.into()), known(by), known(settlement));
        (brownout.to_string(), Reply { id, at, who, words, asks_abort: asks_abort == 1, settled_by, settlement })
    });
    Ok(replies.collect())
}

pub(super) async fn to(db: &mut Db, record: &Record) -> Result<Vec<Reply>> {
    Ok(load(db, &format!("brownout_id = {}", record.id)).await?.into_iter().map(|(_, reply)| reply).collect())
}

pub async fn unsettled(db: &mut Db) -> Result<Vec<(String, Reply)>> {
    load(db, "settled_by = ''").await
}

pub async fn settle(app: &App, caller: &Caller, request: SettleRequest) -> Result<Window> {
    let who = caller.operator(Role::Operator)?;
    let reason = known(request.reason.trim().into()).ok_or_else(|| {
        Failure::invalid("this needs a reason").hint("say what became of it, such as that they have moved")
    })?;
    let mut db = app.store.write().await?;
    let found = load(&mut db, &format!("id = {}", request.reply.parse().unwrap_or(Id::NONE).0)).await?.pop();
    let (id, reply) = found.ok_or_else(|| {
        Failure::not_found(format!("there is no reply \"{}\"", request.reply))
            .hint("`dimout brownout show ID` lists them")
    })?;
    if let Some(by) = &reply.settled_by {
        return Err(Failure::refused(format!("{by} has settled it already: {}", reply.settlement())));
    }
    let update = "UPDATE replies SET settled_by = $2, settlement = $3 WHERE id = $1";
    sql!(update, reply.id.parse::<Id>()?, who, &reason).run(&mut db).await?;
    let record = Record::find(&mut db, &id).await?;
    record
        .decision(who, "settle reply")
        .detail(format!("{id}: {}", reply.who))
        .reason(&reason)
        .record(app, &mut db)
        .await?;
    db.commit().await?;
    super::show(app, caller, ShowRequest { id }).await
}

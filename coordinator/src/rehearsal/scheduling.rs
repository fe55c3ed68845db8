//! Rehearsals that are still to come. Of a recurring one, only the next is a row.

use dimout_model::clock::{MINUTE, timestamp};
use dimout_model::schedule::Schedule;
use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::rehearsal::Rehearsal;
use dimout_rules::coverage::Span;
use futures_util::future::join_all;
use jiff::tz::TimeZone;

use super::record::Record;
use super::runbook::Runbook;
use super::{announce, engine, starting};
use crate::brownout::REMINDER;
use crate::store::{Db, Id};
use crate::{App, calendar, notices, settings};

/// One that has not begun this long after its time is not run.
const GRACE: Millis = 5 * MINUTE;
const MOST_FIRINGS_TRIED: usize = 1000;

/// Reads the time that was asked for, and settles the zone. None: now, or as `every` has it.
pub async fn first_time(db: &mut Db, record: &mut Record, at: &str, now: Millis) -> Result<Option<Millis>> {
    if record.run.zone.is_empty() {
        record.run.zone = settings::ZONE.text(db).await?;
    }
    let zone = zone(record)?;
    record.run.every.as_deref().map(Schedule::parse).transpose()?;
    match crate::known(at.into()).map(|at| calendar::parse_time(&at, &zone)).transpose()? {
        Some(time) if time < now => Err(Failure::invalid(format!("{at} has passed")).hint("name a later time")),
        time => Ok(time),
    }
}

fn zone(record: &Record) -> Result<TimeZone> {
    settings::zone_named(&record.run.zone)
}

/// Books it at `at`, or else at the first of its times that is free, and tells people.
pub async fn place(app: &App, db: &mut Db, record: &mut Record, at: Option<Millis>) -> Result<()> {
    if record.run.announced.is_none() && record.run.recipients.is_empty() {
        return Err(Failure::refused("a scheduled rehearsal is announced, and nobody would hear of this one").hint(
            "set up mail or a webhook (docs/notices.md), or say where and when people were told with --announced",
        ));
    }
    let at = match at {
        Some(at) => at,
        None => next_free(db, record, app.clock.now()).await?,
    };
    starting::book(db, record, at).await?;
    let is_approved = record.lacking_approval(db).await?.is_none();
    record.run.state = if is_approved { "scheduled" } else { "awaiting-approval" }.into();
    record.decide(app, db, [&record.run.by, "schedule", &record.outline(), record.run.reason()]).await?;
    if is_approved { announce::tell(app, db, record, "scheduled").await } else { Ok(()) }
}

async fn next_free(db: &mut Db, record: &Record, after: Millis) -> Result<Millis> {
    let (every, zone) = (record.run.every(), zone(record)?);
    let (schedule, things, length) = (Schedule::parse(every)?, starting::things(db, record).await?, record.window()?);
    let times: Vec<_> = schedule.firings(timestamp(after), &zone).take(MOST_FIRINGS_TRIED).collect();
    let mut first_obstacle = None;
    for from in times.iter().map(|time| time.as_millisecond()) {
        match starting::obstacle(db, record, &things, Span { from, to: from + length }).await? {
            None => return Ok(from),
            Some(obstacle) => _ = first_obstacle.get_or_insert(obstacle),
        }
    }
    let why = first_obstacle.unwrap_or_else(|| Failure::refused("it never comes"));
    Err(Failure { message: format!("no time of \"{every}\" is free: {why}"), ..why })
}

pub async fn advance_all(app: &App) -> Result<()> {
    let mut db = app.store.read().await?;
    let (now, reminder) = (app.clock.now(), REMINDER.duration(&mut db).await?);
    let near = format!("is_open = 1 AND state IN ('scheduled', 'awaiting-approval') AND starts <= {}", now + reminder);
    let records = Record::all(&mut db, &near, 0).await?;
    drop(db);
    join_all(records.into_iter().map(|record| advance(app, record, now))).await.into_iter().collect()
}

async fn advance(app: &App, mut record: Record, now: Millis) -> Result<()> {
    let is_due = now >= record.span().from;
    if !is_due && (record.run.state != "scheduled" || record.has_told("reminder")) {
        return Ok(());
    }
    let mut runbooks = Vec::new();
    let prepared = if is_due { Some(prepare(app, &mut record, &mut runbooks, now).await) } else { None };
    let mut db = app.store.write().await?;
    if Record::version(&mut db, record.id()).await? != record.run.version {
        return Ok(());
    }
    match prepared {
        None => announce::tell(app, &mut db, &mut record, "reminder").await?,
        Some(prepared) => {
            let mut next = successor(&record);
            for runbook in &runbooks {
                runbook.update(&mut db).await?;
            }
            // It keeps the deadline that was announced, and that others have planned around.
            let (things, span) = (starting::things(&mut db, &record).await?, record.span());
            match prepared.err().or(starting::obstacle(&mut db, &record, &things, span).await?) {
                Some(why) => engine::close(app, &mut db, &mut record, "missed", Some(why.message)).await?,
                None => {
                    engine::begin(app, &mut db, &mut record).await?;
                    record.decide(app, &mut db, ["dimout", "start", &record.outline(), ""]).await?;
                }
            }
            if let Some(next) = &mut next {
                follow_on(app, &mut db, next).await?;
            }
        }
    }
    record.save(&mut db).await?;
    db.commit().await?;
    app.wake();
    Ok(())
}

/// Fails with why it does not start. It runs the runbooks as they are now.
async fn prepare(app: &App, record: &mut Record, runbooks: &mut Vec<Runbook>, now: Millis) -> Result<()> {
    let mut db = app.store.read().await?;
    if now > (record.span().from + GRACE).min(record.span().to) {
        return Err(Failure::refused("its start was missed, and it is not run late"));
    }
    *runbooks = Runbook::covering(&mut db, &record.pick(), record.run.copy.is_some()).await?;
    if !runbooks.iter().map(|runbook| runbook.id).eq(record.parts.iter().map(|part| part.runbook)) {
        if runbooks.iter().flat_map(|runbook| &runbook.jobs).count() != record.run.jobs.len() {
            return Err(Failure::refused("its runbook now covers other jobs too"));
        }
        // What was approved is no longer what would run.
        (record.run.approved_by, record.run.change_reference) = (None, None);
    }
    if let Some(what) = record.lacking_approval(&mut db).await? {
        return Err(Failure::refused(format!("it lacked {what} of its present runbook")));
    }
    let notices = notices::deliveries(&mut db, record.id()).await?;
    let has_heard = |to: &&String| notices.iter().any(|notice| notice.recipient == **to && notice.state == "delivered");
    if let Some(to) = record.run.recipients.iter().find(|to| !has_heard(to)).filter(|_| record.run.announced.is_none())
    {
        return Err(Failure::refused(format!("its notice was not delivered to {to}")));
    }
    drop(db);
    starting::prepare(app, record, runbooks).await
}

fn successor(record: &Record) -> Option<Record> {
    record.run.every.as_ref()?;
    let id = Id::random();
    let run = Rehearsal { id: id.to_string(), version: 0, findings: Vec::new(), ..record.run.clone() };
    Some(Record { id: id.0, run, told: Vec::new(), ..record.clone() })
}

async fn follow_on(app: &App, db: &mut Db, next: &mut Record) -> Result<()> {
    announce::address(app, db, next).await?;
    match place(app, db, next, None).await {
        Ok(()) => next.insert(db).await,
        Err(failure) if failure.code == Code::Unavailable => Err(failure),
        Err(failure) => next.decide(app, db, ["dimout", "end recurring", "", &failure.message]).await,
    }
}

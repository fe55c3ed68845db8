//! What people are told of rehearsals and rollbacks.

use std::collections::BTreeSet;

use dimout_model::Result;
use dimout_model::clock::DAY;
use dimout_proto::rehearsal::Finding;

use super::readers;
use super::record::Record;
use super::runbook::Runbook;
use crate::brownout::REMINDER;
use crate::inventory::jobs::{self, Job};
use crate::notices::{self, Event, Notice};
use crate::store::Db;
use crate::{App, calendar, settings};

fn owners(jobs: &[Job]) -> BTreeSet<String> {
    jobs.iter().filter_map(|job| job.facts.get("owner")).filter(|owner| *owner != "none").cloned().collect()
}

/// Fills in who hears of it: the jobs' owners, their consumers, and those who hear of everything.
pub async fn address(app: &App, db: &mut Db, record: &mut Record) -> Result<()> {
    let jobs = jobs::load(db, &record.pick()).await?;
    let mut people = owners(&jobs);
    if record.run.copy.is_none() {
        people.extend(readers::of(db, &jobs, app.clock.now()).await?.into_iter().map(|reader| reader.user));
    }
    people.extend(record.notify.iter().cloned());
    let (addresses, untold) = notices::audience(db, &people).await?;
    (record.run.recipients, record.run.untold) = (notices::recipients(db, addresses).await?, untold);
    Ok(())
}

/// Once for each occasion.
pub async fn tell(app: &App, db: &mut Db, record: &mut Record, occasion: &str) -> Result<()> {
    let (now, span, id) = (app.clock.now(), record.span(), record.id());
    if record.has_told(occasion) || occasion == "called off" && record.told.is_empty() {
        return Ok(());
    }
    record.told.push(occasion.into());
    if occasion == "scheduled" && span.from - now <= REMINDER.duration(db).await? {
        record.told.push("reminder".into());
    }
    let (run, zone) = (record.reply(now)?, settings::zone(db).await?);
    let (title, from) = (run.title(), calendar::words(span.from, &zone));
    let planned = match (&run.copy, run.is_in_earnest()) {
        (_, true) => format!("{} is taking {} back to the old job, and it stays there.", run.by, run.name),
        (Some(copy), _) => format!("From {from}, the way back to the old job is rehearsed on {copy}."),
        (None, _) => format!(
            "From {from}, and until {} at the latest, the consumers of {} are switched between the old job and its \
             replacement, and switched again. It ends where it began. If that does not suit, tell {}.",
            calendar::words(span.to, &zone),
            run.name,
            run.by
        ),
    };
    let mut lines: Vec<_> =
        run.cause.iter().cloned().chain(run.measured().map(|it| format!("The way back: {it}"))).collect();
    lines.extend(run.findings.iter().filter(|finding| !finding.is_note()).map(|finding| finding.message.clone()));
    lines.extend(run.left_changed.iter().map(|change| format!("Still changed: {change}")));
    let (subject, text) = match occasion {
        "scheduled" => (format!("{title} on {from}"), planned),
        "reminder" => (format!("Reminder: {title} on {from}"), planned),
        "started" => (format!("{title} has begun"), planned),
        "stuck" => (format!("STUCK: {title} needs a person"), lines.join("\n")),
        "ended" => (format!("{title}: {}", run.state), lines.join("\n")),
        _ => (format!("{title} on {from} is off"), lines.join("\n")),
    };
    let reason = run.reason.as_ref().map(|reason| format!("\n\nWhy: {reason}")).unwrap_or_default();
    let body = format!("{text}{reason}\n\n{}/rehearsals/{id}\n", app.site);
    let event = Event { id, span, summary: &title, description: &body, cancelled: occasion == "called off" };
    let (calendar, expires) = match occasion {
        "scheduled" | "reminder" => (event.file(now), span.from),
        "called off" => (event.file(now), now + DAY),
        _ => (String::new(), now + DAY),
    };
    if !run.is_open() {
        notices::withdraw(db, id).await?;
    }
    let notice = Notice { about: id, occasion: occasion.into(), subject, body, calendar, expires };
    notices::queue(db, &notice, &run.recipients, now).await
}

/// Tells the owners what a daily check has newly found.
pub async fn findings(app: &App, db: &mut Db, runbook: &Runbook, news: &[&Finding]) -> Result<()> {
    let (now, owners) = (app.clock.now(), owners(&jobs::load(db, &runbook.pick()).await?));
    let addresses = notices::audience(db, &owners).await?.0;
    let lines: String = news.iter().map(|finding| format!("- {}\n", finding.message)).collect();
    let notice = Notice {
        about: runbook.id(),
        occasion: format!("checked {}", runbook.checked),
        subject: format!("The rollback of {} needs attention", runbook.name),
        body: format!("The daily check of its runbook has found:\n{lines}\n{}/rehearsals\n", app.site),
        calendar: String::new(),
        expires: now + DAY,
    };
    let recipients = notices::recipients(db, addresses).await?;
    notices::queue(db, &notice, &recipients, now).await
}

//! What people are told of a brownout.

use dimout_model::Result;
use dimout_model::clock::DAY;
use dimout_proto::brownout::Window;

use super::REMINDER;
use super::record::Record;
use crate::notices::{self, Event, Notice};
use crate::store::Db;
use crate::{App, calendar, holds, settings};

pub fn effect(window: &Window) -> String {
    let Window { name, host, .. } = window;
    match window.deny.as_str() {
        "runs" => format!("the job {name} on {host} does not run"),
        "sign-in" => format!("the database account {name} on {host} cannot sign in"),
        "writes" => format!("{name} on {host} cannot be written"),
        "both" => format!("{name} on {host} cannot be read or written"),
        _ => format!("{name} on {host} cannot be read"),
    }
}

/// Once for each occasion.
pub async fn tell(app: &App, db: &mut Db, record: &mut Record, occasion: &str) -> Result<()> {
    let (now, span, id) = (app.clock.now(), record.span(), record.id());
    let never_told = record.told.is_empty();
    if record.told.iter().any(|told| told == occasion) || occasion == "called off" && never_told {
        return Ok(());
    }
    record.told.push(occasion.into());
    if occasion == "scheduled" && span.from - now <= REMINDER.duration(db).await? {
        record.told.push("reminder".into());
    }

    let (window, zone) = (&record.window, settings::zone(db).await?);
    let (name, host, from, to) =
        (&window.name, &window.host, calendar::words(span.from, &zone), calendar::words(span.to, &zone));
    let effect = effect(window);
    let planned = format!(
        "From {from} to {to}, {effect}.\n\nThis is a brownout: a short outage, on purpose, to find out who still needs it \
         before it is switched off. Access comes back by itself. If you need it, tell {}.",
        window.by
    );
    let report = holds::report(db, id).await?.unwrap_or_default();
    let (cause, notes) = (window.cause.clone().unwrap_or_default(), report.notes.join("\n"));
    let (subject, text) = match occasion {
        "scheduled" => (format!("Brownout of {name} on {from}"), planned),
        "reminder" => (format!("Reminder: brownout of {name} on {from}"), planned),
        "started" => (format!("Brownout of {name} has begun"), planned),
        "ended" => {
            (format!("Brownout of {name} is over"), format!("Access to {name} on {host} is back: {cause}.\n{notes}"))
        }
        "stuck" => (
            format!("STUCK: brownout of {name} could not be undone"),
            format!(
                "Still, {effect}. dimout keeps trying.\n{notes}\n\nTo undo it by hand, on {host}:\n{}",
                report.by_hand.join("\n")
            ),
        ),
        "unconfirmed" => (
            format!("Brownout of {name}: its end is not confirmed"),
            format!(
                "It was to end at {to}, and {host} has not been heard from. The host undoes it by itself. To make sure, run there: dimout-agent restore"
            ),
        ),
        _ => (
            format!("Brownout of {name} is off"),
            format!("The brownout of {name} on {host}, planned for {from}, does not take place: {cause}."),
        ),
    };
    let reason = window.reason.as_ref().map(|reason| format!("\n\nWhy: {reason}")).unwrap_or_default();
    let (site, reply) = (&app.site, super::replies::path(record));
    let body = format!(
        "{}{reason}\n\nSay that you use it, or ask for an abort (no account is needed):\n{site}{reply}\n\n\
         With an account: {site}/brownouts/{id}\n",
        text.trim_end()
    );
    let event = Event {
        id,
        span,
        summary: &format!("Brownout of {name}"),
        description: &body,
        cancelled: occasion == "called off",
    };
    let calendar = if ["ended", "stuck", "unconfirmed"].contains(&occasion) { String::new() } else { event.file(now) };
    let expires = match occasion {
        "scheduled" | "reminder" => span.from,
        "started" => span.to,
        _ => now + DAY,
    };
    if !record.is_open() {
        notices::withdraw(db, id).await?;
    }
    notices::queue(
        db,
        &Notice { about: id, occasion: occasion.into(), subject, body, calendar, expires },
        &window.recipients,
        now,
    )
    .await
}

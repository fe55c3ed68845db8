//! Schedulers' calendars, and who names them.

use std::collections::BTreeMap;

use dimout_model::Result;
use dimout_model::findings::Findings;
use dimout_model::schedule::Schedule;

use crate::store::{Db, Id, delete_among, insert_many, row};

fn named_in(schedule: &str) -> Vec<String> {
    let schedule = schedule.contains("calendar ").then(|| Schedule::parse(schedule).ok()).flatten();
    schedule.map(|schedule| schedule.missing_calendars()).unwrap_or_default()
}

pub async fn store(db: &mut Db, host: Id, findings: &Findings) -> Result<()> {
    let calendars: BTreeMap<_, _> = findings.calendars.iter().map(|it| (format!("calendar {}", it.name), it)).collect();
    let origins: Vec<_> =
        findings.definitions.iter().map(|it| &it.origin).chain(calendars.keys()).map(String::as_str).collect();
    delete_among(db, "calendar_uses", host, "origin", &origins).await?;
    let mut uses = Vec::new();
    for (origin, job) in findings.definitions.iter().flat_map(|it| it.definitions.iter().map(|job| (&it.origin, job))) {
        uses.extend(named_in(&job.schedule).into_iter().map(|name| row![host, origin, job.line, &job.name, name]));
    }
    for (origin, calendar) in &calendars {
        uses.extend(named_in(&calendar.days).into_iter().map(|name| row![host, origin, 0, origin, name]));
    }
    insert_many(db, "calendar_uses", "ON CONFLICT DO NOTHING", uses).await?;
    let rows = calendars.values().map(|calendar| row![host, &calendar.name, &calendar.days]).collect();
    insert_many(db, "calendars", "ON CONFLICT (host_id, name) DO UPDATE SET days = excluded.days", rows).await.map(drop)
}

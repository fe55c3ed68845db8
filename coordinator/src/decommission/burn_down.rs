//! What is left and what is done: by kind, wave, owner, job and day; and the savings that this has booked.

use std::collections::BTreeMap;

use dimout_model::clock::MINUTE;
use dimout_model::{Millis, Result};
use dimout_proto::decommission::{BurnDown, BurnRequest, Day, JobLine, Tally};
use dimout_rules::cost::{Decimal, written};
use dimout_rules::decommission::Kind;
use dimout_rules::rhythm::date_of;
use foldhash::HashMap;
use jiff::civil::Date;

use super::audit::{COUNTED, count};
use super::{checklists, review};
use crate::access::{Caller, Role};
use crate::paging::cut;
use crate::plan::lifecycle::Stage;
use crate::store::{Db, Id, Pick, sql};
use crate::{App, settings};

/// Every time zone's day begins at one of these.
const QUARTER: Millis = 15 * MINUTE;

pub async fn burn(app: &App, caller: &Caller, BurnRequest { page }: BurnRequest) -> Result<BurnDown> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("burn-down", page, count_all).await?;
    let (sums, jobs) = &*all;
    Ok(BurnDown { jobs: cut(jobs, page).to_vec(), extent: all.extent(jobs.len(), page), ..sums.clone() })
}

async fn count_all(app: App) -> Result<(BurnDown, Vec<JobLine>)> {
    review::catch_up(&app).await?;
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let checklists = checklists::load(db, &Pick::All).await?;
    let query = format!(
        "SELECT job_id, owner, kind, {COUNTED} FROM items WHERE status <> 'withdrawn' GROUP BY job_id, owner, kind, status, state"
    );
    let (mut total, mut by_job) = (Tally::default(), HashMap::<Id, Tally>::default());
    let [mut kinds, mut waves, mut owners] = <[BTreeMap<String, Tally>; 3]>::default();
    for (job, owner, kind, status, state, all, late) in
        sql!(query, now).all::<(Id, String, String, String, String, i64, i64)>(db).await?
    {
        let wave = checklists.get(&job).and_then(|checklist| checklist.life.wave.clone()).unwrap_or("no wave".into());
        let groups = [kinds.entry(kind), waves.entry(wave), owners.entry(owner)].map(|group| group.or_default());
        for tally in groups.into_iter().chain([&mut total, by_job.entry(job).or_default()]) {
            count(tally, &status, &state, all, late);
        }
    }
    let [mut kinds, waves, owners] =
        [kinds, waves, owners].map(|all| Vec::from_iter(all.into_iter().map(|(name, tally)| Tally { name, ..tally })));
    kinds.sort_by_key(|tally| tally.name.parse::<Kind>().ok());

    let zone = settings::zone(db).await?;
    let savings: HashMap<Id, String> =
        sql!("SELECT subject_id, value FROM facts WHERE name = 'saving'").all(db).await?.into_iter().collect();
    let [mut booked, mut to_come, mut saved] = [Decimal::ZERO; 3];
    let mut jobs = Vec::new();
    for life in checklists.values().map(|checklist| &checklist.life) {
        let saving: Decimal = savings.get(&life.id).and_then(|amount| amount.parse().ok()).unwrap_or_default();
        match life.reached(Stage::Gone) {
            Some(at) => {
                (booked, saved) = (
                    booked + saving,
                    saved + saving * Decimal::from((date_of(now, &zone) - date_of(at, &zone)).get_days()),
                )
            }
            None => to_come += saving,
        }
        let tally = Tally { name: life.name.clone(), ..by_job.remove(&life.id).unwrap_or_default() };
        jobs.push(JobLine { id: life.id.to_string(), stage: life.stage().to_string(), tally: Some(tally) });
    }
    jobs.sort_by_cached_key(|line| {
        line.tally.as_ref().map(|tally| (tally.overdue == 0, tally.open == 0, tally.name.clone()))
    });
    let [saving_booked, saving_to_come, saved] = [booked, to_come, saved].map(written);
    let sums = BurnDown {
        total: Some(total),
        kinds,
        waves,
        owners,
        days: days(db, now).await?,
        saving_booked,
        saving_to_come,
        saved,
        ..BurnDown::default()
    };
    Ok((sums, jobs))
}

/// An item is left from its listing until it was last closed.
async fn days(db: &mut Db, now: Millis) -> Result<Vec<Day>> {
    let query = format!(
        "SELECT added / {QUARTER}, kind, COUNT(*) FROM items WHERE status <> 'withdrawn' GROUP BY 1, 2
         UNION ALL SELECT closed / {QUARTER}, kind, -COUNT(*) FROM items WHERE status IN ('done', 'kept') GROUP BY 1, 2"
    );
    let (zone, mut changes) = (settings::zone(db).await?, BTreeMap::<Date, Vec<(String, i64)>>::new());
    for (quarter, kind, change) in sql!(query).all::<(i64, String, i64)>(db).await? {
        changes.entry(date_of(quarter * QUARTER, &zone)).or_default().push((kind, change));
    }
    if !changes.is_empty() {
        changes.entry(date_of(now, &zone)).or_default();
    }
    let mut left = BTreeMap::<String, i64>::new();
    let day = |(date, changes): (Date, Vec<(String, i64)>)| {
        changes.into_iter().for_each(|(kind, change)| *left.entry(kind).or_default() += change);
        Day {
            date: date.to_string(),
            left: left.iter().map(|(kind, count)| (kind.clone(), (*count).max(0).unsigned_abs())).collect(),
        }
    };
    Ok(changes.into_iter().map(day).collect())
}

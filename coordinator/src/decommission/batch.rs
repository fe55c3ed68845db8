//! Some items, loaded to be changed. Settling them works out all that follows, and stores what differs.

use dimout_model::{Failure, Millis, Result};
use dimout_rules::decommission::{State, Status, What};
use dimout_rules::rhythm::date_of;
use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::checklists::{self, Checklists};
use super::evidence::Evidence;
use super::item::{Item, include};
use super::{WITHIN, telling};
use crate::plan::lifecycle::Stage;
use crate::store::{Db, Id, insert_many, row, sql};
use crate::{App, settings};

const COLUMNS: &str =
    "version host_id checker_id job_id kind name status state owner late added closed guarded reopened record";

#[derive(Default)]
pub struct Batch {
    pub items: HashMap<Id, Item>,
    before: HashMap<Id, Item>,
}

impl Batch {
    /// `condition` is SQL with no text from users in it.
    pub async fn load(db: &mut Db, condition: &str) -> Result<Self> {
        let mut batch = Self::default();
        batch.load_more(db, condition).await?;
        Ok(batch)
    }

    pub async fn load_more(&mut self, db: &mut Db, condition: &str) -> Result<()> {
        for item in Item::all(db, condition, Vec::new()).await? {
            self.before.entry(item.id()).or_insert_with(|| item.clone());
            self.items.entry(item.id()).or_insert(item);
        }
        Ok(())
    }

    /// Adds an item, or else what is new of it. Load it first, in case it is stored.
    pub fn merge(&mut self, new: Item) -> &mut Item {
        let item = self.items.entry(new.id()).or_insert_with(|| new.clone());
        include(&mut item.jobs, new.jobs);
        include(&mut item.parents, new.parents);
        include(&mut item.opens, new.opens);
        include(&mut item.probe.keys, new.probe.keys);
        include(&mut item.probe.origins, new.probe.origins);
        (item.command, item.written) = (new.command, item.written.max(new.written));
        item.stands_alone |= new.stands_alone;
        if item.probe.database.is_empty() && !new.probe.database.is_empty() && item.probe.action.is_empty() {
            (item.probe.database, item.checker) = (new.probe.database, new.checker);
        }
        item
    }

    /// Also moves their jobs on, or back. Wake the app after the commit.
    pub async fn settle(self, app: &App, db: &mut Db) -> Result<Vec<Item>> {
        let (items, checklists) = self.settle_items(app, db).await?;
        checklists::progress(app, db, &checklists).await?;
        Ok(items)
    }

    pub async fn settle_items(self, app: &App, db: &mut Db) -> Result<(Vec<Item>, Checklists)> {
        let (Self { items, before }, now) = (self, app.clock.now());
        let mut items: Vec<_> = items.into_values().collect();
        let checklists =
            checklists::load(db, &items.iter().flat_map(|item| &item.jobs).copied().map(Id).collect()).await?;
        let (zone, within) = (settings::zone(db).await?, WITHIN.duration(db).await?);
        let mut askers = HashSet::default();
        for item in &mut items {
            let was = before.get(&item.id());
            item.added = was.filter(|was| !was.is(Status::Withdrawn)).map_or(now, |was| was.added);
            if was.is_some_and(|was| {
                (&was.probe.action, &was.probe.mark, was.checker)
                    != (&item.probe.action, &item.probe.mark, item.checker)
            }) {
                item.answer = None;
            }
        }
        let evidence = Evidence::load(db, &items).await?;
        let (mut rows, mut links, mut checks, mut news) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for item in &mut items {
            let was = before.get(&item.id());
            let is_retiring = item.stands_alone || item.jobs.iter().any(|job| checklists.contains_key(&Id(*job)));
            if is_retiring {
                take_word(item, &evidence, now);
                assign(item, &checklists, &zone, within);
            } else {
                // By the time that it is listed again, these would be stale.
                (item.answer, item.attested, item.cleared, item.reopened) = (None, None, 0, false);
            }
            classify(item, is_retiring, date_of(now, &zone), now);
            if was == Some(item) {
                continue;
            }
            if was.is_none_or(|was| {
                (&was.state, &was.rests_on) != (&item.state, &item.rests_on) || item.since != was.since
            }) {
                item.checks += 1;
                checks.push(row![item.id(), item.checks, now, &item.by, &item.state, &item.cause]);
            }
            let told = |it: &Item| {
                ([&it.state, &it.status, &it.owner, &it.due].map(String::clone), it.reopened, it.is_guarded())
            };
            if was.is_none_or(|was| told(was) != told(item)) {
                news.push((item.clone(), item.reopened && !was.is_some_and(|was| was.reopened)));
            }
            let question = |item: &Item| {
                (item.probe.clone(), item.checker, item.opens.len(), item.jobs.len(), item.is(Status::Withdrawn))
            };
            if was.is_none_or(|was| question(was) != question(item)) {
                askers.extend([item.checker, was.map_or(0, |was| was.checker)].into_iter().filter(|host| *host != 0));
            }
            links.extend(item.jobs.iter().skip(was.map_or(0, |was| was.jobs.len())).map(|job| row![*job, item.id()]));
            item.version += 1;
            rows.push(item.row());
        }
        let changes: Vec<_> = COLUMNS.split(' ').map(|column| format!("{column} = excluded.{column}")).collect();
        let update =
            format!("ON CONFLICT (id) DO UPDATE SET {} WHERE items.version = excluded.version - 1", changes.join(", "));
        if rows.len() as u64 != insert_many(db, "items", &update, rows).await? {
            return Err(Failure::unavailable("another coordinator has just changed these items").hint("try again"));
        }
        insert_many(db, "item_jobs", "ON CONFLICT DO NOTHING", links).await?;
        insert_many(db, "checks", "", checks).await?;
        for host in askers {
            ask_again(db, Id(host), now).await?;
        }
        telling::changes(app, db, &news).await?;
        Ok((items, checklists))
    }
}

/// Gives a host's list a new version, so that its agent answers all of it anew.
pub async fn ask_again(db: &mut Db, host: Id, now: Millis) -> Result<i64> {
    let raise = "INSERT INTO checkers VALUES ($1, 1, 0, $2, 0) ON CONFLICT (host_id) DO UPDATE SET wanted = checkers.wanted + 1 RETURNING wanted";
    Ok(sql!(raise, host, now).one::<(i64,)>(db).await?.0)
}

fn take_word(item: &mut Item, evidence: &Evidence, now: Millis) {
    let judged = evidence.judge(item, now);
    let state = judged.word.state;
    let is_denied = state.is_there() && !judged.is_by_use;
    let is_reopened = item.cleared != 0 && (is_denied || judged.is_by_use);
    if state.word() != item.state || is_reopened && !item.reopened {
        item.since = now;
    }
    item.reopened = !state.is_done() && (item.reopened || is_reopened);
    if is_denied {
        (item.cleared, item.attested) = (0, None);
    } else if state.is_done() && item.cleared == 0 {
        item.cleared = now;
    }
    item.rests_on = judged.attested.filter(|_| state == State::Attested);
    (item.state, item.cause, item.by) = (state.to_string(), judged.word.cause, judged.word.by);
}

/// An item falls to its last user.
fn assign(item: &mut Item, checklists: &Checklists, zone: &TimeZone, within: Millis) {
    let jobs = item.jobs.iter().filter_map(|job| checklists.get(&Id(*job)));
    let last = jobs.max_by_key(|job| (job.life.stage() != Stage::Gone, job.due, job.opened));
    item.job = last.map_or(0, |job| job.life.id.0);
    item.owner = crate::known(item.given_owner.clone()).or_else(|| Some(last?.owner.clone())).unwrap_or_default();
    let due = item.given_due.parse().ok().or(last.map(|job| job.due));
    let due: Date = due.unwrap_or_else(|| date_of(item.added.saturating_add(within), zone));
    let due = item.kept_until.parse().map_or(due, |until| due.max(until));
    let next_day = due.tomorrow().ok().and_then(|day| zone.to_timestamp(day.into()).ok());
    // Nobody can be late with what the law forbids.
    item.late = next_day.filter(|_| item.legal_hold.is_none()).map_or(Millis::MAX, |at| at.as_millisecond());
    item.due = due.to_string();
}

fn classify(item: &mut Item, is_retiring: bool, today: Date, now: Millis) {
    let lasts = |until: &str| until.parse::<Date>().is_ok_and(|until| until >= today);
    let is_kept = item.kept.is_some() && (item.kept_until.is_empty() || lasts(&item.kept_until));
    let is_retiring_host = item.stands_alone && item.what() == What::Host;
    let is_shared = !item.shared_with.is_empty() && !is_retiring_host;
    let status = match item.state() {
        _ if !is_retiring => Status::Withdrawn,
        state if state.is_done() => Status::Done,
        _ if is_kept => Status::Kept,
        _ if is_shared => Status::Shared,
        _ => Status::Open,
    };
    item.needs_archive = item.archive.is_none() && (item.retention == "forever" || lasts(&item.retention));
    item.closed = match status {
        Status::Open | Status::Shared => 0,
        _ if item.closed == 0 => now,
        _ => item.closed,
    };
    item.status = status.to_string();
}

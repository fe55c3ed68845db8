//! Goes over every checklist: lists what its job has come to use, and settles each item anew.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::{Millis, Result};
use dimout_rules::decommission::What;
use dimout_rules::decommission::copies::is_copy;
use dimout_rules::rhythm::date_of;
use foldhash::{HashMap, HashSet};
use jiff::tz::TimeZone;

use super::batch::Batch;
use super::checklists::{self, Checklists};
use super::gather::Surroundings;
use super::item::{Item, include};
use super::sharing::{self, Sharing};
use super::{removal, standby, telling};
use crate::hosts::Directory;
use crate::inventory::jobs::{self, Job};
use crate::store::{Db, Id, Pick, sql};
use crate::{App, settings};

/// Items to a transaction, so that ingest gets its turn.
const AT_ONCE: usize = 1000;
/// The rest after a review grows with the number of jobs and items that it went over.
const REST_FOR_EACH: Duration = Duration::from_millis(1);
const SHORTEST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(300);

/// An earlier review must not write over a later one.
static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub fn keep_reviewing(app: &App) {
    let next = Arc::new(Mutex::new(Instant::now()));
    app.keep_running("reviewing checklists", Duration::from_secs(1), move |app| {
        let next = next.clone();
        async move {
            let started = Instant::now();
            if started < *next.lock().unwrap_or_else(PoisonError::into_inner) {
                return catch_up(&app).await;
            }
            let outcome = {
                let _turn = ONE_AT_A_TIME.lock().await;
                go_over(&app).await
            };
            let rest = (REST_FOR_EACH * *outcome.as_ref().unwrap_or(&0)).max(started.elapsed());
            *next.lock().unwrap_or_else(PoisonError::into_inner) =
                Instant::now() + rest.clamp(SHORTEST_REST, LONGEST_REST);
            outcome.map(drop)
        }
    });
}

/// Returns once every checklist that was opened or withdrawn has been reviewed. Hold no connection.
pub async fn catch_up(app: &App) -> Result<()> {
    let is_behind = async || {
        let behind =
            sql!("SELECT made - reviewed FROM checklist_changes").one::<(i64,)>(&mut *app.store.read().await?).await;
        behind.map(|(behind,)| behind > 0)
    };
    if is_behind().await? {
        let _turn = ONE_AT_A_TIME.lock().await;
        if is_behind().await? {
            go_over(app).await?;
        }
    }
    Ok(())
}

pub async fn review(app: &App) -> Result<()> {
    let _turn = ONE_AT_A_TIME.lock().await;
    go_over(app).await.map(drop)
}

/// Gives the number of jobs and items.
async fn go_over(app: &App) -> Result<u32> {
    let (mut db, now) = (app.store.read().await?, app.clock.now());
    let (made, reviewed): (i64, i64) = sql!("SELECT made, reviewed FROM checklist_changes").one(&mut db).await?;
    let checklists = checklists::load(&mut db, &Pick::All).await?;
    let current = "SELECT id FROM items WHERE status <> 'withdrawn'
                   UNION ALL SELECT l.item_id FROM checklists c JOIN item_jobs l ON l.job_id = c.job_id";
    let mut ids: Vec<Id> = sql!(current).column(&mut db).await?;
    if checklists.is_empty() && ids.is_empty() && made == reviewed {
        return Ok(0);
    }
    let jobs = jobs::load(&mut db, &Pick::All).await?;
    let mut listed = Listed::of(&mut db, &jobs, &checklists, now).await?;
    drop(db);

    ids.extend(listed.items.keys());
    ids.sort_unstable();
    ids.dedup();
    let mut outputs = HashMap::<Id, Vec<standby::Output>>::default();
    for ids in ids.chunks(AT_ONCE) {
        let mut db = app.store.write().await?;
        let mut batch = Batch::load(&mut db, &Pick::These(ids.to_vec()).on("id")).await?;
        for new in ids.iter().filter_map(|id| listed.items.remove(id)) {
            batch.merge(new);
        }
        for item in batch.items.values_mut() {
            listed.mark(&mut db, item, now).await?;
        }
        for item in batch.settle_items(app, &mut db).await?.0.iter().filter(|item| item.what().is_output()) {
            item.jobs.iter().for_each(|job| outputs.entry(Id(*job)).or_default().extend(standby::Output::of(item)));
        }
        db.commit().await?;
    }
    let retiring: Vec<_> = jobs.iter().filter(|job| checklists.contains_key(&job.id)).collect();
    for jobs in retiring.chunks(AT_ONCE / 10) {
        standby::review(app, jobs, &outputs).await?;
    }
    let mut db = app.store.write().await?;
    telling::remind(app, &mut db).await?;
    sql!("UPDATE checklist_changes SET reviewed = $1 WHERE reviewed < $1", made).run(&mut db).await?;
    db.commit().await?;
    Ok((jobs.len() + ids.len()) as u32)
}

/// What the inventory says now.
struct Listed<'a> {
    items: HashMap<Id, Item>,
    sharing: Sharing<'a>,
    checklists: &'a Checklists,
    hosts: HashMap<Id, Id>,
    /// The live jobs by name, but for those that a person has given a fate or a task.
    undecided: HashMap<&'a str, Vec<&'a Job>>,
    namesakes: HashSet<(Id, Id)>,
    retentions: HashMap<Id, String>,
    directory: Directory,
    zone: TimeZone,
}

impl<'a> Listed<'a> {
    async fn of(db: &mut Db, jobs: &'a [Job], checklists: &'a Checklists, now: Millis) -> Result<Self> {
        let around = Surroundings::load(db, jobs).await?;
        let decided = "SELECT job_id FROM dispositions UNION SELECT replacement_id FROM replacements";
        let decided: HashSet<Id> = sql!(decided).column(db).await?.into_iter().collect();
        let mut listed = Self {
            items: HashMap::default(),
            sharing: Sharing::default(),
            checklists,
            hosts: jobs.iter().map(|job| (job.id, job.host)).collect(),
            undecided: HashMap::default(),
            namesakes: sql!("SELECT job_id, other_id FROM namesakes").all(db).await?.into_iter().collect(),
            retentions: sql!("SELECT subject_id, value FROM facts WHERE name = 'retention'")
                .all(db)
                .await?
                .into_iter()
                .collect(),
            directory: Directory::load(db).await?,
            zone: settings::zone(db).await?,
        };
        // Once a job's script has been removed, only its checklist still knows its outputs.
        let known = Item::all(db, "kind = 'infrastructure' AND status <> 'withdrawn'", Vec::new()).await?;
        listed.sharing.outputs.extend(known.iter().filter_map(|item| Id(item.dataset).some()));
        let mut copies = HashSet::default();
        for job in jobs.iter().filter(|job| !job.gone && !job.housekeeping && !checklists.contains_key(&job.id)) {
            listed.undecided.entry(&job.name).or_default().extend((!decided.contains(&job.id)).then_some(job));
        }
        for job in jobs.iter().filter(|job| checklists.contains_key(&job.id)) {
            copies.extend(
                listed.newcomers(job.id, &job.name).filter(|other| other.host == job.host).map(|other| other.id),
            );
            for item in [around.entry(job)].into_iter().chain(around.belongings(job)).chain(around.products(job)) {
                listed.sharing.outputs.extend(Id(item.dataset).some());
                let opens = item.opens.clone();
                let known = listed.items.entry(item.id()).or_insert(item);
                include(&mut known.jobs, [job.id.0]);
                include(&mut known.opens, opens);
            }
        }
        for job in jobs.iter().filter(|job| !job.gone && !job.housekeeping) {
            if !checklists.contains_key(&job.id) && !copies.contains(&job.id) {
                listed.sharing.add(&around, job, now);
            }
        }
        Ok(listed)
    }

    /// The jobs of this name that have turned up since the checklist was opened.
    fn newcomers(&self, job: Id, name: &str) -> impl Iterator<Item = &'a Job> {
        self.undecided
            .get(name)
            .into_iter()
            .flatten()
            .copied()
            .filter(move |other| !self.namesakes.contains(&(job, other.id)))
    }

    async fn mark(&self, db: &mut Db, item: &mut Item, now: Millis) -> Result<()> {
        let jobs: Vec<_> = item.jobs.iter().filter_map(|job| self.checklists.get(&Id(*job))).collect();
        let since = jobs.iter().map(|job| job.opened).max().unwrap_or(now);
        let hosts: Vec<_> = jobs.iter().filter_map(|job| self.hosts.get(&job.life.id).copied()).collect();
        self.sharing.mark(db, item, since, &hosts, now).await?;
        item.strangers = sharing::strangers(db, item, &self.directory, &hosts, now).await?;
        if item.what().is_output() {
            let mut subjects = [item.dataset].into_iter().chain(item.jobs.iter().copied());
            let retention = subjects.find_map(|subject| self.retentions.get(&Id(subject))).map_or("", |text| text);
            let from =
                date_of(item.written.max(jobs.iter().map(|job| job.opened).max().unwrap_or(item.added)), &self.zone);
            let until = retention.parse::<jiff::Span>().ok().map(|length| from.saturating_add(length));
            item.retention = until.map_or_else(|| retention.to_owned(), |date| date.to_string());
        }
        if let (What::Entry, Some(job)) = (item.what(), item.jobs.first()) {
            let twins: Vec<_> =
                self.newcomers(Id(*job), &item.probe.name).filter(|other| is_twin(item, other)).collect();
            let place = |job: &&Job| {
                format!("{} ({})", job.host_name.as_deref().unwrap_or("another host"), job.definitions[0].place())
            };
            item.twins = twins.iter().map(place).collect();
            if let Some(twin) = twins.first().filter(|twin| item.command.is_empty() && twin.host.0 == item.host) {
                item.command = removal::entries(twin, false);
            }
        }
        Ok(())
    }
}

/// The name of a script tells, and that of a program such as psql does not.
fn is_twin(entry: &Item, other: &Job) -> bool {
    let Some(first) = other.definitions.first().filter(|first| first.definition.enabled) else { return false };
    let runs_it = |path: &String| dimout_model::command::file_name(path) == entry.probe.name;
    let is_script = other.declared().any(|declared| declared.code.iter().any(runs_it))
        || !entry.probe.place.is_empty()
            && !entry.probe.place.contains("bin/")
            && first.definition.command.contains(&entry.probe.place);
    // A crontab in the spool that is renamed looks like another user's.
    let is_renamed =
        other.host.0 == entry.host && entry.probe.origins.iter().any(|origin| is_copy(origin, &first.origin));
    (is_script || entry.probe.keys.contains(&first.definition.key)) && !is_renamed
}

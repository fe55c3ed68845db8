//! The host's jobs, shares and logs: surveyed at the start, and again when a file that was read changes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::Result;
use dimout_model::command::file_name;
use dimout_model::findings::{Definitions, Findings, Problems, Sight};
use dimout_survey::{Index, Protocol, Root, Survey};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::Context;
use super::shared::Surveyed;
use crate::os::folders::is_harmless_to_watch;
use crate::os::system::SCHEDULERS;

const SAVED: &str = "definitions:";
/// An editor saves in several steps.
const SETTLING: Duration = Duration::from_millis(200);
/// For what notify cannot tell: a new log, an edit from another machine, a mount that came back.
const INTERVAL: Duration = Duration::from_secs(60);
const PATHS_PER_BATCH: usize = 200;
const MOST_QUEUED: usize = 1000;

pub fn run(context: &Context) -> Result<()> {
    let root = Root::open(&context.config.root)?;
    let mut edits = Edits::new();
    // All is said again after a start. What is saved tells which files went in the meantime.
    let saved = context.saved(SAVED)?.into_iter();
    let mut said: BTreeMap<_, _> = saved.map(|(key, _)| (key[SAVED.len()..].to_owned(), Findings::default())).collect();
    let (mut sight, mut restores) = (None, context.restores.subscribe());
    let mut restored = *restores.borrow();
    let mut queued = BTreeMap::new();
    loop {
        if std::mem::replace(&mut restored, *restores.borrow_and_update()) != restored {
            said.values_mut().for_each(|findings| *findings = Findings::default());
            sight = None;
        }
        let started = Instant::now();
        let survey = Survey::of(&root);
        let took = started.elapsed();
        let is_watching_more = edits.watch(context, &root, &survey.consulted);
        report(context, &survey, &mut said)?;
        publish(context, &survey, &mut queued);
        if sight.replace(edits.sight()) != sight {
            context.send(Findings { sights: vec![edits.sight()], ..Findings::default() })?;
        }
        // An edit may have come before its watch did.
        if !is_watching_more {
            context.block_on(async {
                tokio::select! {
                    () = context.stopped() => {}
                    () = edits.edited.notified() => {}
                    _ = restores.changed() => {}
                    () = tokio::time::sleep(INTERVAL.max(took * 1000)) => {}
                }
            });
        }
        if !context.sleep(SETTLING.max(took * 2)) {
            return Ok(());
        }
    }
}

/// Sends what differs from `said`, path by path.
fn report(context: &Context, survey: &Survey, said: &mut BTreeMap<String, Findings>) -> Result<()> {
    let mut now: BTreeMap<_, _> = survey.tables.iter().map(|table| (table.origin.clone(), table.findings())).collect();
    let unread = &survey.unread.problems;
    for problems in unread {
        now.entry(problems.path.clone()).or_default().problems = vec![problems.clone()];
    }
    let is_unread = |path: &str| unread.iter().any(|problems| Path::new(path).starts_with(&problems.path));
    let gone = said.keys().filter(|path| !now.contains_key(*path) && !is_unread(path)).map(|path| (path.clone(), None));
    let changed = now.iter().filter(|(path, findings)| said.get(*path) != Some(findings));
    let news: Vec<_> = gone.chain(changed.map(|(path, findings)| (path.clone(), Some(findings)))).collect();
    let tables: BTreeMap<_, _> = survey.tables.iter().map(|table| (&table.origin, table)).collect();
    for news in news.chunks(PATHS_PER_BATCH) {
        let (mut batch, mut changes) = (Findings::default(), Vec::new());
        for (path, findings) in news {
            changes.push((format!("{SAVED}{path}"), findings.map(|_| Vec::new())));
            let Some(findings) = *findings else {
                batch.definitions.push(Definitions { origin: path.clone(), definitions: Vec::new() });
                batch.problems.push(Problems { path: path.clone(), problems: Vec::new() });
                said.remove(path);
                continue;
            };
            batch.definitions.extend_from_slice(&findings.definitions);
            batch.problems.extend_from_slice(&findings.problems);
            // A source's counts add up, so it is reported once.
            if said.insert(path.clone(), findings.clone()).is_none() {
                batch.sources.extend(tables.get(path).map(|table| table.source()));
            }
        }
        context.send_and_save(batch, changes)?;
    }
    Ok(())
}

/// Tells the other sensors. A job of `at` leaves its queue as it starts, so `queued` keeps their keys by their files.
fn publish(context: &Context, survey: &Survey, queued: &mut BTreeMap<String, String>) {
    if queued.len() > MOST_QUEUED {
        queued.clear();
    }
    let of_at = survey.jobs().filter(|(_, job)| job.definition.scheduler == "at");
    queued.extend(of_at.map(|(file, job)| (file_name(file).to_owned(), job.definition.key.clone())));
    let queued = queued.clone();
    let shares =
        |protocol| survey.shares.iter().filter(move |it| it.protocol == protocol).map(|it| PathBuf::from(&it.path));
    let (index, clock) = (Arc::new(Index::of(survey)), context.clock.clone());
    let surveyed = Surveyed {
        definitions: survey.jobs().map(|(_, job)| job.definition.clone()).collect(),
        folders: shares(Protocol::Samba).chain(survey.folders.iter().cloned()).collect(),
        nfs_exports: shares(Protocol::Nfs).collect(),
        logs: survey.logs.iter().cloned().collect(),
        scheduled: crate::checks::Scheduled::of(survey),
        index: index.clone(),
        job_of: Some(Box::new(move |user, arguments| {
            let of_at = || queued.get(file_name(arguments.get(1)?).trim_end_matches(" (deleted)")).cloned();
            index.job_of(user, arguments, clock.now()).map(str::to_owned).or_else(of_at)
        })),
    };
    context.shared.surveyed.send_replace(Some(Arc::new(surveyed)));
}

struct Edits {
    watcher: notify::Result<RecommendedWatcher>,
    /// The files and folders that matter, as this process sees them.
    wanted: Arc<Mutex<BTreeSet<PathBuf>>>,
    folders: BTreeSet<PathBuf>,
    unwatched: usize,
    edited: Arc<Notify>,
}

impl Edits {
    fn new() -> Self {
        let (wanted, edited) = (Arc::<Mutex<BTreeSet<PathBuf>>>::default(), Arc::<Notify>::default());
        let (paths, signal) = (wanted.clone(), edited.clone());
        let handle = move |event: notify::Result<notify::Event>| {
            let paths = paths.lock().unwrap_or_else(PoisonError::into_inner);
            let matters = |path: &PathBuf| path.ancestors().take(2).any(|path| paths.contains(path));
            if event.ok().is_none_or(|event| event.need_rescan() || event.paths.iter().any(matters)) {
                signal.notify_one();
            }
        };
        let watcher = RecommendedWatcher::new(handle, notify::Config::default().with_event_kinds(EventKindMask::CORE));
        Self { watcher, wanted, folders: BTreeSet::new(), unwatched: 0, edited }
    }

    /// Watches folders, since editors replace files. True if there is a new one.
    fn watch(&mut self, context: &Context, root: &Root, consulted: &BTreeSet<PathBuf>) -> bool {
        let (mut wanted, mut folders) = (BTreeSet::new(), BTreeSet::new());
        for (folder, path) in consulted.iter().filter_map(|path| root.nearest_folder(path)) {
            folders.insert(context.config.local(&folder));
            wanted.insert(context.config.local(&path));
        }
        *self.wanted.lock().unwrap_or_else(PoisonError::into_inner) = wanted;
        folders.retain(|folder| is_harmless_to_watch(folder));
        self.unwatched = folders.len();
        let Ok(watcher) = &mut self.watcher else { return false };
        self.folders.difference(&folders).for_each(|folder| _ = watcher.unwatch(folder));
        // Again each time: a folder that was removed and made anew has lost its watch.
        folders.retain(|folder| watcher.watch(folder, RecursiveMode::NonRecursive).is_ok());
        self.unwatched -= folders.len();
        !std::mem::replace(&mut self.folders, folders).is_superset(&self.folders)
    }

    fn sight(&self) -> Sight {
        let sees = format!("the jobs of {SCHEDULERS}, and their scripts, as they are edited");
        let mut sight = Sight { sensor: "definitions".to_owned(), sees, ..Sight::default() };
        if self.unwatched > 0 {
            sight.misses = format!("{} folders cannot be watched, so edits there are noticed late", self.unwatched);
            sight.fix = "run the agent as root, or raise the limits in fs.inotify".to_owned();
        }
        sight
    }
}

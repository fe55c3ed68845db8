//! Turns sightings into accesses and runs, leaving out what is no dependency of a job.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dimout_model::findings::{Access, ConsumerRef, DatasetRef, Findings, Output, Presence, Run};
use dimout_model::{Result, family};

use super::seen::{Act, Sighting, Tally};
use super::shares::{Watched, bytes};
use super::{Files, lock, noise};
use crate::sensors::processes::{self, Accounts, Actor, Launch, TIME_TO_RECOGNISE};

/// A run that lasts longer than this has its own files reported without waiting for its end.
const LONGEST_HOLD: Duration = Duration::from_secs(600);
/// For each run: the most files outside shares that are reported, and the most that are remembered.
const MOST_FILES: usize = 5000;
const ACCESSES_IN_A_BATCH: usize = 2000;

pub struct Reporter<'a> {
    files: &'a Files,
    sensor: &'static str,
    watched: Arc<Watched>,
    accounts: Accounts,
    runs: HashMap<Arc<Launch>, Running>,
    /// Launches that are no known job, and when they were first met.
    strangers: Vec<(Arc<Launch>, Instant)>,
    reported: Instant,
    sent: Instant,
    /// Who wrote what, outside any job: in this report and in the one before.
    writers: [HashSet<(Actor, PathBuf)>; 2],
    findings: Findings,
}

struct Running {
    job: String,
    is_housekeeping: bool,
    /// Those that its definition lists, as this process sees them, like all paths here.
    scripts: HashSet<PathBuf>,
    executed: HashSet<PathBuf>,
    written: HashSet<PathBuf>,
    outside: HashSet<PathBuf>,
    /// Uses of files that may yet prove to be the run's own temporary ones.
    held: BTreeMap<PathBuf, Vec<(ConsumerRef, Act, Tally)>>,
    held_since: Instant,
    /// Its end was known at the last report, so all that it did has been seen by now.
    has_ended: bool,
    is_closed: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(files: &'a Files, sensor: &'static str) -> Self {
        let (watched, runs, strangers, writers, findings) = Default::default();
        let accounts = Accounts::new(&files.context.config.root);
        let (reported, sent) = (Instant::now(), Instant::now());
        Self { files, sensor, watched, accounts, runs, strangers, reported, sent, writers, findings }
    }

    pub fn report_unless_a_job_is_new(&mut self) -> Result<()> {
        self.recognise_launches();
        let is_new = self.strangers.iter().any(|(_, met)| met.elapsed() < TIME_TO_RECOGNISE);
        let can_wait = self.reported.elapsed() < TIME_TO_RECOGNISE && lock(&self.files.seen).has_room();
        if is_new && can_wait { Ok(()) } else { self.report(false) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.recognise_launches();
        self.report(true)
    }

    fn recognise_launches(&mut self) {
        let context = &self.files.context;
        if !context.config.watch_machine {
            return;
        }
        let launches = std::mem::take(&mut processes::table(context).launches);
        self.strangers.extend(launches.into_iter().map(|launch| (launch, Instant::now())));
        for (launch, met) in std::mem::take(&mut self.strangers) {
            match launch.job(context, &mut self.accounts) {
                Some(job) => _ = self.running(&launch, job),
                None if met.elapsed() < TIME_TO_RECOGNISE * 20 => self.strangers.push((launch, met)),
                None => {}
            }
        }
    }

    fn running(&mut self, launch: &Arc<Launch>, job: &str) -> &mut Running {
        let context = &self.files.context;
        self.runs.entry(launch.clone()).or_insert_with(|| {
            let surveyed = context.shared.surveyed.borrow().clone().unwrap_or_default();
            let definition = surveyed.definitions.iter().find(|definition| definition.key == job);
            let code = definition.iter().flat_map(|it| &it.declared).flat_map(|declared| &declared.code);
            self.findings.runs.extend(run_of(launch, job));
            Running {
                job: job.to_owned(),
                is_housekeeping: definition.is_some_and(|definition| definition.housekeeping),
                scripts: code.map(|path| context.config.local(Path::new(path))).collect(),
                executed: HashSet::new(),
                written: HashSet::new(),
                outside: HashSet::new(),
                held: BTreeMap::new(),
                held_since: Instant::now(),
                has_ended: false,
                is_closed: false,
            }
        })
    }

    fn report(&mut self, is_last: bool) -> Result<()> {
        let mut seen = lock(&self.files.seen).take();
        (self.watched, self.reported) = (self.files.watched(), Instant::now());
        self.writers = [HashSet::new(), std::mem::take(&mut self.writers[0])];
        for (sighting, tally) in seen.in_order() {
            self.take_in(sighting, tally);
            if self.findings.accesses.len() + self.findings.presence.len() >= ACCESSES_IN_A_BATCH {
                self.send()?;
            }
        }
        for (launch, mut run) in std::mem::take(&mut self.runs) {
            self.settle(&launch, &mut run, is_last);
            // What it left running in the background is still its own.
            if !run.is_closed || Arc::strong_count(&launch) > 1 {
                self.runs.insert(launch, run);
            }
        }
        // Coverage, which is among what waits behind, must never leave before the reads in it.
        if is_last || !seen.behind.is_empty() || self.sent.elapsed() >= *self.files.context.gather.borrow() {
            self.send()?;
        }
        seen.behind.into_iter().try_for_each(|findings| self.files.context.offer(findings))
    }

    fn send(&mut self) -> Result<()> {
        if self.findings.is_empty() {
            return Ok(());
        }
        self.sent = Instant::now();
        self.files.context.offer(std::mem::take(&mut self.findings))
    }

    fn take_in(&mut self, Sighting { act, path, actor }: Sighting, tally: Tally) {
        let context = &self.files.context;
        let in_share = self.watched.holds(&path);
        if in_share && matches!(act, Act::Write | Act::Arrive | Act::Remove) {
            self.note_presence(&path, act, tally);
        }
        if act == Act::Remove {
            return self.note_removal(&path, &actor.unwrap_or_default());
        }
        let Some(actor) = actor else { return };
        let mut consumer = actor.consumer(context, &mut self.accounts);
        let run = actor.run(context, &mut self.accounts).map(|(launch, job)| self.running(launch, job));
        let Some(run) = run else {
            return if in_share {
                self.take_in_from_no_job(actor, path, consumer, act, tally)
            };
        };
        if act == Act::Execute {
            run.executed.insert(path);
            return;
        }
        let on_host = context.config.on_host(&path);
        let is_upkeep = if in_share { noise::is_setting_or_cache(&on_host) } else { noise::is_upkeep(&on_host) };
        let is_own_script = run.scripts.contains(&path);
        if is_upkeep || is_own_script || run.executed.contains(&path) || noise::is_code(&on_host) {
            // In a share it is still a use, or the script of a live job would be called unused. Only the scripts of
            // its definition can be the job's use without being taken for its inputs.
            if !is_own_script {
                consumer.job.clear();
            }
            return if in_share {
                self.add_access(&path, consumer, act, tally)
            };
        }
        if !in_share {
            if run.is_housekeeping || run.outside.len() >= MOST_FILES && !run.outside.contains(&path) {
                return;
            }
            run.outside.insert(path.clone());
        }
        let is_own = run.written.contains(&path);
        if act == Act::Arrive && is_own {
            return;
        }
        if act != Act::Read && run.written.len() < MOST_FILES {
            run.written.insert(path.clone());
        }
        let may_be_temporary = match act {
            Act::Read => is_own,
            _ => !in_share || noise::looks_temporary(&path) || !path.exists(),
        };
        if !may_be_temporary {
            self.add_access(&path, consumer, act, tally);
        } else if in_share || act != Act::Read {
            run.held.entry(path).or_default().push((consumer, act, tally));
        }
    }

    fn take_in_from_no_job(&mut self, actor: Actor, path: PathBuf, consumer: ConsumerRef, act: Act, tally: Tally) {
        let key = (actor, path);
        let (is_own, is_temporary) = (self.writers.iter().any(|it| it.contains(&key)), noise::looks_temporary(&key.1));
        let counts = match act {
            // Where nobody is named, one's own file cannot be told from another's.
            Act::Read => !(is_own && key.0.user.is_some() || is_temporary) || key.1.exists(),
            Act::Arrive if is_own => false,
            Act::Write | Act::Arrive => !is_temporary && key.1.exists(),
            Act::Execute | Act::Remove => false,
        };
        if counts {
            self.add_access(&key.1, consumer, act, tally);
        }
        if matches!(act, Act::Write | Act::Arrive) {
            self.writers[0].insert(key);
        }
    }

    /// A file that somebody else takes away was a delivery, and no temporary file of the run that wrote it.
    fn note_removal(&mut self, path: &Path, remover: &Actor) {
        let removers = remover.run(&self.files.context, &mut self.accounts).map(|(launch, _)| launch);
        let others = self.runs.iter_mut().filter(|(launch, _)| Some(*launch) != removers);
        let uses: Vec<_> = others.filter_map(|(_, run)| run.held.remove(path)).flatten().collect();
        uses.into_iter().for_each(|(consumer, act, tally)| self.add_access(path, consumer, act, tally));
    }

    fn note_presence(&mut self, path: &Path, act: Act, tally: Tally) {
        let present = path.symlink_metadata().is_ok();
        if present == (act == Act::Remove) || present && noise::looks_temporary(path) {
            return;
        }
        for name in self.watched.names_of(path) {
            let family = family::of(&name);
            if present || *family == name {
                let dataset = Some(DatasetRef::file(family));
                self.findings.presence.push(Presence { dataset, present, at: tally.last });
            } else {
                // Only a walk can tell whether it was the last of its family.
                lock(&self.files.walks).ask_for(path, &self.watched);
            }
        }
    }

    /// Reports what a run held back, and its end, once it is time.
    fn settle(&mut self, launch: &Launch, run: &mut Running, is_last: bool) {
        let is_over = run.has_ended || is_last && launch.ended.get().is_some();
        run.has_ended = launch.ended.get().is_some();
        if is_over || is_last || run.held_since.elapsed() > LONGEST_HOLD {
            for (path, uses) in std::mem::take(&mut run.held).into_iter().filter(|(path, _)| path.exists()) {
                uses.into_iter().for_each(|(consumer, act, tally)| self.add_access(&path, consumer, act, tally));
            }
            run.held_since = Instant::now();
        }
        if let Some(&(ended, exit_status)) = launch.ended.get().filter(|_| is_over && !run.is_closed) {
            let mut outputs = Vec::new();
            for (path, file) in run.written.iter().filter_map(|path| Some((path, path.metadata().ok()?))) {
                let output = |name| Output { dataset: Some(DatasetRef::file(name)), size: file.len() };
                outputs.extend(self.names_of(path).into_iter().map(output));
            }
            let whole = |begun| Run { ended: Some(ended), exit_status, outputs, ..begun };
            self.findings.runs.extend(run_of(launch, &run.job).map(whole));
            run.is_closed = true;
        }
    }

    fn names_of(&self, path: &Path) -> Vec<Vec<u8>> {
        let names: Vec<_> = self.watched.names_of(path).collect();
        if names.is_empty() { vec![bytes(self.files.context.config.on_host(path))] } else { names }
    }

    fn add_access(&mut self, path: &Path, consumer: ConsumerRef, act: Act, tally: Tally) {
        let (reads, writes) = if act == Act::Read { (tally.count, 0) } else { (0, tally.count) };

        for name in self.names_of(path) {
            let (dataset, consumer) = (Some(DatasetRef::file(name)), Some(consumer.clone()));
            let Tally { first, last, .. } = tally;
            self.findings.accesses.push(Access {
                sensor: self.sensor.into(),
                dataset,
                consumer,
                reads,
                writes,
                first,
                last,
            });
        }
    }
}

fn run_of(launch: &Launch, job: &str) -> Option<Run> {
    let run = || Run { sensor: "processes".into(), job: job.to_owned(), started: launch.started, ..Run::default() };
    (!launch.is_no_run).then(run)
}

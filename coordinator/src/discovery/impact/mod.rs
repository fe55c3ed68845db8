//! All that breaks downstream of a job or dataset, one step at a time.

mod chains;
mod namesakes;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use dimout_model::{Millis, Result};
use dimout_proto::discovery::{Affected, ImpactReport, ImpactRequest};
use dimout_rules::coverage::State;
use foldhash::{HashMap, HashSet};

use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::datasets::{self, Depth};
use crate::inventory::jobs::{self, Job, Use};
use crate::inventory::links::{Links, drops};
use crate::inventory::{Sort, find};
use crate::store::{Db, Id, Pick};

pub async fn impact(app: &App, caller: &Caller, request: ImpactRequest) -> Result<ImpactReport> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let start = find(db, &request.name, Sort::JOB_OR_DATASET).await?;
    let mut walk = Walk { report: ImpactReport { name: start.name, ..ImpactReport::default() }, ..Walk::default() };
    walk.most_consumers = (request.most_consumers > 0).then_some(request.most_consumers as usize);
    walk.paths.insert(start.id, Vec::new());
    if start.sort == Sort::Job {
        jobs::load(db, &Pick::one(start.id)).await?.iter().for_each(|job| walk.enter(job, Fate::Broken));
    } else {
        walk.next.push(start.id);
    }
    while !walk.next.is_empty() || !walk.next_jobs.is_empty() {
        let (mut datasets, jobs) = (std::mem::take(&mut walk.next), std::mem::take(&mut walk.next_jobs));
        if !jobs.is_empty() {
            walk.step_between_jobs(db, &jobs).await?;
        }
        if !datasets.is_empty() {
            for (table, namesake) in namesakes::of(db, &datasets).await? {
                let path = walk.paths[&table].clone();
                if let Entry::Vacant(entry) = walk.paths.entry(namesake) {
                    entry.insert(path);
                    datasets.push(namesake);
                }
            }
            walk.step(db, Pick::These(datasets), app.clock.now()).await?;
        }
    }
    for one in &mut walk.report.affected {
        one.unscheduled =
            one.path.last().is_some_and(|file| walk.unscheduled.contains(&(one.id.clone(), file.clone())));
    }
    walk.report.incomplete.sort();
    walk.report.incomplete.dedup();
    walk.report.affected.sort_by_key(|affected| affected.path.len());
    Ok(walk.report)
}

#[derive(Default)]
struct Walk {
    report: ImpactReport,
    most_consumers: Option<usize>,
    /// For all that has been reached: the names that lead to it.
    paths: HashMap<Id, Vec<String>>,
    /// Datasets whose readers are still to be found.
    next: Vec<Id>,
    /// Jobs whose links are still to be followed.
    next_jobs: Vec<(Job, Fate)>,
    fates: HashMap<Id, Fate>,
    links: Links,
    named: drops::Named,
    /// Each job, by its id, with a file that it picks up unknown to any scheduler.
    unscheduled: HashSet<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    /// One of those that run it no longer does. Others that run it are none the worse.
    Idle,
    /// It fails, and so does whatever runs it.
    Broken,
}

impl Walk {
    async fn step(&mut self, db: &mut Db, pick: Pick, now: Millis) -> Result<()> {
        // The jobs are found apart, so none of them is left out.
        let datasets = match self.most_consumers {
            Some(most) => datasets::glance(db, &pick, Depth::Totals, now, most).await?,
            None => datasets::load(db, &pick, Depth::Totals, now).await?,
        };
        self.report.more_consumers += datasets.list.iter().map(|dataset| dataset.unlisted).sum::<u64>();
        let readers = Pick::These(jobs::using(db, &pick, Use::Reads).await?);
        let readers = jobs::load(db, &readers).await?;
        let names: HashMap<Id, &String> = datasets.list.iter().map(|dataset| (dataset.id, &dataset.name)).collect();

        let mut set_aside = Vec::new();
        for dataset in &datasets.list {
            let host = datasets.host_of(dataset);
            self.add(dataset.id, &dataset.kind, &dataset.name, host, &dataset.facts);
            let coverage = &dataset.coverage;
            let lapsed = |end| coverage.gaps.iter().any(|gap| gap.state == State::Open && gap.span.to >= end);
            if coverage.span.is_none_or(|span| lapsed(span.to)) {
                self.report.unwatched.push(dataset.name.clone());
            }
            // Those who come through a view are listed under the view.
            for usage in dataset.usage.iter().filter(|usage| usage.through.is_none() && usage.totals.last_wanted != 0) {
                if !usage.counts {
                    set_aside.extend(usage.jobs.iter().map(|job| (*job, dataset.id)));
                } else if let Some(consumer) = datasets.consumer(usage, Depth::Totals).filter(|_| usage.jobs.is_empty())
                {
                    let account =
                        [&consumer.user, &consumer.client].into_iter().flatten().cloned().collect::<Vec<_>>().join("@");
                    self.report.affected.push(Affected {
                        kind: "consumer".into(),
                        id: consumer.id.clone(),
                        name: consumer.name.clone().or(crate::known(account)).unwrap_or_else(|| "unidentified".into()),
                        host: consumer.host.clone(),
                        path: self.path_through(dataset.id, &dataset.name),
                        consumer: Some(consumer),
                        ..Affected::default()
                    });
                }
            }
        }
        for (route, beneath) in datasets.passes.steps().filter(|(route, _)| !route.writes && !route.on_write) {
            if let Some(name) = names.get(&beneath)
                && self.reach(route.via, beneath, name)
            {
                self.next.push(route.via);
            }
        }
        for job in readers.iter().filter(|job| !job.gone) {
            let inputs = job.ties.iter().filter(|tie| tie.how != Use::Writes);
            let mut inputs = inputs.filter_map(|tie| Some((tie, tie.dataset?, *names.get(&tie.dataset?)?)));
            if let Some((tie, input, name)) = inputs.find(|(_, input, _)| !set_aside.contains(&(job.id, *input)))
                && let Some(affected) = self.reach_job(job, Fate::Broken, input, name)
            {
                affected.undocumented = tie.undocumented;
            }
        }
        Ok(())
    }

    /// Gives its entry if it is new.
    fn reach_job(&mut self, job: &Job, fate: Fate, from: Id, from_name: &str) -> Option<&mut Affected> {
        let is_new = self.reach(job.id, from, from_name);
        self.enter(job, fate);
        is_new.then(|| self.add(job.id, "job", &job.name, job.host_name.clone(), &job.facts))?;
        let affected = self.report.affected.last_mut()?;
        affected.job_kind = Some(job.kind.clone());
        Some(affected)
    }

    fn enter(&mut self, job: &Job, fate: Fate) {
        let before = self.fates.get(&job.id).copied();
        if before < Some(fate) {
            self.fates.insert(job.id, fate);
            self.next_jobs.push((job.clone(), fate));
        }
        if before.is_some() {
            return;
        }
        self.report.incomplete.extend(job.incomplete().iter().map(|why| format!("{}: {why}", job.name)));
        for output in job.ties.iter().filter(|tie| tie.how == Use::Writes) {
            match output.dataset {
                Some(id) if self.reach(id, job.id, &job.name) => self.next.push(id),
                Some(_) => {}
                None => self.report.unwatched.push(output.name.clone()),
            }
        }
    }

    /// False if it had been reached already.
    fn reach(&mut self, id: Id, from: Id, from_name: &str) -> bool {
        let is_new = !self.paths.contains_key(&id);
        if is_new {
            self.paths.insert(id, self.path_through(from, from_name));
        }
        is_new
    }

    fn path_through(&self, id: Id, name: &str) -> Vec<String> {
        self.paths[&id].iter().cloned().chain([name.to_owned()]).collect()
    }

    fn add(&mut self, id: Id, kind: &str, name: &str, host: Option<String>, facts: &BTreeMap<String, String>) {
        let path = self.paths[&id].clone();
        let (critical, owner) = (facts.get("critical").cloned(), facts.get("owner").cloned());
        if !path.is_empty() {
            let (kind, id, name) = (kind.into(), id.to_string(), name.into());
            self.report.affected.push(Affected { kind, id, name, host, path, critical, owner, ..Affected::default() });
        }
    }
}

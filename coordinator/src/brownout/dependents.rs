//! Who a brownout would hit: directly, and through what those write.

use std::collections::{BTreeMap, BTreeSet};

use dimout_model::clock::timestamp;
use dimout_model::schedule::Schedule;
use dimout_model::{Millis, Result};
use dimout_proto::brownout::Expected;
use dimout_rules::coverage::Span;
use dimout_rules::rhythm;
use dimout_rules::windows::Visitor;
use jiff::tz::TimeZone;

use super::subject::Subject;
use crate::inventory::Use;
use crate::inventory::datasets::{self, Dataset, Datasets, Depth, Usage};
use crate::inventory::jobs::{self, Job};
use crate::store::{Db, Id, Pick, sql};

/// What is denied, and to whom.
#[derive(Clone, Copy)]
pub struct Denial<'a> {
    pub reads: bool,
    pub writes: bool,
    /// Only this account. None: everybody.
    pub account: Option<&'a str>,
}

impl Denial<'_> {
    const READS: Self = Self { reads: true, writes: false, account: None };
}

pub struct Dependents {
    pub datasets: Datasets,
    /// Every job that names or uses them, hit or not.
    pub jobs: Vec<Job>,
    /// Those of the jobs that would fail.
    pub hit: BTreeSet<Id>,
    /// Consumers that would fail and are no known job: the indexes of a dataset and its usage.
    others: Vec<(usize, usize)>,
}

pub fn is_critical(facts: &BTreeMap<String, String>) -> bool {
    facts.get("critical").is_some_and(|value| value == "yes")
}

pub fn outputs(job: &Job) -> impl Iterator<Item = Id> {
    job.ties.iter().filter(|tie| tie.how == Use::Writes).filter_map(|tie| tie.dataset)
}

pub fn schedules(job: &Job) -> Vec<(Schedule, TimeZone)> {
    job.schedules().map(|(_, schedule, zone)| (schedule, zone)).collect()
}

impl Dependents {
    /// For a job that is paused, those of its outputs.
    pub async fn of(db: &mut Db, subject: &Subject, reads: bool, writes: bool, now: Millis) -> Result<Self> {
        if subject.kind == "job" {
            let paused = jobs::load(db, &subject.id.into_iter().collect()).await?;
            let mut dependents = Self::load(db, &paused.iter().flat_map(outputs).collect(), Denial::READS, now).await?;
            dependents.hit.retain(|job| Some(*job) != subject.id);
            return Ok(dependents);
        }
        let account = (subject.kind == "account").then_some(subject.name.as_str());
        let denial = Denial { reads: reads || account.is_some(), writes: writes || account.is_some(), account };
        let datasets = subject.datasets(db).await?.into_iter().collect();
        Self::load(db, &datasets, denial, now).await
    }

    async fn load(db: &mut Db, pick: &Pick, denial: Denial<'_>, now: Millis) -> Result<Self> {
        let datasets = datasets::load(db, pick, Depth::Hours, now).await?;
        let is_hit = |usage: &Usage| {
            let user = datasets.consumers.get(usage.consumer).map(|who| who.user.as_str());
            let denied = denial.reads && usage.totals.last_wanted != 0 || denial.writes && usage.totals.writes > 0;
            usage.counts && denied && denial.account.is_none_or(|account| user == Some(account))
        };
        let (mut all, mut hit, mut others) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (at, dataset) in datasets.list.iter().enumerate() {
            for (index, usage) in dataset.usage.iter().enumerate() {
                all.extend(&usage.jobs);
                others.extend((is_hit(usage) && (usage.jobs.is_empty() || usage.beyond_jobs)).then_some((at, index)));
                for job in usage.jobs.iter().filter(|_| is_hit(usage)) {
                    if !has_moved(db, *job, usage, now).await? {
                        hit.insert(*job);
                    }
                }
            }
        }
        let views = datasets
            .list
            .iter()
            .flat_map(|dataset| datasets.passes.routes_to(dataset.id))
            .filter(|route| !route.writes);
        let named: Pick = datasets.list.iter().map(|dataset| dataset.id).chain(views.map(|route| route.via)).collect();
        let query = format!(
            "SELECT DISTINCT d.job_id, d.how FROM names n JOIN declared d ON d.name_id = n.id WHERE {}",
            named.on("n.dataset_id")
        );
        let declared: Vec<(Id, String)> = sql!(query).all(db).await?;
        for (job, how) in &declared {
            let writes = |(other, how): &(Id, String)| other == job && Use::of(how) == Use::Writes;
            let is_denied = match Use::of(how) {
                Use::Writes => denial.writes,
                // A producer names its output too.
                Use::Names => denial.writes || !declared.iter().any(writes),
                _ => denial.reads,
            };
            all.push(*job);
            hit.extend((is_denied && denial.account.is_none()).then_some(*job));
        }
        let jobs = jobs::load(db, &all.into_iter().collect()).await?;
        hit.retain(|id| {
            jobs.iter().any(|job| job.id == *id && !job.gone && (job.is_enabled() || job.definitions.is_empty()))
        });
        Ok(Self { datasets, jobs, hit, others })
    }

    pub fn hit_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| self.hit.contains(&job.id))
    }

    fn others(&self) -> impl Iterator<Item = &Usage> {
        self.others.iter().map(|(at, index)| &self.datasets.list[*at].usage[*index])
    }

    /// The accounts that were seen to write the datasets.
    pub fn writers(&self) -> Vec<String> {
        let writing =
            self.datasets.list.iter().flat_map(|dataset| &dataset.usage).filter(|usage| usage.totals.writes > 0);
        let users = writing.filter_map(|usage| self.datasets.consumers.get(usage.consumer)).map(|who| who.user.clone());
        users.filter(|user| !user.is_empty()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The owners and accounts that should hear of a window.
    pub fn people(&self) -> BTreeSet<String> {
        let facts =
            self.datasets.list.iter().map(|dataset| &dataset.facts).chain(self.jobs.iter().map(|job| &job.facts));
        let owners = facts.filter_map(|facts| facts.get("owner")).filter(|owner| *owner != "none").cloned();
        let hints = self.jobs.iter().flat_map(Job::declared).flat_map(|declared| &declared.owner_hints);
        let users =
            self.others().filter_map(|usage| self.datasets.consumers.get(usage.consumer)).map(|who| who.user.clone());
        let job_users = self.hit_jobs().filter(|job| !job.facts.contains_key("owner")).map(|job| job.user.clone());
        owners
            .chain(hints.map(|hint| hint.owner.clone()).filter(|owner| owner.contains('@')))
            .chain(users)
            .chain(job_users)
            .collect()
    }

    /// Each that would be hit, with when it is expected within `ahead`. `due` is left to the caller.
    pub fn visitors(&self, ahead: Span) -> Vec<(Expected, Visitor)> {
        let zone = &self.datasets.policy.zone;
        let jobs = self.hit_jobs().map(|job| {
            let schedules = schedules(job);
            let visits =
                schedules.iter().flat_map(|(schedule, zone)| Visitor::by_schedule("", schedule, ahead, zone).visits);
            let visitor = Visitor { name: format!("job {}", job.name), visits: visits.collect() };
            let (job_id, rhythm) = (Some(job.id.to_string()), schedules.first().map(|(schedule, _)| schedule.words()));
            let is_timed =
                schedules.iter().any(|(schedule, zone)| schedule.next_after(timestamp(ahead.from), zone).is_some());
            (
                Expected {
                    who: visitor.name.clone(),
                    job_id,
                    rhythm,
                    due: is_timed.then_some(false),
                    writes: job.reply().writes,
                },
                visitor,
            )
        });
        let others = self.others().filter_map(|usage| {
            let consumer = self.datasets.consumer(usage, Depth::Hours)?;
            let hours: Vec<_> = usage.hours.keys().copied().collect();
            let visitor = Visitor::by_habit(&consumer.to_string(), &hours, ahead, zone);
            let due = rhythm::Rhythm::of(&hours, zone).period().map(|_| false);
            Some((
                Expected { who: visitor.name.clone(), job_id: None, rhythm: consumer.rhythm, due, writes: None },
                visitor,
            ))
        });
        let mut seen = BTreeSet::new();
        jobs.chain(others)
            .filter(|(expected, _)| seen.insert((expected.who.clone(), expected.job_id.clone())))
            .collect()
    }

    /// The critical jobs and datasets that would fail or go stale, however far downstream.
    /// `spared` jobs go on working.
    pub async fn critical(
        &self,
        db: &mut Db,
        stops_writes: bool,
        spared: impl Fn(&Job) -> bool,
        now: Millis,
    ) -> Result<Vec<String>> {
        let own: Vec<_> = self.datasets.list.iter().map(|dataset| dataset.id).collect();
        let failing = || self.hit_jobs().filter(|job| !spared(job));
        let mut found: BTreeSet<_> =
            failing().filter(|job| is_critical(&job.facts)).map(|job| format!("job {}", job.name)).collect();
        let mut seen: BTreeSet<_> = own.iter().copied().filter(|_| !stops_writes).collect();
        let mut stale: Vec<_> = failing().flat_map(outputs).collect();
        loop {
            stale.retain(|id| seen.insert(*id));
            if stale.is_empty() {
                return Ok(found.into_iter().collect());
            }
            let next = Self::load(db, &stale.into_iter().collect(), Denial::READS, now).await?;
            let datasets = next.datasets.list.iter().filter(|dataset: &&Dataset| is_critical(&dataset.facts));
            found.extend(datasets.map(|dataset| dataset.name.clone()));
            found.extend(next.hit_jobs().filter(|job| is_critical(&job.facts)).map(|job| format!("job {}", job.name)));
            stale = next.hit_jobs().flat_map(outputs).collect();
        }
    }
}

/// A job has moved on if it has run twice without coming here, for longer than it ever stayed away before.
async fn has_moved(db: &mut Db, job: Id, usage: &Usage, now: Millis) -> Result<bool> {
    let last = usage.totals.last.max(usage.totals.last_wanted);
    let query = "SELECT COUNT(DISTINCT r.started / 60000) FROM runs r JOIN job_keys k ON k.key_id = r.key_id
                 WHERE k.job_id = $1 AND r.started > $2 AND r.ended IS NOT NULL";
    let (runs,): (i64,) = sql!(query, job, last).one(db).await?;
    Ok(runs >= 2 && now - last > rhythm::longest_pause(&usage.hours_read()))
}

//! What ties jobs to one another across tools: one starts, calls or follows another, or picks up its files.

pub mod drops;
mod naming;
mod reply;

pub use naming::words;
pub use reply::of_job;

use dimout_model::Result;
use dimout_model::findings::Definition;
use foldhash::{HashMap, HashSet};
use naming::Name;

use super::jobs::{self, Job};
use crate::store::{Db, Id, Pick, sql};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum How {
    Starts,
    Calls,
    Follows,
}

#[derive(Default)]
pub struct Links {
    /// From a job to those that it starts, calls or follows.
    onward: HashMap<Id, Vec<(How, Id)>>,
    back: HashMap<Id, Vec<(How, Id)>>,
    /// What each job starts or calls that no known definition answers to.
    missing: HashMap<Id, Vec<(How, String)>>,
    covered: HashSet<Id>,
}

impl Links {
    pub fn among<'a>(jobs: impl Iterator<Item = &'a Job> + Clone) -> Self {
        let mut links = Self::default();
        links.add(jobs);
        links
    }

    /// Adds the links of these jobs, and of all that can be reached from them.
    pub async fn cover(&mut self, db: &mut Db, jobs: impl IntoIterator<Item = Id>) -> Result<()> {
        let mut waiting: Vec<_> = jobs.into_iter().filter(|job| self.covered.insert(*job)).collect();
        let (mut found, mut seen) = (Vec::new(), HashSet::default());
        while !waiting.is_empty() {
            found.extend(&waiting);
            let query = format!(
                "SELECT DISTINCT w.word_id FROM job_words w WHERE {}
                 AND EXISTS (SELECT 1 FROM job_words o WHERE o.word_id = w.word_id AND o.goes_by = 1 - w.goes_by)",
                Pick::These(waiting).on("w.job_id")
            );
            let words: Pick =
                sql!(query).column::<Id>(db).await?.into_iter().filter(|word| seen.insert(*word)).collect();
            waiting = sql!(format!("SELECT job_id FROM job_words WHERE {}", words.on("word_id"))).column(db).await?;
            waiting.retain(|job| self.covered.insert(*job));
        }
        if !found.is_empty() {
            self.add(jobs::load_definitions(db, &Pick::These(found)).await?.iter());
        }
        Ok(())
    }

    /// Of several that fit, a reference means those that fit best, then those in its own file, then those on its host.
    fn add<'a>(&mut self, jobs: impl Iterator<Item = &'a Job> + Clone) {
        let definitions = || jobs.clone().flat_map(|job| job.definitions.iter().map(move |one| (job, one)));
        let mut by_word = HashMap::<Id, Vec<_>>::default();
        for (job, one) in definitions() {
            naming::own(&one.definition)
                .for_each(|name| by_word.entry(name.word()).or_default().push((job, one, name)));
        }
        for (job, one) in definitions() {
            for (how, name) in naming::references(&one.definition) {
                let alike = name.sought().into_iter().filter_map(|word| by_word.get(&word)).flatten();
                // A procedure's host need not be its caller's.
                let host_tells = how != How::Calls || job.kind == "procedure";
                let fitting: Vec<_> = alike
                    .filter(|(other, ..)| other.id != job.id || how == How::Calls)
                    .filter_map(|(other, its, own)| {
                        let here = host_tells && other.host == job.host;
                        let beside = here && its.origin == one.origin && !matches!(name, Name::Condition(_));
                        Some(((name.fit(own, is_package(&its.definition))?, beside, here), other.id))
                    })
                    .collect();
                let Some(best) = fitting.iter().map(|(score, _)| *score).max() else {
                    if how != How::Follows {
                        self.missing.entry(job.id).or_default().push((how, name.text()));
                    }
                    continue;
                };
                for (_, other) in fitting.into_iter().filter(|(score, other)| *score == best && *other != job.id) {
                    self.onward.entry(job.id).or_default().push((how, other));
                    self.back.entry(other).or_default().push((how, job.id));
                }
            }
        }
        for job in jobs {
            for list in self.onward.get_mut(&job.id).into_iter().chain(self.back.get_mut(&job.id)) {
                list.sort_unstable();
                list.dedup();
            }
        }
    }

    /// Those that it starts, calls or follows.
    pub fn from(&self, job: Id) -> impl Iterator<Item = (How, Id)> {
        self.onward.get(&job).into_iter().flatten().copied()
    }

    /// Those that start, call or follow it.
    pub fn to(&self, job: Id) -> impl Iterator<Item = (How, Id)> {
        self.back.get(&job).into_iter().flatten().copied()
    }

    pub fn missing(&self, job: Id) -> &[(How, String)] {
        self.missing.get(&job).map_or(&[], Vec::as_slice)
    }

    /// The job, all that run it and, with `and_before`, all that any of those wait for.
    fn leading_to(&self, job: Id, and_before: bool) -> HashSet<Id> {
        let (mut found, mut waiting) = (HashSet::default(), vec![job]);
        while let Some(job) = waiting.pop() {
            if found.insert(job) {
                let runners = self.to(job).filter(|(how, _)| *how != How::Follows);
                let before = self.from(job).filter(|(how, _)| and_before && *how == How::Follows);
                waiting.extend(runners.chain(before).map(|(_, job)| job));
            }
        }
        found
    }

    /// Whether some scheduler or job runs `later` after `earlier`, or runs them both.
    pub fn orders(&self, earlier: Id, later: Id) -> bool {
        !self.leading_to(earlier, false).is_disjoint(&self.leading_to(later, true))
    }
}

fn is_package(definition: &Definition) -> bool {
    definition.scheduler == "oracle"
}

//! The jobs that the plan is about, each with what people have stated and what sensors have seen.

use std::collections::BTreeMap;

use dimout_model::{Millis, Result};
use dimout_proto::plan::{Disagreement, JobName};
use dimout_rules::verdict::Verdict;
use foldhash::{HashMap, HashSet};

use super::flows::{self, Flow};
use super::lifecycle::{self, Disposition, Life, Stage};
use crate::inventory::datasets::{self, Dataset, Datasets, Depth};
use crate::inventory::jobs::{self, Job, Tie, Use};
use crate::store::{Db, Id, Pick};

/// The facts that a sensor can see too.
pub const SEEN: [&str; 5] = ["kind", "consumers", "undocumented", "lines", "tests"];

pub struct Entry {
    pub job: Job,
    pub life: Life,
    pub seen: BTreeMap<&'static str, String>,
}

impl Entry {
    /// A person's entry comes before a sensor's.
    pub fn fact(&self, name: &str) -> Option<&str> {
        self.job.facts.get(name).or(self.seen.get(name)).map(String::as_str)
    }

    pub fn disagreements(&self) -> Vec<Disagreement> {
        let differing = self.seen.iter().filter_map(|(fact, seen)| {
            let stated = self.job.facts.get(*fact).filter(|stated| *stated != seen)?;
            Some(Disagreement { fact: (*fact).into(), stated: stated.clone(), seen: seen.clone() })
        });
        differing.collect()
    }

    pub fn name(&self) -> JobName {
        JobName { id: self.job.id.to_string(), name: self.job.name.clone() }
    }

    pub fn is_gone(&self) -> bool {
        self.life.stage() == Stage::Gone
    }

    /// Whether it needs a place in a wave.
    pub fn is_to_move(&self) -> bool {
        !self.is_gone() && self.life.disposition() != Some(Disposition::Leave)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Tie> {
        self.job.ties.iter().filter(|tie| tie.how == Use::Writes)
    }
}

/// By name. Housekeeping, jobs that have lost their definitions, documents that only consume and other jobs'
/// replacements are left out, unless a person has given them a place in the plan.
pub async fn entries(db: &mut Db) -> Result<Vec<Entry>> {
    let lives = lifecycle::load(db, &Pick::All).await?;
    let rebuilt = lives.iter().filter(|life| life.disposition() != Some(Disposition::Absorb));
    let replacements: HashSet<Id> = rebuilt.filter_map(|life| life.replacement_id).collect();
    let mut lives: HashMap<Id, Life> = lives.into_iter().map(|life| (life.id, life)).collect();
    let query = format!("SELECT id FROM jobs j WHERE {}", jobs::ONLY_CONSUMES);
    let consumers: HashSet<Id> = crate::store::sql!(query).column::<Id>(db).await?.into_iter().collect();
    let entry = |job: Job| {
        let life = lives.remove(&job.id)?;
        let has_place = life.stage() > Stage::Discovered || life.wrapped_in.is_some() || life.wave.is_some();
        let is_legacy =
            !job.housekeeping && !job.gone && !replacements.contains(&job.id) && !consumers.contains(&job.id);
        (has_place || is_legacy).then(|| Entry { seen: seen_of(&job), job, life })
    };
    Ok(jobs::load(db, &Pick::All).await?.into_iter().filter_map(entry).collect())
}

fn seen_of(job: &Job) -> BTreeMap<&'static str, String> {
    let tests = job.declared().filter_map(|declared| declared.tests).max();
    let seen = [
        ("kind", job.host.some().map(|_| job.kind.clone())),
        ("undocumented", job.undocumented().map(|ties| ties.count().to_string())),
        ("lines", job.declared().filter_map(|declared| declared.lines).max().map(|lines| lines.to_string())),
        ("tests", tests.map(|tests| if tests { "yes" } else { "no" }.to_owned())),
    ];
    seen.into_iter().filter_map(|(fact, value)| Some((fact, value?))).collect()
}

/// The entries, with what they exchange.
pub struct Estate {
    pub entries: Vec<Entry>,
    pub flows: Vec<Flow>,
    /// For each entry, the places in `flows` of those that it writes.
    written: Vec<Vec<usize>>,
    outputs: Datasets,
    output_places: HashMap<Id, usize>,
}

impl Estate {
    pub async fn load(db: &mut Db, now: Millis) -> Result<Self> {
        let entries = entries(db).await?;
        let pick = entries.iter().flat_map(Entry::outputs).filter_map(|tie| tie.dataset).collect();
        let outputs = datasets::load(db, &pick, Depth::Totals, now).await?;
        let flows = flows::between(&entries, &outputs.list);
        let mut written = vec![Vec::new(); entries.len()];
        for (place, flow) in flows.iter().enumerate() {
            flow.writers.iter().for_each(|writer| written[*writer].push(place));
        }
        let output_places = outputs.list.iter().enumerate().map(|(place, dataset)| (dataset.id, place)).collect();
        let mut estate = Self { entries, flows, written, outputs, output_places };
        for job in 0..estate.entries.len() {
            // Having seen nobody is not knowing that there is nobody.
            let count = estate.consumers(job).len();
            if count > 0 || estate.silence(job, None).is_some() {
                estate.entries[job].seen.insert("consumers", count.to_string());
            }
        }
        Ok(estate)
    }

    pub fn written_by(&self, job: usize) -> impl Iterator<Item = &Flow> {
        self.written[job].iter().map(|place| &self.flows[*place])
    }

    fn output(&self, tie: &Tie) -> Option<&Dataset> {
        Some(&self.outputs.list[*self.output_places.get(&tie.dataset?)?])
    }

    /// The other jobs, and the people and programs, that read what it writes.
    pub fn consumers(&self, job: usize) -> HashSet<Id> {
        let entry = &self.entries[job];
        let readers = self.written_by(job).flat_map(|flow| &flow.readers).map(|reader| &self.entries[*reader]);
        let mut consumers: HashSet<_> =
            readers.filter(|reader| !reader.is_gone()).map(|reader| reader.job.id).collect();
        let usage = entry.outputs().filter_map(|tie| self.output(tie)).flat_map(|dataset| &dataset.usage);
        for usage in usage.filter(|usage| flows::is_reading(usage)) {
            consumers.extend(&usage.jobs);
            consumers.extend((usage.beyond_jobs || usage.jobs.is_empty()).then_some(usage.consumer));
        }
        consumers.remove(&entry.job.id);
        consumers
    }

    /// The verdicts that show that nobody reads any of its outputs, but for itself and `other`.
    /// None unless it has been seen at work, sends nothing outward, and every output is proved unused.
    pub fn silence(&self, job: usize, other: Option<Id>) -> Option<Vec<String>> {
        let entry = &self.entries[job];
        let may_do_more = entry.job.sends_outward() != Some(false) || entry.job.facts.contains_key("writes");
        if !entry.job.observed || may_do_more || entry.job.ties.iter().any(|tie| tie.how == Use::Calls) {
            return None;
        }
        let proof = |tie: &Tie| {
            let judgement =
                self.output(tie)?.judge_without(&self.outputs.policy, &|id| id == entry.job.id || Some(id) == other);
            (judgement.verdict == Verdict::Unused).then(|| format!("{}: {}", tie.name, judgement.reason))
        };
        entry.outputs().map(proof).collect::<Option<Vec<_>>>().filter(|proofs| !proofs.is_empty())
    }
}

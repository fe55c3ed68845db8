//! What a grouping into waves entails: bridges, the system of record, and warnings.

use std::collections::BTreeSet;

use dimout_proto::plan::{Bridge, SharedDataset, Wave, WavePlan};
use dimout_rules::waves::cycles;
use foldhash::HashMap;

use super::estate::{Entry, Estate};
use super::flows::Flow;
use super::lifecycle::{Disposition, Stage};
use crate::store::Id;

/// Each wave's name, and its jobs as places among the entries.
pub type Grouping = Vec<(String, Vec<usize>)>;

/// The turn of a job that is in no wave, or is to be left: after them all.
const NEVER: usize = usize::MAX;
const NAMES_SHOWN: usize = 5;

struct Turns<'a> {
    entries: &'a [Entry],
    grouping: &'a Grouping,
    turns: Vec<usize>,
}

pub fn report(estate: &Estate, grouping: &Grouping, provided: &HashMap<Id, String>) -> WavePlan {
    let entries = &estate.entries[..];
    let mut turns = vec![NEVER; entries.len()];
    let mut plan = WavePlan::default();
    for (turn, (name, jobs)) in grouping.iter().enumerate() {
        let moving = || jobs.iter().filter(|job| entries[**job].life.disposition() != Some(Disposition::Leave));
        moving().for_each(|job| turns[*job] = turn);
        let stage = moving().map(|job| entries[*job].life.stage()).min().map(|stage| stage.to_string());
        plan.waves.push(Wave {
            more_jobs: 0,
            name: name.clone(),
            jobs: jobs.iter().map(|job| entries[*job].name()).collect(),
            stage,
        });
    }
    let unplaced = entries.iter().zip(&turns).filter(|(entry, turn)| entry.is_to_move() && **turn == NEVER);
    plan.unplaced = unplaced.map(|(entry, _)| entry.name()).collect();

    let turns = Turns { entries, grouping, turns };
    for flow in &estate.flows {
        turns.bridge(flow, provided.get(&flow.id), &mut plan);
        turns.record(flow, &mut plan);
    }
    let dependencies: Vec<_> =
        estate.flows.iter().flat_map(Flow::dependencies).map(|(a, b)| (a as u32, b as u32)).collect();
    for cycle in cycles(entries.len(), &dependencies) {
        let jobs: BTreeSet<_> =
            cycle.iter().map(|job| *job as usize).filter(|job| entries[*job].is_to_move()).collect();
        if turns.are_apart(&jobs) {
            plan.warnings.push(format!("{} depend on each other, and are not in one wave", turns.names(&jobs)));
        }
    }
    plan
}

impl Turns<'_> {
    fn wave(&self, job: usize) -> Option<String> {
        self.grouping.get(self.turns[job]).map(|(name, _)| name.clone())
    }

    fn has_moved(&self, job: usize) -> bool {
        self.entries[job].life.stage() >= Stage::CutOver
    }

    fn is_deleted(&self, job: usize) -> bool {
        self.entries[job].life.disposition() == Some(Disposition::Delete)
    }

    fn are_apart(&self, jobs: &BTreeSet<usize>) -> bool {
        jobs.iter().map(|job| self.turns[*job]).collect::<BTreeSet<_>>().len() > 1
    }

    fn names(&self, jobs: &BTreeSet<usize>) -> String {
        let names: Vec<_> = jobs.iter().take(NAMES_SHOWN).map(|job| self.entries[*job].job.name.as_str()).collect();
        match jobs.len() - names.len() {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }

    fn bridge(&self, flow: &Flow, provided: Option<&String>, plan: &mut WavePlan) {
        let (mut early, mut stranded) = (BTreeSet::new(), BTreeSet::new());
        let lasts = flow.writers.iter().any(|writer| !self.is_deleted(*writer));
        for (producer, consumer) in flow.dependencies() {
            if self.is_deleted(producer) && !lasts && !self.is_deleted(consumer) && !self.entries[consumer].is_gone() {
                // Whatever the waves, nothing will ever write it again.
                early.insert(producer);
                stranded.insert(consumer);
            }
            // What has in fact moved counts before what was meant to.
            let [from, to] = [producer, consumer].map(|job| (!self.has_moved(job)).then_some(self.turns[job]));
            if from == to || self.is_deleted(producer) && lasts || self.is_deleted(consumer) && to < from {
                continue;
            }
            if from < to {
                early.insert(producer);
                stranded.insert(consumer);
            }
            plan.bridges.push(Bridge {
                dataset: flow.name.clone(),
                dataset_id: flow.id.to_string(),
                producer: self.entries[producer].job.name.clone(),
                producer_wave: self.wave(producer),
                consumer: self.entries[consumer].job.name.clone(),
                consumer_wave: self.wave(consumer),
                direction: if from < to { "new-to-old" } else { "old-to-new" }.into(),
                provided: provided.cloned(),
            });
        }
        if provided.is_none() && !stranded.is_empty() {
            let (early, stranded) = (self.names(&early), self.names(&stranded));
            plan.warnings.push(format!(
                "{early} would go while {} is still needed by {stranded}, and no bridge is recorded",
                flow.name
            ));
        }
    }

    fn record(&self, flow: &Flow, plan: &mut WavePlan) {
        let users: BTreeSet<_> = flow.writers.iter().chain(&flow.readers).copied().collect();
        if flow.writers.len() < 2 && !self.are_apart(&users) {
            return;
        }
        let writing = flow.writers.iter().copied().filter(|job| !(self.has_moved(*job) && self.is_deleted(*job)));
        let (new, old): (BTreeSet<_>, BTreeSet<_>) = writing.partition(|job| self.has_moved(*job));
        let system = match (old.is_empty(), new.is_empty()) {
            (false, true) => "old",
            (true, false) => "new",
            (false, false) => "both",
            (true, true) => "none",
        };
        let lasting: BTreeSet<_> = old.iter().copied().filter(|job| !self.is_deleted(*job)).collect();
        if system == "both" {
            let (old, new) = (self.names(&old), self.names(&new));
            plan.warnings.push(format!("{} has two systems of record: {old} and the replacement of {new}", flow.name));
        } else if self.are_apart(&lasting) {
            let writers = self.names(&lasting);
            plan.warnings
                .push(format!("{} would have two systems of record: {writers} are not in one wave", flow.name));
        }
        let replacement = |job: &usize| {
            let life = &self.entries[*job].life;
            life.replacement.clone().unwrap_or_else(|| format!("the replacement of {}", life.name))
        };
        plan.records.push(SharedDataset {
            dataset: flow.name.clone(),
            system: system.into(),
            writers: old
                .iter()
                .map(|job| self.entries[*job].job.name.clone())
                .chain(new.iter().map(replacement))
                .collect(),
            passes_in: lasting.iter().max_by_key(|job| self.turns[**job]).and_then(|job| self.wave(*job)),
        });
    }
}

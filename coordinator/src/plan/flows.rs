//! What passes from one job to another: declared, observed, or stated by a person.

use foldhash::HashMap;

use super::estate::Entry;
use crate::inventory::Use;
use crate::inventory::datasets::{Dataset, Usage};
use crate::inventory::facts::NAME_SEPARATORS;
use crate::inventory::links::{Links, drops};
use crate::store::Id;

/// A dataset, or a job's own run where another follows or calls it. Jobs are places among the entries.
pub struct Flow {
    pub id: Id,
    pub name: String,
    pub writers: Vec<usize>,
    pub readers: Vec<usize>,
}

impl Flow {
    /// As (producer, consumer).
    pub fn dependencies(&self) -> impl Iterator<Item = (usize, usize)> {
        let pairs = self.writers.iter().flat_map(|writer| self.readers.iter().map(|reader| (*writer, *reader)));
        pairs.filter(|(writer, reader)| writer != reader)
    }
}

pub fn is_reading(usage: &Usage) -> bool {
    usage.counts && (usage.totals.reads > 0 || usage.totals.last_wanted != 0)
}

#[derive(Default)]
struct Flows(HashMap<Id, Flow>);

impl Flows {
    fn add(&mut self, id: Id, name: &str, job: usize, writes: bool) {
        let flow = self.0.entry(id).or_insert_with(|| Flow { id, name: name.into(), writers: vec![], readers: vec![] });
        if writes { &mut flow.writers } else { &mut flow.readers }.push(job);
    }
}

/// Those that have a writer, by name.
pub fn between(entries: &[Entry], outputs: &[Dataset]) -> Vec<Flow> {
    let mut flows = Flows::default();
    let mut jobs_called = HashMap::<String, Vec<usize>>::default();
    for (place, entry) in entries.iter().enumerate() {
        jobs_called.entry(entry.job.name.to_lowercase()).or_default().push(place);
    }
    let places: HashMap<Id, usize> = entries.iter().enumerate().map(|(place, entry)| (entry.job.id, place)).collect();
    let jobs = entries.iter().map(|entry| &entry.job);
    let links = Links::among(jobs.clone());
    // A pattern or a folder is no dataset, yet files are picked up by it.
    for drop in drops::among(jobs) {
        let id = drop.file.dataset.unwrap_or_else(|| Id::of("pattern", drop.file.host, &[drop.file.name.as_bytes()]));
        flows.add(id, &drop.file.name, places[&drop.writer.id], true);
        flows.add(id, &drop.file.name, places[&drop.reader.id], false);
    }
    for (place, Entry { job, .. }) in entries.iter().enumerate() {
        // Two jobs that talk to one server exchange nothing by that alone.
        for (tie, dataset) in
            job.ties.iter().filter(|tie| tie.kind != "endpoint").filter_map(|tie| Some((tie, tie.dataset?)))
        {
            flows.add(dataset, &tie.name, place, tie.how == Use::Writes);
        }
        let called = job.ties.iter().filter(|tie| tie.how == Use::Calls).map(|tie| &tie.name);
        let called = called.filter_map(|name| jobs_called.get(&name.to_lowercase())).flatten();
        for &first in links.from(job.id).filter_map(|(_, other)| places.get(&other)).chain(called) {
            let (id, name) = (entries[first].job.id, format!("the run of {}", entries[first].job.name));
            flows.add(id, &name, first, true);
            flows.add(id, &name, place, false);
        }
    }

    // Reads that came through a view are in no job's ties.
    for dataset in outputs.iter().filter(|dataset| dataset.kind != "endpoint") {
        let readers = dataset.usage.iter().filter(|usage| is_reading(usage)).flat_map(|usage| &usage.jobs);
        readers.filter_map(|job| places.get(job)).for_each(|job| flows.add(dataset.id, &dataset.name, *job, false));
    }

    // A stated name stands for each dataset that is called so, or else for one that no sensor knows.
    let mut datasets_called = HashMap::<String, Vec<Id>>::default();
    flows.0.values().for_each(|flow| datasets_called.entry(flow.name.to_lowercase()).or_default().push(flow.id));
    for (place, entry) in entries.iter().enumerate() {
        for (fact, writes) in [("reads", false), ("writes", true)] {
            let names = entry.fact(fact).unwrap_or_default().split(NAME_SEPARATORS).map(str::trim);
            for name in names.filter(|name| !name.is_empty()) {
                let folded = String::from_utf8_lossy(&dimout_model::family::of(name.as_bytes())).to_lowercase();
                let unseen = |name: &String| vec![Id::of("stated", Id::NONE, &[name.as_bytes()])];
                let ids = datasets_called.entry(folded).or_insert_with_key(unseen);
                ids.iter().for_each(|id| flows.add(*id, name, place, writes));
            }
        }
    }

    let mut flows: Vec<_> = flows.0.into_values().filter(|flow| !flow.writers.is_empty()).collect();
    for jobs in flows.iter_mut().flat_map(|flow| [&mut flow.writers, &mut flow.readers]) {
        jobs.sort_unstable();
        jobs.dedup();
    }
    flows.sort_unstable_by(|a, b| (&a.name, a.id).cmp(&(&b.name, b.id)));
    flows
}

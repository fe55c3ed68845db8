//! The known consumers of the old jobs' outputs, and the names by which a runbook may call them.

use std::collections::{BTreeMap, BTreeSet};

use dimout_model::{Millis, Result};
use dimout_proto::inventory::Consumer;
use dimout_rules::rhythm;

use crate::inventory::Use;
use crate::inventory::datasets::{self, Datasets, Depth, Usage};
use crate::inventory::jobs::{self, Job};
use crate::plan::lifecycle;
use crate::store::{Db, Id, Pick};

#[derive(Default)]
pub struct Reader {
    /// The same from one day to the next.
    pub key: String,
    pub label: String,
    /// The most exact one first.
    pub names: Vec<String>,
    pub user: String,
    pub host: Option<String>,
    pub outputs: BTreeSet<String>,
    /// 0 for a job that only its code shows to be one.
    pub last_read: Millis,
    /// The longest that it has stayed away, where hours were loaded.
    pub longest_pause: Millis,
    pub job: Option<Id>,
    /// Its code names an output.
    pub declared: bool,
    /// Its label without the program.
    pub who: String,
    /// What a person has called it.
    pub name: Option<String>,
}

impl Reader {
    pub fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|known| known.eq_ignore_ascii_case(name.trim()))
    }

    pub fn of_job(job: &Job) -> Self {
        let host = job.host_name.clone().unwrap_or_default();
        let names = [format!("job:{}", job.name), job.name.clone(), format!("{host}:{}", job.name), job.id.to_string()];
        Self {
            key: job.id.to_string(),
            label: format!("job {}", job.name),
            who: format!("job {}", job.name),
            job: Some(job.id),
            names: names.into_iter().chain(accounts(&job.user, [&job.host_name])).collect(),
            user: job.facts.get("owner").filter(|owner| *owner != "none").unwrap_or(&job.user).clone(),
            host: job.host_name.clone(),
            ..Self::default()
        }
    }

    pub fn of_consumer(consumer: Consumer) -> Self {
        let consumer = Consumer { job: None, other_jobs: Vec::new(), set_aside: None, ..consumer };
        let (label, bare) = (consumer.to_string(), Consumer { name: None, ..consumer.clone() }.to_string());
        let (who, name) = (Consumer { program: None, ..consumer.clone() }.to_string(), consumer.name.clone());
        let user = consumer.user.unwrap_or("somebody".into());
        let accounts = accounts(&user, [&consumer.host, &consumer.client]);
        Self {
            key: format!("{user} {:?} {:?}", consumer.client.as_ref().or(consumer.host.as_ref()), consumer.program),
            names: consumer.name.into_iter().chain([bare, consumer.id]).chain(accounts).collect(),
            label,
            who,
            name,
            user,
            host: consumer.host,
            ..Self::default()
        }
    }
}

fn accounts<const N: usize>(user: &str, places: [&Option<String>; N]) -> Vec<String> {
    places.into_iter().flatten().map(|place| format!("{user}@{place}")).chain([user.to_owned()]).collect()
}

pub fn outputs(jobs: &[Job]) -> Vec<Id> {
    let ties = jobs.iter().flat_map(|job| &job.ties);
    ties.filter(|tie| tie.how == Use::Writes && tie.kind != "endpoint").filter_map(|tie| tie.dataset).collect()
}

/// All but the jobs themselves, their replacements, and those that a person has set aside.
pub async fn of(db: &mut Db, old: &[Job], now: Millis) -> Result<Vec<Reader>> {
    let pick: Pick = outputs(old).into_iter().collect();
    let lives = lifecycle::load(db, &old.iter().map(|job| job.id).collect()).await?;
    let own: Vec<_> = lives.iter().flat_map(|life| [Some(life.id), life.replacement_id]).flatten().collect();
    let datasets = datasets::load(db, &pick, Depth::Totals, now).await?;
    among(db, &datasets, &own).await
}

/// Those of any datasets, but for the jobs in `own`.
pub async fn among(db: &mut Db, datasets: &Datasets, own: &[Id]) -> Result<Vec<Reader>> {
    let pick: Pick = datasets.list.iter().map(|dataset| dataset.id).collect();
    let usages = || {
        let all = datasets.list.iter().flat_map(|dataset| dataset.usage.iter().map(move |usage| (dataset, usage)));
        all.filter(|(_, usage)| usage.counts && usage.totals.last_wanted != 0)
    };
    let mut job_ids = jobs::using(db, &pick, Use::Reads).await?;
    job_ids.extend(usages().flat_map(|(_, usage)| &usage.jobs));
    let mut jobs = jobs::load(db, &job_ids.into_iter().filter(|job| !own.contains(job)).collect()).await?;
    jobs.retain(|job| !job.gone && !job.housekeeping);

    let mut readers = BTreeMap::<String, Reader>::new();
    let mut add = |reader: Reader, output: &str, usage: Option<&Usage>, more_names: &[String]| {
        let reader = readers.entry(reader.key.clone()).or_insert(reader);
        reader.outputs.insert(output.into());
        reader.declared |= usage.is_none();
        if let Some(usage) = usage {
            reader.last_read = reader.last_read.max(usage.totals.last_wanted);
            reader.longest_pause = reader.longest_pause.max(rhythm::longest_pause(&usage.hours_read()));
        }
        let new: Vec<_> = more_names.iter().filter(|name| !reader.is_called(name)).cloned().collect();
        reader.names.extend(new);
    };
    for (dataset, usage) in usages() {
        let Some(seen) = datasets.consumer(usage, Depth::Totals).map(Reader::of_consumer) else { continue };
        for job in jobs.iter().filter(|job| usage.jobs.contains(&job.id)) {
            add(Reader::of_job(job), &dataset.name, Some(usage), &seen.names);
        }
        if usage.jobs.is_empty() || usage.beyond_jobs {
            let names = seen.names.clone();
            add(seen, &dataset.name, Some(usage), &names);
        }
    }
    for job in jobs.iter().filter(|job| job.is_enabled()) {
        let reading = job.ties.iter().filter(|tie| tie.declared && tie.how != Use::Writes);
        for tie in reading.filter(|tie| datasets.list.iter().any(|dataset| Some(dataset.id) == tie.dataset)) {
            add(Reader::of_job(job), &tie.name, None, &[]);
        }
    }
    let mut readers: Vec<_> = readers.into_values().collect();
    readers.sort_by(|a, b| a.label.cmp(&b.label));
    Ok(readers)
}

//! A job's old and new outputs, and who reads them.

use std::collections::BTreeMap;

use dimout_model::{Code, Millis, Result};
use dimout_rules::rhythm::{self, date_of};
use dimout_rules::shadow::sides::{self, Place};

use crate::inventory::datasets::{self, Datasets, Depth};
use crate::inventory::facts::NAME_SEPARATORS;
use crate::inventory::{Sort, Use, find, jobs};
use crate::settings;
use crate::shadow::Shadow;
use crate::store::{Db, Id, Pick};

#[derive(Clone, Copy)]
pub enum Side {
    Old,
    New,
}

/// A job, or else an account on one machine.
#[derive(Default)]
pub struct Reader {
    pub who: String,
    pub job: Option<Id>,
    /// The owner or account to tell.
    pub contact: String,
    /// None if only its code names the output.
    pub last_read: Option<Millis>,
    pub longest_pause: Millis,
    pub names_it: bool,
}

impl Reader {
    /// What is told once: a job whoever comes to own it, and an account wherever it reads from.
    pub fn party(&self) -> String {
        self.job.map_or_else(|| self.contact.clone(), |job| format!("job:{job}"))
    }
}

pub struct Outputs {
    pub datasets: Datasets,
    /// Under keys that match between the two sides.
    pub readers: BTreeMap<String, Reader>,
}

pub async fn load(db: &mut Db, shadow: &Shadow, side: Side, depth: Depth, now: Millis) -> Result<Outputs> {
    let pick = outputs(db, shadow, side, now).await?;
    let mut datasets = datasets::load(db, &pick, depth, now).await?;
    datasets.list.retain(|dataset| dataset.kind != "endpoint");
    let mut readers = BTreeMap::<String, Reader>::new();
    let reads = datasets.list.iter().flat_map(|dataset| &dataset.usage);
    for usage in reads.filter(|usage| usage.counts && usage.totals.last_wanted != 0) {
        let Some(consumer) = datasets.consumer(usage, Depth::Totals) else { continue };
        let mut found: Vec<_> =
            usage.jobs.iter().map(|job| (job.to_string(), Reader { job: Some(*job), ..Reader::default() })).collect();
        if usage.jobs.is_empty() || usage.beyond_jobs {
            let person = dimout_proto::inventory::Consumer { program: None, job: None, other_jobs: vec![], ..consumer };
            let who = person.to_string();
            let contact = person.name.or(person.user).unwrap_or_else(|| who.clone());
            found.push((who.clone(), Reader { who, contact, ..Reader::default() }));
        }
        for (key, reader) in found {
            let reader = readers.entry(key).or_insert(reader);
            reader.last_read = reader.last_read.max(Some(usage.totals.last_wanted));
            reader.longest_pause = reader.longest_pause.max(rhythm::longest_pause(&usage.hours_read()));
        }
    }

    let using = jobs::using(db, &pick, Use::Reads).await?.into_iter();
    let using: Pick = using.chain(readers.values().filter_map(|reader| reader.job)).collect();
    let is_output = |id: Id| datasets.list.iter().any(|dataset| dataset.id == id);
    for job in jobs::load(db, &using).await? {
        let key = job.id.to_string();
        let ties = || job.ties.iter().filter(|tie| tie.dataset.is_some_and(is_output));
        // A producer names its output too.
        let writes = ties().any(|tie| tie.how == Use::Writes);
        let names_it = ties().any(|tie| tie.declared && tie.how != Use::Writes && (tie.how != Use::Names || !writes));
        if job.id == shadow.life.id || job.gone || !(names_it || readers.contains_key(&key)) {
            readers.remove(&key);
            continue;
        }
        let owner = job.facts.get("owner").filter(|owner| *owner != "none");
        let (who, contact) = (format!("job {}", job.name), owner.unwrap_or(&job.user).clone());
        let reader = readers.entry(key).or_default();
        *reader = Reader { who, job: Some(job.id), contact, names_it, ..*reader };
    }
    Ok(Outputs { datasets, readers })
}

/// What the side's job writes, what a person has said that it writes, and what the shadow run compares.
async fn outputs(db: &mut Db, shadow: &Shadow, side: Side, now: Millis) -> Result<Pick> {
    let job = match side {
        Side::Old => Some(shadow.life.id),
        Side::New => shadow.replacement(db).await?,
    };
    let (mut ids, mut names) = (Vec::new(), Vec::new());
    for job in jobs::load(db, &job.into_iter().collect()).await? {
        ids.extend(job.ties.iter().filter(|tie| tie.how == Use::Writes).filter_map(|tie| tie.dataset));
        names.extend(job.facts.get("writes").iter().flat_map(|list| list.split(NAME_SEPARATORS)).map(String::from));
    }
    let today = date_of(now, &settings::zone(db).await?);
    for terms in shadow.pairs.iter().map(|pair| &pair.terms) {
        let name = sides::fill(if matches!(side, Side::Old) { &terms.old } else { &terms.new }, today, today)?;
        names.push(match Place::of(&name)? {
            Place::Live { server, what } if server.contains("://") => what.to_owned(),
            _ if terms.host.is_empty() => name.clone(),
            _ => format!("{}:{name}", terms.host),
        });
    }
    for name in names {
        match find(db, &name, Sort::DATASET).await {
            Ok(found) => ids.push(found.id),
            Err(failure) if matches!(failure.code, Code::NotFound | Code::Ambiguous) => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok(ids.into_iter().collect())
}

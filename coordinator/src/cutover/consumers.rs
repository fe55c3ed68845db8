//! A job's old and new outputs, and who reads them.

use std::collections::BTreeMap;

use dimout_model::{Code, Millis, Result};
use dimout_rules::rhythm::date_of;
use dimout_rules::shadow::sides::{self, Place};

use crate::inventory::datasets::{self, Datasets, Depth};
use crate::inventory::facts::NAME_SEPARATORS;
use crate::inventory::{Sort, find, jobs};
use crate::rehearsal::readers::{self, Reader};
use crate::settings;
use crate::shadow::Shadow;
use crate::store::{Db, Pick};

#[derive(Clone, Copy)]
pub enum Side {
    Old,
    New,
}

pub struct Outputs {
    pub datasets: Datasets,
    /// Each job, and each account on one machine whatever its programs, under keys that match between the sides.
    pub readers: BTreeMap<String, Reader>,
}

/// The owner or account to tell.
pub fn contact(reader: &Reader) -> &String {
    reader.name.as_ref().unwrap_or(&reader.user)
}

/// What is told once: a job whoever comes to own it, and an account wherever it reads from.
pub fn party(reader: &Reader) -> String {
    match contact(reader) {
        _ if reader.job.is_some() => format!("job:{}", reader.key),
        unnamed if unnamed == "somebody" => reader.who.clone(),
        contact => contact.clone(),
    }
}

pub async fn load(db: &mut Db, shadow: &Shadow, side: Side, depth: Depth, now: Millis) -> Result<Outputs> {
    let pick = outputs(db, shadow, side, now).await?;
    let mut datasets = datasets::load(db, &pick, depth, now).await?;
    datasets.list.retain(|dataset| dataset.kind != "endpoint");
    let mut readers = BTreeMap::<String, Reader>::new();
    for mut reader in readers::among(db, &datasets, &[shadow.life.id]).await? {
        let key = if reader.job.is_some() { &reader.key } else { &reader.who }.clone();
        if let Some(other) = readers.get(&key) {
            reader.last_read = reader.last_read.max(other.last_read);
            reader.longest_pause = reader.longest_pause.max(other.longest_pause);
        }
        readers.insert(key, reader);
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
        ids.extend(readers::outputs(std::slice::from_ref(&job)));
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

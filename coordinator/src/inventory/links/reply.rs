//! One job's links, as `show` and its page give them.

use std::collections::VecDeque;

use dimout_model::Result;
use dimout_proto::inventory::{Alert, Link};
use foldhash::{HashMap, HashSet};

use super::{How, Links, drops};
use crate::inventory::jobs::{self, Job};
use crate::store::{Db, Id};

/// The longest chain whose steps are all spelled out.
const LONGEST_WAY: usize = 20;

/// All that it runs, however far down, and its nearest neighbours otherwise. Its own alerts are added to `alerts`.
pub async fn of_job(db: &mut Db, job: &Job, alerts: &mut Vec<Alert>) -> Result<Vec<Link>> {
    let partners = drops::Named::default().partners(db, &[job], true).await?;
    let mut links = Links::default();
    links.cover(db, partners.iter().chain([job]).map(|it| it.id)).await?;

    let mut found: Vec<(&str, Result<Id, &String>, Vec<Id>)> = Vec::new();
    let word = |how| if how == How::Starts { "starts" } else { "calls" };
    let (mut waiting, mut seen) = (VecDeque::from([(job.id, Vec::new())]), HashSet::from_iter([job.id]));
    while let Some((at, way)) = waiting.pop_front() {
        for (how, other) in links.from(at).filter(|(how, other)| *how != How::Follows && seen.insert(*other)) {
            found.push((word(how), Ok(other), way.clone()));
            waiting.push_back((other, [&way[way.len().saturating_sub(LONGEST_WAY)..], &[other]].concat()));
        }
        found.extend(links.missing(at).iter().map(|(how, name)| (word(*how), Err(name), way.clone())));
    }
    found.extend(
        links.from(job.id).filter(|(how, _)| *how == How::Follows).map(|(_, other)| ("follows", Ok(other), vec![])),
    );
    for (how, other) in links.to(job.id) {
        let word = match how {
            How::Starts => "started-by",
            How::Calls => "called-by",
            How::Follows => "followed-by",
        };
        found.push((word, Ok(other), Vec::new()));
    }
    let others = jobs::load_definitions(db, &found.iter().filter_map(|(_, other, _)| other.ok()).collect()).await?;
    let names: HashMap<Id, String> = others.into_iter().map(|other| (other.id, other.name)).collect();
    let name_of = |id: &Id| names.get(id).cloned().unwrap_or_default();
    let link = |(how, other, way): (&str, Result<Id, &String>, Vec<Id>)| Link {
        how: how.to_owned(),
        job: other.map_or_else(String::clone, |id| name_of(&id)),
        job_id: other.ok().map(|id| id.to_string()),
        through: way.iter().map(name_of).collect(),
        ..Link::default()
    };
    let mut replies: Vec<_> = found.into_iter().map(link).collect();

    let mut drops = drops::among(partners.iter().chain([job]));
    for drop in &drops {
        let (how, other) = match (drop.writer.id == job.id, drop.reader.id == job.id) {
            (true, _) => ("drops-for", drop.reader),
            (_, true) => ("picks-up-from", drop.writer),
            _ => continue,
        };
        replies.push(Link {
            how: how.to_owned(),
            job: other.name.clone(),
            job_id: Some(other.id.to_string()),
            through: vec![drop.file.name.clone()],
            unscheduled: drop.is_unscheduled(&links),
        });
    }
    drops.retain(|drop| drop.reader.id == job.id);
    drops::alert(&drops, &links, alerts);
    Ok(replies)
}

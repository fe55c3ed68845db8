//! The steps that lead from one job straight to another.

use dimout_model::Result;
use foldhash::HashMap;

use super::{Fate, Walk};
use crate::inventory::jobs::{self, Job};
use crate::inventory::links::{How, drops};
use crate::store::{Db, Id};

impl Walk {
    /// From the jobs that were reached last, to those that they run, that run them, that follow them, and
    /// that pick up their files.
    pub(super) async fn step_between_jobs(&mut self, db: &mut Db, jobs: &[(Job, Fate)]) -> Result<()> {
        self.links.cover(db, jobs.iter().map(|(job, _)| job.id)).await?;
        let mut steps = Vec::new();
        for (job, fate) in jobs {
            let run = self.links.from(job.id).filter(|(how, _)| *how != How::Follows);
            steps.extend(run.map(|(_, other)| (job, other, Fate::Idle)));
            let waiting = self.links.to(job.id).filter(|(how, _)| *how == How::Follows || *fate == Fate::Broken);
            steps.extend(waiting.map(|(_, other)| (job, other, Fate::Broken)));
            for (how, name) in self.links.missing(job.id) {
                let verb = if *how == How::Starts { "starts" } else { "calls" };
                self.report.incomplete.push(format!("{}: it {verb} {name}, whose definition is not known", job.name));
            }
        }
        let others = jobs::load(db, &steps.iter().map(|(_, other, _)| *other).collect()).await?;
        let others: HashMap<Id, &Job> = others.iter().map(|job| (job.id, job)).collect();
        for (from, other, fate) in steps {
            others.get(&other).into_iter().for_each(|other| _ = self.reach_job(other, fate, from.id, &from.name));
        }

        let reached: Vec<_> = jobs.iter().map(|(job, _)| job).collect();
        let partners = self.named.partners(db, &reached, false).await?;
        let mut drops = drops::among(partners.iter().chain(reached.iter().copied()));
        drops.retain(|drop| self.fates.contains_key(&drop.writer.id));
        self.links.cover(db, drops.iter().map(|drop| drop.reader.id)).await?;
        for drop in drops {
            // A job that reads the very dataset is found with that, where a person may have set it aside.
            if drop.file.dataset.is_none() || drop.reader.ties.iter().all(|tie| tie.dataset != drop.file.dataset) {
                let file = drop
                    .file
                    .dataset
                    .unwrap_or_else(|| Id::of("pattern", drop.writer.id, &[drop.file.name.as_bytes()]));
                self.reach(file, drop.writer.id, &drop.writer.name);
                self.reach_job(drop.reader, Fate::Broken, file, &drop.file.name);
            }
            if drop.is_unscheduled(&self.links) {
                self.unscheduled.insert((drop.reader.id.to_string(), drop.file.name.clone()));
            }
        }
        Ok(())
    }
}

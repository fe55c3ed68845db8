//! Finds and follows job definitions under a root folder: a live host's, or a mounted disk.
//! Nothing that is found is run, and paths in findings are as that host sees them.

mod accounts;
mod at;
mod cron;
mod disk;
mod follow;
mod index;
mod logs;
mod mentions;
mod present;
mod root;
mod shares;
mod systemd;
mod windows;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use accounts::Account;
use accounts::Accounts;
pub use cron::is_crontab;
use dimout_model::findings::{Findings, Gap, HostFacts, Scope};
use dimout_model::{Failure, Millis, Result};
use dimout_readers::schedulers::{self, Job, Table};
pub use disk::survey;
pub use index::Index;
pub use mentions::mentions;
pub use present::Present;
pub use root::{Root, Unread};
pub use shares::{Protocol, Share};
pub use windows::SHARES_KEY;

/// Each adds the tables that it finds in its scheduler's usual places on Linux.
const SCHEDULERS: &[fn(&Root, &Accounts, &mut Survey)] = &[cron::find, systemd::find, at::find];

#[derive(Default)]
pub struct Survey {
    pub host: HostFacts,
    /// With each job's file, line and unmasked text.
    pub tables: Vec<Table>,
    pub shares: Vec<Share>,
    /// The folders of the files that jobs name.
    pub folders: BTreeSet<PathBuf>,
    /// Patterns for the logs of databases, shares and cron.
    pub logs: BTreeSet<PathBuf>,
    /// The problems of files and folders that are there, but could not be read. What they define is
    /// not known, which is not to say that it has gone.
    pub unread: Findings,
    /// The files and folders, present or not, that a change to would change this survey.
    pub consulted: BTreeSet<PathBuf>,
    accounts: Accounts,
}

impl Survey {
    pub fn of(root: &Root) -> Self {
        let mut survey = Self::of_schedulers(root);
        follow::jobs(root, &mut survey);
        shares::find(root, &mut survey);
        logs::find(root, &mut survey);
        survey.consulted = root.take_consulted();
        survey
    }

    /// The jobs alone, not followed into their code.
    fn of_schedulers(root: &Root) -> Self {
        let mut survey = Self::default();
        if let Some(folder) = root.windows() {
            windows::find(root, folder, &mut survey);
        } else {
            survey.host = survey.host_facts(root);
            let accounts = Accounts::of(root, &mut survey);
            SCHEDULERS.iter().for_each(|find| find(root, &accounts, &mut survey));
            survey.accounts = accounts;
        }
        schedulers::number_twins(survey.tables.iter_mut().flat_map(|table| &mut table.jobs));
        survey
    }

    /// Each job with its file.
    pub fn jobs(&self) -> impl Iterator<Item = (&str, &Job)> {
        self.tables.iter().flat_map(|table| table.jobs.iter().map(|job| (&*table.origin, job)))
    }

    /// The standing gaps of the shares, from one time to another.
    pub fn gaps(&self, from: Millis, to: Millis) -> Vec<Gap> {
        let gap = |share: &Share| Gap {
            sensor: "survey".to_owned(),
            scope: Some(Scope::files(share.path.as_str())),
            from,
            to,
            reason: "it is exported over NFS, and other machines' reads cannot be seen here".to_owned(),
        };
        self.shares.iter().filter(|share| share.protocol == Protocol::Nfs).map(gap).collect()
    }

    fn host_facts(&mut self, root: &Root) -> HostFacts {
        let mut first_line = |path| {
            let text = self.text(root, path)?;
            text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned)
        };
        let name = first_line("/etc/hostname").or_else(|| first_line("/etc/HOSTNAME"));
        let linked = root.link("/etc/localtime").and_then(|link| Some(link.split_once("zoneinfo/")?.1.to_owned()));
        let zone = linked.or_else(|| first_line("/etc/timezone"));
        let name = name.or_else(|| self.setting(root, "/etc/sysconfig/network", "HOSTNAME"));
        let zone = zone.or_else(|| self.setting(root, "/etc/sysconfig/clock", "ZONE"));
        let (name, zone) = (name.unwrap_or_default(), zone.unwrap_or_else(|| "UTC".to_owned()));
        HostFacts { name, zone, flavour: "linux".to_owned(), ..HostFacts::default() }
    }

    /// The last value that a file of `name = value` lines gives to `name`.
    fn setting(&mut self, root: &Root, path: &str, name: &str) -> Option<String> {
        settings(&self.text(root, path)?).filter(|(key, _)| key == &name).last().map(|(_, value)| value.to_owned())
    }

    /// One of the host's own files. If it is there but cannot be read, that is a problem.
    fn text(&mut self, root: &Root, path: &str) -> Option<String> {
        self.noting(path, root.read(path, None)).map(|file| file.text())
    }

    fn list(&mut self, root: &Root, folder: &str) -> Vec<String> {
        self.noting(folder, root.list(folder)).unwrap_or_default()
    }

    fn noting<T>(&mut self, path: &str, outcome: Result<T, Unread>) -> Option<T> {
        match &outcome {
            Ok(_) | Err(Unread::Missing) => {}
            Err(why) => self.refused(path, Failure::unavailable(format!("it {why}")).hint(why.hint())),
        }
        outcome.ok()
    }

    fn refused(&mut self, path: &str, why: Failure) {
        if !self.unread.problems.iter().any(|known| known.path == path) {
            self.unread.problem(path, 0, why.message, why.hint.unwrap_or_default());
        }
    }
}

/// The names and values in `name = value` lines, without quotes or comments.
fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs =
        text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])).filter_map(|line| line.split_once('='));
    pairs.map(|(name, value)| {
        let value = value.split(" #").next().unwrap_or(value).split("\t#").next().unwrap_or(value);
        (name.trim(), value.trim().trim_matches(['"', '\'']))
    })
}

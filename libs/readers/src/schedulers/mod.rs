//! Schedulers' files. A reader turns one file into a [`Table`] of [`Job`]s; `dimout-survey` knows
//! where such files lie on a host, and follows each job into its scripts.

pub mod at;
mod autosys;
mod building;
mod control_m;
pub mod cron_log;
pub mod crontab;
mod formats;
mod housekeeping;
pub mod loose;
mod oozie;
pub(crate) mod sql_agent;
pub mod systemd;
#[cfg(test)]
mod tests;
pub mod windows;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use building::weekday;
use dimout_model::findings::{Calendar, Definition, Definitions, Findings, Problem, Problems, Source};
use dimout_model::{Failure, command, mask};
use foldhash::HashMap;
pub(crate) use formats::ANY;
pub use formats::{Format, format_of, is_named_so, read_alone};

use crate::scripts::Action;

/// A definition, and what is needed to follow it. Only `definition` may leave the host.
#[derive(Clone, Default)]
pub struct Job {
    pub definition: Definition,
    /// What the shell is given.
    pub text: String,
    /// Its standard input.
    pub input: String,
    pub variables: Arc<BTreeMap<String, String>>,
    /// What it does before `text`, or in its place.
    pub actions: Vec<Action>,
    /// Its scheduler gives it rights, limits or files that a plain run of `text` would not have.
    pub is_confined: bool,
}

impl Job {
    /// An enabled job that runs shell text.
    pub fn new(scheduler: &str, user: &str, schedule: &str, text: &str) -> Self {
        let main = command::main_program(text).unwrap_or_else(|| "command".to_owned());
        let definition = Definition {
            key: command::key(user, text),
            name: command::file_name(&main).to_owned(),
            kind: "cron".to_owned(),
            scheduler: scheduler.to_owned(),
            user: user.to_owned(),
            schedule: schedule.to_owned(),
            command: mask::command(text),
            enabled: true,
            work: command::work(user, "", text),
            housekeeping: housekeeping::is(&main),
            ..Definition::default()
        };
        Self { definition, text: text.to_owned(), ..Self::default() }
    }

    /// One that only runs this file, of either system.
    pub fn of_program(user: &str, path: &str) -> Self {
        if !dimout_model::paths::is_windows(path) {
            return Self::new("", user, "", &shell_words::quote(path));
        }
        let mut job = Self::named("", path, path, user);
        job.run_on_windows(&format!("\"{path}\""));
        job
    }
}

/// All that one file defines.
#[derive(Clone, Default)]
pub struct Table {
    pub origin: String,
    pub format: &'static str,
    pub jobs: Vec<Job>,
    pub calendars: Vec<Calendar>,
    pub problems: Vec<Problem>,
    /// Lines that were meant to be jobs, and could not be read.
    pub skipped: u64,
}

impl Table {
    pub fn problem(&mut self, line: u32, failure: Failure) {
        let Failure { message, hint, .. } = failure;
        self.problems.push(Problem { line: line.into(), message, hint: hint.unwrap_or_default() });
    }

    /// These replace all that was said of the file before, so a mended line's problem goes.
    pub fn findings(&self) -> Findings {
        let definitions = self.jobs.iter().map(|job| job.definition.clone()).collect();
        Findings {
            definitions: vec![Definitions { origin: self.origin.clone(), definitions }],
            problems: vec![Problems { path: self.origin.clone(), problems: self.problems.clone() }],
            calendars: self.calendars.clone(),
            ..Findings::default()
        }
    }

    pub fn source(&self) -> Source {
        let (path, format) = (self.origin.clone(), self.format.to_owned());
        Source { path, format, statements: self.jobs.len() as u64, skipped: self.skipped }
    }
}

/// Makes keys unique: where one command is installed twice, the later gets `KEY~2`. An enabled job
/// comes before a disabled one, since cron's log gives the plain key.
pub fn number_twins<'a>(jobs: impl IntoIterator<Item = &'a mut Job>) {
    let mut definitions: Vec<_> = jobs.into_iter().map(|job| &mut job.definition).collect();
    definitions.sort_by_key(|definition| !definition.enabled);
    let mut seen = HashMap::<String, u32>::default();
    for definition in definitions {
        let count = seen.entry(definition.key.clone()).or_default();
        *count += 1;
        if *count > 1 {
            definition.key = format!("{}~{count}", definition.key);
        }
    }
}

//! Task Scheduler. `schtasks` makes each change, and the task's own file shows whether it took effect.

use std::io::ErrorKind;
use std::path::PathBuf;

use dimout_model::clock::SECOND;
use dimout_model::{Failure, Millis, Result};
use dimout_readers::schedulers::windows::xml;
use dimout_rules::decommission::commands::powershell;
use dimout_survey::Present;
use serde::{Deserialize, Serialize};

use super::not_built_in;
use crate::config::Config;
use crate::steps::launch::{Launch, Stop, User};

pub const MISSED_RUNS: &str = "A run that has begun goes on. A task that is set to run as soon as possible after a missed start may do so when it resumes.";
const LONGEST: Millis = 25 * SECOND;

#[derive(Clone, Serialize, Deserialize)]
pub struct Means {
    /// Such as `\Finance\Nightly load`.
    task: String,
    file: PathBuf,
    on: bool,
}

fn switch_word(on: bool) -> &'static str {
    if on { "/ENABLE" } else { "/DISABLE" }
}

impl Means {
    pub fn of(_: &Config, job: &Present, on: bool) -> Result<Self> {
        let file = PathBuf::from(&job.origin);
        let is_installed = file.starts_with(dimout_os::system_folder().join(r"System32\Tasks"));
        let task = job.job.definition.aliases.first().filter(|_| is_installed);
        Ok(Self { task: task.ok_or_else(|| not_built_in(job, "paused or resumed"))?.clone(), file, on })
    }

    /// `None`: the task has been deleted.
    fn is_enabled(&self) -> Result<Option<bool>> {
        let bytes = match fs_err::read(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let table = xml::read(&self.file.to_string_lossy(), &dimout_readers::xml::text(&bytes), Some(&self.task))?;
        Ok(Some(table.jobs.iter().any(|job| job.definition.enabled)))
    }

    fn set(&self, on: bool) -> Result<()> {
        let arguments = ["/Change", "/TN", &self.task, switch_word(on)].map(String::from).into();
        let launch = Launch { arguments, ..Launch::of(&dimout_os::system_folder().join(r"System32\schtasks.exe")) };
        let status = launch.run(&std::env::temp_dir(), &[], LONGEST, &Stop::default())?.status;
        if self.is_enabled()? == Some(on) {
            return Ok(());
        }
        let state = if on { "enabled" } else { "disabled" };
        Err(Failure::unavailable(format!("schtasks ended ({status}), and {} is not {state}", self.task))
            .hint("see that the Task Scheduler service runs, and that the agent is an administrator"))
    }

    pub fn settle(&mut self, on: bool, _: Option<String>) -> Result<bool> {
        Ok(self.is_enabled()?.ok_or_else(|| Failure::not_found(format!("{} has been deleted", self.task)))? != on)
    }

    pub fn apply(&self) -> Result<()> {
        self.set(self.on)
    }

    /// A task that somebody has deleted leaves nothing to undo.
    pub fn undo(&self) -> Result<()> {
        match self.is_enabled() {
            Ok(state) if state != Some(self.on) => Ok(()),
            _ => self.set(!self.on),
        }
    }

    pub fn forget(&self) {}

    pub fn by_hand(&self, _: &str, on: bool) -> String {
        format!("schtasks /Change /TN {} {}", powershell(&self.task), switch_word(!on))
    }
}

/// Only Task Scheduler can sign in as a task's user, and it can neither be given a period nor be waited for.
pub fn launch(_: &Config, job: &Present) -> Result<Launch> {
    Err(not_built_in(job, "run"))
}

/// A job's passwords are tried as the agent.
pub fn user(_: &Config, _: &Present) -> Result<User> {
    Ok(User::default())
}

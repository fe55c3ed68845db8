//! All that depends on a job's scheduler: how the job is paused and resumed, and how it is run.

#[cfg(unix)]
mod at;
#[cfg(unix)]
mod cron;
#[cfg_attr(unix, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;
#[cfg(unix)]
mod systemd;

use dimout_model::{Failure, Result};
use dimout_survey::Present;
use native::Means;
pub use native::{MISSED_RUNS, launch, user};
use serde::{Deserialize, Serialize};

use crate::config::Config;

/// The tag under which a brownout keeps things aside.
pub const BROWNOUT: &str = "paused";

/// A job that is to be paused or resumed. It is journalled, so it holds no secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Switch {
    pub job: String,
    on: bool,
    means: Means,
}

pub fn switch(config: &Config, job: &Present, on: bool) -> Result<Switch> {
    Ok(Switch { job: job.job.definition.name.clone(), on, means: Means::of(config, job, on)? })
}

impl Switch {
    /// Looks at the job just before the change is journalled. False: it is so already.
    /// With a tag, what the undo needs may be kept aside under that name.
    pub fn settle(&mut self, tag: Option<String>) -> Result<bool> {
        self.means.settle(self.on, tag)
    }

    pub fn apply(&self) -> Result<()> {
        self.means.apply()
    }

    /// Can be repeated, and is right whether all, some or none of the change was made.
    pub fn undo(&self) -> Result<()> {
        self.means.undo()
    }

    /// The change is to stay: removes what was kept aside.
    pub fn forget(&self) {
        self.means.forget();
    }

    pub fn by_hand(&self) -> String {
        self.means.by_hand(&self.job, self.on)
    }

    pub fn in_words(&self) -> String {
        format!("{} is {}", self.job, if self.on { "enabled" } else { "paused" })
    }
}

fn not_built_in(job: &Present, what: &str) -> Failure {
    Failure::refused(format!("{} in {} cannot be {what} by dimout itself", job.job.definition.name, job.origin))
        .hint("name one of the host's own actions in its place")
}

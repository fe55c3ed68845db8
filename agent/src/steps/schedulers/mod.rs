//! All that depends on a job's scheduler: how the job is paused and resumed, and how it is run.
//! A scheduler is a file here, and an arm of each `match`.

mod at;
mod cron;
mod systemd;

use std::path::Path;

use dimout_model::{Failure, Result};
use dimout_survey::Present;
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use super::launch::{Launch, User};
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

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Means {
    Cron(cron::Line),
    Systemd(systemd::Timer),
    At(at::Queued),
}

pub fn switch(config: &Config, job: &Present, on: bool) -> Result<Switch> {
    let definition = &job.job.definition;
    let means = match &*definition.scheduler {
        "cron" if definition.line > 0 => Means::Cron(cron::Line::of(config, job, on)?),
        "systemd" => Means::Systemd(systemd::Timer::of(config, job, on)?),
        "at" => Means::At(at::Queued::of(config, job, on)?),
        _ => return Err(not_built_in(job, "paused or resumed")),
    };
    Ok(Switch { job: definition.name.clone(), on, means })
}

/// As its user, in its scheduler's environment.
pub fn launch(config: &Config, job: &Present) -> Result<Launch> {
    match &*job.job.definition.scheduler {
        "cron" | "anacron" => Ok(cron::launch(config, job, runner(config, job)?)),
        "systemd" => systemd::launch(config, job, runner(config, job)?),
        "at" => Ok(at::launch(job, runner(config, job)?)),
        _ => Err(not_built_in(job, "run")),
    }
}

impl Switch {
    /// Looks at the job just before the change is journalled. False: it is so already.
    /// With a tag, what the undo needs may be kept aside under that name.
    pub fn settle(&mut self, tag: Option<String>) -> Result<bool> {
        match &mut self.means {
            Means::Cron(line) => line.settle(self.on, tag),
            Means::Systemd(timer) => timer.settle(tag),
            Means::At(queued) => queued.settle(),
        }
    }

    pub fn apply(&self) -> Result<()> {
        match &self.means {
            Means::Cron(line) => line.apply(),
            Means::Systemd(timer) => timer.apply(),
            Means::At(queued) => queued.apply(),
        }
    }

    /// Can be repeated, and is right whether all, some or none of the change was made.
    pub fn undo(&self) -> Result<()> {
        match &self.means {
            Means::Cron(line) => line.undo(),
            Means::Systemd(timer) => timer.undo(),
            Means::At(queued) => queued.undo(),
        }
    }

    /// The change is to stay: removes what was kept aside.
    pub fn forget(&self) {
        match &self.means {
            Means::Cron(line) => line.forget(),
            Means::Systemd(timer) => timer.forget(),
            Means::At(_) => {}
        }
    }

    pub fn by_hand(&self) -> String {
        let place = match &self.means {
            Means::Cron(line) => line.place(),
            Means::Systemd(timer) => return timer.by_hand(),
            Means::At(queued) => return queued.by_hand(),
        };
        format!("# {} {} in {place}", if self.on { "pause" } else { "resume" }, self.job)
    }

    pub fn in_words(&self) -> String {
        format!("{} is {}", self.job, if self.on { "enabled" } else { "paused" })
    }
}

fn not_built_in(job: &Present, what: &str) -> Failure {
    Failure::refused(format!("{} in {} cannot be {what} by dimout itself", job.job.definition.name, job.origin))
        .hint("name one of the host's own actions in its place")
}

/// The job's user, if the agent can become it.
pub fn user(config: &Config, job: &Present) -> Result<User> {
    let (name, root) = (&job.job.definition.user, config.root.clone());
    let in_files = |it: &dimout_survey::Account| (it.uid, it.groups.clone(), it.home.clone().into());
    let in_directory = || {
        let user = nix::unistd::User::from_name(name).ok().flatten().filter(|_| root == Path::new("/"))?;
        let groups = nix::unistd::getgrouplist(&std::ffi::CString::new(&**name).ok()?, user.gid).ok()?;
        Some((user.uid.as_raw(), groups.into_iter().chain([user.gid]).map(u32::from).collect(), user.dir))
    };
    let (uid, groups, home) = job.account.as_deref().map(in_files).or_else(in_directory).ok_or_else(|| {
        Failure::not_found(format!("the job's user, {name}, is no longer on the host")).hint("make that account again")
    })?;
    if !geteuid().is_root() && geteuid().as_raw() != uid {
        return Err(Failure::refused(format!("the agent is not root, and cannot act as {name}"))
            .hint("run the agent as root, or name an action in its place"));
    }
    Ok(User { uid, groups, home, root })
}

/// A job's paths are its host's, so it must never run outside that host's `root`.
fn runner(config: &Config, job: &Present) -> Result<User> {
    let is_whole = geteuid().is_root() && config.local(Path::new("/bin/sh")).symlink_metadata().is_ok();
    if config.root != Path::new("/") && !is_whole {
        return Err(Failure::refused(format!("a job cannot be run within {}", config.root.display()))
            .hint("run the agent as root on the host itself, or name an action in its place"));
    }
    user(config, job)
}

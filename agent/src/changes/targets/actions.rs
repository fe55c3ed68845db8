//! Any other change, through two of the host's own executables: one begins it and one undoes it.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use dimout_model::{Failure, Millis, Result, duration};
use dimout_proto::changes::{Actions, Target};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use serde::{Deserialize, Serialize};

use super::{Change, LONGEST_STEP, Plan, Reversible, Scene, quoted};
use crate::changes::hold::Wish;
use crate::changes::{allow, guard, now};
use crate::config::Config;

#[derive(Serialize, Deserialize)]
pub struct Pair {
    begin: PathBuf,
    undo: PathBuf,
    subject: String,
    deny: String,
}

pub fn plan(config: &Config, actions: &Actions, target: &Target) -> Result<Plan> {
    let allow = allow::of(config)?;
    if !actions.subject.is_empty() {
        if actions.subject.split('/').any(|part| part == "..") {
            return Err(allow::not_covered("brownout", &actions.subject));
        }
        allow::require("brownout", &allow.brownout, &actions.subject)?;
    }
    let find = |name| find(config, name);
    let deny = [("reads", target.reads), ("writes", target.writes)].map(|(word, denied)| denied.then_some(word));
    let deny = deny.into_iter().flatten().collect::<Vec<_>>().join(",");
    let pair =
        Pair { begin: find(&actions.begin)?, undo: find(&actions.undo)?, subject: actions.subject.clone(), deny };
    let line = |action| {
        format!("DIMOUT_TARGET={} DIMOUT_DENY={} {}", shell_words::quote(&pair.subject), pair.deny, quoted(action))
    };
    let (steps, undo) = (vec![line(&pair.begin)], vec![line(&pair.undo)]);
    let touches =
        vec![if pair.subject.is_empty() { format!("action:{}", actions.begin) } else { pair.subject.clone() }];
    Ok(Plan::new("actions", Change::Actions(pair), touches, steps, undo)
        .limits(["dimout knows only that the actions exit with 0, not what they do or whom they refuse."]))
}

/// One of the executables that the host's `[allow]` offers.
pub fn find(config: &Config, name: &str) -> Result<PathBuf> {
    let folder = allow::of(config)?.actions.as_ref();
    let folder = folder.ok_or_else(|| allow::not_covered("actions", "a folder of actions"))?;
    let folder = fs_err::canonicalize(folder).or_else(|_| fs_err::canonicalize(config.local(folder)))?;
    if name.is_empty() || name.starts_with('.') || name.contains('/') {
        return Err(Failure::invalid(format!("\"{name}\" is not the name of an action")));
    }
    let others =
        || fs_err::read_dir(&folder).into_iter().flatten().flatten().flat_map(|it| it.file_name().into_string());
    trusted(&folder.join(name)).map(|()| folder.join(name)).map_err(|why| {
        match crate::config::nearest(name, others()) {
            Some(near) if why.hint.is_none() => why.hint(format!("did you mean {near}?")),
            _ if why.hint.is_none() => why.hint("put an executable of that name there"),
            _ => why,
        }
    })
}

/// An action runs with the agent's rights, so nobody with fewer may be able to change it.
pub fn trusted(action: &Path) -> Result<()> {
    let file =
        fs_err::metadata(action).map_err(|_| Failure::not_found(format!("there is no action {}", action.display())))?;
    let folder = fs_err::metadata(action.parent().unwrap_or(action))?;
    let is_safe =
        |found: &std::fs::Metadata| found.mode() & 0o022 == 0 && [0, geteuid().as_raw()].contains(&found.uid());
    if !(file.is_file() && file.mode() & 0o100 != 0 && is_safe(&file) && is_safe(&folder)) {
        return Err(Failure::refused(format!("{} is not an executable that only root can change", action.display()))
            .hint("give it and its folder to root, with mode 755"));
    }
    Ok(())
}

fn start_time(pid: i32) -> Option<u64> {
    procfs::process::Process::new(pid).and_then(|process| process.stat()).ok().map(|stat| stat.starttime)
}

impl Pair {
    /// What it prints may hold secrets, so that stays in the hold's folder.
    fn run(&self, action: &Path, scene: &Scene, give_up: impl Fn() -> bool) -> Result<()> {
        trusted(action)?;
        let output = || {
            std::fs::File::options().append(true).open(scene.folder.join("output")).map_or(Stdio::null(), Stdio::from)
        };
        let mut command = Command::new(action);
        command.env("DIMOUT_TARGET", &self.subject).env("DIMOUT_DENY", &self.deny).env("DIMOUT_HOLD", &scene.folder);
        command.stdin(Stdio::null()).stdout(output()).stderr(output());
        let mut child = command.process_group(0).spawn()?;
        let group = child.id() as i32;
        let started = now(&scene.clock).boot;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if give_up() || now(&scene.clock).boot - started > LONGEST_STEP {
                _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
                child.wait()?;
                let took = duration::words(now(&scene.clock).boot - started);
                return Err(Failure::unavailable(format!("{} was stopped after {took}", action.display())));
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        status
            .success()
            .then_some(())
            .ok_or_else(|| Failure::unavailable(format!("{} failed ({status})", action.display())))
    }
}

/// Where a guard says, before it runs an action, that it leads the session in which that runs.
const RUNNING: &str = "running";

pub fn note_running(folder: &Path) -> Result<()> {
    let (boot, guard) = (procfs::sys::kernel::random::boot_id().unwrap_or_default(), std::process::id() as i32);
    Ok(fs_err::write(folder.join(RUNNING), serde_json::json!((boot, guard, start_time(guard))).to_string())?)
}

/// Kills what a guard that died had started `since` then, on the boot clock, lest it finish after the undo.
pub fn end_orphans(folder: &Path, since: Millis) {
    let text = std::fs::read_to_string(folder.join(RUNNING)).unwrap_or_default();
    let Ok((boot, session, started)) = serde_json::from_str::<(String, i32, Option<u64>)>(&text) else { return };
    // A session's number is not given out again while it has members, and its leader is dead.
    let is_another = start_time(session).is_some_and(|time| Some(time) != started);
    if session == std::process::id() as i32 || is_another || procfs::sys::kernel::random::boot_id().ok() != Some(boot) {
        return;
    }
    for stat in
        procfs::process::all_processes().into_iter().flatten().flatten().filter_map(|process| process.stat().ok())
    {
        if stat.session == session && ((stat.starttime + 1) * 1000 / procfs::ticks_per_second()) as Millis >= since {
            _ = killpg(Pid::from_raw(stat.pgrp), Signal::SIGKILL);
        }
    }
}

impl Reversible for Pair {
    fn check(&self, scene: &mut Scene) -> Result<()> {
        fs_err::write(scene.folder.join("output"), "")?;
        trusted(&self.begin).and(trusted(&self.undo))
    }

    fn apply(&self, scene: &mut Scene) -> Result<()> {
        note_running(&scene.folder)?;
        let give_up =
            || guard::wish().is_some_and(|wish| wish != Wish::Keep) || now(&scene.clock).has_reached(scene.deadline);
        let outcome = self.run(&self.begin, scene, give_up);
        outcome.and(fs_err::remove_file(scene.folder.join(RUNNING)).map_err(Into::into))
    }

    fn undo(&self, scene: &mut Scene) -> Result<()> {
        end_orphans(&scene.folder, 0);
        self.run(&self.undo, scene, || false)
    }
}

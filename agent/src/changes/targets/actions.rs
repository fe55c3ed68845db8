//! Any other change, through two of the host's own executables: one begins it and one undoes it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use dimout_model::{Failure, Result, duration};
use dimout_os::only_admins_change;
use dimout_proto::changes::{Actions, Target};
use serde::{Deserialize, Serialize};

use super::{Change, LONGEST_STEP, Plan, Reversible, Scene};
use crate::changes::hold::Wish;
use crate::changes::{allow, guard, now};
use crate::config::Config;
use crate::os::programs::{self, Group, end_orphans, note_idle, note_running};
use crate::os::shell;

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
        if actions.subject.split(['/', '\\']).any(|part| part == "..") {
            return Err(allow::not_covered("brownout", &actions.subject));
        }
        allow::require("brownout", &allow.brownout, &actions.subject)?;
    }
    let find = |name| find(config, name);
    let deny = [("reads", target.reads), ("writes", target.writes)].map(|(word, denied)| denied.then_some(word));
    let deny = deny.into_iter().flatten().collect::<Vec<_>>().join(",");
    let pair =
        Pair { begin: find(&actions.begin)?, undo: find(&actions.undo)?, subject: actions.subject.clone(), deny };
    let line = |action| shell::run(action, &[("DIMOUT_TARGET", &pair.subject), ("DIMOUT_DENY", &pair.deny)]);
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
    let folder = dimout_os::plain(folder);
    if name.starts_with('.') || Path::new(name).file_name() != Some(name.as_ref()) {
        return Err(Failure::invalid(format!("\"{name}\" is not the name of an action")));
    }
    let others =
        || fs_err::read_dir(&folder).into_iter().flatten().flatten().flat_map(|it| it.file_name().into_string());
    let action = programs::named(&folder, name);
    trusted(&action).map(|()| action).map_err(|why| match crate::config::nearest(name, others()) {
        Some(near) if why.hint.is_none() => why.hint(format!("did you mean {near}?")),
        _ if why.hint.is_none() => why.hint("put an executable of that name there"),
        _ => why,
    })
}

/// An action runs with the agent's rights, so nobody with fewer may be able to change it.
pub fn trusted(action: &Path) -> Result<()> {
    let file =
        fs_err::metadata(action).map_err(|_| Failure::not_found(format!("there is no action {}", action.display())))?;
    let is_safe = only_admins_change(action)? && only_admins_change(action.parent().unwrap_or(action))?;
    if !(file.is_file() && programs::is_executable(action, &file) && is_safe) {
        let [who, hint] = programs::TRUSTED;
        return Err(Failure::refused(format!("{} is not an executable that only {who} can change", action.display()))
            .hint(hint));
    }
    Ok(())
}

impl Pair {
    /// What it prints may hold secrets, so that stays in the hold's folder.
    fn run(&self, action: &Path, scene: &Scene, give_up: impl Fn() -> bool) -> Result<()> {
        trusted(action)?;
        let output = || {
            std::fs::File::options().append(true).open(scene.folder.join("output")).map_or(Stdio::null(), Stdio::from)
        };
        let mut command = programs::command(action);
        command.env("DIMOUT_TARGET", &self.subject).env("DIMOUT_DENY", &self.deny).env("DIMOUT_HOLD", &scene.folder);
        command.stdin(Stdio::null()).stdout(output()).stderr(output());
        Group::prepare(&mut command);
        let mut child = command.spawn()?;
        let group = Group::of(child.id())?;
        let started = now(&scene.clock).boot;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if give_up() || now(&scene.clock).boot - started > LONGEST_STEP {
                group.kill();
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
        outcome.and(note_idle(&scene.folder))
    }

    fn undo(&self, scene: &mut Scene) -> Result<()> {
        end_orphans(&scene.folder, 0);
        self.run(&self.undo, scene, || false)
    }
}

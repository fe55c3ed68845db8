//! Holding a file open, or mapped, is a read that raises no event for as long as it lasts.

use std::collections::{HashMap, HashSet};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use nix::sys::stat::{Mode, fstat};

use super::seen::{Act, Sighting};
use super::shares::Watched;
use super::{Files, lock};
use crate::os::handles::Handle;
use crate::os::mounts::Mounts;
use crate::os::proc;
use crate::sensors::processes;

pub fn note_all(files: &Files, watched: &Watched, mounts: &Mounts) {
    let context = &files.context;
    let actor = |pid| processes::table(context).actor(pid).map(|(actor, _)| actor);
    let mut aliases = HashMap::new();
    for (pid, actor) in proc::pids().filter_map(|pid| Some((pid, actor(pid)?))) {
        let namespace = proc::mount_namespace(pid);
        let in_share = |(link, path): (PathBuf, PathBuf)| match mounts.above(&path) {
            _ if watched.holds(&path) => Some(path),
            // A dead server would never answer.
            Some(mount) if mount.is_network() => None,
            _ => aliases.entry((namespace.clone(), path)).or_insert_with(|| alias(watched, &link)).clone(),
        };
        let held: HashSet<_> = proc::held(pid).filter_map(in_share).collect();
        for path in held.into_iter().filter(|path| path.is_file()) {
            lock(&files.seen).note(Sighting { act: Act::Read, path, actor: Some(actor.clone()) }, context.clock.now());
        }
    }
}

fn alias(watched: &Watched, link: &Path) -> Option<PathBuf> {
    let file = nix::fcntl::open(link, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).ok()?;
    watched.alias(&Handle::of(file.as_fd())?, fstat(&file).ok()?.st_dev)
}

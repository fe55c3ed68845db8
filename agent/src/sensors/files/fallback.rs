//! notify, where fanotify is not to be had. It tells that a file was used, but not by whom.

use std::path::Path;
use std::sync::{Arc, Mutex};

use notify::event::{AccessKind, AccessMode, ModifyKind, RemoveKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::seen::{Act, Seen, Sighting};
use super::{Files, lock};
use crate::sensors::Context;
use crate::sensors::processes::Actor;

/// Watches for as long as it is kept.
pub struct Fallback(#[expect(dead_code, reason = "kept for its drop")] RecommendedWatcher);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Everything,
    /// fanotify tells of reads and writes here, but not of moves.
    Moves,
}

impl Fallback {
    pub fn watch(files: &Files, folder: &Path, need: Need) -> notify::Result<Self> {
        let mut kinds = EventKindMask::MODIFY_NAME | EventKindMask::REMOVE;
        kinds.set(EventKindMask::ACCESS_CLOSE | EventKindMask::ACCESS_CLOSE_NOWRITE, need == Need::Everything);
        let (seen, context): (Arc<_>, _) = (files.seen.clone(), files.context.clone());
        let config = notify::Config::default().with_event_kinds(kinds).with_follow_symlinks(false);
        let mut watcher = RecommendedWatcher::new(move |event| take_in(event, need, &seen, &context), config)?;
        watcher.watch(folder, RecursiveMode::Recursive)?;
        Ok(Self(watcher))
    }
}

fn take_in(event: notify::Result<Event>, need: Need, seen: &Mutex<Seen>, context: &Context) {
    let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
        lock(seen).lost = Some("notify's queue overflowed, or it ran out of watches");
        return;
    };
    let acts: &[Act] = match event.kind {
        EventKind::Access(AccessKind::Close(AccessMode::Read)) => &[Act::Read],
        EventKind::Access(AccessKind::Close(AccessMode::Write)) => &[Act::Write],
        EventKind::Modify(ModifyKind::Name(RenameMode::From)) => &[Act::Read, Act::Remove],
        EventKind::Modify(ModifyKind::Name(RenameMode::To)) if need == Need::Everything => &[Act::Arrive],
        EventKind::Remove(RemoveKind::File) => &[Act::Remove],
        _ => return,
    };
    let is_own = |path| matches!(acts, [Act::Read]) && context.shared.own_reads.claim(path);
    for path in event.paths.iter().filter(|path| !path.is_dir() && !is_own(path)) {
        for &act in acts {
            lock(seen).note(Sighting { act, path: path.clone(), actor: Some(Actor::default()) }, context.clock.now());
        }
    }
}

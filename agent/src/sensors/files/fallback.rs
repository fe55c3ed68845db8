//! notify, for what fanotify cannot tell. It says that a file was used or moved, but not by whom.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind, RemoveKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::seen::{Act, Seen, Sighting};
use super::tree::Tree;
use super::{Files, lock};
use crate::sensors::Context;
use crate::sensors::processes::Actor;

/// Watches for as long as it is kept.
pub struct Fallback {
    _watcher: RecommendedWatcher,
    watch: Arc<Watch>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Everything,
    /// fanotify tells of reads and writes here, but not of moves or of new folders.
    Moves,
}

struct Watch {
    top: PathBuf,
    inode: u64,
    need: Need,
    tree: Tree,
    /// Some folders may be unwatched by now.
    is_broken: AtomicBool,
    seen: Arc<Mutex<Seen>>,
    context: Context,
}

impl Fallback {
    pub fn watch(files: &Files, folder: &Path, need: Need) -> notify::Result<Self> {
        let mut kinds = EventKindMask::MODIFY_NAME | EventKindMask::REMOVE;
        kinds.set(EventKindMask::ACCESS_CLOSE | EventKindMask::ACCESS_CLOSE_NOWRITE, need == Need::Everything);
        kinds.set(EventKindMask::CREATE, need == Need::Moves);
        let (seen, context, (tree, is_broken)) = (files.seen.clone(), files.context.clone(), Default::default());
        let (top, inode) = (folder.to_owned(), folder.metadata()?.ino());
        let watch = Arc::new(Watch { top, inode, need, tree, is_broken, seen, context });
        let config = notify::Config::default().with_event_kinds(kinds).with_follow_symlinks(false);
        let hearer = watch.clone();
        let mut watcher = RecommendedWatcher::new(move |event| hearer.take_in(event), config)?;
        watcher.watch(folder, RecursiveMode::Recursive)?;
        Ok(Self { _watcher: watcher, watch })
    }

    pub fn tree(&self) -> &Tree {
        &self.watch.tree
    }

    /// False once it has lost news, or another folder has taken the share's place.
    pub fn is_intact(&self) -> bool {
        let Watch { top, inode, is_broken, .. } = &*self.watch;
        !is_broken.load(Ordering::Relaxed) && top.metadata().is_ok_and(|top| top.ino() == *inode)
    }
}

impl Watch {
    fn take_in(&self, event: notify::Result<Event>) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            self.is_broken.store(true, Ordering::Relaxed);
            lock(&self.seen).lost = Some("notify's queue overflowed, or it ran out of watches");
            return;
        };
        for path in &event.paths {
            let acts = self.acts(event.kind, path);
            if acts.is_empty() || path.is_dir() || acts == [Act::Read] && self.context.shared.own_reads.claim(path) {
                continue;
            }
            for &act in acts {
                // Where fanotify has named the writer, an arrival tells only that the file is there.
                let actor = (act != Act::Arrive || self.need == Need::Everything).then(Actor::default);
                lock(&self.seen).note(Sighting { act, path: path.clone(), actor }, self.context.clock.now());
            }
        }
    }

    /// What has happened to a file. What happens to a folder goes to the tree.
    fn acts(&self, kind: EventKind, path: &Path) -> &'static [Act] {
        const LEFT: EventKind = EventKind::Modify(ModifyKind::Name(RenameMode::From));
        const CAME: EventKind = EventKind::Modify(ModifyKind::Name(RenameMode::To));
        match kind {
            EventKind::Remove(_) | LEFT if path == self.top => self.is_broken.store(true, Ordering::Relaxed),
            EventKind::Access(AccessKind::Close(AccessMode::Read)) => return &[Act::Read],
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => return &[Act::Write],
            EventKind::Remove(RemoveKind::File) => return &[Act::Remove],
            EventKind::Remove(RemoveKind::Folder) => self.tree.deleted(path),
            EventKind::Create(CreateKind::Folder) => self.tree.came(path),
            CAME if self.need == Need::Moves && path.is_dir() => self.tree.came(path),
            CAME => return &[Act::Arrive],
            LEFT if !self.tree.left(path) => return &[Act::Read, Act::Remove],
            _ => {}
        }
        &[]
    }
}

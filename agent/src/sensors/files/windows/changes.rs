//! Writes, moves and removals in one share, through notify. It cannot tell by whom.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dimout_model::family;
use dimout_model::findings::{Access, ConsumerRef, DatasetRef, Findings, Presence};
use notify::event::{ModifyKind, RenameMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::changes::targets::rename::aside;
use crate::os::folders::hides_reads;
use crate::sensors::files::{Files, lock, noise};

/// notify tells of a backup's change to a file's attributes as it does of a write, but that leaves its time alone.
const LATELY: Duration = Duration::from_secs(600);
/// Paths between two reports.
const MOST: usize = 50_000;

pub struct Changes {
    top: PathBuf,
    heard: Arc<Mutex<Heard>>,
    _watcher: RecommendedWatcher,
}

#[derive(Default)]
struct Heard {
    paths: BTreeMap<PathBuf, Happened>,
    is_broken: bool,
}

#[derive(Clone, Copy, Default)]
struct Happened {
    came: bool,
    was_moved_away: bool,
}

impl Changes {
    pub fn watch(top: &Path) -> notify::Result<Self> {
        let heard = Arc::<Mutex<Heard>>::default();
        let shared = heard.clone();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let mut heard = lock(&shared);
            match event {
                Ok(event) if !event.need_rescan() && heard.paths.len() < MOST => {
                    let is_renamed = |mode| event.kind == EventKind::Modify(ModifyKind::Name(mode));
                    for path in &event.paths {
                        let happened = heard.paths.entry(path.clone()).or_default();
                        happened.came |= event.kind.is_create() || is_renamed(RenameMode::To);
                        happened.was_moved_away |= is_renamed(RenameMode::From);
                    }
                }
                _ => heard.is_broken = true,
            }
        })?;
        watcher.watch(top, RecursiveMode::Recursive)?;
        Ok(Self { top: top.to_owned(), heard, _watcher: watcher })
    }

    /// False once anything has been missed.
    pub fn is_whole(&self) -> bool {
        !lock(&self.heard).is_broken
    }

    pub fn report(&self, files: &Files, with_accesses: bool, findings: &mut Findings) {
        let (paths, watched) = (std::mem::take(&mut lock(&self.heard).paths), files.watched());
        let at = files.context.clock.now();
        let is_own = |path: &Path| {
            // A brownout's renames, there and back.
            path.extension().is_some_and(|it| it == "dimout")
                || paths.contains_key(&aside(path))
                || aside(path).exists()
                || files.context.state.as_ref().is_some_and(|state| path.starts_with(state))
        };
        for (path, happened) in paths.iter().filter(|(path, _)| !is_own(path) && !noise::looks_temporary(path)) {
            let file = path.symlink_metadata().ok();
            // Only a walk can tell what came or went with a folder, and whether a file was the last of its family.
            let is_plain = |file: &std::fs::Metadata| file.is_file() && hides_reads(&self.top, path, file).is_none();
            // A folder is said to change whenever a file in it does.
            let is_same_folder = |file: &std::fs::Metadata| file.is_dir() && !happened.came;
            if !file.as_ref().is_some_and(|file| is_plain(file) || is_same_folder(file)) {
                lock(&files.walks).ask_for(path, &watched);
            }
            let is_new =
                |file: &std::fs::Metadata| file.modified().is_ok_and(|at| at.elapsed().unwrap_or_default() < LATELY);
            let is_written = file.is_some_and(|file| file.is_file() && (happened.came || is_new(&file)));
            // Whoever moves a file away has taken it, and so reads it.
            let is_read = happened.was_moved_away && path.extension().is_some();
            for name in watched.names_of(path) {
                let dataset = Some(DatasetRef::file(family::of(&name)));
                findings.presence.extend(is_written.then_some(Presence { dataset, present: true, at }));
                findings.accesses.extend((with_accesses && (is_read || is_written)).then(|| Access {
                    sensor: "notify".into(),
                    dataset: Some(DatasetRef::file(name)),
                    consumer: Some(ConsumerRef::default()),
                    reads: is_read.into(),
                    writes: is_written.into(),
                    first: at,
                    last: at,
                }));
            }
        }
    }
}

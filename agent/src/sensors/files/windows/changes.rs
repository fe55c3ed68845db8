//! Writes, moves and removals in one share, through notify. It cannot tell by whom.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use dimout_model::family;
use dimout_model::findings::{Access, ConsumerRef, DatasetRef, Findings, Presence};
use notify::event::{ModifyKind, RenameMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::changes::targets::rename::aside;
use crate::os::folders::hides_reads;
use crate::sensors::files::{Files, lock, noise};

/// Paths between two reports.
const MOST: usize = 50_000;

pub struct Changes {
    top: PathBuf,
    heard: Arc<Mutex<Heard>>,
    _watcher: RecommendedWatcher,
}

#[derive(Default)]
struct Heard {
    /// Each with whether it was moved away.
    paths: BTreeMap<PathBuf, bool>,
    is_broken: bool,
}

impl Changes {
    pub fn watch(top: &Path) -> notify::Result<Self> {
        let heard = Arc::<Mutex<Heard>>::default();
        let shared = heard.clone();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let mut heard = lock(&shared);
            match event {
                Ok(event) if !event.need_rescan() && heard.paths.len() < MOST => {
                    let is_moved = event.kind == EventKind::Modify(ModifyKind::Name(RenameMode::From));
                    event.paths.into_iter().for_each(|path| *heard.paths.entry(path).or_default() |= is_moved);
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
        for (path, &is_moved) in paths.iter().filter(|(path, _)| !is_own(path) && !noise::looks_temporary(path)) {
            let file = path.symlink_metadata().ok();
            // Only a walk can tell what came or went with a folder, and whether a file was the last of its family.
            let is_plain = |file: &std::fs::Metadata| file.is_file() && hides_reads(&self.top, path, file).is_none();
            if !file.as_ref().is_some_and(is_plain) {
                lock(&files.walks).ask_for(path, &watched);
            }
            let is_written = file.is_some_and(|file| file.is_file());
            // Whoever moves a file away has taken it, and so reads it.
            let is_read = is_moved && path.extension().is_some();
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

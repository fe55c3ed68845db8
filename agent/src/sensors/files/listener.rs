//! Turns fanotify's events into sightings: one read or write for each time that a file is opened.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use nix::sys::stat::FileStat;

use super::counted::{self, Counted};
use super::moves::{self, Writers};
use super::seen::{Act, Sighting};
use super::shares::Watched;
use super::{Files, lock};
use crate::os::fanotify::{Event, Mask, Moves, Uses};
use crate::os::handles::Handle;
use crate::os::{self, folders};
use crate::sensors::processes;

/// Events gather for this long, so that the kernel merges them and an open need not wake the listener.
const PAUSE: Duration = Duration::from_millis(5);
/// What is remembered of open and hushed files is dropped after this long, or at this many.
const MEMORY: (Duration, usize) = (Duration::from_secs(60), 4096);

pub const OVERFLOW: &str = "the kernel's queue of file events overflowed";
const NOT_HANDED_OVER: &str = "the kernel could not hand over a file event";

pub struct Listener<'a> {
    files: &'a Files,
    pub uses: Uses,
    /// Marks on single folders, for what comes through other mounts where `uses` can mark only one.
    pub in_folders: Uses,
    pub moves: Option<Moves>,
    /// Held while draining, so that a drain ends with all earlier events noted.
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// By process, device and inode: what has been counted of a file that is still open.
    counted: HashMap<(u32, u64, u64), Counted>,
    hushed: usize,
    /// Folders that were opened as canaries, and not yet heard of.
    canaries: Vec<PathBuf>,
    writers: Writers,
}

struct Use {
    mask: Mask,
    pid: u32,
    file: OwnedFd,
    status: FileStat,
    path: PathBuf,
    in_share: bool,
}

impl<'a> Listener<'a> {
    pub fn open(files: &'a Files) -> io::Result<Self> {
        Ok(Self {
            files,
            uses: Uses::open()?,
            in_folders: Uses::open()?,
            moves: Moves::open().ok(),
            memory: Mutex::default(),
        })
    }

    pub fn keep_listening(&self) {
        os::set_niceness(-10);
        let mut since = Instant::now();
        while !self.files.is_over() {
            let groups = [Some(self.uses.as_fd()), Some(self.in_folders.as_fd()), self.moves.as_ref().map(AsFd::as_fd)];
            os::wait_for_any(groups.into_iter().flatten(), Duration::from_millis(500));
            std::thread::sleep(PAUSE);
            self.files.context.rest();
            let mut memory = lock(&self.memory);
            self.drain(&mut memory, || self.files.context.must_rest());
            if since.elapsed() > MEMORY.0 || memory.counted.len().max(memory.writers.len()) > MEMORY.1 {
                self.uses.unhush_all();
                (*memory, since) = (Memory::default(), Instant::now());
            }
        }
    }

    /// Opens and closes each folder, and returns those of which nothing was heard.
    pub fn silent_among(&self, folders: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut memory = lock(&self.memory);
        // A hushed file may by now lie in a share.
        self.uses.unhush_all();
        self.drain(&mut memory, || false);
        folders.iter().for_each(|folder| _ = folders::open(folder));
        memory.canaries = folders;
        self.drain(&mut memory, || false);
        std::mem::take(&mut memory.canaries)
    }

    fn drain(&self, memory: &mut Memory, is_enough: impl Fn() -> bool) {
        let watched = self.files.watched();
        // Read first and taken in last, so that all that was written before a move is known.
        let batches = std::iter::from_fn(|| self.moves.as_ref()?.read().ok().filter(|moves| !moves.is_empty()));
        let moves: Vec<_> = batches.take(400).flatten().collect();
        for (group, is_by_folder) in [(&self.uses, false), (&self.in_folders, true)] {
            // Several times what the queue holds, so that it ends under a steady storm too.
            for _ in (0..400).take_while(|_| !is_enough()) {
                let (events, is_whole) = group.read();
                if !is_whole {
                    lock(&self.files.seen).lost = Some(NOT_HANDED_OVER);
                } else if events.is_empty() {
                    break;
                }
                let uses = events.into_iter().filter_map(|event| self.locate(event, is_by_folder, &watched, memory));
                self.take_in(uses.collect(), memory);
            }
        }
        if !moves.is_empty() {
            moves::take_in(self.files, &watched, &memory.writers, moves);
        }
    }

    fn take_in(&self, mut uses: Vec<Use>, memory: &mut Memory) {
        if uses.is_empty() {
            return;
        }
        let mut table = processes::table(&self.files.context);
        table.catch_up();
        let actor_of = |it: &mut Use| {
            let name = || it.path.file_name().unwrap_or_default().to_string_lossy();
            if it.mask.contains(Mask::FAN_OPEN_EXEC) {
                table.executed(it.pid, &name());
            }
            let actor = table.actor(it.pid);
            // With no news of execs, a process that bears the name of an executable file is taken to run it.
            let may_be_run = !self.uses.tells_of_execs() && it.status.st_mode & 0o111 != 0;
            if may_be_run && actor.as_ref().is_some_and(|(actor, _)| *actor.program == name()) {
                it.mask |= Mask::FAN_OPEN_EXEC;
            }
            actor
        };
        let actors: Vec<_> = uses.iter_mut().map(actor_of).collect();
        drop(table);
        let now = LazyCell::new(|| self.files.context.clock.now());
        let mut seen = lock(&self.files.seen);
        for (Use { mask, pid, file, status, path, in_share }, actor) in uses.into_iter().zip(actors) {
            let ((actor, parent), device, inode) = (actor.unzip(), status.st_dev, status.st_ino);
            let is_closed = mask.intersects(Mask::FAN_CLOSE);
            if !in_share && actor.as_ref().is_none_or(|actor| actor.launch.is_none()) {
                if !is_closed && memory.hushed < MEMORY.1 {
                    self.uses.hush(file.as_fd());
                    memory.hushed += 1;
                }
                continue;
            }
            // In `cat < file` the shell closes what its child has read: that is one read, and cat's.
            let keys = [pid, parent.unwrap_or(0)].map(|pid| (pid, device, inode));
            let before = memory.counted.get(&keys[0]).copied().unwrap_or_default();
            let after = before.after(mask, || counted::was_read_lately(&status));
            for key in keys {
                if is_closed {
                    memory.counted.remove(&key)
                } else {
                    memory.counted.insert(key, after)
                };
            }
            let acts = [
                (Act::Execute, mask.contains(Mask::FAN_OPEN_EXEC)),
                (Act::Write, after.written && !before.written),
                (Act::Read, after.read && !before.read),
            ];
            if let Some(actor) = actor.as_ref().filter(|_| after.written) {
                memory.writers.note((device, inode), pid, actor);
            }
            for (act, _) in acts.into_iter().filter(|(_, happened)| *happened) {
                seen.note(Sighting { act, path: path.clone(), actor: actor.clone() }, *now);
            }
        }
    }

    /// The regular file that an event is about, if it lies in a share or under root.
    fn locate(&self, event: Event, is_by_folder: bool, watched: &Watched, memory: &mut Memory) -> Option<Use> {
        let Event { mask, pid, file: Some(file) } = event else {
            lock(&self.files.seen).lost = Some(OVERFLOW);
            return None;
        };
        if pid == std::process::id() {
            if !memory.canaries.is_empty() {
                let path = os::path_of(file.as_raw_fd())?;
                memory.canaries.retain(|canary| *canary != path);
            }
            return None;
        }
        let handle = LazyCell::new(|| Handle::of(file.as_fd()));
        // What comes through a marked mount has been heard of already.
        if is_by_folder && handle.as_ref().is_some_and(|(_, mount)| watched.anchors.iter().any(|it| it.mount == *mount))
        {
            return None;
        }
        let status = nix::sys::stat::fstat(&file).ok().filter(|it| it.st_mode & libc::S_IFMT == libc::S_IFREG)?;
        let mut path = os::path_of(file.as_raw_fd())?;
        if let Some(before) = path.as_os_str().as_bytes().strip_suffix(b" (deleted)").filter(|_| !path.exists()) {
            path = OsStr::from_bytes(before).into();
        }
        let mut in_share = watched.holds(&path);
        if !in_share && let Some(alias) = handle.as_ref().and_then(|it| watched.alias(it, status.st_dev)) {
            (path, in_share) = (alias, true);
        }
        let matters = in_share || !is_by_folder && path.starts_with(&self.files.context.config.root);
        matters.then_some(Use { mask, pid, file, status, path, in_share })
    }
}

//! Answers the kernel's question "may this file be opened?" for a denied set of files.
//!
//! Every opener waits for the answer, so the answering thread touches only `/proc`, and keeps
//! putting off a timer with which the kernel kills the guard should it fall silent.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use dimout_model::{Clock, Failure, Millis, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::fanotify::{
    EventFFlags, Fanotify, FanotifyEvent, FanotifyResponse, InitFlags, MarkFlags, MaskFlags, Response,
};
use nix::sys::signal::{SigEvent, SigevNotify, Signal};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};

use super::deny::Deny;
use super::opener::{self, Opener};
use crate::changes::refusals::{self, Refused};

const LONGEST_SILENCE: Duration = Duration::from_secs(3);
/// Of the file of refusals.
const MOST_BYTES: u64 = 64 << 20;

/// Why no file can be denied on this host, if none can.
pub fn obstacle() -> Option<&'static str> {
    // A kernel without permission events still gives a group. Taking away a mark that is not there asks it harmlessly.
    let (flags, mask) = (MarkFlags::FAN_MARK_REMOVE, MaskFlags::FAN_OPEN_PERM);
    match group().and_then(|(group, _)| group.mark(flags, mask, nix::fcntl::AT_FDCWD, Some("/"))) {
        Ok(()) | Err(Errno::ENOENT) => None,
        Err(Errno::EINVAL | Errno::ENOSYS) => Some("this kernel lacks fanotify's permission events"),
        Err(_) => Some("the agent cannot use fanotify's permission events (it needs root)"),
    }
}

/// A group, and whether its events name threads rather than processes.
fn group() -> nix::Result<(Fanotify, bool)> {
    let flags = InitFlags::FAN_CLASS_CONTENT | InitFlags::FAN_CLOEXEC | InitFlags::FAN_NONBLOCK;
    let flags = flags | InitFlags::FAN_UNLIMITED_QUEUE | InitFlags::FAN_UNLIMITED_MARKS;
    // Without O_NONBLOCK the kernel's own open would wait on a named pipe or a lease.
    let opened = EventFFlags::O_RDONLY | EventFFlags::O_CLOEXEC | EventFFlags::O_LARGEFILE | EventFFlags::O_NONBLOCK;
    let by_thread = Fanotify::init(flags | InitFlags::FAN_REPORT_TID, opened).map(|group| (group, true));
    by_thread.or_else(|_| Ok((Fanotify::init(flags, opened)?, false)))
}

/// With the time of birth, since a deleted file's inode is soon another's.
type Identity = (u64, u64, Option<SystemTime>);

fn identity(file: Metadata) -> Identity {
    (file.dev(), file.ino(), file.created().ok())
}

struct Shared {
    deny: Deny,
    /// There must be only one. A waiting opener pins every group that marks its file, so a dying
    /// process with two can wait for ever on the first, while the opener waits on the second.
    group: Fanotify,
    /// The set's files at the last look, by which a hard link to one is known.
    files: Mutex<HashSet<Identity>>,
    by_thread: bool,
    over: AtomicBool,
    probing: AtomicBool,
    unjudged: AtomicU64,
    refused: Mutex<HashMap<(Opener, PathBuf, bool), u64>>,
}

pub struct Listener {
    shared: Arc<Shared>,
    log: fs_err::File,
    lost_some: bool,
}

impl Listener {
    /// `deadline` is on the boot clock.
    pub fn start(deny: Deny, folder: &Path, deadline: Millis) -> Result<Self> {
        let failed = |error: Errno| Failure::unavailable(format!("fanotify: {error}"));
        let log = fs_err::OpenOptions::new().append(true).create(true).open(folder.join(refusals::FILE))?;
        let (group, by_thread) = group().map_err(failed)?;
        let (files, over, probing, unjudged, refused) = Default::default();
        let shared = Arc::new(Shared { deny, group, files, by_thread, over, probing, unjudged, refused });
        let (answerer, marker) = (shared.clone(), shared.clone());
        std::thread::Builder::new().spawn(move || {
            _ = std::panic::catch_unwind(|| answerer.answer_all(deadline));
            // With nobody to answer, only the guard's end frees the openers.
            std::process::abort()
        })?;
        let listener = Self { shared, log, lost_some: false };
        listener.shared.mark().map_err(failed)?;
        std::thread::Builder::new().spawn(move || {
            while !marker.over.load(SeqCst) {
                let started = Instant::now();
                _ = marker.mark();
                std::thread::sleep((started.elapsed() * 20).max(Duration::from_millis(100)));
            }
        })?;
        Ok(listener)
    }

    pub fn refuses(&self, file: &Path) -> bool {
        self.shared.probing.store(true, SeqCst);
        let opened = std::fs::OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(file);
        self.shared.probing.store(false, SeqCst);
        opened.is_err_and(|error| error.raw_os_error() == Some(libc::EPERM) || error.kind() == io::ErrorKind::NotFound)
    }

    /// Adds those refused since the last call to the file from which the agent reports them.
    pub fn write_down(&mut self) {
        let refused = std::mem::take(&mut *self.shared.refused.lock().expect("a panic ends the guard"));
        for ((opener, path, write), count) in refused {
            let path = path.into_os_string().into_encoded_bytes();
            let line = serde_json::json!(Refused { opener, path, write, count, at: Clock::from_env().now() });
            let end = self.log.metadata().map_or(MOST_BYTES, |log| log.len());
            if end >= MOST_BYTES || self.log.write_all(format!("{line}\n").as_bytes()).is_err() {
                self.lost_some = true;
                _ = self.log.set_len(end);
            }
        }
    }

    /// Lets everybody through, and says what it missed.
    pub fn stop(mut self) -> impl Iterator<Item = String> {
        self.shared.over.store(true, SeqCst);
        self.write_down();
        let unjudged = self.shared.unjudged.load(SeqCst);
        let unjudged = (unjudged > 0)
            .then(|| format!("{unjudged} opens were let through, as reads and writes could not be told apart"));
        unjudged
            .into_iter()
            .chain(self.lost_some.then(|| "some refusals could not be written down, for want of room".into()))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.shared.over.store(true, SeqCst);
    }
}

impl Shared {
    fn mark(&self) -> nix::Result<()> {
        let flags = MarkFlags::FAN_MARK_ADD | MarkFlags::FAN_MARK_DONT_FOLLOW;
        // Somebody may have put a link in the place of a folder above.
        if self.deny.set.base.canonicalize().ok().as_ref() != Some(&self.deny.set.base) {
            return Err(Errno::ENOENT);
        }
        let mut files = HashSet::new();
        for entry in self.deny.set.walk() {
            // Marks on the files catch hard links; marks on their folders catch files that are new.
            let beneath = if entry.file_type().is_dir() { MaskFlags::FAN_EVENT_ON_CHILD } else { MaskFlags::empty() };
            match self.group.mark(flags, MaskFlags::FAN_OPEN_PERM | beneath, nix::fcntl::AT_FDCWD, Some(entry.path())) {
                Ok(()) => files.extend(entry.metadata().map(identity)),
                Err(Errno::ENOENT) => {}
                Err(error) => return Err(error),
            }
        }
        *self.files.lock().expect("a panic ends the guard") = files;
        Ok(())
    }

    fn answer_all(&self, deadline: Millis) -> nix::Result<()> {
        let kill = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGKILL, si_value: 0 });
        let mut timer = Timer::new(nix::time::ClockId::CLOCK_MONOTONIC, kill)?;
        let mut put_off = || timer.set(Expiration::OneShot(LONGEST_SILENCE.into()), TimerSetTimeFlags::empty());
        loop {
            put_off()?;
            _ = poll(&mut [PollFd::new(self.group.as_fd(), PollFlags::POLLIN)], 200u8);
            // The deadline holds even if the rest of the guard hangs on a disk.
            let is_over = crate::changes::now(&Clock::default()).boot >= deadline;
            for event in self.group.read_events().unwrap_or_default() {
                let Some(file) = event.fd() else { continue };
                let refuse = !is_over && self.judge(&event, &format!("/proc/self/fd/{}", file.as_raw_fd()));
                let response = if refuse { Response::FAN_DENY } else { Response::FAN_ALLOW };
                _ = self.group.write_response(FanotifyResponse::new(file, response));
                put_off()?;
            }
        }
    }

    /// Whether to refuse.
    fn judge(&self, event: &FanotifyEvent, link: &str) -> bool {
        let path = std::fs::read_link(link).unwrap_or_default();
        let is_in_set = self.deny.set.contains(&path);
        let is_known = |file| self.files.lock().expect("a panic ends the guard").contains(&identity(file));
        if self.over.load(SeqCst) || !(is_in_set || std::fs::metadata(link).is_ok_and(is_known)) {
            return false;
        }
        let program = |pid: &str| std::fs::metadata(format!("/proc/{pid}/exe")).ok().map(|exe| (exe.dev(), exe.ino()));
        if program(&event.pid().to_string()) == program("self") {
            return self.probing.load(SeqCst) && event.pid() == std::process::id() as i32;
        }
        let write = opener::is_writing(event.pid(), self.by_thread);
        let refuse = match write {
            _ if self.deny.reads && self.deny.writes => true,
            Some(write) => write == self.deny.writes,
            None => {
                self.unjudged.fetch_add(1, SeqCst);
                false
            }
        };
        if refuse {
            // Under another name, through a hard link or a bind mount, it is still this set that was asked for.
            let path = if is_in_set && path.starts_with(&self.deny.set.base) { path } else { self.deny.set.name() };
            let key = (Opener::of(event.pid()), path, write == Some(true));
            *self.refused.lock().expect("a panic ends the guard").entry(key).or_default() += 1;
        }
        refuse
    }
}

//! fanotify, for notice only: which process read, wrote, moved or deleted which file.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
pub use nix::sys::fanotify::MaskFlags as Mask;
use nix::sys::fanotify::{EventFFlags, Fanotify, InitFlags, MarkFlags};

use super::handles::Handle;
use super::netlink::{bytes_at, word_at};

const QUIETLY: InitFlags = InitFlags::FAN_CLOEXEC.union(InitFlags::FAN_NONBLOCK);
const TRANSFERS: Mask = Mask::FAN_ACCESS.union(Mask::FAN_MODIFY);
/// The bytes that every event begins with.
const METADATA: usize = 24;
/// The events that are read before any is handled. Each holds a descriptor.
const BATCH: usize = 170;

/// Reads, writes and closes. An open does not say whether it is to read or to write, so it is not asked for.
pub struct Uses {
    group: Fanotify,
    /// A mark has been taken that tells of programs as they are run, as from Linux 5.0.
    tells_of_execs: AtomicBool,
}

pub struct Event {
    pub mask: Mask,
    pub pid: u32,
    /// `None` with an overflow.
    pub file: Option<OwnedFd>,
}

/// How much of a file system a mark takes in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    FileSystem,
    /// Before Linux 4.20: bind mounts and containers are missed.
    Mount,
}

impl Uses {
    pub fn open() -> io::Result<Self> {
        let flags = EventFFlags::O_LARGEFILE | EventFFlags::O_CLOEXEC | EventFFlags::O_NONBLOCK;
        let group = Fanotify::init(QUIETLY | InitFlags::FAN_UNLIMITED_MARKS, flags)?;
        Ok(Self { group, tells_of_execs: AtomicBool::new(false) })
    }

    /// Watches the file system that holds `path`. Folders are included, since one serves as the canary.
    pub fn watch(&self, path: &Path) -> io::Result<Reach> {
        let mask = TRANSFERS | Mask::FAN_CLOSE | Mask::FAN_ONDIR;
        let mark = |reach| {
            let add = |mask| self.group.mark(MarkFlags::FAN_MARK_ADD | reach, mask, AT_FDCWD, Some(path));
            let with_execs = add(mask | Mask::FAN_OPEN_EXEC);
            with_execs.map(|()| self.tells_of_execs.store(true, Ordering::Relaxed)).or_else(|_| add(mask))
        };
        match mark(MarkFlags::FAN_MARK_FILESYSTEM) {
            Err(Errno::EINVAL) => Ok(mark(MarkFlags::FAN_MARK_MOUNT).map(|()| Reach::Mount)?),
            outcome => Ok(outcome.map(|()| Reach::FileSystem)?),
        }
    }

    /// Watches the files in one folder, through whatever mount they are used.
    pub fn watch_folder(&self, folder: &Path) -> io::Result<()> {
        let flags = MarkFlags::FAN_MARK_ADD | MarkFlags::FAN_MARK_ONLYDIR | MarkFlags::FAN_MARK_DONT_FOLLOW;
        Ok(self.group.mark(flags, TRANSFERS | Mask::FAN_CLOSE | Mask::FAN_EVENT_ON_CHILD, AT_FDCWD, Some(folder))?)
    }

    pub fn tells_of_execs(&self) -> bool {
        self.tells_of_execs.load(Ordering::Relaxed)
    }

    /// Stops the news of each read and write of one file, such as a database's. Its closes still come.
    pub fn hush(&self, file: BorrowedFd<'_>) {
        let flags =
            MarkFlags::FAN_MARK_ADD | MarkFlags::FAN_MARK_IGNORED_MASK | MarkFlags::FAN_MARK_IGNORED_SURV_MODIFY;
        _ = self.group.mark(flags, TRANSFERS, file, None::<&Path>);
    }

    /// It takes the marks of single folders too.
    pub fn unhush_all(&self) {
        // Before Linux 3.16 it must name something that exists.
        _ = self.group.mark(MarkFlags::FAN_MARK_FLUSH, Mask::empty(), AT_FDCWD, Some("/"));
    }

    /// Some of the events that wait; none if none do. False if one was lost, as its file could not be opened.
    pub fn read(&self) -> (Vec<Event>, bool) {
        let (mut events, mut bytes) = (Vec::new(), [0; METADATA]);
        // One at a time: a read that has room for several hides the loss of any but the first.
        while events.len() < BATCH {
            if let Err(error) = nix::unistd::read(&self.group, &mut bytes) {
                return (events, matches!(error, Errno::EAGAIN | Errno::EINTR));
            }
            let descriptor = word_at(&bytes, 16) as i32;
            // SAFETY: the kernel has just opened it for this event alone.
            let file = (descriptor >= 0).then(|| unsafe { OwnedFd::from_raw_fd(descriptor) });
            let mask = Mask::from_bits_truncate(u64::from_ne_bytes(bytes_at(&bytes, 8)));
            events.push(Event { mask, pid: word_at(&bytes, 20), file });
        }
        (events, true)
    }
}

/// Moves and deletions, from Linux 5.9.
pub struct Moves(Fanotify);

pub struct Move {
    pub mask: Mask,
    pub pid: u32,
    /// The low half of the file system's id, the folder and the name in it. `None` with an overflow.
    pub entry: Option<(u32, Handle, OsString)>,
}

impl Moves {
    pub fn open() -> io::Result<Self> {
        let flags = QUIETLY | InitFlags::from_bits_retain(libc::FAN_REPORT_DFID_NAME);
        Ok(Self(Fanotify::init(flags, EventFFlags::O_RDONLY)?))
    }

    pub fn watch(&self, path: &Path) -> io::Result<()> {
        let mask = Mask::FAN_MOVE | Mask::FAN_DELETE | Mask::FAN_ONDIR;
        Ok(self.0.mark(MarkFlags::FAN_MARK_ADD | MarkFlags::FAN_MARK_FILESYSTEM, mask, AT_FDCWD, Some(path))?)
    }

    /// Some of the events that wait; none if none do.
    pub fn read(&self) -> io::Result<Vec<Move>> {
        let mut buffer = [0; 8192];
        let mut rest = match nix::unistd::read(&self.0, &mut buffer) {
            Err(Errno::EAGAIN | Errno::EINTR) => return Ok(Vec::new()),
            length => &buffer[..length?],
        };
        let mut moves = Vec::new();
        // The metadata; then a record's header, the file system's id, a handle and a name.
        while let Some((event, after)) = rest.split_at_checked((word_at(rest, 0) as usize).max(METADATA)) {
            let entry = event.get(36..).and_then(Handle::parse).map(|(folder, name)| {
                let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
                (word_at(event, 28), folder, OsString::from_vec(name.to_vec()))
            });
            let mask = Mask::from_bits_truncate(u64::from_ne_bytes(bytes_at(event, 8)));
            moves.push(Move { mask, pid: word_at(event, 20), entry });
            rest = after;
        }
        Ok(moves)
    }
}

impl AsFd for Uses {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.group.as_fd()
    }
}

impl AsFd for Moves {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

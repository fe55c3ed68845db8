//! Whether a file that is open has been read, written or both.

use std::time::{Duration, SystemTime};

use nix::sys::stat::FileStat;

use crate::os::fanotify::Mask;

/// A file that is held for longer is found among those that processes hold.
const LATELY: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Default)]
pub struct Counted {
    pub read: bool,
    pub written: bool,
}

impl Counted {
    /// What an event shows of an open file. One opened to write, and only read, was not written.
    /// Reading through a mapping raises no event, so `was_read` is asked of one that is closed with none.
    pub fn after(self, mask: Mask, was_read: impl FnOnce() -> bool) -> Self {
        let read = self.read || mask.intersects(Mask::FAN_ACCESS | Mask::FAN_CLOSE_NOWRITE);
        let written = self.written || mask.contains(Mask::FAN_MODIFY);
        let closed_unread = mask.contains(Mask::FAN_CLOSE_WRITE) && (!read || mask.contains(Mask::FAN_CLOSE_NOWRITE));
        Self { read: read || closed_unread && !written && was_read(), written: written || closed_unread }
    }
}

/// By its access time, which a mapping moves.
pub fn was_read_lately(file: &FileStat) -> bool {
    let accessed = SystemTime::UNIX_EPOCH + Duration::from_secs(file.st_atime.try_into().unwrap_or(0));
    file.st_size > 0
        && (file.st_atime, file.st_atime_nsec) > (file.st_mtime, file.st_mtime_nsec)
        && accessed.elapsed().is_ok_and(|since| since < LATELY)
}

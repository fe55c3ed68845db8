//! File handles, which find a file again through another mount of its file system.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::netlink::word_at;

const LONGEST: usize = libc::MAX_HANDLE_SZ as usize;

/// A `struct file_handle`.
#[repr(C)]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Handle {
    length: u32,
    kind: u32,
    bytes: [u8; LONGEST],
}

/// Whether the kernel and this folder's file system have handles, and the agent may use them.
pub fn work_in(folder: &Path) -> bool {
    super::folders::open(folder).ok().and_then(|open| Handle::of(open.as_fd())?.0.path_through(&open)).is_some()
}

impl Handle {
    /// The handle of an open file, and the id of the mount through which it was opened.
    pub fn of(file: BorrowedFd<'_>) -> Option<(Self, i32)> {
        let (mut handle, mut mount) = (Self { length: LONGEST as u32, kind: 0, bytes: [0; LONGEST] }, 0);
        // SAFETY: the handle has the room that its `length` says.
        let outcome = unsafe {
            libc::name_to_handle_at(
                file.as_raw_fd(),
                c"".as_ptr(),
                (&raw mut handle).cast(),
                &mut mount,
                libc::AT_EMPTY_PATH,
            )
        };
        (outcome == 0).then_some((handle, mount))
    }

    /// Reads a handle from the start of an event's record, and returns what follows it.
    pub fn parse(record: &[u8]) -> Option<(Self, &[u8])> {
        let mut handle = Self { length: word_at(record, 0), kind: word_at(record, 4), bytes: [0; LONGEST] };
        let (bytes, rest) = record.get(8..)?.split_at_checked(handle.length as usize)?;
        handle.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some((handle, rest))
    }

    /// The file's path by way of the mount that holds the open folder `mount`, if it is to be reached there.
    pub fn path_through(&self, mount: &File) -> Option<PathBuf> {
        let flags = libc::O_PATH | libc::O_CLOEXEC;
        // SAFETY: the call only reads the handle, and a descriptor that it returns is ours alone.
        let file = unsafe {
            super::owned(libc::open_by_handle_at(mount.as_raw_fd(), (&raw const *self).cast_mut().cast(), flags).into())
        };
        let file = File::from(file.ok()?);
        let path = super::path_of(file.as_raw_fd())?;
        let wanted = file.metadata().ok()?;
        // A consumer that deletes what it has read is done before it is heard of.
        if wanted.nlink() == 0 {
            return Some(OsStr::from_bytes(path.as_os_str().as_bytes().strip_suffix(b" (deleted)")?).into());
        }
        let found = Path::symlink_metadata(&path).ok()?;
        ((wanted.dev(), wanted.ino()) == (found.dev(), found.ino())).then_some(path)
    }
}

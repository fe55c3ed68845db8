//! Looks into folders without moving their access times.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::dir::{Dir, Type};

pub fn open(folder: &Path) -> io::Result<File> {
    let open =
        |flags| File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW | flags).open(folder);
    // Only root and a folder's owner may ask for that.
    open(libc::O_NOATIME).or_else(|_| open(0))
}

/// Visits `top` and each folder beneath it, before it is listed. One that has gone meanwhile is no error.
pub fn each(top: &Path, mut visit: impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    let mut waiting = vec![top.to_owned()];
    while let Some(folder) = waiting.pop() {
        let listed = open(&folder).and_then(|open| {
            visit(&folder)?;
            for entry in Dir::from_fd(open.into())? {
                let entry = entry?;
                let name = entry.file_name().to_bytes();
                if entry.file_type().is_none_or(|kind| kind == Type::Directory) && name != b"." && name != b".." {
                    waiting.push(folder.join(OsStr::from_bytes(name)));
                }
            }
            Ok(())
        });
        match listed {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)) => {}
            listed => listed?,
        }
    }
    Ok(())
}

/// Visits all beneath `top`, following no links, until `visit` says false. An error is a folder that
/// could not be listed whole. Only folders that wait are held in memory, never a folder's files.
pub fn walk(top: &Path, mut visit: impl FnMut(&Path, io::Result<Metadata>) -> bool) {
    let mut waiting: Vec<PathBuf> = vec![top.to_owned()];
    while let Some(folder) = waiting.pop() {
        let mut list = || {
            for entry in Dir::from_fd(open(&folder)?.into())? {
                let entry = entry?;
                let name = entry.file_name().to_bytes();
                if name == b"." || name == b".." {
                    continue;
                }
                let path = folder.join(OsStr::from_bytes(name));
                let metadata = match path.symlink_metadata() {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    metadata => metadata?,
                };
                if metadata.is_dir() {
                    waiting.push(path);
                } else if !visit(&path, Ok(metadata)) {
                    return Ok(false);
                }
            }
            io::Result::Ok(true)
        };
        let go_on =
            list().unwrap_or_else(|error| error.kind() == io::ErrorKind::NotFound || visit(&folder, Err(error)));
        if !go_on {
            return;
        }
    }
}

pub fn is_harmless_to_watch(_: &Path) -> bool {
    true
}

/// Why reads of this file of the share at `_top` can go unseen, if they can.
pub fn hides_reads(_top: &Path, _: &Path, file: &Metadata) -> Option<&'static str> {
    (file.is_symlink() || file.is_file() && file.nlink() > 1).then_some(crate::os::LINK)
}

/// By its access time, if that is later than its last change.
pub fn last_read(file: &Metadata) -> Option<dimout_model::Millis> {
    (file.atime() > file.mtime().max(file.ctime())).then(|| file.atime() * 1000)
}

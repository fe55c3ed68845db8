//! What the standard library has for files only on Unix.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ADD_FILE, FILE_FLAG_BACKUP_SEMANTICS, GetDiskFreeSpaceExW,
    GetFileInformationByHandle, MOVEFILE_WRITE_THROUGH, MoveFileExW,
};

use super::{succeeded, wide};

/// A file or a folder, with only these rights. With none, it is in nobody's way.
pub fn open_with(path: &Path, rights: u32) -> io::Result<File> {
    File::options().access_mode(rights).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// A name in a folder that exists, in the form that has no limit of 260 letters.
pub(super) fn long(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    Ok(wide(folder.canonicalize()?.join(name)))
}

pub fn has_open_mode(_: &Metadata) -> bool {
    false
}

pub fn can_write(folder: &Path) -> bool {
    open_with(folder, FILE_ADD_FILE).is_ok()
}

pub fn open_quietly(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A program that wants a file for itself alone is refused while anybody has it open.
pub const HOLDING_IS_HARMLESS: bool = false;

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    if file.seek_read(buffer, offset)? == buffer.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    if file.seek_write(bytes, offset)? == bytes.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}

/// Not every file system lets a folder be flushed, and NTFS journals its folders in order anyway.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    _ = open_with(folder, FILE_ADD_FILE).and_then(|folder| folder.sync_all());
    Ok(())
}

pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let (old, new) = (long(from)?, long(to)?);
    // SAFETY: both names end in zero and outlive the call.
    succeeded(unsafe { MoveFileExW(old.as_ptr(), new.as_ptr(), MOVEFILE_WRITE_THROUGH) })
        .map_err(|error| io::Error::new(error.kind(), format!("{} cannot be renamed: {error}", from.display())))
}

/// Zero for a file that has gone.
pub fn number(path: &Path, _: &Metadata) -> u64 {
    open_with(path, 0).and_then(|file| number_and_links(&file)).unwrap_or_default().0
}

pub fn number_and_links(file: &File) -> io::Result<(u64, u64)> {
    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and the facts are of the type that is written.
    succeeded(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut facts) })?;
    Ok((u64::from(facts.nFileIndexHigh) << 32 | u64::from(facts.nFileIndexLow), facts.nNumberOfLinks.into()))
}

pub fn free_bytes(folder: &Path) -> io::Result<f64> {
    let mut free = 0;
    // SAFETY: the name ends in zero, and the other two figures may be left out.
    succeeded(unsafe { GetDiskFreeSpaceExW(wide(folder).as_ptr(), &raw mut free, null_mut(), null_mut()) })?;
    Ok(free as f64)
}

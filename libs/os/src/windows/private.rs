//! Access lists in the place of modes: keeping others from keys, and trusting nothing that they could change.

use std::fs::File;
use std::io;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{GENERIC_ALL, GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, DELETE, FILE_APPEND_DATA, FILE_ATTRIBUTE_NORMAL, FILE_DELETE_CHILD,
    FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_WRITE_DATA, WRITE_DAC, WRITE_OWNER,
};

use super::files::long;
use super::security::{self, Entry, Private};
use super::{owned, succeeded};

const CHANGE: u32 = FILE_WRITE_DATA
    | FILE_APPEND_DATA
    | FILE_DELETE_CHILD
    | DELETE
    | WRITE_DAC
    | WRITE_OWNER
    | GENERIC_WRITE
    | GENERIC_ALL;

/// SYSTEM, Administrators, TrustedInstaller, and the two names for a file's owner.
const ADMINS: [&str; 5] = [
    "S-1-5-18",
    "S-1-5-32-544",
    "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464",
    "S-1-3-0",
    "S-1-3-4",
];

fn is_trusted(id: &str) -> bool {
    ADMINS.contains(&id) || security::own_id().is_ok_and(|own| own == id)
}

/// A group such as Everyone, Users or Domain Users, as against an account or a group that somebody chose.
/// Explorer adds an administrator's own account to any private folder that they look into.
fn is_crowd(id: &str) -> bool {
    !is_trusted(id) && (!id.starts_with("S-1-5-21-") || ["-513", "-514", "-515"].iter().any(|end| id.ends_with(end)))
}

fn lets_change(entry: &Entry) -> bool {
    entry.rights & CHANGE != 0 && !entry.is_for_heirs_only
}

/// Fails unless it has a trusted owner, and gives a crowd nothing that `matters`.
fn check(path: &Path, matters: impl Fn(&Entry) -> bool) -> io::Result<()> {
    let (owner, entries) = security::access(path)?;
    if is_trusted(&owner) && !entries.iter().any(|entry| is_crowd(&entry.id) && matters(entry)) {
        return Ok(());
    }
    let message = format!(
        "{} is open to others than administrators, or belongs to another user; if you trust what it holds, \
         docs/windows.md has the commands that make it private",
        path.display()
    );
    Err(io::Error::new(io::ErrorKind::PermissionDenied, message))
}

/// Files take their folder's access list, so a folder that is there must be private already, or else empty.
pub fn private_folder(path: &Path) -> io::Result<()> {
    let path = &*std::path::absolute(path)?;
    if path.exists() {
        match check(path, |_| true) {
            Err(error) => std::fs::remove_dir(path).map_err(|_| error)?,
            Ok(()) => return Ok(()),
        }
    }
    path.parent().filter(|above| !above.exists()).map_or(Ok(()), private_folder)?;
    let (name, private) = (long(path)?, Private::new()?);
    // SAFETY: the name ends in zero, and both outlive the call.
    match succeeded(unsafe { CreateDirectoryW(name.as_ptr(), &private.attributes()) }) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => check(path, |_| true),
        made => made,
    }
}

pub fn create_private(path: &Path) -> io::Result<File> {
    let (name, private) = (long(path)?, Private::new()?);
    let (rights, sharing) = (GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE);
    let attributes = private.attributes();
    // SAFETY: the name ends in zero, both outlive the call, and the handle is new.
    unsafe {
        owned(CreateFileW(name.as_ptr(), rights, sharing, &attributes, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, null_mut()))
    }
    .map(File::from)
}

/// Any user may make files and folders in `ProgramData`.
pub fn check_not_planted(path: &Path) -> io::Result<()> {
    if path.exists() { check(path, lets_change) } else { Ok(()) }
}

pub fn only_admins_change(path: &Path) -> io::Result<bool> {
    let (owner, entries) = security::access(path)?;
    Ok(is_trusted(&owner) && entries.iter().filter(|entry| lets_change(entry)).all(|entry| is_trusted(&entry.id)))
}

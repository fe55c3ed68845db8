mod files;
mod private;
pub mod security;

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};

pub use files::*;
pub use private::*;
pub use security::is_admin;
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// No folder holds all of a machine's drives, and every path begins with this.
pub const WHOLE_HOST: &str = "";

pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default().to_lowercase()
}

pub fn user_name() -> Option<String> {
    std::env::var("USERNAME").ok()
}

pub fn state_folder() -> PathBuf {
    let own = std::env::var_os("LOCALAPPDATA").filter(|_| !is_admin());
    own.or_else(|| std::env::var_os("ProgramData")).unwrap_or_else(|| r"C:\ProgramData".into()).into()
}

/// Windows' own, such as `C:\Windows`.
pub fn system_folder() -> PathBuf {
    std::env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into()).into()
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

pub fn plain(path: PathBuf) -> PathBuf {
    match path.to_str().and_then(|text| text.strip_prefix(r"\\?\")) {
        Some(on_drive) if on_drive.get(1..2) == Some(":") => on_drive.into(),
        Some(other) => other.strip_prefix("UNC").map_or_else(|| path.clone(), |share| format!(r"\{share}").into()),
        None => path,
    }
}

/// A path such as `/etc/my.cnf` gets a name that no file can have, since any user may make `C:\etc`.
pub fn beneath(_: &Path, on_host: &Path) -> PathBuf {
    Path::new("|").join(on_host.strip_prefix("/").unwrap_or(on_host))
}

/// Text for a system call, with a zero at its end.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The outcome of a system call that gives zero when it fails.
pub fn succeeded(outcome: i32) -> io::Result<()> {
    if outcome == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `outcome` is what a system call has just given: a handle that nothing else owns, or its sign of failure.
pub unsafe fn owned(outcome: HANDLE) -> io::Result<OwnedHandle> {
    succeeded(i32::from(!outcome.is_null() && outcome != INVALID_HANDLE_VALUE))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(outcome) })
}

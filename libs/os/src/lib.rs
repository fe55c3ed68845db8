//! What dimout does differently with files and accounts on Linux and Windows. Both modules have the same functions.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// Opens a file. One that has to be made is private.
pub fn open_private(path: &Path, options: &OpenOptions) -> io::Result<File> {
    match options.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        opened => return opened,
    }
    match create_private(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => options.open(path),
    }
}

/// A private file that is to be written and then given its name.
pub fn private_draft(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().make_in(folder, create_private)
}

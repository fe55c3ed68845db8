//! What the CLI asks of Windows. `unix.rs` has the same interface.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::LibraryLoader::{GetProcAddress, LoadLibraryW};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

pub fn allow_most_files() -> io::Result<()> {
    Ok(())
}

pub fn set_apart(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub fn odbc_function(name: &CStr) -> Option<*mut c_void> {
    let path = dimout_os::wide(dimout_os::system_folder().join(r"System32\odbc32.dll"));
    // SAFETY: both names end in zero.
    unsafe {
        let library = Some(LoadLibraryW(path.as_ptr())).filter(|it| !it.is_null())?;
        GetProcAddress(library, name.as_ptr().cast()).map(|function| function as *mut c_void)
    }
}

fn no_sockets() -> io::Error {
    io::Error::other("Spark cannot be read from Windows; compare on Linux, or give it an odbc:// URL")
}

pub fn socket_folder() -> io::Result<tempfile::TempDir> {
    Err(no_sockets())
}

pub struct Socket;

impl Socket {
    pub fn connect(_: &Path) -> io::Result<File> {
        Err(no_sockets())
    }
}

/// A private file, which lasts as long as this does.
pub struct Scratch(pub File, tempfile::TempPath);

impl Scratch {
    pub fn new(folder: &Path) -> io::Result<Self> {
        dimout_os::private_draft(folder).map(|draft| draft.into_parts()).map(|(file, path)| Self(file, path))
    }

    pub fn path(&self) -> PathBuf {
        self.1.to_path_buf()
    }
}

/// The console gives Ctrl-C to the command as well, so a wrapper need only outlast it.
pub struct Signals;

impl Signals {
    pub fn hold_for(_: &mut Command) -> io::Result<Self> {
        extern "system" fn outlast(_: u32) -> i32 {
            1
        }
        // SAFETY: the handler does nothing.
        unsafe { SetConsoleCtrlHandler(Some(outlast), 1) };
        Ok(Self)
    }

    pub fn wait(&self, mut child: Child) -> io::Result<ExitStatus> {
        child.wait()
    }

    pub fn code(status: ExitStatus) -> i32 {
        status.code().unwrap_or(1)
    }

    pub fn end_alike(_: ExitStatus) {}
}

//! What the CLI asks of Linux. `windows.rs` has the same interface.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsRawFd;
pub use std::os::unix::net::UnixStream as Socket;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use nix::libc::{RTLD_NOW, dlopen, dlsym};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal, Signal::*};
use nix::unistd::Pid;

const PASSED_ON: [Signal; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub fn allow_most_files() -> io::Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    Ok(())
}

/// So that Ctrl-C does not reach it.
pub fn set_apart(command: &mut Command) {
    command.process_group(0);
}

/// A function of the ODBC driver manager, which is never unloaded.
pub fn odbc_function(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: both names end in NUL.
    unsafe {
        let library = Some(dlopen(c"libodbc.so.2".as_ptr(), RTLD_NOW)).filter(|it| !it.is_null())?;
        Some(dlsym(library, name.as_ptr())).filter(|it| !it.is_null())
    }
}

/// A temporary folder that only its owner can enter, for a `Socket`.
pub fn socket_folder() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()
}

/// A file with no name, which lasts as long as this does.
pub struct Scratch(pub File);

impl Scratch {
    pub fn new(folder: &Path) -> io::Result<Self> {
        tempfile::tempfile_in(folder).map(Self)
    }

    pub fn path(&self) -> PathBuf {
        format!("/dev/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// Those that a wrapper passes on to its command.
pub struct Signals(SigSet);

impl Signals {
    pub fn hold_for(command: &mut Command) -> io::Result<Self> {
        // Blocked and waited for, not handled, so that the command inherits what its caller ignored.
        let signals: SigSet = PASSED_ON.into_iter().chain([SIGCHLD]).collect();
        let callers_mask = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // SAFETY: the default action runs no code of ours, and setting a mask is safe between fork and exec.
        unsafe {
            _ = signal::signal(SIGCHLD, SigHandler::SigDfl);
            command.pre_exec(move || Ok(callers_mask.thread_set_mask()?));
        }
        Ok(Self(signals))
    }

    pub fn wait(&self, mut child: Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            match self.0.wait()? {
                SIGCHLD => {}
                // A terminal has sent these to the command as well.
                SIGINT | SIGQUIT if io::stdin().is_terminal() => {}
                signal => _ = signal::kill(Pid::from_raw(child.id() as i32), signal),
            }
        }
    }

    /// As a shell gives it.
    pub fn code(status: ExitStatus) -> i32 {
        status.code().unwrap_or(128 + status.signal().unwrap_or_default())
    }

    /// Dies of the signal that the command died of, if it did.
    pub fn end_alike(status: ExitStatus) {
        if let Some(signal) = status.signal().and_then(|it| Signal::try_from(it).ok()).filter(|it| *it != SIGSEGV) {
            _ = SigSet::from(signal).thread_unblock().and_then(|()| signal::raise(signal));
        }
    }
}

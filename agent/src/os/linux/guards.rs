//! A guard as a process: how it is started, found, asked and reached.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicI32, Ordering};

use dimout_model::{Failure, Result};
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::unistd::Pid;

use crate::changes::hold::Wish;

/// Wishes travel as signals, which need no disk.
const SIGNALS: [(Wish, Signal); 5] = [
    (Wish::Abort, Signal::SIGUSR1),
    (Wish::Keep, Signal::SIGUSR2),
    (Wish::Lost, Signal::SIGHUP),
    (Wish::Stop, Signal::SIGTERM),
    (Wish::Stop, Signal::SIGINT),
];

static LAST_SIGNAL: AtomicI32 = AtomicI32::new(0);

extern "C" fn remember(signal: libc::c_int) {
    LAST_SIGNAL.store(signal, Ordering::Relaxed);
}

pub fn wish() -> Option<Wish> {
    let last = LAST_SIGNAL.load(Ordering::Relaxed);
    SIGNALS.iter().find(|(_, signal)| *signal as i32 == last).map(|(wish, _)| *wish)
}

/// The first thing that a guard does.
pub fn listen() -> Result<()> {
    let action = SigAction::new(SigHandler::Handler(remember), SaFlags::SA_RESTART, SigSet::empty());
    for (_, signal) in SIGNALS {
        // SAFETY: the handler only stores to an atomic.
        unsafe { sigaction(signal, &action) }.map_err(Failure::internal)?;
    }
    // The last process that a host short of memory should lose. Only root may ask.
    _ = std::fs::write("/proc/self/oom_score_adj", "-900");
    Ok(())
}

/// So that it outlives the agent.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(Into::into)) };
    command.current_dir("/").spawn()
}

pub struct Guard(Pid);

impl Guard {
    pub fn ask(&self, wish: Wish) {
        _ = kill(self.0, SIGNALS.iter().find(|(known, _)| *known == wish).map(|(_, signal)| *signal));
    }

    pub fn is_frozen(&self) -> bool {
        procfs::process::Process::new(self.0.as_raw())
            .and_then(|guard| guard.stat())
            .is_ok_and(|stat| stat.state == 'T')
    }

    pub fn kill(&self) {
        _ = kill(self.0, Signal::SIGKILL);
    }
}

/// The kernel frees the lock when a guard dies, and names its holder, so no stale pid is ever signalled.
pub fn lock(hold: &Path) -> io::Result<Option<fs_err::File>> {
    let file = fs_err::OpenOptions::new().write(true).open(hold.join("lock"))?;
    Ok(fcntl(file.as_fd(), FcntlArg::F_SETLK(&whole_file())).is_ok().then_some(file))
}

/// If the guard itself asked, closing the file would drop its lock.
pub fn holder(hold: &Path) -> io::Result<Option<Guard>> {
    let file = fs_err::File::open(hold.join("lock"))?;
    let mut lock = whole_file();
    fcntl(file.as_fd(), FcntlArg::F_GETLK(&mut lock))?;
    Ok((lock.l_type != libc::F_UNLCK as libc::c_short && lock.l_pid > 0).then(|| Guard(Pid::from_raw(lock.l_pid))))
}

fn whole_file() -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}

/// Between an agent and the desk of a session's guard.
pub type Line = UnixStream;

/// Each call, as it comes.
pub fn take_calls(hold: &Path) -> io::Result<impl Iterator<Item = Line> + Send + use<>> {
    _ = std::fs::remove_file(hold.join("socket"));
    let listener = at_socket(hold, UnixListener::bind)?;
    Ok(std::iter::repeat_with(move || listener.accept()).flatten().map(|(line, _)| line))
}

pub fn call(hold: &Path) -> io::Result<Line> {
    at_socket(hold, UnixStream::connect)
}

/// Through an open folder, since a socket's own path may have only 107 bytes.
fn at_socket<T>(folder: &Path, then: fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = fs_err::File::open(folder)?;
    then(format!("/proc/self/fd/{}/socket", folder.as_raw_fd()).into())
}

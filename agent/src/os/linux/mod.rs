//! Linux's system calls, each subject behind a small safe interface.

pub mod connector;
pub mod connects;
pub mod fanotify;
pub mod folders;
pub(crate) mod guards;
pub mod handles;
pub mod kernel;
pub mod memory;
pub mod mounts;
mod netlink;
pub mod privileges;
pub mod proc;
pub mod programs;
pub mod shell;
pub mod sockets;
pub mod system;
pub mod usage;

use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// # Safety
/// `outcome` is -1, or a descriptor that nothing else owns.
unsafe fn owned(outcome: libc::c_long) -> io::Result<OwnedFd> {
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(nix::errno::Errno::result(outcome)? as RawFd) })
}

pub fn path_of(descriptor: RawFd) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()
}

/// Waits until one of the descriptors has something to read, or for `longest`.
pub fn wait_for_any<'a>(descriptors: impl IntoIterator<Item = BorrowedFd<'a>>, longest: Duration) {
    let mut descriptors: Vec<_> = descriptors.into_iter().map(|one| PollFd::new(one, PollFlags::POLLIN)).collect();
    _ = poll(&mut descriptors, PollTimeout::try_from(longest).unwrap_or(PollTimeout::MAX));
}

/// Lets the calling thread run ahead of every ordinary process, at the lowest real-time priority.
pub fn run_first() -> io::Result<()> {
    let priority: libc::c_int = 1;
    // SAFETY: a `sched_param` is that one number. The call is made directly since musl's wrapper always fails.
    let outcome = unsafe {
        libc::syscall(
            libc::SYS_sched_setscheduler,
            0,
            libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK,
            &raw const priority,
        )
    };
    Ok(nix::errno::Errno::result(outcome).map(drop)?)
}

/// Sets how much the calling thread gives way to others, from -20 to 19, if it may.
pub fn set_niceness(niceness: i32) {
    // SAFETY: no pointers.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness) };
}

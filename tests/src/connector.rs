//! The kernel's process connector, which serves only sockets made in the machine's first network namespace.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sched::{CloneFlags, setns};
use nix::sys::socket::{NetlinkAddr, bind};

/// Has `command` inherit a socket bound to the connector's process group, named by `DIMOUT_CONNECTOR_FD`.
/// A deaf one is bound to no group, and so is like that of a kernel without process events.
pub(crate) fn hand_in(command: &mut Command, is_deaf: bool) {
    let socket = std::thread::spawn(move || open_outside(if is_deaf { 0 } else { libc::CN_IDX_PROC })).join().unwrap();
    command.env("DIMOUT_CONNECTOR_FD", socket.as_raw_fd().to_string());
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(move || Ok(fcntl(&socket, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)) };
}

fn open_outside(groups: u32) -> OwnedFd {
    // `self` is the main thread, which never enters an estate.
    setns(File::open("/proc/self/ns/net").unwrap(), CloneFlags::CLONE_NEWNET).unwrap();
    // SAFETY: `socket` takes no pointers, and the descriptor that it returns has no other owner.
    let socket = unsafe {
        let made = libc::socket(libc::AF_NETLINK, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, libc::NETLINK_CONNECTOR);
        OwnedFd::from_raw_fd(Errno::result(made).expect("the kernel has no process connector"))
    };
    bind(socket.as_raw_fd(), &NetlinkAddr::new(0, groups)).unwrap();
    socket
}

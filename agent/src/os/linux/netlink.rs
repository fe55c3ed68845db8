//! Netlink sockets, over which the kernel tells of processes and connections.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{self, MsgFlags, NetlinkAddr, sockopt};

const HEADER: usize = 16;

pub struct Netlink {
    socket: OwnedFd,
    buffer: Vec<u8>,
}

/// The `N` bytes at `offset`, or zeros past the end of a message.
pub fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

pub fn word_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_ne_bytes(bytes_at(bytes, offset))
}

impl Netlink {
    /// `groups` are the multicast groups to hear. The kernel accepts some that it never speaks to.
    pub fn open(protocol: i32, groups: &[u32]) -> io::Result<Self> {
        let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC;
        // SAFETY: no pointers, and a descriptor that it returns is ours alone.
        let socket = unsafe { super::owned(libc::socket(libc::AF_NETLINK, kind, protocol).into()) }?;
        socket::bind(socket.as_raw_fd(), &NetlinkAddr::new(0, 0))?;
        let netlink = Self::adopt(socket);
        groups.iter().try_for_each(|group| netlink.set(libc::SOL_NETLINK, libc::NETLINK_ADD_MEMBERSHIP, group))?;
        Ok(netlink)
    }

    pub fn adopt(socket: OwnedFd) -> Self {
        // Room for a burst. The kernel uses it only while messages wait.
        _ = socket::setsockopt(&socket, sockopt::RcvBufForce, &(16 << 20));
        Self { socket, buffer: vec![0; 32 << 10] }
    }

    /// Has the kernel drop the messages that a classic BPF program does not accept.
    pub fn filter(&self, program: &[libc::sock_filter]) -> io::Result<()> {
        let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
        self.set(libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &program)
    }

    fn set<T>(&self, level: i32, option: i32, value: &T) -> io::Result<()> {
        let (place, length) = (std::ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
        // SAFETY: the call only copies the value, which is as long as it is said to be.
        let outcome = unsafe { libc::setsockopt(self.socket.as_raw_fd(), level, option, place, length) };
        Ok(Errno::result(outcome).map(drop)?)
    }

    pub fn send(&self, kind: u16, flags: u16, payload: &[u8]) -> io::Result<()> {
        let length = (HEADER + payload.len()) as u32;
        let message = [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], payload].concat();
        socket::sendto(self.socket.as_raw_fd(), &message, &NetlinkAddr::new(0, 0), MsgFlags::empty())?;
        Ok(())
    }

    /// Passes on the kind and payload of each message that waits. False if the kernel had to drop some.
    pub fn drain(&mut self, mut each: impl FnMut(u16, &[u8])) -> io::Result<bool> {
        let mut whole = true;
        loop {
            let mut rest = match socket::recv(self.socket.as_raw_fd(), &mut self.buffer, MsgFlags::MSG_DONTWAIT) {
                Ok(length) => &self.buffer[..length],
                Err(Errno::EAGAIN) => return Ok(whole),
                Err(Errno::EINTR) => continue,
                Err(Errno::ENOBUFS) => {
                    whole = false;
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            while let Some(payload) = rest.get(HEADER..word_at(rest, 0) as usize) {
                each(u16::from_ne_bytes(bytes_at(rest, 4)), payload);
                rest = rest.get((HEADER + payload.len()).next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
}

impl AsFd for Netlink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

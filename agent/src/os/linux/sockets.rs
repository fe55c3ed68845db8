//! TCP sockets as the kernel's `sock_diag` tells of them: those that exist, and each one that ends.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::time::Duration;

use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};

use super::netlink::{Netlink, bytes_at, word_at};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const ESTABLISHED: u8 = 1;
const LISTEN: u8 = 10;
/// The two FIN_WAITs, TIME_WAIT, CLOSE_WAIT, LAST_ACK and CLOSING.
const CLOSING: [u8; 6] = [4, 5, 6, 8, 9, 11];

#[derive(Clone, Copy, Debug)]
pub struct Socket {
    pub local: SocketAddr,
    /// Its port is 0 for a listener.
    pub remote: SocketAddr,
    /// 0 once it has ended.
    pub inode: u32,
}

impl Socket {
    /// What tells a connection from all others of its time.
    pub fn ends(&self) -> (SocketAddr, SocketAddr) {
        (self.local, self.remote)
    }

    /// From an `inet_diag_msg`.
    fn parse(message: &[u8]) -> Self {
        let end = |address, port| {
            let address = match i32::from(message.first().copied().unwrap_or(0)) {
                libc::AF_INET => IpAddr::from(bytes_at::<4>(message, address)),
                _ => IpAddr::from(bytes_at::<16>(message, address)).to_canonical(),
            };
            SocketAddr::new(address, u16::from_be_bytes(bytes_at(message, port)))
        };
        Self { local: end(8, 4), remote: end(24, 6), inode: word_at(message, 68) }
    }
}

pub fn listening() -> io::Result<Vec<Socket>> {
    list(&[LISTEN])
}

pub fn established() -> io::Result<Vec<Socket>> {
    list(&[ESTABLISHED])
}

fn list(states: &[u8]) -> io::Result<Vec<Socket>> {
    ask_kernel(states).or_else(|_| read_from_proc(states))
}

fn ask_kernel(states: &[u8]) -> io::Result<Vec<Socket>> {
    let mut netlink = Netlink::open(libc::NETLINK_SOCK_DIAG, &[])?;
    let (mut sockets, mut error) = (Vec::new(), 0);
    let states = states.iter().fold(0_u32, |mask, state| mask | 1 << state);
    for family in [libc::AF_INET, libc::AF_INET6] {
        let request = [&[family as u8, libc::IPPROTO_TCP as u8, 0, 0][..], &states.to_ne_bytes(), &[0; 48]];
        netlink.send(SOCK_DIAG_BY_FAMILY, (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16, &request.concat())?;
        // The kernel makes each part of its answer as the one before is read, so none is waited for.
        netlink.drain(|kind, message| match kind {
            SOCK_DIAG_BY_FAMILY => sockets.push(Socket::parse(message)),
            // The last message begins with an error's number, as where the module is missing. IPv6 may be switched off.
            _ if family == libc::AF_INET => error = word_at(message, 0) as i32,
            _ => {}
        })?;
    }
    if error < 0 { Err(io::Error::from_raw_os_error(-error)) } else { Ok(sockets) }
}

/// Much slower on a busy server.
fn read_from_proc(states: &[u8]) -> io::Result<Vec<Socket>> {
    let all = procfs::net::tcp().map_err(io::Error::other)?.into_iter().chain(procfs::net::tcp6().unwrap_or_default());
    let plain = |end: SocketAddr| SocketAddr::new(end.ip().to_canonical(), end.port());
    let wanted = all.filter(|it| states.contains(&it.state.to_u8()));
    Ok(wanted
        .map(|it| Socket { local: plain(it.local_address), remote: plain(it.remote_address), inode: it.inode as u32 })
        .collect())
}

/// Every TCP socket as it is destroyed, however short its life. Before Linux 4.2, only those that linger as they close.
pub struct Endings {
    news: Option<Netlink>,
    /// An older kernel lets anybody wait for this news, so only its coming proves anything.
    has_heard: bool,
    lingering: HashSet<(SocketAddr, SocketAddr)>,
}

impl Endings {
    pub fn open() -> Self {
        const TCP_V4_AND_V6: [u32; 2] = [1, 3];
        let news = Netlink::open(libc::NETLINK_SOCK_DIAG, &TCP_V4_AND_V6).ok();
        if let Some(news) = &news {
            drop(socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None));
            super::wait_for_any([news.as_fd()], Duration::from_secs(2));
        }
        Self { news, has_heard: false, lingering: HashSet::new() }
    }

    /// As far as the last drain could tell.
    pub fn tells_of_all(&self) -> bool {
        self.has_heard
    }

    /// False if some were lost.
    pub fn drain(&mut self, mut each: impl FnMut(Socket)) -> io::Result<bool> {
        let hear = |_, message: &[u8]| {
            self.has_heard = true;
            each(Socket::parse(message));
        };
        let is_whole = self.news.as_mut().map_or(Ok(true), |news| news.drain(hear))?;
        if !self.has_heard {
            let before = std::mem::take(&mut self.lingering);
            let closing = list(&CLOSING)?.into_iter();
            closing.filter(|it| self.lingering.insert(it.ends()) && !before.contains(&it.ends())).for_each(each);
        }
        Ok(is_whole)
    }
}

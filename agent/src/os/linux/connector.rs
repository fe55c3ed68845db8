//! The process connector: the kernel's news of every fork, exec, change of user and exit.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use super::netlink::{Netlink, word_at};

/// Names an inherited connector socket, since none can be made inside a network namespace.
const INHERITED: &str = "DIMOUT_CONNECTOR_FD";
const ACCEPT: libc::sock_filter = libc::sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: u32::MAX };

#[derive(Clone, Copy, Debug)]
pub enum ProcessEvent {
    Fork {
        parent: u32,
        child: u32,
    },
    Exec {
        pid: u32,
    },
    User {
        pid: u32,
        real: u32,
        effective: u32,
    },
    /// `status` is 128 plus the signal for a process that was killed.
    Exit {
        pid: u32,
        status: i32,
    },
}

pub struct Connector(Netlink);

/// Whether the socket was handed in, and so tells of processes of other hosts on this kernel too.
pub fn is_inherited() -> bool {
    std::env::var_os(INHERITED).is_some()
}

impl Connector {
    pub fn open() -> io::Result<Self> {
        let mut socket = match std::env::var(INHERITED).ok().and_then(|number| number.parse::<i32>().ok()) {
            Some(number) => {
                // SAFETY: a wrong number only fails, and the copy is ours alone.
                Netlink::adopt(unsafe { super::owned(libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3).into()) }?)
            }
            None => Netlink::open(libc::NETLINK_CONNECTOR, &[libc::CN_IDX_PROC])?,
        };
        socket.filter(&[ACCEPT])?;
        socket.drain(|_, _| {})?;
        let address = [libc::CN_IDX_PROC, libc::CN_VAL_PROC, 0, 0].map(u32::to_ne_bytes).concat();
        let listen = [&address[..], &4_u16.to_ne_bytes(), &[0; 2], &libc::PROC_CN_MCAST_LISTEN.to_ne_bytes()].concat();
        socket.send(libc::NLMSG_DONE as u16, 0, &listen)?;
        // In a container, or if it was built without process events, the kernel takes all that and then says nothing.
        // Otherwise it tells of a new thread before the thread runs.
        _ = std::thread::Builder::new().spawn(|| {})?.join();
        let mut is_heard = false;
        socket.drain(|_, message| {
            is_heard |= (word_at(message, 20), word_at(message, 48)) == (libc::PROC_EVENT_FORK, std::process::id());
        })?;
        if !is_heard {
            return Err(io::Error::other("the kernel tells nothing through it"));
        }
        socket.filter(&of_use())?;
        Ok(Self(socket))
    }

    /// Passes on the events that wait, those of threads left out. False if some were lost.
    pub fn drain(&mut self, mut each: impl FnMut(ProcessEvent)) -> io::Result<bool> {
        self.0.drain(|_, message| {
            // A `cn_msg` of 20 bytes, then a `proc_event`: its kind, processor, time and fields.
            let [first, second, third, fourth] = [36, 40, 44, 48].map(|offset| word_at(message, offset));
            match word_at(message, 20) {
                libc::PROC_EVENT_FORK if third == fourth => each(ProcessEvent::Fork { parent: second, child: fourth }),
                libc::PROC_EVENT_EXEC => each(ProcessEvent::Exec { pid: second }),
                libc::PROC_EVENT_UID if first == second => {
                    each(ProcessEvent::User { pid: second, real: third, effective: fourth });
                }
                libc::PROC_EVENT_EXIT if first == second => {
                    let (signal, code) = (third as i32 & 0x7f, (third as i32 >> 8) & 0xff);
                    each(ProcessEvent::Exit { pid: second, status: if signal == 0 { code } else { 128 + signal } });
                }
                _ => {}
            }
        })
    }
}

/// Accepts the four kinds of event, and only of whole processes, so that threads wake nobody.
fn of_use() -> [libc::sock_filter; 15] {
    let step = |code: u32, k: u32, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    // Past the netlink header. Words are loaded as big-endian; jumps count the steps to skip.
    let load = |offset: u32| step(libc::BPF_LD | libc::BPF_ABS, 16 + offset, 0, 0);
    let if_kind = |kind: u32, yes, no| step(libc::BPF_JMP | libc::BPF_JEQ, kind.to_be(), yes, no);
    let keep = step(libc::BPF_MISC | libc::BPF_TAX, 0, 0, 0);
    let if_same = |yes, no| step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_X, 0, yes, no);
    [
        load(20),
        if_kind(libc::PROC_EVENT_FORK, 0, 4),
        load(44),
        keep,
        load(48),
        if_same(7, 8),
        if_kind(libc::PROC_EVENT_EXEC, 6, 0),
        if_kind(libc::PROC_EVENT_UID, 1, 0),
        if_kind(libc::PROC_EVENT_EXIT, 0, 5),
        load(36),
        keep,
        load(40),
        if_same(0, 1),
        ACCEPT,
        step(libc::BPF_RET, 0, 0, 0),
    ]
}

impl AsFd for Connector {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

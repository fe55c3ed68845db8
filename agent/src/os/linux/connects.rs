//! Which process connects where, however briefly: the kernel's `inet_sock_set_state` tracepoint,
//! heard through perf events for one process and those that it starts. From Linux 4.16.

use std::fs::File;
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::time::{ClockId, clock_gettime};

use super::netlink::{bytes_at, word_at};
use super::owned;

const FORMAT: &str = "events/sock/inet_sock_set_state/format";
const SYN_SENT: u32 = 2;
/// Enough for about 700 connections on each processor between two drains.
const RING_BYTES: usize = 64 << 10;

pub struct Begun {
    pub pid: u32,
    pub remote: SocketAddr,
    pub began: Instant,
}

/// The connections that the followed processes begin.
pub struct Connects {
    tracepoint: io::Result<Tracepoint>,
    rings: Vec<Ring>,
    /// Never read. The kernel takes long over its first ring, and a new scheduler would fork meanwhile.
    _first: Option<Ring>,
    /// Why a process could not be followed, the last time that one could not.
    refusal: Option<io::Error>,
}

impl Connects {
    #[expect(clippy::new_without_default, reason = "it asks the kernel")]
    pub fn new() -> Self {
        let tracepoint = Tracepoint::find();
        let (_first, refusal) = match tracepoint.as_ref().map(|it| Ring::open(it.id, std::process::id(), 0)) {
            Ok(Ok(ring)) => (Some(ring), None),
            Ok(Err(error)) if error.raw_os_error() != Some(libc::ENODEV) => (None, Some(error)),
            _ => (None, None),
        };
        Self { tracepoint, rings: Vec::new(), _first, refusal }
    }

    pub fn obstacle(&self) -> Option<&io::Error> {
        self.tracepoint.as_ref().err().or(self.refusal.as_ref())
    }

    /// Follows `pid`, and every process that it starts from now on.
    pub fn follow(&mut self, pid: u32) {
        match self.tracepoint.as_ref().map(|tracepoint| tracepoint.follow(pid)) {
            Ok(Ok(rings)) => self.rings.extend(rings),
            Ok(Err(error)) if error.raw_os_error() != Some(libc::ESRCH) => self.refusal = Some(error),
            _ => {}
        }
    }

    /// Each process that began a connection since the last call, and where to. With them come the rings
    /// whose processes have all ended: closing one takes a while, so the caller chooses when.
    pub fn drain(&mut self) -> (Vec<Begun>, Vec<Ring>) {
        let mut begun = Vec::new();
        let mut spent: Vec<_> = self.rings.extract_if(.., |ring| ring.is_spent()).collect();
        if let Ok(tracepoint) = &self.tracepoint {
            self.rings.iter_mut().chain(&mut spent).for_each(|ring| ring.drain(tracepoint, &mut begun));
        }
        (begun, spent)
    }
}

/// The tracepoint's number and where its fields lie, which differ from kernel to kernel.
struct Tracepoint {
    id: u64,
    new_state: usize,
    port: usize,
    /// As IPv6, with IPv4 mapped into it.
    address: usize,
}

impl Tracepoint {
    fn find() -> io::Result<Self> {
        let mounted = |place| File::open(format!("{place}/{FORMAT}"));
        let file = mounted("/sys/kernel/tracing").or_else(|_| mounted("/sys/kernel/debug/tracing"));
        let mut format = String::new();
        file.or_else(|_| unmounted_format())?.read_to_string(&mut format)?;
        let number = |before: &str| {
            let digits = format.split_once(before)?.1.split(|c: char| !c.is_ascii_digit()).next()?;
            digits.parse::<usize>().ok()
        };
        let offset = |field| number(&format!(" {field};\toffset:"));
        let found = || {
            let id = number("ID: ")? as u64;
            Some(Self { id, new_state: offset("newstate")?, port: offset("dport")?, address: offset("daddr_v6[16]")? })
        };
        found().ok_or_else(|| io::Error::other("the tracepoint has an unknown format"))
    }

    fn follow(&self, pid: u32) -> io::Result<Vec<Ring>> {
        let processors = nix::unistd::sysconf(nix::unistd::SysconfVar::_NPROCESSORS_CONF)?.unwrap_or(1) as i32;
        let rings = (0..processors).map(|processor| Ring::open(self.id, pid, processor));
        // ENODEV is a processor that is switched off.
        rings.filter(|ring| !ring.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::ENODEV))).collect()
    }
}

/// Reads tracefs through a mount that is attached nowhere, and so changes nothing on the host.
fn unmounted_format() -> io::Result<File> {
    const CLOSE_ON_EXEC: libc::c_uint = 1;
    const CREATE: libc::c_uint = 6;
    // SAFETY: the one pointer is to a constant string, and descriptors that the calls return are ours alone.
    let mount = unsafe {
        let context = owned(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOSE_ON_EXEC))?;
        Errno::result(libc::syscall(libc::SYS_fsconfig, context.as_raw_fd(), CREATE, 0_usize, 0_usize, 0))?;
        owned(libc::syscall(libc::SYS_fsmount, context.as_raw_fd(), CLOSE_ON_EXEC, 0))?
    };
    File::open(format!("/proc/self/fd/{}/{FORMAT}", mount.as_raw_fd()))
}

/// What happens on one processor: a page of positions, then a ring of records.
pub struct Ring {
    event: OwnedFd,
    map: *mut u8,
    page: usize,
}

// SAFETY: the mapping belongs to this value alone, and to no thread.
unsafe impl Send for Ring {}

impl Ring {
    fn open(tracepoint: u64, pid: u32, processor: i32) -> io::Result<Self> {
        const SET_FILTER: libc::c_ulong = 0x4000_2406 | (size_of::<usize>() as libc::c_ulong) << 16;
        const CLOSE_ON_EXEC: usize = 8;
        // A `perf_event_attr`, as words of a little-endian machine.
        let mut attributes = [0_u64; 12];
        attributes[0] = 2 | 96 << 32; // a tracepoint; this structure's size
        attributes[1] = tracepoint;
        attributes[2] = 1; // every time that it is hit
        attributes[3] = 2 | 4 | 1 << 10; // record the process, the time and the fields
        attributes[5] = 2 | 1 << 25; // inherited by children; timed by the clock below
        attributes[11] = (libc::CLOCK_MONOTONIC as u64) << 32;
        let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?.unwrap_or(4096) as usize;
        // SAFETY: the attributes are as long as they say, the filter is a constant string, and the mapping is new.
        unsafe {
            let event =
                owned(libc::syscall(libc::SYS_perf_event_open, &attributes, pid, processor, -1, CLOSE_ON_EXEC))?;
            // It only saves room: records are checked again as they are read.
            libc::ioctl(event.as_raw_fd(), SET_FILTER as _, c"newstate == 2".as_ptr());
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let map = libc::mmap(ptr::null_mut(), page + RING_BYTES, access, libc::MAP_SHARED, event.as_raw_fd(), 0);
            if map == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            Ok(Self { event, map: map.cast(), page })
        }
    }

    fn is_spent(&self) -> bool {
        poll(&mut [PollFd::new(self.event.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
    }

    fn drain(&mut self, tracepoint: &Tracepoint, begun: &mut Vec<Begun>) {
        const SAMPLE: u32 = 9;
        // SAFETY: `data_head` and `data_tail` lie at these aligned places in the first page. The kernel
        // leaves the bytes from the tail to the head alone until the tail is moved.
        let records: Vec<u8> = unsafe {
            let [head, tail] = [1024, 1032].map(|offset| AtomicU64::from_ptr(self.map.add(offset).cast()));
            let (start, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
            let records = (start..end).map(|at| *self.map.add(self.page + at as usize % RING_BYTES)).collect();
            tail.store(end, Ordering::Release);
            records
        };
        let mut rest = &records[..];
        // A header of 8 bytes, the process and thread, the time, the length of the fields, and the fields.
        while let Some((record, after)) = rest.split_at_checked(u16::from_ne_bytes(bytes_at(rest, 6)).max(8).into()) {
            let fields = record.get(28..).unwrap_or_default();
            if word_at(record, 0) == SAMPLE && word_at(fields, tracepoint.new_state) == SYN_SENT {
                let address = IpAddr::from(bytes_at::<16>(fields, tracepoint.address)).to_canonical();
                let port = u16::from_ne_bytes(bytes_at(fields, tracepoint.port));
                let at = Duration::from_nanos(u64::from_ne_bytes(bytes_at(record, 16)));
                let ago = clock_gettime(ClockId::CLOCK_MONOTONIC).map(|now| Duration::from(now).saturating_sub(at));
                let began = Instant::now() - ago.unwrap_or_default();
                begun.push(Begun { pid: word_at(record, 8), remote: SocketAddr::new(address, port), began });
            }
            rest = after;
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing refers to it any more.
        unsafe { libc::munmap(self.map.cast(), self.page + RING_BYTES) };
    }
}

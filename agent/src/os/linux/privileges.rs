//! An agent that may change nothing gives up the capabilities that observing does not need.

use std::io;

use nix::errno::Errno;

const DAC_READ_SEARCH: u32 = 2; // to read other users' files
const FOWNER: u32 = 3; // to do so without moving their access times
const KILL: u32 = 5; // to end a parser of documents, which runs as nobody
const SETGID: u32 = 6; // to follow a job's files with that job's rights
const SETUID: u32 = 7;
const NET_ADMIN: u32 = 12; // to hear of processes and of closed sockets
const SYS_PTRACE: u32 = 19; // to see other users' processes in /proc
const SYS_ADMIN: u32 = 21; // fanotify
const SYS_NICE: u32 = 23; // to reach a process before it ends
const FOR_OBSERVING: [u32; 9] =
    [DAC_READ_SEARCH, FOWNER, KILL, SETGID, SETUID, NET_ADMIN, SYS_PTRACE, SYS_ADMIN, SYS_NICE];

/// Holds for the calling thread, and for the threads and programs that it starts.
pub fn keep_only_those_for_observing() -> io::Result<()> {
    keep_only(&FOR_OBSERVING)
}

pub fn keep_none() -> io::Result<()> {
    keep_only(&[])
}

fn keep_only(capabilities: &[u32]) -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    nix::sys::prctl::set_no_new_privs()?;
    let kept = capabilities.iter().fold(0, |set, capability| set | 1 << capability);
    for capability in (0..64).filter(|capability| !capabilities.contains(capability)) {
        // SAFETY: no pointers. It fails for numbers that the kernel lacks, and for users with nothing to give up.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, libc::c_ulong::from(capability), 0, 0, 0) };
    }
    let mut header = [VERSION_3, 0];
    // Effective, permitted and inheritable, for capabilities 0–31 and then 32–63.
    let mut sets = [[0_u32; 3]; 2];
    // SAFETY: both arrays have the layout that version 3 of the call writes.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()) })?;
    sets = [sets[0].map(|set| set & kept), [0; 3]];
    // SAFETY: as above.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) })?;
    Ok(())
}

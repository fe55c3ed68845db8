//! What /proc says of a thread that is waiting in `open`.

use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use procfs::process::Process;
use serde::{Deserialize, Serialize};

use crate::os::proc;

/// Well within the silence for which the kernel kills a guard.
const TIME_TO_SLEEP: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Opener {
    pub pid: u32,
    pub user: Option<u32>,
    pub program: String,
}

impl Opener {
    pub fn of(thread: i32) -> Self {
        let status = Process::new(thread).and_then(|thread| thread.status()).ok();
        let pid = status.as_ref().map_or(thread, |status| status.tgid) as u32;
        // A file server opens with its client's user, and keeps its own real one.
        let user = status.map(|status| if status.fuid == 0 { status.ruid } else { status.fuid });
        Self { pid, user, program: proc::program(pid).unwrap_or_default() }
    }
}

/// Whether the open is for writing. The event does not say, but the system call's arguments do.
pub fn is_writing(id: i32, is_thread: bool) -> Option<bool> {
    // Before Linux 4.20 the event names only the process. If any of its threads writes, it may be this one.
    let all = || Some(Process::new(id).and_then(|it| it.tasks()).ok()?.flatten().map(|thread| thread.tid).collect());
    let threads: Vec<i32> = if is_thread { vec![id] } else { all()? };
    let began = Instant::now();
    loop {
        let call_of = |thread| (thread, std::fs::read_to_string(format!("/proc/{thread}/syscall")).unwrap_or_default());
        let calls: Vec<_> = threads.iter().copied().map(call_of).collect();
        let found = calls.iter().filter_map(|(thread, call)| flags_of(*thread, call)).map(writes).max();
        // The event can be read before its thread has gone to sleep.
        let may_come = found.is_none() && calls.iter().any(|(_, call)| call.starts_with("running"));
        if !may_come || began.elapsed() > TIME_TO_SLEEP {
            return found;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn writes(flags: u64) -> bool {
    flags as i32 & libc::O_ACCMODE != libc::O_RDONLY
}

fn flags_of(thread: i32, call: &str) -> Option<u64> {
    let argument = |index: usize| u64::from_str_radix(call.split(' ').nth(index + 1)?.strip_prefix("0x")?, 16).ok();
    match call.split(' ').next()?.parse().ok()? {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => argument(1),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_creat => Some(libc::O_WRONLY as u64),
        libc::SYS_openat | libc::SYS_open_by_handle_at => argument(2),
        libc::SYS_execve | libc::SYS_execveat => Some(libc::O_RDONLY as u64),
        libc::SYS_openat2 => {
            let mut flags = [0; 8];
            std::fs::File::open(format!("/proc/{thread}/mem")).ok()?.read_exact_at(&mut flags, argument(2)?).ok()?;
            Some(u64::from_ne_bytes(flags))
        }
        _ => None,
    }
}

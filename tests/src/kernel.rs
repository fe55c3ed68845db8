//! Old kernels: a seccomp filter gives dimout's programs, and all that they start, the answers that one would.

use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{EINVAL, ENOSYS, SYS_fanotify_init, SYS_fanotify_mark};
use nix::errno::Errno;

use self::Test::{AtLeast, Has, Is};

/// What came after the oldest kernel that the agent runs on.
pub const NEWER_THAN_OLDEST: [&str; 7] =
    ["file-system-marks", "exec-events", "move-events", "thread-ids", "socket-endings", "tracepoints", "newer-calls"];

#[derive(Clone, Copy)]
enum Test {
    Is(i64),
    AtLeast(i64),
    Has(u64),
}

/// If a call's number passes the first test, and its argument at that index the second, this error is the answer.
type Rule = (Test, u32, Test, i32);

fn rules(facility: &str) -> Vec<Rule> {
    let missing = |call| (Is(call), 0, AtLeast(0), ENOSYS);
    let unknown = |call, argument, bits: u64| (Is(call), argument, Has(bits), EINVAL);
    match facility {
        "fanotify" => vec![missing(SYS_fanotify_init)],
        "file-system-marks" => vec![unknown(SYS_fanotify_mark, 1, libc::FAN_MARK_FILESYSTEM.into())],
        "exec-events" => vec![unknown(SYS_fanotify_mark, 2, libc::FAN_OPEN_EXEC)],
        "permission-events" => vec![unknown(SYS_fanotify_mark, 2, libc::FAN_OPEN_PERM)],
        "move-events" => vec![unknown(SYS_fanotify_init, 0, libc::FAN_REPORT_DFID_NAME.into())],
        "thread-ids" => vec![unknown(SYS_fanotify_init, 0, libc::FAN_REPORT_TID.into())],
        "file-handles" => vec![missing(libc::SYS_name_to_handle_at), missing(libc::SYS_open_by_handle_at)],
        // Joining the group succeeds, and nothing comes of it.
        "socket-endings" => vec![(Is(libc::SYS_setsockopt), 1, Is(libc::SOL_NETLINK.into()), 0)],
        "socket-lists" => vec![(Is(libc::SYS_socket), 2, Is(libc::NETLINK_SOCK_DIAG.into()), libc::EPROTONOSUPPORT)],
        "tracepoints" => vec![missing(libc::SYS_perf_event_open)],
        // Every call since Linux 3.6: renameat2, getrandom, statx, pidfd_open, clone3, close_range, openat2 and the rest.
        "newer-calls" => vec![
            (AtLeast(libc::SYS_kcmp + 1), 0, AtLeast(0), ENOSYS),
            (Is(libc::SYS_openat), 2, Has((libc::O_TMPFILE & !libc::O_DIRECTORY) as u64), libc::EISDIR),
        ],
        // The rig hands in a socket that hears nothing.
        "connector" => Vec::new(),
        _ => panic!("{facility} is no facility that the rig can take away"),
    }
}

/// Those that `DIMOUT_TEST_WITHOUT` lists, for every host.
pub(crate) fn lacked_by_all() -> Vec<String> {
    std::env::var("DIMOUT_TEST_WITHOUT").unwrap_or_default().split_terminator(',').map(str::to_owned).collect()
}

pub(crate) fn take_away(facilities: &[String], command: &mut Command) {
    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_ABS, offset, 0);
    let or_skip = |test, steps| match test {
        Is(value) => step(libc::BPF_JMP | libc::BPF_JEQ, value as u32, steps),
        AtLeast(value) => step(libc::BPF_JMP | libc::BPF_JGE, value as u32, steps),
        Has(bits) => step(libc::BPF_JMP | libc::BPF_JSET, bits as u32, steps),
    };
    let mut filter = Vec::new();
    // A `seccomp_data` begins with the call's number, and has its arguments from byte 16, low halves first.
    for (call, index, argument, error) in facilities.iter().flat_map(|facility| rules(facility)) {
        let answer = step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | error as u32, 0);
        filter.extend([load(0), or_skip(call, 3), load(16 + 8 * index), or_skip(argument, 1), answer]);
    }
    if filter.is_empty() {
        return;
    }
    filter.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let install = move || {
        if !nix::unistd::geteuid().is_root() {
            nix::sys::prctl::set_no_new_privs()?;
        }
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
        let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
        // SAFETY: the call only copies the program, which is as long as it says.
        Ok(Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) }).map(drop)?)
    };
    // SAFETY: the closure only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(install) };
}

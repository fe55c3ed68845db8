//! The programs that the agent runs: each in a process group of its own, which can be ended whole.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use dimout_model::{Failure, Millis, Result};
use nix::fcntl::{FallocateFlags, FcntlArg, OFlag, fallocate, fcntl};
use nix::sys::signal::{Signal, killpg};
use nix::sys::stat::Mode;
use nix::unistd::{self, Gid, Pid, Uid};

use crate::os::User;

/// Who alone may be able to change an action, and how to bring that about.
pub const TRUSTED: [&str; 2] = ["root", "give it and its folder to root, with mode 755"];
/// The variables without which no program works.
pub const VITAL_VARIABLES: [&str; 0] = [];

/// Not by its path, which an upgrade may have replaced or removed since.
pub fn this_program() -> Result<std::process::Command> {
    let again = crate::again()?;
    let mut command = std::process::Command::new("/proc/self/exe");
    command.arg0(again.get_program()).args(again.get_args());
    Ok(command)
}

/// The file of the program that has this name.
pub fn named(folder: &Path, name: &str) -> PathBuf {
    folder.join(name)
}

pub fn is_executable(_: &Path, file: &std::fs::Metadata) -> bool {
    file.mode() & 0o100 != 0
}

pub fn command(program: &Path) -> Command {
    Command::new(program)
}

/// A program, and all that it starts.
pub struct Group(Pid);

impl Group {
    /// Once it is started, `of` must follow.
    pub fn prepare(command: &mut Command) {
        command.process_group(0);
    }

    pub fn of(child: u32) -> io::Result<Self> {
        Ok(Self(Pid::from_raw(child as i32)))
    }

    pub fn ask_to_end(&self) {
        _ = killpg(self.0, Signal::SIGTERM);
    }

    pub fn kill(&self) {
        _ = killpg(self.0, Signal::SIGKILL);
    }
}

pub fn killed() -> ExitStatus {
    ExitStatus::from_raw(libc::SIGKILL)
}

/// Waits for `work` with this whole process acting as that user.
pub async fn acting_as<T>(uid: u32, work: impl Future<Output = T>) -> io::Result<T> {
    let own = unistd::geteuid();
    unistd::seteuid(uid.into())?;
    let outcome = work.await;
    Ok(unistd::seteuid(own).map(|()| outcome)?)
}

pub fn prepare_step(command: &mut Command, user: Option<&User>) -> Result<()> {
    let entry = user.map(Entry::of).transpose()?;
    let prepare = move || {
        // The guard is the last that a host short of memory should lose; its steps are not.
        if let Ok(score) = nix::fcntl::open(c"/proc/self/oom_score_adj", OFlag::O_WRONLY, Mode::empty()) {
            _ = unistd::write(score, b"0");
        }
        Ok(entry.as_ref().map_or(Ok(()), Entry::enter)?)
    };
    // SAFETY: it makes only system calls, on values that were made before the fork.
    unsafe { command.pre_exec(prepare) };
    Ok(())
}

/// A `User`, ready for use between fork and exec.
struct Entry {
    uid: Uid,
    groups: Vec<Gid>,
    home: CString,
    root: CString,
}

impl Entry {
    fn of(user: &User) -> Result<Self> {
        let text = |path: &Path| CString::new(path.as_os_str().as_bytes()).map_err(Failure::invalid);
        let groups = user.groups.iter().copied().map(Gid::from_raw).collect();
        Ok(Self { uid: user.uid.into(), groups, home: text(&user.home)?, root: text(&user.root)? })
    }

    fn enter(&self) -> nix::Result<()> {
        if *self.root != *c"/" {
            unistd::chroot(&*self.root)?;
        }
        if unistd::geteuid().is_root() {
            unistd::setgroups(&self.groups)?;
            unistd::setgid(*self.groups.last().ok_or(nix::Error::EINVAL)?)?;
            unistd::setuid(self.uid)?;
        }
        nix::sys::stat::umask(Mode::from_bits_truncate(0o022));
        unistd::chdir(&*self.home).or_else(|_| unistd::chdir(c"/"))
    }
}

/// A file with no name, so that secrets are left nowhere, and no pipe, so that what a step starts in
/// the background can outlive the guard. On a full disk there is none, lest printing fail an undo.
pub fn output_file(folder: &Path, kept: usize) -> Option<std::fs::File> {
    let file = tempfile::tempfile_in(folder).ok()?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND)).ok()?;
    let room = fallocate(&file, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, kept as _);
    (room != Err(nix::Error::ENOSPC)).then_some(file)
}

/// Gives the disk back all but the last `kept` bytes.
pub fn trim(file: &std::fs::File, kept: usize) {
    let spare = file.metadata().map_or(0, |it| it.len()).saturating_sub(kept as u64);
    _ = fallocate(file, FallocateFlags::FALLOC_FL_KEEP_SIZE | FallocateFlags::FALLOC_FL_PUNCH_HOLE, 0, spare as _);
}

fn start_time(pid: i32) -> Option<u64> {
    procfs::process::Process::new(pid).and_then(|process| process.stat()).ok().map(|stat| stat.starttime)
}

/// Where a guard says, before it runs an action, that it leads the session in which that runs.
const RUNNING: &str = "running";

pub fn note_running(folder: &Path) -> Result<()> {
    let (boot, guard) = (procfs::sys::kernel::random::boot_id().unwrap_or_default(), std::process::id() as i32);
    Ok(fs_err::write(folder.join(RUNNING), serde_json::json!((boot, guard, start_time(guard))).to_string())?)
}

/// Kills what a guard that died had started `since` then, on the boot clock, lest it finish after the undo.
pub fn end_orphans(folder: &Path, since: Millis) {
    let text = std::fs::read_to_string(folder.join(RUNNING)).unwrap_or_default();
    let Ok((boot, session, started)) = serde_json::from_str::<(String, i32, Option<u64>)>(&text) else { return };
    // A session's number is not given out again while it has members, and its leader is dead.
    let is_another = start_time(session).is_some_and(|time| Some(time) != started);
    if session == std::process::id() as i32 || is_another || procfs::sys::kernel::random::boot_id().ok() != Some(boot) {
        return;
    }
    for stat in
        procfs::process::all_processes().into_iter().flatten().flatten().filter_map(|process| process.stat().ok())
    {
        if stat.session == session && ((stat.starttime + 1) * 1000 / procfs::ticks_per_second()) as Millis >= since {
            _ = killpg(Pid::from_raw(stat.pgrp), Signal::SIGKILL);
        }
    }
}

/// Nothing that this guard has started needs to be ended by the next.
pub fn note_idle(folder: &Path) -> Result<()> {
    Ok(fs_err::remove_file(folder.join(RUNNING))?)
}

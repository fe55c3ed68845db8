//! One program, run in a process group of its own until it ends, runs out of time or is called off.

use std::ffi::CString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::{Failure, Millis, Result};
use nix::fcntl::{FallocateFlags, FcntlArg, OFlag, fallocate, fcntl};
use nix::sys::signal::{Signal, killpg};
use nix::sys::stat::Mode;
use nix::unistd::{self, Gid, Pid, Uid};
use serde::{Deserialize, Serialize};

use super::output;

/// Between SIGTERM and SIGKILL, for a script to tidy up.
const GRACE: Duration = Duration::from_secs(2);
const TRIM_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    /// `None`: this program.
    pub program: Option<PathBuf>,
    pub arguments: Vec<String>,
    /// `None`: the agent's own.
    pub variables: Option<Vec<(String, String)>>,
    pub input: Vec<u8>,
    pub user: Option<User>,
    /// Its standard output is a message, which is read whole and shown to nobody.
    pub answers: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub uid: u32,
    /// Its own comes last.
    pub groups: Vec<u32>,
    pub home: PathBuf,
    /// The host's `root`.
    pub root: PathBuf,
}

pub struct Ran {
    pub status: ExitStatus,
    pub stopped: Option<&'static str>,
    /// Its end, unless it answers.
    pub printed: Vec<u8>,
}

#[derive(Default)]
struct Progress {
    stopped: Option<&'static str>,
    status: Option<std::io::Result<ExitStatus>>,
}

/// Wakes whoever waits for a program.
#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<Progress>, Condvar)>);

impl Stop {
    pub const TIMED_OUT: &str = "its time was up";

    pub fn because(&self, why: &'static str) {
        self.update(|progress| _ = progress.stopped.get_or_insert(why));
    }

    fn update<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        let changed = change(&mut self.0.0.lock().unwrap_or_else(PoisonError::into_inner));
        self.0.1.notify_all();
        changed
    }

    fn wait(&self, longest: Duration, until: impl Fn(&Progress) -> bool) -> bool {
        let progress = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.1.wait_timeout_while(progress, longest, |it| !until(it)).is_ok_and(|(_, wait)| !wait.timed_out())
    }
}

impl Launch {
    pub fn of(program: &Path) -> Self {
        Self { program: Some(program.to_owned()), ..Self::default() }
    }

    /// What it leaves in the background goes on, unless it had to be stopped.
    pub fn run(&self, folder: &Path, more: &[(&str, &str)], timeout: Millis, stop: &Stop) -> Result<Ran> {
        let deadline = Instant::now() + Duration::from_millis(timeout.clamp(0, 1 << 40).unsigned_abs());
        if let Some(why) = stop.update(|it| it.stopped).or((timeout <= 0).then_some(Stop::TIMED_OUT)) {
            return Err(Failure::refused(why));
        }
        let output = if self.answers { Some(tempfile::tempfile_in(folder)?) } else { output_file(folder) };
        let to_output = || output.as_ref().and_then(|file| file.try_clone().ok()).map_or(Stdio::null(), Stdio::from);
        let mut command = self.command()?;
        command.envs(more.iter().copied()).stdin(Stdio::piped()).stdout(to_output());
        let mut child = command.stderr(if self.answers { Stdio::null() } else { to_output() }).spawn()?;
        let (group, input, told) = (Pid::from_raw(child.id() as i32), self.input.clone(), stop.clone());
        let waiting = std::thread::Builder::new().spawn(move || {
            _ = child.stdin.take().map(|mut pipe| pipe.write_all(&input));
            let status = child.wait();
            told.update(|progress| progress.status = Some(status));
        });
        waiting.inspect_err(|_| _ = killpg(group, Signal::SIGKILL))?;

        let left = || deadline.saturating_duration_since(Instant::now());
        while !stop.wait(left().min(TRIM_EVERY), |it| it.status.is_some() || it.stopped.is_some()) {
            if left().is_zero() {
                stop.because(Stop::TIMED_OUT);
            }
            output.iter().filter(|_| !self.answers).for_each(trim);
        }
        let stopped = stop.update(|it| it.stopped.filter(|_| it.status.is_none()));
        if stopped.is_some() {
            for signal in [Signal::SIGTERM, Signal::SIGKILL] {
                _ = killpg(group, signal);
                stop.wait(GRACE, |it| it.status.is_some());
            }
        }
        let status = stop.update(|it| it.status.take()).transpose()?;
        // One that hangs on a dead mount cannot be waited for.
        let status = status.unwrap_or_else(|| std::os::unix::process::ExitStatusExt::from_raw(libc::SIGKILL));
        let most = if self.answers { u64::MAX } else { output::READ as u64 };
        Ok(Ran { status, stopped, printed: output.and_then(|file| end_of(&file, most).ok()).unwrap_or_default() })
    }

    fn command(&self) -> Result<Command> {
        let mut command =
            self.program.as_ref().map_or_else(crate::changes::guard::this_program, |it| Ok(Command::new(it)))?;
        command.args(&self.arguments).process_group(0);
        if let Some(variables) = &self.variables {
            command.env_clear().envs(variables.iter().cloned());
        }
        let entry = self.user.as_ref().map(Entry::of).transpose()?;
        let prepare = move || {
            // The guard is the last that a host short of memory should lose; its steps are not.
            if let Ok(score) = nix::fcntl::open(c"/proc/self/oom_score_adj", OFlag::O_WRONLY, Mode::empty()) {
                _ = unistd::write(score, b"0");
            }
            Ok(entry.as_ref().map_or(Ok(()), Entry::enter)?)
        };
        // SAFETY: it makes only system calls, on values that were made before the fork.
        unsafe { command.pre_exec(prepare) };
        Ok(command)
    }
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
fn output_file(folder: &Path) -> Option<std::fs::File> {
    let file = tempfile::tempfile_in(folder).ok()?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND)).ok()?;
    let room = fallocate(&file, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, output::READ as _);
    (room != Err(nix::Error::ENOSPC)).then_some(file)
}

/// Gives the disk back all but the end.
fn trim(file: &std::fs::File) {
    let spare = file.metadata().map_or(0, |it| it.len()).saturating_sub(output::READ as u64);
    _ = fallocate(file, FallocateFlags::FALLOC_FL_KEEP_SIZE | FallocateFlags::FALLOC_FL_PUNCH_HOLE, 0, spare as _);
}

fn end_of(file: &std::fs::File, most: u64) -> std::io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    let mut end = vec![0; size.min(most) as usize];
    file.read_exact_at(&mut end, size.saturating_sub(most)).map(|()| end)
}

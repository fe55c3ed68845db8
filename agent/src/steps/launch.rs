//! One program, run in a process group of its own until it ends, runs out of time or is called off.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::{Failure, Millis, Result};
use serde::{Deserialize, Serialize};

use super::output;
pub use crate::os::User;
use crate::os::programs::{self, Group};

/// Between being asked to end and being killed, for a script to tidy up.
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
        let output = if self.answers {
            Some(tempfile::tempfile_in(folder)?)
        } else {
            programs::output_file(folder, output::READ)
        };
        let to_output = || output.as_ref().and_then(|file| file.try_clone().ok()).map_or(Stdio::null(), Stdio::from);
        let mut command = self.command()?;
        command.envs(more.iter().copied()).stdin(Stdio::piped()).stdout(to_output());
        let mut child = command.stderr(if self.answers { Stdio::null() } else { to_output() }).spawn()?;
        let (group, input, told) = (Group::of(child.id())?, self.input.clone(), stop.clone());
        let waiting = std::thread::Builder::new().spawn(move || {
            _ = child.stdin.take().map(|mut pipe| pipe.write_all(&input));
            let status = child.wait();
            told.update(|progress| progress.status = Some(status));
        });
        waiting.inspect_err(|_| group.kill())?;

        let left = || deadline.saturating_duration_since(Instant::now());
        while !stop.wait(left().min(TRIM_EVERY), |it| it.status.is_some() || it.stopped.is_some()) {
            if left().is_zero() {
                stop.because(Stop::TIMED_OUT);
            }
            output.iter().filter(|_| !self.answers).for_each(|file| programs::trim(file, output::READ));
        }
        let stopped = stop.update(|it| it.stopped.filter(|_| it.status.is_none()));
        if stopped.is_some() {
            for end in [Group::ask_to_end, Group::kill] {
                end(&group);
                stop.wait(GRACE, |it| it.status.is_some());
            }
        }
        let status = stop.update(|it| it.status.take()).transpose()?;
        // One that hangs on a dead mount cannot be waited for.
        let status = status.unwrap_or_else(programs::killed);
        let most = if self.answers { u64::MAX } else { output::READ as u64 };
        Ok(Ran { status, stopped, printed: output.and_then(|file| end_of(&file, most).ok()).unwrap_or_default() })
    }

    fn command(&self) -> Result<Command> {
        let mut command = self.program.as_ref().map_or_else(programs::this_program, |it| Ok(programs::command(it)))?;
        Group::prepare(command.args(&self.arguments));
        if let Some(variables) = &self.variables {
            command.env_clear().envs(variables.iter().cloned());
        }
        programs::prepare_step(&mut command, self.user.as_ref())?;
        Ok(command)
    }
}

fn end_of(file: &std::fs::File, most: u64) -> std::io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    let mut end = vec![0; size.min(most) as usize];
    dimout_os::read_exact_at(file, &mut end, size.saturating_sub(most)).map(|()| end)
}

//! A job in the queue of `at`. atd passes over a file that its owner may not execute.

use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use dimout_model::{Failure, Result};
use dimout_readers::scripts::Action;
use dimout_survey::Present;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::changes::targets::rename::check_folder;
use crate::config::Config;
use crate::steps::launch::{Launch, User};

const EXECUTE: u32 = 0o100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Queued {
    file: PathBuf,
    on: bool,
    /// Where atd writes its pid, if it is this agent's host's.
    pid_file: Option<PathBuf>,
}

impl Queued {
    pub fn of(config: &Config, Present { origin, .. }: &Present, on: bool) -> Result<Self> {
        let file = fs_err::canonicalize(config.local(Path::new(origin)))?;
        if !file.starts_with(&config.root) {
            return Err(Failure::refused(format!("{origin} leads out of the host")));
        }
        check_folder(&file)?;
        Ok(Self { file, on, pid_file: (config.root == Path::new("/")).then(|| "/var/run/atd.pid".into()) })
    }

    pub fn settle(&self) -> Result<bool> {
        Ok(self.on != (fs_err::metadata(&self.file)?.permissions().mode() & EXECUTE != 0))
    }

    fn set(&self, on: bool) -> std::io::Result<()> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = std::fs::OpenOptions::new().read(true).custom_flags(flags).open(&self.file)?;
        let mode = file.metadata()?.permissions().mode();
        file.set_permissions(PermissionsExt::from_mode(if on { mode | EXECUTE } else { mode & !EXECUTE }))?;
        file.sync_all()?;
        // atd may sleep for an hour unless it is woken, as `at` wakes it.
        let pid =
            self.pid_file.as_ref().and_then(|path| std::fs::read_to_string(path).ok()?.trim().parse::<u32>().ok());
        if let Some(pid) = pid.filter(|pid| on && crate::os::proc::program(*pid).is_some_and(|name| name == "atd")) {
            _ = kill(Pid::from_raw(pid as i32), Signal::SIGHUP);
        }
        Ok(())
    }

    pub fn apply(&self) -> Result<()> {
        Ok(self.set(self.on)?)
    }

    /// A job that has run, or that somebody has removed, leaves nothing to undo.
    pub fn undo(&self) -> Result<()> {
        match self.set(!self.on) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    pub fn by_hand(&self) -> String {
        format!("chmod u{}x {}", if self.on { '-' } else { '+' }, shell_words::quote(&self.file.to_string_lossy()))
    }
}

/// With the variables and the folder that it was queued with. It stays in the queue.
pub fn launch(Present { job, .. }: &Present, user: User) -> Launch {
    let setting =
        job.actions.iter().filter_map(|action| if let Action::Shell(text) = action { Some(&**text) } else { None });
    let input = format!("{} || exit 1\n{}\n", setting.collect::<String>(), job.text).into_bytes();
    Launch { input, user: Some(user), variables: Some(Vec::new()), ..Launch::of(Path::new("/bin/sh")) }
}

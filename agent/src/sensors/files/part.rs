//! One mount's part of a share: how it comes to be watched, and what is seen of it.

use std::io;
use std::path::{Path, PathBuf};

use dimout_model::Millis;
use dimout_model::findings::Sight;

use super::Files;
use super::fallback::{Fallback, Need};
use super::listener::Listener;
use crate::os::fanotify::{Reach, Uses};
use crate::os::handles;
use crate::os::mounts::Mount;

pub struct Part {
    pub local: PathBuf,
    pub mount: Mount,
    /// Since when it has been watched, or why it is not.
    pub watching: Result<Millis, Blind>,
    reach: Reach,
    /// With file handles, a file that is used through another mount can be named as the share names it.
    has_handles: bool,
    pub fallback: Option<Fallback>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Blind {
    NotYet,
    /// The agent lacks the right to it.
    NoFanotify,
    NoFanotifyInKernel,
    Unwanted,
    Network,
    Vanished,
    Failed(String),
}

impl Part {
    pub fn new(local: &Path, mount: &Mount) -> Self {
        let (watching, reach) = (Err(Blind::NotYet), Reach::FileSystem);
        Self { local: local.to_owned(), mount: mount.clone(), watching, reach, has_handles: true, fallback: None }
    }

    pub fn vanished(self) -> Self {
        Self { watching: Err(Blind::Vanished), fallback: None, ..self }
    }

    pub fn sight(&self, name: &[u8]) -> Sight {
        let all = "every read and write, with its user, program and job";
        let (sees, misses, fix) = match &self.watching {
            Ok(_) if !self.has_handles => (
                all,
                "reads by way of bind mounts and containers, for want of file handles; so silence here proves nothing"
                    .into(),
                "keep the share on a file system such as ext4 or XFS, under a kernel with CONFIG_FHANDLE",
            ),
            Ok(_) if self.reach == Reach::Mount => (
                all,
                "who moves a file; and what is in a new or moved folder has a gap, for want of file-system marks"
                    .into(),
                "use Linux 5.9 or later",
            ),
            Ok(_) if self.fallback.is_some() => (
                all,
                "who moves a file; and what was in a moved folder has a gap".into(),
                "use Linux 5.9 or later, with the share outside a btrfs subvolume",
            ),
            Ok(_) => (all, String::new(), ""),
            Err(blind @ (Blind::NoFanotify | Blind::NoFanotifyInKernel)) => (
                if self.fallback.is_some() { "that a file was read or written" } else { "access times" },
                "who reads, and files that are held open; so silence here proves nothing".into(),
                match blind {
                    Blind::NoFanotify => {
                        "run the agent as root; the share's audit log, under `logs`, would name readers but prove no silence"
                    }
                    _ => "use a kernel with CONFIG_FANOTIFY; the share's audit log, under `logs`, would name readers",
                },
            ),
            Err(Blind::Unwanted) => (
                "access times",
                "reads that no log shows; so silence here proves nothing".into(),
                "take `watch_machine = false` out of agent.toml",
            ),
            Err(Blind::Network) => (
                "this host's own reads and writes, and access times",
                format!("it is a network mount ({}), and other machines' reads are not seen", self.mount.kind),
                "run an agent on the file server, or import its audit log to name readers",
            ),
            Err(Blind::Vanished) => {
                ("", "its mount has vanished".into(), "mount it again, or restart the agent if it has gone for good")
            }
            Err(Blind::Failed(error)) => ("access times", format!("it cannot be watched: {error}"), ""),
            Err(Blind::NotYet) => ("", "it is not yet watched".into(), ""),
        };
        let subject = String::from_utf8_lossy(name).into_owned();
        Sight { sensor: "fanotify".into(), subject, sees: sees.into(), misses, fix: fix.into() }
    }

    /// Whether reads can go unseen in a way that must count against the coverage of a wider folder too.
    pub fn hides_reads(&self) -> bool {
        match &self.watching {
            Ok(_) => !self.has_handles,
            Err(blind) => !matches!(blind, Blind::NoFanotify | Blind::NoFanotifyInKernel | Blind::Unwanted),
        }
    }

    pub fn has_vanished(&self) -> bool {
        self.watching == Err(Blind::Vanished)
    }

    /// Whether access times would show reads that the live sensors do not.
    pub fn needs_access_times(&self) -> bool {
        self.mount.is_network() || !self.has_handles || self.watching.is_err() && self.fallback.is_none()
    }

    pub fn watch(&mut self, files: &Files, listener: Result<&Listener<'_>, &io::Error>) -> Result<(), Blind> {
        if !files.context.config.watch_machine {
            return Err(Blind::Unwanted);
        }
        let failed = |error: &dyn std::fmt::Display| Blind::Failed(error.to_string());
        let marked = match listener {
            Ok(it) => it.uses.watch(&self.local).map(|reach| (it, reach)).map_err(|error| failed(&error)),
            Err(error) if error.raw_os_error() == Some(libc::ENOSYS) => Err(Blind::NoFanotifyInKernel),
            Err(_) => Err(Blind::NoFanotify),
        };
        if self.mount.is_network() {
            return Err(Blind::Network);
        }
        let (listener, reach) = marked.inspect_err(|_| {
            self.fallback = self.fallback.take().or_else(|| Fallback::watch(files, &self.local, Need::Everything).ok());
        })?;
        (self.reach, self.has_handles, self.fallback) = (reach, handles::work_in(&self.local), None);
        let is_modern = reach == Reach::FileSystem && self.has_handles;
        if !is_modern || listener.moves.as_ref().is_none_or(|moves| moves.watch(&self.local).is_err()) {
            let fallback = Fallback::watch(files, &self.local, Need::Moves).map_err(|error| match error.kind {
                notify::ErrorKind::MaxFilesWatch => failed(&"it has more folders than fs.inotify.max_user_watches"),
                _ => failed(&error),
            })?;
            fallback.tree().add(&self.local, self.folder_marks(listener)).map_err(|error| failed(&error))?;
            self.fallback = Some(fallback);
        }
        let is_heard = listener.silent_among(vec![self.local.clone()]).is_empty();
        if is_heard { Ok(()) } else { Err(failed(&"a canary read was not heard")) }
    }

    /// The files and folders whose reads may have gone unseen as folders came and went, and why.
    /// `None` if it must be watched afresh.
    pub fn follow_folders(&self, listener: Option<&Listener<'_>>) -> Option<Vec<(PathBuf, &'static str)>> {
        let Some(fallback) = &self.fallback else { return Some(Vec::new()) };
        let marks = listener.and_then(|listener| self.folder_marks(listener));
        fallback.is_intact().then(|| fallback.tree().catch_up(marks).ok())?
    }

    fn folder_marks<'a>(&self, listener: &'a Listener<'_>) -> Option<&'a Uses> {
        (self.reach == Reach::Mount && self.has_handles).then_some(&listener.in_folders)
    }
}

//! One mount's part of a share: how it comes to be watched, and what is seen of it.

use std::path::{Path, PathBuf};

use dimout_model::Millis;
use dimout_model::findings::Sight;

use super::Files;
use super::fallback::{Fallback, Need};
use super::listener::Listener;
use crate::os::fanotify::Reach;
use crate::os::mounts::Mount;

pub struct Part {
    pub local: PathBuf,
    pub mount: Mount,
    /// Since when it has been watched, or why it is not.
    pub watching: Result<Millis, Blind>,
    reach: Reach,
    pub fallback: Option<Fallback>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Blind {
    NotYet,
    NoFanotify,
    Unwanted,
    Network,
    Vanished,
    Failed(String),
}

impl Part {
    pub fn new(local: &Path, mount: &Mount) -> Self {
        let (watching, reach) = (Err(Blind::NotYet), Reach::FileSystem);
        Self { local: local.to_owned(), mount: mount.clone(), watching, reach, fallback: None }
    }

    pub fn vanished(self) -> Self {
        Self { watching: Err(Blind::Vanished), fallback: None, ..self }
    }

    pub fn sight(&self, name: &[u8]) -> Sight {
        let all = "every read and write, with its user, program and job";
        let (sees, misses, fix) = match &self.watching {
            Ok(_) if self.reach == Reach::FileSystem => (all, String::new(), ""),
            Ok(_) => (all, "reads by way of bind mounts and containers".into(), "use Linux 4.20 or later"),
            Err(Blind::NoFanotify) => (
                if self.fallback.is_some() { "that a file was read or written" } else { "access times" },
                "who reads, and files that are held open; so silence here proves nothing".into(),
                "run the agent as root; the share's audit log, under `logs`, would name readers but prove no silence",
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
            Ok(_) => self.reach != Reach::FileSystem,
            Err(blind) => !matches!(blind, Blind::NoFanotify | Blind::Unwanted),
        }
    }

    pub fn has_vanished(&self) -> bool {
        self.watching == Err(Blind::Vanished)
    }

    pub fn watch(&mut self, files: &Files, listener: Option<&Listener<'_>>) -> Result<(), Blind> {
        if !files.context.config.watch_machine {
            return Err(Blind::Unwanted);
        }
        let failed = |error: &dyn std::fmt::Display| Blind::Failed(error.to_string());
        let marked = listener.map(|listener| (listener, listener.uses.watch(&self.local)));
        if self.mount.is_network() {
            return Err(Blind::Network);
        }
        let (listener, reach) = match marked {
            Some((listener, Ok(reach))) => (listener, reach),
            refused => {
                self.fallback =
                    self.fallback.take().or_else(|| Fallback::watch(files, &self.local, Need::Everything).ok());
                return Err(refused
                    .and_then(|(_, marked)| marked.err())
                    .map_or(Blind::NoFanotify, |error| failed(&error)));
            }
        };
        (self.reach, self.fallback) = (reach, None);
        if listener.moves.as_ref().is_none_or(|moves| moves.watch(&self.local).is_err()) {
            self.fallback = Some(Fallback::watch(files, &self.local, Need::Moves).map_err(|error| failed(&error))?);
        }
        let is_heard = listener.silent_among(vec![self.local.clone()]).is_empty();
        if is_heard { Ok(()) } else { Err(failed(&"a canary read was not heard")) }
    }
}

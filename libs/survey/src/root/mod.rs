//! A host's file system, read with care: links stay inside it, only regular files are opened, access
//! times stay as they are, and a mount that hangs is given up.

mod mounts;
mod patience;
#[cfg(unix)]
mod permission;
mod plain;
mod search;
#[cfg_attr(windows, path = "walk_on_windows.rs")]
mod walk;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use dimout_model::{Failure, Result};
use patience::Patience;
use rayon::prelude::*;
pub(crate) use search::Search;
use walk::{Fault, Place, Top};

use crate::accounts::Account;

/// Bytes, for a crontab, a script or a settings file.
pub const LARGEST_FILE: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unread {
    #[error("does not exist")]
    Missing,
    #[error("cannot be read by the job's user")]
    NotForUser,
    #[error("is not a regular file")]
    Irregular,
    #[error("is larger than {} MiB", LARGEST_FILE >> 20)]
    TooLarge,
    #[error("lies on a mount that does not answer")]
    Hung,
    #[error("is another host's file system, and was not searched")]
    Foreign,
    #[error("is not on this disk")]
    Elsewhere,
    #[error("cannot be read: {0}")]
    Failed(Fault),
}

impl Unread {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Missing => "restore it, or remove the job",
            Self::NotForUser => "check its owner and mode, and the user's entry in /etc/passwd",
            Self::Irregular | Self::TooLarge => "look at it yourself",
            Self::Hung => "repair the mount, or unmount it",
            Self::Foreign | Self::Elsewhere => "scan it by its own path",
            Self::Failed(fault) => fault.hint().unwrap_or("check the path and its links"),
        }
    }
}

pub struct File {
    pub bytes: Vec<u8>,
    pub owner: u32,
}

impl File {
    pub fn text(&self) -> String {
        dimout_readers::text::to_string(&self.bytes)
    }
}

pub struct Status {
    pub is_folder: bool,
    pub is_executable: bool,
    /// With links resolved.
    pub path: PathBuf,
}

/// Paths are absolute, as the host sees them. Keep one from survey to survey: it remembers hung mounts.
pub struct Root {
    top: Arc<Top>,
    /// None where no mount can hang.
    patience: Option<Mutex<Patience>>,
    /// None where no change is looked out for.
    consulted: Option<Mutex<BTreeSet<PathBuf>>>,
    /// Windows' own folder, on a disk that has one. Paths are then Windows' too.
    windows: Option<&'static str>,
}

impl Root {
    pub fn open(path: &Path) -> Result<Self> {
        let top = Top::open(path).map_err(|why| {
            Failure::not_found(format!("{} is not a folder that can be read: {why}", path.display()))
                .hint("name the folder that holds the host's etc")
        })?;
        let (windows, top) = (top.running_windows(), Arc::new(top));
        Ok(Self { top, patience: Some(Mutex::default()), consulted: Some(Mutex::default()), windows })
    }

    /// For one survey, which may use every core and may be of a Windows disk.
    pub fn at_rest(self) -> Self {
        let patience = self.patience.filter(|_| !mounts::foreign(&self.top.place().local).is_empty());
        let linux = Self { top: Arc::new(self.top.at_rest(false)), patience, consulted: None, windows: None };
        if linux.has("/etc/passwd") {
            return linux;
        }
        let disk = Self { top: Arc::new(linux.top.at_rest(true)), patience: None, consulted: None, windows: Some("") };
        let windows = [r"C:\Windows", r"C:\WINNT"].into_iter().find(|folder| disk.has(folder));
        if windows.is_some() { Self { windows, patience: linux.patience, ..disk } } else { linux }
    }

    pub(crate) fn is_at_rest(&self) -> bool {
        self.consulted.is_none()
    }

    /// Whether it is the Windows that this program runs on, and no disk.
    #[cfg(windows)]
    pub(crate) fn is_running_windows(&self) -> bool {
        self.top.running_windows().is_some()
    }

    pub(crate) fn windows(&self) -> Option<&'static str> {
        self.windows
    }

    /// `work` for each item. An agent keeps to one thread.
    pub(crate) fn each<T: Sync, U: Send>(&self, items: &[T], work: impl Fn(&T) -> U + Sync + Send) -> Vec<U> {
        if self.is_at_rest() { items.par_iter().map(work).collect() } else { items.iter().map(work).collect() }
    }

    pub(crate) fn each_mut<T: Send>(&self, items: &mut [T], work: impl Fn(&mut T) + Sync + Send) {
        if self.is_at_rest() { items.par_iter_mut().for_each(work) } else { items.iter_mut().for_each(work) }
    }

    /// A path from the top, as the host would write it.
    fn shown(&self, path: &str) -> String {
        let path = if path.is_empty() { "/" } else { path };
        match path.as_bytes() {
            _ if self.windows.is_none() => path.to_owned(),
            [b'/', b'D'..=b'Z', b'$', b'/', ..] => format!("{}:{}", &path[1..2], path[3..].replace('/', "\\")),
            _ => format!("C:{}", path.replace('/', "\\")),
        }
    }

    /// The way from the top to one of the host's paths. None for a share, or for another drive, unless a
    /// folder such as `D$` stands for it.
    pub(crate) fn within(&self, path: &str) -> Option<String> {
        match path.as_bytes() {
            [b'c' | b'C', b':', ..] if self.windows.is_some() => Some(path[2..].replace('\\', "/")),
            [_, b':', b'\\', ..] if self.windows.is_some() && self.has(&format!(r"C:\{}$", &path[..1])) => {
                Some(format!("/{}${}", &path[..1], path[2..].replace('\\', "/")))
            }
            [b'\\', ..] | [_, b':', b'\\', ..] => None,
            _ => Some(path.to_owned()),
        }
    }

    /// With an account, only if that account could read it.
    pub(crate) fn read(&self, path: &str, account: Option<&Arc<Account>>) -> Result<File, Unread> {
        self.consult(path);
        self.bytes(path.as_ref(), account).map(|(file, real)| {
            self.consult(real);
            file
        })
    }

    /// The file, and its path with links resolved.
    pub(crate) fn bytes(&self, path: &Path, account: Option<&Arc<Account>>) -> Result<(File, PathBuf), Unread> {
        self.at(path, account, |place, account| {
            let (file, metadata) = place.open_regular(account)?;
            let mut bytes = Vec::new();
            file.take(if metadata.len() > LARGEST_FILE { 512 } else { LARGEST_FILE }).read_to_end(&mut bytes)?;
            // A compiled program may be of any size: its start is enough to tell what it is.
            if metadata.len() > LARGEST_FILE && !bytes.contains(&0) {
                return Err(Unread::TooLarge);
            }
            Ok((File { bytes, owner: place.owner() }, place.path))
        })
    }

    /// A file of any size, and its path with links resolved.
    pub(crate) fn stream(&self, path: &str) -> Result<(std::fs::File, PathBuf), Unread> {
        self.at(path, None, |place, _| Ok((place.open_regular(None)?.0, place.path)))
    }

    /// The names in a folder, sorted. A name that is not UTF-8 is none that a scheduler takes.
    pub(crate) fn list(&self, folder: &str) -> Result<Vec<String>, Unread> {
        self.consult(folder);
        self.names(folder)
    }

    /// As `list`, for a folder whose changes do not call for a new survey.
    pub(crate) fn names(&self, folder: &str) -> Result<Vec<String>, Unread> {
        self.at(folder, None, |place, _| {
            let mut names = place.names()?;
            names.sort();
            Ok(names)
        })
    }

    pub(crate) fn status(&self, path: &str, account: Option<&Arc<Account>>) -> Result<Status, Unread> {
        self.at(path, account, |place, _| {
            Ok(Status { is_folder: place.is_folder(), is_executable: place.is_executable(), path: place.path })
        })
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.status(path, None).is_ok()
    }

    /// What a link says, whether or not that exists.
    pub(crate) fn link(&self, path: &str) -> Option<String> {
        let path = self.within(path)?;
        let (folder, name) =
            path.rsplit_once(std::path::is_separator).map(|(folder, name)| (folder, name.to_owned()))?;
        self.at(folder, None, move |place, _| place.link(&name)).ok()?.into_string().ok()
    }

    /// Where a change to `path` would show: the folder that it is or lies in (or else the nearest that
    /// exists), and the path to look out for there. Both have their links resolved.
    pub fn nearest_folder(&self, path: &Path) -> Option<(PathBuf, PathBuf)> {
        path.ancestors().find_map(|above| {
            let folder = self.status(above.to_str()?, None).ok().filter(|status| status.is_folder)?.path;
            let next: PathBuf = path.strip_prefix(above).ok()?.iter().take(1).collect();
            Some((folder.clone(), folder.iter().chain(&next).collect()))
        })
    }

    fn consult(&self, path: impl AsRef<Path>) {
        self.consulted
            .iter()
            .for_each(|all| _ = all.lock().unwrap_or_else(PoisonError::into_inner).insert(path.as_ref().into()));
    }

    pub(crate) fn take_consulted(&self) -> BTreeSet<PathBuf> {
        let all =
            self.consulted.iter().map(|all| std::mem::take(&mut *all.lock().unwrap_or_else(PoisonError::into_inner)));
        all.flatten().collect()
    }

    fn at<T: Send + 'static>(
        &self,
        path: impl Into<PathBuf>,
        account: Option<&Arc<Account>>,
        work: impl FnOnce(Place, Option<&Account>) -> Result<T, Unread> + Send + 'static,
    ) -> Result<T, Unread> {
        let mut path: PathBuf = path.into();
        if !path.starts_with("/") {
            let text = path.to_string_lossy();
            // Never a share: a task's author could have the agent sign in to a server of their own.
            let is_own_drive = self.top.running_windows().is_some() && text.get(1..2) == Some(":");
            if !is_own_drive {
                path = self.within(&text).ok_or(Unread::Elsewhere)?.into();
            }
        }
        // A Windows disk's modes are those of its mount, and say nothing of its users.
        let (top, account) = (self.top.clone(), account.filter(|_| self.windows.is_none()).cloned());
        let work = move |trail: Option<&patience::Trail>| {
            work(top.walk(&path, account.as_deref(), trail)?, account.as_deref())
        };
        match &self.patience {
            Some(patience) => {
                patience.lock().unwrap_or_else(PoisonError::into_inner).wait_for(|trail| work(Some(trail)))
            }
            None => work(None),
        }
    }
}

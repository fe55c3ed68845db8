//! Resolves a path one name at a time, as if the root were `/`.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat, readlinkat};
use nix::sys::stat::{FileStat, Mode, SFlag, fstat};

use super::patience::Trail;
use super::{Unread, permission};
use crate::accounts::Account;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// Names a file without opening it, which could block or set a device going.
const HANDLE: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

/// Folders that one thread keeps open, on a disk at rest.
const MOST_KEPT: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.desc())]
pub struct Fault(Errno);

impl Fault {
    pub(super) fn hint(&self) -> Option<&'static str> {
        matches!(self.0, Errno::EACCES | Errno::EPERM).then_some("run as root")
    }
}

impl From<Errno> for Unread {
    fn from(errno: Errno) -> Self {
        if matches!(errno, Errno::ENOENT | Errno::ENOTDIR) { Self::Missing } else { Self::Failed(Fault(errno)) }
    }
}

impl From<std::io::Error> for Unread {
    fn from(error: std::io::Error) -> Self {
        error.raw_os_error().map_or(Errno::EIO, Errno::from_raw).into()
    }
}

pub struct Top {
    place: Place,
    is_at_rest: bool,
    /// Names match in any letter case, as on Windows.
    any_case: bool,
}

thread_local! {
    /// The latest first.
    static KEPT: RefCell<VecDeque<Place>> = RefCell::default();
}

#[derive(Clone)]
pub struct Place {
    pub handle: Arc<OwnedFd>,
    pub stat: FileStat,
    /// As the host sees it.
    pub path: PathBuf,
    /// As this process does.
    pub local: PathBuf,
    folder: Arc<OwnedFd>,
    list: Arc<permission::List>,
}

impl Top {
    pub fn open(path: &Path) -> std::io::Result<Self> {
        let local = path.canonicalize()?;
        let handle = Arc::new(open(&local, HANDLE | OFlag::O_DIRECTORY, Mode::empty())?);
        let place = Place {
            stat: fstat(&handle)?,
            path: "/".into(),
            local,
            folder: handle.clone(),
            handle,
            list: Arc::default(),
        };
        Ok(Self { place, is_at_rest: false, any_case: false })
    }

    pub fn at_rest(&self, any_case: bool) -> Self {
        Self { place: self.place.clone(), is_at_rest: true, any_case }
    }

    pub fn running_windows(&self) -> Option<&'static str> {
        None
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn walk(&self, path: &Path, account: Option<&Account>, trail: Option<&Trail>) -> Result<Place, Unread> {
        let (mut places, mut ahead, mut links) = (Vec::<Place>::new(), steps(path), 0);
        while let Some(name) = ahead.pop() {
            if name == ".." {
                places.pop();
                continue;
            }
            // The top's own mode is that of a mount point or a copy, not the host's.
            let here =
                places.last().map_or(Ok(&self.place), |here| here.check(account, permission::SEARCH).map(|()| here))?;
            trail.map_or(Ok(()), |trail| trail.enter(&here.local.join(&name)))?;
            let place = self.step(here, &name)?;
            if !place.is(SFlag::S_IFLNK) {
                places.push(place);
                continue;
            }
            links += 1;
            if links > MOST_LINKS {
                return Err(Errno::ELOOP.into());
            }
            let target = PathBuf::from(readlinkat(&place.handle, "")?);
            if target.is_absolute() {
                places.clear();
            }
            ahead.extend(steps(&target));
        }
        let place = places.pop().unwrap_or_else(|| self.place.clone());
        // Reading /proc/kmsg, for one, takes the messages away.
        if place.path.starts_with("/proc") || place.path.starts_with("/sys") {
            Err(Unread::Irregular)
        } else {
            Ok(place)
        }
    }

    fn step(&self, here: &Place, name: &OsStr) -> nix::Result<Place> {
        let is_it = |kept: &Place| Arc::ptr_eq(&kept.folder, &here.handle) && kept.path.file_name() == Some(name);
        let kept = KEPT.with_borrow_mut(|kept| kept.iter().position(is_it).and_then(|at| kept.remove(at)));
        let place = match kept.map_or_else(|| here.child(name), Ok) {
            Err(Errno::ENOENT) if self.any_case => here.child(&here.namesake(name).ok_or(Errno::ENOENT)?)?,
            outcome => outcome?,
        };
        if self.is_at_rest && place.is(SFlag::S_IFDIR) {
            KEPT.with_borrow_mut(|kept| {
                kept.truncate(MOST_KEPT - 1);
                kept.push_front(place.clone());
            });
        }
        Ok(place)
    }
}

/// The last comes first.
fn steps(path: &Path) -> Vec<OsString> {
    let steps = path.components().filter(|step| matches!(step, Component::Normal(_) | Component::ParentDir));
    steps.rev().map(|step| step.as_os_str().to_owned()).collect()
}

impl Place {
    fn child(&self, name: &OsStr) -> nix::Result<Self> {
        let handle = Arc::new(openat(&self.handle, name, HANDLE | OFlag::O_NOFOLLOW, Mode::empty())?);
        let (path, local) = (self.path.join(name), self.local.join(name));
        Ok(Self { stat: fstat(&handle)?, handle, path, local, folder: self.handle.clone(), list: Arc::default() })
    }

    /// The name in this folder that differs from `name` only in letter case.
    fn namesake(&self, name: &OsStr) -> Option<OsString> {
        let (wanted, mut folder) =
            (name.to_str()?.to_lowercase(), nix::dir::Dir::from_fd(self.open(OFlag::O_DIRECTORY).ok()?).ok()?);
        let mut names =
            folder.iter().map_while(Result::ok).filter_map(|entry| entry.file_name().to_str().ok().map(str::to_owned));
        names.find(|name| name.to_lowercase() == wanted).map(Into::into)
    }

    pub fn is_folder(&self) -> bool {
        self.is(SFlag::S_IFDIR)
    }

    pub fn is_executable(&self) -> bool {
        self.stat.st_mode & 0o111 != 0
    }

    pub fn owner(&self) -> u32 {
        self.stat.st_uid
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields are narrower on some processors")]
    pub fn identity(&self) -> [i64; 3] {
        [self.stat.st_ino as i64, self.stat.st_size as i64, self.stat.st_mtime as i64]
    }

    pub fn names(&self) -> Result<Vec<String>, Unread> {
        let mut names = Vec::new();
        for entry in nix::dir::Dir::from_fd(self.open(OFlag::O_DIRECTORY)?)?.iter() {
            names.extend(
                entry?.file_name().to_str().ok().filter(|name| !matches!(*name, "." | "..")).map(str::to_owned),
            );
        }
        Ok(names)
    }

    pub fn link(&self, name: &str) -> Result<OsString, Unread> {
        Ok(readlinkat(&self.handle, name)?)
    }

    pub fn open_regular(&self, account: Option<&Account>) -> Result<(std::fs::File, std::fs::Metadata), Unread> {
        if !self.is(SFlag::S_IFREG) {
            return Err(Unread::Irregular);
        }
        self.check(account, permission::READ)?;
        let file = std::fs::File::from(self.open(OFlag::empty())?);
        let metadata = file.metadata()?;
        // It may have been swapped since it was checked.
        if (metadata.dev(), metadata.ino()) != (self.stat.st_dev, self.stat.st_ino) {
            return Err(Errno::ESTALE.into());
        }
        Ok((file, metadata))
    }

    fn is(&self, kind: SFlag) -> bool {
        SFlag::from_bits_truncate(self.stat.st_mode) & SFlag::S_IFMT == kind
    }

    pub fn check(&self, account: Option<&Account>, wanted: u32) -> Result<(), Unread> {
        let allowed =
            account.is_none_or(|account| permission::allows(account, &self.stat, &self.local, &self.list, wanted));
        if allowed { Ok(()) } else { Err(Unread::NotForUser) }
    }

    pub fn open(&self, flags: OFlag) -> nix::Result<OwnedFd> {
        open_in(&self.folder, self.path.file_name().unwrap_or(".".as_ref()), flags)
    }
}

pub fn open_in<P: nix::NixPath + ?Sized>(folder: impl AsFd, name: &P, flags: OFlag) -> nix::Result<OwnedFd> {
    let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    // Only root and the owner may leave the access time alone.
    match openat(&folder, name, flags | OFlag::O_NOATIME, Mode::empty()) {
        Err(Errno::EPERM) => openat(&folder, name, flags, Mode::empty()),
        opened => opened,
    }
}

//! Where a host's documents are: on its shares, and wherever its jobs start them from.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use dimout_model::Result;
use dimout_readers::documents;
use serde::{Deserialize, Serialize};

use crate::os::folders;
use crate::os::mounts::Mounts;
use crate::sensors::Context;
use crate::sensors::files::shares::{self, Share};

pub const MOST_FILES: usize = 50_000;

/// One version of a file.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub device: u64,
    inode: u64,
    size: u64,
    written: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino(), size: file.size(), written: (file.mtime(), file.mtime_nsec()) }
    }
}

pub struct Found {
    pub local: PathBuf,
    pub stamp: Stamp,
    owner: u32,
}

impl Found {
    /// It fails where the file's access time would move, and where it is no longer the file that was listed.
    pub fn open(&self) -> io::Result<File> {
        let flags = libc::O_NOATIME | libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = File::options().read(true).custom_flags(flags).open(&self.local)?;
        if Stamp::of(&file.metadata()?) == self.stamp { Ok(file) } else { Err(io::ErrorKind::Interrupted.into()) }
    }
}

pub struct Listing {
    /// By the name that findings give it.
    pub files: BTreeMap<String, Found>,
    pub shares: Vec<Share>,
    /// Shares on other machines, where a read of dimout's would be taken for somebody's.
    pub remote: Vec<PathBuf>,
    pub unlisted_folders: usize,
    /// How many files of any kind were looked at.
    pub entries: u32,
    mounts: Mounts,
}

impl Listing {
    pub fn of(context: &Context) -> Result<Self> {
        let mounts = Mounts::read()?;
        let shares = shares::find(context, &mounts).0;
        let mut listing = Self {
            files: BTreeMap::new(),
            shares: Vec::new(),
            remote: Vec::new(),
            unlisted_folders: 0,
            entries: 0,
            mounts,
        };
        for share in shares {
            if listing.is_remote(&share.local) {
                listing.remote.push(share.named);
                continue;
            }
            folders::walk(&share.local, |path, file| {
                listing.entries = listing.entries.saturating_add(1);
                match file {
                    Ok(file) => listing.add(path, &file, || String::from_utf8(share.name_of(path)?).ok()),
                    Err(_) => listing.unlisted_folders += 1,
                }
                listing.files.len() < MOST_FILES && !context.stopping()
            });
            listing.shares.push(share);
        }
        let surveyed = context.shared.surveyed.borrow().clone().unwrap_or_default();
        for declared in surveyed.definitions.iter().filter_map(|job| job.declared.as_ref()) {
            // Code is what the job's user could read.
            declared
                .code
                .iter()
                .filter(|path| declared.starts.contains(path))
                .for_each(|path| _ = listing.add_named(context, path, |_| true));
        }
        Ok(listing)
    }

    /// A document that another starts is read if one user owns them both. False if it is not new.
    pub fn add_started(&mut self, context: &Context, name: &str, starter: &str) -> bool {
        let owner = self.files.get(starter).map(|file| file.owner);
        self.add_named(context, name, |file| Some(file.uid()) == owner)
    }

    fn add_named(&mut self, context: &Context, name: &str, is_allowed: impl Fn(&Metadata) -> bool) -> bool {
        let (local, before) = (context.config.local(Path::new(name)), self.files.len());
        if name.starts_with('/')
            && !self.is_remote(&local)
            && let Some(local) = local.canonicalize().ok().filter(|local| local.starts_with(&context.config.root))
            && let Some(file) = local.symlink_metadata().ok().filter(is_allowed)
        {
            self.add(&local, &file, || Some(name.to_owned()));
        }
        self.files.len() > before
    }

    fn add(&mut self, local: &Path, file: &Metadata, name: impl FnOnce() -> Option<String>) {
        let is_named = local
            .file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| documents::is_named_so(name) || dimout_readers::schedulers::is_named_so(name));
        if is_named
            && file.is_file()
            && self.files.len() < MOST_FILES
            && !self.is_remote(local)
            && let Some(name) = name()
        {
            self.files.insert(name, Found { local: local.to_owned(), stamp: Stamp::of(file), owner: file.uid() });
        }
    }

    fn is_remote(&self, local: &Path) -> bool {
        self.mounts.above(local).is_some_and(|mount| mount.is_network())
    }

    /// A file is gone only if the disk that it was on is still there.
    pub fn is_gone(&self, local: &Path, stamp: Stamp) -> bool {
        let is_missing =
            |path: &Path| path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        let nearest = || local.ancestors().find(|path| !is_missing(path)).filter(|path| *path != local);
        !self.is_remote(local)
            && nearest().and_then(|path| path.metadata().ok()).is_some_and(|it| it.dev() == stamp.device)
    }

    /// Excel names a file on its own share from that share's top, by a drive letter, or through the server.
    pub fn on_share(&self, host: &str, link: &str) -> Option<Vec<u8>> {
        let parts: Vec<_> = link.split(['\\', '/']).collect();
        let rest = match &parts[..] {
            ["", "", server, _share, rest @ ..]
                if server.split('.').next()?.eq_ignore_ascii_case(host.split('.').next()?) =>
            {
                rest
            }
            ["", "", ..] => return None,
            [top, rest @ ..] if top.is_empty() || top.ends_with(':') => rest,
            _ => return None,
        };
        let places = self.shares.iter().map(|share| (share, share.local.join(rest.join("/"))));
        let mut places =
            places.filter(|(_, path)| !self.is_remote(path) && path.symlink_metadata().is_ok_and(|it| it.is_file()));
        places.next().and_then(|(share, path)| share.name_of(&path))
    }
}

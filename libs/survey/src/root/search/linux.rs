//! The search on Linux, through open folders.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::dir::{Dir, Type};
use nix::fcntl::{AtFlags, OFlag};
use nix::sys::stat::{SFlag, fstatat};
use rayon::prelude::*;

use super::{DEEPEST, Search, is_passed_over};
use crate::root::walk::open_in;
use crate::root::{Root, Unread, mounts};

struct Walk<'a> {
    root: &'a Root,
    search: Search<'a>,
    /// The mounts beneath the top that are no disks of this host.
    foreign: BTreeSet<PathBuf>,
}

impl Root {
    pub(crate) fn search(&self, search: Search<'_>) {
        let top = self.top.place();
        let foreign = mounts::foreign(&top.local).into_iter();
        let foreign = foreign.filter_map(|mount| Some(Path::new("/").join(mount.strip_prefix(&top.local).ok()?)));
        Walk { root: self, search, foreign: foreign.collect() }.folder(top.open(OFlag::O_DIRECTORY), "", 0);
    }
}

impl Walk<'_> {
    fn folder(&self, opened: nix::Result<OwnedFd>, path: &str, depth: usize) {
        let refuse = |why: Unread| (self.search.visit)(&self.root.shown(path), Err(why));
        let mut folder = match opened.and_then(Dir::from_fd) {
            Ok(_) if depth > DEEPEST => return refuse(nix::errno::Errno::ENAMETOOLONG.into()),
            Ok(folder) => folder,
            Err(errno) => return refuse(errno.into()),
        };
        let mut entries = Vec::new();
        for entry in folder.iter() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(errno) => return refuse(errno.into()),
            };
            let matters = match entry.file_type() {
                Some(Type::File) => (self.search.is_wanted)(&entry.file_name().to_string_lossy()),
                Some(Type::Directory) | None => !matches!(entry.file_name().to_bytes(), b"." | b".."),
                Some(_) => false,
            };
            entries.extend(matters.then(|| (entry.file_name().to_owned(), entry.file_type())));
        }
        let folder = folder.as_fd();
        entries.par_iter().for_each(|(name, kind)| self.entry(folder, name, *kind, path, depth));
    }

    fn entry(&self, folder: BorrowedFd<'_>, name: &CStr, kind: Option<Type>, above: &str, depth: usize) {
        let shown = name.to_string_lossy();
        let path = format!("{above}/{shown}");
        // Some file systems do not say in a listing what each name is.
        let kind = kind.or_else(|| {
            match SFlag::from_bits_truncate(fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW).ok()?.st_mode)
                & SFlag::S_IFMT
            {
                SFlag::S_IFDIR => Some(Type::Directory),
                SFlag::S_IFREG if (self.search.is_wanted)(&shown) => Some(Type::File),
                _ => None,
            }
        });
        match kind {
            Some(Type::Directory) if is_passed_over(&path, &shown, depth) => {}
            Some(Type::Directory) if self.foreign.contains(Path::new(&path)) => {
                (self.search.visit)(&self.root.shown(&path), Err(Unread::Foreign));
            }
            Some(Type::Directory) => self.folder(open_in(folder, name, OFlag::O_DIRECTORY), &path, depth + 1),
            Some(_) => {
                let file = open_in(folder, name, OFlag::empty()).map(std::fs::File::from).map_err(Unread::from);
                (self.search.visit)(&self.root.shown(&path), file);
            }
            None => {}
        }
    }
}

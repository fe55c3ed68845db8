//! A share's folders, for a kernel on which each must be watched by itself.
//!
//! A new folder is watched a moment late, and one that is moved away takes its files along unnamed. Both are gaps.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::lock;
use crate::os::fanotify::Uses;
use crate::os::folders;

/// Past this many changes between two looks, the share is watched afresh.
const MOST_CHANGES: usize = 10_000;

const NEW: &str = "its folder was new, and this kernel cannot tell at once of reads through other mounts";
const MOVED: &str = "its folder was moved, and this kernel does not tell which files were in it";

#[derive(Default)]
pub struct Tree(Mutex<Folders>);

#[derive(Default)]
struct Folders {
    all: BTreeSet<PathBuf>,
    came: Vec<PathBuf>,
    left: Vec<PathBuf>,
}

impl Tree {
    /// Takes in `top` and the folders beneath it, and marks each if there are `marks`.
    pub fn add(&self, top: &Path, marks: Option<&Uses>) -> io::Result<()> {
        folders::each(top, |folder| {
            lock(&self.0).all.insert(folder.to_owned());
            marks.map_or(Ok(()), |marks| marks.watch_folder(folder))
        })
    }

    pub fn came(&self, folder: &Path) {
        let mut folders = lock(&self.0);
        if folders.came.len() < MOST_CHANGES {
            folders.all.insert(folder.to_owned());
            folders.came.push(folder.to_owned());
        }
    }

    pub fn deleted(&self, folder: &Path) {
        lock(&self.0).all.remove(folder);
    }

    /// False if it was no folder.
    pub fn left(&self, path: &Path) -> bool {
        let mut folders = lock(&self.0);
        let was_folder = folders.all.contains(path);
        if was_folder {
            folders.all.retain(|folder| !folder.starts_with(path));
            folders.left.push(path.to_owned());
        }
        was_folder
    }

    pub fn has_changed(&self) -> bool {
        let folders = lock(&self.0);
        !folders.came.is_empty() || !folders.left.is_empty()
    }

    /// Takes in the folders that have come. Returns the files and folders whose reads may have gone unseen, and why.
    pub fn catch_up(&self, marks: Option<&Uses>) -> io::Result<Vec<(PathBuf, &'static str)>> {
        let mut folders = lock(&self.0);
        let (mut came, left) = (std::mem::take(&mut folders.came), std::mem::take(&mut folders.left));
        drop(folders);
        if came.len() >= MOST_CHANGES {
            return Err(io::Error::other("folders are made too fast"));
        }
        came.sort();
        came.dedup_by(|inner, outer| inner.starts_with(outer));
        let mut unseen: Vec<_> = left.iter().map(|folder| (above_numbers(folder).to_owned(), MOVED)).collect();
        for folder in came {
            self.add(&folder, marks)?;
            if marks.is_none() {
                continue;
            }
            // A date may begin in a folder's name and end in a file's, whose family is then not beneath the folder's.
            if above_numbers(&folder) != folder {
                folders::walk(&folder, |file, _| {
                    unseen.push((file.to_owned(), NEW));
                    unseen.len() < MOST_CHANGES
                });
            }
            unseen.push((if unseen.len() < MOST_CHANGES { &folder } else { above_numbers(&folder) }.to_owned(), NEW));
        }
        Ok(unseen)
    }
}

/// The folder above those, such as `2027/01`, whose names may be part of a date.
fn above_numbers(folder: &Path) -> &Path {
    let is_number =
        |folder: &Path| folder.file_name().is_some_and(|it| it.as_encoded_bytes().iter().all(u8::is_ascii_digit));
    folder.ancestors().find(|folder| !is_number(folder)).unwrap_or(folder)
}

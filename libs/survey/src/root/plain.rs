//! Looks at single paths, for those who check whether a thing is still there.

use std::path::PathBuf;
use std::sync::Arc;

use super::{File, Root, Unread};
use crate::Account;

pub struct Look {
    pub is_folder: bool,
    /// Its inode, size and time of change, all of which a rename keeps.
    pub identity: [i64; 3],
    /// With links resolved.
    pub path: PathBuf,
}

impl Root {
    pub fn file(&self, path: &str) -> Result<File, Unread> {
        self.bytes(path.as_ref(), None).map(|(file, _)| file)
    }

    /// Only if that account could read it.
    pub fn file_as(&self, path: &str, account: &Arc<Account>) -> Result<File, Unread> {
        self.read(path, Some(account))
    }

    /// A file of any size.
    pub fn opened(&self, path: &str) -> Result<std::fs::File, Unread> {
        self.stream(path).map(|(file, _)| file)
    }

    /// The names in it, sorted.
    pub fn folder(&self, path: &str) -> Result<Vec<String>, Unread> {
        self.names(path)
    }

    pub fn look(&self, path: &str) -> Result<Look, Unread> {
        self.at(path, None, |place, _| {
            Ok(Look { is_folder: place.is_folder(), identity: place.identity(), path: place.path })
        })
    }
}

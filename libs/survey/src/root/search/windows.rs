//! The search where this program runs on Windows.

use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::{DEEPEST, Search, is_passed_over};
use crate::root::{Root, Unread};

impl Root {
    pub(crate) fn search(&self, search: Search<'_>) {
        self.search_folder(&search, &self.top.place().local, "", 0);
    }

    fn search_folder(&self, search: &Search<'_>, local: &Path, above: &str, depth: usize) {
        let listed = if depth > DEEPEST { Err(io::Error::other("it lies too deep")) } else { local.read_dir() };
        let entries = match listed.and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(error) => return (search.visit)(&self.shown(above), Err(error.into())),
        };
        entries.par_iter().for_each(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = format!("{above}/{name}");
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && !is_passed_over(&path, &name, depth) => {
                    self.search_folder(search, &entry.path(), &path, depth + 1);
                }
                Ok(kind) if kind.is_file() && (search.is_wanted)(&name) => {
                    (search.visit)(&self.shown(&path), std::fs::File::open(entry.path()).map_err(Unread::from));
                }
                _ => {}
            }
        });
    }
}

//! Where a log went when it left its place.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::Duration;

use super::content::{Content, Identity, Likeness};
use super::paths;
use super::track::Saved;

/// A copy may keep its original's time only to the second.
const SLACK: Duration = Duration::from_secs(2);

pub struct Neighbours {
    /// Oldest first.
    files: Vec<(PathBuf, Metadata)>,
}

pub struct Found {
    pub path: PathBuf,
    pub content: Content,
    pub likeness: Likeness,
}

impl Neighbours {
    /// The files in the log's folder that were written no earlier than it.
    pub fn of(log: &Saved) -> Self {
        let files = log.place.parent().into_iter().flat_map(paths::entries);
        let mut files: Vec<_> =
            files.filter_map(|path| path.metadata().ok().map(|metadata| (path, metadata))).collect();
        files.retain(|(path, metadata)| {
            Identity::of(path, metadata) == log.identity
                || metadata.is_file() && metadata.modified().is_ok_and(|time| time + SLACK >= log.modified)
        });
        files.sort_by_key(|(_, metadata)| metadata.modified().ok());
        Self { files }
    }

    pub fn copies(&self, log: &Saved) -> impl Iterator<Item = &(PathBuf, Metadata)> {
        self.files.iter().filter(move |(path, _)| paths::is_copy_of(path, &log.name))
    }

    /// The log itself under any name, or else the best copy of it. A new file in its old place may
    /// only begin alike, so that comes last. `others` are the files that hold other logs.
    pub fn find(&self, log: &Saved, others: &[Identity]) -> Option<Found> {
        let candidates = self.files.iter().filter_map(|(path, metadata)| {
            let identity = Identity::of(path, metadata);
            let (itself, in_place) = (identity == log.identity, *path == log.name);
            let may_be_copy = log.print.length > 0 && (in_place || paths::is_copy_of(path, &log.name));
            let mut content = (itself || may_be_copy).then(|| Content::open(path).ok())??;
            let likeness = content.likeness(&log.print).ok()?;
            let is_taken = others.contains(&identity);
            if likeness == Likeness::Differs || likeness == Likeness::Shorter && (itself || in_place || is_taken) {
                return None;
            }
            let rank = (!itself, is_taken, likeness, in_place, content.is_compressed());
            Some((rank, Found { path: path.clone(), content, likeness }))
        });
        candidates.min_by_key(|(rank, _)| *rank).map(|(_, found)| found)
    }
}

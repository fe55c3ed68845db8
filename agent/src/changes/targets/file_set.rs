//! The files that a name stands for: one file, a family or all in a folder.

use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use dimout_model::{Failure, Result, family};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::path_bytes;
use crate::changes::allow;
use crate::config::Config;

/// Files and folders together. Each takes a mark in the kernel or a line in the journal.
const MOST_ENTRIES: usize = 100_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct FileSet {
    /// A folder, with no link and no `..` in it.
    #[serde(with = "path_bytes")]
    pub base: PathBuf,
    /// Beneath `base`. It may have `{date}` in it. Empty: every file, at any depth.
    #[serde(with = "path_bytes")]
    rest: PathBuf,
}

fn is_dated(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().contains_str(family::DATE)
}

/// The coordinator has the names of Windows in lower case.
fn is_same(one: &[u8], other: &[u8]) -> bool {
    one == other || cfg!(windows) && one.to_lowercase() == other.to_lowercase()
}

impl FileSet {
    /// The set, and the folder that it must not lead out of.
    pub fn find<'a>(config: &'a Config, name: &[u8]) -> Result<(Self, &'a Path)> {
        let name = &*dimout_os::path_of(name);
        let missing = || Failure::not_found(format!("{} is not on this host", name.display()));
        let fixed =
            name.ancestors().find(|part| !is_dated(part)).filter(|part| part.is_absolute()).ok_or_else(missing)?;
        let rest = name.strip_prefix(fixed).map_err(Failure::internal)?;
        if !rest.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(missing());
        }
        // A share outside `root` goes by its own path.
        let share = config.shares.iter().find(|share| !share.starts_with(&config.root) && fixed.starts_with(share));
        let (local, bound) = share.map_or((config.local(fixed), &config.root), |share| (fixed.to_owned(), share));
        let found = local.canonicalize().map(dimout_os::plain).map_err(|_| missing())?;
        let set = match (found.is_dir(), found.parent(), found.file_name()) {
            (true, ..) => Self { base: found.clone(), rest: rest.to_owned() },
            (false, Some(folder), Some(file)) if found.is_file() => Self { base: folder.into(), rest: file.into() },
            _ => return Err(Failure::refused(format!("{} is not a plain file or a folder", name.display()))),
        };
        Ok((set, bound))
    }

    /// The set and the files in it now, if the host allows every one.
    pub fn resolve(config: &Config, name: &[u8]) -> Result<(Self, Vec<PathBuf>)> {
        let (set, bound) = Self::find(config, name)?;
        let covers = allow::matcher(&allow::of(config)?.brownout)?;
        let require = |path: &Path, shown: &Path| match path.starts_with(bound)
            && (covers(&config.on_host(path)) || covers(path))
        {
            true => Ok(()),
            false => Err(allow::not_covered("brownout", config.on_host(shown).display())),
        };
        // Files that are yet to come must be allowed too.
        let to_come =
            if set.is_folder() { vec![Path::new("\u{1}"), Path::new("\u{1}/\u{1}")] } else { vec![&*set.rest] };
        to_come.iter().try_for_each(|rest| require(&set.base.join(rest), &set.name()))?;
        let entries: Vec<_> = set.walk().collect();
        if entries.len() == MOST_ENTRIES {
            return Err(Failure::refused(format!("{} has {MOST_ENTRIES} files or more", name.as_bstr()))
                .hint("brown out a folder or a family within it"));
        }
        let files = entries.into_iter().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
        let files: Vec<_> = files.collect();
        files.iter().try_for_each(|file| require(file, file))?;
        Ok((set, files))
    }

    pub fn name(&self) -> PathBuf {
        self.base.join(&self.rest).components().collect()
    }

    fn is_folder(&self) -> bool {
        self.rest.as_os_str().is_empty()
    }

    fn is_flat(&self) -> bool {
        self.rest.components().count() == 1 && !self.rest.ends_with(family::DATE)
    }

    pub fn in_words(&self) -> String {
        let name = self.name().display().to_string();
        if self.is_folder() { format!("every file under {name}") } else { name }
    }

    /// Whether a file in one of the set's folders belongs to it. Where it can, it judges by the last
    /// part alone, since an opener behind a bind mount has another path to the same folder.
    pub fn contains(&self, path: &Path) -> bool {
        let inside = if self.rest.components().count() == 1 { path.file_name().map(Path::new) } else { None };
        let fits = |inside: &Path| {
            let (inside, rest) = (inside.as_os_str().as_encoded_bytes(), self.rest.as_os_str().as_encoded_bytes());
            is_same(inside, rest) || (is_dated(&self.rest) && is_same(&family::of(inside), rest))
        };
        self.is_folder() || inside.filter(|_| self.is_flat()).or(path.strip_prefix(&self.base).ok()).is_some_and(fits)
    }

    /// The set's files, and the folders in which more can appear. It follows no link and enters no other mount.
    pub fn walk(&self) -> impl Iterator<Item = DirEntry> {
        // A date can be spelled as three folders.
        let depth = if self.is_folder() {
            usize::MAX
        } else if self.is_flat() {
            1
        } else {
            3 * self.rest.components().count()
        };
        let entries = WalkDir::new(&self.base).follow_root_links(false).same_file_system(true).max_depth(depth);
        let wanted = move |entry: &DirEntry| match entry.file_type() {
            kind if kind.is_dir() => entry.depth() < depth,
            kind => kind.is_file() && self.contains(entry.path()),
        };
        entries.into_iter().flatten().filter(wanted).take(MOST_ENTRIES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Allow;

    #[test]
    fn allow_is_judged_after_links_and_dots_are_resolved() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for file in ["out/a_20270101.csv", "out/a_x.csv", "out/2027/01/02/b.csv", "flat/c.csv", "etc/secret"] {
            fs_err::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs_err::write(root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink("../etc/secret", root.join("out/link")).unwrap();
        std::os::unix::fs::symlink("out", root.join("way-in")).unwrap();
        let allow = Allow { brownout: vec!["/out/**".into(), "/flat/*".into()], ..Allow::default() };
        let config = Config { root, allow: Some(allow), ..Config::default() };
        let files = |name: &str| FileSet::resolve(&config, name.as_bytes()).map(|(_, files)| files.len());
        for (name, count) in [("/out", 3), ("/out/a_{date}.csv", 1), ("/out/{date}/b.csv", 1), ("/way-in/a_x.csv", 1)] {
            assert_eq!(files(name), Ok(count), "{name}");
        }
        for name in ["/out/link", "/out/../etc/secret", "/out/..", "/flat"] {
            assert!(files(name).unwrap_err().message.contains("does not cover"), "{name}");
        }
        assert!(files("/out/{date}/../../etc/secret").is_err());
    }
}

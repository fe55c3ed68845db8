//! From a path, folder or pattern to the files that it stands for.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use dimout_model::{Failure, Result};
use globset::GlobBuilder;
use walkdir::WalkDir;

use crate::Options;

#[derive(Clone)]
pub struct Part {
    pub path: PathBuf,
    pub name: String,
    /// The columns that folders such as `day=2024-01-31` stand for.
    pub partition: Vec<(String, Option<String>)>,
    stamp: (u64, Option<SystemTime>),
    /// What came through a pipe.
    _copy: Option<Arc<File>>,
}

fn stamp(path: &Path) -> Result<(u64, Option<SystemTime>)> {
    let metadata = fs_err::metadata(path)?;
    Ok((metadata.len(), metadata.modified().ok()))
}

impl Part {
    fn new(path: &Path, below: &Path) -> Result<Self> {
        let folders = path.strip_prefix(below).ok().and_then(Path::parent).into_iter().flatten();
        let partition = folders.filter_map(|folder| {
            let (column, value) = folder.to_str()?.split_once('=')?;
            let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
            Some((column.to_owned(), (value != "__HIVE_DEFAULT_PARTITION__").then(|| value.into_owned())))
        });
        let (name, partition) = (path.display().to_string(), partition.collect());
        Ok(Self { path: path.to_owned(), name, partition, stamp: stamp(path)?, _copy: None })
    }

    /// A pipe can be read only once, and a file's start is read several times.
    #[cfg(unix)]
    fn from_pipe(pipe: &Path, options: &Options) -> Result<Self> {
        let mut source = fs_err::File::open(pipe)?;
        let copy = crate::disk::private_file(&options.temp)
            .and_then(|mut copy| std::io::copy(&mut source, &mut copy).map(|_| copy))
            .map_err(|error| Failure::unavailable(format!("could not spill to {}: {error}", options.temp.display())))?;
        let path = PathBuf::from(format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&copy)));
        Ok(Self { name: pipe.display().to_string(), _copy: Some(copy.into()), ..Self::new(&path, &path)? })
    }

    pub fn check_unchanged(&self) -> Result<()> {
        match stamp(&self.path)? == self.stamp {
            true => Ok(()),
            false => Err(Failure::unavailable(format!("{} changed while it was read", self.name))
                .hint("compare again once the job that writes it has finished")),
        }
    }
}

#[cfg_attr(windows, expect(unused_variables, reason = "only a pipe needs the options"))]
pub fn expand(path: &Path, options: &Options) -> Result<Vec<Part>> {
    let is_pattern = |part: &std::ffi::OsStr| part.to_string_lossy().contains(['*', '?', '[', '{']);
    let (root, glob) = match fs_err::metadata(path) {
        Ok(metadata) if metadata.is_dir() => (path.to_owned(), None),
        #[cfg(unix)]
        Ok(metadata) if std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type()) => {
            return Ok(vec![Part::from_pipe(path, options)?]);
        }
        Ok(_) => return Ok(vec![Part::new(path, path)?]),
        Err(error) if !path.iter().any(is_pattern) => return Err(error.into()),
        Err(_) => {
            let root: PathBuf = path.iter().take_while(|part| !is_pattern(part)).collect();
            let pattern = path.strip_prefix(&root).unwrap_or(path).to_string_lossy();
            let glob = GlobBuilder::new(&pattern).literal_separator(true).build().map_err(Failure::invalid)?;
            let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
            (if root.as_os_str().is_empty() { ".".into() } else { root }, Some((glob.compile_matcher(), depth)))
        }
    };
    // Spark and Hive leave `_SUCCESS`, `_temporary` and `.crc` files beside the parts.
    let is_data = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name.starts_with('_') && !name.contains('='))
    };
    let depth = glob.as_ref().map_or(usize::MAX, |(_, depth)| *depth);
    if let Some(log) = ["_delta_log", ".hoodie"].iter().find(|log| glob.is_none() && root.join(log).is_dir()) {
        return Err(Failure::refused(format!(
            "{} has a {log}, so it may hold files that were replaced",
            root.display()
        ))
        .hint("export the table's current rows, or name its files with a pattern"));
    }
    let mut parts = Vec::new();
    for entry in
        WalkDir::new(&root).follow_links(true).max_depth(depth).sort_by_file_name().into_iter().filter_entry(is_data)
    {
        let entry = entry.map_err(Failure::unavailable)?;
        let below = entry.path().strip_prefix(&root).unwrap_or(entry.path());
        if entry.file_type().is_file() && glob.as_ref().is_none_or(|(glob, _)| glob.is_match(below)) {
            parts.push(Part::new(entry.path(), &root)?);
        }
    }
    match glob {
        Some(_) if parts.is_empty() => Err(Failure::not_found(format!("no file matches {}", path.display()))),
        _ => Ok(parts),
    }
}

/// Equal for two names of one file.
fn identity(path: &Path) -> Option<impl std::hash::Hash + Eq + use<>> {
    #[cfg(unix)]
    use std::os::unix::fs::MetadataExt;
    #[cfg(unix)]
    return path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    #[cfg(not(unix))]
    return path.canonicalize().ok();
}

pub fn check_apart(old: &[Part], new: &[Part], options: &Options) -> Result<()> {
    let among = |parts: &[Part]| parts.iter().filter_map(|part| identity(&part.path)).collect::<HashSet<_>>();
    let (in_old, out) = (among(old), options.out.as_deref().and_then(identity));
    let other_sheets = matches!(&options.sheet, [Some(old), Some(new)] if !old.eq_ignore_ascii_case(new));
    let shared = new.iter().find(|part| identity(&part.path).is_some_and(|file| in_old.contains(&file)));
    if let Some(part) = shared.filter(|part| !(other_sheets && super::excel::is_workbook(&part.path))) {
        return Err(Failure::refused(format!("{} is the same file on both sides, which proves nothing", part.name))
            .hint("name the old job's output and the new job's"));
    }
    match old.iter().chain(new).find(|part| out.is_some() && identity(&part.path) == out) {
        Some(part) => Err(Failure::refused(format!("{} is being compared, so it cannot be the output", part.name))),
        None => Ok(()),
    }
}

//! The schedulers' files that say by their content what they are.

use std::borrow::Cow;
use std::path::Path;

use dimout_model::command::among;
use dimout_model::findings::{Findings, Source};
use dimout_model::{Failure, Result};

use super::{Table, at, autosys, control_m, oozie, sql_agent, systemd, windows};
use crate::scripts::{self, Files, Text};
use crate::{FileFormat, Options, delimited, text};

pub struct Format {
    /// `head` is the start of the file.
    pub(super) recognise: fn(path: &str, head: &str) -> bool,
    /// A definition may go on in files beside this one, and then the table's origin may be one of those.
    pub(super) read: fn(path: &str, text: &str, beside: &dyn Files) -> Result<Table>,
}

impl Format {
    pub fn table(&self, path: &str, text: &str, beside: &dyn Files) -> Result<Table> {
        (self.read)(path, &with_line_feeds(text), beside)
    }
}

fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if delimited::line_end(text.as_bytes()) == b'\r' { text.replace('\r', "\n").into() } else { text.into() }
}

static FORMATS: &[&Format] = &[
    // One to a line.
    &at::FORMAT,
    &windows::xml::FORMAT,
    &control_m::xml::FORMAT,
    &control_m::json::FORMAT,
    &oozie::FORMAT,
    &systemd::FORMAT,
    &autosys::FORMAT,
    &windows::listing::FORMAT,
    &sql_agent::FORMAT,
];

/// Bytes that tell the format.
const HEAD: usize = 64 << 10;
/// Bytes, for a file beside a definition.
const LARGEST_BESIDE: u64 = 4 << 20;

/// Only the start of `text` is looked at.
pub fn format_of(path: &str, text: &str) -> Option<&'static Format> {
    let head = &*with_line_feeds(&text[..text.floor_char_boundary(HEAD)]);
    FORMATS.iter().copied().find(|format| (format.recognise)(path, head))
}

/// Whether a file of this name is worth opening, on a disk that holds too many to open all.
pub fn is_named_so(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let has = |words: &str| words.split(' ').any(|word| name.contains(word));
    match name.rsplit_once('.').map_or("", |(_, ending)| ending) {
        "json" => has("ctm control job folder calendar"),
        "csv" => has("task"),
        "txt" => has("jil autosys autorep autocal"),
        ending => among("jil xml sql", ending),
    }
}

pub static ANY: FileFormat =
    FileFormat { recognise: |path, head| format_of(&path.to_string_lossy(), &crate::xml::text(head)).is_some(), read };

fn read(path: &Path, text: &str, _: &Options) -> Result<Findings> {
    let path = path.to_string_lossy();
    let format = format_of(&path, text).ok_or_else(|| Failure::invalid(format!("{path} is no scheduler's file")))?;
    Ok(handed_over(&path, format.table(&path, text, &Beside)?))
}

/// A file that a search has come upon, with nothing beside it at hand. None if it is no scheduler's.
pub fn read_alone(path: &str, bytes: &[u8]) -> Option<Result<Findings>> {
    let text = crate::xml::text(bytes);
    Some(format_of(path, &text)?.table(path, &text, &scripts::NoFiles).map(|table| handed_over(path, table)))
}

/// The findings of a file that came without its host.
pub(super) fn handed_over(path: &str, mut table: Table) -> Findings {
    for job in &mut table.jobs {
        let followed = scripts::follow(job, "", &scripts::NoFiles);
        job.declare(followed.declared);
    }
    super::number_twins(&mut table.jobs);
    Findings { sources: vec![Source { path: path.to_owned(), ..table.source() }], ..table.findings() }
}

/// The file `name` in the folder of `path`, as its path and its text.
pub(super) fn beside(files: &dyn Files, path: &str, name: &str) -> Option<(String, String)> {
    let stays_here = !name.starts_with('/') && name.split('/').all(|part| part != "..");
    let path = format!("{}{name}", &path[..path.rfind(['/', '\\']).map_or(0, |at| at + 1)]);
    let text = stays_here.then(|| files.read(&path).ok()).flatten()?.text;
    Some((path, text))
}

/// This machine's files.
struct Beside;

impl Files for Beside {
    fn read(&self, path: &str) -> Result<Text, Failure> {
        let metadata = fs_err::metadata(path)?;
        if !metadata.is_file() || metadata.len() > LARGEST_BESIDE {
            return Err(Failure::refused("is no regular file of a script's size"));
        }
        Ok(Text { text: text::to_string(&fs_err::read(path)?), owner: String::new() })
    }

    fn exists(&self, path: &str) -> bool {
        Path::new(path).exists()
    }

    fn is_folder(&self, path: &str) -> bool {
        Path::new(path).is_dir()
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }
}

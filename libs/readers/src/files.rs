//! Any one file to findings, its format told from its content.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dimout_model::findings::Findings;
use dimout_model::{Failure, Result};

use crate::schedulers::windows::job_file;
use crate::{Options, documents, logs, text};

/// A kind of file that is read whole, such as a crontab.
pub struct FileFormat {
    /// `head` is the start of the file, as UTF-8 unless it is in an 8-bit encoding.
    pub recognise: fn(path: &Path, head: &[u8]) -> bool,
    /// It reports its own `Source`.
    pub read: fn(path: &Path, text: &str, options: &Options) -> Result<Findings>,
}

/// Tried in order, after the logs.
static FILE_FORMATS: &[&FileFormat] = &[
    // One to a line.
    &crate::catalogs::export::FORMAT,
    &crate::schedulers::ANY,
    &crate::schedulers::loose::CRONTAB,
];

const LARGEST_WHOLE_FILE: u64 = 256 << 20;

/// Reads one file, which may be compressed, and hands over its findings a part at a time.
pub fn read_path(path: &Path, options: &Options, sink: &mut dyn FnMut(Findings)) -> Result<()> {
    read_file(path, fs_err::File::open(path)?.into_file(), options, sink)
}

/// As [`read_path`], for a file that is open and goes by the name `path`.
pub fn read_file(path: &Path, file: std::fs::File, options: &Options, sink: &mut dyn FnMut(Findings)) -> Result<()> {
    let file = fs_err::File::from_parts(file, path);
    let modified = file.metadata()?.modified().ok().and_then(|time| jiff::Timestamp::try_from(time).ok());
    let written = options.written.or(modified.map(|time| time.as_millisecond()));
    let source = text::decode(text::decompress(Metered { file, total: options.progress.clone() })?);
    read_stream(path, source, &Options { written, ..options.clone() }, sink)
}

/// As [`read_path`], for content that is already decompressed and decoded.
pub fn read_stream(
    path: &Path,
    mut source: impl Read + Send,
    options: &Options,
    sink: &mut dyn FnMut(Findings),
) -> Result<()> {
    let name = path.display().to_string();
    let damaged = |error| Failure::invalid(format!("{name} cannot be read: {error}")).hint("take a new copy of it");
    let mut head = Vec::new();
    // What was read before an error is kept: an archive that was cut off still holds a log.
    let broken = source.by_ref().take(logs::HEAD as u64).read_to_end(&mut head).err();
    if job_file::recognise(&head) {
        return job_file::findings(&name, &head).map(sink);
    }
    let document = documents::Format::of(path, &head);
    if document.is_none()
        && let Some(reader) = logs::Reader::open(&head, options).map_err(|failure| placed(&name, failure))?
    {
        return logs::read_all(&name, reader, head.chain(Failing(broken)).chain(source), options, sink);
    }
    if let Some(error) = broken {
        return Err(damaged(error));
    }
    let format = FILE_FORMATS.iter().find(|format| document.is_none() && (format.recognise)(path, &head));
    let document = document.or_else(|| documents::Format::of_sql(path, &head));
    if format.is_none() && document.is_none() {
        return Err(unknown(&name, &head));
    }
    let source = source.take(document.filter(|_| format.is_none()).map_or(u64::MAX, |format| format.wanted));
    if source.take(LARGEST_WHOLE_FILE).read_to_end(&mut head).map_err(damaged)? as u64 == LARGEST_WHOLE_FILE {
        let message = format!("{name} is larger than {} MiB", LARGEST_WHOLE_FILE >> 20);
        return Err(Failure::refused(message).hint("split it into smaller files"));
    }
    match (format, document) {
        (Some(format), _) => sink((format.read)(path, &crate::xml::text(&head), options)?),
        (None, Some(format)) => sink(format.read_given(path, &head, options.dialect)?),
        (None, None) => {}
    }
    Ok(())
}

fn placed(name: &str, failure: Failure) -> Failure {
    Failure { message: format!("{name}: {failure}"), ..failure }
}

fn unknown(name: &str, head: &[u8]) -> Failure {
    if head.trim_ascii().is_empty() {
        return Failure::invalid(format!("{name} is empty")).hint("if it is a log, look for its rotated copies");
    }
    Failure::invalid(format!("{name} is in no format that dimout knows")).hint(
        "docs/query-logs.md lists the logs that are read; for query history as CSV or JSON Lines, \
         name its columns, as in --column sql=QUERY_TEXT --column user=LOGIN",
    )
}

struct Metered {
    file: fs_err::File,
    total: Arc<AtomicU64>,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&length| _ = self.total.fetch_add(length as u64, Ordering::Relaxed))
    }
}

/// Puts an error back where it was met.
struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

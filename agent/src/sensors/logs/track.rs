//! One log from its first byte to its last, wherever rotation takes it.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use dimout_model::findings::{DatasetKind, Findings};
use dimout_model::{Failure, Millis, Result};
use dimout_readers::Options;
use dimout_readers::logs::{Format, HEAD, Known, Log, Part, Subject};
use dimout_sql::Analyzer;
use serde::{Deserialize, Serialize};

use super::content::{Content, Identity, Likeness, Print, Samples};
use super::paths;
use crate::config::Config;
use crate::outbox::Change;

pub const KEY: &str = "logs/";
const PIECE: usize = 256 << 10;
/// So many pieces of one log are read before the others have their turn.
const TURN: usize = 64;
/// In bytes. The outbox holds many batches to a page, and several copies of a page in memory.
const BATCH: usize = 96 << 10;
/// After a restart, so much before the saved place is read again to learn who each session is.
const REPLAY: u64 = 64 << 20;
const BETWEEN_TRIES_TO_RECOGNISE: Duration = Duration::from_secs(30);

/// What every track reads with.
pub struct Reading<'a> {
    pub config: &'a Config,
    pub options: Options,
    pub known: Known,
    pub analyzer: Analyzer,
    pub send: &'a mut dyn FnMut(Findings, Vec<Change>) -> Result<()>,
}

/// Stored with each batch, or not at all.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    pub key: String,
    /// `LogSpan.reader`. The logs that follow each other at one path share it, as they are known to
    /// differ however alike they are. Any other file may be a copy, which the coordinator will see.
    pub reader: String,
    /// Where it was first seen, and where it is now.
    pub name: PathBuf,
    pub place: PathBuf,
    pub identity: Identity,
    pub modified: SystemTime,
    pub print: Print,
    taken: (u64, Part),
    /// When it was last known to have been read to its end.
    pub at: Millis,
    /// For each database, when it last showed a query.
    pub queried: BTreeMap<String, Millis>,
    /// The sensor and the format that it has shown statements under.
    pub statements: Option<(String, String)>,
}

pub enum Progress {
    CaughtUp,
    Behind,
    /// The file no longer holds what was read from it.
    Replaced,
}

pub struct Track {
    pub saved: Saved,
    pub family: PathBuf,
    pub content: Option<Content>,
    log: Option<(Log, Samples)>,
    /// The file's length and time when it had been read to its end.
    seen: Option<(u64, SystemTime)>,
    /// Its last record may yet go on.
    unpaused: bool,
    unrecognised: Option<Instant>,
    pub changed: Instant,
    /// No name leads to it any more, but a server may still write to it.
    pub unlinked: bool,
    /// All that it held at the last look has been read.
    pub caught_up: bool,
}

impl Track {
    pub fn new(path: &Path, metadata: &Metadata, reader: Option<String>, now: Millis) -> Self {
        let random = || format!("{:032x}", fastrand::u128(..));
        Self::resume(Saved {
            key: format!("{KEY}{}", random()),
            reader: reader.unwrap_or_else(random),
            name: path.to_owned(),
            place: path.to_owned(),
            identity: Identity::of(path, metadata),
            modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            print: Print::default(),
            taken: Default::default(),
            at: now,
            queried: BTreeMap::new(),
            statements: None,
        })
    }

    pub fn resume(saved: Saved) -> Self {
        let (family, (content, log, seen, unrecognised)) = (paths::family(&saved.name), Default::default());
        let (unpaused, unlinked, caught_up) = Default::default();
        Self { saved, family, content, log, seen, unpaused, unrecognised, changed: Instant::now(), unlinked, caught_up }
    }

    pub fn is_unknown(&self) -> bool {
        self.unrecognised.is_some() && self.seen.is_none_or(|(length, _)| length > 1024)
    }

    pub fn is_idle(&self, metadata: &Metadata) -> bool {
        !self.unpaused && self.seen == metadata.modified().ok().map(|time| (metadata.len(), time))
    }

    pub fn move_to(&mut self, path: PathBuf, content: Content) -> io::Result<()> {
        self.saved.identity = Identity::of_open(&content.file)?;
        (self.saved.place, self.content, self.seen, self.unlinked) = (path, Some(content), None, false);
        Ok(())
    }

    /// Frees what a log that may never grow again holds.
    pub fn rest(&mut self) {
        (self.content, self.log) = (None, None);
    }

    /// After an error, goes back to the last batch that was stored.
    pub fn go_back(&mut self) {
        (self.log, self.seen, self.unpaused) = (None, None, false);
    }

    /// Gives up its parser, which knows the sessions, for the next file of its server.
    pub fn hand_over(&mut self, reading: &mut Reading) -> Result<Option<Log>> {
        self.close(Log::pause, reading)?;
        Ok(self.log.take().map(|(log, _)| log))
    }

    /// Reports all that it holds back.
    pub fn close(&mut self, how: fn(&mut Log, &mut Analyzer), reading: &mut Reading) -> Result<()> {
        self.unpaused = false;
        self.log.iter_mut().for_each(|(log, _)| how(log, &mut reading.analyzer));
        self.send(reading)
    }

    /// The formats of a log that has not begun, once it holds enough to tell.
    pub fn formats_of_new(&mut self, reading: &Reading) -> Option<Vec<&'static Format>> {
        if self.log.is_some() || self.saved.print.length > 0 || self.unrecognised.is_some() {
            return None;
        }
        let head = Content::open(&self.saved.place).ok()?.read(0, HEAD).ok()?;
        Some(Log::open("", &head, &reading.options).ok()??.formats())
    }

    pub fn has_formats(&self, formats: &[&Format]) -> bool {
        self.log
            .as_ref()
            .is_some_and(|(log, _)| log.formats().iter().map(|f| f.name).eq(formats.iter().map(|f| f.name)))
    }

    pub fn begin_with(&mut self, mut log: Log, earlier: Saved, reading: &Reading) {
        (self.saved.queried, self.saved.statements) = (earlier.queried, earlier.statements);
        log.seek(&self.name(reading), 0, Default::default());
        self.log = Some((log, Samples::default()));
    }

    fn name(&self, reading: &Reading) -> String {
        reading.config.on_host(&self.saved.name).display().to_string()
    }

    /// Reads what is new in `content`.
    pub fn read(&mut self, content: &mut Content, reading: &mut Reading) -> Result<Progress> {
        let metadata = content.file.metadata()?;
        let seen = Some((metadata.len(), metadata.modified()?));
        if self.seen == seen {
            return if self.unpaused { self.close(Log::pause, reading) } else { Ok(()) }.map(|()| Progress::CaughtUp);
        }
        // A compressed file is checked when it is found, and does not change.
        if !(content.is_compressed() && self.log.is_some()) && content.likeness(&self.saved.print)? != Likeness::Holds {
            return Ok(Progress::Replaced);
        }
        if self.log.is_none() && !self.open(content, metadata.len(), reading)? {
            (self.seen, self.saved.modified) = (seen, metadata.modified()?);
            return Ok(Progress::CaughtUp);
        }
        let (mut progress, mut before) = (Progress::Behind, None);
        for _ in 0..TURN {
            let Some((log, samples)) = &mut self.log else { break };
            if before.is_none() {
                before = Some(samples.length());
                log.know(reading.known.clone());
            }
            let Some(bytes) = samples.read_on(content, PIECE)? else { return Ok(Progress::Replaced) };
            log.feed(&bytes, &mut reading.analyzer);
            (self.saved.print, self.saved.modified) = (samples.print(), metadata.modified()?);
            (self.unpaused, self.changed) = (true, Instant::now());
            if bytes.len() < PIECE {
                log.settle(before.unwrap_or(0), &mut reading.analyzer);
                (progress, self.seen) = (Progress::CaughtUp, seen);
                break;
            } else if log.size() > BATCH {
                self.send(reading)?;
            }
        }
        self.send(reading).map(|()| progress)
    }

    /// False if there is nothing to read, or no telling its format yet.
    fn open(&mut self, content: &mut Content, length: u64, reading: &mut Reading) -> Result<bool> {
        let (taken, _) = self.saved.taken;
        let tried = self.unrecognised.is_some_and(|tried| tried.elapsed() < BETWEEN_TRIES_TO_RECOGNISE);
        if tried && length > HEAD as u64 || content.read(taken, 1)?.is_empty() {
            return Ok(false);
        }
        let name = self.name(reading);
        let mut open_at =
            |offset| Ok::<_, Failure>(Log::open(&name, &content.read(offset, HEAD)?, &reading.options).unwrap_or(None));
        let log = match open_at(0)? {
            None if length > HEAD as u64 => open_at(length - HEAD as u64)?,
            log => log,
        };
        self.unrecognised = log.is_none().then(Instant::now);
        let Some(mut log) = log else { return Ok(false) };
        let mut samples = Samples::of(content, taken.saturating_sub(REPLAY))?;
        log.seek(&name, samples.length(), self.saved.taken);
        while let left @ 1.. = taken - samples.length() {
            let bytes = samples.read_on(content, PIECE.min(left as usize))?.filter(|bytes| !bytes.is_empty());
            log.feed(&bytes.ok_or_else(|| Failure::unavailable("it changed as it was read"))?, &mut reading.analyzer);
        }
        self.log = Some((log, samples));
        Ok(true)
    }

    fn send(&mut self, reading: &mut Reading) -> Result<()> {
        let Some((log, _)) = &mut self.log else { return Ok(()) };
        let mut findings = log.take();
        // Bytes that count for nothing can be read again, which spares an idle host's disk.
        let can_wait = self.saved.taken.0 > 0;
        let before = std::mem::replace(&mut self.saved.taken, log.taken());
        self.saved.queried.extend(log.take_queried());
        let mut of_tables = log.formats().into_iter().filter(|format| format.subject == Subject::Tables);
        // The agent's own queries are in no source, but the format that was recognised comes first.
        let by_own =
            of_tables.clone().next().filter(|_| self.saved.statements.is_none() && !self.saved.queried.is_empty());
        if let Some(format) =
            of_tables.find(|it| findings.sources.iter().any(|source| source.format == it.name)).or(by_own)
        {
            self.saved.statements = Some((format.sensor.into(), format.name.into()));
        }
        // Coverage of files rests on the files sensor, which a bad line in a share's log does not blind.
        findings.gaps.retain(|gap| gap.scope.as_ref().is_some_and(|scope| scope.kind() == DatasetKind::Table));
        findings.span.iter_mut().for_each(|span| span.reader.clone_from(&self.saved.reader));
        if findings.is_empty() && can_wait {
            return Ok(());
        }
        (reading.send)(findings, vec![self.change()]).inspect_err(|_| self.saved.taken = before)
    }

    pub fn change(&self) -> Change {
        (self.saved.key.clone(), serde_json::to_vec(&self.saved).ok())
    }
}

//! Lists the files of each share, slowly and in little memory, and finds those whose reads can go unseen.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use dimout_model::clock::{DAY, HOUR};
use dimout_model::findings::{Access, ConsumerRef, DatasetRef, Findings, Presence, Problems};
use dimout_model::{Clock, Millis, Result, family};
use dimout_os::path_of;
use dimout_proto::token::fingerprint;
use foldhash::HashSet;

use super::shares::{Share, Watched};
use super::{Files, lock};
use crate::os::{self, folders};

/// A walk looks at this many files, sends what it found, and rests for this long.
const STRIDE: (usize, Duration) = (1000, Duration::from_millis(100));
/// Past this many families in a share, they are sent again as they recur, and none is reported gone.
const MOST_FAMILIES: usize = 100_000;
/// Past this many limits in a share, they are widened to their folders.
const MOST_LIMITS: usize = 200;

const UNREADABLE: &str = "the folder cannot be read";

/// By the shares' names.
#[derive(Default)]
pub struct Walks(BTreeMap<PathBuf, Walked>);

#[derive(Default)]
struct Walked {
    is_asked_for: bool,
    /// When the last walk ended, and how long it took.
    last: Option<(Instant, Duration)>,
    limits: BTreeMap<Vec<u8>, &'static str>,
    /// The time up to which its limits have been reported as gaps.
    limits_said: Option<Millis>,
    unreadable: BTreeSet<String>,
}

impl Walks {
    /// Has the shares that hold `local` walked soon.
    pub fn ask_for(&mut self, local: &Path, watched: &Watched) {
        for share in watched.shares.iter().filter(|share| local.starts_with(&share.local)) {
            self.0.entry(share.named.clone()).or_default().is_asked_for = true;
        }
    }

    /// The standing limits that walks have found, each with the time from which it is yet to be reported.
    pub fn limits(&mut self, now: Millis) -> Vec<(Vec<u8>, &'static str, Millis)> {
        let mut limits = Vec::new();
        for walked in self.0.values_mut() {
            let since = *walked.limits_said.get_or_insert(now);
            limits.extend(walked.limits.iter().map(|(name, reason)| (name.clone(), *reason, since)));
            walked.limits_said = Some(if walked.last.is_some() { now } else { since });
        }
        limits
    }

    fn take_turn(&mut self, share: &Share) -> bool {
        let walked = self.0.entry(share.named.clone()).or_default();
        let period = Duration::from_millis(if share.by_access_times { HOUR } else { DAY } as u64);
        let is_due = walked
            .last
            .is_none_or(|(ended, took)| ended.elapsed() > period || walked.is_asked_for && ended.elapsed() > took * 20);
        walked.is_asked_for &= !is_due;
        is_due
    }
}

pub fn keep_walking(files: &Files) {
    os::set_niceness(5);
    let mut pause = 50;
    while files.sleep(Duration::from_millis(pause)) {
        pause = (pause * 2).min(1000);
        let mut shares = files.watched().shares.clone();
        // Network mounts last, since one may hang.
        shares.sort_by_key(|share| share.by_access_times);
        for share in shares.iter().filter(|share| lock(&files.walks).take_turn(share)) {
            let started = Instant::now();
            let outcome = Walk::new(files, share).and_then(Walk::finish);
            let mut walks = lock(&files.walks);
            let walked = walks.0.entry(share.named.clone()).or_default();
            walked.last = Some((Instant::now(), started.elapsed()));
            match outcome {
                Ok(limits) => walked.limits = limits,
                Err(failure) => tracing::warn!("cannot list {}: {failure}", share.named.display()),
            }
        }
    }
}

fn whole_seconds(time: std::time::SystemTime) -> Millis {
    jiff::Timestamp::try_from(time).map_or(0, |time| time.as_second() * 1000)
}

struct Walk<'a> {
    files: &'a Files,
    share: &'a Share,
    findings: Findings,
    families: HashSet<Vec<u8>>,
    limits: BTreeMap<Vec<u8>, &'static str>,
    unreadable: BTreeSet<String>,
    /// The names that this walk finds, for the next to compare with; and where the last walk's lie.
    list: Option<(BufWriter<tempfile::NamedTempFile>, PathBuf)>,
    /// The bytes that the list may still take. The files past that are not reported when they go.
    room: u64,
    /// When the last walk ended, by the machine's clock, which is that of access times.
    since: Millis,
}

impl<'a> Walk<'a> {
    fn new(files: &'a Files, share: &'a Share) -> Result<Self> {
        let (findings, families, limits, unreadable) = Default::default();
        let mut walk = Self { files, share, findings, families, limits, unreadable, list: None, room: 0, since: 0 };
        if let Some(folder) = files.context.state.as_ref().map(|state| state.join("shares")) {
            crate::state::private_folder(&folder)?;
            let name = fingerprint(share.named.as_os_str().as_encoded_bytes());
            // A fixed name, so that a walk that is cut short leaves nothing more behind than the last one did.
            _ = std::fs::remove_file(folder.join("next"));
            let next = tempfile::Builder::new().prefix("next").rand_bytes(0).tempfile_in(&folder)?;
            walk.since = folder.join(&name).metadata().and_then(|list| list.modified()).map_or(0, whole_seconds);
            let others = fs_err::read_dir(&folder)?.flatten().filter(|list| list.file_name() != *name);
            let taken: u64 = others.filter_map(|list| list.metadata().ok()).map(|list| list.len()).sum();
            walk.room = files.context.config.limits.for_listings().saturating_sub(taken);
            walk.list = Some((BufWriter::new(next), folder.join(name)));
        }
        Ok(walk)
    }

    /// Returns the limits that it found.
    fn finish(mut self) -> Result<BTreeMap<Vec<u8>, &'static str>> {
        let (files, mut visited, mut outcome) = (self.files, 0, Ok(true));
        folders::walk(&self.share.local, |path, metadata| {
            visited += 1;
            outcome = self.visit(path, metadata).and_then(|()| self.rest_after(visited));
            outcome == Ok(true)
        });
        if outcome? && let Some((next, last)) = self.list.take() {
            let names = fs_err::File::open(&last).into_iter().flat_map(|last| BufReader::new(last).split(0));
            for (number, name) in names.enumerate() {
                let name = name?;
                if self.has_gone(&name) {
                    self.note(name, false);
                }
                if !self.rest_after(number + 1)? {
                    return Ok(self.limits);
                }
            }
            next.into_inner().map_err(io::IntoInnerError::into_error)?.persist(last).map_err(|it| it.error)?;
        }
        let mut walks = lock(&files.walks);
        let before = &mut walks.0.entry(self.share.named.clone()).or_default().unreadable;
        let solved = before.difference(&self.unreadable).map(|path| Problems { path: path.clone(), problems: vec![] });
        self.findings.problems.extend(solved);
        *before = self.unreadable;
        drop(walks);
        files.context.send(self.findings)?;
        Ok(self.limits)
    }

    /// False if the agent is stopping.
    fn rest_after(&mut self, visited: usize) -> Result<bool> {
        if !visited.is_multiple_of(STRIDE.0) {
            return Ok(true);
        }
        self.files.context.send(std::mem::take(&mut self.findings))?;
        Ok(self.files.sleep(STRIDE.1))
    }

    fn visit(&mut self, path: &Path, metadata: io::Result<Metadata>) -> Result<()> {
        let is_own = self.files.context.state.as_ref().is_some_and(|state| path.starts_with(state));
        let Some(name) = self.share.name_of(path).filter(|_| !is_own) else { return Ok(()) };
        let metadata = match metadata {
            Ok(metadata) => metadata,
            Err(error) => {
                let shown = String::from_utf8_lossy(&name).into_owned();
                if self.unreadable.len() < MOST_LIMITS {
                    self.findings.problem(&shown, 0, format!("{UNREADABLE}: {error}"), "let the agent's user read it");
                    self.unreadable.insert(shown);
                }
                self.limit(name, UNREADABLE);
                return Ok(());
            }
        };
        let family = family::of(&name).into_owned();
        if let Some(reason) = folders::hides_reads(&self.share.local, path, &metadata) {
            self.limit(family.clone(), reason);
        }
        if !metadata.is_file() {
            return Ok(());
        }
        if let Some(read) =
            folders::last_read(&metadata).filter(|read| self.share.by_access_times && *read > self.since)
        {
            let at = read + self.files.context.clock.now() - Clock::default().now();
            let (dataset, consumer) = (Some(DatasetRef::file(name.clone())), Some(ConsumerRef::default()));
            let access = Access { sensor: "atime".into(), dataset, consumer, reads: 1, writes: 0, first: at, last: at };
            self.findings.accesses.push(access);
        }
        if family != name && self.families.contains(&family) {
            return Ok(());
        }
        if family != name && self.families.len() < MOST_FAMILIES {
            self.families.insert(family.clone());
        }
        self.room = self.room.saturating_sub(family.len() as u64 + 1);
        if let Some((list, _)) = self.list.as_mut().filter(|_| self.room > 0) {
            list.write_all(&family).and_then(|()| list.write_all(&[0]))?;
        }
        self.note(family, true);
        Ok(())
    }

    fn note(&mut self, name: Vec<u8>, present: bool) {
        let at = self.files.context.clock.now();
        self.findings.presence.push(Presence { dataset: Some(DatasetRef::file(name)), present, at });
    }

    fn has_gone(&self, name: &[u8]) -> bool {
        if bstr::ByteSlice::contains_str(name, family::DATE) {
            return self.unreadable.is_empty() && self.families.len() < MOST_FAMILIES && !self.families.contains(name);
        }
        let name = path_of(name);
        let found = name.strip_prefix(&self.share.named).map(|inside| self.share.local.join(inside).symlink_metadata());
        found.is_ok_and(|found| found.is_err_and(|error| error.kind() == io::ErrorKind::NotFound))
    }

    fn limit(&mut self, name: Vec<u8>, reason: &'static str) {
        if path_of(&name).ancestors().any(|above| self.limits.contains_key(above.as_os_str().as_encoded_bytes())) {
            return;
        }
        self.limits.insert(name, reason);
        while self.limits.len() > MOST_LIMITS {
            let widened = |(name, reason): (Vec<u8>, _)| {
                let folder =
                    path_of(&name).parent().filter(|it| it.starts_with(&self.share.named)).map(super::shares::bytes);
                (folder.unwrap_or_else(|| super::shares::bytes(&self.share.named)), reason)
            };
            self.limits = std::mem::take(&mut self.limits).into_iter().map(widened).collect();
        }
    }
}

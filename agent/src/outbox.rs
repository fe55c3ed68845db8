//! Findings that the coordinator has not yet acknowledged, and what sensors save beside them.

mod witness;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::findings::{DatasetKind, Findings, Gap, Scope};
use dimout_model::{Clock, Failure, Millis, Result};
use dimout_proto::agent::Batch;
use prost::Message;
use tokio::sync::watch;
use witness::Witness;

/// With fewer bytes free on its disk, only so many may wait. An outbox that filled the disk itself would harm
/// the host, and could never be opened again to be emptied.
const LOW_DISK: (f64, u64) = (32e6, 2 << 20);
/// After so long on a full disk, an outbox whose files are mostly garbage is given up to make room.
const MAKE_ROOM_AFTER: Millis = 10 * dimout_model::clock::MINUTE;

/// How often an outbox that has failed is opened again, and the free bytes that this waits for.
pub const TRY_EVERY: Duration = Duration::from_secs(1);
const ROOM_TO_OPEN: f64 = 2e6;

/// Keys begin with one of these. Batches and saved state share a tree, so that one write holds both.
const BATCH: &[u8] = b"b";
const SAVED: &[u8] = b"s";
/// Holds the time since which findings have been dropped for want of room.
const FULL_SINCE: &[u8] = b"f";
/// Numbers go on from one epoch to the next, so the coordinator can tell a folder that was put back.
const LAST_NUMBER: &[u8] = b"n";

/// A key of a sensor's saved state, and its new value. `None` forgets it.
pub type Change = (String, Option<Vec<u8>>);

pub struct Outbox {
    state: PathBuf,
    clock: Clock,
    epoch: String,
    /// The most that may wait, in bytes. Sensors that can wait do so from half of it.
    limit: u64,
    /// Held while writing, so that batches appear in order.
    inner: Mutex<Inner>,
    /// The bytes that wait.
    pub backlog: watch::Sender<u64>,
}

#[derive(Default)]
struct Inner {
    /// `None` after a failure, since sled then refuses everything until it is opened again.
    db: Option<sled::Db>,
    /// Since when findings have been dropped for that reason.
    broken_since: Option<Millis>,
    failed_at: Millis,
    tried: Option<Instant>,
    /// The number of the last batch that is known to be stored, and of the last that has been taken out.
    number: u64,
    removed: u64,
}

impl Outbox {
    /// A damaged outbox is replaced by one that begins with a gap.
    pub fn open(state: &Path, clock: Clock, limit: u64) -> Result<Self> {
        let (epoch, backlog) = (format!("{:032x}", fastrand::u128(..)), watch::Sender::new(0));
        let outbox = Self { state: state.to_owned(), clock, epoch, limit, inner: Mutex::default(), backlog };
        outbox.load(&mut outbox.lock())?;
        Ok(outbox)
    }

    fn load(&self, inner: &mut Inner) -> Result<()> {
        let folder = self.state.join("outbox");
        // A write that seemed to fail may have reached the disk, and its sensor sends it again.
        let wanted = inner.removed + 1..=if inner.tried.is_some() { inner.number } else { u64::MAX };
        let open = || read_through(&folder, &wanted);
        let (db, number, backlog) = match std::panic::catch_unwind(open) {
            Ok(Ok(opened)) => opened,
            Ok(Err(failure)) if failure.code != dimout_model::Code::Internal => return Err(failure),
            _ => fs_err::remove_dir_all(&folder).map_err(Failure::from).and_then(|()| open())?,
        };
        inner.number = inner.number.max(number);
        self.backlog.send_replace(backlog);
        match self.witness().read() {
            Some(seen) if seen.number > number => {
                self.lost(&db, &mut inner.number, "the agent's outbox was damaged")?
            }
            Some(_) => {}
            None => self.note_if_empty(),
        }
        if let Some(since) = inner.broken_since {
            let gaps = self.gaps(since, "the agent's outbox could not be written, as on a full disk");
            self.append(&db, &mut inner.number, gaps, sled::Batch::default())?;
            tracing::info!("the outbox can be written again");
        }
        db.flush().map_err(unusable)?;
        (inner.db, inner.broken_since) = (Some(db), None);
        Ok(())
    }

    /// Does `work` on the database, which is opened again first if it has failed and its disk has room.
    fn with<T>(&self, work: impl FnOnce(&sled::Db, &mut Inner) -> Result<T>) -> Result<T> {
        let mut inner = self.lock();
        if inner.db.is_none() && inner.tried.is_none_or(|tried| tried.elapsed() >= TRY_EVERY) {
            inner.tried = Some(Instant::now());
            if self.clock.now() - inner.failed_at >= MAKE_ROOM_AFTER {
                self.make_room();
            }
            // sled writes as it opens, and must not be cut short there.
            if free_disk(&self.state) >= ROOM_TO_OPEN {
                self.load(&mut inner)?;
            }
        }
        let db = inner.db.take().ok_or_else(|| unusable(std::io::Error::other("a write has failed").into()))?;
        let outcome = work(&db, &mut inner);
        match &outcome {
            Ok(_) => inner.db = Some(db),
            Err(failure) => {
                tracing::warn!("{failure}; findings are dropped until that is mended, which is recorded as a gap");
                inner.failed_at = self.clock.now();
                (inner.broken_since, inner.tried) = (Some(inner.failed_at), Some(Instant::now()));
                self.backlog.send_modify(|_| {});
            }
        }
        outcome
    }

    /// sled frees its garbage only while it is open, so an outbox that has filled the disk would wait for good.
    fn make_room(&self) {
        let folder = self.state.join("outbox");
        let files = [&folder, &folder.join("blobs")].map(std::fs::read_dir).into_iter().flatten().flatten();
        let size: u64 = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum();
        let is_garbage = size as f64 >= 2.0 * ROOM_TO_OPEN && size >= 4 * *self.backlog.borrow();
        if is_garbage && free_disk(&self.state) < ROOM_TO_OPEN {
            _ = fs_err::remove_dir_all(folder);
        }
    }

    pub fn is_broken(&self) -> bool {
        self.with(|_, _| Ok(())).is_err()
    }

    /// Whether a sensor that can wait should go on.
    pub fn has_room(&self) -> bool {
        !self.is_past(2)
    }

    /// Whether that fraction of what may wait does.
    fn is_past(&self, fraction: u64) -> bool {
        let (waiting, (low, little)) = (*self.backlog.borrow() * fraction, LOW_DISK);
        waiting >= self.limit || waiting >= little && free_disk(&self.state) < low
    }

    /// Stores both or neither. Past the limit, or if it fails, it stores neither, and a gap follows once it can.
    pub fn push(&self, findings: &Findings, changes: Vec<Change>) -> Result<()> {
        let times = findings.accesses.iter().map(|access| access.first).chain(findings.gaps.iter().map(|gap| gap.from));
        let since = times.filter(|at| *at > 0).fold(self.clock.now(), Millis::min);
        let pushed = self.with(|db, Inner { number, .. }| {
            if self.is_past(1) {
                if !db.contains_key(FULL_SINCE).map_err(unusable)? {
                    tracing::warn!("the outbox is full: findings are dropped until the coordinator is back");
                    db.insert(FULL_SINCE, &since.to_be_bytes()).and_then(|_| db.flush()).map_err(unusable)?;
                }
                return Ok(());
            }
            let mut write = sled::Batch::default();
            if let Some(since) = db.get(FULL_SINCE).map_err(unusable)? {
                let since = since.as_ref().try_into().map_or(0, Millis::from_be_bytes);
                // In a batch of its own, since one with a log's span is dropped if that was counted before.
                self.append(db, number, self.gaps(since, "the agent's outbox was full"), sled::Batch::default())?;
                write.remove(FULL_SINCE);
            }
            for (key, value) in changes {
                match value {
                    Some(value) => write.insert([SAVED, key.as_bytes()].concat(), value),
                    None => write.remove([SAVED, key.as_bytes()].concat()),
                }
            }
            self.append(db, number, findings.encode_to_vec(), write)
        });
        pushed.inspect_err(|_| self.lock().broken_since.iter_mut().for_each(|known| *known = since.min(*known)))
    }

    fn append(&self, db: &sled::Db, number: &mut u64, findings: Vec<u8>, mut write: sled::Batch) -> Result<()> {
        let (mut size, mut last) = (0, *number);
        if !findings.is_empty() {
            last += 1;
            let batch = Batch { epoch: self.epoch.clone(), number: last, findings, ..Batch::default() }.encode_to_vec();
            size = batch.len() as u64;
            write.insert(key(last), batch);
        }
        write.insert(LAST_NUMBER, &last.to_be_bytes());
        db.apply_batch(write).and_then(|()| db.flush()).map_err(unusable)?;
        *number = last;
        self.witness().note_stored(last);
        self.backlog.send_modify(|backlog| *backlog += size);
        Ok(())
    }

    /// Drops a batch that the coordinator will never take, which would hold up all behind it.
    pub fn give_up_oldest(&self) -> Result<()> {
        let Some(batch) = self.after(0) else { return Ok(()) };
        self.with(|db, inner| self.lost(db, &mut inner.number, "the coordinator could not read a report"))?;
        self.remove(batch.number);
        Ok(())
    }

    pub fn epoch(&self) -> &str {
        &self.epoch
    }

    /// When nothing last waited.
    pub fn heard_until(&self) -> Option<Millis> {
        self.witness().read().map(|seen| seen.emptied).filter(|at| *at > 0)
    }

    /// For a machine that was put back to a snapshot, memory and all: numbers up to this were used in the
    /// time that it lost, and batches that bear them again would be dropped as already counted.
    pub fn skip_to(&self, counted: u64) -> Result<()> {
        self.with(|db, inner| {
            inner.number = counted.max(inner.number);
            self.lost(db, &mut inner.number, "the host was put back to a snapshot")
        })
    }

    /// Records that anything since the outbox was last empty may be missing.
    fn lost(&self, db: &sled::Db, number: &mut u64, reason: &str) -> Result<()> {
        // With no record, since the beginning; a time of 0 would mean "just now".
        let since = self.heard_until().unwrap_or(1);
        tracing::warn!("{reason}; this is recorded as a gap");
        self.append(db, number, self.gaps(since, reason), sled::Batch::default())
    }

    fn gaps(&self, from: Millis, reason: &str) -> Vec<u8> {
        let gap = |kind: DatasetKind| Gap {
            sensor: "outbox".into(),
            scope: Some(Scope { kind: kind.into(), ..Scope::default() }),
            from,
            to: self.clock.now(),
            reason: reason.into(),
        };
        let gaps = [DatasetKind::File, DatasetKind::Table, DatasetKind::Endpoint].map(gap).into();
        Findings { gaps, ..Findings::default() }.encode_to_vec()
    }

    /// The oldest batch with a number above `number`. There is none while the outbox is broken.
    pub fn after(&self, number: u64) -> Option<Batch> {
        let found = self.with(|db, _| {
            let entry = db.range(key(number + 1)..=key(u64::MAX)).next().transpose().map_err(unusable)?;
            entry.map(|(_, value)| Batch::decode(&*value).map_err(Failure::internal)).transpose()
        });
        found.ok().flatten()
    }

    /// Batches go in order. One that cannot go now does when the outbox is opened again.
    pub fn remove(&self, number: u64) {
        self.lock().removed = number;
        _ = self.with(|db, _| {
            if let Some(value) = db.remove(key(number)).map_err(unusable)? {
                self.backlog.send_modify(|backlog| *backlog -= value.len() as u64);
            }
            self.note_if_empty();
            Ok(())
        });
    }

    fn witness(&self) -> Witness {
        Witness::of(&self.state)
    }

    fn note_if_empty(&self) {
        if *self.backlog.borrow() == 0 {
            self.witness().note_emptied(self.clock.now());
        }
    }

    pub fn saved(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let named =
            |(key, value): (sled::IVec, sled::IVec)| (String::from_utf8_lossy(&key[1..]).into(), value.to_vec());
        let prefix = [SAVED, prefix.as_bytes()].concat();
        self.with(|db, _| db.scan_prefix(prefix).map(|entry| entry.map(named).map_err(unusable)).collect())
    }

    pub fn flush(&self) -> Result<()> {
        self.with(|db, _| db.flush().map(drop).map_err(unusable))
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Opens the database and reads all of it, so that damage shows now. Gives the last number and the backlog.
fn read_through(folder: &Path, wanted: &std::ops::RangeInclusive<u64>) -> Result<(sled::Db, u64, u64)> {
    crate::state::private_folder(folder)?;
    let db = sled::Config::new().path(folder).cache_capacity(1 << 20).flush_every_ms(None).open().map_err(unusable)?;
    let (mut last, mut backlog) = (0, 0);
    for entry in db.iter() {
        let (key, value) = entry.map_err(unusable)?;
        if key == LAST_NUMBER {
            last = value.as_ref().try_into().map_or(0, u64::from_be_bytes);
        } else if key.starts_with(BATCH) {
            match wanted.contains(&Batch::decode(&*value).map_err(Failure::internal)?.number) {
                true => backlog += value.len() as u64,
                false => _ = db.remove(key).map_err(unusable)?,
            }
        }
    }
    Ok((db, last, backlog))
}

/// In bytes.
fn free_disk(folder: &Path) -> f64 {
    dimout_os::free_bytes(folder).unwrap_or(0.0)
}

fn key(number: u64) -> Vec<u8> {
    [BATCH, &number.to_be_bytes()].concat()
}

/// Damage is `Internal`; a disk that is full or forbidden is not, and must not cost the outbox.
fn unusable(error: sled::Error) -> Failure {
    use std::io::ErrorKind::{InvalidData, UnexpectedEof};
    match error {
        sled::Error::Io(error) if ![InvalidData, UnexpectedEof].contains(&error.kind()) => {
            Failure::unavailable(format!("cannot use the outbox: {error}"))
                .hint("check that the state folder's disk has room and can be written")
        }
        error => Failure::internal(format!("the outbox is damaged: {error}")),
    }
}

#[cfg(test)]
mod tests;

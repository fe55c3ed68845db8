//! Keeps a track for every log, and reads each in its turn.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dimout_model::findings::{Findings, Gap, Scope};
use dimout_model::{Millis, Result};
use dimout_readers::Options;
use dimout_readers::logs::Log;
use dimout_sql::Analyzer;

use super::content::{Content, Identity, Likeness};
use super::paths::Pattern;
use super::rotation::Neighbours;
use super::track::{Progress, Reading, Saved, Track};
use crate::config::Config;
use crate::outbox::Change;

/// So many of the latest logs are kept open and looked at in every round. The rest wait for `SLOW_ROUNDS`.
const WATCHED_CLOSELY: usize = 32;
const SLOW_ROUNDS: u64 = 20;
/// A rotated log that has a successor and has been silent for so long has ended.
const LINGER: Duration = Duration::from_secs(60);
/// A deleted file takes up the disk for as long as it is open.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);
const CACHE_MEMORY: usize = 6 << 20;

pub struct Follower<'a> {
    pub reading: Reading<'a>,
    /// Oldest first.
    pub tracks: Vec<Track>,
    pub unreadable: BTreeMap<PathBuf, String>,
    pub unmatched: Vec<PathBuf>,
    /// The family of each log that was emptied in place, and from when to when that can have been.
    /// Lines that were written after its copy was made are lost.
    pub emptied: Vec<(PathBuf, Millis, Millis)>,
    /// For each path whose log has ended, the reader that the next one there takes.
    readers: BTreeMap<PathBuf, String>,
    resumed: Vec<Saved>,
    rounds: u64,
    /// When this round began.
    now: Millis,
}

impl<'a> Follower<'a> {
    pub fn new(
        config: &'a Config,
        options: Options,
        saved: Vec<(String, Vec<u8>)>,
        send: &'a mut dyn FnMut(Findings, Vec<Change>) -> Result<()>,
    ) -> Self {
        let analyzer = Analyzer::with_memory(CACHE_MEMORY);
        let reading = Reading { config, options, known: Default::default(), analyzer, send };
        let mut resumed: Vec<Saved> =
            saved.iter().filter_map(|(_, value)| serde_json::from_slice(value).ok()).collect();
        let tracks = resumed.iter().cloned().map(Track::resume).collect();
        resumed.sort_by_key(|log| std::cmp::Reverse(log.modified));
        resumed.truncate(WATCHED_CLOSELY);
        let (unreadable, unmatched, emptied, readers) = Default::default();
        Self { reading, tracks, resumed, unreadable, unmatched, emptied, now: 0, readers, rounds: 0 }
    }

    /// True if there is more to read at once.
    pub fn round(&mut self, patterns: &[Pattern]) -> Result<bool> {
        let is_slow_round = self.rounds.is_multiple_of(SLOW_ROUNDS);
        (self.rounds, self.now) = (self.rounds + 1, self.reading.options.clock.now());
        if is_slow_round {
            self.unreadable.clear();
        }
        self.tracks.sort_by_key(|track| track.saved.modified);
        let (mut number, mut behind) = (0, Vec::new());
        // Files are sought only once those that are known have been found again, so none is taken for new.
        for known in [true, false] {
            if !known {
                // A log that seems untouched since the agent stopped may be a later one that begins alike.
                for log in std::mem::take(&mut self.resumed) {
                    if self.tracks.iter().any(|track| track.saved.key == log.key && track.saved.place == log.name) {
                        self.add_copies(&Neighbours::of(&log), &log, None)?;
                    }
                }
                self.discover(patterns)?;
            }
            while let Some(track) = self.tracks.get(number) {
                let (family, is_old) = (track.family.clone(), number + WATCHED_CLOSELY < self.tracks.len());
                let is_due = !is_old || is_slow_round || !track.caught_up;
                // A server's files are read in order, for the sessions that run through them.
                if is_due && !(behind.contains(&family) && track.saved.print.length == 0) {
                    match self.follow(number, patterns)? {
                        None => continue,
                        Some(true) => behind.push(family),
                        Some(false) if is_old && !self.tracks[number].unlinked => {
                            self.tracks[number].close(Log::pause, &mut self.reading)?;
                            self.tracks[number].rest();
                        }
                        Some(false) => {}
                    }
                }
                number += 1;
            }
        }
        Ok(!behind.is_empty())
    }

    /// Reports all that was held back for what might follow.
    pub fn flush(&mut self) -> Result<()> {
        self.tracks.iter_mut().try_for_each(|track| track.close(Log::pause, &mut self.reading))
    }

    fn discover(&mut self, patterns: &[Pattern]) -> Result<()> {
        let placed: foldhash::HashSet<_> =
            self.tracks.iter().filter(|track| !track.unlinked).map(|track| &track.saved.place).collect();
        let mut found = Vec::new();
        self.unmatched.clear();
        for pattern in patterns {
            let (old, new): (Vec<_>, _) = pattern.paths().into_iter().partition(|path| placed.contains(path));
            let count = found.len();
            found.extend(
                new.into_iter().filter_map(|path| Some((path.metadata().ok().filter(|it| it.is_file())?, path))),
            );
            self.unmatched.extend((old.is_empty() && found.len() == count).then(|| pattern.text.clone()));
        }
        found.sort_by_key(|(metadata, _)| metadata.modified().ok());
        for (metadata, path) in found {
            let earlier = self.tracks.iter().rfind(|track| track.saved.name == path);
            let reader = earlier.map(|track| track.saved.reader.clone()).or_else(|| self.readers.remove(&path));
            // A name that copies pass through, such as `x.log.1`, may show the same bytes twice.
            let is_copy = self.tracks.iter().any(|track| super::paths::is_copy_of(&path, &track.saved.name));
            self.add(&path, &metadata, reader.filter(|_| !is_copy))?;
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, metadata: &std::fs::Metadata, reader: Option<String>) -> Result<()> {
        let identity = Identity::of(path, metadata);
        if self.tracks.iter().any(|track| track.saved.identity == identity) {
            return Ok(());
        }
        self.tracks.push(Track::new(path, metadata, reader, self.now));
        (self.reading.send)(Findings::default(), self.tracks.last().map(Track::change).into_iter().collect())
    }

    /// Whether the track is behind, or `None` if it has ended and is gone.
    fn follow(&mut self, number: usize, patterns: &[Pattern]) -> Result<Option<bool>> {
        let track = &mut self.tracks[number];
        let place = &track.saved.place;
        let in_place = place.metadata().ok().filter(|it| Identity::of(place, it) == track.saved.identity);
        let mut progress = match &in_place {
            Some(metadata) if track.is_idle(metadata) => Progress::CaughtUp,
            None if !track.unlinked => Progress::Replaced,
            _ => self.read(number),
        };
        if matches!(progress, Progress::Replaced) {
            if !self.find_again(number, in_place.is_some())? {
                return Ok(None);
            }
            progress = self.read(number);
        }
        if self.tracks[number].caught_up {
            self.tracks[number].saved.at = self.now;
        }
        let track = &self.tracks[number];
        let is_rotated = || {
            track.unlinked
                || track.saved.place != track.saved.name && !patterns.iter().any(|it| it.matches(&track.saved.place))
        };
        let silence = track.changed.elapsed();
        let is_abandoned = track.unlinked && silence >= LONGEST_HOLD;
        if track.caught_up && silence >= LINGER && is_rotated() && (is_abandoned || self.has_successor(number)) {
            self.end(number, None)?;
            return Ok(None);
        }
        Ok(Some(matches!(progress, Progress::Behind)))
    }

    fn has_successor(&self, number: usize) -> bool {
        let own = &self.tracks[number];
        let mut later =
            self.tracks.iter().filter(|other| other.family == own.family && other.saved.key != own.saved.key);
        later.any(|other| other.saved.print.length > 0 && other.saved.modified >= own.saved.modified)
    }

    /// An error leaves the track where it was, to be tried again.
    fn read(&mut self, number: usize) -> Progress {
        let outcome = self.inherit_sessions(number).and_then(|()| {
            let track = &mut self.tracks[number];
            let mut content = track.content.take().map_or_else(|| Content::open(&track.saved.place), Ok)?;
            if Identity::of_open(&content.file)? != track.saved.identity {
                return Ok(Progress::Replaced);
            }
            let progress = track.read(&mut content, &mut self.reading);
            // A file that is still empty may turn out to be compressed, or to start with zeros.
            let is_begun = track.saved.print.length > 0 || content.file.metadata()?.len() == 0 && track.unlinked;
            let may_hold = dimout_os::HOLDING_IS_HARMLESS || matches!(progress, Ok(Progress::Behind));
            track.content = Some(content).filter(|_| is_begun && may_hold);
            progress
        });
        let track = &mut self.tracks[number];
        track.caught_up = matches!(outcome, Ok(Progress::CaughtUp));
        outcome.unwrap_or_else(|failure| {
            track.go_back();
            self.unreadable.insert(track.saved.place.clone(), failure.message);
            Progress::CaughtUp
        })
    }

    fn inherit_sessions(&mut self, number: usize) -> Result<()> {
        let family = self.tracks[number].family.clone();
        if self.tracks.iter().filter(|track| track.family == family).count() > 1
            && let Some(formats) = self.tracks[number].formats_of_new(&self.reading)
            && let Some(earlier) =
                self.tracks.iter_mut().rfind(|it| it.family == family && it.caught_up && it.has_formats(&formats))
            && let Some(log) = earlier.hand_over(&mut self.reading)?
        {
            let earlier = earlier.saved.clone();
            self.tracks[number].begin_with(log, earlier, &self.reading);
        }
        Ok(())
    }

    /// Looks for a log that has left its place or was `overwritten` there. False if it has ended.
    fn find_again(&mut self, number: usize, overwritten: bool) -> Result<bool> {
        let log = self.tracks[number].saved.clone();
        if overwritten {
            self.emptied.push((self.tracks[number].family.clone(), log.at, self.reading.options.clock.now()));
        }
        let others: Vec<_> =
            self.tracks.iter().map(|track| track.saved.identity).filter(|it| *it != log.identity).collect();
        let neighbours = Neighbours::of(&log);
        let found = neighbours.find(&log, &others);
        let track = &mut self.tracks[number];
        let is_held = !overwritten && !track.unlinked && track.content.is_some();
        let is_deleted = track
            .content
            .as_ref()
            .and_then(|it| dimout_os::number_and_links(&it.file).ok())
            .is_some_and(|it| it.1 == 0);
        let found_at = found.as_ref().map(|found| found.path.clone());
        let goes_on = match found {
            // The open file is better than any copy of it, unless that has taken its place.
            found if is_held && (found.as_ref()).is_none_or(|it| is_deleted && it.path != log.name) => {
                track.unlinked = true;
                true
            }
            Some(found) if found.likeness == Likeness::Holds => {
                track.move_to(found.path, found.content).map(|()| true)?
            }
            _ => false,
        };
        if goes_on {
            (self.reading.send)(Findings::default(), vec![track.change()])?;
        } else {
            let is_lost = found_at.is_none() && (overwritten || !self.has_successor(number));
            self.end(number, is_lost.then_some("the log was emptied or removed, and no copy of it was found"))?;
        }
        self.add_copies(&neighbours, &log, found_at.as_deref()).map(|()| goes_on)
    }

    /// For the logs that came and went between two looks. What they repeat, the coordinator leaves out.
    fn add_copies(&mut self, neighbours: &Neighbours, log: &Saved, except: Option<&Path>) -> Result<()> {
        let mut copies = neighbours.copies(log).filter(|(path, _)| Some(&**path) != except);
        copies.try_for_each(|(path, metadata)| self.add(path, metadata, None))
    }

    fn end(&mut self, number: usize, loss: Option<&str>) -> Result<()> {
        let mut track = self.tracks.remove(number);
        track.close(Log::finish, &mut self.reading)?;
        let gap = loss.zip(track.saved.statements).map(|(reason, (sensor, _))| Gap {
            sensor,
            scope: Some(Scope::tables("", "")),
            from: track.saved.at,
            to: self.now,
            reason: reason.into(),
        });
        if self.readers.len() > 1000 {
            self.readers.clear();
        }
        self.readers.insert(track.saved.name, track.saved.reader);
        (self.reading.send)(
            Findings { gaps: gap.into_iter().collect(), ..Findings::default() },
            vec![(track.saved.key, None)],
        )
    }
}

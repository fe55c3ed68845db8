//! The shares of a Windows host. The walk lists them, `changes` hears of writes, and only the Security log
//! tells of reads. Without it no time is covered, so nothing there is ever called unused.

mod changes;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use changes::Changes;
use dimout_model::clock::MINUTE;
use dimout_model::findings::{Findings, Gap, Problems, Scope, Sight};
use dimout_model::{Millis, Result, paths};
use dimout_os::security::audits_reads;

use super::audit::{self, Audit, SENSOR};
use super::shares::{self, Share, Watched, bytes};
use super::{Files, Vital, lock, walk};
use crate::os::events::Events;
use crate::os::mounts::Mounts;
use crate::sensors::Context;

const BOOKMARK: &str = "files:bookmark";
const HEARTBEAT: Millis = MINUTE;
const HOW_TO_AUDIT: &str =
    "turn on Audit File System, and give the folder an audit entry for Everyone: docs/windows.md";

struct Keeper<'a> {
    files: &'a Files,
    log: Result<Events, String>,
    audit: Audit,
    /// By each share's folder.
    changes: BTreeMap<PathBuf, Result<Changes, String>>,
    /// The shares whose folders asked for auditing at the last round.
    audited: Vec<String>,
    last: Millis,
    /// The sights and problems that were last sent.
    said: Findings,
}

pub fn run(context: &Context) -> Result<()> {
    let (watched, walks) = Default::default();
    let files = Arc::new(Files { context: context.clone(), watched, walks, over: AtomicBool::new(false) });
    let _vital = Vital(&files);
    // Not waited for, since it may hang on a server that is away.
    let walker = files.clone();
    std::thread::Builder::new().name("walk".into()).spawn(move || walk::keep_walking(&walker))?;
    let mut surveyed = context.shared.surveyed.subscribe();
    // Events of a share that is not yet known would be passed over.
    while surveyed.borrow().is_none() && files.sleep(Duration::from_millis(100)) {}
    let audit = Audit::new(&std::env::current_exe()?.to_string_lossy(), std::process::id());
    let (changes, audited, said) = Default::default();
    let mut keeper =
        Keeper { files: &files, log: Err(String::new()), audit, changes, audited, last: context.clock.now(), said };
    let mut is_due = true;
    loop {
        is_due |=
            surveyed.has_changed().unwrap_or(false) || !(0..HEARTBEAT).contains(&(context.clock.now() - keeper.last));
        let is_behind = keeper.read_log()?;
        if is_due {
            surveyed.mark_unchanged();
            keeper.round(is_behind)?;
            is_due = false;
        }
        keeper.report_changes()?;
        keeper.say_what_is_seen()?;
        if !files.sleep(Duration::from_millis(if is_behind { 20 } else { 500 })) {
            return Ok(());
        }
    }
}

fn text(share: &Share) -> String {
    share.local.to_string_lossy().into_owned()
}

impl Keeper<'_> {
    /// True if there is more to read at once.
    fn read_log(&mut self) -> Result<bool> {
        let Ok(log) = &mut self.log else { return Ok(false) };
        let (events, bookmark) = match log.more() {
            Ok(events) if events.is_empty() => return Ok(false),
            Ok(events) => (events, log.bookmark()?),
            Err(error) => {
                self.log = Err(error.to_string());
                self.audit.lose_all();
                return Ok(false);
            }
        };
        let (watched, mut edited) = (self.files.watched(), Vec::new());
        let findings = self.audit.take_in(&events, &Vec::from_iter(watched.shares.iter().map(text)), &mut edited);
        edited.iter().for_each(|share| lock(&self.files.walks).ask_for(share.as_ref(), &watched));
        self.files.context.send_and_save(findings, vec![(BOOKMARK.into(), Some(bookmark.into_bytes()))])?;
        Ok(true)
    }

    fn round(&mut self, is_behind: bool) -> Result<()> {
        let (context, mounts) = (&self.files.context, Mounts::read()?);
        let (shares, missing) = shares::find(context, &mounts);
        let watched = Arc::new(Watched { shares });
        *lock(&self.files.watched) = watched.clone();
        // A folder that only a job names is not held open, since that would stop those above it from being renamed.
        let offered = context.shared.surveyed.borrow().clone().unwrap_or_default().scheduled.shares.clone();
        let is_chosen = |share: &&Share| {
            context.config.shares.contains(&share.local)
                || offered.iter().any(|it| *it == paths::comparable(&text(share)))
        };
        let mut before = std::mem::take(&mut self.changes);
        for Share { local, .. } in watched.shares.iter().filter(is_chosen) {
            let changes = match before.remove(local) {
                _ if mounts.above(local).is_some_and(|it| it.is_network()) => Err("it lies on another machine".into()),
                Some(Ok(changes)) if changes.is_whole() => Ok(changes),
                _ => {
                    lock(&self.files.walks).ask_for(local, &watched);
                    Changes::watch(local).map_err(|error| error.to_string())
                }
            };
            self.changes.insert(local.clone(), changes);
        }

        let (from, now) = (self.last, context.clock.now());
        self.last = now;
        let is_audited =
            |share: &&Share| self.changes.get(&share.local).is_some_and(Result::is_ok) && audits_reads(&share.local);
        let audited: Vec<_> = watched.shares.iter().filter(is_audited).map(text).collect();
        for share in audited.iter().filter(|share| !self.audited.contains(share)) {
            lock(&self.files.walks).ask_for(share.as_ref(), &watched);
        }
        self.audited = audited;
        // A subscription can fall silent with no error.
        if self.log.is_err() || !is_behind && self.audit.is_deaf() {
            self.audit.lose_all();
            let saved = context.saved(BOOKMARK)?.pop().and_then(|(_, bookmark)| String::from_utf8(bookmark).ok());
            self.log = Events::open("Security", &audit::query(), saved.as_deref()).map_err(|error| error.to_string());
        } else if !is_behind {
            self.audit.await_canaries(&self.audited, now);
            self.audited.iter().for_each(|share| _ = std::fs::read_dir(share).map(|mut listing| listing.next()));
        }

        let (mut findings, mut problems) = (Findings::default(), Findings::default());
        let mut gap = |name, from: Millis, reason: &str| {
            let scope = Some(Scope::files(name));
            findings.gaps.push(Gap {
                sensor: SENSOR.into(),
                scope,
                from: from.min(now),
                to: now,
                reason: reason.into(),
            });
        };
        lock(&self.files.walks).limits(now).into_iter().for_each(|(name, reason, since)| gap(name, since, reason));
        for (named, error) in missing {
            let message = format!("this share cannot be watched: {error}");
            problems.problem(&named.to_string_lossy(), 0, &message, "make it, or take it out of agent.toml");
            gap(bytes(named), from, &message);
        }
        let before = std::mem::replace(&mut self.said.problems, problems.problems);
        if before != self.said.problems {
            let solved = before.into_iter().filter(|old| self.said.problems.iter().all(|new| new.path != old.path));
            findings.problems.extend(solved.map(|old| Problems { problems: Vec::new(), ..old }));
            findings.problems.extend(self.said.problems.iter().cloned());
        }
        self.send(findings)
    }

    fn report_changes(&self) -> Result<()> {
        let mut findings = Findings::default();
        for (local, changes) in self.changes.iter().filter_map(|(local, changes)| Some((local, changes.as_ref().ok()?)))
        {
            // Where the log names the writer, a nameless one would be a second consumer.
            changes.report(self.files, !self.audit.is_heard(&local.to_string_lossy()), &mut findings);
        }
        self.send(findings)
    }

    fn say_what_is_seen(&mut self) -> Result<()> {
        let sights: Vec<_> = self.files.watched().shares.iter().map(|share| self.sight(share)).collect();
        let news = sights.iter().filter(|sight| !self.said.sights.contains(sight)).cloned().collect();
        self.said.sights = sights;
        self.send(Findings { sights: news, ..Findings::default() })
    }

    fn sight(&self, share: &Share) -> Sight {
        let (subject, writes) = (text(share), "that a file was written, moved or removed");
        let blind = |why: &str| format!("reads, since {why}; so silence here proves nothing");
        let (sees, misses, fix) = match (self.changes.get(&share.local), &self.log) {
            (None, _) => {
                ("which files are there", blind("only a job names this folder"), "name it under `shares` in agent.toml")
            }
            (Some(Err(why)), _) => {
                ("which files are there", blind(why), "run an agent where its disk is, as a service")
            }
            _ if self.audit.is_heard(&subject) => {
                ("every read and write, with its user and program", String::new(), "")
            }
            _ if !self.audited.contains(&subject) => (writes, blind("the folder has no object auditing"), HOW_TO_AUDIT),
            (_, Err(why)) => {
                (writes, blind(&format!("the Security log cannot be read ({why})")), "run the agent as a service")
            }
            _ => (writes, blind("a canary read has not shown in the Security log"), HOW_TO_AUDIT),
        };
        Sight { sensor: SENSOR.into(), subject, sees: sees.into(), misses, fix: fix.into() }
    }

    fn send(&self, findings: Findings) -> Result<()> {
        if findings.is_empty() { Ok(()) } else { self.files.context.send(findings) }
    }
}

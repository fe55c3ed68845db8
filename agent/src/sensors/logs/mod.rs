//! Follows the logs of databases, shares and cron.
//!
//! It looks twice a second, which costs a `stat` for each log and works on any file system.

mod content;
mod coverage;
mod follower;
mod paths;
mod rotation;
mod settings;
#[cfg(test)]
mod tests;
mod track;

use std::path::PathBuf;
use std::time::Duration;

use coverage::Prover;
use dimout_model::Result;
use dimout_model::findings::{Findings, Problems};
use dimout_readers::{Grain, Options};
use follower::Follower;
use paths::Pattern;

use super::Context;

const ROUND: Duration = Duration::from_millis(500);
/// sled keeps 256 pages in memory however large they are, so large batches must not pile up in the
/// outbox. Past so many bytes there, a busy log is left to wait on its own disk.
const MOST_AHEAD: u64 = 4 << 20;
/// In accesses.
const LARGE_BATCH: usize = 100;

pub fn run(context: &Context) -> Result<()> {
    let zone = jiff::tz::TimeZone::get(&super::host::facts(context).zone).unwrap_or(jiff::tz::TimeZone::UTC);
    let options = Options { zone, clock: context.clock.clone(), grain: Grain::Hourly, ..Options::default() };
    let mut send = |findings: Findings, changes| {
        let is_large = findings.accesses.len() > LARGE_BATCH;
        while is_large && *context.outbox.backlog.borrow() > MOST_AHEAD && context.sleep(Duration::from_millis(20)) {}
        context.send_and_save(findings, changes)
    };
    let mut follower = Follower::new(&context.config, options, context.saved(track::KEY)?, &mut send);
    let (mut prover, mut problems) = (Prover::new(context), Vec::new());
    let (mut patterns, mut known) = (Vec::new(), context.shared.known.subscribe());
    known.mark_changed();
    loop {
        if known.has_changed().unwrap_or(false) {
            follower.reading.known = known.borrow_and_update().clone();
        }
        let wanted = wanted(context, &prover);
        if !wanted.iter().eq(patterns.iter().map(|pattern: &Pattern| &pattern.text)) {
            patterns = wanted.into_iter().map(Pattern::new).collect();
        }
        let now = context.clock.now();
        let behind = follower.round(&patterns)?;
        prover.emptied.append(&mut follower.emptied);
        let mut findings = prover.round(&follower.tracks, now);
        note_problems(context, &follower, &patterns, &mut problems, &mut findings);
        if !findings.is_empty() {
            context.send(findings)?;
        }
        if !context.sleep(if behind { Duration::ZERO } else { ROUND }) {
            follower.flush()?;
            return context.send(prover.last_round(&follower.tracks, now));
        }
    }
}

/// Those in `agent.toml` come first.
fn wanted(context: &Context, prover: &Prover) -> Vec<PathBuf> {
    let (surveyed, databases) = (context.shared.surveyed.borrow(), context.shared.databases.borrow());
    let found = surveyed.iter().flat_map(|surveyed| &surveyed.logs);
    let found = found.chain(databases.iter().flat_map(|database| &database.logs)).chain(prover.logs());
    let mut wanted = context.config.logs.clone();
    for pattern in found.map(|pattern| context.config.local(pattern)) {
        if !wanted.contains(&pattern) {
            wanted.push(pattern);
        }
    }
    wanted
}

/// Says what is wrong with a log once, and takes it back when it is mended.
fn note_problems(
    context: &Context,
    follower: &Follower,
    patterns: &[Pattern],
    said: &mut Vec<Problems>,
    out: &mut Findings,
) {
    let (mut now, name) = (Findings::default(), |path| context.config.on_host(path).display().to_string());
    let asked = &patterns[..context.config.logs.len()];
    for (path, error) in &follower.unreadable {
        now.problem(&name(path), 0, format!("the log cannot be read: {error}"), "run the agent as root");
    }
    for track in follower.tracks.iter().filter(|track| track.is_unknown()) {
        if asked.iter().any(|pattern| pattern.matches(&track.saved.place)) {
            let hint = "docs/query-logs.md lists the logs that are read";
            now.problem(&name(&track.saved.place), 0, "it is in no format that dimout knows", hint);
        }
    }
    for pattern in asked.iter().filter(|pattern| follower.unmatched.contains(&pattern.text)) {
        now.problem(&name(&pattern.text), 0, "no log is there", "correct `logs` in agent.toml");
    }
    if now.problems != *said {
        let mended = said.iter().filter(|old| now.problems.iter().all(|new| new.path != old.path));
        out.problems.extend(mended.map(|old| Problems { path: old.path.clone(), problems: Vec::new() }));
        out.problems.extend(now.problems.iter().cloned());
        *said = now.problems;
    }
}

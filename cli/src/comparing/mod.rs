//! Comparing two sides, files or live tables, for `reconcile` and for shadow runs.

mod action;
mod live;
mod patterns;
pub mod rules;
mod sifting;
mod task;

pub use task::{Outcome, carry_out, errand};

use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use dimout_agent::config::Database;
use dimout_model::{Code, Failure, Result};
use dimout_reconcile::{Options, Progress, Report, Side, Sided, reconcile, reconcile_files};
use dimout_rules::shadow::sides::Place;

/// How live sides are reached, and which of their rows are wanted.
#[derive(Clone, Default)]
pub struct Reach {
    /// Those that may be called by name.
    pub databases: Vec<Database>,
    /// The folder of those that may be run.
    pub actions: Option<PathBuf>,
    pub password_files: Sided<PathBuf>,
    pub period: Option<live::Period>,
}

/// A file that is there is a file, whatever its name looks like.
fn place(name: &Path) -> Result<Place<'_>> {
    name.to_str().filter(|_| !name.exists()).map_or(Ok(Place::Files), Place::of)
}

/// Whether it names a database or an action of `agent.toml`.
pub fn needs_config(name: &Path) -> bool {
    matches!(place(name), Ok(Place::Live { server, .. }) if !server.contains("://"))
}

/// A side's name as it can be kept: the same from any folder, and with no password.
pub fn absolute(name: &str) -> Result<String> {
    Ok(match place(name.as_ref())? {
        Place::Files => std::path::absolute(name)?.to_string_lossy().into_owned(),
        Place::Live { .. } => name.to_owned(),
    })
}

pub fn compare(names: [&Path; 2], reach: &Reach, options: &Options, progress: &Progress) -> Result<Report> {
    let places = [place(names[0])?, place(names[1])?];
    if places == [Place::Files; 2] {
        return reconcile_files(names[0], names[1], options, progress);
    }
    if places[0] == places[1] {
        return Err(Failure::refused("both sides are the same table, which proves nothing"));
    }
    let _sessions = live::spark::Sessions;
    let sifted = match places {
        [Place::Live { server: old, what: a }, Place::Live { server: new, what: b }]
            if !options.stream && ![old, new].contains(&action::PREFIX) =>
        {
            sifting::compare([reach.database(old, 0)?, reach.database(new, 1)?], [a, b], reach, options, progress)
        }
        _ => Ok(None),
    };
    let note = match sifted {
        Ok(Some(report)) => return Ok(report),
        Ok(None) => None,
        Err(failure) if failure.code == Code::Refused => {
            Some(format!("all rows were fetched, since {}", failure.message))
        }
        Err(failure) => return Err(failure),
    };
    let mut report = stream(names, places, reach, options, progress)?;
    report.notes.extend(note);
    Ok(report)
}

fn stream(
    names: [&Path; 2],
    places: [Place; 2],
    reach: &Reach,
    options: &Options,
    progress: &Progress,
) -> Result<Report> {
    let [old, new] = places.map(|place| match place {
        Place::Live { server: action::PREFIX, what } => action::run(what, reach, &options.temp).map(Some),
        _ => Ok(None),
    });
    let printed = [old?, new?];
    let [old, new] = both(progress, |side| -> Result<Box<dyn Side>> {
        if let Some(printed) = &printed[side] {
            return dimout_reconcile::open(&printed.path(), side, options);
        }
        match places[side] {
            Place::Files => dimout_reconcile::open(names[side], side, options),
            Place::Live { server, what } => {
                let database = reach.database(server, side)?;
                Ok(Box::new(live::open(database, what, reach.period.clone(), live::Purpose::AllRows)?))
            }
        }
    })?;
    reconcile(&*old, &*new, options, progress)
}

/// Opens the two sides at once, so that their snapshots lie close together.
fn both<T: Send>(progress: &Progress, open: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    let (old, new) = waiting("waiting for the first rows", progress, || {
        std::thread::scope(|scope| {
            let old = scope.spawn(|| open(0));
            let new = open(1);
            (old.join().unwrap_or_else(|_| Err(Failure::internal("the old side could not be opened"))), new)
        })
    });
    Ok([old?, new?])
}

/// Shows signs of life during work that counts no rows.
fn waiting<T>(step: &'static str, progress: &Progress, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_working, done) = channel::<()>();
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(250)) == Err(RecvTimeoutError::Timeout) {
                progress(step, 0);
            }
        });
        work()
    })
}

impl Reach {
    fn database(&self, server: &str, side: usize) -> Result<Database> {
        let password_file = self.password_files[side].clone();
        if server.contains("://") {
            return Ok(Database { name: dimout_model::mask::url(server), url: server.into(), password_file });
        }
        let named = self.databases.iter().find(|database| database.name == server).cloned().ok_or_else(|| {
            Failure::not_found(format!("agent.toml has no database called {server}"))
                .hint("name that file with --config, give a URL, or put ./ in front of a file's name")
        })?;
        Ok(Database { password_file: password_file.or(named.password_file), ..named })
    }
}

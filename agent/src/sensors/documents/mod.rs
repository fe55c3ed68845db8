//! Workbooks, ETL files, reports and procedures on this host. Each is parsed once for each version of it,
//! and never in this process.

mod child;
mod listing;

pub use child::serve;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use dimout_model::Result;
use dimout_model::findings::{DatasetKind, DatasetRef, Definition, Definitions, Findings, Problems, Sight};
use dimout_readers::documents::stands_alone;
use listing::{Listing, MOST_FILES, Stamp};
use serde::{Deserialize, Serialize};

use super::Context;

const SAVED: &str = "documents:";
const INTERVAL: Duration = Duration::from_secs(10);
/// It rests this many times as long as a listing took.
const REST: u32 = 500;
/// At one file. Any more was spent waiting for a busy processor, which is no cause to rest.
const LONGEST_LOOK: Duration = Duration::from_millis(10);

/// What is kept of a file from one listing to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Known {
    local: PathBuf,
    stamp: Stamp,
    /// [`Context::restores`] when it was read.
    #[serde(default)]
    restores: u32,
    /// The coordinator has been told something of it.
    is_told: bool,
    /// A workbook that is no job until something reads it.
    is_held_back: bool,
    reads: Vec<String>,
    starts: Vec<String>,
}

pub fn run(context: &Context) -> Result<()> {
    // Not waited for, since it may hang on a dead mount.
    let own = context.clone();
    let reader = std::thread::Builder::new().name("documents".into()).spawn(move || keep_reading(&own))?;
    while !reader.is_finished() {
        if !context.sleep(INTERVAL) {
            return Ok(());
        }
    }
    reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn keep_reading(context: &Context) -> Result<()> {
    crate::os::set_niceness(19);
    let saved = context.saved(SAVED)?.into_iter();
    let known =
        saved.filter_map(|(key, bytes)| Some((key[SAVED.len()..].to_owned(), serde_json::from_slice(&bytes).ok()?)));
    let mut reader = Reader { context, known: known.collect(), unread: 0 };
    let mut said = None;
    while context.shared.surveyed.borrow().is_none() && context.sleep(Duration::from_millis(100)) {}
    loop {
        let started = Instant::now();
        let mut listing = Listing::of(context)?;
        let took = started.elapsed().min(LONGEST_LOOK * listing.entries);
        reader.catch_up(&mut listing)?;
        let sight = reader.sight(&listing);
        if said.replace(sight.clone()).as_ref() != Some(&sight) {
            context.send(Findings { sights: vec![sight], ..Findings::default() })?;
        }
        if !context.sleep(INTERVAL.max(took * REST).min(Duration::from_secs(3600))) {
            return Ok(());
        }
    }
}

struct Reader<'a> {
    context: &'a Context,
    known: BTreeMap<String, Known>,
    /// In the last round.
    unread: usize,
}

impl Reader<'_> {
    fn catch_up(&mut self, listing: &mut Listing) -> Result<()> {
        self.unread = 0;
        let mut waiting: Vec<_> = listing.files.keys().rev().cloned().collect();
        while let Some(name) = waiting.pop() {
            let now = (listing.files[&name].stamp, *self.context.restores.borrow());
            if self.known.get(&name).is_none_or(|known| (known.stamp, known.restores) != now) {
                self.read(listing, &name, false)?;
            }
            for started in self.known.get(&name).iter().flat_map(|known| &known.starts) {
                waiting.extend(listing.add_started(self.context, started, &name).then(|| started.clone()));
            }
        }
        let surveyed = self.context.shared.surveyed.borrow().clone().unwrap_or_default();
        let by_documents = self.known.values().flat_map(|known| known.reads.iter().cloned());
        let read: BTreeSet<_> = surveyed.definitions.iter().flat_map(files_read).chain(by_documents).collect();
        for name in listing.files.keys() {
            if self.known.get(name).is_some_and(|known| known.is_held_back) && read.contains(&name.to_lowercase()) {
                self.read(listing, name, true)?;
            }
        }
        let gone = self
            .known
            .iter()
            .filter(|(name, known)| !listing.files.contains_key(*name) && listing.is_gone(&known.local, known.stamp));
        for name in gone.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            let is_told = self.known.remove(&name).is_some_and(|known| known.is_told);
            self.context.send_and_save(
                if is_told { nothing_in(&name) } else { Findings::default() },
                vec![(format!("{SAVED}{name}"), None)],
            )?;
        }
        Ok(())
    }

    fn read(&mut self, listing: &Listing, name: &str, is_wanted: bool) -> Result<()> {
        let found = &listing.files[name];
        let opened = Some(found).filter(|_| !self.context.stopping()).and_then(|found| found.open().ok());
        let parsed = opened.and_then(|file| {
            let parsed = child::parse(name, &file).ok();
            self.context.shared.own_reads.note(&found.local);
            parsed
        });
        let Some(mut findings) = parsed else {
            self.unread += 1;
            return Ok(());
        };
        let jobs = findings.definitions.iter_mut().flat_map(|file| &mut file.definitions);
        for declared in jobs.filter(|job| job.kind == "spreadsheet").filter_map(|job| job.declared.as_mut()) {
            let links = declared
                .reads
                .iter()
                .filter(|it| it.kind() == DatasetKind::File)
                .map(|it| String::from_utf8_lossy(&it.name));
            let here: Vec<_> =
                links.filter_map(|link| listing.on_share(&self.context.host, &link)).map(DatasetRef::file).collect();
            declared.reads.extend(here);
        }
        let jobs = || findings.definitions.iter().flat_map(|file| &file.definitions);
        let was_told = self.known.get(name).is_some_and(|known| known.is_told);
        let is_held_back = !is_wanted && !was_told && jobs().any(stands_alone);
        let known = Known {
            local: found.local.clone(),
            stamp: found.stamp,
            restores: *self.context.restores.borrow(),
            is_told: !is_held_back && !findings.is_empty(),
            is_held_back,
            reads: jobs().flat_map(files_read).collect(),
            starts: jobs().filter_map(|job| job.declared.as_ref()).flat_map(|it| it.starts.clone()).collect(),
        };
        // A source's counts add up, so it is reported once.
        findings.sources.retain(|_| !was_told);
        let findings = match (known.is_told, was_told) {
            (true, _) => findings,
            (false, true) => nothing_in(name),
            (false, false) => Findings::default(),
        };
        self.context.send_and_save(findings, vec![(format!("{SAVED}{name}"), serde_json::to_vec(&known).ok())])?;
        self.known.insert(name.to_owned(), known);
        Ok(())
    }

    fn sight(&self, listing: &Listing) -> Sight {
        let (misses, fix) = match (self.unread + listing.unlisted_folders, listing.remote.first()) {
            _ if listing.files.len() == MOST_FILES => {
                (format!("all past the first {MOST_FILES}"), "give the share to dimout import")
            }
            (count @ 1.., _) => {
                (format!("{count} files or folders could not be opened without a trace"), "run the agent as root")
            }
            (_, Some(share)) => {
                (format!("those on network mounts, such as {}", share.display()), "run an agent on the file server")
            }
            _ => (String::new(), ""),
        };
        let sees = "what workbooks, ETL files, reports and procedures on the shares use".to_owned();
        Sight { sensor: "documents".to_owned(), sees, misses, fix: fix.to_owned(), ..Sight::default() }
    }
}

/// In lower case, since Excel tells no other.
fn files_read(job: &Definition) -> impl Iterator<Item = String> {
    let reads = job.declared.iter().flat_map(|declared| &declared.reads).filter(|it| it.kind() == DatasetKind::File);
    reads.map(|file| String::from_utf8_lossy(&file.name).to_lowercase())
}

fn nothing_in(name: &str) -> Findings {
    Findings {
        definitions: vec![Definitions { origin: name.to_owned(), definitions: Vec::new() }],
        problems: vec![Problems { path: name.to_owned(), problems: Vec::new() }],
        ..Findings::default()
    }
}

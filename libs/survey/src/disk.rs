//! `scan --root`: all that a host's file system defines, wherever on it that lies.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use dimout_model::findings::{DatasetKind, Findings, HostFacts, Source};
use dimout_model::{Clock, Failure, Result};
use dimout_readers::schedulers::{self, Table};
use dimout_readers::{Grain, documents, xml};
use foldhash::HashSet;

use crate::accounts::Accounts;
use crate::follow::{self, AsUser};
use crate::root::{Search, Unread};
use crate::{Root, Survey, logs};

/// Bytes that tell a file's format.
const HEAD: u64 = 64 << 10;
/// Files to one `Findings`.
const BATCH: usize = 1024;

/// Surveys the host whose file system is at `top`, searches it, and reads its logs. What lies within
/// `read_apart` is left to the caller.
pub fn survey(top: &Path, read_apart: &[PathBuf], grain: Grain, sink: &mut dyn FnMut(Findings)) -> Result<()> {
    let root = Root::open(top)?.at_rest();
    let mut survey = Survey::of(&root);
    let is_bare = survey.tables.is_empty() && survey.logs.is_empty() && survey.unread.is_empty();
    if is_bare && !root.has("/etc") && root.windows().is_none() {
        return Err(Failure::invalid(format!("{} holds no host's file system", top.display()))
            .hint("name the folder that holds the host's etc or Windows folder, or scan it without --root"));
    }
    sink(Findings { host: Some(survey.host.clone()), ..Findings::default() });
    let mut batches =
        Batches { sink, batch: Findings::default(), count: 0, read: HashSet::default(), alone: Vec::new() };
    for table in std::mem::take(&mut survey.tables) {
        batches.add(Findings { sources: vec![table.source()], ..table.findings() });
    }
    let top = dimout_os::plain(top.canonicalize()?);
    let apart: Vec<_> = read_apart.iter().filter_map(|path| path.canonicalize().ok()).map(dimout_os::plain).collect();
    let is_wanted = |path: &Path| {
        apart.is_empty() || {
            let here = top.join(root.within(&path.to_string_lossy()).unwrap_or_default().trim_start_matches('/'));
            !apart.iter().any(|path| here.starts_with(path))
        }
    };
    let disk = Disk { root: &root, accounts: &survey.accounts, host: &survey.host };
    let (sender, found) = mpsc::sync_channel(4 * BATCH);
    std::thread::scope(|scope| {
        let (disk, is_wanted) = (&disk, &is_wanted);
        scope.spawn(move || {
            let visit = |path: &str, file| {
                let findings = is_wanted(path.as_ref()).then(|| disk.read(path, file)).flatten();
                findings.into_iter().for_each(|findings| _ = sender.send(findings));
            };
            let is_named_so = |name: &str| schedulers::is_named_so(name) || documents::is_named_so(name);
            disk.root.search(Search { is_wanted: &is_named_so, visit: &visit });
        });
        found.into_iter().for_each(|findings| batches.add(findings));
    });
    let sink = batches.finish();
    logs::read(&root, &mut survey, grain, is_wanted, sink);
    let now = Clock::from_env().now();
    sink(Findings { gaps: survey.gaps(now, now), ..survey.unread });
    Ok(())
}

struct Disk<'a> {
    root: &'a Root,
    accounts: &'a Accounts,
    host: &'a HostFacts,
}

impl Disk<'_> {
    /// None for a file that defines nothing.
    fn read(&self, path: &str, file: Result<std::fs::File, Unread>) -> Option<Findings> {
        let unread = |why: Unread| Failure::unavailable(format!("it {why}")).hint(why.hint());
        let outcome = match file {
            Err(Unread::Missing) => return None,
            file => file.map_err(unread).and_then(|file| self.definitions(path, file)),
        };
        let findings = outcome.unwrap_or_else(|Failure { message, hint, .. }| {
            let mut findings = Findings::default();
            findings.problem(path, 0, message, hint.unwrap_or_default());
            findings
        });
        Some(findings).filter(|findings| !findings.is_empty())
    }

    fn definitions(&self, path: &str, mut file: std::fs::File) -> Result<Findings> {
        let size = file.metadata().map(|metadata| if metadata.is_file() { metadata.len() } else { 0 })?;
        let mut bytes = vec![0; size.min(HEAD) as usize];
        file.read_exact(&mut bytes)?;
        let format = schedulers::format_of(path, &xml::text(&bytes));
        let wanted =
            size.min(if format.is_some() || size <= HEAD { size } else { documents::wanted(path.as_ref(), &bytes) });
        if wanted > documents::LARGEST {
            return Err(Failure::refused(format!("it is larger than {} MiB", documents::LARGEST >> 20))
                .hint("look at it yourself"));
        }
        file.take(wanted.saturating_sub(bytes.len() as u64)).read_to_end(&mut bytes)?;
        let Some(format) = format else { return documents::read(path.as_ref(), &bytes) };
        let mut table: Table =
            format.table(path, &xml::text(&bytes), &AsUser::new(self.root, self.accounts, "root"))?;
        schedulers::number_twins(&mut table.jobs);
        follow::table(self.root, self.accounts, self.host, &mut table);
        Ok(Findings { sources: vec![Source { path: path.to_owned(), ..table.source() }], ..table.findings() })
    }
}

/// Joins the findings of many files, since storing each alone takes far longer than reading it.
struct Batches<'a> {
    sink: &'a mut dyn FnMut(Findings),
    batch: Findings,
    count: usize,
    /// The names of the files that jobs read, in lower case and without their folders, which shares disguise.
    read: HashSet<String>,
    /// Workbooks that take nothing in, which are jobs only if something reads them.
    alone: Vec<Findings>,
}

impl<'a> Batches<'a> {
    fn add(&mut self, findings: Findings) {
        let mut jobs = findings.definitions.iter().flat_map(|origin| &origin.definitions).peekable();
        if jobs.peek().is_some_and(|job| documents::stands_alone(job)) {
            return self.alone.push(findings);
        }
        let inputs = jobs.flat_map(|job| &job.declared).flat_map(|it| it.reads.iter().chain(&it.named));
        let inputs = inputs
            .filter(|input| input.kind() == DatasetKind::File)
            .map(|file| leaf(&String::from_utf8_lossy(&file.name)));
        self.read.extend(inputs.filter(|name| name.contains(".xl")));
        self.join(findings);
    }

    fn join(&mut self, findings: Findings) {
        self.count += findings.definitions.iter().map(|origin| origin.definitions.len()).sum::<usize>().max(1);
        self.batch.definitions.extend(findings.definitions);
        self.batch.calendars.extend(findings.calendars);
        self.batch.sources.extend(findings.sources);
        self.batch.problems.extend(findings.problems);
        if self.count >= BATCH {
            self.count = 0;
            (self.sink)(std::mem::take(&mut self.batch));
        }
    }

    fn finish(mut self) -> &'a mut dyn FnMut(Findings) {
        for workbook in std::mem::take(&mut self.alone) {
            if self.read.contains(&leaf(&workbook.definitions[0].origin)) {
                self.join(workbook);
            }
        }
        (self.sink)(self.batch);
        self.sink
    }
}

fn leaf(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase()
}

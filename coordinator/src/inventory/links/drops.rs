//! Files that one job drops and another picks up, by name, by pattern or from a folder.

use dimout_model::Result;
use dimout_model::findings::trigger::On;
use dimout_proto::inventory::Alert;
use foldhash::{HashMap, HashSet};

use super::Links;
use crate::inventory::jobs::{self, Job, Tie, Use};
use crate::inventory::pattern;
use crate::store::{Db, Id, Pick, sql};

pub struct Drop<'a> {
    pub writer: &'a Job,
    pub reader: &'a Job,
    pub file: &'a Tie,
}

/// A file as one job names it. A path on a Windows share is the same from every host.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    host: Id,
    path: String,
}

impl Place {
    fn new(host: Id, name: &str) -> Self {
        let path = if name.contains('\\') { name.to_lowercase().replace('\\', "/") } else { name.to_owned() };
        let path = String::from_utf8_lossy(&dimout_model::family::of(path.as_bytes())).trim_end_matches('/').to_owned();
        Self { host: if path.starts_with("//") { Id::NONE } else { host }, path }
    }

    /// Those of `written`, which are in order, that a job which reads this would take.
    fn takes<'a, T>(&self, written: &'a [(Place, T)]) -> Vec<&'a T> {
        let (start, depth) = (pattern::fixed_start(&self.path), self.path.matches('/').count());
        let is_pattern = self.path.replace(dimout_model::family::DATE, "").contains(['{', '*', '?']);
        // Where the folder is not known, only the very same words say anything.
        let start = if start.len() > 1 && is_pattern { start } else { &self.path };
        if start.starts_with('{') && !pattern::is_telling("file", start) {
            return Vec::new();
        }
        let from = written.partition_point(|(it, _)| (it.host, it.path.as_str()) < (self.host, start));
        let alike = written[from..].iter().take_while(|(it, _)| it.host == self.host && it.path.starts_with(start));
        let matcher = std::cell::LazyCell::new(|| pattern::matcher(&self.path));
        let is_taken = |path: &str| match is_pattern {
            _ if path == self.path => true,
            true => path.matches('/').count() == depth && matcher.as_ref().is_some_and(|it| it.is_match(path)),
            false => path.rsplit_once('/').is_some_and(|(folder, _)| folder == self.path),
        };
        alike.filter(|(it, _)| is_taken(&it.path)).map(|(_, it)| it).collect()
    }
}

fn files(job: &Job, writes: bool) -> impl Iterator<Item = (Place, &Tie)> {
    let fits = move |how| if writes { how == Use::Writes } else { matches!(how, Use::Reads | Use::TestsFor) };
    job.ties
        .iter()
        .filter(move |tie| tie.kind == "file" && fits(tie.how))
        .map(|tie| (Place::new(tie.host, &tie.name), tie))
}

/// One for each pair of jobs.
pub fn among<'a>(jobs: impl Iterator<Item = &'a Job> + Clone) -> Vec<Drop<'a>> {
    let jobs = jobs.filter(|job| !job.gone && !job.housekeeping);
    let mut written: Vec<_> =
        jobs.clone().flat_map(|job| files(job, true).map(move |(place, tie)| (place, (job, tie)))).collect();
    written.sort_by(|a, b| a.0.cmp(&b.0));
    let (mut drops, mut pairs) = (Vec::new(), HashSet::default());
    for reader in jobs {
        for &(writer, file) in files(reader, false).flat_map(|(place, _)| place.takes(&written)) {
            if writer.id != reader.id && pairs.insert((writer.id, reader.id)) {
                drops.push(Drop { writer, reader, file });
            }
        }
    }
    drops
}

/// The files that jobs' definitions name, loaded a host at a time.
#[derive(Default)]
pub struct Named {
    hosts: HashSet<Id>,
    /// In order.
    written: Vec<(Place, Id)>,
    read: Vec<(Place, Id)>,
}

impl Named {
    /// The jobs that may pick up the files of `jobs` or, with `and_writers`, drop files for them.
    pub async fn partners(&mut self, db: &mut Db, jobs: &[&Job], and_writers: bool) -> Result<Vec<Job>> {
        let ends = |writes| jobs.iter().flat_map(move |job| files(job, writes)).map(|(place, _)| (place, ()));
        let (mut outputs, inputs): (Vec<_>, Vec<_>) =
            (ends(true).collect(), ends(false).filter(|_| and_writers).collect());
        if outputs.is_empty() && inputs.is_empty() {
            return Ok(Vec::new());
        }
        outputs.sort();
        for host in outputs.iter().chain(&inputs).map(|(place, _)| place.host).collect::<HashSet<_>>() {
            self.load(db, host).await?;
        }
        let readers = self.read.iter().filter(|(place, _)| !place.takes(&outputs).is_empty()).map(|(_, job)| *job);
        let writers = inputs.iter().flat_map(|(place, _)| place.takes(&self.written)).copied();
        let known: HashSet<_> = jobs.iter().map(|job| job.id).collect();
        let others: Pick = readers.chain(writers).filter(|job| !known.contains(job)).collect();
        jobs::load(db, &others).await
    }

    async fn load(&mut self, db: &mut Db, host: Id) -> Result<()> {
        if !self.hosts.insert(host) {
            return Ok(());
        }
        let select = "SELECT d.job_id, d.how, COALESCE(s.host_id, n.host_id), n.name FROM declared d JOIN names n ON n.id = d.name_id
                      LEFT JOIN datasets s ON s.id = n.dataset_id WHERE n.kind = 'file' AND d.how <> 'names'";
        let query = match host {
            Id::NONE => sql!(format!("{select} AND substr(n.name, 1, 2) = $1"), br"\\".to_vec()),
            _ => sql!(format!("{select} AND d.host_id = $1"), host),
        };
        for (job, how, host, name) in query.all::<(Id, String, Id, Vec<u8>)>(db).await? {
            let list = if Use::of(&how) == Use::Writes { &mut self.written } else { &mut self.read };
            list.push((Place::new(host, &String::from_utf8_lossy(&name)), job));
        }
        self.written.sort();
        Ok(())
    }
}

impl Drop<'_> {
    /// Nothing but the file orders the two. People, and no scheduler, open workbooks and reports.
    pub fn is_unscheduled(&self, links: &Links) -> bool {
        let written = [(Place::new(self.file.host, &self.file.name), ())];
        let mut triggers = self.reader.definitions.iter().flat_map(|one| &one.definition.triggers);
        let is_awaited = triggers.any(|trigger| match &trigger.on {
            Some(On::Arrival(file)) => {
                let awaited = Place::new(self.file.host, &String::from_utf8_lossy(&file.name));
                !awaited.takes(&written).is_empty() || files(self.writer, true).any(|(place, _)| place == awaited)
            }
            _ => false,
        });
        !is_awaited
            && !self.writer.is_document()
            && !self.reader.is_document()
            && !links.orders(self.writer.id, self.reader.id)
    }
}

/// Adds an alert for each drop that no scheduler knows of, unless one of `alerts` is about that pair already.
pub fn alert(drops: &[Drop], links: &Links, alerts: &mut Vec<Alert>) {
    let mut told = HashMap::<String, Vec<String>>::default();
    alerts.iter().for_each(|alert| told.entry(alert.job_id.clone()).or_default().extend(alert.other_job_id.clone()));
    for drop in drops.iter().filter(|drop| drop.reader.is_enabled() && drop.is_unscheduled(links)) {
        let (job_id, other) = (drop.reader.id.to_string(), drop.writer.id.to_string());
        if told.get(&job_id).is_none_or(|others| !others.contains(&other)) {
            let message =
                format!("it picks up {} from {}, and no scheduler knows of that", drop.file.name, drop.writer.name);
            let (job, kind) = (drop.reader.name.clone(), "file-drop".to_owned());
            alerts.push(Alert { job, job_id, kind, message, other_job_id: Some(other), ..Alert::default() });
        }
    }
}

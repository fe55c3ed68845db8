//! Jobs with their definitions, and their ties to datasets.

pub mod runs;

mod documented;
mod scheduling;
mod ties;

pub use ties::{Tie, Use, using};

use std::collections::{BTreeMap, BTreeSet};

use dimout_model::findings::{Declared, Definition};
use dimout_model::{Failure, Millis, Result};
use dimout_model::{clock::timestamp, schedule::Schedule};
use dimout_proto::inventory as reply;
use dimout_proto::values::Names;
use foldhash::HashMap;
use jiff::tz::TimeZone;
use prost::Message;

use super::facts;
use crate::known;
use crate::store::{Db, Id, Pick, sql};

#[derive(Clone, Default)]
pub struct Job {
    pub id: Id,
    pub host: Id,
    pub host_name: Option<String>,
    /// The host's time zone; empty if it is not known.
    pub zone: String,
    pub name: String,
    pub kind: String,
    pub user: String,
    pub housekeeping: bool,
    pub gone: bool,
    pub facts: BTreeMap<String, String>,
    /// Enabled ones first.
    pub definitions: Vec<Defined>,
    pub calendars: scheduling::Calendars,
    pub ties: Vec<Tie>,
    /// A sensor that names processes has seen it run or use something.
    pub observed: bool,
}

#[derive(Clone)]
pub struct Defined {
    pub origin: String,
    /// When it got its present schedule, or was enabled.
    pub since: Millis,
    pub definition: Definition,
}

impl Defined {
    pub fn place(&self) -> String {
        match self.definition.line {
            0 => self.origin.clone(),
            line => format!("{}:{line}", self.origin),
        }
    }
}

/// By name.
pub async fn load(db: &mut Db, pick: &Pick) -> Result<Vec<Job>> {
    let mut jobs = load_definitions(db, pick).await?;
    ties::load(db, pick, &mut jobs).await?;
    Ok(jobs)
}

/// As [`load`], without their ties.
pub async fn load_definitions(db: &mut Db, pick: &Pick) -> Result<Vec<Job>> {
    let mut definitions = HashMap::<Id, Vec<Defined>>::default();
    let query = format!("SELECT job_id, origin, since, definition FROM definitions WHERE {}", pick.on("job_id"));
    for (job, origin, since, bytes) in sql!(query).all::<(Id, String, Millis, Vec<u8>)>(db).await? {
        let definition = Definition::decode(&bytes[..]).map_err(Failure::internal)?;
        definitions.entry(job).or_default().push(Defined { origin, since, definition });
    }
    let mut facts = facts::values(db, pick).await?;
    let query = format!(
        "SELECT j.id, j.host_id, COALESCE(h.name, ''), COALESCE(h.zone, ''), j.name, j.kind, j.account, j.housekeeping, j.gone
         FROM jobs j LEFT JOIN hosts h ON h.id = j.host_id WHERE {}",
        pick.on("j.id")
    );
    type Row = (Id, Id, String, String, String, String, String, i64, Option<i64>);
    let rows: Vec<Row> = sql!(query).all(db).await?;
    let mut jobs: Vec<_> = (rows.into_iter())
        .map(|(id, host, host_name, zone, name, kind, user, housekeeping, gone)| {
            let mut definitions = definitions.remove(&id).unwrap_or_default();
            definitions.sort_by_key(|one| (!one.definition.enabled, one.origin.clone(), one.definition.line));
            let (host_name, facts) = (known(host_name), facts.remove(&id).unwrap_or_default());
            let (housekeeping, gone) = (housekeeping == 1, gone.is_some());
            Job {
                id,
                host,
                host_name,
                zone,
                name,
                kind,
                user,
                housekeeping,
                gone,
                facts,
                definitions,
                ..Job::default()
            }
        })
        .collect();
    jobs.sort_unstable_by(|a, b| (&a.name, a.id).cmp(&(&b.name, b.id)));
    scheduling::load_calendars(db, &mut jobs).await?;
    Ok(jobs)
}

impl Job {
    /// What its code says, for each definition whose code could be read.
    pub fn declared(&self) -> impl Iterator<Item = &Declared> {
        self.definitions.iter().filter_map(|one| one.definition.declared.as_ref())
    }

    /// The schedule of each enabled definition that has one, with its zone.
    pub fn schedules(&self) -> impl Iterator<Item = (&Defined, Schedule, TimeZone)> {
        self.definitions.iter().filter(|one| one.definition.enabled).filter_map(|one| {
            let zone = [&one.definition.zone, &self.zone].into_iter().find_map(|name| TimeZone::get(name).ok());
            Some((one, self.schedule_of(one)?, zone.unwrap_or(TimeZone::UTC)))
        })
    }

    /// Its first `most` firings after `after`.
    pub fn firings(&self, after: Millis, most: usize) -> Vec<Millis> {
        let mut firings = Vec::new();
        for (_, schedule, zone) in self.schedules() {
            firings.extend(schedule.firings(timestamp(after), &zone).take(most).map(|at| at.as_millisecond()));
        }
        firings.sort_unstable();
        firings.dedup();
        firings.truncate(most);
        firings
    }

    pub fn is_enabled(&self) -> bool {
        self.definitions.iter().any(|one| one.definition.enabled)
    }

    /// People open it, and no scheduler runs it.
    pub fn is_document(&self) -> bool {
        matches!(&*self.kind, "spreadsheet" | "report" | "database")
    }

    /// Why it may use more than its definitions name.
    pub fn incomplete(&self) -> Vec<String> {
        let mut reasons = BTreeSet::new();
        for Definition { declared, unknown, .. } in self.definitions.iter().map(|one| &one.definition) {
            match declared {
                _ if !unknown.is_empty() => _ = reasons.insert(format!("its contents are unknown: {unknown}")),
                None => _ = reasons.insert("its code could not be read".to_owned()),
                Some(declared) if declared.partial && declared.unresolved.is_empty() => {
                    reasons.insert("it runs something that could not be looked into".to_owned());
                }
                Some(declared) => reasons.extend(declared.unresolved.iter().cloned()),
            }
        }
        reasons.into_iter().collect()
    }

    /// All that it runs could be looked into.
    fn is_understood(&self) -> bool {
        let whole =
            |one: &Defined| one.definition.declared.as_ref().is_some_and(|it| !it.partial && it.starts.is_empty());
        !self.definitions.is_empty() && self.definitions.iter().all(whole)
    }

    /// It is known not to only if all of its code could be read.
    pub fn sends_outward(&self) -> Option<bool> {
        let sent = self.ties.iter().any(|tie| tie.kind == "endpoint" && tie.declared && tie.how == Use::Writes);
        let sends = sent || self.declared().any(|declared| declared.sends_outward);
        (sends || self.is_understood()).then_some(sends)
    }

    /// Not known unless its code could be read and it has been seen at work.
    pub fn undocumented(&self) -> Option<impl Iterator<Item = &Tie>> {
        (self.observed && self.declared().next().is_some()).then(|| self.ties.iter().filter(|tie| tie.undocumented))
    }

    pub fn reply(&self) -> reply::Job {
        let main = self.definitions.first();
        let field = |of: fn(&Definition) -> &String| main.and_then(|main| known(of(&main.definition).clone()));
        // An empty list says "nothing", which takes a run that was watched or code that was all read.
        let may_be_empty = self.observed || self.is_understood();
        let used = |how| {
            Some(names(self.ties.iter().filter(|tie| tie.how == how)))
                .filter(|used| may_be_empty || !used.names.is_empty())
        };
        reply::Job {
            id: self.id.to_string(),
            name: self.name.clone(),
            kind: self.kind.clone(),
            scheduler: field(|definition| &definition.scheduler),
            host: field(|definition| &definition.machine).or_else(|| self.host_name.clone()),
            triggers: self.triggers(),
            user: known(self.user.clone()),
            schedule: field(|definition| &definition.schedule),
            command: field(|definition| &definition.command),
            enabled: if self.gone { Some(false) } else { main.map(|main| main.definition.enabled) },
            defined_at: main.map(Defined::place),
            reads: used(Use::Reads),
            writes: used(Use::Writes),
            undocumented: self.undocumented().map(names),
            housekeeping: self.housekeeping,
            gone: self.gone,
            facts: self.facts.clone(),
            lines: self.declared().filter_map(|declared| declared.lines).max(),
            tests: self.declared().filter_map(|declared| declared.tests).max(),
            sends_outward: self.sends_outward(),
            incomplete: self.incomplete(),
            starts: self.declared().flat_map(|it| it.starts.clone()).collect::<BTreeSet<_>>().into_iter().collect(),
            calls: names(self.ties.iter().filter(|tie| tie.how == Use::Calls)).names,
            formulas: self.declared().find_map(|declared| declared.formulas),
            typed_values: self.declared().find_map(|declared| declared.typed_values),
        }
    }

    pub fn dependency(&self, tie: &Tie) -> reply::Dependency {
        reply::Dependency {
            job: self.name.clone(),
            job_id: self.id.to_string(),
            dataset: tie.name.clone(),
            dataset_id: tie.dataset.map(|id| id.to_string()),
            kind: tie.kind.clone(),
            r#use: tie.how.word().into(),
            declared: tie.declared,
            observed: tie.observed,
            undocumented: tie.undocumented,
            last_seen: crate::known_time(tie.last_seen),
        }
    }
}

fn names<'a>(ties: impl Iterator<Item = &'a Tie>) -> Names {
    ties.map(|tie| tie.name.as_str()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// A condition on `jobs j`: a report, or a workbook that feeds no job, on which nobody has said or decided anything.
/// It is listed as a consumer of what it names. It has a row among the jobs only so that chains can run through it.
pub const ONLY_CONSUMES: &str = "(j.kind IN ('report', 'spreadsheet')
    AND NOT EXISTS (SELECT 1 FROM stages s WHERE s.job_id = j.id)
    AND NOT EXISTS (SELECT 1 FROM facts f WHERE f.subject_id = j.id)
    AND (j.kind = 'report' OR (
        EXISTS (SELECT 1 FROM declared d WHERE d.job_id = j.id AND d.how IN ('reads', 'calls'))
        AND (SELECT COUNT(DISTINCT d.name_id) FROM declared d WHERE d.job_id = j.id AND d.how = 'writes') <= 1
        AND NOT EXISTS (SELECT 1 FROM job_words own JOIN job_words other ON other.word_id = own.word_id
            WHERE own.job_id = j.id AND own.goes_by = 1 AND other.goes_by = 0)
        AND NOT EXISTS (SELECT 1 FROM declared d JOIN names n ON n.id = d.name_id JOIN names m ON m.dataset_id = n.dataset_id
            WHERE d.job_id = j.id AND d.how = 'writes' AND n.dataset_id <> 0 AND (
                EXISTS (SELECT 1 FROM declared r WHERE r.name_id = m.id AND r.job_id <> j.id)
                OR EXISTS (SELECT 1 FROM edges e JOIN consumers c ON c.id = e.consumer_id
                    JOIN job_keys k ON k.key_id = c.key_id WHERE e.name_id = m.id))))))";

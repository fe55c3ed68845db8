//! Runbooks as they are stored. `file` reads the TOML, and `resolve` ties its names to the inventory.

mod file;
mod resolve;

pub use resolve::read;

use std::collections::BTreeMap;

use dimout_model::{Failure, Millis, Result};
use dimout_proto::rehearsal::{Covered, Finding, Source};
use dimout_rules::rehearsal::{self as rules, Kind, Leg, Role};
use prost::Message;

use crate::holds::decode;
use crate::plan::lifecycle;
use crate::store::{Db, Id, Pick, insert_many, row, sql};
use crate::trail::Decision;
use crate::{App, known};

#[derive(Clone, PartialEq, Message)]
pub struct Runbook {
    /// A hash of its meaning.
    #[prost(int64, tag = "1")]
    pub id: i64,
    /// That of its job or wave.
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(string, tag = "3")]
    pub file: String,
    #[prost(string, tag = "4")]
    pub text: String,
    #[prost(message, repeated, tag = "5")]
    pub jobs: Vec<Covered>,
    #[prost(int64, tag = "6")]
    pub claimed: Millis,
    #[prost(string, optional, tag = "7")]
    pub copy: Option<String>,
    #[prost(message, repeated, tag = "8")]
    pub steps: Vec<Step>,
    #[prost(string, tag = "9")]
    pub saved_by: String,
    #[prost(int64, tag = "10")]
    pub saved: Millis,
    #[prost(int64, tag = "11")]
    pub checked: Millis,
    #[prost(message, repeated, tag = "12")]
    pub findings: Vec<Finding>,
    /// By [`Step::code`], the digest that its host last gave.
    #[prost(btree_map = "string, string", tag = "13")]
    pub digests: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Step {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint32, tag = "2")]
    pub line: u32,
    #[prost(string, tag = "3")]
    pub kind: String,
    /// 0 for a step that no agent carries out.
    #[prost(int64, tag = "4")]
    pub host: i64,
    #[prost(string, tag = "5")]
    pub host_name: String,
    /// An action's name, or what a person is to do.
    #[prost(string, tag = "6")]
    pub action: String,
    #[prost(string, tag = "7")]
    pub undo: String,
    #[prost(int64, tag = "8")]
    pub timeout: Millis,
    #[prost(uint32, repeated, tag = "9")]
    pub after: Vec<u32>,
    #[prost(string, repeated, tag = "10")]
    pub covers: Vec<String>,
    #[prost(int64, tag = "11")]
    pub job: i64,
    #[prost(int64, tag = "12")]
    pub output: i64,
    /// Of the job, output or consumer that a built-in works on.
    #[prost(string, tag = "13")]
    pub subject: String,
    /// The account, column or pair that narrows a check.
    #[prost(string, tag = "14")]
    pub detail: String,
    #[prost(int64, tag = "15")]
    pub within: Millis,
    #[prost(bool, tag = "16")]
    pub is_check: bool,
    #[prost(bool, tag = "17")]
    pub is_forward: bool,
    #[prost(uint32, tag = "18")]
    pub action_line: u32,
}

impl Step {
    pub fn does(&self) -> Kind {
        self.kind.parse().unwrap_or(Kind::Manual)
    }

    pub fn host(&self) -> Option<Id> {
        Id(self.host).some()
    }

    pub fn for_rules(&self) -> rules::Step {
        let role = match (self.is_check, self.undo.is_empty()) {
            (true, _) => Role::Check(if self.is_forward { Leg::Forward } else { Leg::Back }),
            (false, true) => Role::Work,
            (false, false) => Role::Change,
        };
        rules::Step { after: self.after.iter().map(|step| *step as usize).collect(), role }
    }

    /// Whether its task on `leg` is its undo.
    pub fn is_undone_on(&self, leg: Leg) -> bool {
        leg == Leg::Forward && !self.is_check
    }

    /// Such as `action dashboard-to-old`.
    pub fn what(&self, leg: Leg) -> String {
        let own = if self.is_undone_on(leg) { &self.undo } else { &self.action };
        match self.does() {
            Kind::Action => format!("action {own}"),
            Kind::Manual if own.is_empty() => "by hand".into(),
            Kind::Manual => format!("by hand: {own}"),
            Kind::Resume | Kind::Pause if self.is_undone_on(leg) => format!("{own} {}", self.subject),
            kind => format!("{kind} {}", self.subject),
        }
    }

    /// In words, the code on its host that it rests on.
    pub fn code(&self) -> Option<String> {
        let Self { action, undo, host_name, subject, .. } = self;
        match self.does() {
            Kind::Action if undo.is_empty() => Some(format!("the action {action} on {host_name}")),
            Kind::Action => Some(format!("the action {action} or {undo} on {host_name}")),
            Kind::Backfill if !action.is_empty() => {
                Some(format!("the action {action} or the code of {subject} on {host_name}"))
            }
            Kind::Resume | Kind::Pause | Kind::Run | Kind::Backfill => {
                Some(format!("the code of {subject} on {host_name}"))
            }
            _ => None,
        }
    }
}

pub fn ids(jobs: &[Covered]) -> impl Iterator<Item = Id> {
    jobs.iter().filter_map(|job| job.id.parse().ok())
}

impl Runbook {
    pub fn id(&self) -> Id {
        Id(self.id)
    }

    pub fn pick(&self) -> Pick {
        ids(&self.jobs).collect()
    }

    /// Those in force for any of the jobs, by name.
    pub async fn of(db: &mut Db, jobs: &Pick) -> Result<Vec<Self>> {
        let query = format!(
            "SELECT record FROM runbooks WHERE id IN (SELECT runbook_id FROM runbook_jobs WHERE {})",
            jobs.on("job_id")
        );
        let rows = sql!(query).column::<Vec<u8>>(db).await?;
        let mut runbooks = rows.iter().map(|bytes| decode(bytes)).collect::<Result<Vec<Self>>>()?;
        runbooks.sort_by(|a, b| (&a.name, &a.copy, a.id).cmp(&(&b.name, &b.copy, b.id)));
        Ok(runbooks)
    }

    /// One for each of the jobs, or a refusal that names a job with none.
    pub async fn covering(db: &mut Db, jobs: &Pick, is_copy: bool) -> Result<Vec<Self>> {
        let mut runbooks = Self::of(db, jobs).await?;
        runbooks.retain(|runbook| runbook.copy.is_some() == is_copy);
        let mut all: Vec<_> = runbooks.iter().flat_map(|runbook| &runbook.jobs).collect();
        all.sort_by_key(|job| &job.id);
        if let Some(twice) = all.windows(2).find(|pair| pair[0].id == pair[1].id) {
            return Err(Failure::refused(format!(
                "two of these runbooks cover {}, whose steps would run twice",
                twice[0].name
            ))
            .hint("name the jobs one at a time, or save the wider runbook again without that job"));
        }
        let is_covered = |job: Id| runbooks.iter().any(|runbook| ids(&runbook.jobs).any(|id| id == job));
        match lifecycle::load(db, jobs).await?.into_iter().find(|life| !is_covered(life.id)) {
            Some(life) => Err(Failure::not_found(format!(
                "{} has no runbook{}",
                life.name,
                if is_copy { " for a copy" } else { "" }
            ))
            .hint("`dimout rehearsal draft JOB > FILE` writes one, and `dimout rehearsal save FILE` stores it")),
            None if runbooks.is_empty() => Err(Failure::refused("the wave has no jobs")),
            None => Ok(runbooks),
        }
    }

    pub async fn from(db: &mut Db, source: &Source) -> Result<Vec<Self>> {
        match &source.text {
            Some(text) => Ok(vec![read(db, &source.name, text).await?]),
            None => {
                let jobs = lifecycle::select(db, &source.name).await?.pick();
                Self::covering(db, &jobs, source.copy).await
            }
        }
    }

    /// Makes it its jobs' runbook. One that it replaces stays in force for any other jobs.
    pub async fn save(&mut self, app: &App, db: &mut Db, who: &str, reason: &str) -> Result<()> {
        let mut before = Self::of(db, &self.pick()).await?;
        before.retain(|other| other.copy.is_some() == self.copy.is_some());
        if let [same] = &before[..]
            && same.id == self.id
        {
            (self.saved_by, self.saved) = (same.saved_by.clone(), same.saved);
            return self.update(db).await;
        }
        (self.saved_by, self.saved) = (who.into(), app.clock.now());
        let rows = ids(&self.jobs).map(|job| row![job, self.copy.is_some(), self.id]).collect();
        let replace = "ON CONFLICT (job_id, is_copy) DO UPDATE SET runbook_id = excluded.runbook_id";
        insert_many(db, "runbook_jobs", replace, rows).await?;
        let unused = "DELETE FROM runbooks WHERE id = $1 OR id NOT IN (SELECT runbook_id FROM runbook_jobs)";
        sql!(unused, self.id).run(db).await?;
        sql!("INSERT INTO runbooks VALUES ($1, $2, $3)", self.id, self.checked, self.encode_to_vec()).run(db).await?;
        for job in &self.jobs {
            let detail = format!("{}: {}, {} steps", self.id(), self.file, self.steps.len());
            let decision = Decision::new(who, "save runbook").on(job.id.parse()?, &job.name);
            decision.detail(detail).reason(reason).record(app, db).await?;
        }
        Ok(())
    }

    /// Keeps what a check found, if this runbook is in force.
    pub async fn update(&self, db: &mut Db) -> Result<()> {
        let update = "UPDATE runbooks SET checked = $2, record = $3 WHERE id = $1";
        sql!(update, self.id, self.checked, self.encode_to_vec()).run(db).await.map(drop)
    }

    pub fn reply(&self) -> dimout_proto::rehearsal::Runbook {
        dimout_proto::rehearsal::Runbook {
            id: self.id().to_string(),
            name: self.name.clone(),
            jobs: self.jobs.clone(),
            claimed_seconds: super::seconds(self.claimed),
            copy: self.copy.clone(),
            text: self.text.clone(),
            saved_by: known(self.saved_by.clone()),
            saved: crate::known_time(self.saved),
            checked: crate::known_time(self.checked),
            findings: self.findings.clone(),
            ..Default::default()
        }
    }
}

//! One rehearsal, or one real rollback, as it is stored.

use std::collections::BTreeMap;

use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::rehearsal::{Rehearsal, Task};
use dimout_rules::coverage::Span;
use dimout_rules::rehearsal::{Course, Kind, Leg, Outcome, Plan, Progress};
use prost::Message;

use super::runbook::{Step, ids};
use crate::App;
use crate::holds::decode;
use crate::store::{Db, Id, Pick, insert_many, row, sql};
use crate::trail::Decision;

#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(int64, tag = "1")]
    pub id: i64,
    /// All of it that is not worked out anew at each look.
    #[prost(message, required, tag = "2")]
    pub run: Rehearsal,
    /// Of all its runbooks, which run side by side.
    #[prost(message, repeated, tag = "3")]
    pub steps: Vec<Step>,
    #[prost(message, repeated, tag = "4")]
    pub parts: Vec<Part>,
    /// One for each task of its plan.
    #[prost(message, repeated, tag = "5")]
    pub tasks: Vec<Attempt>,
    /// A host's latest one is in use.
    #[prost(message, repeated, tag = "6")]
    pub sessions: Vec<Session>,
    /// The state that it ends in, once it has turned for home.
    #[prost(string, optional, tag = "7")]
    pub retreat: Option<String>,
    /// The length that was asked for, or 0.
    #[prost(int64, tag = "8")]
    pub length: Millis,
    #[prost(string, repeated, tag = "9")]
    pub notify: Vec<String>,
    /// The occasions of which people have been told.
    #[prost(string, repeated, tag = "10")]
    pub told: Vec<String>,
    #[prost(btree_map = "string, string", tag = "11")]
    pub digests: BTreeMap<String, String>,
    /// What is under way is cut short, and not left to end.
    #[prost(bool, tag = "12")]
    pub is_urgent: bool,
}

/// One of its runbooks, and how its jobs were when it began.
#[derive(Clone, PartialEq, Message)]
pub struct Part {
    #[prost(int64, tag = "1")]
    pub runbook: i64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(int64, tag = "3")]
    pub claimed: Millis,
    /// Its steps end before this one.
    #[prost(uint32, tag = "4")]
    pub end: u32,
    /// Each job's digest.
    #[prost(btree_map = "int64, int64", tag = "5")]
    pub jobs: BTreeMap<i64, i64>,
    /// The keys of their consumers.
    #[prost(string, repeated, tag = "6")]
    pub readers: Vec<String>,
    #[prost(int64, optional, tag = "7")]
    pub way_back: Option<Millis>,
    /// Of a run on a copy: the real runbooks.
    #[prost(int64, repeated, tag = "8")]
    pub real: Vec<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attempt {
    #[prost(message, required, tag = "1")]
    pub task: Task,
    /// Counts a person's retries.
    #[prost(uint32, tag = "2")]
    pub number: u32,
    /// 0 if no host was given an order.
    #[prost(int64, tag = "3")]
    pub session: i64,
    /// The id of the host's word on it.
    #[prost(string, tag = "4")]
    pub word: String,
    /// When its host was told to cut it short.
    #[prost(int64, optional, tag = "5")]
    pub stopped: Option<Millis>,
    /// Of a wait for a consumer: the latest date on a read that was known before it began.
    #[prost(int64, tag = "6")]
    pub read_before: Millis,
}

#[derive(Clone, PartialEq, Message)]
pub struct Session {
    #[prost(int64, tag = "1")]
    pub id: i64,
    #[prost(int64, tag = "2")]
    pub host: i64,
    #[prost(int64, tag = "3")]
    pub opened: Millis,
    /// A person has overruled what the host thinks it owes.
    #[prost(bool, tag = "4")]
    pub is_overruled: bool,
}

impl Attempt {
    pub fn outcome(&self) -> Outcome {
        self.task.outcome.parse().unwrap_or(Outcome::Unknown)
    }

    pub fn order_id(&self) -> String {
        format!("{}-{}", self.task.number, self.number)
    }

    pub fn started(&self) -> Option<Millis> {
        self.task.started.map(|at| at.millis)
    }

    pub fn ended(&self) -> Option<Millis> {
        self.task.ended.map(|at| at.millis)
    }
}

impl Record {
    pub fn id(&self) -> Id {
        Id(self.id)
    }

    pub fn pick(&self) -> Pick {
        ids(&self.run.jobs).collect()
    }

    pub fn span(&self) -> Span {
        Span {
            from: self.run.starts.unwrap_or_default().millis,
            to: self.run.deadline.map_or(Millis::MAX, |at| at.millis),
        }
    }

    /// Such as `rehearsal 1f… of revenue.sh`.
    pub fn words(&self) -> String {
        format!("{} {} of {}", self.run.noun(), self.id(), self.run.name)
    }

    /// A rehearsal that has not turned for home.
    pub fn is_on_course(&self) -> bool {
        self.retreat.is_none() && !self.run.is_in_earnest()
    }

    pub fn has_told(&self, occasion: &str) -> bool {
        self.told.iter().any(|told| told == occasion)
    }

    pub fn course(&self) -> Course {
        self.run.course.parse().unwrap_or(Course::InEarnest)
    }

    pub fn plan(&self) -> Result<Plan> {
        let steps: Vec<_> = self.steps.iter().map(Step::for_rules).collect();
        Plan::of(&steps, self.course()).ok_or_else(|| Failure::internal("a stored runbook has a cycle"))
    }

    pub fn progress(&self) -> Progress {
        Progress { outcomes: self.tasks.iter().map(Attempt::outcome).collect(), retreating: self.retreat.is_some() }
    }

    /// Turns it for home. The first cause is the one that counts.
    pub fn call_off(&mut self, state: &str, cause: String) {
        if self.retreat.is_none() {
            (self.retreat, self.run.cause) = (Some(state.into()), Some(cause));
        }
    }

    /// From the first start to the last end among some tasks, or to `now` while one runs.
    pub fn taken(&self, tasks: impl Iterator<Item = usize>, now: Millis) -> Option<Millis> {
        let spans =
            tasks.filter_map(|task| Some((self.tasks[task].started()?, self.tasks[task].ended().unwrap_or(now))));
        spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))).map(|(first, last)| last - first)
    }

    /// Without the tasks' output, which stays with the hosts' words.
    pub fn reply(&self, now: Millis) -> Result<Rehearsal> {
        let (plan, progress, mut run) = (self.plan()?, self.progress(), self.run.clone());
        let stuck = progress.for_a_person(&plan);
        let now = run.ended.map_or(now, |ended| ended.millis);
        for leg in [Leg::Back, Leg::Forward] {
            let critical = plan.critical_path(leg, |task| self.tasks[task].ended());
            let shown = |task: usize| Task {
                critical: critical.contains(&task),
                asks: self.asks(&plan, &progress, &stuck, task).iter().map(|it| it.to_string()).collect(),
                ..self.tasks[task].task.clone()
            };
            let (tasks, taken) = (plan.on(leg).map(shown).collect(), self.taken(plan.on(leg), now).map(super::seconds));
            match leg {
                Leg::Back => (run.steps, run.seconds) = (tasks, taken),
                Leg::Forward => (run.forward, run.forward_seconds) = (tasks, taken),
            }
        }
        if let Some(task) = stuck.first().map(|task| &self.tasks[*task].task).filter(|_| run.cause.is_none()) {
            run.cause = Some(format!("\"{}\" is {}: {}", task.name, task.outcome, task.cause()));
        }
        run.whole = self.parts.iter().all(|part| part.way_back.is_some());
        if ["stuck", "abandoned"].contains(&run.state.as_str()) {
            run.left_changed = progress.left_changed(&plan).into_iter().map(|task| self.change(&plan, task)).collect();
        }
        Ok(run)
    }

    /// What a person may say of a task now. `stuck` is from [`Progress::for_a_person`].
    pub fn asks(&self, plan: &Plan, progress: &Progress, stuck: &[usize], task: usize) -> &'static [&'static str] {
        let is_manual = self.steps[plan.tasks[task].step].does() == Kind::Manual;
        match progress.outcomes[task] {
            _ if !self.run.is_under_way() => &[],
            Outcome::Running if is_manual => &["done", "failed"],
            _ if !stuck.contains(&task) => &[],
            _ if progress.may_retry(plan, task) => &["done", "retry"],
            _ => &["done", "not-done"],
        }
    }

    fn change(&self, plan: &Plan, task: usize) -> String {
        let Task { name, what, host, outcome, .. } = &self.tasks[task].task;
        let host = host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        let reversal = plan.reversal(task).map(|reversal| &self.tasks[reversal].task).cloned().unwrap_or_default();
        format!("{name}: {what}{host} is {outcome}, and its reversal ({}) is {}", reversal.what, reversal.outcome)
    }

    /// In the trail of each of its jobs.
    pub async fn decide(&self, app: &App, db: &mut Db, [who, verb, detail, reason]: [&str; 4]) -> Result<()> {
        let (action, detail) = (format!("{verb} {}", self.run.noun()), format!("{}: {detail}", self.id()));
        for job in &self.run.jobs {
            let decision = Decision::new(who, &action).on(job.id.parse()?, &job.name);
            decision.detail(detail.trim_end_matches([':', ' '])).reason(reason).record(app, db).await?;
        }
        Ok(())
    }

    pub async fn insert(&self, db: &mut Db) -> Result<()> {
        let insert = "INSERT INTO rehearsals VALUES ($1, $2, $3, 1, 0, $4)";
        sql!(insert, self.id, self.span().from, &self.run.state, self.encode_to_vec()).run(db).await?;
        let rows = ids(&self.run.jobs).map(|job| row![job, self.id]).collect();
        insert_many(db, "rehearsal_jobs", "ON CONFLICT DO NOTHING", rows).await.map(drop)
    }

    pub async fn save(&mut self, db: &mut Db) -> Result<()> {
        self.run.version += 1;
        let update = "UPDATE rehearsals SET version = $2, state = $3, is_open = $4, record = $5
                      WHERE id = $1 AND version = $2 - 1";
        let Rehearsal { version, state, .. } = &self.run;
        match sql!(update, self.id, *version, state, self.run.is_open(), self.encode_to_vec()).run(db).await? {
            0 => Err(Failure::unavailable("another coordinator has just changed this run").hint("try again")),
            _ => Ok(()),
        }
    }

    /// As it is stored now. -1 if there is no such run.
    pub async fn version(db: &mut Db, id: Id) -> Result<i64> {
        Ok(sql!("SELECT version FROM rehearsals WHERE id = $1", id).column(db).await?.pop().unwrap_or(-1))
    }

    /// Latest first. `condition` is SQL with no text from users in it, and a `limit` of 0 is none.
    pub async fn all(db: &mut Db, condition: &str, limit: u32) -> Result<Vec<Self>> {
        let query = format!("SELECT record FROM rehearsals WHERE {condition} ORDER BY starts DESC, id LIMIT $1");
        let limit = if limit == 0 { i64::MAX } else { limit.into() };
        sql!(query, limit).column::<Vec<u8>>(db).await?.iter().map(|bytes| decode(bytes)).collect()
    }

    /// A condition for [`Self::all`].
    pub fn of_jobs(jobs: &Pick) -> String {
        format!("id IN (SELECT rehearsal_id FROM rehearsal_jobs WHERE {})", jobs.on("job_id"))
    }

    /// By its id, or the beginning of that. A job or wave stands for its open run, or else for its latest.
    pub async fn find(db: &mut Db, typed: &str) -> Result<Self> {
        let mut found = Self::all(db, &Id::beginning_with(typed, "id"), 2).await?;
        if found.is_empty() {
            let of_jobs = match crate::plan::lifecycle::select(db, typed).await {
                Ok(selection) => Self::of_jobs(&selection.pick()),
                Err(failure) if failure.code != Code::NotFound => return Err(failure),
                Err(_) => "1 = 0".to_owned(),
            };
            found = Self::all(db, &format!("is_open = 1 AND {of_jobs}"), 2).await?;
            if found.is_empty() {
                found = Self::all(db, &of_jobs, 1).await?;
            }
        }
        let (code, message) = match found.len() {
            1 => return Ok(found.remove(0)),
            0 => (Code::NotFound, format!("there is no rehearsal \"{typed}\"")),
            _ => (Code::Ambiguous, format!("several rehearsals fit \"{typed}\"")),
        };
        Err(Failure::new(code, message).hint("`dimout rehearsal list` lists them, with their ids"))
    }
}

//! Shadow runs. [`load`] gives all that is kept of one; its `periods` and its `ledger` are worked out
//! from that when they are read, so a new or withdrawn rule takes hold of the past too.

mod explaining;
mod finishes;
pub mod hazards;
mod ledger;
pub(crate) mod pages;
mod recording;
mod results;
mod schedule;
mod terms;

pub use explaining::{decide, explain, withdraw};
pub use ledger::show_ledger;
pub use recording::{deliver, prepare, record};
pub use results::{list, show};
pub use schedule::due;
pub use terms::{Pair, start, stop};

use std::collections::BTreeMap;

use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::shadow::*;
use dimout_rules::rhythm::date_of;
use dimout_rules::shadow::periods::{self, Period};
use jiff::tz::TimeZone;
use prost::Message;

use crate::inventory::{Sort, facts, find};
use crate::plan::lifecycle::{self, Life, Stage};
use crate::store::{Db, Id, Pick, sql};
use crate::{known, settings};

crate::grpc::service!(shadow_server::Shadow, shadow_server::ShadowServer {
    start(StartRequest) -> ShadowRun = start,
    stop(StopRequest) -> ShadowRun = stop,
    list(ListRequest) -> Summaries = list,
    show(ShowRequest) -> ShadowRun = show,
    prepare(PrepareRequest) -> Task = prepare,
    record(Comparison) -> PeriodResult = record,
    due(DueRequest) -> Tasks = due,
    deliver(Comparison) -> PeriodResult = deliver,
    show_ledger(ShowRequest) -> Ledger = show_ledger,
    explain(ExplainRequest) -> Ledger = explain,
    withdraw(WithdrawRequest) -> Ledger = withdraw,
    decide(DecideRequest) -> Ledger = decide,
});

pub struct Shadow {
    pub life: Life,
    /// Under the terms in force. None, if no shadow run was started.
    pub pairs: Vec<Pair>,
    versions: Vec<Version>,
    attempts: BTreeMap<(String, Period), Attempt>,
    facts: BTreeMap<String, String>,
    zone: TimeZone,
    now: Millis,
}

struct Attempt {
    comparison: Comparison,
    who: String,
    at: Millis,
    count: u32,
}

pub async fn load(db: &mut Db, job: Id, now: Millis) -> Result<Shadow> {
    let query = "SELECT number, terms, who, at, reason FROM shadow_terms WHERE job_id = $1 ORDER BY number";
    let (mut versions, mut pairs) = (Vec::new(), BTreeMap::new());
    for (number, bytes, by, at, reason) in sql!(query, job).all::<(i64, Vec<u8>, _, Millis, _)>(db).await? {
        let (number, terms) = (number as u32, decoded::<Terms>(&bytes)?);
        pairs.insert(terms.pair.clone(), Pair::of(number, terms.clone())?);
        let (terms, at, reason) = (Some(terms), Some(at.into()), known(reason));
        versions.push(Version { number, terms, in_force: false, by, at, reason });
    }
    let pairs: Vec<Pair> = pairs.into_values().collect();
    versions.iter_mut().for_each(|one| one.in_force = pairs.iter().any(|pair| pair.version == one.number));

    let mut attempts = BTreeMap::new();
    let query = "SELECT pair, period, comparison, who, at, attempts FROM comparisons WHERE job_id = $1";
    for (pair, period, bytes, who, at, count) in sql!(query, job).all::<(_, String, Vec<u8>, _, _, i64)>(db).await? {
        attempts
            .insert((pair, period.parse()?), Attempt { comparison: decoded(&bytes)?, who, at, count: count as u32 });
    }
    let facts = facts::values(db, &Pick::one(job)).await?.remove(&job).unwrap_or_default();
    let (life, zone) = (lifecycle::of(db, job).await?, settings::zone(db).await?);
    Ok(Shadow { life, pairs, versions, attempts, facts, zone, now })
}

/// The shadow run of the job that a person named.
async fn named(db: &mut Db, job: &str, now: Millis) -> Result<Shadow> {
    let job = find(db, job, &[Sort::Job]).await?;
    Some(load(db, job.id, now).await?).filter(|shadow| !shadow.pairs.is_empty()).ok_or_else(|| {
        Failure::not_found(format!("{} has no shadow run", job.name))
            .hint("its rules are fixed beforehand: dimout shadow start JOB --key COLUMN --replacement NAME")
    })
}

pub async fn is_shadowed(db: &mut Db, job: Id) -> Result<bool> {
    Ok(!sql!("SELECT job_id FROM shadow_terms WHERE job_id = $1", job).column::<Id>(db).await?.is_empty())
}

async fn shadowed_jobs(db: &mut Db) -> Result<Vec<Id>> {
    sql!("SELECT id FROM jobs WHERE id IN (SELECT job_id FROM shadow_terms) ORDER BY name, id").column(db).await
}

impl Shadow {
    /// Those that have begun, oldest first. None is due once the old job's output goes unread.
    fn periods_of(&self, pair: &Pair) -> Vec<Period> {
        let until = date_of(self.life.reached(Stage::Standby).unwrap_or(self.now).min(self.now), &self.zone);
        let mut all =
            periods::between(&pair.every, pair.first_day, pair.last_day.map_or(until, |last| last.min(until)));
        if pair.last_day.is_some() || self.life.stage() >= Stage::Standby {
            all.retain(|period| period.last < pair.last_day.map_or(until, |last| last.min(until)));
        }
        // What was compared stays on record, whatever the terms have become.
        all.extend(self.attempts.keys().filter(|(name, _)| *name == pair.terms.pair).map(|(_, period)| *period));
        all.sort_unstable();
        all.dedup();
        all
    }

    fn attempt(&self, pair: &Pair, period: Period) -> Option<&Attempt> {
        self.attempts.get(&(pair.terms.pair.clone(), period))
    }

    fn due(&self, pair: &Pair, period: Period) -> Millis {
        period.end(&self.zone) + pair.grace
    }

    /// A replacement may be named before anything has seen it.
    pub async fn replacement(&self, db: &mut Db) -> Result<Option<Id>> {
        let Some(name) = self.life.replacement.as_ref().filter(|_| self.life.replacement_id.is_none()) else {
            return Ok(self.life.replacement_id);
        };
        // In `airflow/revenue`, the first part may be the host that tells it from the old job.
        for name in [name.replacen('/', ":", 1), name.clone()] {
            match find(db, &name, &[Sort::Job]).await {
                Ok(found) if found.id != self.life.id => return Ok(Some(found.id)),
                Err(failure) if !matches!(failure.code, Code::NotFound | Code::Ambiguous) => return Err(failure),
                _ => {}
            }
        }
        Ok(None)
    }
}

fn decoded<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(Failure::internal)
}

/// The next free number among a job's rows of `table`.
async fn next_number(db: &mut Db, table: &'static str, job: Id) -> Result<u32> {
    let query = format!("SELECT COALESCE(MAX(number), 0) + 1 FROM {table} WHERE job_id = $1");
    Ok(sql!(query, job).one::<(i64,)>(db).await?.0 as u32)
}

const LONGEST_TEXT: usize = 2000;

fn reason_for<'a>(what: &str, reason: &'a str) -> Result<&'a str> {
    match reason.trim() {
        "" => Err(Failure::invalid(format!("{what} needs a reason")).hint("give one with --reason")),
        reason if reason.len() > LONGEST_TEXT => {
            Err(Failure::invalid(format!("a reason has at most {LONGEST_TEXT} bytes")))
        }
        reason => Ok(reason),
    }
}

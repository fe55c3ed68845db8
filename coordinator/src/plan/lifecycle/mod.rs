//! Each job's disposition, stages, replacement and wave.

mod cutovers;
mod dispositions;
mod steps;
mod waves;
mod wrapping;

pub use cutovers::Cutover;
pub use dimout_rules::lifecycle::{Basis, Disposition, Stage};
pub use dispositions::{dispose, name_replacement};
pub use steps::{Move, move_to, step};
pub use waves::{Selection, Wave, edit_wave, select, waves};
pub(super) use waves::{put_in, store as store_waves};
pub use wrapping::wrap;

use dimout_model::{Failure, Millis, Result};
use dimout_proto::lifecycle::{self as reply, lifecycle_server};
use dimout_proto::lifecycle::{DisposeRequest, EditWaveRequest, Lives, ShowRequest, StepRequest, WrapRequest};
use dimout_rules::lifecycle::Standing;
use foldhash::HashMap;

use crate::access::{Caller, Role};
use crate::store::{Db, Id, Pick, sql};
use crate::{App, known};

crate::grpc::service!(lifecycle_server::Lifecycle, lifecycle_server::LifecycleServer {
    show(ShowRequest) -> Lives = show,
    dispose(DisposeRequest) -> Lives = dispose,
    step(StepRequest) -> Lives = step,
    wrap(WrapRequest) -> Lives = wrap,
    edit_wave(EditWaveRequest) -> Lives = edit_wave,
});

#[derive(Clone, Debug, Default)]
pub struct Life {
    pub id: Id,
    pub name: String,
    /// In the order of the stages. None for `discovered`.
    pub steps: Vec<Reached>,
    pub decided: Option<Decided>,
    pub replacement: Option<String>,
    /// If the replacement is in the inventory.
    pub replacement_id: Option<Id>,
    pub wrapped_in: Option<String>,
    pub wave: Option<String>,
    /// While it is cut over, or beyond.
    pub cutover: Option<Cutover>,
    still_defined: bool,
}

#[derive(Clone, Debug)]
pub struct Reached {
    pub stage: Stage,
    pub at: Millis,
    pub who: String,
    pub basis: Basis,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct Decided {
    pub disposition: Disposition,
    pub who: String,
    pub at: Millis,
    pub reason: String,
}

/// By name.
pub async fn load(db: &mut Db, jobs: &Pick) -> Result<Vec<Life>> {
    let picked = jobs.on("job_id");
    let mut steps = HashMap::<Id, Vec<Reached>>::default();
    let query = format!("SELECT job_id, stage, at, who, basis, reason FROM stages WHERE {picked}");
    for (job, stage, at, who, basis, reason) in sql!(query).all::<(Id, String, _, _, String, _)>(db).await? {
        steps.entry(job).or_default().push(Reached { stage: stage.parse()?, at, who, basis: basis.parse()?, reason });
    }
    let mut cutovers = cutovers::load(db, jobs).await?;
    let mut decisions = HashMap::default();
    let query = format!("SELECT job_id, disposition, who, at, reason FROM dispositions WHERE {picked}");
    for (job, disposition, who, at, reason) in sql!(query).all::<(Id, String, _, _, _)>(db).await? {
        decisions.insert(job, Decided { disposition: disposition.parse()?, who, at, reason });
    }
    let query = format!(
        "SELECT j.id, j.name, r.name, r.replacement_id, p.orchestrator, w.name,
                (SELECT COUNT(*) FROM definitions d WHERE d.job_id = j.id)
         FROM jobs j LEFT JOIN replacements r ON r.job_id = j.id LEFT JOIN wrappings p ON p.job_id = j.id
         LEFT JOIN wave_jobs m ON m.job_id = j.id LEFT JOIN waves w ON w.id = m.wave_id WHERE {}",
        jobs.on("j.id")
    );
    let rows = sql!(query).all::<(Id, _, _, Option<Id>, _, _, i64)>(db).await?.into_iter();
    let mut lives: Vec<_> = rows
        .map(|(id, name, replacement, replacement_id, wrapped_in, wave, definitions)| {
            let mut steps = steps.remove(&id).unwrap_or_default();
            steps.sort_by_key(|step| step.stage);
            let (decided, replacement_id) = (decisions.remove(&id), replacement_id.and_then(Id::some));
            let (cutover, still_defined) = (cutovers.remove(&id), definitions > 0);
            Life { id, name, steps, decided, replacement, replacement_id, wrapped_in, wave, cutover, still_defined }
        })
        .collect();
    lives.sort_unstable_by(|a, b| (&a.name, a.id).cmp(&(&b.name, b.id)));
    Ok(lives)
}

pub async fn of(db: &mut Db, job: Id) -> Result<Life> {
    load(db, &Pick::one(job)).await?.pop().ok_or_else(|| Failure::not_found(format!("there is no job {job}")))
}

impl Life {
    pub fn stage(&self) -> Stage {
        self.steps.last().map_or(Stage::Discovered, |step| step.stage)
    }

    pub fn disposition(&self) -> Option<Disposition> {
        self.decided.as_ref().map(|decided| decided.disposition)
    }

    /// When it first came to `stage`, or to one beyond.
    pub fn reached(&self, stage: Stage) -> Option<Millis> {
        self.steps.iter().find(|step| step.stage >= stage).map(|step| step.at)
    }

    pub fn standing(&self) -> Standing {
        let (has_replacement, still_defined) = (self.replacement.is_some(), self.still_defined);
        Standing { stage: self.stage(), disposition: self.disposition(), has_replacement, still_defined }
    }

    pub fn reply(&self) -> reply::Life {
        let (standing, steps) = (self.standing(), self.steps.iter().cloned());
        reply::Life {
            id: self.id.to_string(),
            name: self.name.clone(),
            stage: standing.stage.to_string(),
            steps: steps
                .map(|step| reply::Step {
                    stage: step.stage.to_string(),
                    at: Some(step.at.into()),
                    by: step.who,
                    basis: step.basis.to_string(),
                    reason: known(step.reason),
                })
                .collect(),
            disposition: self.decided.clone().map(|decided| reply::Disposition {
                kind: decided.disposition.to_string(),
                by: decided.who,
                at: Some(decided.at.into()),
                reason: decided.reason,
            }),
            replacement: self.replacement.clone(),
            replacement_id: self.replacement_id.map(|id| id.to_string()),
            wrapped_in: self.wrapped_in.clone(),
            wave: self.wave.clone(),
            cutover: self.cutover.as_ref().map(Cutover::reply),
            next: standing.next().map(|stage| stage.to_string()),
            missing: standing.next().map(|next| standing.missing(next, Basis::Decided)).unwrap_or_default(),
        }
    }
}

pub async fn show(app: &App, caller: &Caller, request: ShowRequest) -> Result<Lives> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let jobs = select(db, &request.name).await?.pick();
    lives(db, &jobs).await
}

async fn lives(db: &mut Db, jobs: &Pick) -> Result<Lives> {
    Ok(Lives { jobs: load(db, jobs).await?.iter().map(Life::reply).collect() })
}

const LONGEST_NAME: usize = 200;

/// A name that a person makes up.
pub(crate) fn checked_name<'a>(typed: &'a str, of: &str) -> Result<&'a str> {
    match typed.trim() {
        "" => Err(Failure::invalid(format!("{of} needs a name"))),
        name if name.len() > LONGEST_NAME || name.contains(char::is_control) => {
            Err(Failure::invalid(format!("the name of {of} is one line of at most {LONGEST_NAME} bytes")))
        }
        name => Ok(name),
    }
}

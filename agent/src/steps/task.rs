//! From an order to a task: what the host's `[allow]` lets it mean, with nothing changed yet.

use std::path::PathBuf;

use dimout_model::{Failure, Result};
use dimout_proto::shadow;
use dimout_proto::steps::{Action, Backfill, Job, Order, Verdict, Word, Work, work::Kind};
use dimout_proto::token::fingerprint;
use dimout_survey::{Present, Root};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::checks;
use super::launch::{Launch, Stop};
use super::schedulers::{self, Switch};
use crate::changes::allow;
use crate::changes::targets::actions;
use crate::comparisons;
use crate::config::{Config, Database};

/// For the credentials of one job, well within the time that the coordinator waits for an answer.
const TIME_TO_SIGN_IN: i64 = 15_000;

#[derive(Serialize, Deserialize)]
pub enum Task {
    Action {
        path: PathBuf,
        undo: Option<PathBuf>,
        secrets: Vec<String>,
    },
    Switch(Switch),
    /// Once, or for each period. An action takes the place of the launch.
    Run {
        launch: Launch,
        action: Option<PathBuf>,
        periods: Option<Vec<String>>,
        secrets: Vec<String>,
    },
    Check(Launch),
    Reconcile(Launch),
    Undo(String),
    Abort,
    Refused {
        why: String,
        hint: Option<String>,
    },
}

pub fn of(config: &Config, order: &Order) -> Task {
    let checked = |(task, digest): (Task, String)| match order.digest.is_empty() || order.digest == digest {
        true => Ok(task),
        false => Err(Failure::refused("its code has changed since it was checked").hint("start the run again")),
    };
    let task = plan(config, order.work.as_ref().unwrap_or(&Work::default())).and_then(checked);
    task.unwrap_or_else(|why| Task::Refused { why: why.message, hint: why.hint })
}

pub fn verdict(config: &Config, state: &std::path::Path, work: &Work) -> Verdict {
    let judge = || {
        let (task, digest) = plan(config, work)?;
        let mut verdict = Verdict { digest, ..Verdict::default() };
        if let (Task::Check(launch), Some(Kind::SignIn(_))) = (task, &work.kind) {
            let ran = launch.run(state, &[], TIME_TO_SIGN_IN, &Stop::default())?;
            let found = Word::decode(&*ran.printed).ok().filter(|_| ran.status.success());
            verdict.credentials = found.ok_or_else(|| Failure::unavailable("its databases do not answer"))?.credentials;
        }
        Ok(verdict)
    };
    judge().unwrap_or_else(|why: Failure| Verdict {
        refusal: why.message,
        hint: why.hint.unwrap_or_default(),
        ..Verdict::default()
    })
}

/// With the digest of the code that it would run.
fn plan(config: &Config, work: &Work) -> Result<(Task, String)> {
    let kind = work.kind.as_ref().ok_or_else(|| Failure::invalid("this agent does not know that kind of step"))?;
    let mut code = Vec::new();
    let mut action = |name: &str| {
        let path = (!name.is_empty()).then(|| actions::find(config, name)).transpose()?;
        code.extend(path.iter().map(fs_err::read).collect::<Result<Vec<_>, _>>()?);
        Ok::<_, Failure>(path)
    };
    let (task, job) = match kind {
        Kind::Action(Action { name, undo }) => {
            let path = action(name)?.ok_or_else(|| Failure::invalid("the step names no action"))?;
            (Task::Action { path, undo: action(undo)?, secrets: secrets(config, None) }, None)
        }
        Kind::Pause(job) | Kind::Resume(job) => {
            let job = present(config, Some(job), &["pause"])?;
            (Task::Switch(schedulers::switch(config, &job, matches!(kind, Kind::Resume(_)))?), Some(job))
        }
        Kind::Run(job) => {
            let job = present(config, Some(job), &["run"])?;
            let launch = schedulers::launch(config, &job)?;
            let secrets = secrets(config, Some((&job, &launch)));
            (Task::Run { launch, action: None, periods: None, secrets }, Some(job))
        }
        Kind::Backfill(Backfill { job, periods, action: name }) => {
            let (job, action) = (present(config, job.as_ref(), &["run"])?, action(name)?);
            let launch = if action.is_some() { Launch::default() } else { backfill(config, &job)? };
            for period in periods {
                jiff::Timestamp::strptime("%Y-%m-%dT%H:%M:%S%:z", period.replace('Z', "+00:00"))
                    .map_err(|_| Failure::invalid("a period is not a time in RFC 3339, in whole seconds"))?;
            }
            let secrets = secrets(config, Some((&job, &launch)));
            (Task::Run { launch, action, periods: Some(periods.clone()), secrets }, Some(job))
        }
        Kind::Fresh(fresh) => (Task::Check(checks::fresh(config, fresh)?), None),
        Kind::SignIn(sign_in) => {
            let job = present(config, sign_in.job.as_ref(), &["run", "pause"])?;
            (Task::Check(checks::sign_in(config, &job, &sign_in.account)?), None)
        }
        Kind::Reconcile(task) => (Task::Reconcile(reconcile(config, task)?), None),
        Kind::Undo(id) => (Task::Undo(id.clone()), None),
    };
    if let Some(job) = job {
        code.extend(job.code.into_iter().chain([job.job.definition.command]).map(String::into_bytes));
    }
    // Sorted, so that an action and its undo have one digest whichever goes first.
    let mut digests: Vec<_> = code.iter().map(|code| fingerprint(code)).collect();
    digests.sort();
    Ok((task, if digests.is_empty() { String::new() } else { fingerprint(digests.concat().as_bytes()) }))
}

/// Read anew, since the survey may be a moment behind. One of `keys` under `[allow]` must cover it.
fn present(config: &Config, job: Option<&Job>, keys: &[&str]) -> Result<Present> {
    let (allow, Job { key, origin }) = (allow::of(config)?, job.cloned().unwrap_or_default());
    let present = Present::find(&Root::open(&config.root)?, &origin, &key).ok_or_else(|| {
        Failure::not_found(format!("{origin} no longer has that job")).hint("put it back, or correct the runbook")
    })?;
    let patterns = keys.iter().flat_map(|key| if *key == "run" { &allow.run } else { &allow.pause });
    allow::require(keys[0], &patterns.cloned().collect::<Vec<_>>(), &present.job.definition.name)?;
    Ok(present)
}

/// A job that never looks at the period would only do today's work again and again.
fn backfill(config: &Config, job: &Present) -> Result<Launch> {
    let looks = |code: &String| code.contains("DIMOUT_DATE") || code.contains("DIMOUT_PERIOD");
    if !job.code.iter().chain([&job.job.text]).any(looks) {
        let name = &job.job.definition.name;
        return Err(Failure::refused(format!("{name} cannot be told which period to make up"))
            .hint("have it take its day from $DIMOUT_DATE where that is set, or name an action that backfills"));
    }
    schedulers::launch(config, job)
}

fn reconcile(config: &Config, task: &shadow::Task) -> Result<Launch> {
    let allow = allow::of(config)?;
    if allow.compare.is_empty() {
        return Err(allow::not_covered("compare", "any comparison"));
    }
    let input = comparisons::errand(task.clone(), config, allow);
    let arguments = comparisons::ARGUMENTS.map(String::from).into();
    Ok(Launch { arguments, input, answers: true, ..Launch::of(&comparisons::installed()) })
}

fn secrets(config: &Config, job: Option<(&Present, &Launch)>) -> Vec<String> {
    let own = config.databases.iter().flat_map(Database::password).flatten();
    let of_job =
        job.map(|(job, launch)| super::output::secrets_of_job(job, launch.variables.as_deref().unwrap_or(&[])));
    own.chain(of_job.into_iter().flatten()).collect()
}

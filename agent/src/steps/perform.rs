//! Carries out one step, and says what came of it and exactly when.

use std::path::{Path, PathBuf};
use std::time::Instant;

use dimout_model::{Clock, Failure, Millis, Result, duration};
use dimout_proto::shadow::{Comparison, Counts};
use dimout_proto::steps::Word;
use prost::Message;

use super::book::{DONE, FAILED, Step, Undo};
use super::launch::{Launch, Ran, Stop};
use super::output;
use super::task::Task;
use crate::changes::targets::actions::trusted;

/// What all of a session's steps share.
pub struct Stage {
    pub folder: PathBuf,
    pub clock: Clock,
    pub lasting: bool,
}

struct Performance<'a> {
    stage: &'a Stage,
    stop: &'a Stop,
    word: &'a mut Word,
    timeout: Millis,
    begun: Instant,
    printed: Vec<u8>,
}

pub fn perform(stage: &Stage, task: Task, stop: &Stop, step: &mut Step) {
    let has_work = step.undo.is_some();
    let (known, action) = match &task {
        Task::Action { path, secrets, .. } => (secrets.clone(), Some(path.clone())),
        Task::Run { secrets, action, .. } => (secrets.clone(), action.clone()),
        _ => (Vec::new(), None),
    };
    timed(stage, stop, step, known, action.as_deref(), |it| match task {
        Task::Action { path, .. } => it.action(&path, &[]),
        Task::Run { launch, action, periods, .. } => it.job(&launch, action.as_deref(), &periods),
        Task::Switch(switch) if has_work => switch.apply().map(|()| switch.in_words()),
        Task::Switch(switch) => Ok(format!("{} already", switch.in_words())),
        Task::Check(launch) => it.check(&launch),
        Task::Reconcile(launch) => it.reconcile(&launch),
        Task::Undo(_) | Task::Abort | Task::Refused { .. } => Ok("there was nothing to undo".into()),
    });
}

pub fn perform_undo(stage: &Stage, undo: &Undo, step: &mut Step) {
    let action = if let Undo::Action(path) = undo { Some(&**path) } else { None };
    timed(stage, &Stop::default(), step, Vec::new(), action, |it| match undo {
        Undo::Action(path) => it.action(path, &[]),
        Undo::Switch(switch) => switch.undo().map(|()| format!("{} is as it was", switch.job)),
    });
}

fn timed(
    stage: &Stage,
    stop: &Stop,
    step: &mut Step,
    mut secrets: Vec<String>,
    action: Option<&Path>,
    work: impl FnOnce(&mut Performance<'_>) -> Result<String>,
) {
    // Beside the step, so that it adds nothing to its time.
    let action = action.map(Path::to_owned);
    let reading = std::thread::Builder::new().stack_size(8 << 20).spawn(move || output::secrets_of(action.as_deref()));
    let (started, begun) = (stage.clock.now(), Instant::now());
    let mut it = Performance { stage, stop, word: &mut step.word, timeout: step.timeout, begun, printed: Vec::new() };
    let outcome = work(&mut it);
    // A clock that is set back meanwhile does not shorten it.
    let ended = stage.clock.now().max(started + begun.elapsed().as_millis() as Millis);
    let Performance { word, printed, .. } = it;
    (word.started, word.ended) = (Some(started), Some(ended));
    (word.state, word.summary, word.hint) = match outcome {
        Ok(summary) => (DONE.into(), summary, String::new()),
        Err(why) => (FAILED.into(), why.message, why.hint.unwrap_or_default()),
    };
    if !printed.is_empty()
        && let Ok(Ok(more)) = reading.map(|thread| thread.join())
    {
        secrets.extend(more);
        word.output = output::shown(&printed, &secrets);
    }
}

impl Performance<'_> {
    fn run(&mut self, name: &str, launch: &Launch, more: &[(&str, &str)]) -> Result<Vec<u8>> {
        let left = self.timeout - self.begun.elapsed().as_millis() as Millis;
        let Ran { status, stopped, printed } = launch
            .run(&self.stage.folder, more, left, self.stop)
            .map_err(|why| Failure { message: format!("{name} could not be started: {why}"), ..why })?;
        self.word.exit_status = status.code();
        if !launch.answers {
            self.printed.extend(&printed);
            self.printed.drain(..self.printed.len().saturating_sub(output::READ));
        }
        match stopped {
            Some(Stop::TIMED_OUT) => {
                self.word.timed_out = true;
                Err(Failure::unavailable(format!("{name} was stopped after {}", duration::words(self.timeout)))
                    .hint("give the step a longer timeout, or find what it waits for"))
            }
            Some(why) => Err(Failure::refused(format!("{name} was stopped, since {why}"))),
            None if status.success() => Ok(printed),
            None => Err(Failure::unavailable(format!("{name} failed ({status})"))),
        }
    }

    fn action(&mut self, path: &Path, more: &[(&str, &str)]) -> Result<String> {
        trusted(path)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let folder = self.stage.folder.to_string_lossy();
        let own =
            [("DIMOUT_HOLD", &*folder), ("DIMOUT_RUN", if self.stage.lasting { "rollback" } else { "rehearsal" })];
        self.run(&name, &Launch::of(path), &[&own, more].concat()).map(|_| format!("{name} ran"))
    }

    fn job(&mut self, launch: &Launch, action: Option<&Path>, periods: &Option<Vec<String>>) -> Result<String> {
        let as_job = (super::JOB_VARIABLE, "1");
        let Some(periods) = periods else {
            return self.run("the job", launch, &[as_job]).map(|_| "the job ran".into());
        };
        for period in periods {
            let date = period.get(..10).unwrap_or(period);
            let told = [("DIMOUT_PERIOD", &**period), ("DIMOUT_DATE", date)];
            let ran = match action {
                Some(action) => self.action(action, &told).map(drop),
                None => self.run("the job", launch, &[told[0], told[1], as_job]).map(drop),
            };
            ran.map_err(|why| Failure { message: format!("for {period}, {why}"), ..why })?;
            self.word.periods_done += 1;
        }
        Ok(format!("{} of {} missed periods were made up", self.word.periods_done, periods.len()))
    }

    fn check(&mut self, launch: &Launch) -> Result<String> {
        let found = Word::decode(&*self.run("the check", launch, &[])?).map_err(Failure::internal)?;
        (self.word.credentials, self.word.exit_status) = (found.credentials, None);
        if found.state == DONE { Ok(found.summary) } else { Err(Failure::refused(found.summary).hint(found.hint)) }
    }

    fn reconcile(&mut self, launch: &Launch) -> Result<String> {
        let made = Comparison::decode(&*self.run("dimout", launch, &[])?).map_err(Failure::internal)?;
        let (counts, why) = (made.counts, format!("{}{}", made.failed, made.missing));
        (self.word.comparison, self.word.exit_status) = (Some(made), None);
        match counts.filter(|_| why.is_empty()) {
            None => Err(Failure::unavailable(format!("they could not be compared: {why}"))),
            Some(Counts { old_rows: 0, only_new: 0, .. }) => {
                Err(Failure::refused("both are empty, which proves nothing").hint("run or backfill the job first"))
            }
            Some(Counts { old_rows, only_old: 0, only_new: 0, changed: 0, .. }) => Ok(format!("{old_rows} rows agree")),
            Some(Counts { only_old, only_new, changed, .. }) => {
                let counts = format!("{changed} changed, {only_old} only in the old, {only_new} only in the new");
                Err(Failure::refused(format!("rows differ: {counts}"))
                    .hint("`dimout reconcile` on its host lists them"))
            }
        }
    }
}

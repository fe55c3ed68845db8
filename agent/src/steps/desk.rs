//! In a session's guard: takes tasks from the agent, and sees that each is in the book before it
//! begins and never begins twice.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use dimout_model::{Clock, Failure, Millis, Result};
use dimout_proto::steps::Word;
use serde::{Deserialize, Serialize};

use super::book::{self, Book, DONE, RUNNING, Step, UNKNOWN, Undo};
use super::launch::Stop;
use super::perform::{Stage, perform, perform_undo};
use super::task::Task;
use crate::changes::now;
use crate::os::guards::{self, Line};
use crate::os::programs::{end_orphans, note_running};

/// What the agent sends, on one line. The desk answers with an empty line whenever the book has
/// news of it, or with why it could not be written down. It holds secrets, so it is never stored.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub id: String,
    pub timeout: Millis,
    pub task: Task,
}

pub struct Desk {
    stage: Stage,
    state: Mutex<State>,
    /// Told when a step has ended.
    ended: Condvar,
}

struct State {
    book: Book,
    closed: bool,
    stuck: bool,
    /// For the steps that are running. An undo is left to finish.
    stops: BTreeMap<String, Stop>,
}

impl Desk {
    /// A step that an earlier guard left running is ended, and its outcome is unknown.
    pub fn open(folder: &Path, clock: Clock, lasting: bool) -> Result<Arc<Self>> {
        let mut book = Book::of(folder);
        book.read()?;
        let cut_off: Vec<_> = book.steps.iter().filter(|step| step.word.state == RUNNING).cloned().collect();
        if let Some(since) = cut_off.iter().map(|step| step.since).min() {
            end_orphans(folder, since);
        }
        for mut step in cut_off {
            step.word.state = UNKNOWN.into();
            step.word.summary = "it was cut off on its host, and nobody saw how far it came".into();
            step.word.hint = "look at what it should have done".into();
            finish(&mut book, step);
        }
        _ = note_running(folder);
        let state = Mutex::new(State { book, closed: false, stuck: false, stops: BTreeMap::new() });
        Ok(Arc::new(Self { stage: Stage { folder: folder.to_owned(), clock, lasting }, state, ended: Condvar::new() }))
    }

    pub fn serve(self: Arc<Self>) -> Result<()> {
        let calls = guards::take_calls(&self.stage.folder)?;
        std::thread::Builder::new().spawn(move || {
            for agent in calls {
                let desk = self.clone();
                _ = std::thread::Builder::new().stack_size(8 << 20).spawn(move || desk.attend(&agent));
            }
        })?;
        Ok(())
    }

    fn attend(&self, mut agent: &Line) {
        let mut line = String::new();
        _ = BufReader::new(agent).read_line(&mut line);
        let Ok(parcel) = serde_json::from_str::<Parcel>(&line) else { return };
        if let Err(failure) = self.carry_out(parcel, false, &|| _ = { agent }.write_all(b"\n")) {
            _ = writeln!(agent, "{failure}");
        }
    }

    /// It fails only if nothing was begun.
    fn carry_out(&self, Parcel { id, timeout, mut task }: Parcel, is_own: bool, ring: &dyn Fn()) -> Result<()> {
        let mut state = self.lock();
        if state.book.step(&id).is_some() {
            if let (Task::Abort, Some(stop)) = (&task, state.stops.get(&id)) {
                stop.because("it was called off");
            }
            return Ok(());
        }
        if state.closed && !is_own {
            return Ok(());
        }
        let mut step = Step { timeout, word: Word { id: id.clone(), ..Word::default() }, ..Step::default() };
        let undone = match self.prepare(&state.book, &mut task, &mut step) {
            Ok(undone) => undone,
            Err(why) => {
                let word = Word { undoes: step.word.undoes, ..book::refusal(&id, why) };
                return state.book.write(Step { word, ..Step::default() });
            }
        };
        let (stop, begun) = (Stop::default(), now(&self.stage.clock));
        (step.word.state, step.word.started, step.since) = (RUNNING.into(), Some(begun.wall), begun.boot);
        step.word.changed = step.undo.is_some();
        match state.book.write(step.clone()) {
            // A book that cannot be written never holds up an undo.
            Err(_) if is_own => state.book.take(step.clone()),
            written => written?,
        }
        if step.word.undoes.is_empty() {
            state.stops.insert(id.clone(), stop.clone());
        }
        drop(state);
        ring();
        match undone {
            Some(undo) => perform_undo(&self.stage, &undo, &mut step),
            None => perform(&self.stage, task, &stop, &mut step),
        }
        let mut state = self.lock();
        state.stops.remove(&id);
        finish(&mut state.book, step);
        self.ended.notify_all();
        Ok(())
    }

    /// Settles what will undo the step. For an undo, it gives what there is to undo.
    fn prepare(&self, book: &Book, task: &mut Task, step: &mut Step) -> Result<Option<Undo>> {
        match task {
            Task::Abort => return Err(Failure::refused("it was called off before it began")),
            Task::Refused { why, hint } => return Err(Failure { hint: hint.take(), ..Failure::refused(why) }),
            Task::Action { undo, .. } => step.undo = undo.clone().map(Undo::Action),
            Task::Switch(switch) => {
                let name = self.stage.folder.file_name().unwrap_or_default().display();
                let tag = (!self.stage.lasting).then(|| format!("{name}-{}", book.steps.len()));
                step.undo = switch.settle(tag)?.then(|| Undo::Switch(switch.clone()));
            }
            Task::Undo(id) => {
                step.word.undoes.clone_from(id);
                let first = book.step(id).ok_or_else(|| Failure::not_found("the host knows no such step to undo"))?;
                let earlier = book.attempt(id).map(|word| &*word.state);
                if first.word.state == RUNNING || earlier == Some(RUNNING) {
                    return Err(Failure::refused("that step, or its undo, is still running"));
                }
                return Ok(first.undo.clone().filter(|_| earlier != Some(DONE)));
            }
            Task::Run { .. } | Task::Check(_) | Task::Reconcile(_) => {}
        }
        Ok(None)
    }

    /// Takes no more steps, ends those that are running, and waits for them.
    pub fn close(&self) {
        let mut state = self.lock();
        state.closed = true;
        state.stops.values().for_each(|stop| stop.because("its session ended"));
        drop(self.ended.wait_while(state, |state| state.book.is_busy()));
    }

    /// Runs the undos that are owed, last first. One that fails does not hold up the others. An
    /// action's undo that has been tried is not run `again` unless a person asks for that.
    pub fn pay(&self, again: bool) -> Result<()> {
        let owed: Vec<_> = self.lock().book.owed().into_iter().cloned().collect();
        for Step { word, undo, timeout, .. } in owed {
            let state = self.lock();
            let (is_new, id) = (state.book.attempt(&word.id).is_none(), format!("return.{}", state.book.steps.len()));
            drop(state);
            // A switch can be repeated. Only the try that works is worth more lines.
            if is_new || again || matches!(undo, Some(Undo::Switch(switch)) if switch.undo().is_ok()) {
                self.carry_out(Parcel { id, timeout, task: Task::Undo(word.id) }, true, &|| {})?;
            }
        }
        let mut state = self.lock();
        let why = |step: &Step| state.book.attempt(&step.word.id).map_or("", |word| &word.summary).to_owned();
        let stuck: Vec<_> = state.book.owed().iter().map(|it| format!("step {}: {}", it.word.id, why(it))).collect();
        state.stuck = !stuck.is_empty();
        if state.stuck { Err(Failure::unavailable(stuck.join("; "))) } else { Ok(()) }
    }

    pub fn is_stuck(&self) -> bool {
        self.lock().stuck
    }

    /// Leaves everything as it is, without the files that were kept for undoing.
    pub fn leave(&self) {
        self.close();
        for step in self.lock().book.owed() {
            if let Some(Undo::Switch(switch)) = &step.undo {
                switch.forget();
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A step's end counts here even if it cannot be written. To others it is then unknown.
fn finish(book: &mut Book, step: Step) {
    if book.write(step.clone()).is_err() {
        book.take(step);
    }
}

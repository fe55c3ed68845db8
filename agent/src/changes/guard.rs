//! The guard: a process of its own for each hold, which needs neither agent nor coordinator.
//!
//! It makes the change as well as undoing it, so an agent that thaws late cannot apply what has
//! already been undone.

use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use dimout_model::{Clock, Result};

use super::hold::{Machine, Phase, Step, Terms};
use super::journal::{Entry, Journal};
use super::now;
use super::targets::Scene;
pub use crate::os::guards::wish;
use crate::os::{guards, programs};

/// Without `begin`, the new guard only undoes.
pub fn start(state: &Path, id: &str, begin: bool) -> Result<Child> {
    let mut command = programs::this_program()?;
    command.args(["guard", id, "--state"]).arg(state).args(begin.then_some("--begin"));
    // It needs no proxy, and its steps must not learn the password.
    command.env_remove(dimout_proto::proxy::VARIABLE);
    // It shares no pipe with the agent, which it outlives.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(guards::spawn(&mut command)?)
}

pub fn run(state: &Path, id: &str, begin: bool) -> Result<()> {
    guards::listen()?;
    let journal = Journal::open(state, id)?;
    let Some(_lock) = journal.lock()? else { return Ok(()) };
    let (terms, clock) = (journal.header.terms, Clock::from_env());
    let change = journal.header.plan.change.as_dyn();
    let mut scene = Scene::new(&journal.folder, clock.clone(), terms.deadline);
    // With its log unreadable, the hold may be in any phase.
    let mut machine = match journal.phase().unwrap_or(Phase::Held) {
        Phase::Prepared if begin => Machine::begin(terms),
        Phase::Held if change.carries_on(&mut scene) => Machine::begin(Terms { begin_by: terms.deadline, ..terms }),
        phase => Machine::resume(terms, phase),
    };
    loop {
        let outcome = match machine.step(now(&clock), wish()) {
            Step::Check => change.check(&mut scene),
            Step::Apply => change.apply(&mut scene),
            Step::Undo => change.undo(&mut scene),
            Step::Record(phase, cause) => {
                let phase = if phase == Phase::Undone && scene.stays { Phase::Kept } else { phase };
                if let (Phase::Kept, Some(desk)) = (phase, &scene.desk) {
                    desk.leave();
                }
                let entry = Entry { phase, at: clock.now(), cause, notes: scene.notes.clone() };
                journal.record(&entry).map(|()| scene.notes.clear())
            }
            Step::Wait => {
                scene.tend();
                std::thread::sleep(Duration::from_millis(40));
                continue;
            }
            Step::Done => return Ok(()),
        };
        machine.finished(now(&clock), outcome.map_err(|failure| failure.message));
    }
}

//! The guard: a process of its own for each hold, which needs neither agent nor coordinator.
//!
//! It makes the change as well as undoing it, so an agent that thaws late cannot apply what has
//! already been undone.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use dimout_model::{Clock, Failure, Result};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::unistd::Pid;

use super::hold::{Machine, Phase, Step, Terms, Wish};
use super::journal::{Entry, Journal};
use super::now;
use super::targets::Scene;

/// Wishes travel as signals, which need no disk.
const SIGNALS: [(Wish, Signal); 5] = [
    (Wish::Abort, Signal::SIGUSR1),
    (Wish::Keep, Signal::SIGUSR2),
    (Wish::Lost, Signal::SIGHUP),
    (Wish::Stop, Signal::SIGTERM),
    (Wish::Stop, Signal::SIGINT),
];

static LAST_SIGNAL: AtomicI32 = AtomicI32::new(0);

extern "C" fn remember(signal: libc::c_int) {
    LAST_SIGNAL.store(signal, Ordering::Relaxed);
}

pub fn wish() -> Option<Wish> {
    let last = LAST_SIGNAL.load(Ordering::Relaxed);
    SIGNALS.iter().find(|(_, signal)| *signal as i32 == last).map(|(wish, _)| *wish)
}

pub fn ask(guard: Pid, wish: Wish) {
    _ = kill(guard, SIGNALS.iter().find(|(known, _)| *known == wish).map(|(_, signal)| *signal));
}

pub fn is_frozen(guard: Pid) -> bool {
    procfs::process::Process::new(guard.as_raw()).and_then(|guard| guard.stat()).is_ok_and(|stat| stat.state == 'T')
}

/// Not by its path, which an upgrade may have replaced or removed since.
pub fn this_program() -> Result<std::process::Command> {
    let again = crate::again()?;
    let mut command = std::process::Command::new("/proc/self/exe");
    command.arg0(again.get_program()).args(again.get_args());
    Ok(command)
}

/// Without `begin`, the new guard only undoes.
pub fn start(state: &Path, id: &str, begin: bool) -> Result<Child> {
    let mut command = this_program()?;
    command.args(["guard", id, "--state"]).arg(state).args(begin.then_some("--begin"));
    // It shares no pipe with the agent, which it outlives.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(Into::into)) };
    Ok(command.spawn()?)
}

pub fn run(state: &Path, id: &str, begin: bool) -> Result<()> {
    let action = SigAction::new(SigHandler::Handler(remember), SaFlags::SA_RESTART, SigSet::empty());
    for (_, signal) in SIGNALS {
        // SAFETY: the handler only stores to an atomic.
        unsafe { sigaction(signal, &action) }.map_err(Failure::internal)?;
    }
    // The last process that a host short of memory should lose. Only root may ask.
    _ = std::fs::write("/proc/self/oom_score_adj", "-900");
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

//! Undoing with no coordinator: `dimout-agent restore`, and the first thing that an agent does.

use std::path::Path;
use std::time::Duration;

use dimout_model::clock::SECOND;
use dimout_model::{Clock, Failure, Millis, Result};

use super::hold::{Phase, Wish};
use super::now;
use super::targets::LONGEST_STEP;
use super::ward::Ward;
use crate::steps::{self, Courier};

/// How long a hold may be stuck before that is the answer. Its guard goes on trying.
const TIME_TO_COME_FREE: Millis = 3 * SECOND;

/// Ends the holds, and waits until each is undone or stuck.
pub(super) fn end(wards: &mut [Ward], clock: &Clock) {
    let mut started = now(clock).boot;
    loop {
        let now = now(clock);
        for ward in wards.iter_mut() {
            ward.ask(Wish::Stop);
            _ = ward.tend(now).inspect_err(|failure| tracing::warn!("{failure}"));
        }
        // The undo of a step has a timeout of its own.
        if wards.iter().any(|ward| !ward.phase().is_over() && ward.courier.as_ref().is_some_and(Courier::is_busy)) {
            started = now.boot;
        }
        let patience = |phase| if phase == Phase::Stuck { TIME_TO_COME_FREE } else { LONGEST_STEP + 10 * SECOND };
        if wards.iter().all(|ward| ward.phase().is_over() || now.boot - started > patience(ward.phase())) {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Gives each hold that has lost its guard a new one, which undoes it. This comes before the
/// agent reads its settings or gives up any privilege, so that neither can stand in the way.
pub fn replace_lost_guards(state: &Path) {
    let Ok(state) = state.canonicalize().map(dimout_os::plain) else { return };
    let (clock, mut wards) = (Clock::from_env(), Ward::readable(&state));
    let started = now(&clock).boot;
    // A moment's wait, so that no guard with fewer privileges is started in the place of these.
    while now(&clock).boot - started < 2 * SECOND {
        wards.retain_mut(|ward| ward.tend(now(&clock)).is_ok() && ward.is_changing_guards());
        if wards.is_empty() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn restore(state: &Path, json: bool) -> Result<()> {
    let state = fs_err::canonicalize(state)
        .map(dimout_os::plain)
        .map_err(|error| Failure::from(error).hint("name the agent's folder with --state"))?;
    let (mut wards, mut failures) = (Vec::new(), Vec::new());
    for ward in Ward::all(&state)? {
        match ward {
            Ok(ward) if ward.phase().is_over() => {}
            Ok(ward) if ward.journal.header.plan.is_lasting() => {
                eprintln!("Hold {} is a real rollback or a cutover, and is left as it is.", ward.journal.id);
            }
            Ok(ward) => {
                if ward.courier.is_some() && ward.phase() == Phase::Stuck {
                    steps::try_again(&ward.journal.folder);
                }
                wards.push(ward);
            }
            Err(failure) => failures.push(failure),
        }
    }
    end(&mut wards, &Clock::from_env());
    for ward in wards.iter().filter(|ward| !ward.phase().is_over()) {
        let message = format!("hold {} is stuck: {}", ward.journal.id, ward.report().notes.join("; "));
        let by_hand =
            ward.courier.as_ref().map_or_else(|| ward.journal.header.plan.undo.clone(), Courier::by_hand).join("\n  ");
        let next = if ward.courier.is_some() { "mend it and run this again" } else { "its guard keeps trying" };
        failures.push(Failure::unavailable(message).hint(format!("{next}; by hand:\n  {by_hand}")));
    }
    let holds: Vec<_> = wards.iter().filter(|ward| ward.phase().is_over()).map(Ward::report).collect();
    if !json {
        for hold in &holds {
            println!("Hold {} is {}.", hold.id, hold.phase);
            hold.notes.iter().for_each(|note| println!("  {note}"));
        }
    }
    let join = |all: Failure, one: Failure| {
        let hints = [all.hint, one.hint].into_iter().flatten().collect::<Vec<_>>();
        Failure::unavailable(format!("{}\n{}", all.message, one.message)).hint(hints.join("\n"))
    };
    match failures.into_iter().reduce(join) {
        Some(failure) => return Err(failure),
        None if json => println!("{}", serde_json::json!({ "restored": holds })),
        None => println!("Nothing is left changed."),
    }
    Ok(())
}

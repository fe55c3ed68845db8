//! A rehearsal as a state machine. A [`Plan`] lays a runbook's steps out as tasks on two legs, and
//! [`Progress`] says what to do next. The caller stores the progress before it acts on it.

mod plan;
mod progress;
#[cfg(test)]
mod tests;

pub use plan::{Plan, Role, Step, Task, in_order};
pub use progress::{Move, Progress, Standing};

use std::{fmt, str::FromStr};

use dimout_model::{Failure, Result};

use crate::lifecycle::words;

words!(Leg, "a leg" {
    /// To the old job: the runbook as it is written.
    Back = "back",
    /// To the replacement: its undos, in reverse.
    Forward = "forward",
});

words!(Course, "a course" {
    /// Forward, and then back.
    BeforeCutover = "before-cutover",
    /// Back, and then forward.
    AfterCutover = "after-cutover",
    /// Back, to stay.
    InEarnest = "in-earnest",
});

words!(Outcome, "an outcome" {
    Waiting = "waiting",
    Running = "running",
    Done = "done",
    /// It found things as it was to leave them, so there is nothing to reverse.
    Unchanged = "unchanged",
    /// It may have done a part of its work.
    Failed = "failed",
    /// It failed with nothing done.
    NotBegun = "not-begun",
    Unknown = "unknown",
    Skipped = "skipped",
});

words!(
    /// What a step does.
    Kind, "a kind of step" {
    Action = "action",
    Manual = "manual",
    Resume = "resume",
    Pause = "pause",
    Run = "run",
    Backfill = "backfill",
    Fresh = "fresh",
    Reconciles = "reconciles",
    SignsIn = "signs-in",
    Seen = "seen",
});

impl Course {
    /// The leg that leads away from where things stand.
    pub fn outward(self) -> Leg {
        if self == Self::BeforeCutover { Leg::Forward } else { Leg::Back }
    }
}

impl Outcome {
    pub fn is_good(self) -> bool {
        matches!(self, Self::Done | Self::Unchanged)
    }

    pub fn is_bad(self) -> bool {
        matches!(self, Self::Failed | Self::NotBegun | Self::Unknown)
    }
}

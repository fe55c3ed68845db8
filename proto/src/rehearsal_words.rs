//! How rehearsals are spoken of, in the CLI, on pages and in notices alike.

use dimout_model::{Millis, duration};

use crate::rehearsal::{Finding, Rehearsal, Runbook, Task};

/// Like `250ms`, `1.25s` or `3h 40m`.
pub fn seconds_in_words(seconds: f64) -> String {
    if (1.0..60.0).contains(&seconds) && seconds.fract() != 0.0 {
        format!("{seconds:.2}s")
    } else {
        duration::words((seconds * 1000.0).round() as Millis)
    }
}

impl Rehearsal {
    pub fn is_to_come(&self) -> bool {
        ["awaiting-approval", "scheduled"].contains(&self.state.as_str())
    }

    pub fn is_under_way(&self) -> bool {
        ["starting", "running", "stuck"].contains(&self.state.as_str())
    }

    pub fn is_open(&self) -> bool {
        self.is_to_come() || self.is_under_way()
    }

    pub fn is_in_earnest(&self) -> bool {
        self.course == "in-earnest"
    }

    pub fn noun(&self) -> &'static str {
        if self.is_in_earnest() { "rollback" } else { "rehearsal" }
    }

    /// Such as `Rehearsal of revenue.sh, on a copy`.
    pub fn title(&self) -> String {
        let noun = if self.is_in_earnest() { "Rollback" } else { "Rehearsal" };
        format!("{noun} of {}{}", self.name, if self.copy.is_some() { ", on a copy" } else { "" })
    }

    pub fn course_in_words(&self) -> String {
        self.course.replace('-', " ") + if self.copy.is_some() { ", on a copy" } else { "" }
    }

    /// Such as `3h 40m, against 1h claimed`.
    pub fn measured(&self) -> Option<String> {
        let (measured, claimed) = (seconds_in_words(self.seconds?), seconds_in_words(self.claimed_seconds));
        Some(format!("{measured}{}, against {claimed} claimed", if self.whole { "" } else { " and not finished" }))
    }

    /// In the order in which they are run. A real rollback goes forward only if it is aborted.
    pub fn legs(&self) -> Vec<(&'static str, &[Task])> {
        let mut legs = vec![("The way back", &self.steps[..]), ("The way forward", &self.forward[..])];
        if self.course == "before-cutover" {
            legs.reverse();
        } else if self.is_in_earnest() && self.forward.iter().all(|task| task.started.is_none()) {
            legs.pop();
        }
        legs.retain(|(_, tasks)| !tasks.is_empty());
        legs
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.legs().into_iter().flat_map(|(_, tasks)| tasks)
    }
}

impl Runbook {
    pub fn pass_in_brief(&self) -> &'static str {
        match self.pass {
            None => "none",
            Some(_) if self.stale.is_empty() => "passed",
            Some(_) => "stale",
        }
    }
}

impl Finding {
    pub fn is_note(&self) -> bool {
        self.weight == "note"
    }
}

//! Whether a consumer has moved to the new output since the cutover.

use std::{fmt, str::FromStr};

use dimout_model::clock::HOUR;
use dimout_model::{Failure, Millis, Result};

use crate::lifecycle::words;

words!(
    /// Those that need attention come first.
    State, "a consumer's state" {
    StillReading = "still-reading",
    /// At neither output since the cutover.
    NotSeen = "not-seen",
    /// It reads the new output, and the old one was not watched all the time.
    Unknown = "unknown",
    Moved = "moved",
});

#[derive(Clone, Copy, Debug, Default)]
pub struct Reads {
    pub last_old: Option<Millis>,
    pub last_new: Option<Millis>,
    /// The longest that it ever stayed away from the old output.
    pub longest_pause: Millis,
}

impl Reads {
    /// `is_watched` says whether any read of the old output from some time on would have been seen.
    pub fn state(self, cutover: Millis, now: Millis, is_watched: impl Fn(Millis) -> bool) -> State {
        let [old, new] = [self.last_old, self.last_new].map(|at| at.filter(|at| *at >= cutover));
        // One that reads both in turn has not moved, whichever of them it read last.
        let has_left = |old: Millis| new > Some(old) && now - old > self.longest_pause + HOUR;
        match (old, new) {
            (Some(old), _) if !has_left(old) => State::StillReading,
            (_, None) => State::NotSeen,
            _ if is_watched(old.unwrap_or(cutover)) => State::Moved,
            _ => State::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use dimout_model::clock::DAY;

    use super::{State::*, *};

    #[test]
    fn moving_takes_a_read_of_the_new_and_a_watched_absence_from_the_old() {
        let state = |old: i64, new: Option<i64>, now: i64, watched| {
            let reads = Reads { last_old: Some(old * HOUR), last_new: new.map(|at| at * HOUR), longest_pause: DAY };
            reads.state(100 * HOUR, now * HOUR, |_| watched)
        };
        assert_eq!(state(99, None, 500, true), NotSeen);
        assert_eq!(state(90, Some(99), 500, true), NotSeen);
        assert_eq!(state(99, Some(101), 102, true), Moved);
        assert_eq!(state(99, Some(101), 102, false), Unknown);
        assert_eq!(state(101, None, 500, true), StillReading);
        assert_eq!(state(101, Some(103), 110, true), StillReading);
        assert_eq!(state(101, Some(125), 127, true), Moved);
        assert_eq!(state(126, Some(125), 500, true), StillReading);
    }
}

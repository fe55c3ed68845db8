//! Standby: one full cycle of the slowest consumer with no read, under unbroken coverage.

use dimout_model::Millis;
use dimout_model::clock::DAY;
use jiff::tz::TimeZone;

use crate::coverage::{Coverage, Span, State};
use crate::rhythm::{Rhythm, longest_pause};
use crate::verdict::LEAST_SILENCE;

/// So much quiet shows that the consumers have moved, and that the job is on standby. No cycle is shorter.
pub const FIRST_QUIET: Millis = DAY;
/// Where no consumer is known, or one has no rhythm: long enough for a month end.
pub const UNKNOWN_CYCLE: Millis = LEAST_SILENCE;

/// In whole days, for a consumer that read in these hours.
pub fn cycle(hours: &[Millis], zone: &TimeZone) -> Millis {
    let cycle = Rhythm::of(hours, zone).period().unwrap_or(UNKNOWN_CYCLE).max(longest_pause(hours));
    (cycle + DAY - 1) / DAY * DAY
}

/// The stretch, up to the last moment watched, in which an output was watched with no break and not
/// wanted. `since` is the cutover or the last read. If the clock does not run, the reason.
pub fn quiet(coverage: &Coverage, since: Millis) -> Result<Span, String> {
    let last_break = coverage.gaps.iter().filter(|gap| gap.state == State::Open).max_by_key(|gap| gap.span.to);
    match (coverage.span, last_break) {
        (None, None) => Err("it is not watched".to_owned()),
        (None, Some(gap)) => Err(gap.reason.clone()),
        (Some(watched), Some(gap)) if gap.span.to >= watched.to => Err(gap.reason.clone()),
        (Some(watched), gap) => {
            Ok(Span { from: since.max(watched.from).max(gap.map_or(since, |gap| gap.span.to)), to: watched.to })
        }
    }
}

#[cfg(test)]
mod tests {
    use dimout_model::clock::{HOUR, MINUTE};

    use super::*;
    use crate::coverage::Reports;

    #[test]
    fn a_cycle_is_the_longest_wait_in_whole_days() {
        let every = |step: Millis| cycle(&(0..30).map(|n| n * step).collect::<Vec<_>>(), &TimeZone::UTC) / DAY;
        assert_eq!([HOUR, DAY, 7 * DAY, 30 * DAY, 50 * DAY].map(every), [1, 1, 7, 31, 50]);
        assert_eq!(cycle(&[DAY], &TimeZone::UTC), UNKNOWN_CYCLE);
    }

    #[test]
    fn a_gap_starts_the_clock_again_and_a_restart_does_not() {
        let quiet_with = |hole: Millis, now| {
            let watched = vec![Span { from: 0, to: 5 * DAY }, Span { from: 5 * DAY + hole, to: 9 * DAY }];
            quiet(&Coverage::of(&Reports { watched, ..Reports::default() }, now, 10 * MINUTE), DAY).map(Span::length)
        };
        assert_eq!(quiet_with(MINUTE, 9 * DAY), Ok(8 * DAY));
        assert_eq!(quiet_with(DAY, 9 * DAY), Ok(3 * DAY));
        assert_eq!(quiet_with(MINUTE, 10 * DAY), Err("not watched".to_owned()));
        assert!(quiet(&Coverage::default(), 0).is_err());
    }
}

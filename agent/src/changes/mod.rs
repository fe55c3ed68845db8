//! The change engine: every change to a host is a *hold*, with a deadline and an undo.
//!
//! `converge` compares what the coordinator wants with what is held, and has `targets` plan each
//! new change within the host's `allow`. The plan goes in a `journal`, and a `guard` process
//! carries it through the phases of `hold`. A `ward` watches each guard.

pub(crate) mod allow;
#[cfg(target_os = "linux")]
pub(crate) mod apart;
mod converge;
pub(crate) mod guard;
pub(crate) mod hold;
pub(crate) mod journal;
#[cfg_attr(windows, expect(unused, reason = "no guard there sees whom it refuses"))]
mod refusals;
mod restore;
pub(crate) mod targets;
mod ward;

pub use converge::run;
use dimout_model::Clock;
pub use guard::run as guard;
#[cfg(unix)]
pub use refusals::run as report_refusals;
pub use restore::{replace_lost_guards, restore};

pub(crate) fn now(clock: &Clock) -> hold::Moment {
    hold::Moment { wall: clock.now(), boot: crate::os::system::since_boot() }
}

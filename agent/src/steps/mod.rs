//! The steps of runbooks. They run within a *session*, which is a hold of the change engine.
//!
//! The agent's `courier` has each order made into a `task` within the host's `[allow]`, and hands it
//! to the `desk` in the session's guard. The desk writes it in the `book` before it starts. Undoing
//! the hold undoes, last first, every step whose undo the book shows to be owed.

mod book;
mod checks;
mod courier;
mod desk;
mod launch;
mod output;
mod perform;
pub(crate) mod schedulers;
mod session;
mod task;

pub use checks::run as check;
pub use courier::Courier;
pub use desk::Desk;
pub use session::{Session, plan, try_again};
pub use task::verdict;

/// It is set for a job that a step runs, by which the sensors know it too.
pub const JOB_VARIABLE: &str = "DIMOUT_JOB";

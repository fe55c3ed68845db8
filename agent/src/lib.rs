//! The dimout agent: watches one host and reports to the coordinator.
//!
//! [`sensors`] send findings to the `outbox`, which the `link` empties into the coordinator.

mod changes;
pub mod checks;
mod command_line;
mod comparisons;
pub mod config;
pub mod database;
mod greeting;
mod link;
pub mod os;
mod outbox;
pub mod program;
mod run;
pub mod sensors;
#[cfg(windows)]
mod service;
pub mod state;
mod steps;

pub use command_line::{again, command, main, replace_lost_guards_within_dimout};
pub use state::joined;

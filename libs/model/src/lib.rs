//! Names, findings, schedules and masking shared by all of dimout.

pub mod clock;
pub mod command;
pub mod duration;
pub mod failure;
pub mod family;
pub mod findings;
pub mod mask;
pub mod paths;
pub mod schedule;
pub mod size;

pub use clock::{Clock, Millis};
pub use failure::{Code, Failure, Result};

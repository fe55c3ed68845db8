//! A made-up estate in a folder, real agents over it, and a walk through one job's migration.

mod agents;
mod estate;
mod guide;
mod history;
mod outputs;
mod readers;
mod story;

pub use agents::Agents;
pub use estate::Estate;
pub use guide::{Guide, Stage};
pub use readers::keep_reading;
pub use story::walk;

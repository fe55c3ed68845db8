//! The gRPC interface of the dimout coordinator, and how to reach it.

mod codec;
mod decommission_words;
pub mod dial;
mod overlap;
pub mod proxy;
pub mod rehearsal_words;
mod shadow_words;
pub mod status;
pub mod token;
pub mod values;
mod words;

mod plan_words;

mod packages {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}
pub use packages::dimout::*;

/// Raised when an agent and a coordinator could misread each other. Each release speaks this range.
pub const PROTOCOLS: std::ops::RangeInclusive<u32> = 1..=1;

/// The most that one gRPC message to the coordinator may hold.
pub const LARGEST_MESSAGE: usize = 64 << 20;

/// How many batches an agent sends before it waits for a receipt.
pub const BATCHES_AT_ONCE: usize = 4;

/// How often an agent that holds no change says so, in milliseconds. An order reaches it at once all the same.
pub const IDLE_STANDING_EVERY: i64 = 25_000;

/// The path of every RPC, so that none can be left out of the test of who may call what.
pub const METHODS: &[&str] = include!(concat!(env!("OUT_DIR"), "/methods.rs"));

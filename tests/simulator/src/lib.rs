//! Made-up agents for a real coordinator. Each has a key and a mutual-TLS connection of its own, and holds open what
//! a real agent does: its stream of batches, its stream of changes, and its wait for checks.

mod agent;
mod host;
mod idle;

pub use agent::{Agent, greet, join};
pub use host::name;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use dimout_proto::token::Token;
use tokio::sync::Semaphore;

/// A fleet is rolled out, and does not start all at once. It does come back all at once.
const STARTING_AT_ONCE: usize = 64;

/// What the agents of one process share.
pub struct Fleet {
    token: Token,
    /// The (consumer, dataset) pairs of each host, which its reads go round.
    pairs: usize,
    starting: Semaphore,
    tally: Mutex<Tally>,
}

#[derive(Default)]
pub struct Tally {
    /// Findings a second, of each agent. It is the one field to set.
    pub rate: f64,
    /// Agents that have had an answer on each of their streams.
    pub held: usize,
    /// Batches that are in an outbox, and the findings of reads in them.
    pub waiting_batches: u64,
    pub waiting: u64,
    /// The same, once they are acknowledged.
    pub acknowledged_batches: u64,
    pub acknowledged: u64,
    /// From an outbox to the receipt.
    pub longest_wait: Duration,
    /// Tries to connect that failed and connections that ended, by cause.
    pub failures: BTreeMap<String, u64>,
    /// The reads that the acknowledged findings add up to, by host.
    pub reads: BTreeMap<String, u64>,
    /// Certificate and key, by host. One that is here does not join.
    pub identities: BTreeMap<String, String>,
}

impl Fleet {
    pub fn new(token: Token, pairs: usize) -> Self {
        Self { token, pairs, starting: Semaphore::new(STARTING_AT_ONCE), tally: Mutex::default() }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().expect("no agent has panicked")
    }
}

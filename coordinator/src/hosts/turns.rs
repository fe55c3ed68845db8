//! A host waits for the writer once at a time, however many connections and calls it has open.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use crate::store::Id;

/// Batches have turns of their own, since a stream holds one while it waits for the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Batches,
    Calls,
}

/// When each host's next turn may begin.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<(Id, Lane), Next>>);

type Next = Arc<tokio::sync::Mutex<Option<Instant>>>;

pub struct Turn(OwnedMutexGuard<Option<Instant>>);

impl Turns {
    pub async fn take(&self, host: Id, lane: Lane) -> Turn {
        let next = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry((host, lane)).or_default().clone();
        let next = next.lock_owned().await;
        if let Some(at) = *next {
            tokio::time::sleep_until(at).await;
        }
        Turn(next)
    }
}

impl Turn {
    /// Ends it, and puts the next one off.
    pub fn rest(mut self, length: Duration) {
        *self.0 = (!length.is_zero()).then(|| Instant::now() + length);
    }
}

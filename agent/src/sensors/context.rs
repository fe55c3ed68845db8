//! All that a sensor is given.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dimout_model::findings::Findings;
use dimout_model::{Clock, Result};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tonic::transport::Channel;

use super::limits::Rests;
use super::shared::Shared;
use crate::config::Config;
use crate::outbox::{Change, Outbox};

/// Its methods block, and may be called inside [`Context::block_on`] too, but not in a spawned task.
#[derive(Clone)]
pub struct Context {
    /// With `root`, and the ways between this process's paths and the host's.
    pub config: Arc<Config>,
    pub clock: Clock,
    /// The name under which this host joined.
    pub host: String,
    /// The agent's own folder. `None` in a preview, which changes nothing and has no coordinator.
    pub state: Option<PathBuf>,
    pub shared: Arc<Shared>,
    /// The connection to the coordinator, while there is one: `borrow()` it or `subscribe()` to it.
    pub channel: watch::Sender<Option<Channel>>,
    /// For how long the coordinator wants reads gathered into one batch.
    pub gather: watch::Sender<Duration>,
    /// How often the coordinator has been restored from a backup. When it rises, a sensor that reports only
    /// what has changed reports everything again.
    pub restores: watch::Sender<u32>,
    pub(super) stop: watch::Sender<bool>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) rests: Rests,
    runtime: Handle,
}

impl Context {
    pub(crate) fn new(config: Config, host: String, state: Option<PathBuf>, outbox: Arc<Outbox>) -> Self {
        Self {
            config: Arc::new(config),
            clock: Clock::from_env(),
            host,
            state,
            shared: Arc::default(),
            channel: watch::Sender::new(None),
            gather: watch::Sender::default(),
            restores: watch::Sender::new(0),
            stop: watch::Sender::new(false),
            outbox,
            rests: Rests::Never,
            runtime: Handle::current(),
        }
    }

    /// Puts findings in the outbox, on disk. It waits while the outbox is more than half full, or broken.
    pub fn send(&self, findings: Findings) -> Result<()> {
        self.send_and_save(findings, Vec::new())
    }

    /// Like [`send`](Self::send), with changes to the sensor's saved state: all is stored, or nothing.
    /// Begin each key with the sensor's name. A value of `None` forgets its key.
    pub fn send_and_save(&self, findings: Findings, changes: Vec<Change>) -> Result<()> {
        while !self.outbox.has_room() && self.sleep(Duration::from_millis(200)) {}
        loop {
            match self.outbox.push(&findings, changes.clone()) {
                Err(_) if self.sleep(crate::outbox::TRY_EVERY) => {}
                pushed => return pushed,
            }
        }
    }

    /// For a sensor that cannot wait. What the outbox cannot take is dropped, and becomes a gap.
    pub fn offer(&self, findings: Findings) -> Result<()> {
        self.try_send(findings, Vec::new()).or_else(|failure| if self.stopping() { Err(failure) } else { Ok(()) })
    }

    /// The same, with changes to what is saved, but it fails while the outbox is broken.
    pub fn try_send(&self, findings: Findings, changes: Vec<Change>) -> Result<()> {
        self.outbox.push(&findings, changes)
    }

    /// The saved keys that begin with `prefix`, and their values. It waits while the outbox is broken.
    pub fn saved(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        while self.outbox.is_broken() && self.sleep(crate::outbox::TRY_EVERY) {}
        self.try_saved(prefix)
    }

    pub fn try_saved(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        self.outbox.saved(prefix)
    }

    pub fn stopping(&self) -> bool {
        *self.stop.borrow()
    }

    /// Ready once the agent is stopping.
    pub async fn stopped(&self) {
        _ = self.stop.subscribe().wait_for(|stopping| *stopping).await;
    }

    /// Waits for `length` of real time, and then [rests](Self::rest). False, and soon, if the agent is stopping.
    pub fn sleep(&self, length: Duration) -> bool {
        self.pause(length) && self.rest()
    }

    /// Waits while the agent is too far over its limits for this sensor to go on. False if it stops meanwhile.
    pub fn rest(&self) -> bool {
        while self.must_rest() {
            if !self.pause(Duration::from_millis(50)) {
                return false;
            }
        }
        true
    }

    pub fn must_rest(&self) -> bool {
        self.shared.load.holds_back(self.rests)
    }

    fn pause(&self, length: Duration) -> bool {
        let sleeper = Arc::new(Sleeper(std::thread::current())).into();
        let mut stopped = std::pin::pin!(tokio::task::unconstrained(self.stopped()));
        let started = std::time::Instant::now();
        while stopped.as_mut().poll(&mut std::task::Context::from_waker(&sleeper)).is_pending() {
            let Some(left) = length.checked_sub(started.elapsed()) else { return true };
            std::thread::park_timeout(left);
        }
        false
    }

    /// Does `work` with the connection to the coordinator, whenever there is one, until the agent stops.
    pub fn while_connected(&self, pause: Duration, mut work: impl AsyncFnMut(Channel)) {
        let mut channels = self.channel.subscribe();
        let working = async {
            while let Ok(Some(channel)) = channels.wait_for(Option::is_some).await.map(|channel| channel.clone()) {
                work(channel).await;
                tokio::time::sleep(pause).await;
            }
        };
        self.block_on(async {
            tokio::select! {
                () = working => {}
                () = self.stopped() => {}
            }
        });
    }

    /// Runs async work on the sensor's own thread.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }
}

/// Lets `sleep` wait for the stop with no `block_on`, which cannot be nested.
struct Sleeper(std::thread::Thread);

impl std::task::Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

//! What every operation is given, and the background tasks that share it.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dimout_model::{Clock, Result};
use futures_util::future::OptionFuture;
use tokio::sync::watch;

use crate::access::Authority;
use crate::hosts::Turns;
use crate::ingest::{Intake, Streams};
use crate::inventory::DatasetIndex;
use crate::paging::Digests;
use crate::peers::Peers;
use crate::store::Store;

/// Cheap to clone.
#[derive(Clone)]
pub struct App(Arc<Shared>);

pub struct Shared {
    pub store: Store,
    pub clock: Clock,
    pub authority: Authority,
    /// Where agents and the CLI reach gRPC, as `host:port`.
    pub address: String,
    /// Where the pages are, with no slash at the end.
    pub site: String,
    pub(crate) digests: Digests,
    pub(crate) dataset_index: DatasetIndex,
    pub(crate) intake: Intake,
    pub(crate) streams: Streams,
    pub(crate) turns: Turns,
    pub(crate) peers: Peers,
    changes: watch::Sender<()>,
}

impl App {
    pub async fn new(store: Store, clock: Clock, address: String, site: String) -> Result<Self> {
        let authority = Authority::load_or_make(&store).await?;
        let (digests, dataset_index, intake, streams, turns, peers) = Default::default();
        Ok(Self(Arc::new(Shared {
            store,
            clock,
            authority,
            address,
            site,
            digests,
            dataset_index,
            intake,
            streams,
            turns,
            peers,
            changes: watch::Sender::new(()),
        })))
    }

    /// Says that rows have changed. It carries nothing, so a lost wake-up only causes a delay.
    pub fn wake(&self) {
        self.wake_here();
        self.peers.untold.notify_one();
    }

    pub(crate) fn wake_here(&self) {
        self.changes.send_replace(());
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Runs `task` now, after each wake-up, and at least once in every `period`, but only while this
    /// coordinator leads. It is for all that changes rows or sends something.
    pub fn keep_running<F>(&self, name: &'static str, period: Duration, task: impl Fn(App) -> F + Send + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.keep_watching(name, period, move |app| {
            let work = app.leads().then(|| task(app));
            async move { OptionFuture::from(work).await.unwrap_or(Ok(())) }
        });
    }

    /// The same in every coordinator, for what each must know to serve its own streams and pages.
    pub fn keep_watching<F>(&self, name: &'static str, period: Duration, task: impl Fn(App) -> F + Send + 'static)
    where
        F: Future<Output = Result<()>> + Send,
    {
        let (app, mut changes) = (self.clone(), self.changes());
        tokio::spawn(async move {
            loop {
                let started = Instant::now();
                if let Err(failure) = task(app.clone()).await {
                    tracing::warn!("{name}: {failure}");
                }
                // Rest in proportion, so that a stream of wake-ups cannot starve ingest.
                tokio::time::sleep((started.elapsed() * 3).max(Duration::from_millis(50)).min(period)).await;
                _ = tokio::time::timeout(period, changes.changed()).await;
            }
        });
    }
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

//! The agents' streams of batches. A host has one at a time, which revoking it ends at once.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dimout_model::clock::MINUTE;
use dimout_model::{Failure, Result};
use dimout_proto::agent::*;
use dimout_proto::status::from_failure;
use foldhash::HashMap;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use tokio::sync::oneshot;
use tonic::{Request, Response, Status, Streaming};

use super::intake;
use crate::store::{Id, sql};
use crate::{App, grpc, hosts};

/// As many as an agent sends before it waits for a receipt.
const BATCHES_AT_ONCE: usize = 4;

/// By host: its stream's certificate, and the means to end it.
#[derive(Default)]
pub struct Streams(Mutex<HashMap<Id, (String, oneshot::Sender<Failure>)>>);

impl Streams {
    fn open(&self) -> MutexGuard<'_, HashMap<Id, (String, oneshot::Sender<Failure>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// So that every agent greets again.
    pub(crate) fn cut_all(&self, why: &str) {
        self.open().drain().for_each(|(_, (_, cut))| _ = cut.send(Failure::unavailable(why)));
    }
}

grpc::service!(agent_server::Agent, agent_server::AgentServer {
    join(JoinRequest) -> JoinReply = crate::hosts::join,
} {
    async fn greet(&self, request: Request<Greeting>) -> Result<Response<Welcome>, Status> {
        let chain = request.peer_certs();
        let certificate = chain.as_ref().and_then(|chain| chain.first()).map(|first| &first[..]);
        hosts::greet(&self.0, certificate, request.into_inner()).await.map(Response::new).map_err(from_failure)
    }

    type ReportStream = BoxStream<'static, Result<Receipt, Status>>;

    async fn report(&self, request: Request<Streaming<Batch>>) -> Result<Response<Self::ReportStream>, Status> {
        let (app, certificate) = (self.0.clone(), grpc::certificate(&request));
        let host = grpc::caller(&app, certificate.as_deref()).await?.agent().map_err(from_failure)?;
        let (certificate, (cut, is_cut)) = (certificate.unwrap_or_default(), oneshot::channel());
        app.streams.open().insert(host, (certificate.clone(), cut));
        let reporter = Reporter { app, host, certificate, incoming: request.into_inner(), is_cut, rest: Duration::ZERO };
        let receipts = stream::try_unfold(reporter, async |mut reporter: Reporter| {
            let receipts = reporter.next().await?;
            Ok::<_, Status>(receipts.map(|receipts| (stream::iter(receipts).map(Ok), reporter)))
        });
        Ok(Response::new(receipts.try_flatten().boxed()))
    }
});

struct Reporter {
    app: App,
    host: Id,
    certificate: String,
    incoming: Streaming<Batch>,
    is_cut: oneshot::Receiver<Failure>,
    /// For as long as its last batches kept other hosts waiting, so that no host takes more than half of the writer.
    rest: Duration,
}

impl Reporter {
    async fn next(&mut self) -> Result<Option<Vec<Receipt>>, Status> {
        if !self.rest.is_zero() {
            tokio::time::sleep(self.rest).await;
        }
        let first = tokio::select! {
            batch = self.incoming.message() => batch?,
            why = &mut self.is_cut => {
                return Err(from_failure(why.unwrap_or_else(|_| Failure::unavailable("this host has opened a newer stream"))));
            }
        };
        let mut batches = Vec::from_iter(first);
        while (1..BATCHES_AT_ONCE).contains(&batches.len())
            && let Some(batch) = self.incoming.message().now_or_never().transpose()?.flatten()
        {
            batches.push(batch);
        }
        if batches.is_empty() {
            return Ok(None);
        }
        let stored = intake::deliver(&self.app, self.host, Some(self.certificate.clone()), batches).await;
        let (receipts, rest) =
            stored.inspect_err(|failure| tracing::debug!("a batch was not stored: {failure}")).map_err(from_failure)?;
        self.rest = rest;
        Ok(Some(receipts))
    }
}

/// Ends the streams of hosts that were revoked, through whichever coordinator.
pub async fn cut_revoked(app: App) -> Result<()> {
    let lately = "SELECT host_id, fingerprint FROM certificates WHERE revoked >= $1 AND host_id IS NOT NULL";
    let revoked: Vec<(Id, String)> =
        sql!(lately, app.clock.now() - 10 * MINUTE).all(&mut *app.store.read().await?).await?;
    let mut open = app.streams.open();
    for (host, fingerprint) in revoked {
        if open.get(&host).is_some_and(|(certificate, _)| *certificate == fingerprint) {
            open.remove(&host).map(|(_, cut)| cut.send(hosts::revoked()));
        }
    }
    Ok(())
}

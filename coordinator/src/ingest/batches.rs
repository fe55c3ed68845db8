//! The agents' streams of batches. A host has one at a time, which revoking it ends at once.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use dimout_model::clock::MINUTE;
use dimout_model::{Failure, Result};
use dimout_proto::BATCHES_AT_ONCE;
use dimout_proto::agent::*;
use dimout_proto::status::from_failure;
use foldhash::HashMap;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use tokio::sync::oneshot;
use tonic::{Request, Response, Status, Streaming};

use super::intake;
use crate::hosts::{Lane, Turn};
use crate::store::{Id, sql};
use crate::{App, grpc, hosts};

/// No further batch joins those that hold so many bytes.
const BYTES_AT_ONCE: usize = 1 << 20;
/// A batch costs much the same whatever it holds, so all hosts together are asked for no more.
const BATCHES_A_SECOND: usize = 2000;
const LONGEST_GATHERING: usize = 30_000;
const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(500);

/// By host: its stream's certificate, and the means to end it.
#[derive(Default)]
pub struct Streams(Mutex<HashMap<Id, (String, oneshot::Sender<Failure>)>>);

impl Streams {
    fn open(&self) -> MutexGuard<'_, HashMap<Id, (String, oneshot::Sender<Failure>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In milliseconds.
    pub(super) fn time_to_gather(&self) -> u32 {
        (self.open().len() * 1000 / BATCHES_A_SECOND).min(LONGEST_GATHERING) as u32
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
        let reporter = Reporter { app, host, certificate, incoming: request.into_inner(), is_cut };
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
}

impl Reporter {
    async fn next(&mut self) -> Result<Option<Vec<Receipt>>, Status> {
        let (turn, batches) = tokio::select! {
            read = read(&self.app, self.host, &mut self.incoming) => read?,
            why = &mut self.is_cut => {
                return Err(from_failure(why.unwrap_or_else(|_| Failure::unavailable("this host has opened a newer stream"))));
            }
        };
        if batches.is_empty() {
            return Ok(None);
        }
        let stored = intake::deliver(&self.app, self.host, Some((self.certificate.clone(), turn)), batches).await;
        stored
            .inspect_err(|failure| tracing::debug!("a batch was not stored: {failure}"))
            .map(Some)
            .map_err(from_failure)
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.is_cut.close();
        let mut open = self.app.streams.open();
        if open.get(&self.host).is_some_and(|(_, cut)| cut.is_closed()) {
            open.remove(&self.host);
        }
    }
}

/// None at the stream's end. What is not read stays with the agent, but for a window's worth.
async fn read(app: &App, host: Id, incoming: &mut Streaming<Batch>) -> Result<(Turn, Vec<Batch>), Status> {
    let turn = app.turns.take(host, Lane::Batches).await;
    let first = loop {
        // Asked whenever the stream is woken, since thousands may have been waiting here since there was room.
        let unless_full = std::future::poll_fn(|context| match app.intake.is_full() {
            true => Poll::Ready(None),
            false => incoming.poll_next_unpin(context).map(Some),
        });
        match unless_full.await {
            Some(first) => break first.transpose()?,
            None => tokio::time::sleep(LOOK_FOR_ROOM_EVERY).await,
        }
    };
    let mut batches = Vec::from_iter(first);
    while (1..BATCHES_AT_ONCE).contains(&batches.len())
        && intake::bytes(&batches) < BYTES_AT_ONCE
        && let Some(batch) = incoming.message().now_or_never().transpose()?.flatten()
    {
        batches.push(batch);
    }
    Ok((turn, batches))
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

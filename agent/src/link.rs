//! Empties the outbox into the coordinator, and finds the coordinator again when it goes away.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use dimout_model::{Clock, Code, Failure, Result};
use dimout_proto::agent::{Batch, agent_client::AgentClient};
use dimout_proto::{dial, status};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;

use crate::outbox::Outbox;
use crate::state::Identity;

/// How many batches may be on their way at once.
const WINDOW: usize = 4;

/// Malformed, or too large: gRPC's "out of range" comes across as `Ambiguous`.
fn is_unreadable(failure: &Failure) -> bool {
    matches!(failure.code, Code::Invalid | Code::Ambiguous)
}

pub struct Link {
    pub identity: Identity,
    pub outbox: Arc<Outbox>,
    pub clock: Clock,
    pub channel: watch::Sender<Option<Channel>>,
}

impl Link {
    /// Ends only when the coordinator will not have this agent.
    pub async fn keep(&self) -> Failure {
        // Jitter spreads the agents that all return at once after a coordinator's restart.
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_max_delay(Duration::from_secs(10))
            .with_factor(1.3)
            .with_jitter()
            .without_max_times();
        let mut pause = pauses.build();
        let (mut last_said, mut window) = (String::new(), WINDOW);
        loop {
            let mut answered = false;
            let Err(failure) = self.report(window, &mut answered).await;
            self.channel.send_replace(None);
            if matches!(failure.code, Code::Unauthenticated | Code::Forbidden) {
                let message = format!("the coordinator has revoked, or does not know, this agent: {failure}");
                return Failure::new(failure.code, message).hint("join again with a token from `dimout hosts invite`");
            }
            if answered {
                pause = pauses.build();
            }
            // One by one, to find the batch that it could not read.
            window = if is_unreadable(&failure) { 1 } else { WINDOW };
            if answered || last_said != failure.message {
                tracing::warn!("{failure}; findings wait in the outbox");
                last_said = failure.message;
            }
            tokio::time::sleep(pause.next().unwrap_or_default()).await;
        }
    }

    async fn report(&self, window: usize, answered: &mut bool) -> Result<std::convert::Infallible> {
        let Identity { address, authority, pem, .. } = &self.identity;
        let channel = dial::connect(address, authority, Some(pem)).await?;
        let (batches, stream) = mpsc::unbounded_channel();
        let mut client = AgentClient::new(channel.clone());
        let mut receipts =
            client.report(UnboundedReceiverStream::new(stream)).await.map_err(status::to_failure)?.into_inner();
        tracing::info!("reporting to {address}");
        self.channel.send_replace(Some(channel));
        let mut backlog = self.outbox.backlog.subscribe();
        let (mut last_sent, mut unanswered) = (0, 0);
        loop {
            while unanswered < window
                && let Some(batch) = self.outbox.after(last_sent)
            {
                (last_sent, unanswered) = (batch.number, unanswered + 1);
                // A closed stream shows in the receipts, with its reason.
                _ = batches.send(Batch { sent_at: self.clock.now(), ..batch });
            }
            tokio::select! {
                _ = backlog.changed() => {}
                () = tokio::time::sleep(crate::outbox::TRY_EVERY), if self.outbox.is_broken() => {}
                receipt = receipts.message() => match receipt.map_err(status::to_failure) {
                    Ok(Some(receipt)) => {
                        self.outbox.remove(receipt.number);
                        (*answered, unanswered) = (true, unanswered.saturating_sub(1));
                    }
                    Ok(None) => return Err(Failure::unavailable("the coordinator closed the connection")),
                    Err(failure) => {
                        if is_unreadable(&failure) && unanswered == 1 {
                            self.outbox.give_up_oldest()?;
                        }
                        return Err(failure);
                    }
                },
            }
        }
    }
}

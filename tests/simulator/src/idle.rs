//! What an agent holds open besides its batches, on a host where nothing is to be changed or checked.

use std::convert::Infallible;
use std::time::Duration;

use dimout_model::Clock;
use dimout_proto::IDLE_STANDING_EVERY;
use dimout_proto::changes::{Standing, changes_client::ChangesClient};
use dimout_proto::checks::{Answers, WaitRequest, checks_client::ChecksClient};
use tokio_stream::{StreamExt, wrappers::IntervalStream};
use tonic::Status;
use tonic::transport::Channel;

use crate::host;

/// Calls `answered` once the coordinator has answered on both.
pub async fn hold(channel: Channel, answered: impl FnOnce()) -> Result<Infallible, Status> {
    let (mut changes, mut checks) = (ChangesClient::new(channel.clone()), ChecksClient::new(channel));
    let converge = async {
        let ticks = tokio::time::interval(Duration::from_millis(IDLE_STANDING_EVERY.unsigned_abs()));
        let standing = |_| Standing { stamp: Clock::default().now(), ..Standing::default() };
        let mut replies = changes.converge(IntervalStream::new(ticks).map(standing)).await?.into_inner();
        replies.message().await.map(|_| replies)
    };
    let count = async {
        let version = checks.wait(WaitRequest { version: None }).await?.into_inner().version;
        checks.report(Answers { version, answers: Vec::new(), census: Some(host::census()) }).await.map(|_| version)
    };
    let (mut replies, mut version) = tokio::try_join!(converge, count)?;
    answered();

    let listen = async {
        while replies.message().await?.is_some() {}
        Err(Status::unavailable("the coordinator closed the stream of changes"))
    };
    let wait = async {
        loop {
            version = checks.wait(WaitRequest { version: Some(version) }).await?.into_inner().version;
        }
    };
    tokio::select! {
        ended = listen => ended,
        ended = wait => ended,
    }
}

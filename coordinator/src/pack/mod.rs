//! The audit pack: one signed HTML file that holds every record as a line of JSON, and then a page to read.

mod chain;
mod page;
pub(crate) mod pages;
mod sources;
#[cfg(test)]
mod tests;
mod verify;
mod writer;

pub use verify::verify;

use dimout_model::{Failure, Result};
use dimout_proto::pack::*;
use dimout_proto::{status::from_failure, token::fingerprint};
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use ring::signature::{Ed25519KeyPair, KeyPair};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use crate::access::{Caller, Role};
use crate::{App, grpc};
use writer::Writer;

grpc::service!(packs_server::Packs, packs_server::PacksServer {
    show_signer(SignerRequest) -> Signer = show_signer,
} {
    type ExportStream = BoxStream<'static, Result<Piece, Status>>;

    async fn export(&self, request: Request<ExportRequest>) -> Result<Response<Self::ExportStream>, Status> {
        let caller = grpc::caller(&self.0, grpc::certificate(&request).as_deref()).await?;
        let pieces = export(&self.0, &caller).map_err(from_failure)?;
        Ok(Response::new(pieces.map_ok(|bytes| Piece { bytes }).map_err(from_failure).boxed()))
    }
});

pub async fn show_signer(app: &App, caller: &Caller, _: SignerRequest) -> Result<Signer> {
    caller.operator(Role::Viewer)?;
    Ok(Signer { fingerprint: fingerprint_of(&app.authority.signer) })
}

fn fingerprint_of(key: &Ed25519KeyPair) -> String {
    fingerprint(key.public_key().as_ref())
}

/// The file, piece by piece. No connection to the store is held while a piece waits to be taken.
pub fn export(app: &App, caller: &Caller) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
    let (app, who) = (app.clone(), caller.operator(Role::Viewer)?.to_owned());
    let (sender, pieces) = mpsc::channel(2);
    tokio::spawn(async move {
        let writer = Writer::new(&app.authority.signer, &app.site, &who, app.clock.now());
        let mut export = Export { app: &app, writer, sender: &sender };
        let last = sources::all(&mut export).await.map(|()| export.writer.finish());
        _ = sender.send(last).await;
    });
    Ok(ReceiverStream::new(pieces))
}

struct Export<'a> {
    app: &'a App,
    writer: Writer<'a>,
    sender: &'a mpsc::Sender<Result<Vec<u8>>>,
}

impl Export<'_> {
    async fn flush(&mut self) -> Result<()> {
        self.sender
            .send(Ok(self.writer.take()))
            .await
            .map_err(|_| Failure::unavailable("nobody is waiting for the pack"))
    }
}

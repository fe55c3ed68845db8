//! HTTPS, for pages that are served beyond loopback.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use dimout_model::{Failure, Result};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, server::TlsStream};

pub struct TlsListener {
    listener: TcpListener,
    acceptor: TlsAcceptor,
    /// Side by side, so that one slow client holds up no other.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    /// `pem` holds the chain and the key.
    pub fn new(listener: TcpListener, pem: &str) -> Result<Self> {
        let unfit = |why: &dyn std::fmt::Display| {
            Failure::invalid(format!("the pages' certificate cannot be used: {why}"))
                .hint("--web-certificate takes the chain and --web-key its key, as PEM with no passphrase")
        };
        let chain =
            CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().map_err(|it| unfit(&it))?;
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| unfit(&"no private key was found"))?;
        let config = rustls::ServerConfig::builder_with_provider(dimout_proto::dial::provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| unfit(&error))?;
        Ok(Self { listener, acceptor: Arc::new(config).into(), handshakes: JoinSet::new() })
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (socket, peer) = Listener::accept(&mut self.listener) => {
                    let handshake = tokio::time::timeout(Duration::from_secs(20), self.acceptor.accept(socket));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(ended) = self.handshakes.join_next() => if let Ok(Some(ready)) = ended {
                    return ready;
                },
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.listener.local_addr()
    }
}

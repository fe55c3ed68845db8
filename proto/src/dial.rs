//! Opens a TLS channel to the coordinator, which is known by its own certificate authority alone.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use dimout_model::{Failure, Result};
use hyper_util::rt::TokioIo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, ring::kx_group};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tonic::transport::{Channel, Endpoint};

use crate::{proxy::Proxy, status::root_cause, token::fingerprint};

/// The name in the coordinator's certificate, so that it can move or be reached by any address.
pub const SERVER_NAME: &str = "coordinator.dimout.invalid";

/// Connects to `address` (`host:port`). `authority` is the fingerprint of the coordinator's CA.
/// `identity` is PEM that holds the caller's certificate and key; only joining goes without.
/// It goes through the proxy that the environment names, if any.
pub async fn connect(address: &str, authority: &str, identity: Option<&str>) -> Result<Channel> {
    connect_through(Proxy::of_environment().unwrap_or(Ok(None))?.as_ref(), address, authority, identity).await
}

pub async fn connect_through(
    proxy: Option<&Proxy>,
    address: &str,
    authority: &str,
    identity: Option<&str>,
) -> Result<Channel> {
    let connector = tokio_rustls::TlsConnector::from(Arc::new(tls(authority, identity)?));
    let (target, way) = (address.to_owned(), proxy.cloned());
    let open = tower::service_fn(move |_| {
        let (connector, target, way) = (connector.clone(), target.clone(), way.clone());
        async move {
            let socket = match way {
                Some(proxy) => proxy.tunnel(&target).await?,
                None => tokio::net::TcpStream::connect(target).await?,
            };
            socket.set_nodelay(true)?;
            let name = ServerName::try_from(SERVER_NAME)?;
            Ok::<_, tower::BoxError>(TokioIo::new(connector.connect(name, socket).await?))
        }
    });
    // The scheme keeps tonic from adding TLS of its own to the connection made above.
    Endpoint::from_static("http://coordinator")
        .connect_timeout(Duration::from_secs(10))
        .http2_keep_alive_interval(Duration::from_secs(30))
        .keep_alive_timeout(Duration::from_secs(20))
        .connect_with_connector(open)
        .await
        .map_err(|error| {
            let (way, hint) = match proxy {
                Some(proxy) => (
                    format!(" through the proxy {proxy:?}"),
                    "check the proxy's address, user and password, that it allows CONNECT to that port, and that the coordinator runs",
                ),
                None => (
                    String::new(),
                    "check that `dimout serve` or `dimout up` is running there; if the way leads through a proxy, name it in DIMOUT_PROXY",
                ),
            };
            Failure::unavailable(format!("cannot reach the coordinator at {address}{way}: {}", root_cause(&error))).hint(hint)
        })
}

/// An agent's pauses between tries. Jitter spreads those that all return at once after a coordinator's restart.
pub fn pauses() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(200))
        .with_max_delay(Duration::from_secs(10))
        .with_factor(1.3)
        .with_jitter()
        .without_max_times()
        .build()
}

/// The cryptography of every TLS connection in dimout.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds for old hosts with only a C compiler")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

fn tls(authority: &str, identity: Option<&str>) -> Result<ClientConfig> {
    // Offered P-384, the coordinator would pick it, and ring has no fast code for it.
    let provider = Arc::new(CryptoProvider { kx_groups: vec![kx_group::X25519], ..(*provider()).clone() });
    let verifier = Arc::new(PinnedAuthority { fingerprint: authority.to_owned(), provider: provider.clone() });
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(Failure::internal)?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let mut config = match identity {
        None => builder.with_no_client_auth(),
        Some(pem) => {
            let damaged = |error: &dyn std::fmt::Display| Failure::invalid(format!("the identity is damaged: {error}"));
            let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).map_err(|e| damaged(&e))?;
            let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|e| damaged(&e))?;
            builder.with_client_auth_cert(vec![certificate], key).map_err(|e| damaged(&e))?
        }
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config)
}

/// Finds the CA in the server's chain by its fingerprint, then verifies against it as usual.
#[derive(Debug)]
struct PinnedAuthority {
    fingerprint: String,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for PinnedAuthority {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let authority = chain.iter().find(|certificate| fingerprint(certificate) == self.fingerprint);
        let authority = authority.ok_or_else(|| {
            rustls::Error::General("the token is wrong for this coordinator: its certificate authority differs".into())
        })?;
        let mut roots = RootCertStore::empty();
        roots.add(authority.clone().into_owned())?;
        rustls::client::WebPkiServerVerifier::builder_with_provider(roots.into(), self.provider.clone())
            .build()
            .map_err(|error| rustls::Error::General(error.to_string()))?
            .verify_server_cert(server, &[], name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

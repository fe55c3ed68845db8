//! The HTTP client with which the coordinator calls webhooks and identity providers.

use std::sync::LazyLock;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// The machine's own authorities, since a company's servers have certificates from its own.
static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| match rustls_native_certs::load_native_certs().certs {
    own if own.is_empty() => RootCerts::WebPki,
    own => own.iter().map(|certificate| Certificate::from_der(certificate).to_owned()).into(),
});

/// It follows no redirect, and takes any status as an answer.
pub fn client(patience: Duration) -> ureq::Agent {
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(dimout_proto::dial::provider());
    let config = ureq::Agent::config_builder().tls_config(tls.root_certs(ROOTS.clone()).build());
    config.timeout_global(Some(patience)).max_redirects(0).http_status_as_error(false).build().new_agent()
}

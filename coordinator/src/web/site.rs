//! Where the pages are, and the certificate with which they are served.

use std::net::SocketAddr;
use std::path::PathBuf;

use dimout_model::{Failure, Result};
use url::Url;

#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Where people reach the pages, if a proxy stands in front of them.
    pub url: Option<String>,
    /// PEM files that together hold a certificate chain and its key. None: one from the coordinator's own CA.
    pub certificate: Vec<PathBuf>,
    /// A line at the top of every page.
    pub banner: Option<String>,
}

impl Site {
    pub(crate) fn is_https(&self, bound: SocketAddr) -> bool {
        !bound.ip().is_loopback() || !self.certificate.is_empty()
    }

    pub(crate) fn given_url(&self) -> Result<Option<String>> {
        let Some(typed) = &self.url else { return Ok(None) };
        let url = Url::parse(typed).ok().filter(|url| url.scheme() == "https" && url.path() == "/");
        url.map(|url| Some(url.origin().ascii_serialization())).ok_or_else(|| {
            Failure::invalid(format!("--web-url: \"{typed}\" is not an HTTPS address with no path"))
                .hint("write it like https://dimout.example.com")
        })
    }

    pub(crate) fn own_pem(&self) -> Result<Option<String>> {
        let texts =
            self.certificate.iter().map(|path| Ok(fs_err::read_to_string(path)?.replace('\u{feff}', "") + "\n"));
        Ok(Some(texts.collect::<Result<String>>()?).filter(|pem| !pem.is_empty()))
    }
}

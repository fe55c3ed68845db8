//! An HTTP proxy, through which TLS goes to the coordinator untouched.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use dimout_model::{Failure, Result};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt};
use url::Url;

/// Not `HTTPS_PROXY`, which is set for the way to the internet and seldom leads to a coordinator.
pub const VARIABLE: &str = "DIMOUT_PROXY";

/// It is shown as its address alone.
#[derive(Clone)]
pub struct Proxy {
    /// `host:port`.
    pub address: String,
    user: Vec<u8>,
    password: Vec<u8>,
}

impl Proxy {
    /// From `[http://][USER[:PASSWORD]@]HOST[:PORT]`. Empty text means no proxy. A failure never quotes it.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(None);
        }
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
        // A password with one of `/?#` in it ends the host early, and would be shown as its port.
        let is_bare = |url: &Url| url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        let proxy = url.ok().filter(|url| url.scheme() == "http" && is_bare(url)).and_then(|url| {
            let address = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);
            let [user, password] =
                [url.username(), url.password().unwrap_or_default()].map(|it| percent_decode_str(it).collect());
            Some(Self { address, user, password })
        });
        proxy.map(Some).ok_or_else(|| {
            Failure::invalid("that is not the address of an HTTP proxy").hint(
                "write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with a password's /?# as %2F%3F%23",
            )
        })
    }

    /// `None` if the variable is not set.
    pub fn of_environment() -> Option<Result<Option<Self>>> {
        let parsed = Self::parse(&std::env::var_os(VARIABLE)?.to_string_lossy());
        Some(parsed.map_err(|failure| Failure { message: format!("{VARIABLE}: {failure}"), ..failure }))
    }

    pub fn with_password(self, password: Option<String>) -> Self {
        Self { password: password.map_or(self.password, String::into_bytes), ..self }
    }

    /// The proxy looks the target's name up, so this host need not know it.
    pub(crate) async fn tunnel(&self, target: &str) -> Result<TcpStream, BoxError> {
        let mut tunnel = Tunnel::new(format!("http://{}", self.address).parse()?, HttpConnector::new());
        if !self.user.is_empty() {
            let credentials = BASE64_STANDARD.encode([&self.user[..], b":", &self.password].concat());
            tunnel = tunnel.with_auth(format!("Basic {credentials}").parse()?);
        }
        Ok(tunnel.oneshot(format!("https://{target}").parse()?).await?.into_inner())
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_taken_as_people_write_it_and_a_password_is_never_shown() {
        for (text, address, user, password) in [
            (" squid:3128 ", "squid:3128", "", ""),
            ("HTTP://Squid/", "squid:80", "", ""),
            ("http://corp%5Cetl:p@ss%2F@[::1]:8080", "[::1]:8080", "corp\\etl", "p@ss/"),
        ] {
            let proxy = Proxy::parse(text).unwrap().unwrap();
            assert_eq!(format!("{proxy:?}"), address);
            assert_eq!((&proxy.user[..], &proxy.password[..]), (user.as_bytes(), password.as_bytes()));
        }
        assert!(Proxy::parse("").unwrap().is_none());
        for text in ["https://a:4711@b", "socks5://b", "http://a:4711/x@b", "a:4711#x@b:80", "http://"] {
            assert!(!format!("{:?}", Proxy::parse(text).unwrap_err()).contains("4711"), "{text}");
        }
    }
}

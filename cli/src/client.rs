//! Finds the coordinator, signs in, and makes one call.

use std::path::PathBuf;

use dimout_coordinator::IDENTITY_FILE;
use dimout_model::{Code, Failure, Result};
use dimout_proto::{access::Identity, dial, token::Token};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::Channel;

use crate::Context;

/// `call!(context, HostsClient::list, request)` gives the reply, or a `Failure`.
macro_rules! call {
    ($context:expr, $client:ident :: $method:ident, $request:expr) => {
        $crate::client::block_on(async {
            let mut client = $client::new($context.connect().await?).max_decoding_message_size(usize::MAX);
            client.$method($request).await.map(tonic::Response::into_inner).map_err(dimout_proto::status::to_failure)
        })
    };
}
pub(crate) use call;

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

pub type Connection = InterceptedService<Channel, Bearer>;

/// Sends a token with each call, if it is a token that signs in and not a certificate.
#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, tonic::Status> {
        if let Some(value) = &self.0 {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}

impl Context {
    pub fn data_folder(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(|| dimout_agent::state::default_folder().with_file_name("dimout"))
    }

    /// By the first that there is of `--identity`, `DIMOUT_TOKEN`, `--data`, a login, and the usual folder.
    pub async fn connect(&self) -> Result<Connection> {
        if self.identity.is_none() {
            // One that is set and empty is a secret that CI failed to fill in, and no reason to act as somebody else.
            if let Some(token) = std::env::var_os("DIMOUT_TOKEN") {
                return with_token(&token.to_string_lossy()).await;
            }
            if self.data.is_none()
                && let Some(login) = Login::load()?
            {
                return with_token(&login.token).await;
            }
        }
        let identity = self.read_identity()?;
        let channel = dial::connect(&identity.address, &identity.authority, Some(&identity.pem)).await?;
        Ok(InterceptedService::new(channel, Bearer(None)))
    }

    fn read_identity(&self) -> Result<Identity> {
        let path = self.identity.clone().unwrap_or_else(|| self.data_folder().join(IDENTITY_FILE));
        let bytes = fs_err::read(&path).map_err(|error| match (error.kind(), &self.identity) {
            (std::io::ErrorKind::NotFound, None) => {
                Failure::unavailable(format!("no coordinator has run in {}", self.data_folder().display())).hint(
                    "start one with `dimout up`, name its folder with --data, or reach one with `dimout login`; \
                     `dimout scan` needs none",
                )
            }
            _ => Failure::new(Code::Unauthenticated, error).hint(
                "run this as the coordinator's user, use `dimout login`, or give --identity a file from `dimout operators add`",
            ),
        })?;
        serde_json::from_slice(&bytes).map_err(|_| {
            Failure::invalid(format!("{} is not an identity file", path.display()))
                .hint("`dimout operators add` writes one")
        })
    }
}

pub async fn with_token(token: &str) -> Result<Connection> {
    let wrong = || {
        Failure::invalid("the token is cut short, or not a dimout token")
            .hint("copy the whole line, or unset DIMOUT_TOKEN")
    };
    let token: Token = token.parse().map_err(|_| wrong())?;
    let header = format!("Bearer {}", token.secret).parse().map_err(|_| wrong())?;
    Ok(InterceptedService::new(dial::connect(&token.address, &token.authority, None).await?, Bearer(Some(header))))
}

/// What `dimout login` keeps.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Login {
    pub id: String,
    pub token: String,
}

impl Login {
    pub fn path() -> Option<PathBuf> {
        let given = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Some(given.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("dimout/login.json"))
    }

    pub fn load() -> Result<Option<Self>> {
        let Some(path) = Self::path().filter(|path| path.is_file()) else { return Ok(None) };
        serde_json::from_slice(&fs_err::read(&path)?).map_err(|_| {
            Failure::invalid(format!("{} is damaged", path.display())).hint("delete it, and run `dimout login` again")
        })
    }
}

//! The authorization code flow, with PKCE, state and nonce.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use dimout_model::{Code, Failure, Result};
use dimout_proto::status::root_cause;
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use url::{Host, Url};

use crate::access::hash;
use crate::settings::Setting;
use crate::{App, outbound};

pub const ISSUER: Setting = Setting {
    name: "sso_issuer",
    default: "",
    help: "The issuer URL of an OpenID Connect provider, which turns on single sign-on",
    check: |text| is_private(text),
};

pub const CLIENT: Setting =
    Setting { name: "sso_client", default: "dimout", help: "dimout's client id at that provider", check: |_| Ok(()) };

pub const SECRET_FILE: Setting = Setting {
    name: "sso_secret_file",
    default: "",
    help: "A file on the coordinator's machine with the client's secret; none for a public client",
    check: |path| Ok(fs_err::metadata(path).map(drop)?),
};

pub const SCOPES: Setting = Setting {
    name: "sso_scopes",
    default: "email profile",
    help: "What is asked for besides openid; some providers need groups",
    check: |_| Ok(()),
};

/// Anybody may begin to sign on, and must not tie up the coordinator with that.
static TURNS: Semaphore = Semaphore::const_new(8);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

pub struct Provider {
    issuer: String,
    client: String,
    secret_file: String,
    scopes: String,
    callback: String,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
struct Others(Map<String, Value>);

impl AdditionalClaims for Others {}

/// The state, the nonce and the PKCE verifier all follow from one secret that only the browser keeps. So nothing
/// is stored for somebody who has not signed in, and any coordinator can take the answer.
fn derived(secret: &str, purpose: &str) -> String {
    hash(&format!("{purpose} {secret}"))
}

impl Provider {
    /// None if single sign-on is off.
    pub async fn load(app: &App) -> Result<Option<Self>> {
        let db = &mut *app.store.read().await?;
        let (issuer, client) = (ISSUER.text(db).await?, CLIENT.text(db).await?);
        let (secret_file, scopes) = (SECRET_FILE.text(db).await?, SCOPES.text(db).await?);
        let callback = format!("{}/sso/callback", app.site);
        Ok((!issuer.is_empty()).then_some(Self { issuer, client, secret_file, scopes, callback }))
    }

    /// Where to send the browser.
    pub async fn begin(self, secret: String) -> Result<String> {
        off_thread(move || {
            let (state, nonce) = (CsrfToken::new(derived(&secret, "state")), Nonce::new(derived(&secret, "nonce")));
            let verifier = PkceCodeVerifier::new(derived(&secret, "verifier"));
            let scopes = self.scopes.split([' ', ',']).filter(|scope| !["", "openid"].contains(scope));
            let (url, ..) = (self.discover()?)
                .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce)
                .add_scopes(scopes.map(|scope| Scope::new(scope.into())))
                .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
                .url();
            is_private(url.as_str()).map(|()| url.into())
        })
        .await
    }

    /// The verified claims of whoever has come back.
    pub async fn finish(self, secret: String, state: &str, code: String) -> Result<Value> {
        if secret.is_empty() || hash(state) != hash(&derived(&secret, "state")) {
            return Err(Failure::new(
                Code::Unauthenticated,
                "this sign-on did not begin in this browser, or took too long",
            )
            .hint(format!("begin again at {}", self.callback.trim_end_matches("/sso/callback"))));
        }
        off_thread(move || {
            let client = self.discover()?;
            let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(|error| refused(&error))?;
            let exchange = exchange.set_pkce_verifier(PkceCodeVerifier::new(derived(&secret, "verifier")));
            let tokens = exchange.request(&call).map_err(|error| refused(&error))?;
            let id_token = tokens.id_token().ok_or_else(|| refused(&Failure::invalid("it gave no ID token")))?;
            let (verifier, nonce) = (client.id_token_verifier(), Nonce::new(derived(&secret, "nonce")));
            let subject = id_token.claims(&verifier, &nonce).map_err(|error| refused(&error))?.subject().clone();
            // The library has verified the payload, and keeps only the standard claims of it.
            let payload = BASE64_URL_SAFE_NO_PAD.decode(id_token.to_string().split('.').nth(1).unwrap_or_default());
            let signed: Map<_, _> =
                serde_json::from_slice(&payload.map_err(Failure::internal)?).map_err(Failure::internal)?;
            let mut claims = Map::new();
            if let Ok(request) = client.user_info(tokens.access_token().clone(), Some(subject)) {
                let more: UserInfoClaims<Others, CoreGenderClaim> =
                    request.request(&call).map_err(|it| refused(&it))?;
                claims = serde_json::to_value(more).and_then(serde_json::from_value).map_err(Failure::internal)?;
            }
            // That one address is verified says nothing of another.
            if signed.get("email").is_some_and(|email| Some(email) != claims.get("email")) {
                claims.remove("email_verified");
            }
            claims.extend(signed);
            Ok(claims.into())
        })
        .await
    }

    /// Each time, so that the provider can change its keys.
    fn discover(&self) -> Result<Client> {
        let issuer = IssuerUrl::new(self.issuer.clone()).map_err(Failure::invalid)?;
        let metadata = CoreProviderMetadata::discover(&issuer, &call).map_err(|error| {
            Failure::unavailable(format!("cannot use the provider at {}: {}", self.issuer, root_cause(&error)))
                .hint("an admin can check the setting sso_issuer; `dimout link` signs in without it")
        })?;
        let secret = Some(&self.secret_file).filter(|path| !path.is_empty()).map(fs_err::read_to_string).transpose()?;
        let secret = secret.map(|text| ClientSecret::new(text.trim_start_matches('\u{feff}').trim().into()));
        let callback = RedirectUrl::new(self.callback.clone()).map_err(Failure::internal)?;
        Ok(CoreClient::from_provider_metadata(metadata, ClientId::new(self.client.clone()), secret)
            .set_redirect_uri(callback))
    }
}

fn refused(error: &(dyn std::error::Error + 'static)) -> Failure {
    Failure::new(Code::Unauthenticated, format!("the provider did not confirm the sign-on: {}", root_cause(error)))
        .hint("try again; if it goes on, an admin can check sso_client and sso_secret_file")
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let turn = TURNS.acquire().await.map_err(Failure::internal)?;
    tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(Failure::internal)?
}

fn call(request: HttpRequest) -> Result<HttpResponse> {
    is_private(&request.uri().to_string())?;
    let reply = outbound::client(Duration::from_secs(15)).run(request).map_err(Failure::unavailable)?;
    let (head, mut body) = reply.into_parts();
    Ok(HttpResponse::from_parts(head, body.read_to_vec().map_err(Failure::unavailable)?))
}

/// Secrets and keys travel only over HTTPS, or within this machine.
fn is_private(url: &str) -> Result<()> {
    let parsed = Url::parse(url).map_err(|_| Failure::invalid(format!("\"{url}\" is not a URL")))?;
    let is_loopback = match parsed.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    match parsed.scheme() {
        "https" => Ok(()),
        "http" if is_loopback => Ok(()),
        _ => Err(Failure::refused(format!("{} is not HTTPS", parsed.origin().ascii_serialization()))
            .hint("a provider is reached over HTTPS anywhere but on loopback")),
    }
}

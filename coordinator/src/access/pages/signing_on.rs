//! To the identity provider, and back.

use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect};
use dimout_model::clock::MINUTE;
use dimout_model::{Code, Failure, Millis, Result};

use crate::App;
use crate::access::sign_on::{self, Provider};
use crate::web::{Page, cookies};

const TIME_TO_SIGN_ON: Millis = 15 * MINUTE;

async fn provider(app: &App) -> Result<Provider> {
    Provider::load(app).await?.ok_or_else(|| {
        Failure::new(Code::Unauthenticated, "single sign-on is not set up here")
            .hint("`dimout link` prints a link that signs you in; or ask an admin for one")
    })
}

pub async fn begin(State(app): State<App>, headers: HeaderMap) -> Page {
    let secret = crate::access::secret();
    let url = provider(&app).await?.begin(secret.clone()).await?;
    // The page that asked them to sign in.
    let from =
        headers.get(header::REFERER).and_then(|url| url.to_str().ok()?.strip_prefix(&app.site)?.strip_prefix('/'));
    let from = from.filter(|path| path.len() < 1000 && !path.starts_with("sso/") && !path.starts_with("sign-in"));
    let value = format!("{secret}.{}", hex::encode(from.unwrap_or_default()));
    Ok(([(header::SET_COOKIE, cookies::SIGNING_ON.set(&app, &value, TIME_TO_SIGN_ON))], Redirect::to(&url))
        .into_response())
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Answer {
    state: String,
    code: String,
}

pub async fn finish(State(app): State<App>, headers: HeaderMap, Query(answer): Query<Answer>) -> Page {
    let provider = provider(&app).await?;
    if answer.code.is_empty() {
        return Err(
            Failure::new(Code::Unauthenticated, "the sign-on was called off, or the provider refused it").into()
        );
    }
    let (secret, from) = cookies::SIGNING_ON.get(&app, &headers).split_once('.').unwrap_or_default();
    let claims = provider.finish(secret.into(), &answer.state, answer.code).await?;
    let session = sign_on::let_in(&app, &claims).await?;
    let set = [cookies::SESSION.set(&app, &session, sign_on::LASTS), cookies::SIGNING_ON.set(&app, "", 0)];
    let from = hex::decode(from).ok().filter(|path| path.iter().all(u8::is_ascii_graphic)).unwrap_or_default();
    let back = format!("{}/{}", app.site, String::from_utf8_lossy(&from));
    Ok((AppendHeaders(set.map(|cookie| (header::SET_COOKIE, cookie))), Redirect::to(&back)).into_response())
}

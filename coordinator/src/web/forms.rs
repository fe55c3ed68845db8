//! Sees to it that a refused form loses nothing that was typed, whichever handler refused it.

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use dimout_model::Failure;
use maud::html;

use super::{Problem, parts};

/// The script sends a form with this header, and stays on the page. It is answered with "refused" and the
/// reason, or with "go" and a `Location`, since a script can neither see a redirect nor fail quietly.
const SCRIPTED: &str = "dimout-form";

pub async fn keep_what_was_typed(request: Request, next: Next) -> Response {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    let is_form = content_type.is_some_and(|kind| kind == "application/x-www-form-urlencoded");
    if request.headers().contains_key(SCRIPTED) {
        for_script(next.run(request).await)
    } else if request.method() == Method::POST && is_form {
        with_typed_text(request, next).await
    } else {
        next.run(request).await
    }
}

fn for_script(mut response: Response) -> Response {
    if let Some(failure) = response.extensions().get::<Failure>() {
        return ([(SCRIPTED, "refused")], Problem(failure.clone()).in_words().into_string()).into_response();
    }
    if response.status().is_redirection() {
        *response.status_mut() = StatusCode::NO_CONTENT;
        response.headers_mut().insert(SCRIPTED, header::HeaderValue::from_static("go"));
    }
    response
}

/// Without the script the form's page is gone, so the refusal repeats its fields.
async fn with_typed_text(request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let sent = match Bytes::from_request(Request::new(body), &()).await {
        Ok(sent) => sent,
        Err(rejection) => return rejection.into_response(),
    };
    let response = next.run(Request::from_parts(head, Body::from(sent.clone()))).await;
    let is_refusal = [StatusCode::BAD_REQUEST, StatusCode::CONFLICT].contains(&response.status());
    let Some(failure) = response.extensions().get::<Failure>().filter(|_| is_refusal) else { return response };
    let typed: Vec<_> = url::form_urlencoded::parse(&sent)
        .filter(|(name, value)| !value.is_empty() && !name.starts_with(parts::SHOWN))
        .collect();
    Problem(failure.clone()).page(html! {
        @if !typed.is_empty() {
            h2 { "What you sent" }
            (parts::pairs(typed.iter().map(|(name, value)| (name.as_ref(), html! { (value) }))))
        }
    })
}

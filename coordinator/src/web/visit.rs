//! A request from a person who is signed in, and the page or problem that answers it.

use std::sync::Mutex;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::{HeaderMap, Method, StatusCode, header, request::Parts};
use axum::response::{Html, IntoResponse, Redirect, Response};
use dimout_model::{Code, Failure};
use maud::{Markup, html};

use super::{Fields, layout, parts};
use crate::App;
use crate::access::{Caller, Role, sessions, tokens};

pub type Page = Result<Response, Problem>;

pub struct Visit {
    pub app: App,
    pub caller: Caller,
    pub(super) session: String,
    pub(super) path: String,
    query: Fields,
    /// What is sent in place of the page.
    answer: Mutex<Option<Response>>,
}

impl Visit {
    pub fn page(&self, title: &str, body: Markup) -> Page {
        self.live_page(title, body, false)
    }

    /// While `is_live`, the browser keeps the page up to date, and leaves alone what is being typed.
    pub fn live_page(&self, title: &str, body: Markup, is_live: bool) -> Page {
        let answer = self.answer.lock().ok().and_then(|mut answer| answer.take());
        Ok(answer
            .unwrap_or_else(|| Html(layout::frame(title, Some(self), body, is_live).into_string()).into_response()))
    }

    pub(super) fn answer_with(&self, response: Response) {
        if let Ok(mut answer) = self.answer.lock() {
            *answer = Some(response);
        }
    }

    /// The URL's query.
    pub fn fields(&self) -> &Fields {
        &self.query
    }

    /// A field of the URL's query, or nothing.
    pub fn asked(&self, name: &str) -> &str {
        self.query.pairs().rfind(|(field, _)| *field == name).map_or("", |(_, value)| value)
    }

    /// This page's URL with some fields changed. An empty value takes its field out.
    pub fn link_to_self(&self, changes: &[(&str, &str)]) -> String {
        let kept = self.query.pairs().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        parts::link_with(&self.path, &kept.chain(changes.iter().copied()).collect::<Vec<_>>())
    }

    /// What a form's handler ends with.
    pub fn go_to(&self, path: &str) -> Page {
        Ok(Redirect::to(path).into_response())
    }

    /// Only for hiding a form that would be refused. The operation does the checking.
    pub fn may(&self, role: Role) -> bool {
        self.caller.operator(role).is_ok()
    }
}

impl FromRequestParts<App> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        let session = super::cookies::SESSION.get(app, &parts.headers).to_owned();
        let authorization = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        // A proxy in front may send a bearer of its own along with a browser's cookie.
        let caller = match authorization.filter(|value| tokens::is_bearer(value) && session.is_empty()) {
            Some(bearer) => tokens::by_bearer(app, bearer).await?,
            None => sessions::by_cookie(app, &session).await?,
        };
        caller.operator(Role::Viewer)?;
        if parts.method != Method::GET {
            check_origin(&parts.headers)?;
        }
        let query =
            url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        let path = parts.uri.path().to_owned();
        Ok(Self { app: app.clone(), caller, session, path, query: Fields(query), answer: Mutex::default() })
    }
}

/// A page for somebody who is not signed in: it has no menu.
pub fn open_page(title: &str, body: Markup) -> Response {
    Html(layout::frame(title, None, body, false).into_string()).into_response()
}

/// A file to save. `name` is the program's own, never a host's. A form that leads here needs `data-plain`.
pub fn download(name: &str, content_type: &str, content: impl Into<Body>) -> Response {
    let saved_as = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, content_type), (header::CONTENT_DISPOSITION, &saved_as)], content.into()).into_response()
}

pub fn check_origin(headers: &HeaderMap) -> Result<(), Failure> {
    is_from_own_page(headers)
        .then_some(())
        .ok_or_else(|| Failure::new(Code::Forbidden, "this form was sent from another site"))
}

/// A browser always says where a form came from. SameSite alone would trust other ports of this host.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == text("host"),
        (None, None) => true,
    }
}

pub struct Problem(pub Failure);

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        self.page(html! {})
    }
}

impl Problem {
    pub(super) fn in_words(&self) -> Markup {
        html! {
            p.problem role="alert" { (self.0.message) }
            @if let Some(hint) = &self.0.hint { p { (parts::with_code(hint)) } }
        }
    }

    pub(super) fn page(self, more: Markup) -> Response {
        let (status, title) = match self.0.code {
            Code::Invalid | Code::Ambiguous => (StatusCode::BAD_REQUEST, "That will not do"),
            Code::NotFound => (StatusCode::NOT_FOUND, "Not found"),
            Code::Refused => (StatusCode::CONFLICT, "Refused"),
            Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "Sign in"),
            Code::Forbidden => (StatusCode::FORBIDDEN, "Not allowed"),
            Code::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "Not available"),
            Code::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "Something broke"),
        };
        let body = html! {
            (self.in_words()) (more)
            @if status != StatusCode::UNAUTHORIZED { p { a href="/" { "Overview" } } } @else { p { a href="/sign-in" { "Use single sign-on" } } }
        };
        (status, axum::Extension(self.0), open_page(title, body)).into_response()
    }
}

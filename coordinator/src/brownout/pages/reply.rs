//! The page behind an announcement's link. It needs no account, and shows no more than the announcement did.

use axum::extract::{Form, Path, RawQuery, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect};
use maud::html;

use crate::brownout::announce::effect;
use crate::brownout::replies::{self, LONGEST_NAME, LONGEST_WORDS};
use crate::web::{self, Page, parts};
use crate::{App, calendar, settings};

pub async fn page(
    State(app): State<App>,
    Path((id, secret)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Page {
    let db = &mut *app.store.read().await?;
    let record = replies::behind_link(db, &id, &secret, app.clock.now()).await?;
    let (window, zone) = (&record.window, settings::zone(db).await?);
    let [from, to] = [record.span().from, record.span().to].map(|at| calendar::words(at, &zone));
    let state = match window.state.as_str() {
        _ if record.is_waiting() => "It has not begun.",
        "stuck" | "unconfirmed" => "It should be over, but access may not be back yet.",
        _ if record.is_open() => "It is going on now.",
        _ => "It is over, or was called off.",
    };
    let body = html! {
        @if query.as_deref() == Some("sent") {
            p.done role="status" { "Thank you. Your reply is recorded for " (window.by) ". Nothing is aborted until they decide so." }
        }
        p { "This is a short outage, on purpose, to find out who still needs something before it is switched off." }
        (parts::pairs([
            ("What", html! { (effect(window)) }),
            ("When", html! { (from) " to " (to) ". " strong { (state) } }),
            ("Held by", html! { (window.by) }),
        ].into_iter().chain(window.reason.as_ref().map(|reason| ("Why", html! { (reason) })))))
        h2 { "Do you need it?" }
        form.stack method="post" action=(replies::path(&record)) {
            label { "Who you are, and how to reach you" input name="who" required maxlength=(LONGEST_NAME) autocomplete="email"; }
            label { "What you use it for, and how often" textarea name="words" rows="4" maxlength=(LONGEST_WORDS) {} }
            div.bar {
                button { "I use this" }
                @if record.is_open() { button.danger name="abort" value="yes" { "I use this: please abort" } }
            }
        }
    };
    Ok(web::open_page(&format!("Brownout of {}", window.name), body))
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Fields {
    who: String,
    words: String,
    abort: String,
}

pub async fn send(
    State(app): State<App>,
    Path((id, secret)): Path<(String, String)>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Page {
    web::check_origin(&headers)?;
    replies::add(&app, (&id, &secret), &fields.who, &fields.words, !fields.abort.is_empty()).await?;
    Ok(Redirect::to("?sent").into_response())
}

//! The pages' plumbing: the list of routes, signing in, and the frame around every page.

mod assets;
pub(crate) mod cookies;
pub mod fields;
mod forms;
mod layout;
pub mod list;
pub mod parts;
mod secure;
mod site;
mod visit;

pub use assets::STYLE;
pub use fields::Fields;
pub use list::{Cell, Table};
pub use site::Site;
pub use visit::{Page, Problem, Visit, check_origin, download, open_page};

use axum::extract::{Path, State};
use axum::handler::Handler;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::MethodRouter;
use axum::{Router, middleware};
use dimout_model::{Failure, Result};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::net::TcpListener;

use crate::App;
use crate::access::sessions;

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    handler: MethodRouter<App>,
}

pub fn get<T: 'static>(path: &'static str, handler: impl Handler<T, App>) -> Route {
    Route { method: "GET", path, handler: axum::routing::get(handler) }
}

pub fn post<T: 'static>(path: &'static str, handler: impl Handler<T, App>) -> Route {
    Route { method: "POST", path, handler: axum::routing::post(handler) }
}

/// Every route. A handler takes a [`Visit`] and calls an operation, which checks the role.
pub fn routes() -> Vec<Route> {
    let lists = [
        vec![get("/sign-in/{link}", sign_in), post("/sign-out", sign_out)],
        vec![get("/style.css", assets::style), get("/pages.js", assets::script)],
        crate::decommission::pages::routes(),
        crate::access::pages::routes(),
        crate::monitoring::routes(),
        crate::pack::pages::routes(),
        crate::discovery::pages::routes(),
        crate::brownout::pages::routes(),
        crate::exports::pages::routes(),
        crate::graph::pages::routes(),
        crate::overview::routes(),
        crate::hosts::pages::routes(),
        crate::cutover::pages::routes(),
        crate::inventory::pages::routes(),
        crate::plan::pages::routes(),
        crate::lineage::http::routes(),
        crate::rehearsal::pages::routes(),
        crate::shadow::pages::routes(),
        crate::trail::pages::routes(),
    ];
    lists.into_iter().flatten().collect()
}

/// With the `pem` of a certificate and its key, over HTTPS.
pub(crate) fn serve(
    app: App,
    listener: TcpListener,
    pem: Option<String>,
    banner: Option<String>,
) -> Result<BoxFuture<'static, Failure>> {
    let router = (routes().into_iter())
        .fold(Router::new(), |router, route| router.route(route.path, route.handler))
        .fallback(|_: Visit| async { Problem(Failure::not_found("there is no such page")) })
        .layer(middleware::from_fn(forms::keep_what_was_typed))
        .layer(middleware::from_fn_with_state(banner, layout::under_banner))
        .layer(middleware::map_response(guard_headers))
        .with_state(app.clone());
    let stopped = |ended| Failure::internal(format!("the web server stopped: {ended:?}"));
    Ok(match pem {
        None => axum::serve(listener, router).into_future().map(stopped).boxed(),
        Some(pem) => {
            let listener = secure::TlsListener::new(listener, &pem)?;
            axum::serve(listener, router).into_future().map(stopped).boxed()
        }
    })
}

async fn guard_headers(mut response: Response) -> Response {
    let policy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self' data:; \
                  form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn sign_in(State(app): State<App>, Path(link): Path<String>) -> Page {
    let cookie = cookies::SESSION.set(&app, &sessions::trade_link(&app, &link).await?, sessions::COOKIE_LASTS);
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response())
}

async fn sign_out(visit: Visit) -> Page {
    sessions::close(&visit.app, &visit.session).await?;
    Ok(([(header::SET_COOKIE, cookies::SESSION.set(&visit.app, "", 0))], Redirect::to("/")).into_response())
}

//! Health checks, which tell anybody yes or no, and Prometheus metrics, which take a viewer.

mod metrics;

use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use dimout_model::Result;

use crate::App;
use crate::store::sql;
use crate::web::{self, Page, Route, Visit};

const PATIENCE: Duration = Duration::from_secs(5);

pub fn routes() -> Vec<Route> {
    vec![web::get("/healthz", async || "ok\n"), web::get("/readyz", ready), web::get("/metrics", scrape)]
}

async fn ready(State(app): State<App>) -> (StatusCode, &'static str) {
    let ask = async { sql!("SELECT number FROM trail_head").one::<(i64,)>(&mut *app.store.read().await?).await };
    match tokio::time::timeout(PATIENCE, ask).await {
        Ok(Result::Ok(_)) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the store does not answer\n"),
    }
}

async fn scrape(visit: Visit) -> Page {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], metrics::text(&visit.app, &visit.caller).await?).into_response())
}

//! The style sheet and the script. They are open to all, since the page that says "not signed in" needs them too.

use axum::http::header;
use axum::response::{IntoResponse, Response};

pub const STYLE: &str = include_str!("../../assets/style.css");

pub async fn style() -> Response {
    ([(header::CONTENT_TYPE, "text/css")], STYLE).into_response()
}

pub async fn script() -> Response {
    ([(header::CONTENT_TYPE, "text/javascript")], include_str!("../../assets/pages.js")).into_response()
}

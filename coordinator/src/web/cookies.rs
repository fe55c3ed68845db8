//! The cookies. They are shared between the ports of a host, so each coordinator names its own.

use axum::http::{HeaderMap, header};
use dimout_model::Millis;

use crate::App;

pub struct Cookie(&'static str);

pub const SESSION: Cookie = Cookie("dimout");
/// While the browser is at the identity provider.
pub const SIGNING_ON: Cookie = Cookie("dimout-sso");

impl Cookie {
    fn lead(&self, app: &App) -> String {
        format!("{}-{}=", self.0, &app.authority.fingerprint[..8])
    }

    /// The value of a `Set-Cookie` header.
    pub fn set(&self, app: &App, value: &str, lasts: Millis) -> String {
        let secure = if app.site.starts_with("https") { "; Secure" } else { "" };
        format!("{}{value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", self.lead(app), lasts / 1000)
    }

    /// Empty if it was not sent.
    pub fn get<'h>(&self, app: &App, headers: &'h HeaderMap) -> &'h str {
        let lead = self.lead(app);
        let lines = headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
        lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(&lead)).unwrap_or_default()
    }
}

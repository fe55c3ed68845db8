//! People, tokens and sign-on, through the built programs.

mod https;
mod people;
mod sign_on;

use std::process::Command;

use dimout_tests::run;

pub struct Reply {
    pub status: u16,
    pub redirect: String,
    pub body: String,
}

/// One request, with no redirect followed.
pub fn curl(url: &str, more: &[&str]) -> Reply {
    let mut curl = Command::new("curl");
    let text = run(curl.args(["-sS", "--noproxy", "*", "-w", "\n%{http_code} %{redirect_url}", url]).args(more)).ok();
    let (body, last) = text.rsplit_once('\n').unwrap();
    Reply { status: last[..3].parse().unwrap(), redirect: last[4..].into(), body: body.into() }
}

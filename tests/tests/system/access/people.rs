//! Roles, tokens and logins hold, and end, at once.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use dimout_tests::{Browser, Coordinator, Estate, Output, built, run};
use tempfile::TempDir;

use super::curl;

/// A machine with no coordinator.
pub struct Laptop(pub TempDir);

impl Laptop {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.run_with(None, arguments)
    }

    fn run_with(&self, token: Option<&str>, arguments: &[&str]) -> Output {
        let mut command = Command::new(built("dimout"));
        command.env_clear().env("HOME", self.0.path()).envs(token.map(|token| ("DIMOUT_TOKEN", token)));
        run(command.args(arguments))
    }
}

#[test]
fn a_token_does_no_more_than_its_role_and_its_owner_and_ends_when_revoked() {
    let (dimout, laptop) = (Coordinator::start(&[]), Laptop::new());
    dimout.run(&["run", "--job", "revenue", "--", "true"]).ok();
    dimout.run(&["operators", "add", "analyst", "--role", "operator"]).ok();
    let code = dimout.run(&["link", "analyst", "--cli"]).ok();
    assert!(laptop.run(&["login", &code]).ok().contains("as analyst (operator)"));
    assert!(laptop.run(&["login", &code]).failed().contains("has been used"));
    let kept = laptop.0.path().join(".config/dimout/login.json");
    assert_eq!(kept.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert!(laptop.run(&["tokens", "add", "ci", "--role", "admin"]).failed().contains("needs the role admin"));
    let [viewer, operator] =
        ["viewer", "operator"].map(|role| laptop.run(&["tokens", "add", role, "--role", role]).ok());
    let set = |token| laptop.run_with(Some(token), &["set", "revenue", "owner=finance"]);
    assert!(set(&viewer).failed().contains("the token has viewer"));
    set(&operator).ok();
    assert_eq!(dimout.json(&["history"])["records"][0]["who"], "analyst");
    for way_in in [&["link"][..], &["link", "--cli"], &["tokens", "add", "another"]] {
        assert!(laptop.run_with(Some(&operator), way_in).failed().contains("cannot give anybody access"));
    }
    let admin = dimout.run(&["tokens", "add", "admin", "--role", "admin"]).ok();
    assert!(laptop.run_with(Some(&admin), &["settings", "sso_roles=all=admin"]).failed().contains("cannot give"));
    dimout.run(&["tokens", "revoke", "admin"]).ok();
    laptop.run_with(Some(&viewer), &["tokens", "revoke", "operator"]).failed();
    assert!(set("").failed().contains("not a dimout token"), "an empty secret does not fall back to the login");
    dimout.run(&["operators", "role", "analyst", "viewer"]).ok();
    set(&operator).failed();

    let jobs = format!("http://{}/jobs", dimout.web_address());
    let status = |token: &str| curl(&jobs, &["-H", &format!("Authorization: Bearer {token}")]).status;
    assert_eq!([status(&viewer), status(&code), status(&dimout.invite())], [200, 401, 401]);
    laptop.run(&["tokens", "revoke", "viewer"]).ok();
    assert_eq!([status(&viewer), status(&operator)], [401, 200]);
    let secret = operator.rsplit('.').next().unwrap();
    assert!(!dimout.stored().contains(secret) && !dimout.process.log().contains(secret));

    laptop.run(&["logout"]).ok();
    assert_eq!((kept.exists(), dimout.json(&["tokens"])["tokens"].as_array().unwrap().len()), (false, 1));
    let brief = dimout.run(&["tokens", "add", "brief", "--for", "1h"]).ok();
    dimout.clock.advance("2h");
    dimout.run(&["operators", "remove", "analyst"]).ok();
    dimout.run(&["operators", "add", "analyst", "--role", "viewer"]).ok();
    assert_eq!([status(&brief), status(&operator)], [401, 401]);
}

#[test]
fn an_admin_manages_people_and_tokens_on_the_pages() {
    let estate = Estate::new();
    let (dimout, browser) = (estate.coordinator(), Browser::start());
    let secret = || browser.script("return document.querySelector('#secret').textContent").as_str().unwrap().to_owned();
    browser.open(&dimout.url);
    browser.follow("People");
    browser.fill("name", "the <i>auditor</i>");
    browser.follow("Add");
    let link = secret();
    browser.follow("Done");
    browser.script("document.querySelector('td select').value = 'operator'");
    browser.follow("Change role");
    assert!(dimout.run(&["operators"]).ok().contains("the <i>auditor</i>  operator"));

    browser.open(&link);
    assert!(!browser.text().contains("People"));
    browser.follow("Your access");
    browser.fill("name", "dashboard");
    browser.follow("Add a token");
    let (bearer, pack) =
        (format!("Authorization: Bearer {}", secret()), format!("http://{}/audit-pack/file", dimout.web_address()));
    let downloaded = curl(&pack, &["-H", &bearer]).body;
    browser.follow("Done");
    browser.follow("Revoke");
    assert_eq!(curl(&pack, &["-H", &bearer]).status, 401);

    browser.follow("Audit pack");
    let (file, signer) = (dimout.data().join("downloaded.html"), dimout.run(&["audit", "fingerprint"]).ok());
    browser.assert_shows(&[&signer]);
    std::fs::write(&file, downloaded).unwrap();
    dimout.run(&["audit", "verify", file.to_str().unwrap(), "--fingerprint", &signer]).ok();
    assert_eq!(browser.errors(), serde_json::json!([]));
}

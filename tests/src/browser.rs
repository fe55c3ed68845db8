//! Headless Chromium, driven over WebDriver.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{PATIENCE, Process, eventually, free_port};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// Start it inside an [`crate::Estate`], where it can reach nothing else.
pub struct Browser {
    http: ureq::Agent,
    session: String,
    _driver: Process,
    _home: TempDir,
}

impl Browser {
    #[track_caller]
    pub fn start() -> Self {
        let (home, port) = (TempDir::with_prefix("dimout-browser-").unwrap(), free_port());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).env_clear().env("PATH", "/usr/bin");
        let mut driver = Process::start("chromedriver", command.env("HOME", home.path()).env("TMPDIR", home.path()));
        driver.until_ready(|driver| driver.log().contains("started successfully").then_some(()));

        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let http = config.timeout_global(Some(PATIENCE)).build().into();
        let mut browser =
            Self { http, session: format!("http://127.0.0.1:{port}/session"), _driver: driver, _home: home };
        let mut arguments =
            vec!["--headless", "--disable-gpu", "--disable-component-update", "--window-size=1280,1000"];
        // As root it will not start otherwise.
        arguments.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("{}/{}", browser.session, session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    /// Clicks the first link or button with this text, and waits for the next page or the refusal.
    #[track_caller]
    pub fn follow(&self, text: &str) {
        self.script("document.body.isOld = true; document.querySelectorAll('.refusal').forEach(it => it.isOld = true)");
        self.click(&format!("(//a | //button)[normalize-space() = '{text}']"));
        let state = "return [...document.querySelectorAll('.refusal')].some(it => !it.isOld)
            || !document.body?.isOld && document.readyState == 'complete'";
        eventually("the next page loads", || {
            self.try_call("/execute/sync", json!({"script": state, "args": []})) == Ok(true.into())
        });
    }

    #[track_caller]
    pub fn click(&self, xpath: &str) {
        self.call(&format!("{}/click", self.element(xpath)), json!({}));
    }

    /// Types into the form field of this name.
    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) {
        self.call(&format!("{}/value", self.element(&format!("//*[@name = '{name}']"))), json!({ "text": text }));
    }

    /// The page's visible text, with one space wherever there is a break or a new cell.
    #[track_caller]
    pub fn text(&self) -> String {
        self.script("return document.body.innerText").as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn assert_shows(&self, phrases: &[&str]) {
        let text = self.text();
        phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no \"{phrase}\" in: {text}"));
    }

    #[track_caller]
    pub fn script(&self, source: &str) -> Value {
        self.call("/execute/sync", json!({"script": source, "args": []}))
    }

    /// The errors in its console since the last call, such as a file that did not load or that the policy blocked.
    #[track_caller]
    pub fn errors(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"}))
    }

    #[track_caller]
    fn element(&self, xpath: &str) -> String {
        let found = self.call("/element", json!({"using": "xpath", "value": xpath}));
        format!("/element/{}", found[ELEMENT].as_str().unwrap())
    }

    #[track_caller]
    pub(crate) fn call(&self, path: &str, request: Value) -> Value {
        self.try_call(path, request).unwrap()
    }

    #[track_caller]
    fn try_call(&self, path: &str, request: Value) -> Result<Value, String> {
        let mut response = self.http.post(format!("{}{path}", self.session)).send(request.to_string()).unwrap();
        let mut reply: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        if !response.status().is_success() {
            return Err(format!("{path} {request}: {}", reply["value"]["message"]));
        }
        Ok(reply["value"].take())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.http.delete(&self.session).call();
    }
}

//! Runs dimout's commands as a person would, and tells what comes of them.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use dimout_model::{Failure, Result};
use serde::Serialize;
use serde_json::Value;

use super::estate::Estate;

const PATIENCE: Duration = Duration::from_secs(180);

pub struct Guide<'a> {
    pub estate: &'a Estate,
    /// The pages' address.
    site: String,
    /// Standard output is kept for JSON.
    is_aside: bool,
    pub stages: Vec<Stage>,
}

#[derive(Default, Serialize)]
pub struct Stage {
    name: &'static str,
    /// With `dimout` in front.
    commands: Vec<String>,
    said: Vec<String>,
    pages: Vec<String>,
}

impl<'a> Guide<'a> {
    pub fn new(estate: &'a Estate, site: String, is_aside: bool) -> Self {
        Self { estate, site, is_aside, stages: Vec::new() }
    }

    /// A reader that has gone is no reason to stop.
    pub fn print(&self, line: &str) {
        _ = if self.is_aside { writeln!(std::io::stderr(), "{line}") } else { writeln!(std::io::stdout(), "{line}") };
    }

    pub fn begin(&mut self, name: &'static str) {
        self.stages.push(Stage { name, ..Stage::default() });
        self.print(&format!("\n{}. {name}", self.stages.len()));
    }

    pub fn say(&mut self, words: impl Into<String>) {
        self.note("", words.into(), |stage| &mut stage.said);
    }

    pub fn link(&mut self, path: &str) {
        self.note("→ ", format!("{}{path}", self.site), |stage| &mut stage.pages);
    }

    fn note(&mut self, mark: &str, line: String, list: fn(&mut Stage) -> &mut Vec<String>) {
        self.print(&format!("   {mark}{line}"));
        if let Some(stage) = self.stages.last_mut() {
            list(stage).push(line);
        }
    }

    /// Shows a command and runs it, with further arguments that would only distract.
    pub async fn show(&mut self, command: &str, unshown: &str) -> Result<Value> {
        self.note("$ ", format!("dimout {command}"), |stage| &mut stage.commands);
        self.run(&format!("{command} {unshown}")).await
    }

    /// Its JSON, whether the answer is yes or no.
    pub async fn run(&self, command: &str) -> Result<Value> {
        let mut dimout = tokio::process::Command::new(std::env::current_exe()?);
        dimout.args(["--json", "--data", "data"]).args(shell_words::split(command).map_err(Failure::internal)?);
        // With no variables, so that none can lead it to a real coordinator; in a group that Ctrl-C does not reach.
        dimout.current_dir(&self.estate.folder).env_clear().env("TMPDIR", &self.estate.folder).env("TZ", "UTC");
        let output = dimout.stdin(Stdio::null()).process_group(0).kill_on_drop(true).output().await?;
        let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        if matches!(output.status.code(), Some(0 | 1)) {
            return Ok(reply);
        }
        let why = reply["error"]["message"].as_str().map_or_else(|| output.status.to_string(), Into::into);
        Err(astray(format!("`dimout {command}` failed: {why}")))
    }

    /// Repeats a command until its reply is as wanted.
    pub async fn until(&self, command: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let started = Instant::now();
        loop {
            match self.run(command).await {
                Ok(reply) if holds(&reply) => return Ok(reply),
                last if started.elapsed() > PATIENCE => {
                    return last.and(Err(astray(format!("it waited in vain until {what}"))));
                }
                _ => tokio::time::sleep(Duration::from_millis(200) + started.elapsed() / 20).await,
            }
        }
    }
}

/// The story is never told of anything but what has happened.
pub fn require(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(astray(format!("it expected that {what}"))) }
}

fn astray(why: String) -> Failure {
    Failure::unavailable(format!("the demo cannot go on: {why}"))
        .hint("run it again and change nothing until it ends; TMPDIR must name a folder whose files can be executed")
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

//! The host's own executables as checks of what no sensor can see.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use dimout_model::{Failure, Result};
use dimout_proto::checks::{Answer, Probe};
use dimout_rules::decommission::{CHECK_PREFIX, State};
use tokio::io::AsyncReadExt;

use super::looking::{answer, said};
use super::repeating::Repeating;
use crate::config::Config;
use crate::os::programs::{self, Group};
use crate::sensors::Context;

const LONGEST: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Actions(HashMap<(i64, String), Repeating<Answer>>);

impl Actions {
    pub fn keep_running(&mut self, context: &Context, probes: &[Probe]) {
        let mut before = std::mem::take(&mut self.0);
        for probe in probes.iter().filter(|probe| !probe.action.is_empty()) {
            let key = (probe.id, probe.action.clone());
            let running = before.remove(&key).unwrap_or_else(|| {
                let (probe, began) = (probe.clone(), Instant::now());
                Repeating::start(context, move |context| {
                    let seen = context.block_on(run(&context.config, &probe)).map_err(|failure| failure.message);
                    // Often while somebody is at work on it, and then seldom: it may call a service.
                    (answer(&probe, seen), (began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
                })
            });
            self.0.insert(key, running);
        }
    }

    pub fn answer(&self, probe: &Probe) -> Option<Answer> {
        self.0.get(&(probe.id, probe.action.clone()))?.latest().map(|answer| (*answer).clone())
    }
}

/// Only its first word leaves the host.
async fn run(config: &Config, probe: &Probe) -> Result<Answer> {
    let name = &probe.action;
    // The host's other actions change things, and a check is run with nobody's approval.
    if !name.starts_with(CHECK_PREFIX) {
        return Err(Failure::refused(format!("the name of a check begins with {CHECK_PREFIX}")));
    }
    let mut child = command(&crate::changes::targets::actions::find(config, name)?, probe).spawn()?;
    let group = child.id().map(Group::of).transpose()?;
    let mut printed = Vec::new();
    let ending = async {
        if let Some(mut output) = child.stdout.take() {
            (&mut output).take(100).read_to_end(&mut printed).await?;
            tokio::io::copy(&mut output, &mut tokio::io::sink()).await?;
        }
        child.wait().await
    };
    let Ok(status) = tokio::time::timeout(LONGEST, ending).await else {
        group.iter().for_each(Group::kill);
        return Err(Failure::unavailable(format!("{name} was stopped after a minute")));
    };
    let word = String::from_utf8_lossy(&printed)
        .trim()
        .split(|c: char| !c.is_alphabetic())
        .next()
        .and_then(|word| word.parse().ok());
    match (status?, word) {
        (status, _) if !status.success() => Err(Failure::unavailable(format!("{name} failed ({status})"))),
        (_, Some(state @ (State::Present | State::Disabled | State::Gone))) => {
            Ok(said(state, format!("{name} says so")))
        }
        _ => Err(Failure::invalid(format!("{name} printed none of present, disabled and gone"))),
    }
}

fn command(action: &Path, probe: &Probe) -> tokio::process::Command {
    let mut command = tokio::process::Command::from(programs::command(action));
    Group::prepare(command.as_std_mut());
    command
        .env("DIMOUT_ITEM", if probe.name.is_empty() { &probe.place } else { &probe.name })
        .env("DIMOUT_WHAT", &probe.what);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    command
}

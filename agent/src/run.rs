//! The agent's life: start the sensors, report or print what they find, and stop cleanly.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dimout_model::findings::Findings;
use dimout_model::{Clock, Failure, Result};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::config::Config;
use crate::greeting::Greeter;
use crate::link::Link;
use crate::os::system::told_to_stop;
use crate::outbox::Outbox;
use crate::sensors::{self, Context};
use crate::state::Identity;

pub fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// Called before any thread starts, since each thread has privileges of its own.
fn prepare(config: &Config) -> Result<Runtime> {
    #[cfg(unix)]
    crate::os::kernel::refuse_if_too_old()?;
    if config.allow.is_none() {
        crate::os::privileges::keep_only_those_for_observing()?;
    }
    runtime()
}

pub fn report(config: Config, state: &Path, address: Option<String>, exit_with_stdin: bool) -> Result<()> {
    let identity = Identity::load(state)?;
    let state = dimout_os::plain(fs_err::canonicalize(state)?);
    let lock = crate::state::private_file(&state.join("lock"))?;
    lock.try_lock().map_err(|_| {
        Failure::refused(format!("another agent is running on {}", state.display()))
            .hint("stop it first, or give this one its own folder with --state")
    })?;
    let runtime = prepare(&config)?;
    let _entered = runtime.enter();
    let outbox = Arc::new(Outbox::open(&state, Clock::from_env(), config.limits.for_outbox())?);
    let proxy = config.route()?;
    let context = Context::new(config, identity.host.clone(), Some(state.clone()), outbox.clone());
    let greeter = Greeter::new(identity, state, address, proxy, context.restores.clone());
    let link = Link {
        greeter,
        sent: 0,
        outbox: outbox.clone(),
        clock: context.clock.clone(),
        channel: context.channel.clone(),
        gather: context.gather.clone(),
    };
    let (stdin_open, stdin_closed) = tokio::sync::oneshot::channel::<()>();
    if exit_with_stdin {
        std::thread::spawn(move || {
            _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            drop(stdin_open);
        });
    }
    let mut is_too_large = false;
    let outcome = runtime.block_on(async {
        let told_to_stop = told_to_stop()?;
        let sensors = sensors::start(&context)?;
        tokio::spawn(stay_small());
        let mut link = std::pin::pin!(link.keep());
        let refusal = tokio::select! {
            () = told_to_stop => None,
            _ = stdin_closed => None,
            () = context.shared.load.wants_new_process.notified() => {
                is_too_large = true;
                None
            }
            refusal = &mut link => Some(refusal),
        };
        let mut finish = std::pin::pin!(async {
            sensors.stop().await;
            if context.channel.borrow().is_some() {
                let mut backlog = outbox.backlog.subscribe();
                _ = timeout(Duration::from_secs(3), backlog.wait_for(|bytes| *bytes == 0)).await;
            }
        });
        tokio::select! {
            () = &mut finish => {}
            _ = link, if refusal.is_none() => finish.await,
        }
        refusal.map_or(Ok(()), Err)
    });
    runtime.shutdown_background();
    if is_too_large {
        tracing::warn!("the agent starts anew, to give back its memory");
        _ = outbox.flush();
        return Err(crate::os::usage::start_anew().into());
    }
    outcome.and(outbox.flush())
}

/// The same sensors and the same outbox, emptied onto standard output.
pub fn preview(config: Config, length: Duration, json: bool) -> Result<()> {
    let runtime = prepare(&config)?;
    let _entered = runtime.enter();
    let scratch = tempfile::tempdir()?;
    let outbox = Arc::new(Outbox::open(scratch.path(), Clock::from_env(), config.limits.for_outbox())?);
    let host = dimout_os::host_name();
    let context = Context::new(config, host, None, outbox.clone());
    let mut printer = Printer { json, begun: false };
    let outcome = runtime.block_on(async {
        let told_to_stop = told_to_stop()?;
        let sensors = sensors::start(&context)?;
        let mut watching = std::pin::pin!(async {
            _ = timeout(length, told_to_stop).await;
            sensors.stop().await;
        });
        let mut backlog = outbox.backlog.subscribe();
        let mut done = false;
        loop {
            while let Some(batch) = outbox.after(0) {
                match printer.print(&prost::Message::decode(&*batch.findings).map_err(Failure::internal)?) {
                    Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => return Ok(()),
                    printed => printed?,
                }
                outbox.remove(batch.number);
            }
            if done {
                return outbox.flush().and(Ok(printer.end()?));
            }
            tokio::select! {
                _ = backlog.changed() => {}
                () = &mut watching => done = true,
            }
        }
    });
    runtime.shutdown_background();
    outcome
}

async fn stay_small() {
    tokio::time::sleep(Duration::from_secs(5)).await;
    _ = crate::os::memory::shed_code();
    loop {
        crate::os::memory::shed_freed();
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
}

/// Prints findings as they come: one JSON list of batches, or a line for each finding.
struct Printer {
    json: bool,
    begun: bool,
}

impl Printer {
    fn print(&mut self, findings: &Findings) -> std::io::Result<()> {
        let mut out = std::io::stdout().lock();
        let value = serde_json::to_value(findings)?;
        if self.json {
            let before = if std::mem::replace(&mut self.begun, true) { ',' } else { '[' };
            return writeln!(out, "{before}{value}");
        }
        for (kind, found) in value.as_object().into_iter().flatten() {
            for finding in found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice) {
                if !finding.is_null() {
                    writeln!(out, "{kind:<11} {}", without_blanks(finding))?;
                }
            }
        }
        Ok(())
    }

    fn end(&self) -> std::io::Result<()> {
        if self.json { writeln!(std::io::stdout(), "{}]", if self.begun { "" } else { "[" }) } else { Ok(()) }
    }
}

fn without_blanks(value: &Value) -> Value {
    let is_blank = |value: &Value| value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
    match value {
        Value::Array(items) => items.iter().map(without_blanks).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !is_blank(value))
            .map(|(key, value)| (key, without_blanks(value)))
            .collect(),
        other => other.clone(),
    }
}

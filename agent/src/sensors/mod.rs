//! A sensor is a module with `pub fn run(context: &Context) -> Result<()>`, and a line in `SENSORS`.
//!
//! Each has a thread of its own, so it may block; one that is async wraps its work in
//! [`Context::block_on`]. It returns once the agent is stopping, after sending what it holds and
//! undoing what it changed; the agent waits for that. One that fails or panics is started again.

pub(crate) mod catalog;
mod context;
mod definitions;
#[cfg(unix)]
pub(crate) mod documents;
mod files;
pub(crate) mod host;
mod limits;
mod logs;
#[cfg(unix)]
mod network;
#[cfg(unix)]
pub(crate) mod processes;
mod pulse;
pub mod shared;
#[cfg(windows)]
mod unseen;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

pub use context::Context;
use dimout_model::findings::{Findings, Sight};
use dimout_model::{Failure, Result};
use limits::Rests;
use tokio::sync::mpsc;

type Sensor = fn(&Context) -> Result<()>;

#[rustfmt::skip]
const SENSORS: &[(&str, Sensor)] = &[
    ("changes", crate::changes::run),
    #[cfg(unix)]
    ("refusals", crate::changes::report_refusals),
    ("host", host::run),
    ("pulse", pulse::run),
    ("limits", limits::run),
    ("checks", crate::checks::run),
    ("definitions", definitions::run),
    ("catalog", catalog::run),
    ("logs", logs::run),
    #[cfg(unix)]
    ("processes", processes::run),
    ("files", files::run),
    #[cfg(unix)]
    ("network", network::run),
    #[cfg(windows)]
    ("unseen", unseen::run),
    #[cfg(unix)]
    ("documents", documents::run),
    ("comparisons", crate::comparisons::run),
];

/// The others never rest, however far the agent is over its limits.
const RESTING_FIRST: [&str; 3] = ["logs", "catalog", "documents"];
const RESTING_LAST: [&str; 4] = ["definitions", "processes", "files", "network"];

/// Those that see only the machine, whatever the `root`.
const OF_THE_MACHINE: [&str; 2] = ["processes", "network"];

/// How long the sensors get to finish. One may hang on a dead mount.
const TIME_TO_STOP: Duration = Duration::from_secs(30);

pub(crate) struct Running {
    context: Context,
    /// Nothing is sent: it closes when the last sensor ends.
    ended: mpsc::Receiver<()>,
}

pub(crate) fn start(context: &Context) -> Result<Running> {
    // First, since the coordinator reads all else by the host's zone and flavour.
    context.offer(Findings { host: Some(host::facts(context)), ..Findings::default() })?;
    let (alive, ended) = mpsc::channel(1);
    for &(name, sensor) in SENSORS.iter().filter(|it| context.config.watch_machine || !OF_THE_MACHINE.contains(&it.0)) {
        let (mut context, alive) = (context.clone(), alive.clone());
        context.rests = match name {
            _ if RESTING_FIRST.contains(&name) => Rests::First,
            _ if RESTING_LAST.contains(&name) => Rests::Last,
            _ => Rests::Never,
        };
        std::thread::Builder::new().name(name.into()).stack_size(8 << 20).spawn(move || {
            supervise(name, sensor, &context);
            drop(alive);
        })?;
    }
    Ok(Running { context: context.clone(), ended })
}

impl Running {
    pub async fn stop(mut self) {
        self.context.stop.send_replace(true);
        if tokio::time::timeout(TIME_TO_STOP, self.ended.recv()).await.is_err() {
            tracing::warn!("a sensor did not stop in time");
        }
    }
}

/// What a sensor says of itself. Each lack is what it misses, and what would mend that.
pub(crate) fn sight<const N: usize>(sensor: &str, sees: &str, lacks: [Option<(String, &str)>; N]) -> Sight {
    let (misses, fixes): (Vec<_>, Vec<_>) = lacks.into_iter().flatten().unzip();
    let (sensor, sees) = (sensor.into(), sees.into());
    Sight { sensor, subject: String::new(), sees, misses: misses.join("; "), fix: fixes.join("; ") }
}

fn supervise(name: &str, sensor: Sensor, context: &Context) {
    let mut pause = Duration::from_secs(1);
    loop {
        let outcome = catch_unwind(AssertUnwindSafe(|| sensor(context)));
        let Err(failure) = outcome.unwrap_or_else(|_| Err(Failure::internal("a bug in dimout"))) else { return };
        tracing::warn!("the {name} sensor stopped, and will start again: {failure}");
        let sight = Sight {
            sensor: name.into(),
            misses: format!("it stopped, and was started again: {failure}"),
            fix: failure.hint.unwrap_or_default(),
            ..Sight::default()
        };
        _ = context.offer(Findings { sights: vec![sight], ..Findings::default() });
        if !context.sleep(pause) {
            return;
        }
        pause = (pause * 2).min(Duration::from_secs(300));
    }
}

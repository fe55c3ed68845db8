//! Keeps the agent within its `[limits]` of processor time and memory, by having sensors rest.
//!
//! A sensor at rest loses nothing until the kernel's queue for it overflows, which it records as a gap.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::clock::SECOND;
use dimout_model::findings::{DatasetKind, Findings, Gap, Scope};
use dimout_model::{Millis, Result};
use tokio::sync::Notify;

use super::Context;
use crate::os::{memory, usage};

const SENSOR: &str = "limits";
/// The processor time that goes unused in this many seconds is saved up for a rush.
const SAVED_FOR: f64 = 60.0;
/// If resting has not freed the memory by then, only a fresh process will.
const LONGEST_OVER_MEMORY: Millis = 20 * SECOND;
/// For this long after a rest, a loss is put down to it; and for this long `doctor` tells of it.
const BLAMED_FOR: Duration = Duration::from_secs(10);
const TOLD_FOR: Duration = Duration::from_secs(24 * 3600);

const OVER_CPU: &str = "the agent was over its limit of processor time";
const OVER_MEMORY: &str = "the agent was over its limit of memory";

/// When a sensor rests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rests {
    /// Its source waits on disk.
    First = 1,
    /// Its source is a queue in the kernel.
    Last,
    /// It undoes changes, or costs next to nothing.
    Never,
}

#[derive(Default)]
pub struct Load {
    /// Sensors up to this rank rest.
    resting: AtomicU8,
    /// When all of them last had to, and why.
    shed: Mutex<Option<(Instant, &'static str)>>,
    pub wants_new_process: Notify,
}

impl Load {
    pub fn holds_back(&self, sensor: Rests) -> bool {
        sensor as u8 <= self.resting.load(Ordering::Relaxed)
    }

    /// Why the live sensors have just had to rest, if they have.
    #[cfg_attr(windows, expect(dead_code, reason = "no sensor there has a queue that overflows"))]
    pub fn shed_lately(&self) -> Option<&'static str> {
        self.shed_within(BLAMED_FOR)
    }

    fn shed_within(&self, span: Duration) -> Option<&'static str> {
        let shed = *self.shed.lock().unwrap_or_else(PoisonError::into_inner);
        shed.filter(|(at, _)| at.elapsed() < span).map(|(_, why)| why)
    }
}

/// The seconds of processor time that may still be spent.
struct Savings {
    cores: f64,
    seconds: f64,
}

impl Savings {
    fn full(cores: f64) -> Self {
        Self { cores, seconds: cores * SAVED_FOR }
    }

    fn settle(&mut self, passed: Duration, spent: Duration) {
        let most = self.cores * SAVED_FOR;
        self.seconds = (self.seconds + self.cores * passed.as_secs_f64() - spent.as_secs_f64()).clamp(-most, most);
    }

    /// Half is kept for the sensors that cannot wait.
    fn resting(&self) -> Option<Rests> {
        match self.seconds / (self.cores * SAVED_FOR) {
            ..0.0 => Some(Rests::Last),
            ..0.5 => Some(Rests::First),
            _ => None,
        }
    }

    fn are_ample(&self) -> bool {
        self.seconds > self.cores * SAVED_FOR / 2.0 + 1.0
    }
}

pub fn run(context: &Context) -> Result<()> {
    let outcome = keep_within(context);
    context.shared.load.resting.store(0, Ordering::Relaxed);
    outcome
}

fn keep_within(context: &Context) -> Result<()> {
    let (limits, load) = (context.config.limits, &context.shared.load);
    let (mut savings, mut before) = (Savings::full(limits.cpu), (Instant::now(), usage::processor_time()?));
    let (mut over_memory_since, mut said) = (None, None);
    loop {
        let now = (Instant::now(), usage::processor_time()?);
        savings.settle(now.0 - before.0, now.1.saturating_sub(before.1));
        before = now;
        let is_over_memory = is_over(limits.memory)?;
        let resting = if is_over_memory { Some(Rests::Last) } else { savings.resting() };
        load.resting.store(resting.map_or(0, |rank| rank as u8), Ordering::Relaxed);
        if resting == Some(Rests::Last) {
            let why = if is_over_memory { OVER_MEMORY } else { OVER_CPU };
            *load.shed.lock().unwrap_or_else(PoisonError::into_inner) = Some((now.0, why));
        }

        let shed = load.shed_within(TOLD_FOR);
        if said.replace(shed) != Some(shed) {
            shed.inspect(|why| tracing::warn!("{why}, so its sensors rest; what they miss is recorded as a gap"));
            let lack = shed.map(|why| (format!("what came while {why}"), "raise that under [limits] in agent.toml"));
            let sight = super::sight(SENSOR, "the agent's own use of processor and memory", [lack]);
            context.offer(Findings { sights: vec![sight], ..Findings::default() })?;
        }
        over_memory_since = is_over_memory.then(|| over_memory_since.unwrap_or(context.clock.now()));
        if let Some(since) = over_memory_since.take_if(|since| context.clock.now() - *since > LONGEST_OVER_MEMORY) {
            context.offer(gaps(since, context.clock.now()))?;
            load.wants_new_process.notify_one();
        }
        if !context.sleep(Duration::from_millis(if savings.are_ample() { 1000 } else { 100 })) {
            return Ok(());
        }
    }
}

fn is_over(most: u64) -> Result<bool> {
    if usage::own_memory()? <= most {
        return Ok(false);
    }
    memory::shed_freed();
    Ok(usage::own_memory()? > most)
}

/// Without these, an agent that starts anew again and again would pass for one that is only restarted.
fn gaps(from: Millis, to: Millis) -> Findings {
    let gap = |kind: DatasetKind| {
        let scope = Some(Scope { kind: kind.into(), ..Scope::default() });
        Gap { sensor: SENSOR.into(), scope, from, to, reason: OVER_MEMORY.into() }
    };
    Findings { gaps: [DatasetKind::File, DatasetKind::Endpoint].map(gap).into(), ..Findings::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sensor_that_would_take_a_whole_core_gets_its_share_and_one_rush() {
        let tick = Duration::from_millis(100);
        for (rank, rush) in [(Rests::First, 7.5), (Rests::Last, 15.0)] {
            let (mut savings, mut spent) = (Savings::full(0.25), Duration::ZERO);
            savings.settle(Duration::from_secs(86_400), Duration::ZERO);
            for _ in 0..6000 {
                let is_resting = savings.resting().is_some_and(|resting| rank as u8 <= resting as u8);
                let work = if is_resting { Duration::ZERO } else { tick };
                savings.settle(tick, work);
                spent += work;
            }
            assert!((spent.as_secs_f64() - (600.0 * 0.25 + rush)).abs() < 0.2, "{rank:?}: {spent:?}");
        }
    }
}

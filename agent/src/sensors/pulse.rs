//! A sign of life from an agent that has nothing to report, whose host would otherwise count as away.

use std::time::Duration;

use dimout_model::Result;
use dimout_model::clock::MINUTE;
use dimout_model::findings::Findings;

use super::{Context, host};

pub fn run(context: &Context) -> Result<()> {
    let (mut backlog, mut looked) = (context.outbox.backlog.subscribe(), context.clock.now());
    let mut busy = looked;
    while context.sleep(Duration::from_secs(2)) {
        // While findings wait, the coordinator will hear of this host as soon as it can.
        if backlog.has_changed().unwrap_or(false) | (*backlog.borrow_and_update() > 0) {
            busy = looked;
        }
        looked = context.clock.now();
        if !(0..MINUTE).contains(&(looked - busy)) {
            context.send(Findings { host: Some(host::facts(context)), ..Findings::default() })?;
            busy = looked;
        }
    }
    Ok(())
}

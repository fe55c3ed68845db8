//! A timer or a job of `at` paused for a window, by the means that a runbook's step has.

use std::path::Path;

use dimout_model::{Failure, Result};
use dimout_proto::changes::Job;
use dimout_survey::{Present, Root};

use super::{Change, Plan, Reversible, Scene};
use crate::config::Config;
use crate::steps::schedulers::{self, BROWNOUT, Switch};

pub fn plan(config: &Config, Job { key, origin }: &Job) -> Result<Plan> {
    let present = Present::find(&Root::open(&config.root)?, origin, key).filter(|it| it.job.definition.enabled);
    let present = present.ok_or_else(|| {
        Failure::refused(format!("{origin} has changed since it was read")).hint("try again in a minute")
    })?;
    let mut switch = schedulers::switch(config, &present, false)?;
    switch.settle(Some(BROWNOUT.to_owned()))?;
    let (steps, undo) =
        (vec![format!("pause {} in {}", switch.job, present.job.definition.scheduler)], vec![switch.by_hand()]);
    let touches = vec![config.local(Path::new(origin)).display().to_string()];
    Ok(Plan::new("pause", Change::Switch(switch), touches, steps, undo).limits([
        "A run that has begun goes on. A job of at, or a timer with Persistent=true, makes up for a missed run when it resumes.",
        "Nobody is refused: its consumers read an old output, which only they can notice.",
        "Configuration management may enable it again before the window ends.",
    ]))
}

impl Reversible for Switch {
    fn check(&self, _: &mut Scene) -> Result<()> {
        match self.clone().settle(Some(BROWNOUT.to_owned()))? {
            true => Ok(()),
            false => Err(Failure::refused(format!("{} has been paused since the plan", self.job))),
        }
    }

    fn apply(&self, _: &mut Scene) -> Result<()> {
        Switch::apply(self)
    }

    fn undo(&self, _: &mut Scene) -> Result<()> {
        Switch::undo(self)
    }
}

//! A job paused for a window, by the means that a runbook's step has.

use std::path::Path;

use dimout_model::{Failure, Result};
use dimout_proto::changes::Job;
use dimout_survey::{Present, Root};

use super::{Change, Plan, Reversible, Scene};
use crate::changes::allow;
use crate::config::Config;
use crate::sensors::Context;
use crate::steps::schedulers::{self, BROWNOUT, Switch};

pub fn plan(context: &Context, Job { key, origin }: &Job) -> Result<Plan> {
    let config = &context.config;
    let surveyed = context.shared.surveyed.borrow().clone().unwrap_or_default();
    let job = surveyed.definitions.iter().find(|job| job.key == *key);
    let job =
        job.ok_or_else(|| Failure::not_found("the host's agent knows no such job").hint("try again in a minute"))?;
    allow::require("pause", &allow::of(config)?.pause, &job.name)?;
    if !job.enabled {
        return Err(Failure::refused(format!("{} is not enabled", job.name)));
    }
    match &*job.scheduler {
        "systemd" | "at" | "windows-tasks" => of_scheduler(config, key, origin),
        #[cfg(unix)]
        "cron" if job.line > 0 => super::crontab::plan(config, job, origin),
        _ => Err(Failure::refused(format!("{} is not a line in a crontab, an enabled timer or a job of at", job.name))
            .hint("pause it with a pair of the host's own actions: --begin and --undo")),
    }
}

fn of_scheduler(config: &Config, key: &str, origin: &str) -> Result<Plan> {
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
        schedulers::MISSED_RUNS,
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

//! Runbooks, their rehearsals, and real rollbacks.

mod readers;
mod record;
mod runbook;
mod standing;

pub use standing::{Pass, Standing, standing, summaries};

use dimout_model::{Failure, Millis, duration};

use crate::settings::Setting;

pub(crate) const SETTINGS: &[Setting] = &[PASS_LASTS, COPIES_COUNT];

const PASS_LASTS: Setting = Setting {
    name: "pass_lasts",
    default: "30d",
    help: "How long a passed rehearsal counts",
    check: |text| duration::parse(text).map(drop),
};

const COPIES_COUNT: Setting = Setting {
    name: "copies_count",
    default: "no",
    help: "Whether a rehearsal on a copy counts as one: yes or no",
    check: |text| match text {
        "yes" | "no" => Ok(()),
        _ => Err(Failure::invalid(format!("\"{text}\" is neither yes nor no"))),
    },
};

fn seconds(length: Millis) -> f64 {
    length as f64 / 1000.0
}

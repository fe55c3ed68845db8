//! Runbooks, their rehearsals, and real rollbacks. `runbook` reads one and `checks` finds what it lacks;
//! `starting` and `scheduling` make a run of it, `engine` carries that out, and `standing` says what it proves.

mod announce;
mod checks;
mod draft;
mod engine;
pub(crate) mod pages;
pub(crate) mod readers;
mod record;
mod runbook;
mod scheduling;
mod showing;
mod standing;
mod starting;
mod ticking;
mod work;

pub use checks::daily::{A_MOMENT, refresh};
pub use draft::draft;
pub use showing::{check, list, list_runbooks, open, runs_in, show};
pub use standing::{Pass, Standing, standing, summaries};
pub use starting::{roll_back, start};
pub use ticking::{abort, approve, tick};

use std::time::Duration;

use dimout_model::{Failure, Millis, duration};
use dimout_proto::rehearsal::*;

use crate::App;
use crate::settings::Setting;

crate::grpc::service!(rehearsals_server::Rehearsals, rehearsals_server::RehearsalsServer {
    draft(DraftRequest) -> Drafted = draft,
    check(CheckRequest) -> Runbooks = check,
    list_runbooks(ListRequest) -> Runbooks = list_runbooks,
    start(StartRequest) -> Rehearsal = start,
    roll_back(RollBackRequest) -> Rehearsal = roll_back,
    show(ShowRequest) -> Rehearsal = show,
    list(ListRequest) -> RehearsalList = list,
    approve(ApproveRequest) -> Rehearsal = approve,
    tick(TickRequest) -> Rehearsal = tick,
    abort(AbortRequest) -> Rehearsal = abort,
});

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

pub(crate) fn start_tasks(app: &App) {
    tokio::spawn(engine::run(app.clone()));
    app.keep_running("scheduled rehearsals", Duration::from_secs(1), |app| async move {
        scheduling::advance_all(&app).await
    });
    app.keep_running(
        "checking runbooks",
        Duration::from_secs(2),
        |app| async move { checks::daily::check_all(&app).await },
    );
}

fn seconds(length: Millis) -> f64 {
    length as f64 / 1000.0
}

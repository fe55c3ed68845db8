//! Brownouts. `draft` works out a window and what stands in its way, `operations` are what people
//! do with one, `progress` moves it along, and `outcome` says what it found.

mod announce;
mod dependents;
mod draft;
mod ladder;
mod operations;
mod outcome;
pub(crate) mod pages;
mod progress;
mod record;
pub mod replies;
mod subject;

pub(crate) use draft::clashes;
pub use ladder::plan;
pub use operations::{abort, announced, approve, list, show, start};
pub(crate) use record::{open_windows, windows_in, windows_named};

use std::time::Duration;

use dimout_proto::brownout::*;

use crate::App;
use crate::settings::Setting;
use crate::store::{Db, Id};

crate::grpc::service!(brownouts_server::Brownouts, brownouts_server::BrownoutsServer {
    start(StartRequest) -> Window = start,
    show(ShowRequest) -> Window = show,
    list(ListRequest) -> Windows = list,
    plan(PlanRequest) -> Ladder = plan,
    approve(ApproveRequest) -> Window = approve,
    announced(AnnouncedRequest) -> Window = announced,
    abort(AbortRequest) -> Windows = abort,
    settle(SettleRequest) -> Window = replies::settle,
});

pub(crate) const SETTINGS: &[Setting] = &[REMINDER];

pub(crate) const REMINDER: Setting = Setting {
    name: "reminder",
    default: "1d",
    help: "How long before a scheduled brownout or rehearsal people are reminded of it; plans leave that much notice",
    check: |text| dimout_model::duration::parse(text).map(drop),
};

/// Ends a window for whoever had it started. Wake the app after the commit.
pub async fn call_off(app: &App, db: &mut Db, id: Id, why: &str) -> dimout_model::Result<()> {
    let mut record = record::Record::find(db, &id.to_string()).await?;
    if record.called_off.is_some() {
        return Ok(());
    }
    progress::call_off(app, db, &mut record, why.into()).await?;
    record.save(db).await
}

pub(crate) fn start_tasks(app: &App) {
    app.keep_running("brownouts", Duration::from_millis(250), |app| async move { progress::advance_all(&app).await });
    crate::notices::start_tasks(app);
}

/// One brownout, with all that it found.
pub(crate) async fn load(
    app: &crate::App,
    db: &mut crate::store::Db,
    id: crate::store::Id,
) -> dimout_model::Result<Window> {
    let record = record::Record::all(db, &format!("id = {}", id.0)).await?.pop();
    outcome::window(
        app,
        db,
        &record.ok_or_else(|| dimout_model::Failure::not_found(format!("there is no brownout {id}")))?,
    )
    .await
}

/// The state of each that is not over.
pub(crate) async fn open_states(db: &mut crate::store::Db) -> dimout_model::Result<Vec<String>> {
    Ok(record::Record::all(db, "is_open = 1").await?.into_iter().map(|record| record.window.state).collect())
}

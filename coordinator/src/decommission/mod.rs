//! Decommissioning. A job that is cut over, or is to be deleted, has one of the `checklists`. A `review`
//! lists its items (`gather`) and keeps the `standby` clock. Agents look for them (`checkers`), and a
//! `batch` settles each item's state from the `evidence`.

mod adding;
mod audit;
mod batch;
mod burn_down;
mod changing;
pub(crate) mod checkers;
mod checklists;
mod evidence;
mod gather;
mod item;
mod leftovers;
mod offer;
pub(crate) mod pages;
mod quarantine;
mod removal;
mod retiring;
mod review;
mod sharing;
mod showing;
mod standby;
mod telling;

pub use adding::add;
pub use audit::{audit, counts, export};
pub use burn_down::burn;
pub use changing::change;
pub use checkers::{inspect, probes, report, sought};
pub(crate) use checklists::follow;
pub use leftovers::leftovers;
pub use quarantine::quarantine;
pub use retiring::{retire, show_retirement};
pub use review::{catch_up, review};
pub use showing::{histories, show, show_item};
pub use standby::end_standby;

use dimout_model::{Failure, Millis, Result};
use dimout_proto::checks::Probes;
use dimout_proto::decommission::*;
use jiff::civil::Date;

use crate::App;
use crate::settings::Setting;

crate::grpc::service!(decommission_server::Decommission, decommission_server::DecommissionServer {
    show(ShowRequest) -> Checklist = show,
    show_item(ShowRequest) -> History = show_item,
    add(AddRequest) -> Items = add,
    change(ChangeRequest) -> Items = change,
    end_standby(EndStandbyRequest) -> Checklist = end_standby,
    quarantine(QuarantineRequest) -> Checklist = quarantine,
    retire(RetireRequest) -> Retirement = retire,
    show_retirement(ShowRequest) -> Retirement = show_retirement,
    audit(AuditRequest) -> AuditReport = audit,
    burn(BurnRequest) -> BurnDown = burn,
    leftovers(LeftoversRequest) -> LeftoverList = leftovers,
    export(AuditRequest) -> Csv = export,
    sought(ShowRequest) -> Probes = sought,
    inspect(Inspection) -> Items = inspect,
});

pub(crate) const SETTINGS: &[Setting] = &[WITHIN];

const WITHIN: Setting = Setting {
    name: "decommission_within",
    default: "90d",
    help: "The time allowed for removing what has no date from a cutover, such as a job that is to be deleted",
    check: |text| dimout_model::duration::parse(text).map(drop),
};

/// Who takes the steps that rest on evidence.
const DIMOUT: &str = "dimout";
const LONGEST_TEXT: usize = 2000;

pub(crate) fn start_tasks(app: &App) {
    review::keep_reviewing(app);
    checkers::keep_listening(app);
}

/// A date as people write it. None if none is given.
fn date(typed: &str) -> Result<Option<Date>> {
    let parsed = crate::known(typed.trim().to_owned()).map(|text| dimout_readers::dates::parse(&text, None));
    let wrong = |error| Failure::invalid(format!("\"{typed}\" {error}")).hint("write it like 2027-06-30");
    Ok(parsed.transpose().map_err(wrong)?.map(|moment| moment.civil.date()))
}

/// What a person says, which must be something. `needs` names it, and the way to give it.
fn statement(by: &str, at: Millis, text: &str, needs: &str) -> Result<Statement> {
    match text.trim() {
        "" => Err(Failure::invalid(format!("this needs {needs}"))),
        text if text.len() > LONGEST_TEXT => Err(Failure::invalid(format!("give at most {LONGEST_TEXT} bytes"))
            .hint("refer to a ticket or a document for the rest")),
        text => Ok(Statement { by: by.into(), at: Some(at.into()), text: text.into() }),
    }
}

fn said_at(statement: &Statement) -> Millis {
    statement.at.unwrap_or_default().millis
}

/// The caution on a command that is offered before its time.
pub const WAIT_FOR_STANDBY: &str = "wait until the standby is over";

//! The migration plan: order, dispositions, waves, cost, and the life of each job.
//!
//! Later capabilities build on [`lifecycle`]: `select` turns "a job or a wave" into jobs, `load`
//! says where each stands, and `move_to` takes one a stage on, or back, in the caller's transaction.

pub mod lifecycle;
pub(crate) mod pages;
pub mod sheet;

mod bridges;
mod cost;
mod estate;
mod flows;
mod headline;
mod order;
mod proposals;
mod timetable;
mod waves;

pub use cost::{cost, overlap_reply};
pub use headline::headline;
pub use order::{order, order_of_sheet};
pub use proposals::proposals;
pub use timetable::timetable;
pub use waves::{adopt_waves, provide, waves};

use dimout_model::{Failure, Result};
use dimout_proto::plan::*;
use dimout_rules::scores::Weights;

use crate::settings::Setting;

crate::grpc::service!(plan_server::Plan, plan_server::PlanServer {
    order(OrderRequest) -> Ranking = order,
    proposals(ProposalsRequest) -> ProposalList = proposals,
    waves(WavesRequest) -> WavePlan = waves,
    adopt_waves(AdoptWavesRequest) -> WavePlan = adopt_waves,
    provide(ProvideRequest) -> WavePlan = provide,
    timetable(TimetableRequest) -> Times = timetable,
    cost(CostRequest) -> Costs = cost,
    headline(HeadlineRequest) -> Figures = headline,
    export_sheet(ExportRequest) -> SheetFile = sheet::export,
    import_sheet(ImportRequest) -> Imported = sheet::import,
    add_job(AddJobRequest) -> Imported = sheet::add_job,
    remove_job(RemoveJobRequest) -> JobName = sheet::remove_job,
});

pub(crate) const SETTINGS: &[Setting] = &[WEIGHTS];

const WEIGHTS: Setting = Setting {
    name: "weights",
    default: "",
    help: "Weights of the plan's scores that differ from the method's, such as critical=10, gui=0",
    check: |text| Weights::of_the_method().with(text).map(drop),
};

const FAULTS_SHOWN: usize = 20;

/// All of them as one, with the first hint.
pub(crate) fn refuse_any(faults: Vec<Failure>) -> Result<()> {
    let Some(first) = faults.first() else { return Ok(()) };
    let mut lines: Vec<_> = faults.iter().take(FAULTS_SHOWN).map(ToString::to_string).collect();
    lines.extend((faults.len() > lines.len()).then(|| format!("and {} more", faults.len() - lines.len())));
    Err(Failure { message: lines.join("\n"), ..first.clone() })
}

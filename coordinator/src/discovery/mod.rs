//! What follows from the inventory: what can go, what would break, and who was forgotten.

mod consumers;
mod forgotten;
mod gaps;
mod impact;
pub(crate) mod pages;
mod rulings;
mod unused;

pub use consumers::{consumers, newcomers};
pub use forgotten::{forgotten, name_addresses};
pub use gaps::accept_gaps;
pub use impact::impact;
pub use rulings::rule;
pub use unused::unused;

use dimout_model::{Failure, Result};
use dimout_proto::discovery::*;
use dimout_proto::inventory::Alert;

use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::jobs::{self, runs};
use crate::inventory::links::{Links, drops};
use crate::paging::cut;
use crate::settings::Setting;
use crate::store::Pick;

crate::grpc::service!(discovery_server::Discovery, discovery_server::DiscoveryServer {
    unused(UnusedRequest) -> UnusedReport = unused,
    accept_gaps(AcceptGapsRequest) -> AcceptedGaps = accept_gaps,
    impact(ImpactRequest) -> ImpactReport = impact,
    alerts(AlertsRequest) -> AlertList = alerts,
    consumers(ConsumersRequest) -> ConsumerList = consumers,
    rule(RuleRequest) -> ConsumerList = rule,
    forgotten(ForgottenRequest) -> ForgottenHosts = forgotten,
    name_addresses(NameAddressesRequest) -> NamedAddresses = name_addresses,
});

pub(crate) const SETTINGS: &[Setting] = &[forgotten::REVERSE_DNS];

pub async fn alerts(app: &App, caller: &Caller, AlertsRequest { page }: AlertsRequest) -> Result<AlertList> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("alerts", page, all_alerts).await?;
    Ok(AlertList { alerts: cut(&all, page).to_vec(), extent: all.extent(all.len(), page) })
}

async fn all_alerts(app: App) -> Result<Vec<Alert>> {
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let mut jobs = jobs::load(db, &Pick::All).await?;
    jobs.retain(|job| !job.housekeeping && !job.gone);
    let (runs, producers) = (runs::load(db, &Pick::All, now).await?, runs::producers(&jobs));
    let producers_of = |dataset| producers.get(&dataset).map_or(&[][..], Vec::as_slice);
    let of_job = |job| [runs.alerts(job, now), runs.clock_order(job, producers_of, now)].concat();
    let mut alerts: Vec<_> = jobs.iter().flat_map(of_job).collect();
    drops::alert(&drops::among(jobs.iter()), &Links::among(jobs.iter()), &mut alerts);
    alerts.sort_by_key(|alert| std::cmp::Reverse(alert.at));
    Ok(alerts)
}

/// These decisions can turn a verdict to `unused`, so each says why.
fn required(reason: &str) -> Result<&str> {
    Some(reason.trim())
        .filter(|reason| !reason.is_empty())
        .ok_or_else(|| Failure::invalid("this needs a reason").hint("give --reason; it goes into the audit trail"))
}

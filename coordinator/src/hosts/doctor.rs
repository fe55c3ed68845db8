//! For each host, what can and cannot be seen, and the setting that would close each gap.

use dimout_model::{Result, duration};
use dimout_proto::hosts::*;
use foldhash::HashMap;

use super::fleet::{self, Fitting};
use crate::access::{Caller, Role};
use crate::inventory::{self, Sort};
use crate::store::{Db, Id, Pick, sql};
use crate::{App, known, paging};

pub async fn doctor(app: &App, caller: &Caller, request: DoctorRequest) -> Result<Diagnosis> {
    caller.operator(Role::Viewer)?;
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let condition = match request.host.as_str() {
        "" => Pick::All.on("id"),
        name => Pick::one(inventory::find(db, name, &[Sort::Host]).await?.id).on("id"),
    };
    let with_gaps = fleet::with_gaps(now)?;
    let any_gap = format!("SELECT id FROM hosts WHERE name <> '' AND {condition} AND ({with_gaps}) LIMIT 1");
    let has_gaps = !sql!(any_gap).column::<Id>(db).await?.is_empty();
    let order = format!("{} DESC", fleet::flag(&with_gaps));
    let (hosts, total) = Fitting { condition, text: "", order }.page(db, request.page, now).await?;
    let extent = paging::extent(total, request.page);
    Ok(Diagnosis { healthy: !has_gaps && total > 0, hosts: diagnose(db, hosts).await?, extent })
}

pub(super) async fn diagnose(db: &mut Db, hosts: Vec<Host>) -> Result<Vec<HostDiagnosis>> {
    let pick = hosts.iter().map(|host| host.id.parse()).collect::<Result<Pick>>()?;
    let mut sights = HashMap::<String, Vec<Sight>>::default();
    let query = format!(
        "SELECT host_id, sensor, subject, sees, misses, fix FROM sights WHERE {} ORDER BY sensor, subject",
        pick.on("host_id")
    );
    for (host, sensor, subject, sees, misses, fix) in sql!(query).all::<(Id, _, _, _, _, _)>(db).await? {
        let sight =
            Sight { sensor, subject: known(subject), sees: known(sees), misses: known(misses), fix: known(fix) };
        sights.entry(host.to_string()).or_default().push(sight);
    }

    let diagnose = |host: Host| {
        let sights = of_the_agent(&host).into_iter().chain(sights.remove(&host.id).unwrap_or_default()).collect();
        HostDiagnosis { host: Some(host), sights }
    };
    Ok(hosts.into_iter().map(diagnose).collect())
}

/// What no sensor can say of itself.
fn of_the_agent(host: &Host) -> Option<Sight> {
    let join = "run `dimout hosts invite` here, then `dimout-agent join TOKEN` and `dimout-agent run` there";
    let since = host.last_seen.map_or_else(|| "it joined".to_owned(), |time| time.to_string());
    let readmit = format!("run `dimout hosts readmit {}`", host.name);
    let (sees, misses, fix) = match host.state.as_str() {
        _ if let Some(address) = &host.copy => (
            None,
            Some(format!("proof of silence, while a clone at {address} reports under the same name")),
            "on the clone, stop the agent or join it under a name of its own",
        ),
        _ if host.certificate_expired => {
            (None, Some(format!("everything since {since}: its certificate has expired")), &*readmit)
        }
        "away" => {
            (None, Some(format!("everything since {since}")), "start `dimout-agent run`, and check its route here")
        }
        "revoked" => (None, Some(format!("everything since {since}: it is revoked")), join),
        "no-agent" => (Some("what was imported".to_owned()), Some("everything else".to_owned()), join),
        _ if host.clock_error_seconds != 0 => {
            let error = duration::words(host.clock_error_seconds.abs() * 1000);
            (Some(format!("times corrected for a clock that is {error} off")), None, "set the host's clock")
        }
        _ => return None,
    };
    Some(Sight { sensor: "agent".into(), subject: None, sees, misses, fix: Some(fix.into()) })
}

//! `dimout import`: findings from files that an operator has read.

use dimout_model::findings::Findings;
use dimout_model::{Failure, Result};
use dimout_proto::imports::{AddRequest, Added, imports_server};
use prost::Message;

use super::{Origin, bundles, counted};
use crate::access::{Caller, Role};
use crate::hosts::{self, Directory};
use crate::store::{Db, Id, sql};
use crate::trail::Decision;
use crate::{App, grpc};

grpc::service!(imports_server::Imports, imports_server::ImportsServer {
    add(AddRequest) -> Added = add,
});

pub async fn add(app: &App, caller: &Caller, request: AddRequest) -> Result<Added> {
    let who = caller.operator(Role::Operator)?;
    let mut findings = Findings::decode(&request.findings[..])
        .map_err(|error| Failure::invalid(format!("the findings cannot be read: {error}")))?;
    // A file shows use, but cannot prove that nothing was left out of it. With no coverage to take
    // from, its gaps could only spoil what an agent has proved.
    findings.coverage.clear();
    if findings.span.is_some() {
        findings.gaps.clear();
    }
    let mut db = app.store.write().await?;
    let name = host(&mut db, &request, &findings).await?;
    let host = hosts::ensure(&mut db, &name).await?;

    if let Some(disk) = &request.disk {
        bundles::take_in(&mut db, host, disk, &mut findings).await?;
    }

    let count = |findings: &Findings| findings.sources.iter().fold(0_u64, |sum, it| sum.saturating_add(it.statements));
    let (brought, is_log) = (count(&findings), findings.span.is_some());
    counted::leave_out_known(&mut db, host, &mut findings).await?;
    let statements = count(&findings);
    let origin = Origin { host, received: app.clock.now(), clock_error: 0, keep_history: true };
    super::store(&mut db, &origin, findings).await?;
    if statements > 0 || !is_log {
        let detail = if is_log { format!("{statements} statements from {}", request.path) } else { request.path };
        Decision::new(who, "import").on(host, &name).detail(detail).record(app, &mut db).await?;
    }
    db.commit().await?;
    app.wake();
    Ok(Added { host: name, statements, known: brought.saturating_sub(statements) })
}

/// The host that was named; or the one known to have this log; or the machine that it was read on,
/// unless that is no host and there is only one.
async fn host(db: &mut Db, request: &AddRequest, findings: &Findings) -> Result<String> {
    let directory = Directory::load(db).await?;
    let known = |name: &str| directory.resolve(Id::NONE, name).and_then(|host| directory.name(host));
    if !request.host.is_empty() {
        return Ok(known(&request.host).unwrap_or_else(|| request.host.clone()));
    }
    if let Some(span) = &findings.span
        && let Some(name) = counted::host_of(db, span).await?
    {
        return Ok(name);
    }
    let only = |mut names: Vec<String>| names.pop().filter(|_| names.is_empty());
    let by_path =
        sql!("SELECT h.name FROM sources s JOIN hosts h ON h.id = s.host_id WHERE s.path = $1", &request.path);
    let by_path = only(by_path.column(db).await?);
    let joined = only(sql!("SELECT name FROM hosts WHERE joined IS NOT NULL LIMIT 2").column(db).await?);
    let name = known(&request.read_on).or(by_path).or(joined).unwrap_or_else(|| request.read_on.clone());
    Some(name).filter(|name| !name.is_empty()).ok_or_else(|| Failure::invalid("no host was named").hint("add --host"))
}

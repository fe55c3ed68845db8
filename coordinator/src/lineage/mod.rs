//! Runs and dependencies of jobs that no agent sees. Both ways in end as ordinary findings.

mod event;
pub(crate) mod http;
mod parents;
mod runs;
mod senders;

pub use parents::with_tasks;
pub use senders::{add_sender, list_senders, remove_sender};

use dimout_model::findings::{Definition, Definitions, Findings, Run};
use dimout_model::{Code, Result};
use dimout_proto::lineage::*;
use prost::Message;

use crate::App;
use crate::access::{Caller, Role};
use crate::hosts::{self, Directory};
use crate::ingest::{self, Origin};
use crate::inventory::{Sort, find};
use crate::plan::lifecycle::checked_name;
use crate::store::{Db, Id, sql};

crate::grpc::service!(lineage_server::Lineage, lineage_server::LineageServer {
    add_sender(SenderRequest) -> Sender = add_sender,
    remove_sender(SenderRequest) -> Senders = remove_sender,
    list_senders(ListRequest) -> Senders = list_senders,
    report_run(RunReport) -> Reported = report_run,
});

const SENSOR: &str = "openlineage";
const RUN: &str = "dimout run";

/// A name that the inventory does not have becomes a job of the reporting host.
pub async fn report_run(app: &App, caller: &Caller, report: RunReport) -> Result<Reported> {
    caller.operator(Role::Operator)?;
    let name = checked_name(&report.job, "a job")?;
    let mut db = app.store.write().await?;
    let mut findings = Findings::default();
    let (host, job) = match defined_as(&mut db, name).await? {
        Some(known) => known,
        None => {
            let directory = Directory::load(&mut db).await?;
            let host = match directory.resolve(Id::NONE, checked_name(&report.host, "a host")?).and_then(Id::some) {
                Some(host) => host,
                None => hosts::ensure(&mut db, &report.host).await?,
            };
            let key = format!("{RUN}:{name}");
            findings.definitions.push(alone(definition(&key, name, RUN)));
            (host, key)
        }
    };
    let RunReport { started, ended, exit_status, .. } = report;
    findings.runs.push(Run { sensor: RUN.into(), job, started, ended, exit_status, outputs: Vec::new() });
    store(app, &mut db, host, findings).await?;
    db.commit().await?;
    app.wake();
    Ok(Reported {})
}

/// The host and key of the job of just this name: `airflow/revenue` is not the old `revenue`.
async fn defined_as(db: &mut Db, name: &str) -> Result<Option<(Id, String)>> {
    let job = match find(db, name, &[Sort::Job]).await {
        Ok(job) if job.id.to_string() == name || name.rsplit(':').next() == Some(&job.name) || name == job.name => job,
        Err(failure) if failure.code != Code::NotFound => return Err(failure),
        _ => return Ok(None),
    };
    let stored = sql!("SELECT host_id, definition FROM definitions WHERE job_id = $1", job.id);
    let stored = stored.optional::<(Id, Vec<u8>)>(db).await?;
    Ok(stored.and_then(|(host, bytes)| Some((host, Definition::decode(&bytes[..]).ok()?.key))))
}

fn definition(key: &str, name: &str, scheduler: &str) -> Definition {
    let [key, name, kind, scheduler] = [key, name, "cron", scheduler].map(String::from);
    Definition { key, name, kind, scheduler, enabled: true, ..Definition::default() }
}

/// Each job is an origin of its own, so that none replaces another.
fn alone(definition: Definition) -> Definitions {
    Definitions { origin: definition.key.clone(), definitions: vec![definition] }
}

async fn store(app: &App, db: &mut Db, host: Id, findings: Findings) -> Result<()> {
    ingest::store(db, &Origin { host, received: app.clock.now(), clock_error: 0, keep_history: true }, findings).await
}

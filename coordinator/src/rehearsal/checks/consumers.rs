//! Consumers that a runbook forgets.

use dimout_model::{Millis, Result};
use dimout_proto::rehearsal::Finding;
use dimout_rules::rehearsal::Kind;

use super::Weight;
use crate::inventory::jobs::Job;
use crate::rehearsal::readers::{self, Reader};
use crate::rehearsal::runbook::{Runbook, Step};
use crate::store::Db;

pub async fn of(db: &mut Db, runbook: &Runbook, jobs: &[Job], now: Millis) -> Result<Vec<Finding>> {
    let (readers, mut findings) = (readers::of(db, jobs, now).await?, Vec::new());
    let awaits =
        |step: &Step, reader: &Reader| step.does() == Kind::Seen && !step.is_forward && reader.is_called(&step.subject);
    let covers = |step: &Step, reader: &Reader| step.covers.iter().any(|name| reader.is_called(name));
    for reader in readers.iter().filter(|reader| !runbook.steps.iter().any(|step| awaits(step, reader))) {
        let (label, name) = (&reader.label, &reader.names[0]);
        findings.push(if runbook.steps.iter().any(|step| covers(step, reader)) {
            let hint = format!("add a step with builtin = \"seen\" and consumer = {name:?}");
            Weight::Note.finding("unseen-consumer", format!("no step waits to see {label} read the old output"), &hint)
        } else {
            let outputs = reader.outputs.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            let hint = format!("add covers = [{name:?}] to the step that points it back");
            Weight::Fails.finding("uncovered-consumer", format!("no step covers {label}, which reads {outputs}"), &hint)
        });
    }
    for step in &runbook.steps {
        let awaited = (step.does() == Kind::Seen && step.output == 0).then_some(&step.subject);
        for name in step.covers.iter().chain(awaited).filter(|name| !readers.iter().any(|it| it.is_called(name))) {
            let message = format!("no known consumer of the old outputs is called \"{name}\"");
            let finding = Weight::Note.finding("unknown-consumer", message, "`dimout show OUTPUT` lists them");
            findings.push(Finding { line: Some(step.line), ..finding });
        }
    }
    for job in jobs.iter().filter(|job| readers::outputs(std::slice::from_ref(job)).is_empty()) {
        let message = format!("no output of {} is known, so nor are its consumers", job.name);
        findings.push(Weight::Note.finding("unknown-outputs", message, "let an agent watch one of its runs"));
    }
    Ok(findings)
}

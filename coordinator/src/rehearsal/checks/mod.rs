//! What is found out about a runbook with nothing run: before each rehearsal, and daily.

mod consumers;
mod credentials;
pub mod daily;
mod hosts;
pub mod old_job;

use dimout_model::{Failure, Millis, Result};
use dimout_proto::rehearsal::Finding;

use super::runbook::Runbook;
use crate::App;
use crate::inventory::jobs;

/// For a check with no rehearsal in view: a length that any host allows.
pub const SHORTEST: Millis = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// No rehearsal starts.
    Refuses,
    /// One runs, so that all is found at once, and is no pass.
    Fails,
    Note,
}

impl Weight {
    pub fn word(self) -> &'static str {
        match self {
            Self::Refuses => "refuses",
            Self::Fails => "fails",
            Self::Note => "note",
        }
    }

    pub fn finding(self, kind: &str, message: String, hint: &str) -> Finding {
        Finding { kind: kind.into(), weight: self.word().into(), message, hint: crate::known(hint.into()), line: None }
    }

    fn at(self, line: u32, kind: &str, failure: Failure) -> Finding {
        Finding { line: Some(line), ..self.finding(kind, failure.message, &failure.hint.unwrap_or_default()) }
    }
}

/// Fills in its `findings`, worst first, and its `digests`. `length` is that of the rehearsal.
pub async fn check(app: &App, runbook: &mut Runbook, length: Millis) -> Result<()> {
    let now = app.clock.now();
    let jobs = jobs::load(&mut *app.store.read().await?, &runbook.pick()).await?;
    let answers = hosts::ask(app, runbook, &jobs, length).await?;
    let db = &mut *app.store.read().await?;
    let mut findings = answers.findings;
    if runbook.steps.iter().all(|step| step.is_check) {
        let message = "every step only looks, so nothing is rolled back".to_owned();
        findings.push(Weight::Fails.finding("only-checks", message, "add the steps that bring the old job back"));
    }
    findings.extend(old_job::hazards(db, runbook, now).await?);
    for job in &jobs {
        let tried = answers.credentials.get(&job.id).map_or(&[][..], Vec::as_slice);
        findings.extend(credentials::of(db, job, tried, now).await?);
    }
    findings.extend(consumers::of(db, runbook, &jobs, now).await?);
    for job in jobs {
        findings.extend(old_job::idleness(db, runbook, job, now).await?);
    }
    findings.sort_by_key(|finding| (finding.weight != Weight::Refuses.word(), finding.is_note()));
    (runbook.findings, runbook.checked) = (findings, now);
    runbook.digests.extend(answers.digests);
    Ok(())
}

/// All that keeps a rehearsal from starting, as one refusal.
pub fn refusal(runbooks: &[Runbook]) -> Option<Failure> {
    let all = runbooks.iter().flat_map(|runbook| runbook.findings.iter().map(move |finding| (runbook, finding)));
    let refusing: Vec<_> = all.filter(|(_, finding)| finding.weight == Weight::Refuses.word()).collect();
    let lines = refusing.iter().map(|(runbook, it)| format!("{}:{}: {}", runbook.file, it.line(), it.message));
    let hint = refusing.first()?.1.hint.clone();
    Some(Failure { hint, ..Failure::refused(lines.collect::<Vec<_>>().join("\n")) })
}

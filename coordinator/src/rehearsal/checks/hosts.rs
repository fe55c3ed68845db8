//! Asks each host whether it could and would do its steps.

use std::collections::BTreeMap;

use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::rehearsal::Finding;
use dimout_proto::steps::{Credential, Verdict, Work};
use dimout_rules::rehearsal::Leg;
use futures_util::future::join_all;

use super::Weight;
use crate::inventory::jobs::Job;
use crate::rehearsal::runbook::{Runbook, Step};
use crate::rehearsal::work;
use crate::store::{Id, Pick};
use crate::{App, hosts, steps};

#[derive(Default)]
pub struct Answers {
    pub findings: Vec<Finding>,
    pub digests: BTreeMap<String, String>,
    /// By job, those that its host has tried.
    pub credentials: BTreeMap<Id, Vec<Credential>>,
}

enum About<'a> {
    Step(&'a Step),
    Credentials(&'a Job),
}

pub async fn ask(app: &App, runbook: &Runbook, jobs: &[Job], length: Millis) -> Result<Answers> {
    let (mut answers, now) = (Answers::default(), app.clock.now());
    let mut questions = BTreeMap::<Id, Vec<(About<'_>, Work)>>::new();
    let mut db = app.store.read().await?;
    for step in &runbook.steps {
        let Some(host) = step.host() else { continue };
        match work::of(&mut db, step, Leg::Back, now).await {
            Ok(work) => questions.entry(host).or_default().push((About::Step(step), work)),
            Err(failure) if failure.code == Code::Unavailable => return Err(failure),
            Err(failure) => answers.findings.push(Weight::Refuses.at(step.line, "cannot-run", failure)),
        }
    }
    for job in jobs.iter().filter(|job| job.declared().any(|declared| !declared.credentials.is_empty())) {
        if let Ok(work) = work::sign_in(job, "") {
            questions.entry(job.host).or_default().push((About::Credentials(job), work));
        }
    }
    let known = hosts::load(&mut db, &questions.keys().copied().collect::<Pick>(), now).await?;
    drop(db);

    let asked = questions.iter().map(async |(host, questions)| {
        // One that has not been heard from may only be quiet, so it is asked all the same.
        let name = known.iter().find(|known| known.id == host.to_string()).map_or("a host", |known| &known.name);
        let works = questions.iter().map(|(_, work)| work.clone()).collect();
        (name, questions, steps::ask(app, *host, works, length).await)
    });
    for (name, questions, verdicts) in join_all(asked.collect::<Vec<_>>()).await {
        match verdicts {
            Ok(verdicts) if verdicts.len() == questions.len() => {
                questions.iter().zip(verdicts).for_each(|((about, _), verdict)| answers.take(about, verdict));
            }
            Ok(_) => answers.silence(questions, Failure::refused(format!("the agent on {name} runs no steps"))),
            Err(failure) => answers.silence(questions, failure),
        }
    }
    Ok(answers)
}

impl Answers {
    fn take(&mut self, about: &About<'_>, verdict: Verdict) {
        let Verdict { refusal, hint, digest, credentials } = verdict;
        match about {
            About::Step(step) => {
                if let Some(code) = step.code() {
                    // A refusal has no digest, and must not hide the one that another step was given.
                    let known = self.digests.entry(code).or_default();
                    *known = digest.max(known.clone());
                }
                if !refusal.is_empty() {
                    let failure = Failure::refused(format!("{}: {refusal}", step.host_name)).hint(hint);
                    self.findings.push(Weight::Refuses.at(step.action_line, "not-allowed", failure));
                }
            }
            About::Credentials(job) if refusal.is_empty() => _ = self.credentials.insert(job.id, credentials),
            About::Credentials(job) => {
                let message = format!("the credentials of {} were not tried: {refusal}", job.name);
                self.findings.push(Weight::Note.finding("credential-untried", message, &hint));
            }
        }
    }

    fn silence(&mut self, questions: &[(About<'_>, Work)], failure: Failure) {
        let kind = if failure.code == Code::Unavailable { "host-away" } else { "not-allowed" };
        self.findings.push(match questions.first() {
            Some((About::Step(step), _)) => Weight::Refuses.at(step.line, kind, failure),
            _ => Weight::Note.finding("credential-untried", format!("no credential was tried: {failure}"), ""),
        });
    }
}

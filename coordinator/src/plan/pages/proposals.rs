//! Proposed dispositions, and the jobs that have no owner.

use axum::extract::Form;
use dimout_proto::lifecycle::DisposeRequest;
use dimout_proto::plan::ProposalsRequest;
use maud::html;

use super::{Fields, job_link, table};
use crate::access::Role;
use crate::plan::{self, lifecycle};
use crate::web::{Page, Visit};

pub(super) async fn page(visit: Visit) -> Page {
    let list = plan::proposals(&visit.app, &visit.caller, ProposalsRequest::default()).await?;
    let proposals = list.proposals.iter().map(|one| {
        html! {
            td { (job_link(&one.id, &one.name)) }
            td { (one.disposition) @if let Some(job) = &one.into { " into " (job_link(&job.id, &job.name)) } }
            td { @for line in &one.evidence { div { (line) } } }
            td { @if visit.may(Role::Operator) { form method="post" action="/plan/dispositions" {
                input type="hidden" name="job" value=(one.id);
                input type="hidden" name="disposition" value=(one.disposition);
                input type="hidden" name="replacement" value=[one.into.as_ref().map(|job| &job.id)];
                input type="hidden" name="reason" value=(one.evidence.join("; "));
                button name="from" value="proposals" { "Accept" }
            } } }
        }
    });
    let ownerless = list.ownerless.iter().map(|job| {
        html! {
            td { (job_link(&job.id, &job.name)) }
            td { @if job.confirmed { "recorded as none" } @else { span.quiet { "nobody has said" } } } td { (job.hints.join(", ")) }
        }
    });
    let body = html! {
        h2 { "Proposals" }
        (table(&["Job", "Proposal", "Evidence", ""], proposals, "The evidence suggests nothing. Each job's own page takes a decision."))
        h2 { "Without an owner" }
        (table(&["Job", "Owner", "Perhaps"], ownerless, "Every job has an owner."))
    };
    super::page(&visit, "Dispositions", body)
}

pub(super) async fn decide(visit: Visit, Form(form): Form<Fields>) -> Page {
    let [disposition, replacement, reason] = ["disposition", "replacement", "reason"].map(|field| form.one(field));
    let request = DisposeRequest { names: form.all("job"), disposition, replacement, reason };
    match &lifecycle::dispose(&visit.app, &visit.caller, request).await?.jobs[..] {
        [life] if form.one("from").is_empty() => visit.go_to(&format!("/plan/jobs/{}", life.id)),
        _ => visit.go_to("/plan/dispositions"),
    }
}

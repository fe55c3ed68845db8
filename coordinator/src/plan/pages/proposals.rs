//! Proposed dispositions, and the jobs that have no owner.

use axum::extract::Form;
use dimout_proto::lifecycle::DisposeRequest;
use dimout_proto::plan::{Proposal, ProposalsRequest};
use maud::{Markup, html};

use super::{Fields, job_link};
use crate::access::Role;
use crate::plan::{self, lifecycle, lifecycle::Disposition};
use crate::web::{Cell, Page, Table, Visit, fields, parts};

pub(super) async fn page(visit: Visit) -> Page {
    let (proposed, unowned) = (visit.estate_list("dispositions").await?, visit.estate_list("ownerless").await?);
    let ask = |page| plan::proposals(&visit.app, &visit.caller, ProposalsRequest { page });
    let first = ask(proposed.page()).await?;
    let second = if unowned.page() == proposed.page() { first.clone() } else { ask(unowned.page()).await? };
    let proposals = Table::of(&first.proposals)
        .column("Job", |one| job_link(&one.id, &one.name))
        .filter("Proposal", |one| &one.disposition)
        .column("Into", |one| one.into.as_ref().map_or_else(|| "".into(), |job| job_link(&job.id, &job.name)))
        .column("Evidence", |one| {
            Cell::drawn(one.evidence.join("; "), html! { @for line in &one.evidence { div { (line) } } })
        })
        .when(visit.may(Role::Operator), |table| table.control("Decide", accept));
    let ownerless = Table::of(&second.ownerless)
        .column("Job", |job| job_link(&job.id, &job.name))
        .filter("Owner", |job| if job.confirmed { "recorded as none" } else { "nobody has said" })
        .column("Perhaps", |job| job.hints.join(", "));
    let when_empty = "The evidence suggests nothing. Each job's own page takes a decision.";
    let body = html! {
        (parts::as_of(first.extent))
        h2 { "Proposals" } (proposed.without_search().show(proposals, first.proposals_total, when_empty))
        h2 { "Without an owner" } (unowned.without_search().show(ownerless, second.ownerless_total, "Every job has an owner."))
    };
    super::page(&visit, "Dispositions", body)
}

fn accept(proposal: &Proposal) -> Markup {
    html! {
        form method="post" action="/plan/dispositions" {
            input type="hidden" name="job" value=(proposal.id);
            input type="hidden" name="disposition" value=(proposal.disposition);
            input type="hidden" name="replacement" value=[proposal.into.as_ref().map(|job| &job.id)];
            input type="hidden" name="reason" value=(proposal.evidence.join("; "));
            (fields::shown("disposition", "")) (fields::replace_anyway())
            button name="from" value="proposals" { "Accept" }
        }
    }
}

pub(super) async fn decide(visit: Visit, Form(form): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    if let Ok(job) = form.one("job").parse() {
        let life = lifecycle::of(&mut *visit.app.store.read().await?, job).await?;
        form.check_unchanged("disposition", life.disposition().map_or("", Disposition::word))?;
    }
    let [disposition, replacement, reason] = ["disposition", "replacement", "reason"].map(|field| form.one(field));
    let request = DisposeRequest { names: form.all("job"), disposition, replacement, reason };
    match &lifecycle::dispose(&visit.app, &visit.caller, request).await?.jobs[..] {
        [life] if form.one("from").is_empty() => visit.go_to(&format!("/plan/jobs/{}", life.id)),
        _ => visit.go_to("/plan/dispositions"),
    }
}

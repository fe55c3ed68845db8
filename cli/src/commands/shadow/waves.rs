//! A wave in the place of a job.

use dimout_model::{Code, Failure, Result};
use dimout_proto::lifecycle::{self, Life, lifecycle_client::LifecycleClient};
use dimout_proto::shadow::{ListRequest, StartRequest, Summaries, shadow_client::ShadowClient};

use crate::{Context, client::call};

/// The jobs of the wave of this name; none, if it is not a wave's.
pub fn jobs(context: &Context, name: &str) -> Result<Option<Vec<Life>>> {
    let show = |name: String| call!(context, LifecycleClient::show, lifecycle::ShowRequest { name });
    if !name.to_lowercase().starts_with("wave:") {
        match show(format!("wave:{name}")) {
            Err(failure) if failure.code == Code::NotFound => return Ok(None),
            other => other?,
        };
    }
    // As typed, so that a name that also fits a job is refused.
    show(name.into()).map(|lives| Some(lives.jobs))
}

pub fn runs(context: &Context, jobs: &[Life]) -> Result<Summaries> {
    let mut list = call!(context, ShadowClient::list, ListRequest {})?;
    list.runs.retain(|run| jobs.iter().any(|job| job.id == run.job_id));
    Ok(list)
}

/// Starts each job that is to be replaced, on the same terms.
pub fn start(context: &Context, jobs: &[Life], request: &StartRequest) -> Result<()> {
    if !request.replacement.is_empty() || request.terms.as_ref().is_some_and(|terms| !terms.old.is_empty()) {
        return Err(Failure::invalid("the jobs of a wave each have their own replacement and outputs")
            .hint("leave out --replacement, --old and --new, or start the jobs one by one"));
    }
    let is_replaced = |job: &&Life| job.disposition.as_ref().is_none_or(|it| !["delete", "leave"].contains(&&*it.kind));
    let jobs: Vec<_> = jobs.iter().filter(is_replaced).collect();
    if let Some(job) = jobs.iter().find(|job| job.replacement.is_none()) {
        return Err(Failure::invalid(format!("{} has no replacement", job.name))
            .hint("name one with `dimout disposition`, or start that job by itself"));
    }
    let running = runs(context, &jobs.iter().copied().cloned().collect::<Vec<_>>())?.runs;
    // Terms that were fixed for one job are not replaced by the wave's.
    for job in jobs.into_iter().filter(|job| running.iter().all(|run| run.job_id != job.id)) {
        call!(context, ShadowClient::start, StartRequest { job: job.id.clone(), ..request.clone() })
            .map_err(|failure| Failure { message: format!("{}: {}", job.name, failure.message), ..failure })?;
    }
    Ok(())
}

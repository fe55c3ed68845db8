//! Whether a consumer has been seen reading since the steps that were to point it there.

use dimout_model::clock::SECOND;
use dimout_model::{Millis, Result};
use dimout_rules::coverage::Span;
use dimout_rules::rehearsal::{Outcome, Plan};

use super::End;
use crate::inventory::datasets::{self, Depth, Usage};
use crate::inventory::jobs;
use crate::rehearsal::readers::{self, Reader};
use crate::rehearsal::record::Record;
use crate::rehearsal::runbook::Step;
use crate::store::{Db, Id, Pick, sql};

/// A read counts after the end of the steps before this one, and no later than `until`.
pub async fn look(db: &mut Db, record: &Record, plan: &Plan, task: usize, until: Millis) -> Result<Option<End>> {
    let step = &record.steps[plan.tasks[task].step];
    let leg_began = plan.on(plan.tasks[task].leg).filter_map(|task| record.tasks[task].started()).min();
    let causes_ended = plan.causes(task).into_iter().filter_map(|task| record.tasks[task].ended());
    let since = causes_ended.chain(leg_began).max().unwrap_or(until);
    let attempt = &record.tasks[task];
    let read = read_in(db, record, step, Span { from: since.max(attempt.read_before), to: until }, until).await?;
    Ok(read.map(|(at, words)| End::new(Outcome::Done, at.max(attempt.started().unwrap_or(at)), words)))
}

/// A host whose clock is ahead dates a read in the future, where it would pass for one made after the step.
/// Gives the latest such date, or 0.
pub async fn dated_ahead(db: &mut Db, record: &Record, step: &Step, now: Millis) -> Result<Millis> {
    let mut latest = 0;
    while let Some((at, _)) = read_in(db, record, step, Span { from: now.max(latest), to: Millis::MAX }, now).await? {
        latest = at;
    }
    Ok(latest)
}

/// A read by the step's consumer after the span's start: when it was, and in words.
async fn read_in(
    db: &mut Db,
    record: &Record,
    step: &Step,
    span: Span,
    now: Millis,
) -> Result<Option<(Millis, String)>> {
    let outputs: Pick = match Id(step.output).some() {
        Some(output) => Pick::one(output),
        None => readers::outputs(&jobs::load(db, &record.pick()).await?).into_iter().collect(),
    };
    let datasets = datasets::load(db, &outputs, Depth::Totals, now).await?;
    for dataset in &datasets.list {
        for usage in &dataset.usage {
            let at = usage.totals.last_wanted;
            // With no time of its own, a read is dated when it was received, which proves nothing.
            if at <= span.from || at > span.to || usage.totals.last < at || usage.totals.reads == 0 {
                continue;
            }
            let Some(consumer) =
                datasets.consumer(usage, Depth::Totals).filter(|it| it.user.is_some() || it.client.is_some())
            else {
                continue;
            };
            let (mut readers, at_work) = (vec![Reader::of_consumer(consumer)], jobs_at(db, usage, at).await?);
            // The old job reads its own output too, perhaps under the consumer's account.
            if at_work.iter().any(|job| record.parts.iter().any(|part| part.jobs.contains_key(&job.0))) {
                continue;
            }
            readers.extend(jobs::load(db, &Pick::These(at_work)).await?.iter().map(Reader::of_job));
            if let Some(reader) = readers.iter().rfind(|reader| reader.is_called(&step.subject))
                && !was_refused(db, dataset.id, usage, at).await?
            {
                return Ok(Some((at, format!("{} read {}", reader.label, dataset.name))));
            }
        }
    }
    Ok(None)
}

/// Where jobs and people share an account, a read is a job's only if that job was running.
async fn jobs_at(db: &mut Db, usage: &Usage, at: Millis) -> Result<Vec<Id>> {
    if usage.jobs.len() == 1 && !usage.beyond_jobs {
        return Ok(usage.jobs.clone());
    }
    let query = format!(
        "SELECT DISTINCT k.job_id FROM job_keys k JOIN runs r ON r.key_id = k.key_id
         WHERE {} AND r.started <= $1 AND r.ended >= $2",
        Pick::These(usage.jobs.clone()).on("k.job_id")
    );
    sql!(query, at + SECOND, at - SECOND).column(db).await
}

async fn was_refused(db: &mut Db, dataset: Id, usage: &Usage, at: Millis) -> Result<bool> {
    let datasets: Pick = usage.through.into_iter().chain([dataset]).collect();
    let query = format!(
        "SELECT r.at FROM names n JOIN refusals r ON r.name_id = n.id WHERE {} AND r.at IN ($1, 0) AND r.writing = 0",
        datasets.on("n.dataset_id")
    );
    Ok(usage.totals.refused > 0 && !sql!(query, at).column::<Millis>(db).await?.is_empty())
}

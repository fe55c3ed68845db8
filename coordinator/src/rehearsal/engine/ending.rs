//! What a run comes to.

use dimout_model::{Millis, Result};
use dimout_proto::rehearsal_words::seconds_in_words;
use dimout_rules::rehearsal::{Leg, Outcome, Plan, Standing};

use crate::calendar::bookings;
use crate::plan::lifecycle::{self, Basis, Move, Stage};
use crate::rehearsal::checks::Weight;
use crate::rehearsal::record::Record;
use crate::rehearsal::{announce, seconds};
use crate::store::{Db, Id};
use crate::{App, steps};

pub async fn conclude(app: &App, db: &mut Db, record: &mut Record, plan: &Plan) -> Result<()> {
    let standing = record.progress().standing(plan);
    measure(record, plan, standing == Standing::Home, app.clock.now());
    match standing {
        Standing::Running => record.run.state = "running".into(),
        Standing::Stuck if record.run.state == "stuck" => {}
        Standing::Stuck => {
            record.run.state = "stuck".into();
            bookings::keep(db, record.id()).await?;
            let detail = record.reply(app.clock.now())?.left_changed.join("; ");
            record.decide(app, db, ["dimout", "hold", &format!("stuck; {detail}"), record.run.cause()]).await?;
            announce::tell(app, db, record, "stuck").await?;
        }
        Standing::Home => close(app, db, record, &record.retreat.clone().unwrap_or_default(), None).await?,
        Standing::Through if record.run.is_in_earnest() => {
            stay(app, db, record).await?;
            close(app, db, record, "rolled-back", None).await?;
        }
        Standing::Through => match record.run.findings.iter().filter(|finding| !finding.is_note()).count() {
            0 => close(app, db, record, "passed", None).await?,
            count => {
                let cause = format!("every step worked, but {count} of its findings must be mended");
                close(app, db, record, "failed", Some(cause)).await?;
            }
        },
    }
    Ok(())
}

/// Times each runbook's way back once that is whole. One that was given up can still be over its claim.
fn measure(record: &mut Record, plan: &Plan, is_given_up: bool, now: Millis) {
    let mut first = 0;
    for index in 0..record.parts.len() {
        let steps = std::mem::replace(&mut first, record.parts[index].end as usize)..first;
        let tasks = || plan.on(Leg::Back).filter(|task| steps.contains(&plan.tasks[*task].step));
        let is_behind =
            |task: usize| matches!(record.tasks[task].outcome(), Outcome::Done | Outcome::Unchanged | Outcome::Skipped);
        let is_whole = record.retreat.is_none() && tasks().all(is_behind);
        let (taken, part) = (record.taken(tasks(), now).unwrap_or(0), &mut record.parts[index]);
        if part.way_back.is_some() || !is_whole && !is_given_up {
            continue;
        }
        part.way_back = is_whole.then_some(taken);
        if taken > part.claimed {
            let [taken, claimed] = [taken, part.claimed].map(|length| seconds_in_words(seconds(length)));
            let end = if is_whole { "" } else { " without finishing" };
            let message = format!("the way back of {} took {taken}{end}, against a claim of {claimed}", part.name);
            let weight = if record.run.is_in_earnest() { Weight::Note } else { Weight::Fails };
            let hint = "shorten the steps on the critical path, or claim what it takes";
            record.run.findings.insert(0, weight.finding("over-claim", message, hint));
        }
    }
}

/// The old jobs are the record again.
async fn stay(app: &App, db: &mut Db, record: &Record) -> Result<()> {
    let reason = [format!("rollback {}", record.id())].into_iter().chain(record.run.reason.clone());
    let reason = reason.collect::<Vec<_>>().join(": ");
    for life in lifecycle::load(db, &record.pick()).await?.iter().filter(|life| life.stage() >= Stage::CutOver) {
        let to = if life.standing().road().contains(&Stage::Shadowing) { Stage::Shadowing } else { Stage::Planned };
        let step = Move { to, basis: Basis::Evidence, who: &record.run.by, reason: &reason, at: None };
        lifecycle::move_to(app, db, life.id, step).await?;
    }
    Ok(())
}

pub async fn close(app: &App, db: &mut Db, record: &mut Record, state: &str, cause: Option<String>) -> Result<()> {
    let was_to_come = record.run.is_to_come();
    let run = &mut record.run;
    (run.state, run.ended) = (state.into(), Some(app.clock.now().into()));
    run.cause = [run.cause.take(), cause].into_iter().flatten().reduce(|first, then| format!("{first}; {then}"));
    run.passed = ["passed", "rolled-back"].contains(&state);
    for session in &record.sessions {
        match session.is_overruled || record.run.is_in_earnest() || state == "abandoned" {
            true => steps::keep(db, Id(session.id)).await?,
            false => steps::release(db, Id(session.id)).await?,
        }
    }
    bookings::release(db, record.id()).await?;
    let shown = record.reply(app.clock.now())?;
    let detail = [state.to_owned()].into_iter().chain(shown.measured()).chain(shown.left_changed).collect::<Vec<_>>();
    record.decide(app, db, ["dimout", "end", &detail.join("; "), record.run.cause()]).await?;
    announce::tell(app, db, record, if was_to_come { "called off" } else { "ended" }).await
}

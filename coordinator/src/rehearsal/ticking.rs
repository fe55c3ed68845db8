//! What a person says to a run: a step is done, is to be tried again, or all is called off.

use dimout_model::{Code, Failure, Result};
use dimout_proto::rehearsal::{AbortRequest, ApproveRequest, Rehearsal, Task, TickRequest};
use dimout_rules::rehearsal::Outcome;

use super::announce;
use super::engine::{self, End};
use super::record::{Attempt, Record};
use crate::access::{Caller, Role};
use crate::store::Transaction;
use crate::{App, known};

const LONGEST_NOTE: usize = 2000;

async fn finish(app: &App, mut db: Transaction, mut record: Record) -> Result<Rehearsal> {
    engine::drive(app, &mut db, &mut record).await?;
    record.save(&mut db).await?;
    db.commit().await?;
    app.wake();
    record.reply(app.clock.now())
}

fn refuse_long(note: &str) -> Result<()> {
    match note.len() {
        ..=LONGEST_NOTE => Ok(()),
        _ => Err(Failure::invalid(format!("a note or reason has at most {LONGEST_NOTE} bytes"))),
    }
}

pub async fn tick(app: &App, caller: &Caller, request: TickRequest) -> Result<Rehearsal> {
    let (who, now) = (caller.operator(Role::Operator)?, app.clock.now());
    refuse_long(&request.note)?;
    let mut db = app.store.write().await?;
    let mut record = Record::find(&mut db, &request.id).await?;
    let (plan, said) = (record.plan()?, if request.r#as.is_empty() { "done" } else { &request.r#as });
    let shown = waiting(&record.reply(now)?, &request.step)?;
    if !shown.asks.iter().any(|ask| ask == said) {
        return Err(Failure::refused(format!(
            "\"{}\" is {}, and takes {}",
            shown.name,
            shown.outcome,
            shown.asks.join(" or ")
        )));
    }
    let task = shown.number as usize - 1;
    let attempt = &mut record.tasks[task];
    if said == "retry" {
        let Task { number, name, what, host, .. } = shown.clone();
        let task = Task { number, name, what, host, outcome: Outcome::Waiting.word().into(), ..Task::default() };
        *attempt = Attempt { task, number: attempt.number + 1, ..Attempt::default() };
    } else {
        let outcome = match said {
            "done" => Outcome::Done,
            "failed" => Outcome::Failed,
            _ => Outcome::NotBegun,
        };
        if attempt.outcome() == Outcome::NotBegun {
            attempt.session = 0;
        }
        attempt.task.ticked_by = Some(who.into());
        // The host would otherwise make an undo that the person has just said is not needed.
        let overrules = plan.tasks[task].reverses.is_some() || outcome == Outcome::NotBegun && !attempt.word.is_empty();
        let host = record.steps[plan.tasks[task].step].host;
        record.sessions.iter_mut().filter(|it| it.host == host).for_each(|it| it.is_overruled |= overrules);
        let note = known(request.note.trim().into()).map(|note| format!(": {note}")).unwrap_or_default();
        engine::settle(&mut db, &mut record, &plan, task, End::new(outcome, now, format!("{who} said {said}{note}")))
            .await?;
    }
    let detail = format!("{} ({}), which was {}: {said}", shown.name, shown.what, shown.outcome);
    record.decide(app, &mut db, [who, "tick", &detail, &request.note]).await?;
    record.run.state = "running".into();
    finish(app, db, record).await
}

/// The one task of that number or name that waits for a person.
fn waiting(run: &Rehearsal, typed: &str) -> Result<Task> {
    let asking: Vec<_> = run.tasks().filter(|task| !task.asks.is_empty()).collect();
    let typed = typed.trim();
    let is_meant =
        |task: &&&Task| typed.is_empty() || task.number.to_string() == typed || task.name.eq_ignore_ascii_case(typed);
    let listed: String = asking.iter().map(|task| format!("\n  {}  {}", task.number, task.name)).collect();
    match asking.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok((*only).clone()),
        _ if asking.is_empty() => {
            Err(Failure::refused(format!("{} {} is {}, and no step waits for a person", run.noun(), run.id, run.state)))
        }
        [] => Err(Failure::refused(format!("\"{typed}\" does not wait for a person. These do:{listed}"))),
        _ => Err(Failure::new(Code::Ambiguous, format!("several steps wait:{listed}")).hint("give the number of one")),
    }
}

/// Answers at once, while the finished steps are undone. Cancelling a recurring rehearsal ends the series.
pub async fn abort(app: &App, caller: &Caller, request: AbortRequest) -> Result<Rehearsal> {
    let who = caller.operator(Role::Operator)?;
    refuse_long(&request.reason)?;
    let mut db = app.store.write().await?;
    let mut record = Record::find(&mut db, &request.id).await?;
    let why = known(request.reason.trim().into()).map(|reason| format!(": {reason}")).unwrap_or_default();
    match request.abandon {
        _ if !record.run.is_open() => return record.reply(app.clock.now()),
        true if record.run.state != "stuck" => {
            return Err(Failure::refused("only a run that is stuck can be abandoned"));
        }
        true if why.is_empty() => {
            return Err(Failure::invalid("leaving hosts changed needs a reason").hint("give one with --reason"));
        }
        _ => {}
    }
    record.decide(app, &mut db, [who, if request.abandon { "abandon" } else { "abort" }, "", &request.reason]).await?;
    if request.abandon {
        engine::close(app, &mut db, &mut record, "abandoned", Some(format!("{who} left it as it stood{why}"))).await?;
    } else if record.run.is_to_come() {
        engine::close(app, &mut db, &mut record, "cancelled", Some(format!("{who} called it off{why}"))).await?;
    } else {
        record.call_off("aborted", format!("{who} called it off{why}"));
        record.is_urgent = true;
    }
    finish(app, db, record).await
}

pub async fn approve(app: &App, caller: &Caller, request: ApproveRequest) -> Result<Rehearsal> {
    let who = caller.operator(Role::Operator)?;
    let mut db = app.store.write().await?;
    let mut record = Record::find(&mut db, &request.id).await?;
    if !record.run.is_to_come() {
        return Err(Failure::refused(format!("{} is {} already", record.words(), record.run.state)));
    }
    match known(request.change.trim().into()) {
        None if who == record.run.by => {
            return Err(Failure::refused("nobody can be the second person for their own rehearsal")
                .hint("ask a colleague, or record a change board's approval with --change"));
        }
        None => record.run.approved_by = Some(who.into()),
        reference => record.run.change_reference = reference,
    }
    if record.lacking_approval(&mut db).await?.is_none() {
        record.run.state = "scheduled".into();
        announce::tell(app, &mut db, &mut record, "scheduled").await?;
    }
    record.decide(app, &mut db, [who, "approve", &record.outline(), &request.reason]).await?;
    finish(app, db, record).await
}

//! Lays a run out from its runbooks, and starts it: a rehearsal now or later, or a real rollback.

use dimout_model::clock::{DAY, SECOND};
use dimout_model::{Failure, Millis, Result};
use dimout_proto::brownout::AbortRequest;
use dimout_proto::rehearsal::{Rehearsal, RollBackRequest, StartRequest, Task};
use dimout_rules::coverage::Span;
use dimout_rules::rehearsal::{Course, Kind, Leg, Outcome};

use super::record::{Attempt, Part, Record};
use super::runbook::{Runbook, Step, ids};
use super::{announce, checks, engine, readers, scheduling, seconds, standing};
use crate::access::{Caller, Role};
use crate::calendar::bookings::{self, Things};
use crate::inventory::{Use, jobs};
use crate::plan::lifecycle::{self, Stage};
use crate::store::{Db, Id, Pick};
use crate::{App, brownout, calendar, known, notices};

pub async fn start(app: &App, caller: &Caller, request: StartRequest) -> Result<Rehearsal> {
    let who = caller.operator(Role::Operator)?;
    if request.length != 0 && !(SECOND..=366 * DAY).contains(&request.length) {
        return Err(Failure::invalid("a rehearsal is given from a second to a year"));
    }
    let mut runbooks = Runbook::from(&mut *app.store.read().await?, &request.source.unwrap_or_default()).await?;
    let run = Rehearsal {
        by: who.into(),
        reason: known(request.reason.clone()),
        announced: known(request.announced.trim().into()),
        change_reference: known(request.change.trim().into()),
        every: known(request.every.trim().into()),
        zone: request.zone.trim().into(),
        ..Rehearsal::default()
    };
    let notify = request.notify.iter().map(|to| notices::address(to)).collect::<Result<_>>()?;
    let mut record = Record { id: Id::random().0, run, length: request.length, notify, ..Record::default() };
    let at = scheduling::first_time(&mut *app.store.read().await?, &mut record, &request.at, app.clock.now()).await?;
    prepare(app, &mut record, &mut runbooks).await?;

    let mut db = app.store.write().await?;
    for runbook in &mut runbooks {
        runbook.save(app, &mut db, who, &request.reason).await?;
    }
    announce::address(app, &mut db, &mut record).await?;
    if at.is_some() || record.run.every.is_some() {
        scheduling::place(app, &mut db, &mut record, at).await?;
    } else {
        if let Some(what) = record.lacking_approval(&mut db).await? {
            return Err(Failure::refused(format!("a rehearsal here needs {what}"))
                .hint("give --change REFERENCE, or use `rehearsal schedule` and then `rehearsal approve`"));
        }
        book(&mut db, &mut record, app.clock.now()).await?;
        engine::begin(app, &mut db, &mut record).await?;
        record.decide(app, &mut db, [who, "start", &record.outline(), &request.reason]).await?;
    }
    record.insert(&mut db).await?;
    db.commit().await?;
    app.wake();
    record.reply(app.clock.now())
}

/// Lays it out and checks its runbooks. It is refused if a check says so.
pub async fn prepare(app: &App, record: &mut Record, runbooks: &mut [Runbook]) -> Result<()> {
    let mut db = app.store.read().await?;
    let course = course(&mut db, runbooks).await?;
    lay_out(&mut db, record, runbooks, course, app.clock.now()).await?;
    drop(db);
    let length = record.window()?;
    for runbook in &mut *runbooks {
        checks::check(app, runbook, length).await?;
        record.run.findings.extend(runbook.findings.iter().cloned());
        record.digests.extend(runbook.digests.clone());
    }
    checks::refusal(runbooks).map_or(Ok(()), Err)
}

async fn course(db: &mut Db, runbooks: &[Runbook]) -> Result<Course> {
    let lives = lifecycle::load(db, &runbooks.iter().flat_map(|runbook| ids(&runbook.jobs)).collect()).await?;
    let [before, after] =
        [false, true].map(|is_over| lives.iter().find(|it| (it.stage() >= Stage::CutOver) == is_over));
    match (before, after) {
        (Some(before), Some(after)) => Err(Failure::refused(format!(
            "{} is cut over and {} is not, so there is no one place to end at",
            after.name, before.name
        ))
        .hint("give each its own runbook, and rehearse them apart")),
        (_, None) => Ok(Course::BeforeCutover),
        (None, _) => Ok(Course::AfterCutover),
    }
}

async fn lay_out(db: &mut Db, record: &mut Record, runbooks: &[Runbook], course: Course, now: Millis) -> Result<()> {
    let names: Vec<_> = runbooks.iter().map(|runbook| runbook.name.as_str()).collect();
    let run = &mut record.run;
    (run.id, run.name, run.course) = (Id(record.id).to_string(), names.join(", "), course.word().into());
    run.jobs = runbooks.iter().flat_map(|runbook| runbook.jobs.clone()).collect();
    run.copy = runbooks.iter().find_map(|runbook| runbook.copy.clone());
    run.claimed_seconds = seconds(runbooks.iter().map(|runbook| runbook.claimed).max().unwrap_or(0));
    (run.findings, record.digests, record.steps, record.parts) = Default::default();
    for runbook in runbooks {
        let first = record.steps.len() as u32;
        record.steps.extend(runbook.steps.iter().map(|step| Step {
            name: if runbooks.len() > 1 { format!("{}: {}", runbook.name, step.name) } else { step.name.clone() },
            after: step.after.iter().map(|before| before + first).collect(),
            ..step.clone()
        }));
        let jobs = jobs::load(db, &runbook.pick()).await?;
        let mut real = Runbook::of(db, &runbook.pick()).await?;
        real.retain(|other| other.copy.is_none() && runbook.copy.is_some());
        record.parts.push(Part {
            runbook: runbook.id,
            name: runbook.name.clone(),
            claimed: runbook.claimed,
            end: record.steps.len() as u32,
            jobs: jobs.iter().map(|job| (job.id.0, standing::digest(job))).collect(),
            readers: readers::of(db, &jobs, now).await?.into_iter().map(|reader| reader.key).collect(),
            way_back: None,
            real: real.iter().map(|other| other.id).collect(),
        });
    }
    let tasks = record.plan()?.tasks.into_iter().zip(1..).map(|(task, number)| {
        let step = &record.steps[task.step];
        let (name, what, host) = (step.name.clone(), step.what(task.leg), known(step.host_name.clone()));
        let task = Task { number, name, what, host, outcome: Outcome::Waiting.word().into(), ..Task::default() };
        Attempt { task, ..Attempt::default() }
    });
    record.tasks = tasks.collect();
    Ok(())
}

impl Record {
    /// From its start to its deadline. Unless that was given, no step is cut short of its own timeout.
    pub fn window(&self) -> Result<Millis> {
        let plan = self.plan()?;
        let longest = |leg| plan.length(leg, |task| self.steps[plan.tasks[task].step].timeout + SECOND);
        let by_timeouts = (longest(Leg::Back) + longest(Leg::Forward) + 10 * SECOND).min(DAY);
        Ok(if self.length == 0 { by_timeouts } else { self.length })
    }

    pub async fn lacking_approval(&self, db: &mut Db) -> Result<Option<&'static str>> {
        calendar::lacking_approval(db, self.run.change_reference.is_some(), self.run.approved_by.is_some()).await
    }

    /// For the audit trail.
    pub fn outline(&self) -> String {
        let Rehearsal { course, copy, every, change_reference, announced, starts, .. } = &self.run;
        let runbooks = self.parts.iter().map(|part| format!("; runbook {}", Id(part.runbook)));
        let said = [("copy", copy), ("every", every), ("change", change_reference), ("announced", announced)];
        let said = said.into_iter().filter_map(|(name, text)| Some(format!("; {name}: {}", text.as_ref()?)));
        format!("{course}, from {}{}", starts.unwrap_or_default(), runbooks.chain(said).collect::<String>())
    }
}

/// What a run changes, and what it only needs. One on a copy leaves the real jobs alone.
pub async fn things(db: &mut Db, record: &Record) -> Result<Things> {
    let covered = ids(&record.run.jobs).filter(|_| record.run.copy.is_none());
    let pick: Pick = covered.chain(record.steps.iter().filter_map(|step| Id(step.job).some())).collect();
    let mut things = Things::default();
    for job in jobs::load(db, &pick).await? {
        things.changed.push(job.id);
        for tie in &job.ties {
            let list = if tie.how == Use::Writes { &mut things.changed } else { &mut things.needed };
            list.extend(tie.dataset);
        }
    }
    things.needed.extend(lifecycle::load(db, &pick).await?.iter().filter_map(|life| life.replacement_id));
    things.needed.extend(record.parts.iter().flat_map(|part| &part.readers).filter_map(|key| key.parse::<Id>().ok()));
    for step in &record.steps {
        things.needed.extend(Id(step.output).some());
        let actions = [&step.action, &step.undo].map(|name| Id::of("action", Id(step.host), &[name.as_bytes()]));
        things.changed.extend(actions.into_iter().filter(|_| step.does() == Kind::Action && !step.is_check));
    }
    Ok(things)
}

/// Why it cannot be held in `span`, if that is so.
pub async fn obstacle(db: &mut Db, record: &Record, things: &Things, span: Span) -> Result<Option<Failure>> {
    if let Some(why) = calendar::load(db).await?.obstacle(span) {
        return Ok(Some(Failure::refused(why).hint("choose another time, or an earlier deadline with --for")));
    }
    let mut rivals = bookings::clashes(db, record.id(), things, span).await?;
    rivals.extend(brownout::clashes(db, things, span).await?);
    let hint = "choose another time or an earlier deadline with --for, or abort that one";
    Ok(rivals.first().map(|(_, rival)| Failure::refused(format!("it overlaps {rival}")).hint(hint)))
}

/// Gives it its time, unless something stands in the way.
pub async fn book(db: &mut Db, record: &mut Record, from: Millis) -> Result<()> {
    let (span, things) = (Span { from, to: from + record.window()? }, things(db, record).await?);
    obstacle(db, record, &things, span).await?.map_or(Ok(()), Err)?;
    (record.run.starts, record.run.deadline) = (Some(span.from.into()), Some(span.to.into()));
    bookings::book(db, record.id(), &record.words(), &things, span).await
}

/// Waits for no approval, blackout or check. Whatever else is under way on the same things is called off.
pub async fn roll_back(app: &App, caller: &Caller, request: RollBackRequest) -> Result<Rehearsal> {
    let (who, now) = (caller.operator(Role::Operator)?, app.clock.now());
    let mut db = app.store.write().await?;
    let selection = lifecycle::select(&mut db, &request.name).await?;
    let lives = lifecycle::load(&mut db, &selection.pick()).await?;
    let cut_over: Vec<_> = lives.iter().filter(|life| life.stage() >= Stage::CutOver).map(|life| life.id).collect();
    if cut_over.is_empty() {
        return Err(Failure::refused(format!("{} is not cut over, so there is nothing to roll back", selection.name))
            .hint("`dimout rehearsal run` tries the way back, and ends where it began"));
    }
    let runbooks = Runbook::covering(&mut db, &Pick::These(cut_over), false).await?;
    let (reason, starts) = (known(request.reason.clone()), Some(now.into()));
    let run = Rehearsal { by: who.into(), reason, starts, ..Rehearsal::default() };
    let mut record = Record { id: Id::random().0, run, ..Record::default() };
    lay_out(&mut db, &mut record, &runbooks, Course::InEarnest, now).await?;
    let things = things(&mut db, &record).await?;
    for (id, _) in bookings::clashes(&mut db, record.id(), &things, record.span()).await? {
        let mut rival = Record::find(&mut db, &id.to_string()).await?;
        if rival.run.is_in_earnest() && ids(&rival.run.jobs).any(|job| ids(&record.run.jobs).any(|own| own == job)) {
            return Err(Failure::refused(format!("{} is {} already", rival.words(), rival.run.state))
                .hint(format!("`dimout rehearsal show {id}` says what it waits for")));
        } else if rival.run.is_under_way() && !rival.run.is_in_earnest() {
            rival.call_off("aborted", format!("{who} began a real rollback"));
            rival.is_urgent = true;
            engine::drive(app, &mut db, &mut rival).await?;
            rival.save(&mut db).await?;
        }
    }
    let brownouts = brownout::clashes(&mut db, &things, Span { from: now, to: now + record.window()? }).await?;
    bookings::book(&mut db, record.id(), &record.words(), &things, record.span()).await?;
    announce::address(app, &mut db, &mut record).await?;
    engine::begin(app, &mut db, &mut record).await?;
    record.decide(app, &mut db, [who, "start", &record.outline(), &request.reason]).await?;
    record.insert(&mut db).await?;
    db.commit().await?;
    app.wake();
    for (id, _) in brownouts {
        let request = AbortRequest { id: id.to_string(), all: false, reason: record.words() };
        brownout::abort(app, caller, request).await?;
    }
    record.reply(app.clock.now())
}

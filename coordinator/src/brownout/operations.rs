//! What people do with brownouts.

use std::time::{Duration, Instant};

use dimout_model::{Failure, Result, duration};
use dimout_proto::brownout::*;

use super::record::Record;
use super::{announce, draft, outcome, progress};
use crate::access::{Caller, Role};
use crate::store::{Db, Pick};
use crate::{App, calendar, inventory, known};

pub async fn start(app: &App, caller: &Caller, request: StartRequest) -> Result<Window> {
    let who = caller.operator(Role::Operator)?;
    let (mut record, subjects) = draft::draft(app, who, request).await?;
    let is_now = record.request.at.is_empty();
    let mut db = app.store.read().await?;
    let mut obstacles = draft::obstacles(&mut db, &record, app.clock.now()).await?;
    if record.request.dry_run {
        return Ok(Window {
            obstacles: obstacles.into_iter().map(|failure| failure.message).collect(),
            ..record.window
        });
    }
    let lacking = lacking_approval(&mut db, &record).await?;
    drop(db);
    obstacles.extend(formalities(&record, is_now, lacking));
    if let Some(obstacle) = obstacles.into_iter().next() {
        return Err(obstacle);
    }

    let mut db = app.store.write().await?;
    // Again, now that no other window can be added meanwhile.
    draft::overlap(&mut db, &record).await?.map_or(Ok(()), Err)?;
    record.window.id = Some(record.id().to_string());
    record.window.state = if lacking.is_some() { "awaiting-approval" } else { "scheduled" }.into();
    if is_now {
        let now = app.clock.now();
        (record.window.starts, record.window.ends) = (Some(now.into()), Some((now + record.request.length).into()));
        progress::begin(&mut db, &mut record).await?;
    } else if lacking.is_none() {
        announce::tell(app, &mut db, &mut record, "scheduled").await?;
    }
    record.insert(&mut db, &subjects).await?;
    let Window { deny, starts, plan, change_reference, announced, .. } = &record.window;
    let (length, starts) = (duration::words(record.request.length), starts.unwrap_or_default());
    let said = [("change", change_reference), ("announced", announced)]
        .into_iter()
        .filter_map(|(name, text)| Some(format!("; {name}: {}", text.as_ref()?)));
    let detail = format!("{}: {deny} for {length} from {starts}; plan {plan}{}", record.id(), said.collect::<String>());
    record.decision(who, "start brownout").detail(detail).reason(&record.request.reason).record(app, &mut db).await?;
    db.commit().await?;
    app.wake();

    let record = settled(app, &record, Duration::from_secs(100), |record| record.window.state != "starting").await?;
    let window = outcome::window(app, &mut *app.store.read().await?, &record).await?;
    if ["failed", "missed", "stuck", "starting"].contains(&window.state.as_str()) {
        let why = window.cause.iter().chain(&window.notes).cloned().collect::<Vec<_>>().join("; ");
        return Err(Failure::unavailable(format!(
            "brownout {} did not start, and is {}: {why}",
            record.id(),
            window.state
        ))
        .hint(format!("`dimout brownout show {}` has the details", record.id())));
    }
    Ok(window)
}

async fn lacking_approval(db: &mut Db, record: &Record) -> Result<Option<&'static str>> {
    calendar::lacking_approval(db, record.window.change_reference.is_some(), record.window.approved_by.is_some()).await
}

fn formalities(record: &Record, is_now: bool, lacking_approval: Option<&str>) -> Option<Failure> {
    let Record { request, window, .. } = record;
    if !request.plan.is_empty() && request.plan != window.plan {
        return Some(
            Failure::refused(format!("this is plan {}, not {}", window.plan, request.plan)).hint(
                "the change, its time or its length differs from that dry run; make another and have it approved",
            ),
        );
    }
    if window.announced.is_none() && (is_now || window.recipients.is_empty()) {
        let hint = match is_now {
            true => "say where and when people were told with --announced, or let `brownout schedule` tell them",
            false => {
                "set up mail or a webhook (docs/notices.md), or say where and when people were told with --announced"
            }
        };
        return Some(Failure::refused("a brownout is never silent, and nobody has been told of this one").hint(hint));
    }
    lacking_approval.filter(|_| is_now).map(|what| {
        Failure::refused(format!("a brownout here needs {what}"))
            .hint("give --change REFERENCE, or use `brownout schedule` and then `brownout approve`")
    })
}

/// The record once `is_ready` holds of it, or as it is when patience runs out.
async fn settled(app: &App, record: &Record, patience: Duration, is_ready: impl Fn(&Record) -> bool) -> Result<Record> {
    let since = Instant::now();
    loop {
        let record = Record::find(&mut *app.store.read().await?, &record.id().to_string()).await?;
        if is_ready(&record) || since.elapsed() > patience {
            return Ok(record);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn show(app: &App, caller: &Caller, request: ShowRequest) -> Result<Window> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let record = Record::find(db, &request.id).await?;
    outcome::window(app, db, &record).await
}

pub async fn list(app: &App, caller: &Caller, request: ListRequest) -> Result<Windows> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let condition = match request.name.as_str() {
        "" => Pick::All.on(""),
        name => Record::of_subject(inventory::find(db, name, inventory::Sort::JOB_OR_DATASET).await?.id),
    };
    let mut brownouts = Vec::new();
    for record in Record::all(db, &condition).await? {
        brownouts.push(outcome::window(app, db, &record).await?);
    }
    Ok(Windows { brownouts })
}

async fn still_to_come(db: &mut Db, id: &str) -> Result<Record> {
    let record = Record::find(db, id).await?;
    if record.is_waiting() {
        Ok(record)
    } else {
        Err(Failure::refused(format!("brownout {} is {} already", record.id(), record.window.state)))
    }
}

pub async fn approve(app: &App, caller: &Caller, request: ApproveRequest) -> Result<Window> {
    let who = caller.operator(Role::Operator)?;
    let mut db = app.store.write().await?;
    let mut record = still_to_come(&mut db, &request.id).await?;
    match known(request.change.trim().into()) {
        None if who == record.window.by => {
            return Err(Failure::refused("nobody can be the second person for their own brownout")
                .hint("ask a colleague, or record a change board's approval with --change"));
        }
        None => record.window.approved_by = Some(who.into()),
        reference => record.window.change_reference = reference,
    }
    if record.window.state != "scheduled" && lacking_approval(&mut db, &record).await?.is_none() {
        record.window.state = "scheduled".into();
        announce::tell(app, &mut db, &mut record, "scheduled").await?;
    }
    let detail = format!("{}: plan {} {}", record.id(), record.window.plan, request.change);
    record.decision(who, "approve brownout").detail(detail.trim()).reason(&request.reason).record(app, &mut db).await?;
    record.save(&mut db).await?;
    db.commit().await?;
    app.wake();
    show(app, caller, ShowRequest { id: request.id }).await
}

pub async fn announced(app: &App, caller: &Caller, request: AnnouncedRequest) -> Result<Window> {
    let who = caller.operator(Role::Operator)?;
    let how =
        known(request.how.trim().into()).ok_or_else(|| Failure::invalid("say where and when people were told"))?;
    let mut db = app.store.write().await?;
    let mut record = still_to_come(&mut db, &request.id).await?;
    record.decision(who, "announce brownout").detail(format!("{}: {how}", record.id())).record(app, &mut db).await?;
    record.window.announced = Some(how);
    record.save(&mut db).await?;
    db.commit().await?;
    show(app, caller, ShowRequest { id: request.id }).await
}

/// Answers once access is back, or after a few seconds with the windows as they then stand.
pub async fn abort(app: &App, caller: &Caller, request: AbortRequest) -> Result<Windows> {
    let who = caller.operator(Role::Operator)?;
    let mut db = app.store.write().await?;
    let mut records = if request.all {
        Record::all(&mut db, "is_open = 1").await?
    } else {
        vec![Record::find(&mut db, &request.id).await?]
    };
    for record in records.iter_mut().filter(|record| record.is_open()) {
        let why = known(request.reason.clone()).map(|reason| format!(": {reason}")).unwrap_or_default();
        progress::call_off(app, &mut db, record, format!("{who} called it off{why}")).await?;
        record
            .decision(who, "abort brownout")
            .detail(record.id().to_string())
            .reason(&request.reason)
            .record(app, &mut db)
            .await?;
        record.save(&mut db).await?;
    }
    db.commit().await?;
    app.wake();
    let (mut brownouts, since) = (Vec::new(), Instant::now());
    for record in &records {
        let patience = Duration::from_secs(10).saturating_sub(since.elapsed());
        let record =
            settled(app, record, patience, |record| !record.is_open() || record.window.state == "stuck").await?;
        brownouts.push(outcome::window(app, &mut *app.store.read().await?, &record).await?);
    }
    Ok(Windows { brownouts })
}

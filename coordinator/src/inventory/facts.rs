//! Facts that only people know. No sensor overwrites one, and each change is in the audit trail.

mod forms;

pub use forms::{Deadline, Form, NAME_SEPARATORS};

use std::collections::BTreeMap;

use dimout_model::{Failure, Result};
use dimout_proto::inventory::{Fact, FactChange, SetReply, SetRequest};
use foldhash::HashMap;

use super::{Found, Sort, find};
use crate::access::{Caller, Role};
use crate::store::{Db, Id, Pick, sql};
use crate::trail::Decision;
use crate::{App, known};

/// `owner=none` records that there is no owner, which is not the same as not knowing.
pub const FACTS: &[(&str, Form)] = &[
    ("owner", Form::Owner),
    ("critical", Form::YesOrNo),
    ("tests", Form::YesOrNo),
    ("domain", Form::Line),
    ("deadline", Form::Deadline),
    ("reversible", Form::YesOrNo),
    ("understood", Form::YesOrNo),
    ("personal_data", Form::YesOrNo),
    ("retention", Form::Retention),
    ("purpose", Form::Text),
];

/// What a sensor sees of other jobs and a person must state for one that no agent can see; then
/// what its overlap costs, by the day.
pub const JOB_FACTS: &[(&str, Form)] = &[
    ("kind", Form::Kind),
    ("consumers", Form::Count),
    ("undocumented", Form::Count),
    ("lines", Form::Count),
    ("schedule", Form::Line),
    ("duration", Form::Length),
    ("reads", Form::Line),
    ("writes", Form::Line),
    ("rerunnable", Form::YesOrNo),
    ("planned_days", Form::Days),
    ("compute_cost", Form::Money),
    ("engineering_cost", Form::Money),
    ("saving", Form::Money),
];

pub fn all() -> impl Iterator<Item = (&'static str, Form)> {
    FACTS.iter().chain(JOB_FACTS).copied()
}

pub async fn set(app: &App, caller: &Caller, request: SetRequest) -> Result<SetReply> {
    set_if(app, caller, request, |_| Ok(())).await
}

/// Changes nothing unless `check` passes each change.
pub async fn set_if(
    app: &App,
    caller: &Caller,
    request: SetRequest,
    check: impl Fn(&FactChange) -> Result<()>,
) -> Result<SetReply> {
    let who = caller.operator(Role::Operator)?;
    if request.names.is_empty() || request.facts.is_empty() {
        return Err(Failure::invalid("nothing to set").hint("write it like: dimout set NAME critical=no owner=finance"));
    }
    let facts = request.facts.iter().map(|(name, value)| parse(name, value)).collect::<Result<Vec<_>>>()?;
    let mut db = app.store.write().await?;
    let mut changes = Vec::new();
    for name in &request.names {
        let subject = find(&mut db, name, Sort::ANY).await?;
        for (fact, value) in &facts {
            changes.extend(change(app, &mut db, who, &subject, fact, value.as_deref(), &request.reason).await?);
        }
    }
    changes.iter().try_for_each(check)?;
    db.commit().await?;
    app.wake();
    Ok(SetReply { changes })
}

/// Gives nothing, and records nothing, if the fact already had this value.
pub async fn change(
    app: &App,
    db: &mut Db,
    who: &str,
    subject: &Found,
    fact: &str,
    value: Option<&str>,
    reason: &str,
) -> Result<Option<FactChange>> {
    if subject.sort != Sort::Job && JOB_FACTS.iter().any(|(name, _)| *name == fact) {
        return Err(Failure::invalid(format!(
            "only a job has {fact}, and {} is a {}",
            subject.name,
            subject.sort.word()
        )));
    }
    let was: Option<String> =
        sql!("SELECT value FROM facts WHERE subject_id = $1 AND name = $2", subject.id, fact).column(db).await?.pop();
    if was.as_deref() == value {
        return Ok(None);
    }
    sql!("DELETE FROM facts WHERE subject_id = $1 AND name = $2", subject.id, fact).run(db).await?;
    if let Some(value) = value {
        let insert = "INSERT INTO facts VALUES ($1, $2, $3, $4, $5, $6)";
        sql!(insert, subject.id, fact, value, who, app.clock.now(), reason).run(db).await?;
    }
    if fact == "kind" {
        // A job that a person added has no sensor to give it one.
        let update = "UPDATE jobs SET kind = $1 WHERE id = $2 AND host_id = 0";
        sql!(update, value.unwrap_or("unknown"), subject.id).run(db).await?;
    }
    let detail = format!("{fact}: {} → {}", was.as_deref().unwrap_or("unknown"), value.unwrap_or("unknown"));
    Decision::new(who, "set").on(subject.id, &subject.name).detail(detail).reason(reason).record(app, db).await?;
    let (id, name) = (subject.id.to_string(), subject.name.clone());
    Ok(Some(FactChange { id, name, fact: fact.into(), was, value: value.map(Into::into) }))
}

/// The fact's own name, and its value as kept. None takes it back.
pub fn parse(name: &str, value: &str) -> Result<(&'static str, Option<String>)> {
    let spelled = name.trim().to_lowercase().replace(['-', ' '], "_");
    let (fact, form) = all().find(|(fact, _)| *fact == spelled).ok_or_else(|| {
        let facts: Vec<_> = all().map(|(fact, _)| fact).collect();
        Failure::invalid(format!("there is no fact called \"{name}\""))
            .hint(format!("the facts are {}", facts.join(", ")))
    })?;
    let value =
        form.read(value, None).map_err(|failure| Failure { message: format!("{fact}: {failure}"), ..failure })?;
    Ok((fact, value))
}

pub async fn values(db: &mut Db, subjects: &Pick) -> Result<HashMap<Id, BTreeMap<String, String>>> {
    let mut facts = HashMap::<Id, BTreeMap<_, _>>::default();
    let query = format!("SELECT subject_id, name, value FROM facts WHERE {}", subjects.on("subject_id"));
    for (subject, name, value) in sql!(query).all(db).await? {
        facts.entry(subject).or_default().insert(name, value);
    }
    Ok(facts)
}

/// With who said each, when and why.
pub async fn of(db: &mut Db, subject: Id) -> Result<Vec<Fact>> {
    let query = "SELECT name, value, who, at, reason FROM facts WHERE subject_id = $1 ORDER BY name";
    let rows = sql!(query, subject).all::<(_, _, _, i64, _)>(db).await?.into_iter();
    Ok(rows
        .map(|(name, value, by, at, reason)| Fact { name, value, by, at: Some(at.into()), reason: known(reason) })
        .collect())
}

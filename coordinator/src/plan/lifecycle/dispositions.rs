//! What is to become of a job, and what takes over its work.

use dimout_model::{Code, Failure, Result};
use dimout_proto::lifecycle::{DisposeRequest, Lives};

use super::{Basis, Disposition, Life, Move, Stage, checked_name, lives, move_to, select};
use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::{Sort, find};
use crate::store::{Db, Id, Pick, sql};
use crate::trail::Decision;

/// Any disposition but `leave` makes a job `planned`.
pub async fn dispose(app: &App, caller: &Caller, request: DisposeRequest) -> Result<Lives> {
    let who = caller.operator(Role::Operator)?;
    let (disposition, reason) = (request.disposition.parse::<Disposition>()?, request.reason.trim());
    let replacement = request.replacement.trim();
    if request.names.is_empty() {
        return Err(Failure::invalid("no job is named"));
    }
    if reason.is_empty() {
        return Err(Failure::invalid("a disposition needs a reason").hint("give one with --reason"));
    }
    if disposition == Disposition::Absorb && replacement.is_empty() {
        return Err(Failure::invalid("a job is absorbed into a named other").hint("name it with --into"));
    }
    let mut db = app.store.write().await?;
    let mut jobs = Vec::new();
    for name in &request.names {
        jobs.extend(select(&mut db, name).await?.jobs);
    }
    let jobs: Pick = jobs.into_iter().collect();
    for life in super::load(&mut db, &jobs).await? {
        decide(app, &mut db, who, &life, disposition, reason).await?;
        if !replacement.is_empty() {
            name_replacement(app, &mut db, who, life.id, replacement, reason).await?;
        }
    }
    let reply = lives(&mut db, &jobs).await?;
    db.commit().await?;
    app.wake();
    Ok(reply)
}

async fn decide(app: &App, db: &mut Db, who: &str, life: &Life, disposition: Disposition, reason: &str) -> Result<()> {
    let (was, stage) = (life.disposition(), life.stage());
    let changes_road = was.is_some_and(|was| was.road() != disposition.road()) || !disposition.road().contains(&stage);
    if stage > Stage::Planned && changes_road {
        return Err(Failure::refused(format!("{} is at {stage}, too far on to {disposition} it", life.name))
            .hint("first take it back: dimout stage JOB planned --reason WHY"));
    }
    if !disposition.road().contains(&Stage::Shadowing) {
        let absorbed = "SELECT j.name FROM replacements r JOIN jobs j ON j.id = r.job_id WHERE r.replacement_id = $1";
        let absorbed: Vec<String> = sql!(absorbed, life.id).column(db).await?;
        if disposition == Disposition::Delete && !absorbed.is_empty() {
            let message = format!("{} is to take over the work of {}", life.name, absorbed.join(", "));
            return Err(Failure::refused(message).hint("first give that another disposition or replacement"));
        }
        sql!("DELETE FROM replacements WHERE job_id = $1", life.id).run(db).await?;
    }
    sql!("DELETE FROM dispositions WHERE job_id = $1", life.id).run(db).await?;
    let insert = "INSERT INTO dispositions VALUES ($1, $2, $3, $4, $5)";
    sql!(insert, life.id, disposition.word(), who, app.clock.now(), reason).run(db).await?;
    let detail = format!("{} → {disposition}", was.map_or("undecided", Disposition::word));
    Decision::new(who, "disposition").on(life.id, &life.name).detail(detail).reason(reason).record(app, db).await?;
    if stage <= Stage::Planned {
        let to = if disposition == Disposition::Leave { Stage::Discovered } else { Stage::Planned };
        move_to(app, db, life.id, Move { to, basis: Basis::Decided, who, reason, at: None }).await?;
    }
    crate::decommission::follow(app, db, life.id, who).await
}

/// Links a job to what takes over its work: a job of the inventory if `typed` picks one out, or
/// else just that name. Only a job of the inventory can absorb another.
pub async fn name_replacement(app: &App, db: &mut Db, who: &str, job: Id, typed: &str, reason: &str) -> Result<()> {
    let (life, typed) = (super::of(db, job).await?, checked_name(typed, "a replacement")?);
    if let Some(disposition @ (Disposition::Delete | Disposition::Leave)) = life.disposition() {
        return Err(Failure::refused(format!(
            "the disposition of {} is {disposition}: nothing replaces it",
            life.name
        )));
    }
    let may_be_unknown = life.disposition() != Some(Disposition::Absorb);
    // `airflow/orders` is a job that no agent sees, and not the old one that is called `orders`.
    let is_elsewhere = typed.contains('/');
    let (id, name) = match find(db, typed, &[Sort::Job]).await {
        Ok(found) if !may_be_unknown || !is_elsewhere || found.name == typed => (found.id, found.name),
        Ok(_) => (Id::NONE, typed.to_owned()),
        Err(failure)
            if may_be_unknown
                && (failure.code == Code::NotFound || failure.code == Code::Ambiguous && is_elsewhere) =>
        {
            (Id::NONE, typed.to_owned())
        }
        Err(failure) => return Err(failure),
    };
    let mut heir = id.some();
    while let Some(next) = heir {
        let next = super::of(db, next).await?;
        if next.id == job {
            return Err(Failure::refused(format!("{} would come to replace itself", life.name))
                .hint("if the new job has the same name, put its orchestrator in front, as in airflow/NAME"));
        }
        if next.disposition() == Some(Disposition::Delete) {
            return Err(Failure::refused(format!("{} is to be deleted, so it can take over nothing", next.name)));
        }
        heir = next.replacement_id;
    }
    sql!("DELETE FROM replacements WHERE job_id = $1", job).run(db).await?;
    sql!("INSERT INTO replacements VALUES ($1, $2, $3)", job, &name, id).run(db).await?;
    let detail = format!("{} → {name}", life.replacement.as_deref().unwrap_or("none"));
    Decision::new(who, "name replacement").on(job, &life.name).detail(detail).reason(reason).record(app, db).await
}

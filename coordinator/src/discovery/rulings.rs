//! People name, merge and ignore consumers, and confirm sweepers.

use dimout_model::{Code, Failure, Result};
use dimout_proto::discovery::{ConsumerList, RuleRequest, rule_request::Ruling};
use dimout_proto::inventory::Consumer;

use super::consumers::{descriptions, summaries};
use crate::App;
use crate::access::{Caller, Role};
use crate::store::{Db, Id, Pick, sql};
use crate::trail::Decision;

pub async fn rule(app: &App, caller: &Caller, request: RuleRequest) -> Result<ConsumerList> {
    let who = caller.operator(Role::Operator)?;
    let ruling = request.ruling.ok_or_else(|| Failure::invalid("say what is to be done with the consumer"))?;
    let reason = super::required(&request.reason)?;
    let mut db = app.store.write().await?;
    let consumers = pick_out(&mut db, &request.consumer).await?;
    for (id, label) in &consumers {
        sql!("INSERT INTO consumer_notes (consumer_id) VALUES ($1) ON CONFLICT DO NOTHING", *id).run(&mut db).await?;
        let (action, detail) = apply(&mut db, *id, &ruling).await?;
        Decision::new(who, action).on(*id, label).detail(detail).reason(reason).record(app, &mut db).await?;
    }
    let consumers = summaries(&mut db, &consumers.iter().map(|(id, _)| *id).collect()).await?;
    db.commit().await?;
    Ok(ConsumerList { extent: crate::paging::extent(consumers.len(), None), consumers })
}

/// Gives the action and its detail, for the audit trail.
async fn apply(db: &mut Db, id: Id, ruling: &Ruling) -> Result<(&'static str, String)> {
    let (update, said) = match ruling {
        Ruling::Name(name) if name.trim().is_empty() => return Err(Failure::invalid("the name is empty")),
        Ruling::Name(name) => (
            sql!("UPDATE consumer_notes SET name = $2 WHERE consumer_id = $1", id, name.trim()),
            ("name consumer", name.clone()),
        ),
        Ruling::SetAside(as_what) if as_what == "ignored" || as_what == "sweeper" => (
            sql!("UPDATE consumer_notes SET set_aside = $2 WHERE consumer_id = $1", id, as_what),
            ("set consumer aside", as_what.clone()),
        ),
        Ruling::SetAside(_) => return Err(Failure::invalid("a consumer is set aside as ignored or as a sweeper")),
        Ruling::MergeInto(other) => {
            let (into, label) = pick_out(db, other).await?.swap_remove(0);
            let onward = "SELECT merged_into FROM consumer_notes WHERE consumer_id = $1 AND merged_into IS NOT NULL";
            let into = sql!(onward, into).column(db).await?.pop().unwrap_or(into);
            if into == id {
                return Err(Failure::refused("those are one consumer already"));
            }
            // Those merged into it move on too, so that no merge is ever more than one step.
            let update = "UPDATE consumer_notes SET merged_into = $2 WHERE consumer_id = $1 OR merged_into = $1";
            (sql!(update, id, into), ("merge consumer", format!("into {label}")))
        }
        Ruling::Reset(_) => {
            sql!("UPDATE consumer_notes SET merged_into = NULL WHERE merged_into = $1", id).run(db).await?;
            (sql!("DELETE FROM consumer_notes WHERE consumer_id = $1", id), ("reset consumer", String::new()))
        }
    };
    update.run(db).await?;
    Ok(said)
}

/// One consumer, or all the programs of one job; never none.
async fn pick_out(db: &mut Db, typed: &str) -> Result<Vec<(Id, String)>> {
    let id = typed.parse::<Id>().ok();
    let mut fitting = summaries(db, &id.map_or(Pick::All, Pick::one)).await?;
    fitting.retain(|summary| id.is_some() || descriptions(summary).any(|text| text.eq_ignore_ascii_case(typed)));
    let fitting: Vec<Consumer> = fitting.into_iter().filter_map(|summary| summary.consumer).collect();
    let label = |one: &Consumer| {
        let parts = [&one.user, &one.client, &one.program, &one.job].into_iter().flatten();
        parts.cloned().collect::<Vec<_>>().join(" ")
    };
    match &fitting[..] {
        [] => {
            Err(Failure::not_found(format!("no consumer is called \"{typed}\"")).hint("`dimout consumers` lists them"))
        }
        [first, rest @ ..]
            if rest.iter().all(|one| one.job.as_deref() == Some(typed) && one.job_id == first.job_id) =>
        {
            fitting.iter().map(|one| Ok((id.map_or_else(|| one.id.parse(), Ok)?, label(one)))).collect()
        }
        _ => {
            let candidates: String =
                fitting.iter().take(20).map(|one| format!("\n  {}  {}", one.id, label(one))).collect();
            Err(Failure::new(Code::Ambiguous, format!("\"{typed}\" fits {}:{candidates}", fitting.len()))
                .hint("give the id"))
        }
    }
}

//! What people say of items: attestations, legal holds, archives, owners and dates.

use dimout_model::{Code, Failure, Result};
use dimout_proto::decommission::{ChangeRequest, Items};
use dimout_rules::decommission::{CHECK_PREFIX, What};

use super::batch::Batch;
use super::evidence::Evidence;
use super::item::Item;
use super::{checklists, date, offer, retiring, review, showing, statement};
use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::{Sort, find};
use crate::plan::lifecycle::checked_name;
use crate::store::{Db, Id, Pick, sql};
use crate::trail::Decision;

pub async fn change(app: &App, caller: &Caller, request: ChangeRequest) -> Result<Items> {
    let who = caller.operator(Role::Operator)?;
    if request.names.is_empty() {
        return Err(Failure::invalid("no item is named"));
    }
    review::catch_up(app).await?;
    let mut db = app.store.write().await?;
    let (mut ids, mut reassigned) = (Vec::new(), Vec::new());
    for name in &request.names {
        // A job and its entry have one name. These verbs are mostly meant for the whole job.
        let is_for_job = ["hold", "release", "assign"].contains(&&*request.verb) || name.starts_with("job:");
        match checklists::named(&mut db, name).await {
            Ok(checklist) if is_for_job => {
                let items = showing::items_of(&mut db, checklist.life.id).await?;
                if request.verb == "assign" {
                    assign_job(app, &mut db, who, &checklist, &request).await?;
                    reassigned.extend(items.iter().map(Item::id));
                } else {
                    ids.extend(items.iter().map(Item::id));
                }
            }
            Err(failure) if is_for_job && (name.starts_with("job:") || failure.code == Code::Ambiguous) => {
                return Err(failure);
            }
            _ => ids.push(Item::find(&mut db, name).await?.id()),
        }
    }
    let mut batch = Batch::load(&mut db, &ids.iter().chain(&reassigned).copied().collect::<Pick>().on("id")).await?;
    for item in batch.items.values_mut().filter(|item| ids.contains(&item.id())) {
        let detail = apply(app, &mut db, who, item, &request).await?;
        let (action, words) = (format!("{} item", request.verb), item.in_words());
        let decision = Decision::new(who, &action).on(Id(item.job).some().unwrap_or(Id(item.host)), &words);
        decision.detail(detail).reason(request.text.trim()).record(app, &mut db).await?;
    }
    let mut items = batch.settle(app, &mut db).await?;
    showing::in_order(&mut items);
    let items = offer::replies(&mut db, items, None, app.clock.now()).await?;
    db.commit().await?;
    app.wake();
    Ok(Items { items })
}

/// The new owner and date, of which one may be missing.
fn assignment(request: &ChangeRequest) -> Result<(Option<String>, Option<String>)> {
    let owner = (!request.owner.trim().is_empty()).then(|| checked_name(&request.owner, "an owner")).transpose()?;
    match (owner, date(&request.date)?) {
        (None, None) => Err(Failure::invalid("nothing to change").hint("give --owner, --by or both")),
        (_, Some(_)) if request.text.trim().is_empty() => {
            Err(Failure::invalid("a new date needs a reason").hint("give one with --reason"))
        }
        (owner, due) => Ok((owner.map(Into::into), due.map(|due| due.to_string()))),
    }
}

fn reassignment(was: (&str, &str), owner: &Option<String>, due: &Option<String>) -> String {
    format!("{}, by {} → {}, by {}", was.0, was.1, owner.as_deref().unwrap_or(was.0), due.as_deref().unwrap_or(was.1))
}

async fn assign_job(
    app: &App,
    db: &mut Db,
    who: &str,
    checklist: &checklists::Checklist,
    request: &ChangeRequest,
) -> Result<()> {
    let ((owner, due), life) = (assignment(request)?, &checklist.life);
    let detail = reassignment((&checklist.owner, &checklist.due.to_string()), &owner, &due);
    let update = "UPDATE checklists SET owner = COALESCE($2, owner), due = COALESCE($3, due) WHERE job_id = $1";
    sql!(update, life.id, owner, due).run(db).await?;
    Decision::new(who, "assign checklist")
        .on(life.id, &life.name)
        .detail(detail)
        .reason(&request.text)
        .record(app, db)
        .await
}

/// Gives the detail for the audit trail.
async fn apply(app: &App, db: &mut Db, who: &str, item: &mut Item, request: &ChangeRequest) -> Result<String> {
    let now = app.clock.now();
    let said = |needs| statement(who, now, &request.text, needs).map(Some);
    let reason = "a reason: give one with --reason";
    match request.verb.as_str() {
        "attest" => {
            let attested = said("evidence, such as a ticket or what you saw: give it with --evidence")?;
            may_attest(db, item, now).await?;
            (item.attested, item.cleared) = (attested, now);
            return Ok(format!("it was {}", item.state));
        }
        "hold" => item.legal_hold = said(reason)?,
        "release" => item.legal_hold = said(reason).map(|_| None)?,
        "archive" => item.archive = said("the place of the archive")?,
        "keep" if item.what() == What::Entry => {
            return Err(
                Failure::refused("a job that keeps its entry is not retired").hint("take it back with `dimout stage`")
            );
        }
        "keep" => {
            (item.kept, item.kept_until) =
                (said(reason)?, date(&request.date)?.map(|date| date.to_string()).unwrap_or_default());
            return Ok(if item.kept_until.is_empty() {
                "for good".into()
            } else {
                format!("until {}", item.kept_until)
            });
        }
        "unkeep" => (item.kept, item.kept_until) = (None, String::new()),
        "assign" => {
            let (owner, due) = assignment(request)?;
            let detail = reassignment((&item.owner, &item.due), &owner, &due);
            owner.into_iter().for_each(|owner| item.given_owner = owner);
            due.into_iter().for_each(|due| item.given_due = due);
            return Ok(detail);
        }
        "check-with" => return check_with(db, item, request.text.trim(), request.host.trim()).await,
        verb => return Err(Failure::invalid(format!("\"{verb}\" is nothing that can be done to an item"))),
    }
    Ok(String::new())
}

/// Nobody's word stands against a sensor that is looking now.
async fn may_attest(db: &mut Db, item: &mut Item, now: i64) -> Result<()> {
    let words = item.in_words();
    if item.what() == What::Host && item.cleared == 0 {
        return Err(Failure::refused(format!("{words} is retired as a whole")).hint("dimout hosts retire HOST"));
    }
    let seen = Evidence::load(db, std::slice::from_ref(item)).await?.seen(item, now);
    if seen.state.is_there() && seen.at == now {
        let cause = crate::known(seen.cause).map(|cause| format!(": {cause}")).unwrap_or_default();
        return Err(Failure::refused(format!("{words} is seen to be {}{cause}", seen.state))
            .hint("remove it, or say that it stays: dimout decommission keep ITEM --reason WHY"));
    }
    if seen.cause == super::evidence::UNCHECKED {
        return Err(Failure::refused(format!("{words} is about to be checked")).hint("try again in a moment"));
    }
    // What an old import said of the entry would keep its job from ever being gone.
    if item.what() == What::Entry && seen.state.is_there() {
        retiring::forget_jobs(db, &item.jobs.iter().copied().map(Id).collect(), now).await?;
        item.forgotten = true;
    }
    Ok(())
}

async fn check_with(db: &mut Db, item: &mut Item, action: &str, host: &str) -> Result<String> {
    if !action.starts_with(CHECK_PREFIX) || action.contains('/') {
        return Err(Failure::invalid(format!("\"{action}\" is not the name of a check"))
            .hint(format!("name an executable in the host's folder of actions that begins with {CHECK_PREFIX}")));
    }
    let host = match host {
        "" if item.host_name.is_empty() => return Err(Failure::invalid("the item has no host").hint("give --host")),
        "" => find(db, &item.host_name, &[Sort::Host]).await?,
        typed => find(db, typed, &[Sort::Host]).await?,
    };
    (item.probe.action, item.checker) = (checked_name(action, "a check")?.to_owned(), host.id.0);
    Ok(format!("{action} on {}", host.name))
}

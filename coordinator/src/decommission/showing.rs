//! A job's checklist, and an item with its checks.

use dimout_model::{Millis, Result};
use dimout_proto::decommission::{Check, Checklist, History, ShowRequest, Standby};
use dimout_rules::decommission::Status;
use foldhash::HashMap;

use super::item::Item;
use super::{checklists, offer, review};
use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::jobs;
use crate::store::{Db, Id, Pick, sql};

/// In the order in which they are best removed.
pub async fn items_of(db: &mut Db, job: Id) -> Result<Vec<Item>> {
    let mut items = Item::all(db, "id IN (SELECT item_id FROM item_jobs WHERE job_id = $1)", vec![job.into()]).await?;
    in_order(&mut items);
    Ok(items)
}

pub fn in_order(items: &mut [Item]) {
    items.sort_by_cached_key(|item| (item.what(), item.name().to_owned(), item.id()));
}

pub async fn show(app: &App, caller: &Caller, request: ShowRequest) -> Result<Checklist> {
    caller.operator(Role::Viewer)?;
    review::catch_up(app).await?;
    let db = &mut *app.store.read().await?;
    let checklist = checklists::named(db, &request.name).await?;
    let (life, items) = (&checklist.life, items_of(db, checklist.life.id).await?);
    let items = offer::replies(db, items, Some(life.id), app.clock.now()).await?;
    let job = jobs::load(db, &Pick::one(life.id)).await?.pop().unwrap_or_default();
    let is_partial =
        job.definitions.iter().any(|one| one.definition.declared.as_ref().is_none_or(|declared| declared.partial));
    Ok(Checklist {
        complete: checklist.standby.is_some() && items.iter().all(|item| item.status != Status::Open.word()),
        items,
        job: life.name.clone(),
        job_id: life.id.to_string(),
        stage: life.stage().to_string(),
        owner: checklist.owner.clone(),
        due: checklist.due.to_string(),
        opened: Some(checklist.opened.into()),
        standby: checklist.standby.clone().map(|standby| Standby { over: !checklist.is_on_standby(), ..standby }),
        doubts: Vec::from_iter(
            is_partial.then(|| "not all of its code could be read, so the list may lack something".into()),
        ),
    })
}

pub async fn show_item(app: &App, caller: &Caller, request: ShowRequest) -> Result<History> {
    caller.operator(Role::Viewer)?;
    review::catch_up(app).await?;
    let db = &mut *app.store.read().await?;
    let item = Item::find(db, &request.name).await?;
    Ok(with_checks(db, vec![item], app.clock.now()).await?.remove(0))
}

/// The next `limit` items in the order of their ids, withdrawn ones too. Begin after `Id::NONE`.
pub async fn histories(db: &mut Db, after: Id, limit: u32, now: Millis) -> Result<Vec<History>> {
    let items = Item::all(db, "id > $1 ORDER BY id LIMIT $2", vec![after.into(), limit.into()]).await?;
    with_checks(db, items, now).await
}

async fn with_checks(db: &mut Db, items: Vec<Item>, now: Millis) -> Result<Vec<History>> {
    let ids: Pick = items.iter().map(Item::id).collect();
    let query = format!(
        "SELECT item_id, at, who, state, cause FROM checks WHERE {} ORDER BY item_id, number",
        ids.on("item_id")
    );
    let mut checks = HashMap::<String, Vec<Check>>::default();
    for (item, at, by, state, cause) in sql!(query).all::<(Id, Millis, _, _, _)>(db).await? {
        checks.entry(item.to_string()).or_default().push(Check {
            at: Some(at.into()),
            by,
            state,
            cause: crate::known(cause),
        });
    }
    let items = offer::replies(db, items, None, now).await?.into_iter();
    Ok(items.map(|item| History { checks: checks.remove(&item.id).unwrap_or_default(), item: Some(item) }).collect())
}

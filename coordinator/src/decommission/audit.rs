//! How much is still open, and the items themselves, also as CSV.

use dimout_model::{Failure, Millis, Result};
use dimout_proto::decommission::{AuditReport, AuditRequest, Csv, Tally};
use dimout_readers::formulas::guard;

use super::item::Item;
use super::{offer, review};
use crate::App;
use crate::access::{Caller, Role};
use crate::plan::lifecycle;
use crate::store::{Db, Pick, Sql, Value};

/// Of the items in one group of a query: status, state, their number, and how many of them are late at `$1`.
pub const COUNTED: &str = "status, state, COUNT(*), CAST(SUM(CASE WHEN late <= $1 THEN 1 ELSE 0 END) AS BIGINT)";

pub fn count(tally: &mut Tally, status: &str, state: &str, all: i64, late: i64) {
    let all = all.unsigned_abs();
    match (status, state) {
        ("open", _) => {
            (tally.open, tally.overdue) = (tally.open + all, tally.overdue + late.unsigned_abs());
            tally.unknown += if state == "unknown" { all } else { 0 };
            tally.disabled += if state == "disabled" { all } else { 0 };
        }
        ("done", "gone") => tally.gone += all,
        ("done", _) => tally.attested += all,
        ("shared", _) => tally.shared += all,
        ("kept", _) => tally.kept += all,
        _ => {}
    }
}

/// Over the whole estate.
pub async fn counts(db: &mut Db, now: Millis) -> Result<Tally> {
    tally(db, "1 = 1", vec![now.into()]).await
}

async fn tally(db: &mut Db, condition: &str, values: Vec<Value>) -> Result<Tally> {
    let query = Sql::new(format!("SELECT {COUNTED} FROM items WHERE {condition} GROUP BY status, state"), values);
    let mut tally = Tally::default();
    for (status, state, all, late) in query.all::<(String, String, i64, i64)>(db).await? {
        count(&mut tally, &status, &state, all, late);
    }
    Ok(tally)
}

pub async fn audit(app: &App, caller: &Caller, request: AuditRequest) -> Result<AuditReport> {
    caller.operator(Role::Viewer)?;
    review::catch_up(app).await?;
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let jobs = if request.name.is_empty() { Pick::All } else { lifecycle::select(db, &request.name).await?.pick() };
    if !request.name.is_empty() && super::checklists::load(db, &jobs).await?.is_empty() {
        return Err(Failure::refused(format!(
            "nothing of {} is being retired, so there is nothing to audit",
            request.name
        ))
        .hint("a job gets its checklist at `dimout cutover`, or at `dimout disposition JOB delete`"));
    }
    let owner = request.owner.trim();
    let condition = format!("{} AND ($2 = '' OR lower(owner) = lower($2)) AND $1 > 0", jobs.on("job_id"));
    let values = || vec![now.into(), owner.into()];
    let total = tally(db, &condition, values()).await?;
    if !owner.is_empty() && total == Tally::default() {
        return Err(
            Failure::not_found(format!("\"{owner}\" owns no item")).hint("`dimout decommission` lists the owners")
        );
    }
    let mut items = Vec::new();
    for status in if request.all { &["open", "shared", "kept", "done"][..] } else { &["open"] } {
        let room = if request.limit == 0 { i64::MAX } else { i64::from(request.limit) - items.len() as i64 };
        let condition = format!("status = '{status}' AND {condition} ORDER BY late, id LIMIT {room}");
        items.extend(Item::all(db, &condition, values()).await?);
    }
    items.sort_by_cached_key(|item| (item.status != "open", item.late, item.job, item.what(), item.name().to_owned()));
    Ok(AuditReport {
        complete: total.open == 0,
        total: Some(total),
        items: offer::replies(db, items, None, now).await?,
    })
}

/// A row for each item. `summary` is a ticket's title, and `id` finds the same ticket again.
pub async fn export(app: &App, caller: &Caller, request: AuditRequest) -> Result<Csv> {
    let report = audit(app, caller, request).await?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = "id summary kind what name host place jobs state cause status owner due overdue command blocked_by attested_by link";
    writer.write_record(header.split(' ')).map_err(Failure::internal)?;
    for item in &report.items {
        let on =
            item.host.as_ref().filter(|host| **host != item.name).map(|host| format!(" on {host}")).unwrap_or_default();
        let (summary, link) =
            (format!("Remove {} {}{on}", item.what, item.name), format!("{}/decommission/items/{}", app.site, item.id));
        let (jobs, blocked_by, overdue) =
            (item.jobs.join(", "), item.blocked_by.join("; "), if item.overdue { "yes" } else { "no" });
        let attested_by = item.attested.as_ref().map_or("", |said| &said.by);
        let cells: [&str; 18] = [
            &item.id,
            &summary,
            &item.kind,
            &item.what,
            &item.name,
            item.host(),
            item.place(),
            &jobs,
            &item.state,
            item.cause(),
            &item.status,
            &item.owner,
            &item.due,
            overdue,
            item.command(),
            &blocked_by,
            attested_by,
            &link,
        ];
        writer.write_record(cells.map(|cell| guard(cell).into_owned())).map_err(Failure::internal)?;
    }
    Ok(Csv { text: String::from_utf8(writer.into_inner().map_err(Failure::internal)?).map_err(Failure::internal)? })
}

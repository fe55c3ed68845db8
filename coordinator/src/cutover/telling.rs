//! Telling the consumers the date of the move: by a notice, or on a person's word.

use std::collections::{BTreeMap, BTreeSet};

use dimout_model::{Failure, Millis, Result};
use dimout_proto::cutover::{Readiness, Recipient, TellRequest, Telling};
use dimout_rules::coverage::Span;
use dimout_rules::readiness::Told;
use dimout_rules::rhythm::date_of;
use dimout_rules::shadow::periods::{Period, start_of};
use jiff::{civil::Date, tz::TimeZone};

use super::consumers::{self, Outputs, Side, contact, party};
use super::{date, readiness, remark, replaced};
use crate::access::{Caller, Role};
use crate::inventory::datasets::Depth;
use crate::notices::{self, Event, Notice};
use crate::plan::lifecycle;
use crate::shadow::{self, Shadow};
use crate::store::{Db, Id, insert_many, row, sql};
use crate::trail::Decision;
use crate::{App, known, settings};

pub async fn tell(app: &App, caller: &Caller, request: TellRequest) -> Result<Readiness> {
    let who = caller.operator(Role::Operator)?;
    let (on, announced) = (date(&request.on, "--on")?, remark(&request.announced, "--announced")?);
    if announced.is_none() && !request.announced.is_empty() {
        return Err(Failure::invalid("--announced says where and when the consumers were told"));
    }
    let (id, now, mut db) = (Id::random(), app.clock.now(), app.store.write().await?);
    let (selection, zone) = (lifecycle::select(&mut db, &request.name).await?, settings::zone(&mut db).await?);
    if on < date_of(now, &zone) {
        return Err(Failure::invalid(format!("{on} is past")).hint("--on is the day on which the consumers move"));
    }
    let (mut parties, mut changes) = (BTreeMap::new(), Vec::new());
    for life in replaced(&mut db, &selection).await?.iter().filter(|life| life.cutover.is_none()) {
        let shadow = shadow::load(&mut db, life.id, now).await?;
        let old = audience(&mut db, &shadow, now).await?;
        parties.extend(old.readers.values().map(|reader| (party(reader), contact(reader).clone())));
        changes.push(change(&shadow, &old, &consumers::load(&mut db, &shadow, Side::New, Depth::Totals, now).await?));
        let insert = "INSERT INTO tellings VALUES ($1, $2, $3, $4, $5, $6)";
        sql!(insert, life.id, id, now, who, on.to_string(), announced.unwrap_or_default()).run(&mut db).await?;
        let how = announced.map_or_else(|| "by notice".to_owned(), |how| format!("announced: {how}"));
        let decision = Decision::new(who, "tell consumers").on(life.id, &life.name);
        decision.detail(format!("the move is on {on}; {how}")).record(app, &mut db).await?;
    }
    if changes.is_empty() {
        return Err(Failure::refused(format!("{} is cut over already", selection.name)));
    }
    let told = if announced.is_some() {
        parties.into_keys().map(|party| (party, String::new())).collect()
    } else {
        changes.extend(remark(&request.message, "--message")?.map(String::from));
        let body = format!("{}\n\nIf that day does not suit you, tell {who}.\n", changes.join("\n\n"));
        send(&mut db, &notice(id, &selection.name, on, &body, &zone, now), parties, now).await?
    };
    let rows = told.into_iter().map(|(party, address)| row![id, party, address]).collect();
    insert_many(&mut db, "told", "ON CONFLICT DO NOTHING", rows).await?;
    db.commit().await?;
    app.wake();
    readiness::of_selection(app, &mut *app.store.read().await?, &selection).await
}

/// The old outputs with their readers. The replacement needs no telling.
async fn audience(db: &mut Db, shadow: &Shadow, now: Millis) -> Result<Outputs> {
    let mut old = consumers::load(db, shadow, Side::Old, Depth::Totals, now).await?;
    let replacement = shadow.replacement(db).await?;
    old.readers.retain(|_, reader| reader.job.is_none() || reader.job != replacement);
    Ok(old)
}

fn change(shadow: &Shadow, old: &Outputs, new: &Outputs) -> String {
    let replacement = shadow.life.replacement.as_deref().unwrap_or("its replacement");
    let mut text = format!("{} is replaced by {replacement}.", shadow.life.name);
    for (outputs, lead) in [(old, "Stop reading"), (new, "Read instead")] {
        text.extend(outputs.datasets.list.iter().map(|dataset| format!("\n  {lead}: {}", dataset.name)));
    }
    text
}

fn notice(id: Id, name: &str, on: Date, body: &str, zone: &TimeZone, now: Millis) -> Notice {
    let (subject, body) = (format!("Cutover of {name} on {on}"), format!("From {on} on:\n\n{body}"));
    let span = Span { from: start_of(on, zone), to: Period::day(on).end(zone) };
    let calendar = Event { id, span, summary: &subject, description: &body, cancelled: false }.file(now);
    Notice { about: id, occasion: "cutover".into(), subject, body, calendar, expires: span.to }
}

/// `parties` are given with their contacts, and returned with the addresses to which the notice goes.
async fn send(
    db: &mut Db,
    notice: &Notice,
    parties: BTreeMap<String, String>,
    now: Millis,
) -> Result<Vec<(String, String)>> {
    let (always, _) = notices::audience(db, &BTreeSet::new()).await?;
    let mut by_contact = BTreeMap::new();
    for contact in parties.values().filter(|contact| !contact.is_empty()).collect::<BTreeSet<_>>() {
        let (mut addresses, unknown) = notices::audience(db, &[contact.clone()].into()).await?;
        if addresses.len() > always.len() {
            addresses.retain(|address| !always.contains(address));
        } else if !unknown.is_empty() {
            continue;
        }
        by_contact.insert(contact, addresses);
    }
    let addresses = by_contact.values().flatten().chain(&always).cloned().collect();
    let recipients = notices::recipients(db, addresses).await?;
    if recipients.is_empty() {
        return Err(Failure::refused("the notice would reach nobody").hint(
            "set smtp and contacts with `dimout settings`, or tell them yourself and add --announced \"where and when\"",
        ));
    }
    notices::queue(db, notice, &recipients, now).await?;
    let addresses_of = |contact| by_contact.get(contact).into_iter().flatten();
    Ok(parties
        .iter()
        .flat_map(|(party, contact)| addresses_of(contact).map(|to| (party.clone(), to.clone())))
        .collect())
}

/// What has been said of the latest date, and each telling, newest first. After a rollback, all must be told anew.
pub(super) async fn load(db: &mut Db, shadow: &Shadow, now: Millis) -> Result<(Option<Told>, Vec<Telling>)> {
    let query = "SELECT id, at, who, moves_on, announced FROM tellings WHERE job_id = $1
                 AND at > (SELECT COALESCE(MAX(undone), 0) FROM cutovers WHERE job_id = $1) ORDER BY at DESC";
    let rows: Vec<(Id, Millis, String, String, String)> = sql!(query, shadow.life.id).all(db).await?;
    let Some(latest) = rows.first().map(|row| row.3.clone()) else { return Ok((None, Vec::new())) };
    let (mut tellings, mut reached, mut delivered, mut is_current) = (Vec::new(), BTreeSet::new(), false, true);
    let mut how = None;
    for (id, at, by, on, announced) in rows {
        let (deliveries, announced) = (notices::deliveries(db, id).await?, known(announced));
        is_current &= on == latest;
        if is_current {
            let arrived: BTreeSet<_> =
                deliveries.iter().filter(|one| one.state == "delivered").map(|one| &one.recipient).collect();
            let told = sql!("SELECT party, address FROM told WHERE telling_id = $1", id);
            let told = told.all::<(String, String)>(db).await?.into_iter();
            reached.extend(told.filter(|(_, to)| announced.is_some() || arrived.contains(to)).map(|(party, _)| party));
            delivered |= !arrived.is_empty();
            how = how.or(announced.clone());
        }
        let recipients = (deliveries.into_iter())
            .map(|one| Recipient { address: one.recipient, state: one.state, error: known(one.error) })
            .collect();
        tellings.push(Telling { on, by, at: Some(at.into()), announced, recipients });
    }
    let readers = audience(db, shadow, now).await?.readers;
    let untold = readers.values().filter(|reader| !reached.contains(&party(reader)));
    let untold = untold.map(|reader| reader.who.clone()).collect();
    let on = latest.parse().map_err(Failure::internal)?;
    Ok((Some(Told { on, consumers: readers.len(), untold, delivered, announced: how }), tellings))
}

//! Notices: each change to the webhooks; reopened items, late readers and overdue items to their owners too.

use std::collections::BTreeSet;

use dimout_model::Result;
use dimout_model::clock::DAY;
use dimout_proto::decommission::LateReader;

use super::DIMOUT;
use super::checklists::Checklist;
use super::item::Item;
use crate::App;
use crate::notices::{self, Notice};
use crate::store::{Db, Id, sql};
use crate::trail::Decision;

const WORTH_SENDING: i64 = 7 * DAY;
const REMIND_EVERY: i64 = 7 * DAY;
const MOST_LISTED: i64 = 50;

/// The webhooks, and with an owner also the mail addresses. A broken setting must not hold up the checks.
async fn recipients(db: &mut Db, owner: Option<&str>) -> Result<Vec<String>> {
    let addresses = match owner {
        Some(owner) => notices::audience(db, &BTreeSet::from([owner.to_owned()])).await?.0,
        None => Vec::new(),
    };
    let all = notices::recipients(db, addresses).await;
    Ok(all
        .inspect_err(|failure| tracing::warn!("a notice of decommissioning is not sent: {failure}"))
        .unwrap_or_default())
}

async fn send(
    app: &App,
    db: &mut Db,
    to: &[String],
    about: Id,
    occasion: String,
    subject: String,
    body: String,
) -> Result<()> {
    let now = app.clock.now();
    let notice = Notice { about, occasion, subject, body, calendar: String::new(), expires: now + WORTH_SENDING };
    notices::queue(db, &notice, to, now).await
}

/// Each item comes with whether it has just been reopened.
pub async fn changes(app: &App, db: &mut Db, news: &[(Item, bool)]) -> Result<()> {
    let hooks = if news.is_empty() { Vec::new() } else { recipients(db, None).await? };
    for (item, is_reopened) in news {
        let (words, owners) =
            (item.in_words(), if *is_reopened { Some(recipients(db, Some(&item.owner)).await?) } else { None });
        let subject = format!("{}{words} is {}", if *is_reopened { "Reopened: " } else { "" }, item.state);
        let body = format!(
            "{}\n\nState: {}\nStatus: {}\nOwner: {}\nDue: {}\n{}/decommission/items/{}",
            item.cause,
            item.state,
            item.status,
            item.owner,
            item.due,
            app.site,
            item.id()
        );
        let occasion = format!("{} {}", if *is_reopened { "item-reopened" } else { "item-changed" }, item.version + 1);
        send(app, db, owners.as_ref().unwrap_or(&hooks), item.id(), occasion, subject, body.trim_start().into())
            .await?;
        if *is_reopened {
            let subject = Id(item.job).some().unwrap_or(Id(item.host));
            Decision::new(DIMOUT, "reopen item").on(subject, &words).detail(&item.cause).record(app, db).await?;
        }
    }
    Ok(())
}

/// Each reader of each output is announced once a day.
pub async fn late_readers(app: &App, db: &mut Db, checklist: &Checklist, readers: &[LateReader]) -> Result<()> {
    let key =
        |reader: &LateReader| (reader.who.clone(), reader.output.clone(), reader.at.unwrap_or_default().millis / DAY);
    let known: Vec<_> = checklist.standby.iter().flat_map(|standby| &standby.late_readers).map(key).collect();
    let (job, name) = (checklist.life.id, &checklist.life.name);
    for reader in readers.iter().filter(|reader| !known.contains(&key(reader))) {
        let what = format!("{} wanted {} at {}", reader.who, reader.output, reader.at.unwrap_or_default());
        let effect = if checklist.is_on_standby() { "Its standby begins again." } else { "Its standby was over." };
        let body = format!("{what}.\n{effect}\n\n{}/decommission/jobs/{job}", app.site);
        let occasion = format!("late-reader {}", Id::of("late", job, &[what.as_bytes()]));
        let to = recipients(db, Some(&checklist.owner)).await?;
        send(app, db, &to, job, occasion, format!("The old output of {name} still has a reader"), body).await?;
        Decision::new(DIMOUT, "late reader").on(job, name).detail(what).record(app, db).await?;
    }
    Ok(())
}

/// One notice a week to each owner of something overdue, from the day on which the first became so.
pub async fn remind(app: &App, db: &mut Db) -> Result<()> {
    let now = app.clock.now();
    let query = "SELECT owner, COUNT(*), MIN(late) FROM items WHERE status = 'open' AND late <= $1 GROUP BY owner";
    for (owner, count, first) in sql!(query, now).all::<(String, i64, i64)>(db).await? {
        let about = Id::of("owner", Id::NONE, &[owner.as_bytes()]);
        let recent =
            sql!("SELECT id FROM notices WHERE about_id = $1 AND queued > $2 LIMIT 1", about, now - REMIND_EVERY);
        let to = recipients(db, Some(&owner)).await?;
        if to.is_empty() || !recent.column::<Id>(db).await?.is_empty() {
            continue;
        }
        let condition = format!("status = 'open' AND late <= $1 AND owner = $2 ORDER BY late, id LIMIT {MOST_LISTED}");
        let items = Item::all(db, &condition, vec![now.into(), (&owner).into()]).await?;
        let lines: String =
            items.iter().map(|item| format!("{}: {}, due {}\n", item.in_words(), item.state, item.due)).collect();
        let subject =
            format!("Overdue for {owner}: {count} to decommission, for up to {} days", (now - first) / DAY + 1);
        send(
            app,
            db,
            &to,
            about,
            format!("overdue {}", now / DAY),
            subject,
            format!("{lines}\n{}/decommission", app.site),
        )
        .await?;
    }
    Ok(())
}

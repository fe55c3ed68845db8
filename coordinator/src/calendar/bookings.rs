//! Things that are spoken for during some time, so that no other change is placed over them.

use dimout_model::{Millis, Result};
use dimout_rules::coverage::Span;

use crate::store::{Db, Id, Pick, insert_many, row, sql};

/// Jobs, datasets and whatever else has an id. Two may need one thing, unless either changes it.
#[derive(Default)]
pub struct Things {
    pub changed: Vec<Id>,
    pub needed: Vec<Id>,
}

/// `words` name the owner in a refusal.
pub async fn book(db: &mut Db, owner: Id, words: &str, things: &Things, span: Span) -> Result<()> {
    release(db, owner).await?;
    let all = things.changed.iter().map(|thing| (thing, true)).chain(things.needed.iter().map(|thing| (thing, false)));
    let rows = all.map(|(thing, is_changed)| row![owner, *thing, is_changed, span.from, span.to, words]).collect();
    insert_many(db, "bookings", "ON CONFLICT DO NOTHING", rows).await.map(drop)
}

/// For an owner that cannot say when it will be done.
pub async fn keep(db: &mut Db, owner: Id) -> Result<()> {
    sql!("UPDATE bookings SET to_time = $2 WHERE owner_id = $1", owner, Millis::MAX).run(db).await.map(drop)
}

pub async fn release(db: &mut Db, owner: Id) -> Result<()> {
    sql!("DELETE FROM bookings WHERE owner_id = $1", owner).run(db).await.map(drop)
}

/// The other owners that stand in the way, with their words.
pub async fn clashes(db: &mut Db, owner: Id, things: &Things, span: Span) -> Result<Vec<(Id, String)>> {
    let [changed, needed] = [&things.changed, &things.needed].map(|ids| Pick::These(ids.clone()).on("thing_id"));
    let query = format!(
        "SELECT DISTINCT owner_id, words FROM bookings WHERE owner_id <> $1 AND from_time < $3 AND $2 < to_time
         AND ({changed} OR is_changed = 1 AND {needed}) ORDER BY 2"
    );
    sql!(query, owner, span.from, span.to).all(db).await
}

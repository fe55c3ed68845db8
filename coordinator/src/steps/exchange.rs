//! What the stream of holds stores and tells of a session's steps.

use dimout_model::{Millis, Result};
use dimout_proto::steps::{Order, Word};
use prost::Message;

use super::is_over;
use crate::holds::decode;
use crate::store::{Db, Id, sql};

/// The session must be the speaking host's own.
pub async fn store(db: &mut Db, session: Id, word: &Word, clock_error: Millis) -> Result<()> {
    let [started, ended] = [word.started, word.ended].map(|at| Some(at?.saturating_add(clock_error)));
    let bytes = Word { started, ended, ..word.clone() }.encode_to_vec();
    let upsert = "INSERT INTO steps SELECT $1, $2, COUNT(*), NULL, $3, $4 FROM steps WHERE session_id = $1
                  ON CONFLICT (session_id, id) DO UPDATE SET word = excluded.word,
                      wanted = CASE WHEN excluded.wanted = 'over' THEN 'over' ELSE steps.wanted END
                  WHERE steps.wanted <> 'over'";
    sql!(upsert, session, &word.id, if is_over(word) { "over" } else { "run" }, bytes).run(db).await.map(drop)
}

/// The orders on which the host has yet to have its last word.
pub async fn open_orders(db: &mut Db, session: Id) -> Result<Vec<Order>> {
    let query = "SELECT ordered, wanted FROM steps WHERE session_id = $1 AND wanted <> 'over' AND ordered IS NOT NULL
                 ORDER BY number";
    let rows = sql!(query, session).all::<(Vec<u8>, String)>(db).await?;
    rows.iter().map(|(order, wanted)| Ok(Order { abort: wanted == "abort", ..decode(order)? })).collect()
}

//! A bundle of a host's whole disk shows what has gone from it since the last one.

use dimout_model::findings::{Definitions, Findings, Problems};
use dimout_model::{Failure, Result};
use dimout_proto::imports::Disk;
use foldhash::HashSet;

use crate::store::{Db, Id, insert_many, row, sql};

/// An older bundle would bring back what has gone, and take away what has come.
pub async fn take_in(db: &mut Db, host: Id, disk: &Disk, findings: &mut Findings) -> Result<()> {
    let latest: Option<(i64,)> = sql!("SELECT taken FROM bundles WHERE host_id = $1", host).optional(db).await?;
    if latest.is_some_and(|(latest,)| latest > disk.taken) {
        return Err(Failure::refused("a later bundle of that host has been imported").hint("scan its disk again"));
    }
    let keep = "INSERT INTO bundles VALUES ($1, $2) ON CONFLICT (host_id) DO UPDATE SET taken = excluded.taken";
    sql!(keep, host, disk.taken).run(db).await?;
    if !disk.is_last {
        return Ok(());
    }
    let before: Vec<String> =
        sql!("DELETE FROM bundled_origins WHERE host_id = $1 RETURNING origin", host).column(db).await?;
    let has_agent: Vec<Id> = sql!("SELECT id FROM hosts WHERE id = $1 AND joined IS NOT NULL", host).column(db).await?;
    let (mut now, unread): (HashSet<&str>, HashSet<&str>) =
        (disk.origins.iter().map(String::as_str).collect(), disk.unread.iter().map(String::as_str).collect());
    for origin in &before {
        let above = origin.match_indices(['/', '\\']).flat_map(|(at, _)| [&origin[..at], &origin[..=at]]);
        if now.contains(&**origin)
            || !has_agent.is_empty()
            || above.chain([&**origin]).any(|path| unread.contains(path))
        {
            now.insert(origin);
        } else {
            findings.definitions.push(Definitions { origin: origin.clone(), definitions: Vec::new() });
            findings.problems.push(Problems { path: origin.clone(), problems: Vec::new() });
        }
    }
    insert_many(db, "bundled_origins", "ON CONFLICT DO NOTHING", now.into_iter().map(|it| row![host, it]).collect())
        .await
        .map(drop)
}

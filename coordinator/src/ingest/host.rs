//! What a host says of itself, and of the files that it has read or failed to read.

use std::collections::{BTreeMap, BTreeSet};

use dimout_model::Result;
use dimout_model::findings::{Findings, HostFacts};

use super::Origin;
use crate::hosts::{self, plain_address};
use crate::inventory;
use crate::store::{Db, delete_among, insert_many, row, sql, storable};

/// An empty fact leaves the known one, since several sensors each know a part.
pub async fn store_facts(db: &mut Db, origin: &Origin, facts: &HostFacts) -> Result<()> {
    sql!(
        "UPDATE hosts SET zone = COALESCE(NULLIF($2, ''), zone), flavour = COALESCE(NULLIF($3, ''), flavour),
         agent_version = COALESCE(NULLIF($4, ''), agent_version), root = COALESCE(NULLIF($5, ''), root),
         agent_rank = CASE WHEN $4 = '' THEN agent_rank ELSE $6 END WHERE id = $1",
        origin.host,
        &facts.zone,
        &facts.flavour,
        &facts.agent_version,
        &facts.root,
        hosts::rank(&facts.agent_version)
    )
    .run(db)
    .await?;
    let addresses = facts.addresses.iter().chain([&facts.name]).filter(|address| !address.is_empty());
    let addresses: BTreeSet<_> = addresses.map(|address| storable(&plain_address(address))).collect();
    if !facts.addresses.is_empty() {
        // Every agent says them at each start, and a change has the names of the whole estate looked at again.
        let known = sql!("SELECT address FROM host_addresses WHERE host_id = $1", origin.host).column(db).await?;
        if addresses == known.into_iter().collect::<BTreeSet<String>>() {
            return Ok(());
        }
        sql!("DELETE FROM host_addresses WHERE host_id = $1", origin.host).run(db).await?;
    }
    let rows = addresses.into_iter().map(|address| row![origin.host, address]).collect();
    if insert_many(db, "host_addresses", "ON CONFLICT DO NOTHING", rows).await? > 0 {
        inventory::remap_names_of_other_hosts(db).await?;
    }
    Ok(())
}

pub async fn store_reports(db: &mut Db, origin: &Origin, findings: &Findings) -> Result<()> {
    let host = origin.host;
    let mut sources = BTreeMap::<_, (&str, u64, u64)>::new();
    for source in &findings.sources {
        let sum = sources.entry(storable(&source.path)).or_default();
        *sum = (&source.format, sum.1.saturating_add(source.statements), sum.2.saturating_add(source.skipped));
    }
    let add = "ON CONFLICT (host_id, path) DO UPDATE SET format = excluded.format,
               statements = sources.statements + excluded.statements, skipped = sources.skipped + excluded.skipped";
    let rows =
        sources.into_iter().map(|(path, (format, statements, skipped))| row![host, path, format, statements, skipped]);
    let rows = rows.collect();
    insert_many(db, "sources", add, rows).await?;
    let paths: Vec<_> = findings.problems.iter().map(|of_path| &*of_path.path).collect();
    delete_among(db, "problems", host, "path", &paths).await?;
    let problems = findings.problems.iter().flat_map(|of_path| {
        of_path.problems.iter().map(|problem| row![host, &of_path.path, problem.line, &problem.message, &problem.hint])
    });
    let problems = problems.collect();
    insert_many(db, "problems", "", problems).await?;
    for sight in &findings.sights {
        sql!(
            "INSERT INTO sights VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (host_id, sensor, subject)
             DO UPDATE SET sees = excluded.sees, misses = excluded.misses, fix = excluded.fix",
            host,
            &sight.sensor,
            &sight.subject,
            &sight.sees,
            &sight.misses,
            &sight.fix
        )
        .run(db)
        .await?;
    }
    Ok(())
}

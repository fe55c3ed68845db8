//! When one engine holds both sides, it sets aside the rows that are certainly equal and sends only their totals.
//! All other rows come back and are judged as on any route, so the answer is the same.

mod column;
mod dialect;
mod statement;
mod zone;

use dimout_agent::config::Database;
use dimout_model::Result;
use dimout_reconcile::sieve::Sifted;
use dimout_reconcile::{Options, Progress, Report, reconcile_sifted};
use dimout_rules::shadow::sides::is_query;

use super::live::{self, Purpose};
use super::{Reach, both, waiting};
use dialect::Dialect;

/// None, if the sides do not lie in one engine. A refusal says why all rows must be fetched after all.
pub fn compare(
    databases: [Database; 2],
    what: [&str; 2],
    reach: &Reach,
    options: &Options,
    progress: &Progress,
) -> Result<Option<Report>> {
    let Some(dialect) = Dialect::of(&databases[0].url) else { return Ok(None) };
    let Some(what) = within_old(dialect, &databases, what)? else { return Ok(None) };
    let [database, _] = databases;
    let [old, new] =
        both(progress, |side| live::open(database.clone(), &what[side], reach.period.clone(), Purpose::Sample))?;
    let report = reconcile_sifted([&old, &new], options, progress, |sieve| {
        let (statement, layouts) = statement::of(dialect, sieve, [&old, &new])?;
        let open = || live::open(database, &statement, None, Purpose::Sifting);
        Ok(Sifted { lines: Box::new(waiting("the database is comparing", progress, open)?), layouts })
    });
    report.map(Some)
}

/// The two sides as the old side's session can name them.
fn within_old(dialect: Dialect, databases: &[Database; 2], what: [&str; 2]) -> Result<Option<[String; 2]>> {
    // The account and server, the database, and the settings.
    let [old, new] = databases.each_ref().map(|database| {
        let (address, settings) = database.url.split_once('?').unwrap_or((&database.url, ""));
        let address = address.split_once("://").map_or(address, |(_, rest)| rest);
        let (server, name) = address.split_once('/').unwrap_or((address, ""));
        (server, name, settings)
    });
    if Dialect::of(&databases[1].url) != Some(dialect) || (old.0, old.2) != (new.0, new.2) {
        return Ok(None);
    }
    let is_plain = !new.1.is_empty() && !new.1.contains('%');
    let new_side = match what[1] {
        what if old.1 == new.1 => what.to_owned(),
        // There, a database is no more than a schema.
        table if dialect == Dialect::MariaDb && is_plain && !is_query(table) => match live::table_parts(table)?.len() {
            1 => format!("{}.{table}", live::quoted(new.1, '"')),
            _ => table.to_owned(),
        },
        _ => return Ok(None),
    };
    Ok(Some([what[0].to_owned(), new_side]))
}

//! The numbered migrations. One that has been released is never edited.

use dimout_model::{Failure, Result};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyPool, AssertSqlSafe, SqlSafeStr};

const MIGRATIONS: &[(i64, &str)] = &[
    (1, include_str!("../../migrations/001_access.sql")),
    (2, include_str!("../../migrations/002_findings.sql")),
    (3, include_str!("../../migrations/003_inventory.sql")),
    (4, include_str!("../../migrations/004_catalogs.sql")),
    (5, include_str!("../../migrations/005_brownouts.sql")),
    (10, include_str!("../../migrations/010_plan.sql")),
    (20, include_str!("../../migrations/020_shadow.sql")),
    (21, include_str!("../../migrations/021_lineage.sql")),
    (22, include_str!("../../migrations/022_lineage_parents.sql")),
    (30, include_str!("../../migrations/030_steps.sql")),
    (31, include_str!("../../migrations/031_rehearsals.sql")),
    (32, include_str!("../../migrations/032_cutover.sql")),
    (40, include_str!("../../migrations/040_decommission.sql")),
    (50, include_str!("../../migrations/050_schedulers.sql")),
    (51, include_str!("../../migrations/051_links.sql")),
    (60, include_str!("../../migrations/060_replies.sql")),
    (61, include_str!("../../migrations/061_people.sql")),
    (70, include_str!("../../migrations/070_fleet.sql")),
    (80, include_str!("../../migrations/080_many_hosts.sql")),
];

fn newer() -> Failure {
    Failure::refused("the store was written by a newer release of dimout").hint("upgrade this coordinator")
}

/// For a coordinator that is running, beside which another may have been upgraded.
pub async fn check_not_newer(db: &mut super::Db) -> Result<()> {
    let (applied,): (i64,) = super::sql!("SELECT COUNT(*) FROM _sqlx_migrations").one(db).await?;
    if applied > MIGRATIONS.len() as i64 { Err(newer()) } else { Ok(()) }
}

/// Whether a store that is only to be read is laid out as this release would lay it out.
pub async fn check_current(db: &mut super::Db) -> Result<()> {
    let applied: Vec<i64> = super::sql!("SELECT version FROM _sqlx_migrations ORDER BY 1").column(db).await?;
    let mut ours: Vec<_> = MIGRATIONS.iter().map(|(number, _)| *number).collect();
    ours.sort_unstable();
    (applied == ours).then_some(()).ok_or_else(|| {
        Failure::refused("the store is of another release of dimout").hint("use the `dimout` that serves it")
    })
}

pub async fn run(pool: &AnyPool) -> Result<()> {
    let is_sqlite = pool.connect_options().database_url.scheme() == "sqlite";
    let migrations = MIGRATIONS.iter().map(|(number, text)| {
        // SQLite can keep a table in the order of its key, and so write one tree and not two.
        let text = if is_sqlite { text.replace("/* WITHOUT ROWID */", "WITHOUT ROWID") } else { (*text).to_owned() };
        Migration::new(*number, "".into(), MigrationType::Simple, AssertSqlSafe(text).into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect()).run(pool).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => newer(),
        error => Failure::unavailable(format!("cannot bring the store up to date: {error}")),
    })
}

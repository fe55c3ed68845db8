//! Copies a whole store as it stood at one moment. A backup is a SQLite file, whichever store it came from.

use std::path::Path;

use dimout_model::{Failure, Result};
use futures_util::TryStreamExt;
use sqlx::Row;

use super::query::insert_values;
use super::{Db, Store, Transaction, Value, failure, migrations, pool, postgres_url, sql, sqlite_url};

const ROWS_AT_ONCE: usize = 4096;

/// Told the name of each table, and the rows copied so far.
pub type Progress<'a> = &'a (dyn Fn(&str, u64) + Sync);

/// A store opened only to be read, and so never migrated under a coordinator that is using it.
pub struct Source(Transaction);

impl Source {
    pub async fn sqlite(file: &Path) -> Result<Self> {
        Self::begin(&sqlite_url(file, "rw")?, "PRAGMA query_only = ON", "BEGIN").await
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        Self::begin(postgres_url(url)?, "SELECT 1", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    async fn begin(url: &str, setup: &'static str, begin: &'static str) -> Result<Self> {
        let mut db = Transaction(pool(url, 1, setup).await?.begin_with(begin).await.map_err(failure)?);
        migrations::check_current(&mut db).await?;
        Ok(Self(db))
    }

    /// Replaces the rows in `target`, which is a transaction, but for the tables `kept`. Gives the number of rows.
    pub async fn copy_to(mut self, target: &mut Db, kept: &[&str], progress: Progress<'_>) -> Result<u64> {
        let mut copied = 0;
        for (table, columns) in layout().await?.into_iter().filter(|(table, _)| !kept.contains(&table.as_str())) {
            sql!(format!("DELETE FROM {table}")).run(target).await?;
            let names = columns.iter().map(|(name, _)| format!("\"{name}\"")).collect::<Vec<_>>().join(", ");
            let (into, mut values) = (format!("{table} ({names})"), Vec::new());
            let mut rows = sql!(format!("SELECT {names} FROM {table}")).query().fetch(&mut *self.0);
            loop {
                let row = rows.try_next().await.map_err(failure)?;
                for (place, (_, kind)) in columns.iter().enumerate() {
                    values.extend(row.as_ref().map(|row| value(row, place, kind)).transpose()?);
                }
                if row.is_none() || values.len() >= ROWS_AT_ONCE * columns.len() {
                    copied += insert_values(target, &into, "", columns.len(), std::mem::take(&mut values)).await?;
                    progress(&table, copied);
                }
                if row.is_none() {
                    break;
                }
            }
        }
        Ok(copied)
    }
}

fn value(row: &sqlx::any::AnyRow, place: usize, kind: &str) -> Result<Value> {
    let value = match kind {
        "BIGINT" => row.try_get(place).map(Value::Number),
        "TEXT" => row.try_get(place).map(Value::Text),
        "BYTEA" => row.try_get(place).map(Value::Bytes),
        _ => return Err(Failure::internal(format!("a column of the type {kind} cannot be copied"))),
    };
    value.map_err(failure)
}

/// Each table with its columns and their types, from the migrations themselves.
async fn layout() -> Result<Vec<(String, Vec<(String, String)>)>> {
    let query = "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c
                 WHERE t.type = 'table' AND t.name <> '_sqlx_migrations' ORDER BY t.name, c.cid";
    let columns: Vec<(String, String, String)> = sql!(query).all(&mut *Store::in_memory().await?.read().await?).await?;
    let of_table =
        |all: &[(String, String, String)]| all.iter().map(|(_, name, kind)| (name.clone(), kind.clone())).collect();
    Ok(columns.chunk_by(|a, b| a.0 == b.0).map(|all| (all[0].0.clone(), of_table(all))).collect())
}

impl Store {
    /// Leaves a SQLite store as one whole file.
    pub async fn close(self) {
        self.readers.close().await;
        self.writers.close().await;
    }
}

//! Runs the files of queries beside this one.

use dimout_readers::catalogs::{Row, of_kind};
use dimout_sql::{Dialect, OWN_MARK};
use sqlx::{AssertSqlSafe, Row as _};

use crate::database::Connection;

#[derive(Clone, Copy)]
pub enum Asked {
    /// Counters, settings and replicas, and a `version` row that changes when the objects do.
    Pulse,
    Whole,
    /// Only which accounts and objects there are.
    Names,
}

pub fn dialect(connection: &Connection) -> Dialect {
    match connection {
        Connection::Postgres(_) => Dialect::Postgres,
        Connection::Mysql(_) => Dialect::Mysql,
    }
}

/// A query headed `-- if NAME` runs only after a row `has NAME`. If it is refused, or one headed
/// `-- try NAME` is, that makes a row `lacks NAME`.
pub async fn ask(connection: &mut Connection, asked: Asked) -> sqlx::Result<Vec<Row>> {
    let file = match (&connection, asked) {
        (Connection::Postgres(_), Asked::Pulse) => include_str!("postgres_pulse.sql"),
        (Connection::Postgres(_), Asked::Whole) => include_str!("postgres.sql"),
        (Connection::Mysql(_), Asked::Pulse) => include_str!("mariadb_pulse.sql"),
        (Connection::Mysql(_), Asked::Whole) => include_str!("mariadb.sql"),
        (Connection::Postgres(_), Asked::Names) => include_str!("postgres_names.sql"),
        (Connection::Mysql(_), Asked::Names) => include_str!("mariadb_names.sql"),
    };
    let mut rows = Vec::new();
    for query in file.split_terminator(";\n").map(str::trim) {
        let head = query.lines().next().unwrap_or_default();
        let condition = head.strip_prefix("-- if ");
        if condition.is_some_and(|name| !of_kind(&rows, "has").any(|row| row.name == name)) {
            continue;
        }
        // Each statement may end up in the server's log, so it is kept to one short line.
        let code = query.lines().filter(|line| !line.starts_with("--")).map(str::trim).collect::<Vec<_>>().join(" ");
        match (fetch(connection, format!("{OWN_MARK} {code}")).await, condition.or(head.strip_prefix("-- try "))) {
            (Ok(more), _) => rows.extend(more),
            (Err(sqlx::Error::Database(_)), Some(name)) => {
                rows.push(Row { kind: "lacks".into(), name: name.into(), ..Row::default() })
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok(rows)
}

async fn fetch(connection: &mut Connection, query: String) -> sqlx::Result<Vec<Row>> {
    let query = sqlx::raw_sql(AssertSqlSafe(query));
    // Every column is text, but a database in SQL_ASCII may hold any bytes.
    let text = |bytes: Option<&[u8]>| dimout_readers::text::name(bytes.unwrap_or_default());
    Ok(match connection {
        Connection::Postgres(connection) => {
            let column = |row: &sqlx::postgres::PgRow, index: usize| {
                text(row.try_get_raw(index).ok().and_then(|value| value.as_bytes().ok()))
            };
            query
                .fetch_all(connection)
                .await?
                .iter()
                .map(|row| std::array::from_fn(|index| column(row, index)).into())
                .collect()
        }
        Connection::Mysql(connection) => {
            let column = |row: &sqlx::mysql::MySqlRow, index: usize| text(row.try_get_unchecked(index).ok());
            query
                .fetch_all(connection)
                .await?
                .iter()
                .map(|row| std::array::from_fn(|index| column(row, index)).into())
                .collect()
        }
    })
}

//! MariaDB and MySQL, through the text protocol.

use std::io::Write;

use dimout_reconcile::Declared;
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Column, Executor, MySqlConnection, Row, SqlSafeStr, Statement, TypeInfo};

use super::wanted::numbered;
use super::{Feed, Purpose, Relation, Wanted, marked, quoted};

pub async fn read(connection: &mut MySqlConnection, wanted: &Wanted, feed: &mut Feed) -> sqlx::Result<()> {
    // The server would give up on a client that is busy with the other side for a minute.
    let settings = marked("SET time_zone = '+00:00', net_write_timeout = 86400, lock_wait_timeout = 60");
    connection.execute(sqlx::raw_sql(AssertSqlSafe(settings))).await?;
    let prepared = connection.prepare(AssertSqlSafe(marked(&wanted.query('`'))).into_sql_str()).await?;
    let (names, types): (Vec<_>, Vec<_>) =
        prepared.columns().iter().map(|it| (it.name(), it.type_info().name())).unzip();
    let list = names.iter().zip(&types).map(|(name, kind)| match *kind {
        // As text it has only six digits, or as many places as its column states.
        "FLOAT" | "DOUBLE" => format!("{} + 0e0", quoted(name, '`')),
        // As a plain number, and with no ZEROFILL.
        _ if kind.contains("INT") || ["BIT", "BOOLEAN", "DECIMAL", "YEAR"].contains(kind) => {
            format!("{} + 0", quoted(name, '`'))
        }
        _ => quoted(name, '`'),
    });
    let bound = |at: usize, time: jiff::ZonedDateTime| {
        let time = if types[at] == "TIMESTAMP" { time.with_time_zone(jiff::tz::TimeZone::UTC) } else { time };
        time.strftime("'%Y-%m-%d %H:%M:%S'").to_string()
    };
    let select = wanted.select(&numbered(list), &names, '`', bound)?;
    let relation = Relation { select: select.clone(), types: types.iter().map(|kind| (*kind).to_owned()).collect() };
    feed.begin(names.iter().zip(&types).map(|(name, kind)| ((*name).to_owned(), declared(kind))).collect(), relation)?;
    let select = select + &wanted.limit(names.len());

    let mut rows = connection.fetch(sqlx::raw_sql(AssertSqlSafe(marked(&select))));
    while let Some(row) = rows.try_next().await? {
        for (column, kind) in types.iter().enumerate() {
            match (row.try_get_unchecked::<Option<&[u8]>, _>(column)?, *kind) {
                (None, _) => feed.null(column),
                (Some(cell), "FLOAT") => {
                    let wide =
                        String::from_utf8_lossy(cell).parse::<f64>().map_err(|it| sqlx::Error::Decode(it.into()))?;
                    feed.cell(column, |out| _ = write!(out, "{}", wide as f32));
                }
                // An instant, unlike a DATETIME, so no stated zone may move it.
                (Some(cell), "TIMESTAMP") => feed.cell(column, |out| out.extend(cell.iter().chain(b"Z"))),
                (Some(cell), _) => feed.cell(column, |out| out.extend_from_slice(cell)),
            }
        }
        feed.end_row()?;
    }
    drop(rows);
    // A value that is too long or too big becomes null or is cut, with no more than a warning.
    if wanted.purpose == Purpose::Sifting {
        let count = connection.fetch_one(sqlx::raw_sql(AssertSqlSafe(marked("SELECT @@warning_count")))).await?;
        if count.try_get_unchecked::<&[u8], _>(0)? != b"0" {
            return Err(sqlx::Error::InvalidArgument("the server warned while it compared them".into()));
        }
    }
    Ok(())
}

fn declared(kind: &str) -> Declared {
    match kind {
        "DECIMAL" | "BOOLEAN" | "BIT" | "YEAR" => Declared::Number,
        _ if kind.contains("INT") => Declared::Number,
        "FLOAT" | "DOUBLE" => Declared::Float,
        "DATE" | "DATETIME" | "TIMESTAMP" => Declared::Time,
        "TIME" => Declared::Clock,
        _ => Declared::Text,
    }
}

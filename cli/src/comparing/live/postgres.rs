//! PostgreSQL, through `COPY … TO STDOUT`. The session is in UTC, with ISO dates.

use dimout_reconcile::Declared;
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Column, Executor, PgConnection, SqlSafeStr, Statement, TypeInfo};

use super::wanted::numbered;
use super::{Feed, Purpose, Relation, Wanted, marked, quoted};

pub async fn read(connection: &mut PgConnection, wanted: &Wanted, feed: &mut Feed) -> sqlx::Result<()> {
    let settings = marked("SET statement_timeout = 0; SET lock_timeout = '60s'; SET bytea_output = 'hex'");
    connection.execute(sqlx::raw_sql(AssertSqlSafe(settings))).await?;
    if wanted.purpose == Purpose::Sifting {
        // Compiling so many expressions takes longer than it saves.
        let no_jit = marked("SELECT set_config(name, 'off', false) FROM pg_settings WHERE name = 'jit'");
        connection.execute(sqlx::raw_sql(AssertSqlSafe(no_jit))).await?;
    }
    // Preparing also proves that the query is one whole statement.
    let prepared = connection.prepare(AssertSqlSafe(marked(&wanted.query('"'))).into_sql_str()).await?;
    let (names, types): (Vec<_>, Vec<_>) =
        prepared.columns().iter().map(|it| (it.name(), it.type_info().name())).unzip();
    let list = names.iter().zip(&types).map(|(name, kind)| {
        quoted(name, '"')
            + match *kind {
                "MONEY" => "::numeric",
                "OID" => "::int8",
                // Its padding means nothing.
                "CHAR" | "BPCHAR" => "::text",
                _ => "",
            }
    });
    let bound = |_, time: jiff::ZonedDateTime| time.strftime("'%Y-%m-%d %H:%M:%S%:z'").to_string();
    let select = wanted.select(&numbered(list), &names, '"', bound)?;
    let relation = Relation { select: select.clone(), types: types.iter().map(|kind| (*kind).to_owned()).collect() };
    feed.begin(names.iter().zip(&types).map(|(name, kind)| ((*name).to_owned(), declared(kind))).collect(), relation)?;
    let select = select + &wanted.limit(names.len());

    let is_binary: Vec<bool> = types.iter().map(|kind| *kind == "BYTEA").collect();
    let mut rows = connection.copy_out_raw(&marked(&format!("COPY ({select}) TO STDOUT"))).await?;
    // The server sends each row as a message of its own.
    while let Some(row) = rows.try_next().await? {
        let (mut cells, has_escapes) =
            (row[..row.len().saturating_sub(1)].split(|byte| *byte == b'\t'), row.contains(&b'\\'));
        for (column, is_binary) in is_binary.iter().enumerate() {
            match cells.next().ok_or_else(|| sqlx::Error::Protocol("a short row".into()))? {
                cell if !has_escapes => feed.cell(column, |out| out.extend_from_slice(cell)),
                b"\\N" => feed.null(column),
                cell if *is_binary => {
                    let bytes =
                        hex::decode(cell.get(3..).unwrap_or_default()).map_err(|it| sqlx::Error::Decode(it.into()))?;
                    feed.cell(column, |out| out.extend(bytes));
                }
                cell => feed.cell(column, |out| unescape(cell, out)),
            }
        }
        feed.end_row()?;
    }
    Ok(())
}

fn declared(kind: &str) -> Declared {
    match kind {
        "INT2" | "INT4" | "INT8" | "OID" | "NUMERIC" | "MONEY" => Declared::Number,
        "FLOAT4" | "FLOAT8" => Declared::Float,
        "DATE" | "TIMESTAMP" | "TIMESTAMPTZ" => Declared::Time,
        "TIME" => Declared::Clock,
        "BOOL" => Declared::Flag,
        _ => Declared::Text,
    }
}

/// `COPY TO` writes no escapes but these.
fn unescape(cell: &[u8], out: &mut Vec<u8>) {
    let mut bytes = cell.iter().copied();
    while let Some(byte) = bytes.next() {
        out.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            Some(b'b') => 8,
            Some(b'f') => 12,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(b'v') => 11,
            other => other.unwrap_or(byte),
        });
    }
}

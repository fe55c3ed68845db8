//! Whether an output is young enough: a file by when it was written, a table by one of its columns.
//! Each age is by the clock that stamped it.

use std::path::{Path, PathBuf};

use dimout_model::clock::DAY;
use dimout_model::{Failure, Millis, Result, duration, mask};
use dimout_proto::steps::Fresh;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use crate::changes::allow;
use crate::changes::targets::file_set::FileSet;
use crate::config::{Config, Database};
use crate::database::{self, Connection, Mode};
use crate::steps::launch::Launch;

#[derive(Serialize, Deserialize)]
pub struct Check {
    name: String,
    within: Millis,
    output: Output,
}

#[derive(Serialize, Deserialize)]
enum Output {
    /// Found only when the check runs, since an earlier step may make it.
    Files {
        root: PathBuf,
        shares: Vec<PathBuf>,
    },
    Table {
        database: Database,
        table: Vec<String>,
        column: String,
    },
}

pub fn plan(config: &Config, Fresh { output: name, column, within }: &Fresh) -> Result<Launch> {
    let output = match name.split_once(':').filter(|_| !Path::new(name).is_absolute()) {
        Some((database, table)) => {
            allow::require("compare", &allow::of(config)?.compare, name)?;
            let database = config.databases.iter().find(|it| it.name == database).cloned().ok_or_else(|| {
                Failure::not_found(format!("the host has no database {database}")).hint("add it to its agent.toml")
            })?;
            let table: Vec<_> = table.split('.').map(str::to_owned).collect();
            let is_plain = |name: &String| !name.is_empty() && !name.contains(['"', '`', '\\', '\0']);
            if !table.iter().chain([column]).all(is_plain) {
                return Err(Failure::invalid(format!("the age of {name} needs a column with a date or a time"))
                    .hint("name the table and the column without quotes"));
            }
            Output::Table { database, table, column: column.clone() }
        }
        None if Path::new(name).is_absolute() => {
            Output::Files { root: config.root.clone(), shares: config.shares.clone() }
        }
        None => {
            return Err(Failure::invalid(format!("\"{name}\" is neither a file nor a table"))
                .hint("give a whole path, or DATABASE:SCHEMA.TABLE"));
        }
    };
    super::Check::Fresh(Check { name: name.clone(), within: *within, output }).launch()
}

impl Check {
    pub async fn run(self) -> Result<String> {
        let Self { name, within, output } = self;
        let (newest, age) = match output {
            Output::Files { root, shares } => newest_file(&Config { root, shares, ..Config::default() }, &name)?,
            Output::Table { database, table, column } => {
                let age = newest_row(&database, &table, &column).await?;
                (format!("the newest row of {name}"), age.ok_or_else(|| Failure::refused(format!("{name} is empty")))?)
            }
        };
        let [said, most] = [age.abs(), within].map(duration::words);
        match age {
            // A date in another zone may be some hours ahead.
            _ if age < -DAY => {
                Err(Failure::refused(format!("{newest} is dated {said} from now, which proves nothing")))
            }
            _ if age > within => Err(Failure::refused(format!("{newest} is {said} old, and may be {most} at most"))
                .hint("run or backfill the job first")),
            _ => Ok(format!("{newest} is {} old", duration::words(age.max(0)))),
        }
    }
}

/// A job that fails often leaves an empty file, so that does not count.
fn newest_file(config: &Config, name: &str) -> Result<(String, Millis)> {
    let written = |entry: walkdir::DirEntry| {
        let file = entry.metadata().ok().filter(|it| it.is_file() && it.len() > 0)?;
        Some((jiff::Timestamp::try_from(file.modified().ok()?).ok()?.as_millisecond(), entry.into_path()))
    };
    let (set, bound) = FileSet::find(config, name.as_bytes())?;
    let (at, path) =
        set.walk().filter_map(written).filter(|(_, path)| path.starts_with(bound)).max().ok_or_else(|| {
            Failure::not_found(format!("{name} has nothing in it")).hint("run or backfill the job first")
        })?;
    let shown = mask::path(&config.on_host(&path).to_string_lossy()).unwrap_or_else(|| name.to_owned());
    Ok((shown, jiff::Timestamp::now().as_millisecond() - at))
}

async fn newest_row(database: &Database, table: &[String], column: &str) -> Result<Option<Millis>> {
    let mut connection = database::connect(database, Mode::ReadOnly).await?;
    let table = |quote: char| table.iter().map(|part| format!("{quote}{part}{quote}")).collect::<Vec<_>>().join(".");
    let age = match &mut connection {
        Connection::Postgres(connection) => {
            let age = format!("extract(epoch FROM now() - max(\"{column}\")::timestamptz)");
            let query = format!("SELECT ({age} * 1000)::bigint FROM {}", table('"'));
            sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(connection).await
        }
        Connection::Mysql(connection) => {
            let age = format!("TIMESTAMPDIFF(SECOND, MAX(`{column}`), NOW())");
            // The driver's sessions are in UTC, and the job's were in the server's zone.
            _ = sqlx::raw_sql("SET time_zone = @@global.time_zone").execute(&mut *connection).await;
            let query = format!("SELECT CAST({age} * 1000 AS SIGNED) FROM {}", table('`'));
            sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(connection).await
        }
    };
    connection.close().await;
    age.map_err(|error| {
        let hint = "check the table's and the column's names, and that the agent's account may read them";
        database::failure(&database.name, &error).hint(hint)
    })
}

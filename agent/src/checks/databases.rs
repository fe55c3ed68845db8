//! Accounts, tables, routines and jobs in the databases of `agent.toml`.

use std::time::{Duration, Instant};

use dimout_model::{Failure, mask};
use dimout_proto::checks::{Answer, Probe};
use dimout_readers::catalogs::{Row, of_kind};
use dimout_rules::decommission::commands::{Server, word};
use dimout_rules::decommission::copies::is_copy_in_database;
use dimout_rules::decommission::{State, UNREACHED, What};

use super::looking::{Memory, Seen, answer, found, said};
use super::repeating::Repeating;
use crate::config::Database;
use crate::database::{self, Connection, Mode};
use crate::sensors::Context;
use crate::sensors::catalog::queries::{self, Asked};

const PAUSE: Duration = Duration::from_secs(4);
/// A server spends at most one part in so many of its time on these checks.
const SHARE: u32 = 50;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// How `database::failure` tells of a database that has been dropped, or renamed.
const MISSING: &str = "(SQLSTATE 3D000)";

struct Names {
    database: Database,
    is_elsewhere: bool,
    rows: Result<Vec<Row>, Failure>,
    /// Where the database is missing: those that its server has, if it tells.
    others: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Servers(Vec<Repeating<Names>>);

pub fn is_theirs(probe: &Probe) -> bool {
    !probe.database.is_empty() || probe.what == What::Agent.word()
}

impl Servers {
    pub fn keep_asking(&mut self, context: &Context, probes: &[Probe]) {
        let accounts = probes.iter().filter(|probe| probe.what == What::DatabaseAccount.word());
        context.shared.known.send_if_modified(|known| known.set_retiring(accounts.map(|probe| &*probe.name)));
        if !probes.iter().any(|probe| probe.action.is_empty() && is_theirs(probe)) {
            self.0.clear();
        } else if self.0.is_empty() {
            self.0 = context.config.databases.iter().map(|database| ask(context, database.clone())).collect();
        }
    }

    /// None until every server has answered or failed.
    pub fn answer(&self, probe: &Probe, memory: &mut Memory) -> Option<Answer> {
        let all: Vec<_> = self.0.iter().map(Repeating::latest).collect::<Option<_>>()?;
        if probe.what == What::Agent.word() {
            let found = all.iter().filter_map(|names| names.own_account()).collect();
            return Some(answer(probe, Ok(Answer { found, ..said(State::Present, "") })));
        }
        let own = all.iter().filter(|names| names.has(&probe.database) || names.database.name == memory.note);
        let mut answers = Vec::new();
        for names in own.collect::<Vec<_>>() {
            memory.note.clone_from(&names.database.name);
            answers.push(Answer { elsewhere: names.is_elsewhere, ..answer(probe, names.look(probe, memory)) });
        }
        // Where two servers have a database of this name, it is gone once it is gone from both.
        let least_done = answers.into_iter().min_by_key(|answer| answer.state.parse::<State>().ok());
        let unlisted = || format!("{UNREACHED} {}", probe.database);
        Some(least_done.unwrap_or_else(|| answer(probe, Err(unlisted()))))
    }
}

fn ask(context: &Context, database: Database) -> Repeating<Names> {
    let mut kept = None;
    Repeating::start(context, move |context| {
        let started = Instant::now();
        let asking = async {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => database::connect(&database, Mode::ReadOnly).await?,
            };
            let rows = queries::ask(&mut connection, Asked::Names).await;
            kept = rows.is_ok().then_some(connection);
            rows.map_err(|error| database::failure(&database.name, &error))
        };
        let silent = |_| Err(Failure::unavailable(format!("database {} does not answer", database.name)));
        let rows = context.block_on(async { tokio::time::timeout(LONGEST_WAIT, asking).await.unwrap_or_else(silent) });
        let pause = if rows.is_ok() { (started.elapsed() * SHARE).clamp(PAUSE, LONGEST_PAUSE) } else { PAUSE };
        let is_missing = rows.as_ref().is_err_and(|failure| failure.message.ends_with(MISSING));
        let listing = async { tokio::time::timeout(LONGEST_WAIT, others(&database)).await.ok().flatten() };
        let others = if is_missing { context.block_on(listing) } else { None };
        let is_elsewhere = database::other_host(&database).is_some();
        (Names { is_elsewhere, database: database.clone(), rows, others }, pause)
    })
}

/// The databases of a PostgreSQL server, by way of the one that every server has.
async fn others(database: &Database) -> Option<Vec<String>> {
    let url = format!("{}{}dbname=postgres", database.url, if database.url.contains('?') { '&' } else { '?' });
    let mut connection = database::connect(&Database { url, ..database.clone() }, Mode::ReadOnly).await.ok()?;
    let Connection::Postgres(postgres) = &mut connection else { return None };
    let names = sqlx::query_scalar("SELECT datname::text FROM pg_database").fetch_all(postgres).await;
    connection.close().await;
    names.ok()
}

impl Names {
    fn server(&self) -> Server {
        if self.database.url.starts_with("postgres") { Server::Postgres } else { Server::Mysql }
    }

    fn in_url(&self) -> String {
        mask::Url::parse(&self.database.url).map(|url| url.path.trim_matches('/').to_owned()).unwrap_or_default()
    }

    fn has(&self, database: &str) -> bool {
        match &self.rows {
            Ok(rows) => of_kind(rows, "database").any(|row| row.name.eq_ignore_ascii_case(database)),
            Err(_) => [&self.database.name, &self.in_url()].iter().any(|name| name.eq_ignore_ascii_case(database)),
        }
    }

    /// The account that dimout signs in with, unless that is the server's own.
    fn own_account(&self) -> Option<Probe> {
        let rows = self.rows.as_ref().ok()?;
        let account = of_kind(rows, "self").next().filter(|row| !["postgres", "root"].contains(&&*row.name))?;
        let first = || Some(of_kind(rows, "database").next()?.name.clone());
        let database = Some(self.in_url()).filter(|name| self.has(name)).or_else(first)?;
        Some(Probe { database, ..found(What::DatabaseAccount, &account.name, "") })
    }

    fn look(&self, probe: &Probe, memory: &mut Memory) -> Seen {
        let what: What = probe.what.parse().map_err(|failure: Failure| failure.message)?;
        let rows = match &self.rows {
            Ok(rows) => rows,
            Err(failure) if failure.message.ends_with(MISSING) && what != What::DatabaseAccount => {
                let unlisted = "its database is missing, and the server does not tell whether it was renamed";
                let mut others = self.others.as_ref().ok_or(unlisted)?.iter();
                let is_it = |other: &&String| {
                    other.eq_ignore_ascii_case(&probe.database) || is_copy_in_database(&probe.database, "", other)
                };
                return Ok(match others.find(is_it) {
                    Some(other) => said(State::Disabled, format!("its database is still there as {other}")),
                    None => said(State::Gone, "its database has been dropped"),
                });
            }
            Err(failure) => return Err(failure.message.clone()),
        };
        let server = self.server();
        let database =
            of_kind(rows, "database").map(|row| &row.name).find(|name| name.eq_ignore_ascii_case(&probe.database));
        let (kind, needs) = match (what, probe.keys.first().and_then(|key| key.split(':').next())) {
            (What::DatabaseAccount, _) => ("account", &["accounts"][..]),
            (What::Database, _) => ("database", &["grants"][..]),
            (What::Table, _) => ("table", &["grants"][..]),
            (_, Some("job")) => ("job", &["grants", "pg_cron"][..]),
            (_, Some("trigger")) => ("trigger", &["grants"][..]),
            _ => ("routine", &["grants"][..]),
        };
        let wanted = if what == What::Database { &probe.database } else { &probe.name }.to_lowercase();
        let in_database = |row: &&Row| {
            server != Server::Mysql || row.owner.is_empty() || row.owner.eq_ignore_ascii_case(&probe.database)
        };
        let (own, others): (Vec<_>, Vec<_>) =
            of_kind(rows, kind).filter(in_database).partition(|row| is_named(row, &wanted));
        let is_set_aside = |row: &&&Row| is_copy_in_database(&wanted, &row.owner, &row.name);
        let mut copies = others.iter().filter(is_set_aside).map(|row| full_name(row));
        if own.is_empty() {
            if let Some(lack) = of_kind(rows, "lacks").find(|row| needs.contains(&&*row.name)) {
                return Err(format!(
                    "dimout's account cannot see everything ({}); docs/catalogs.md lists its grants",
                    lack.name
                ));
            }
            let copy = copies.find(|copy| !memory.neighbours.contains(copy));
            return Ok(copy
                .map_or(said(State::Gone, ""), |copy| said(State::Disabled, format!("it is still there as {copy}"))));
        }
        if memory.identity.replace([0; 3]).is_none() {
            memory.neighbours = copies.collect();
        }
        let answer = match (own.iter().all(|row| row.state == "off"), what) {
            (true, What::DatabaseAccount) => said(State::Disabled, "it cannot sign in, and still exists"),
            (true, _) => said(State::Disabled, "it is switched off"),
            _ => said(State::Present, ""),
        };
        // A name with no schema may fit several, of which only one is the job's.
        let is_certain = own.iter().all(|row| (&row.name, &row.owner) == (&own[0].name, &own[0].owner));
        let statements: Vec<_> = own.iter().map(|row| drop_statement(server, row)).collect();
        let command = match (server, what) {
            _ if !is_certain => String::new(),
            (Server::Postgres, What::Database) => {
                // The agent's own sessions would be in the way. Anybody else's still are.
                let own_sessions = format!(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
                     WHERE datname = current_database() AND application_name = '{}'",
                    database::APPLICATION
                );
                format!("{} && dropdb -- {}", server.run(&own[0].name, &own_sessions), word(&own[0].name))
            }
            _ => server.run(database.unwrap_or(&probe.database), &statements.join("; ")),
        };
        Ok(Answer { command, ..answer })
    }
}

fn full_name(row: &Row) -> String {
    let table = if row.kind == "trigger" { &*row.detail } else { "" };
    [&*row.owner, table, &row.name].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
}

fn is_named(row: &Row, wanted: &str) -> bool {
    let full = full_name(row).to_lowercase();
    full == wanted
        || !row.owner.is_empty() && (full.ends_with(&format!(".{wanted}")) || wanted.ends_with(&format!(".{full}")))
}

fn drop_statement(server: Server, row: &Row) -> String {
    let (name, schema) = (server.name(&row.name), server.name(&row.owner));
    match (&*row.kind, server) {
        ("account", Server::Mysql) => format!("DROP USER {name}@{}", server.name(&row.target)),
        // With its objects handed on, DROP OWNED takes only its privileges.
        ("account", _) => format!("REASSIGN OWNED BY {name} TO CURRENT_USER; DROP OWNED BY {name}; DROP ROLE {name}"),
        ("database", _) => format!("DROP DATABASE {name}"),
        ("job", Server::Postgres) => format!("SELECT cron.unschedule({})", row.detail),
        ("trigger", Server::Postgres) => format!("DROP {} {name} ON {schema}.{}", row.target, server.name(&row.detail)),
        _ => format!("DROP {} {schema}.{name}{}", row.target, row.detail),
    }
}

//! Whether a job's own database credentials still sign in. Each is tried once, as the job's user.

use std::path::{Path, PathBuf};
use std::time::Duration;

use dimout_model::clock::timestamp;
use dimout_model::{Clock, Failure, Millis, Result, mask};
use dimout_proto::steps::Credential;
use dimout_readers::scripts::SignIn;
use dimout_sql::Dialect;
use dimout_survey::Present;
use serde::{Deserialize, Serialize};
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError};
use sqlx::postgres::PgConnectOptions;

use crate::config::{Config, Database};
use crate::database::{self, APPLICATION, Connection, Mode};
use crate::os::programs::acting_as;
use crate::steps::launch::Launch;
use crate::steps::schedulers;

const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const POSTGRES_SOCKETS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const MYSQL_SOCKETS: [&str; 3] = ["/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock", "/tmp/mysql.sock"];
const MARIADB_EXPIRY: &str = "SELECT CAST(MIN(changed + days * 86400) * 1000 AS SIGNED) FROM (
    SELECT JSON_VALUE(Priv, '$.password_last_changed') AS changed, COALESCE(
        NULLIF(JSON_VALUE(Priv, '$.password_lifetime') + 0, -1), @@default_password_lifetime) AS days
    FROM mysql.global_priv WHERE User = ?) AS accounts WHERE days > 0 AND changed > 0";

#[derive(Serialize, Deserialize)]
pub struct Check {
    uid: u32,
    attempts: Vec<Attempt>,
    /// The agent's own accounts, which can tell when another's password expires.
    databases: Vec<Database>,
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    /// With a state already, it is not tried.
    credential: Credential,
    is_postgres: bool,
    host: String,
    port: u16,
    socket: Option<PathBuf>,
    database: String,
    account: String,
    password: String,
}

pub fn plan(config: &Config, job: &Present, account: &str) -> Result<Launch> {
    let wanted = job.secrets.sign_ins.iter().filter(|it| account.is_empty() || it.account == account);
    let attempts: Vec<_> = wanted.map(|it| Attempt::of(config, it)).collect();
    if attempts.is_empty() {
        let whose = if account.is_empty() { String::new() } else { format!(" as {account}") };
        return Err(Failure::not_found(format!(
            "{} is not seen to sign in to a database{whose}",
            job.job.definition.name
        ))
        .hint("check its credential with an action"));
    }
    if !config.watch_machine {
        return Err(Failure::refused("this machine is not the host, and would reach other servers than the job does")
            .hint("check its credential with an action"));
    }
    let uid = schedulers::user(config, job)?.uid;
    super::Check::SignIn(Check { uid, attempts, databases: config.databases.clone() }).launch()
}

impl Check {
    pub async fn run(self, found: &mut Vec<Credential>) -> Result<String> {
        for attempt in &self.attempts {
            let mut credential = attempt.credential.clone();
            if credential.state.is_empty() {
                let state;
                (state, credential.why, credential.expires) = self.judge(attempt).await?;
                credential.state = state.into();
            }
            found.push(credential);
        }
        let line = |it: &Credential| format!("{} on {}: {}", it.account, it.target, it.why);
        let bad: Vec<_> = found.iter().filter(|it| it.state != "valid").map(line).collect();
        if bad.is_empty() {
            return Ok(found.iter().map(line).collect::<Vec<_>>().join("; "));
        }
        let hint = match found.iter().any(|it| it.state == "expired" || it.state == "refused") {
            true => "renew it on the server, and where the job keeps it",
            false => "see that the server runs, or check this credential with an action",
        };
        Err(Failure::refused(bad.join("; ")).hint(hint))
    }

    async fn judge(&self, attempt: &Attempt) -> Result<(&'static str, String, Option<Millis>)> {
        // A server may go by who is at the other end of its socket.
        let tried = acting_as(self.uid, tokio::time::timeout(TIME_TO_CONNECT, attempt.connect())).await?;
        let error = match tried.unwrap_or_else(|_| Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into())) {
            Ok(connection) => {
                let expires = match attempt.is_postgres {
                    true => attempt.expiry(connection).await,
                    false => self.expiry(attempt, Some(connection)).await,
                };
                // One that has passed belongs to a password that is not used.
                let expires = expires.filter(|at| !attempt.password.is_empty() && *at > Clock::default().now());
                return Ok(("valid", "it signs in".into(), expires));
            }
            Err(error) => error,
        };
        let Some(answer) = error.as_database_error() else {
            return Ok(("unknown", database::failure("server", &error).message.replacen("database", "its", 1), None));
        };
        let number = answer.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number);
        let expires = self.expiry(attempt, None).await;
        let passed = expires.filter(|at| *at <= Clock::from_env().now());
        let (state, why) = match (number, &*answer.code().unwrap_or_default(), passed) {
            (Some(1820 | 1862), _, None) => ("expired", "its password has expired".into()),
            (Some(1820 | 1862), _, Some(at)) | (None, "28P01", Some(at)) => {
                ("expired", format!("its password expired at {:.0}", timestamp(at)))
            }
            // PostgreSQL tells a client no more than that, and so only another account can.
            (None, "28P01", None) if !self.databases.iter().any(|it| attempt.is_on(it)) => {
                ("refused", "its password is wrong or has expired, or the account is gone".into())
            }
            (Some(1045 | 1698), ..) | (None, "28P01", _) => {
                ("refused", "its password is wrong, or the account is gone".into())
            }
            (Some(3118 | 4151), ..) => ("refused", "the account is locked".into()),
            (Some(1044 | 1049), ..) | (None, "3D000" | "42501", _) => {
                ("refused", "it may not use that database".into())
            }
            (Some(1130), ..) | (None, "28000", _) => {
                ("refused", "the account is locked, gone, or not let in from here".into())
            }
            (_, code, _) => ("unknown", format!("its server answered with an error (SQLSTATE {code})")),
        };
        Ok((state, why, expires))
    }

    /// Asks the agent's own account on the same server, once the job's connection is closed.
    async fn expiry(&self, attempt: &Attempt, open: Option<Connection>) -> Option<Millis> {
        if let Some(connection) = open {
            connection.close().await;
        }
        let own = self.databases.iter().find(|it| attempt.is_on(it))?;
        attempt.expiry(database::connect(own, Mode::ReadOnly).await.ok()?).await
    }
}

impl Attempt {
    fn of(config: &Config, it: &SignIn) -> Self {
        let is_postgres = it.dialect == Dialect::Postgres;
        let port = it.port.parse().unwrap_or(if is_postgres { 5432 } else { 3306 });
        let local = |path: &str| config.local(Path::new(path));
        let first = |usual: &[&str], name: &str| {
            let is_there = |path: &&&str| local(&format!("{path}{name}")).exists();
            local(usual.iter().find(is_there).unwrap_or(&usual[0]))
        };
        let socket = match &*it.host {
            _ if cfg!(windows) => None,
            host if host.starts_with('/') => Some(local(host)),
            "" if is_postgres => Some(first(&POSTGRES_SOCKETS, &format!("/.s.PGSQL.{port}"))),
            "" | "localhost" if !is_postgres && !it.socket.is_empty() => Some(local(&it.socket)),
            "" | "localhost" if !is_postgres && it.port.is_empty() => Some(first(&MYSQL_SOCKETS, "")),
            _ => None,
        };
        let host = if it.host.is_empty() || socket.is_some() { "localhost" } else { &it.host };
        let is_open = || local(&it.place).metadata().is_ok_and(|file| dimout_os::has_open_mode(&file));
        let (state, why) = match it.dialect {
            Dialect::Postgres | Dialect::Mysql if !it.is_known() => {
                ("unknown", "it is worked out only when the job runs")
            }
            Dialect::Postgres if it.is_pgpass && is_open() => {
                ("refused", "others can read its file, so psql ignores it")
            }
            Dialect::Postgres | Dialect::Mysql => ("", ""),
            _ => ("unknown", "only PostgreSQL and MariaDB can be tried"),
        };
        let shown = |name: &str| if name.is_empty() || mask::is_name(name) { name } else { mask::HIDDEN }.to_owned();
        let server = if host.parse::<std::net::IpAddr>().is_ok() { host.to_owned() } else { shown(host) };
        let target = format!("{server}/{}", shown(&it.database)).trim_end_matches('/').to_owned();
        let (account, place, state, why) = (shown(&it.account), it.place.clone(), state.into(), why.into());
        let credential = Credential { account, target, place, state, why, expires: None };
        let SignIn { database, account, password, .. } = it.clone();
        Self { credential, is_postgres, host: host.to_owned(), port, socket, database, account, password }
    }

    async fn connect(&self) -> sqlx::Result<Connection> {
        if self.is_postgres {
            let options = PgConnectOptions::new_without_pgpass().host(&self.host).port(self.port);
            let options = self.socket.iter().fold(options, PgConnectOptions::socket).username(&self.account);
            let options = options.password(&self.password).database(&self.database).application_name(APPLICATION);
            return options.disable_statement_logging().connect().await.map(Connection::Postgres);
        }
        let options = MySqlConnectOptions::new().host(&self.host).port(self.port).username(&self.account);
        let mut options = self.socket.iter().fold(options, MySqlConnectOptions::socket);
        if !self.password.is_empty() {
            options = options.password(&self.password);
        }
        if !self.database.is_empty() {
            options = options.database(&self.database);
        }
        let mut connection = options.disable_statement_logging().connect().await?;
        // MariaDB lets an expired password in, and then refuses each statement.
        sqlx::raw_sql("SELECT 1").execute(&mut connection).await?;
        Ok(Connection::Mysql(connection))
    }

    fn is_on(&self, own: &Database) -> bool {
        let server = database::server(own).filter(|_| own.url.starts_with("postgres") == self.is_postgres);
        server.is_some_and(|(host, port)| port == self.port && database::is_one_host(&host, &self.host))
    }

    async fn expiry(&self, mut connection: Connection) -> Option<Millis> {
        let found = match &mut connection {
            Connection::Postgres(connection) => {
                let query = "SELECT (extract(epoch FROM greatest(rolvaliduntil, 'epoch')) * 1000)::bigint FROM pg_roles
                             WHERE rolname = $1 AND rolvaliduntil < 'infinity'";
                sqlx::query_scalar(query).bind(&self.account).fetch_one(connection).await
            }
            Connection::Mysql(connection) => {
                sqlx::query_scalar(MARIADB_EXPIRY).bind(&self.account).fetch_one(connection).await
            }
        };
        connection.close().await;
        found.ok().flatten()
    }
}

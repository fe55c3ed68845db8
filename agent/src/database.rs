//! Connections to the databases that `agent.toml` names.

use std::net::ToSocketAddrs;
use std::str::FromStr;
use std::time::Duration;

use dimout_model::{Failure, Result};
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection};
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{ConnectOptions, Connection as _};

use crate::config::Database;

/// What dimout's own sessions call themselves, so that their statements never count as use.
pub const APPLICATION: &str = "dimout";
const TIME_TO_CONNECT: Duration = Duration::from_secs(10);

pub enum Connection {
    Postgres(PgConnection),
    Mysql(MySqlConnection),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The server refuses any change, and gives up on a statement that waits or runs long.
    ReadOnly,
    ReadWrite,
}

impl Database {
    pub fn password(&self) -> Result<Option<String>> {
        crate::config::password_in(self.password_file.as_ref())
    }
}

pub async fn connect(database: &Database, mode: Mode) -> Result<Connection> {
    let name = &database.name;
    let password = database.password()?;
    let password = password.as_deref();
    // The parser's own message may quote the password.
    let bad_url = || {
        Failure::invalid(format!("the url of database {name} is not one of PostgreSQL or MariaDB"))
            .hint("write it as postgres://USER@HOST/DATABASE or mysql://USER@HOST/DATABASE")
    };
    let connecting = async {
        match database.url.split_once("://").map(|(scheme, _)| scheme) {
            Some("postgres" | "postgresql") => {
                let options = PgConnectOptions::from_str(&database.url).map_err(|_| bad_url())?;
                postgres(options, password, mode).await.map_err(|error| failure(name, &error))
            }
            Some("mysql" | "mariadb") => {
                let options = MySqlConnectOptions::from_str(&database.url).map_err(|_| bad_url())?;
                mysql(options, password, mode).await.map_err(|error| failure(name, &error))
            }
            _ => Err(bad_url()),
        }
    };
    tokio::time::timeout(TIME_TO_CONNECT, connecting)
        .await
        .unwrap_or_else(|_| Err(failure(name, &std::io::Error::from(std::io::ErrorKind::TimedOut).into())))
}

/// Its host and port.
pub fn server(database: &Database) -> Option<(String, u16)> {
    match database.url.starts_with("postgres") {
        true => PgConnectOptions::from_str(&database.url).ok().map(|it| (it.get_host().to_owned(), it.get_port())),
        false => MySqlConnectOptions::from_str(&database.url).ok().map(|it| (it.get_host().to_owned(), it.get_port())),
    }
}

/// The server's host, unless that is this one. A name that does not resolve is taken for another's.
pub fn other_host(database: &Database) -> Option<String> {
    server(database).map(|(host, _)| host).filter(|host| !is_here(host))
}

pub fn is_one_host(one: &str, other: &str) -> bool {
    let others = addresses(other);
    is_here(one) && is_here(other) || addresses(one).iter().any(|address| others.contains(address))
}

fn addresses(host: &str) -> Vec<std::net::IpAddr> {
    (host.trim_matches(['[', ']']), 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect()
}

fn is_here(host: &str) -> bool {
    let own = crate::sensors::host::addresses();
    host.starts_with('/') || addresses(host).iter().any(|address| address.is_loopback() || own.contains(address))
}

async fn postgres(mut options: PgConnectOptions, password: Option<&str>, mode: Mode) -> sqlx::Result<Connection> {
    if let Some(password) = password {
        options = options.password(password);
    }
    let mut connection = options.application_name(APPLICATION).disable_statement_logging().connect().await?;
    if mode == Mode::ReadOnly {
        let limits = "SET default_transaction_read_only = on; SET statement_timeout = '60s'; SET lock_timeout = '2s'";
        sqlx::raw_sql(limits).execute(&mut connection).await?;
    }
    Ok(Connection::Postgres(connection))
}

async fn mysql(mut options: MySqlConnectOptions, password: Option<&str>, mode: Mode) -> sqlx::Result<Connection> {
    if let Some(password) = password {
        options = options.password(password);
    }
    let mut connection = options.disable_statement_logging().connect().await?;
    if mode == Mode::ReadOnly {
        sqlx::raw_sql("SET SESSION TRANSACTION READ ONLY; SET SESSION lock_wait_timeout = 2")
            .execute(&mut connection)
            .await?;
    }
    Ok(Connection::Mysql(connection))
}

impl Connection {
    /// Takes leave of the server, which would otherwise log a lost connection.
    pub async fn close(self) {
        _ = match self {
            Self::Postgres(connection) => connection.close().await,
            Self::Mysql(connection) => connection.close().await,
        };
    }
}

/// An error in dimout's own words, since a server's may hold values.
pub fn failure(database: &str, error: &sqlx::Error) -> Failure {
    let (what, hint) = match error {
        sqlx::Error::Database(error) => {
            let state = error.code().unwrap_or_default();
            let (what, hint) = match &*state {
                "28000" | "28P01" => ("refused the sign-in", "check the user in its url, and its password_file"),
                "3D000" => ("does not exist on its server", "check the last part of its url"),
                "42501" | "42000" => ("denied access", "grant the account what docs/catalogs.md lists"),
                "55P03" | "57014" => ("was too busy to answer", "try again when it is quieter"),
                _ => ("answered with an error", "the server's own log has the text"),
            };
            (format!("{what} (SQLSTATE {state})"), hint)
        }
        sqlx::Error::Io(error) => {
            (format!("cannot be reached: {}", error.kind()), "check its url, and that its server runs")
        }
        sqlx::Error::Tls(_) => ("failed the TLS handshake".into(), "check sslmode and sslrootcert in its url"),
        _ => ("gave an answer that was not understood".into(), "check that its url names the right kind of server"),
    };
    Failure::unavailable(format!("database {database} {what}")).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_on_another_host_is_told_from_one_here() {
        let other = |url| other_host(&toml::from_str(&format!("name = 'dwh'\nurl = '{url}'")).unwrap());
        for url in ["postgres://a@127.0.0.1/d", "postgres:///d?host=/run/postgresql", "mysql://a@[::1]:3307/d"] {
            assert_eq!(other(url), None, "{url}");
        }
        for url in ["postgres://a@203.0.113.9/d", "mysql://a@203.0.113.9/d"] {
            assert_eq!(other(url).as_deref(), Some("203.0.113.9"));
        }
    }
}

//! What PostgreSQL's messages mean, given those that their session logged before.

use bstr::ByteSlice;
use dimout_model::Millis;
use dimout_sql::Dialect;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::audit::Audit;
use crate::logs::{Place, Reason, Report, Sessions, Statement, Who};
use crate::query_logs::words::starts_with_word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Anything that reports no failure.
    Log,
    Error,
    // These add to the message before them.
    Detail,
    Context,
    Statement,
    Other,
}

impl Level {
    pub fn named(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"LOG" | b"INFO" | b"NOTICE" | b"WARNING" | b"DEBUG" | b"LOGG" => Self::Log,
            b"ERROR" | b"FATAL" | b"PANIC" => Self::Error,
            b"FEHLER" | b"ERREUR" | b"ERRORE" | b"FEL" | b"FATALE" | b"FATALT" => Self::Error,
            b"DETAIL" => Self::Detail,
            b"CONTEXT" | b"ZUSAMMENHANG" | b"CONTEXTO" | b"CONTEXTE" | b"CONTESTO" | b"KONTEXT" => Self::Context,
            b"STATEMENT" | b"ANWEISUNG" | b"SENTENCIA" | b"INSTRUCTION" | b"ISTRUZIONE" | b"SATS" => Self::Statement,
            b"HINT" | b"QUERY" | b"LOCATION" | b"BACKTRACE" => Self::Other,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub at: Millis,
    pub who: Who<'a>,
    pub level: Level,
    pub message: &'a [u8],
}

#[derive(Default)]
pub struct Server {
    sessions: Sessions<Session>,
}

#[derive(Default)]
struct Session {
    /// User, database, client and program, from the lines that `log_connections` writes.
    connected: [Box<[u8]>; 4],
    /// A hash of the user and database in its prefix. When they change, the pid has been used again.
    identity: u64,
    last: Last,
    /// The error whose statement is yet to come.
    error: Option<Error>,
    audit: Audit,
}

/// The session's latest statement.
#[derive(Default)]
pub struct Last {
    pub hash: u64,
    pub place: Place,
    pub stage: Stage,
    /// Its text, if it is an `EXECUTE`.
    execute: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Over,
    /// Logged before it ran, by the simple protocol.
    Started,
    Bound,
    /// Logged before it ran, but after it was parsed and bound.
    Executing,
    Audited,
}

struct Error {
    /// `None` for a failure that is no refusal.
    refusal: Option<(Reason, Box<[u8]>)>,
    in_function: bool,
}

impl Server {
    /// An entry that comes whole, with its detail, context and statement.
    pub fn whole(&mut self, entry: &Entry, [detail, context, statement]: [&[u8]; 3], out: &mut Report) {
        self.entry(entry, out);
        for (level, message) in [(Level::Detail, detail), (Level::Context, context), (Level::Statement, statement)] {
            if !message.is_empty() {
                self.entry(&Entry { level, message, ..*entry }, out);
            }
        }
    }

    pub fn entry(&mut self, entry: &Entry, out: &mut Report) {
        let Entry { at, who, level, message } = *entry;
        let english = matches!(level, Level::Log | Level::Error).then(|| super::languages::english(message)).flatten();
        let message = english.as_ref().map_or(message, String::as_bytes);
        let ends = level == Level::Log && message.starts_with(b"disconnection: ");
        if ends || level == Level::Log && message.starts_with(b"connection received: ") {
            self.sessions.remove(who.session);
            out.session_ended(who.session);
        }
        if ends {
            return;
        }
        let session = self.sessions.entry(who.session);
        if !who.user.is_empty() {
            let identity = xxh3_64_with_seed(who.user, xxh3_64(who.database));
            if session.identity != 0 && session.identity != identity {
                *session = Session::default();
                out.session_ended(who.session);
            }
            session.identity = identity;
        }
        // With no pid in the prefix, there is no telling whose connection it is.
        if level == Level::Log && who.session != 0 && message.starts_with(b"connection ") {
            return session.connect(message);
        }

        let Session { connected: [user, database, client, program], last, error, audit, .. } = session;
        let who = Who {
            user: or(who.user, user),
            database: or(who.database, database),
            client: or(who.client, client),
            program: or(who.program, program),
            ..who
        };
        let statement = Statement { at, who, dialect: Dialect::Postgres, sql: b"" };
        if matches!(level, Level::Log | Level::Error)
            && let Some(Error { refusal: Some((reason, table)), .. }) = error.take()
        {
            // `log_min_error_statement` withheld its statement.
            out.refused(&statement, reason, &table, (last.stage == Stage::Started).then_some(last.place.offset));
        }
        match level {
            Level::Log => match message.strip_prefix(b"AUDIT: ") {
                Some(row) => audit.row(row, &statement, last, out),
                None => last.log(message, &statement, out),
            },
            Level::Error if message.starts_with(b"role ") && message.ends_with(b" is not permitted to log in") => {
                out.endpoint(at, &who, b"postgres", Some(Reason::SignIn));
            }
            Level::Error if is_failed_sign_in(message, who.user) => {
                out.endpoint(at, &who, b"postgres", Some(Reason::Stranger));
            }
            Level::Error => *error = Error::of(message),
            Level::Context => error.iter_mut().for_each(|error| error.in_function = true),
            Level::Statement => {
                if let Some(error) = error.take() {
                    last.failed(&error, &Statement { sql: message, ..statement }, out);
                }
            }
            Level::Detail => {
                if let Some(sql) = message.strip_prefix(b"prepare: ").filter(|_| !last.execute.is_empty()) {
                    out.recall(&Statement { sql, ..statement });
                    out.from(last.place, |out| out.statement(&Statement { sql: &last.execute, ..statement }));
                }
            }
            Level::Other => {}
        }
    }
}

fn or<'a>(first: &'a [u8], second: &'a [u8]) -> &'a [u8] {
    if first.is_empty() { second } else { first }
}

impl Session {
    fn connect(&mut self, message: &[u8]) {
        if let Some(host) = message.strip_prefix(b"connection received: host=") {
            self.connected[2] = client(before(host, " port=")).into();
        } else if let Some([user, database, program]) = authorized(message) {
            (self.connected[0], self.connected[1], self.connected[3]) = (user.into(), database.into(), program.into());
        }
    }
}

/// Both name the session's own user, unlike the error of a statement about some other role.
fn is_failed_sign_in(message: &[u8], user: &[u8]) -> bool {
    let named = message.strip_prefix(b"role \"").and_then(|rest| rest.strip_suffix(b"\" does not exist"));
    let refused = || message.split_once_str(" authentication failed for user \"")?.1.strip_suffix(b"\"");
    named.or_else(refused) == Some(user)
}

/// The user, database and program of a `connection authorized` message.
pub fn authorized(message: &[u8]) -> Option<[&[u8]; 3]> {
    let rest = before(before(message.strip_prefix(b"connection authorized: user=")?, " SSL enabled"), " GSS (");
    let (rest, program) = rest.split_once_str(" application_name=").unwrap_or((rest, b""));
    let (user, database) = rest.split_once_str(" database=")?;
    Some([user, database, program])
}

fn before<'a>(text: &'a [u8], end: &str) -> &'a [u8] {
    &text[..text.find(end).unwrap_or(text.len())]
}

/// A client with no `(port)`, and nothing for a local socket.
pub fn client(host: &[u8]) -> &[u8] {
    if host.starts_with(b"[local]") { b"" } else { before(host, "(") }
}

impl Last {
    fn log(&mut self, message: &[u8], statement: &Statement, out: &mut Report) {
        let timed = message.strip_prefix(b"duration: ").and_then(|rest| rest.get(rest.find_byte(b'm')? + 2..));
        let message = timed.unwrap_or(message).trim_ascii_start();
        let named = |step: &[u8]| {
            let rest = message.strip_prefix(step)?;
            Some(&rest[rest.find_iter(":").find(|&colon| matches!(rest.get(colon + 1), Some(b' ') | None))? + 1..])
        };
        let (sql, stage) = if let Some(sql) = message.strip_prefix(b"statement:") {
            (sql, Stage::Started)
        } else if let Some(sql) = named(b"bind ").filter(|_| timed.is_some()) {
            (sql, Stage::Bound)
        } else if let Some(sql) = named(b"execute ").filter(|_| !message.starts_with(b"execute fetch from ")) {
            (sql, Stage::Executing)
        } else {
            return;
        };
        // A log of slow steps may hold a bind with no execute, so the first of the two counts.
        let hash = hash(sql);
        let counted = hash == self.hash
            && (self.stage == Stage::Bound && stage == Stage::Executing
                || self.stage == Stage::Audited && timed.is_some() && stage != Stage::Bound);
        if !counted {
            (self.hash, self.place) = (hash, out.place());
            out.statement(&Statement { sql, ..*statement });
        }
        self.stage = if timed.is_some() && stage != Stage::Bound { Stage::Over } else { stage };
        self.execute.clear();
        if starts_with_word(sql, b"execute") {
            self.execute.extend_from_slice(sql);
        }
    }

    fn failed(&mut self, error: &Error, statement: &Statement, out: &mut Report) {
        let logged = match std::mem::take(&mut self.stage) {
            _ if self.hash != hash(statement.sql) => false,
            Stage::Over => false,
            // Names are looked up, and a query's rights checked, before `execute` is logged. So
            // that line was an earlier run of the same text, which succeeded.
            Stage::Executing | Stage::Audited if !error.in_function => match error.refusal {
                Some((Reason::Denied, _)) => !starts_with_word(statement.sql, b"select"),
                Some(_) => false,
                None => true,
            },
            _ => true,
        };
        match &error.refusal {
            Some((reason, table)) => out.refused(statement, *reason, table, logged.then_some(self.place.offset)),
            None if !logged => out.statement(statement),
            None => {}
        }
    }
}

pub fn hash(sql: &[u8]) -> u64 {
    xxh3_64(sql.trim_ascii())
}

impl Error {
    /// `None` for a mistake of syntax, which counts for nothing.
    fn of(message: &[u8]) -> Option<Self> {
        if message.starts_with(b"syntax error") || message.starts_with(b"unterminated ") {
            return None;
        }
        let message = before(message, " at character ");
        let denied = message.strip_prefix(b"permission denied for ").or(message.strip_prefix(b"must be owner of "));
        let missing = message.strip_suffix(b" does not exist").filter(|what| !what.starts_with(b"column "));
        let (reason, what) =
            denied.map(|what| (Reason::Denied, what)).or(missing.map(|what| (Reason::Missing, what))).unzip();
        let refusal = reason.zip(what).and_then(|(reason, what)| {
            let kinds = ["relation ", "table ", "view ", "materialized view ", "foreign table "];
            let table = kinds.iter().find_map(|kind| what.strip_prefix(kind.as_bytes()));
            let table = table.map(|table| table.trim_with(|c| c == '"'));
            Some((reason, table.or(what.starts_with(b"schema ").then_some(b""))?.into()))
        });
        Some(Self { refusal, in_function: false })
    }
}

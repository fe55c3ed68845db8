//! Spark SQL, through the host's own pyspark and its settings. `spark.py` holds the session, and describes the answers.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use dimout_agent::config::Database;
use dimout_model::{Failure, Result};
use dimout_reconcile::{Declared, Value};
use serde_json::json;

use super::wanted::numbered;
use super::{Feed, Relation, Wanted, broke_off, failure, marked, quoted};

/// By URL. A session takes long to start, and a local metastore admits only one.
static SESSIONS: Mutex<BTreeMap<String, Result<Session>>> = Mutex::new(BTreeMap::new());

struct Session {
    python: Child,
    /// Only its owner can reach the socket in it.
    folder: tempfile::TempDir,
}

/// Ends them all when it is dropped.
pub struct Sessions;

impl Drop for Sessions {
    fn drop(&mut self) {
        SESSIONS.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

impl Drop for Session {
    /// Waiting closes its input, which is its sign to stop.
    fn drop(&mut self) {
        _ = self.python.wait();
    }
}

pub fn is_url(url: &str) -> bool {
    url.starts_with("spark://") || url.starts_with("sc://")
}

impl Session {
    fn start(database: &Database) -> Result<Self> {
        let folder = crate::os::socket_folder()?;
        let program = std::env::var_os("PYSPARK_DRIVER_PYTHON").or_else(|| std::env::var_os("PYSPARK_PYTHON"));
        let mut command = Command::new(program.unwrap_or("python3".into()));
        // From a file, since with -c Python would look for modules in the current folder.
        let script = folder.path().join("dimout_spark.py");
        fs_err::write(&script, include_str!("spark.py"))?;
        command.arg(&script).arg(&database.url).arg(folder.path().join("socket"));
        let unable = |why: &str| {
            Failure::unavailable(format!("{} did not start: {why}", database.name))
                .hint("it needs Java, and pyspark in python3 or in PYSPARK_PYTHON; see whether `pyspark` starts")
        };
        let python = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut session =
            Self { python: python.map_err(|error| unable(&format!("Python: {}", error.kind())))?, folder };
        let mut said = BufReader::new(session.python.stdout.take().ok_or_else(broke_off)?);
        next(&mut said, &mut Vec::new()).map_err(|why| unable(&why))?;
        fs_err::remove_file(script)?;
        Ok(session)
    }
}

fn socket(database: &Database) -> Result<PathBuf> {
    let mut sessions = SESSIONS.lock().map_err(|_| broke_off())?;
    let session = sessions.entry(database.url.clone()).or_insert_with(|| Session::start(database));
    session.as_ref().map(|session| session.folder.path().join("socket")).map_err(Clone::clone)
}

#[derive(PartialEq)]
enum Next {
    Cell,
    Null,
    End,
}

/// The error is the name of Spark's.
fn next(answer: &mut impl BufRead, cell: &mut Vec<u8>) -> Result<Next, String> {
    let lost = || "the session was lost".to_owned();
    cell.clear();
    answer.read_until(b':', cell).map_err(|_| lost())?;
    match cell.strip_suffix(b":").ok_or_else(lost)? {
        b"-" => Ok(Next::Null),
        b"." => Ok(Next::End),
        [b'!', name @ ..] => Err(String::from_utf8_lossy(name).into()),
        length => {
            let length = String::from_utf8_lossy(length).parse().map_err(|_| lost())?;
            cell.resize(length, 0);
            answer.read_exact(cell).map(|()| Next::Cell).map_err(|_| lost())
        }
    }
}

/// A cell of this type as it travels.
pub fn bytes(cell: &str, kind: &str) -> String {
    let text = match kind.split(['<', '(']).next() {
        Some("binary") => return cell.into(),
        Some("array" | "map" | "struct") => format!("to_json({cell}, map('ignoreNullFields', 'false'))"),
        Some("char") => format!("rtrim({cell})"),
        // An instant, so no stated zone may move it.
        Some("timestamp") => format!("concat(CAST({cell} AS STRING), 'Z')"),
        _ => format!("CAST({cell} AS STRING)"),
    };
    format!("CAST({text} AS BINARY)")
}

pub(super) fn read(database: &Database, wanted: &Wanted, feed: &mut Feed) -> Result<()> {
    let socket = socket(database)?;
    let failed = |why: String| {
        Failure::unavailable(format!("{} failed: {why}", database.name))
            .hint("try the same table or query in `spark-sql`, which gives the full message")
    };
    let ask = |what: &str, statement: &str| {
        let mut stream = crate::os::Socket::connect(&socket).map_err(|error| failed(error.kind().to_string()))?;
        writeln!(stream, "{}", json!({ what: marked(statement) })).map_err(|error| failed(error.kind().to_string()))?;
        Ok::<_, Failure>(BufReader::with_capacity(1 << 16, stream))
    };
    // Inside another query it cannot be a command, which Spark would run at once.
    let mut answer = ask("describe", &format!("SELECT * FROM ({}\n) side", wanted.query('`')))?;
    let (mut cell, mut described) = (Vec::new(), Vec::new());
    while next(&mut answer, &mut cell).map_err(failed)? == Next::Cell {
        described.push(String::from_utf8_lossy(&cell).into_owned());
    }
    let (names, types): (Vec<&str>, Vec<String>) =
        described.as_chunks().0.iter().map(|[name, kind]| (&**name, kind.clone())).unzip();
    let bound = |at: usize, time: jiff::ZonedDateTime| match &*types[at] {
        "timestamp" => time.strftime("TIMESTAMP '%Y-%m-%d %H:%M:%S%:z'").to_string(),
        _ => time.strftime("TIMESTAMP '%Y-%m-%d %H:%M:%S'").to_string(),
    };
    let select = wanted.select(&numbered(names.iter().map(|name| quoted(name, '`'))), &names, '`', bound);
    let select = select.map_err(|error| failure(&database.name, wanted.purpose, &error))?;
    let columns = names.iter().zip(&types).map(|(name, kind)| ((*name).to_owned(), declared(kind)));
    feed.begin(columns.collect(), Relation { select: select.clone(), types: types.clone() })
        .map_err(|_| broke_off())?;

    let cells = types.iter().enumerate().map(|(at, kind)| {
        let bytes = bytes(&format!("c{at}"), kind);
        format!("coalesce(concat(CAST(concat(CAST(length({bytes}) AS STRING), ':') AS BINARY), {bytes}), X'2d3a')")
    });
    let cells = cells.collect::<Vec<_>>().join(", ");
    let mut answer = ask("rows", &format!("SELECT concat({cells}) FROM ({select}) t{}", wanted.limit(types.len())))?;
    for (column, kind) in types.iter().enumerate().cycle() {
        match next(&mut answer, &mut cell).map_err(failed)? {
            Next::End if column == 0 => break,
            Next::End => return Err(broke_off()),
            Next::Null => feed.null(column),
            Next::Cell => match shortest(&cell, kind) {
                Some(float) => feed.cell(column, |out| _ = write!(out, "{float}")),
                None => feed.cell(column, |out| out.extend(&cell)),
            },
        }
        if column + 1 == types.len() {
            feed.end_row().map_err(|_| broke_off())?;
        }
    }
    feed.flush().map_err(|_| broke_off())
}

/// Before version 19, Java prints some floats with more digits than they need.
fn shortest(cell: &[u8], kind: &str) -> Option<Value> {
    match kind {
        "float" => str::from_utf8(cell).ok()?.parse::<f32>().ok().map(Into::into),
        "double" => str::from_utf8(cell).ok()?.parse::<f64>().ok().map(Into::into),
        _ => None,
    }
}

fn declared(kind: &str) -> Declared {
    match kind {
        "tinyint" | "smallint" | "int" | "bigint" => Declared::Number,
        _ if kind.starts_with("decimal") => Declared::Number,
        "float" | "double" => Declared::Float,
        "date" | "timestamp" | "timestamp_ntz" => Declared::Time,
        "boolean" => Declared::Flag,
        _ => Declared::Text,
    }
}

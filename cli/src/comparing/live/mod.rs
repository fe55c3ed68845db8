//! A live table or query as a side. It is read by one statement, and so in one snapshot, on a thread
//! that stays a few chunks ahead of the comparison. Cells travel as the text that the server gives.

mod mariadb;
mod odbc;
mod postgres;
pub mod spark;
mod wanted;

pub use wanted::{Period, Purpose, quoted, table_parts};

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use dimout_agent::config::Database;
use dimout_agent::database::{self, Connection, Mode};
use dimout_model::{Failure, Result};
use dimout_reconcile::{Batch, Cells, Column, Declared, Head, Side, Span, Take, Texts, sample_rows, unique_names};
use dimout_rules::shadow::sides::is_query;

use wanted::{Wanted, marked};

const CHUNK_BYTES: usize = 1 << 19;
const CHUNKS_AHEAD: usize = 4;

/// A side as another statement can use it.
#[derive(Default)]
pub struct Relation {
    /// Its columns are called `c0`, `c1` and so on.
    pub select: String,
    /// The server's names for the columns' types, before `select` has cast any.
    pub types: Vec<String>,
}

#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    /// For each column.
    spans: Vec<Vec<Span>>,
    rows: usize,
}

impl Chunk {
    fn columns(&self) -> impl Iterator<Item = Cells<'_>> {
        self.spans.iter().map(|spans| Cells::Text(Texts { bytes: &self.bytes, spans, codes: None }))
    }
}

enum Piece {
    Columns(Vec<(String, Declared)>, Relation),
    Rows(Chunk),
    /// Without it, the rows may have been cut short.
    End,
}

/// What a server's rows are written to.
struct Feed {
    pieces: SyncSender<Result<Piece>>,
    chunk: Chunk,
}

impl Feed {
    fn send(&self, piece: Piece) -> sqlx::Result<()> {
        self.pieces.send(Ok(piece)).map_err(|_| sqlx::Error::WorkerCrashed)
    }

    fn begin(&mut self, columns: Vec<(String, Declared)>, relation: Relation) -> sqlx::Result<()> {
        self.chunk.spans = vec![Vec::new(); columns.len()];
        self.send(Piece::Columns(columns, relation))
    }

    fn null(&mut self, column: usize) {
        self.chunk.spans[column].push(Span::NULL);
    }

    fn cell(&mut self, column: usize, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.chunk.bytes.len();
        write(&mut self.chunk.bytes);
        self.chunk.spans[column].push(Span::new(start, self.chunk.bytes.len()));
    }

    fn end_row(&mut self) -> sqlx::Result<()> {
        self.chunk.rows += 1;
        let size = self.chunk.bytes.len() + self.chunk.rows * self.chunk.spans.len() * size_of::<Span>();
        if size >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> sqlx::Result<()> {
        let spans = self.chunk.spans.iter().map(|_| Vec::with_capacity(self.chunk.rows)).collect();
        let empty = Chunk { bytes: Vec::with_capacity(CHUNK_BYTES), spans, rows: 0 };
        let full = std::mem::replace(&mut self.chunk, empty);
        self.send(Piece::Rows(full))
    }
}

pub struct Live {
    head: Head,
    pub relation: Relation,
    rest: Mutex<Rest>,
}

struct Rest {
    /// Read for the sample, and not yet handed over.
    first: Option<Chunk>,
    /// None after the end.
    pieces: Option<Receiver<Result<Piece>>>,
}

pub fn open(database: Database, what: &str, period: Option<Period>, purpose: Purpose) -> Result<Live> {
    let name = format!("{} of {}", if is_query(what) { "the query" } else { what }, database.name);
    let source =
        if is_query(what) { Ok(what.trim_end_matches([';', ' ', '\n']).to_owned()) } else { Err(table_parts(what)?) };
    let (sender, pieces) = sync_channel(CHUNKS_AHEAD);
    std::thread::spawn(move || {
        let mut feed = Feed { pieces: sender, chunk: Chunk::default() };
        let read = crate::client::block_on(read(&database, &Wanted { source, period, purpose }, &mut feed));
        _ = feed.pieces.send(read.map(|()| Piece::End));
    });
    let mut rest = Rest { first: None, pieces: Some(pieces) };
    let (Piece::Columns(columns, relation), Piece::Rows(first)) = (rest.next()?, rest.next()?) else {
        return Err(broke_off());
    };
    let sampled = first.rows.min(sample_rows(columns.len()));
    let (names, types): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let columns = unique_names(names).into_iter().zip(types).zip(first.columns());
    let columns = columns.map(|((name, declared), cells)| Column {
        name,
        declared,
        sample: (0..sampled).map(|row| cells.value(row)).collect(),
    });
    let head = Head { name, columns: columns.collect(), has_nulls: true, working_memory: 0 };
    Ok(Live { head, relation, rest: Mutex::new(Rest { first: Some(first), ..rest }) })
}

async fn read(database: &Database, wanted: &Wanted, feed: &mut Feed) -> Result<()> {
    if let Some(source) = database.url.strip_prefix("odbc://") {
        return odbc::read(database, source, wanted, feed);
    }
    if spark::is_url(&database.url) {
        return spark::read(database, wanted, feed);
    }
    let mut connection = database::connect(database, Mode::ReadOnly).await?;
    let read = match &mut connection {
        Connection::Postgres(connection) => postgres::read(connection, wanted, feed).await,
        Connection::Mysql(connection) => mariadb::read(connection, wanted, feed).await,
    };
    read.and_then(|()| feed.flush()).map_err(|error| failure(&database.name, wanted.purpose, &error))?;
    connection.close().await;
    Ok(())
}

fn failure(database: &str, purpose: Purpose, error: &sqlx::Error) -> Failure {
    let state = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
    let (what, hint) = match (error, &*state) {
        (sqlx::Error::ColumnNotFound(name), _) => (format!("gave no column {name}"), "check --period-column"),
        (sqlx::Error::Io(_), _) | (_, "57P01" | "70100") => {
            ("was lost before all rows had come".into(), "compare again")
        }
        (sqlx::Error::InvalidArgument(why), _) => return Failure::refused(why),
        // But a statement that somebody has cancelled is not tried again in another way.
        (sqlx::Error::Database(_), _) if purpose == Purpose::Sifting && !state.starts_with("57") => {
            return Failure::refused(format!("the server could not compare them (SQLSTATE {state})"));
        }
        (_, "42P01" | "42S02") => ("has no such table".into(), "write its name in the server's letter case"),
        (_, "42601" | "42000" | "42703" | "42S22" | "42501") => {
            (format!("refused the query (SQLSTATE {state})"), "try it in the server's own client, as the same user")
        }
        _ => return database::failure(database, error),
    };
    Failure::unavailable(format!("database {database} {what}")).hint(hint)
}

fn broke_off() -> Failure {
    Failure::internal("the reading of a table broke off")
}

impl Rest {
    fn next(&mut self) -> Result<Piece> {
        if let Some(chunk) = self.first.take() {
            return Ok(Piece::Rows(chunk));
        }
        let piece = self.pieces.as_ref().map_or(Ok(Piece::End), |pieces| pieces.recv().map_err(|_| broke_off())?);
        // One thread hears of a failure, and that ends the comparison.
        if matches!(piece, Ok(Piece::End) | Err(_)) {
            self.pieces = None;
        }
        piece
    }
}

impl Side for Live {
    fn head(&self) -> &Head {
        &self.head
    }

    fn read(&self, take: Take) -> Result<()> {
        loop {
            let piece = self.rest.lock().map_err(|_| broke_off())?.next()?;
            match piece {
                Piece::Rows(Chunk { rows: 0, .. }) => {}
                Piece::Rows(chunk) => {
                    take(&Batch { rows: chunk.rows, columns: chunk.columns().collect(), ticket: None })?
                }
                _ => return Ok(()),
            }
        }
    }
}

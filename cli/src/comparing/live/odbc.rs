//! Any other database, through ODBC. It is loaded when needed, so that building needs none of it.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use dimout_agent::config::Database;
use dimout_model::{Failure, Result};
use dimout_reconcile::Declared;

use super::{Feed, Wanted, broke_off, marked};

type Handle = *mut c_void;

const ENVIRONMENT: i16 = 1;
const CONNECTION: i16 = 2;
const STATEMENT: i16 = 3;
const NO_DATA: i16 = 100;
const NULL_DATA: isize = -1;
const AS_UTF16: i16 = -8;
const AS_BYTES: i16 = -2;
const BINARY_TYPES: [i16; 3] = [-2, -3, -4];

macro_rules! functions {
    ($($field:ident = $name:literal ($($parameter:ty),*),)*) => {
        struct Odbc { $($field: unsafe extern "C" fn($($parameter),*) -> i16,)* }

        impl Odbc {
            fn load() -> Option<Self> {
                // SAFETY: the library is never unloaded, and each type is the one that sql.h declares.
                unsafe {
                    Some(Self { $($field: std::mem::transmute::<Handle, unsafe extern "C" fn($($parameter),*) -> i16>(crate::os::odbc_function($name)?),)* })
                }
            }
        }
    };
}

functions! {
    allocate = c"SQLAllocHandle"(i16, Handle, *mut Handle),
    free = c"SQLFreeHandle"(i16, Handle),
    set_environment = c"SQLSetEnvAttr"(Handle, i32, usize, i32),
    set_connection = c"SQLSetConnectAttrW"(Handle, i32, usize, i32),
    connect = c"SQLConnectW"(Handle, *const u16, i16, *const u16, i16, *const u16, i16),
    disconnect = c"SQLDisconnect"(Handle),
    end_transaction = c"SQLEndTran"(i16, Handle, i16),
    info = c"SQLGetInfoW"(Handle, u16, *mut u16, i16, *mut i16),
    execute = c"SQLExecDirectW"(Handle, *const u16, i32),
    count_columns = c"SQLNumResultCols"(Handle, *mut i16),
    describe = c"SQLDescribeColW"(Handle, u16, *mut u16, i16, *mut i16, *mut i16, *mut usize, *mut i16, *mut i16),
    fetch = c"SQLFetch"(Handle),
    get = c"SQLGetData"(Handle, u16, i16, *mut u8, isize, *mut isize),
    diagnose = c"SQLGetDiagRecW"(i16, Handle, i16, *mut u16, *mut i32, *mut u16, i16, *mut i16),
}

/// Its handles are null until they are made, and valid from then until it is dropped.
struct Session<'a> {
    odbc: Odbc,
    name: &'a str,
    handles: [Handle; 4],
}

/// With a zero at its end.
fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

fn narrow(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|unit| *unit == 0).next().unwrap_or_default())
}

/// `source` is `DSN` or `USER@DSN`.
pub fn read(database: &Database, source: &str, wanted: &Wanted, feed: &mut Feed) -> Result<()> {
    let odbc = Odbc::load().ok_or_else(|| {
        Failure::unavailable("unixODBC is not installed").hint("install it, and the database's driver")
    })?;
    let mut session = Session { odbc, name: &database.name, handles: [null_mut(); 4] };
    let (user, source) = source.rsplit_once('@').map_or((None, source), |(user, source)| (Some(user), source));
    let mark = session.connect(source, user, database.password()?.as_deref())?;
    let mut query = wanted.query(mark);
    if let Some(period) = &wanted.period {
        let bound = |_, time: jiff::ZonedDateTime| format!("{{ts '{}'}}", time.strftime("%Y-%m-%d %H:%M:%S"));
        query = wanted.select(&["*".into()], &[&period.column], mark, bound).map_err(|_| broke_off())?;
    }
    let columns = session.execute(&marked(&query))?;
    feed.begin(columns.iter().map(|(name, kind)| (name.clone(), declared(*kind))).collect(), Default::default())
        .map_err(|_| broke_off())?;
    let mut cell = Vec::new();
    // SAFETY: the handle is valid.
    while session.check(STATEMENT, unsafe { (session.odbc.fetch)(session.handle(STATEMENT)) })? != NO_DATA {
        for (column, (_, kind)) in columns.iter().enumerate() {
            let form = if BINARY_TYPES.contains(kind) { AS_BYTES } else { AS_UTF16 };
            if !session.get(column as u16 + 1, form, &mut cell)? {
                feed.null(column);
            } else if form == AS_BYTES {
                feed.cell(column, |out| out.extend(&cell));
            } else {
                let units: Vec<_> = cell.as_chunks().0.iter().map(|pair| u16::from_ne_bytes(*pair)).collect();
                let text =
                    String::from_utf16(&units).map_err(|_| Failure::unavailable("the ODBC driver gave broken text"))?;
                // The padding of CHAR and NCHAR means nothing.
                let text = if [1, -8].contains(kind) { text.trim_end_matches(' ') } else { &text };
                feed.cell(column, |out| out.extend(text.bytes()));
            }
        }
        feed.end_row().map_err(|_| broke_off())?;
    }
    feed.flush().map_err(|_| broke_off())
}

fn declared(kind: i16) -> Declared {
    match kind {
        2..=5 | -5 | -6 => Declared::Number,
        6..=8 => Declared::Float,
        91 | 93 => Declared::Time,
        92 => Declared::Clock,
        -7 => Declared::Flag,
        _ => Declared::Text,
    }
}

impl Session<'_> {
    fn handle(&self, sort: i16) -> Handle {
        self.handles[sort as usize]
    }

    /// An error is told by its SQLSTATE alone, since a driver's words may hold values.
    fn check(&self, sort: i16, status: i16) -> Result<i16> {
        if matches!(status, 0 | 1 | NO_DATA) {
            return Ok(status);
        }
        let (mut state, mut words) = ([0; 6], [0; 2]);
        // SAFETY: a state has five characters and a zero, and the room for words is as stated.
        unsafe {
            (self.odbc.diagnose)(sort, self.handle(sort), 1, state.as_mut_ptr(), &mut 0, words.as_mut_ptr(), 2, &mut 0)
        };
        let message = format!("database {} failed through ODBC (SQLSTATE {})", self.name, narrow(&state));
        Err(Failure::unavailable(message).hint("try the same source and query with `isql -v`"))
    }

    fn allocate(&mut self, sort: i16) -> Result<Handle> {
        // SAFETY: each handle is made within the one before it, and the first within null.
        let status =
            unsafe { (self.odbc.allocate)(sort, self.handles[sort as usize - 1], &mut self.handles[sort as usize]) };
        self.check(sort - 1, status).map(|_| self.handle(sort))
    }

    /// Gives the mark that quotes names.
    fn connect(&mut self, source: &str, user: Option<&str>, password: Option<&str>) -> Result<char> {
        const TO_THE_ZERO: i16 = -3;
        let [(version, three), (access, read_only), (autocommit, off)] = [(200, 3), (101, 1), (102, 0)];
        let (texts, mut mark, quote_mark) = ([Some(source), user, password].map(|text| text.map(wide)), [0; 4], 29);
        let [source, user, password] = texts.each_ref().map(|text| text.as_ref().map_or(null(), Vec::as_ptr));
        // SAFETY: the handles are valid, the texts end in zeros and outlive the calls, and `mark` has 8 bytes.
        unsafe {
            let environment = self.allocate(ENVIRONMENT)?;
            self.check(ENVIRONMENT, (self.odbc.set_environment)(environment, version, three, 0))?;
            let connection = self.allocate(CONNECTION)?;
            self.check(
                CONNECTION,
                (self.odbc.connect)(connection, source, TO_THE_ZERO, user, TO_THE_ZERO, password, TO_THE_ZERO),
            )?;
            // Not every driver has these two.
            (self.odbc.set_connection)(connection, access, read_only, 0);
            (self.odbc.set_connection)(connection, autocommit, off, 0);
            self.check(CONNECTION, (self.odbc.info)(connection, quote_mark, mark.as_mut_ptr(), 8, &mut 0))?;
        }
        Ok(narrow(&mark).trim().chars().next().unwrap_or('"'))
    }

    /// Gives each column's name and type.
    fn execute(&mut self, query: &str) -> Result<Vec<(String, i16)>> {
        let (statement, query, mut count) = (self.allocate(STATEMENT)?, wide(query), 0);
        // SAFETY: the handle is valid, and the query is as long as stated.
        unsafe {
            self.check(STATEMENT, (self.odbc.execute)(statement, query.as_ptr(), query.len() as i32 - 1))?;
            self.check(STATEMENT, (self.odbc.count_columns)(statement, &mut count))?;
        }
        let describe = |column| {
            let (mut name, mut kind) = ([0; 512], 0);
            // SAFETY: the room for the name is as stated.
            let status = unsafe {
                (self.odbc.describe)(
                    statement,
                    column,
                    name.as_mut_ptr(),
                    512,
                    &mut 0,
                    &mut kind,
                    &mut 0,
                    &mut 0,
                    &mut 0,
                )
            };
            self.check(STATEMENT, status).map(|_| (narrow(&name), kind))
        };
        (1..=count as u16).map(describe).collect()
    }

    /// Reads a cell piece by piece. False for null.
    fn get(&self, column: u16, form: i16, cell: &mut Vec<u8>) -> Result<bool> {
        #[repr(align(8))]
        struct Piece([u8; 1024]);
        let mut piece = Piece([0; 1024]);
        // Each piece of text ends in a zero.
        let room = piece.0.len() - if form == AS_UTF16 { 2 } else { 0 };
        cell.clear();
        loop {
            let mut left = 0;
            // SAFETY: the handle is valid, and the piece is as long as stated.
            let status =
                unsafe { (self.odbc.get)(self.handle(STATEMENT), column, form, piece.0.as_mut_ptr(), 1024, &mut left) };
            if self.check(STATEMENT, status)? == NO_DATA || left == NULL_DATA {
                return Ok(left != NULL_DATA);
            }
            // A driver that cannot tell how much is left gives a number below zero.
            let left = usize::try_from(left).unwrap_or(usize::MAX);
            cell.extend(&piece.0[..left.min(room)]);
            if left <= room {
                return Ok(true);
            }
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        const ROLL_BACK: i16 = 1;
        for sort in [STATEMENT, CONNECTION, ENVIRONMENT].into_iter().filter(|sort| !self.handle(*sort).is_null()) {
            // SAFETY: each handle is valid, and is freed after those within it.
            unsafe {
                if sort == CONNECTION {
                    (self.odbc.end_transaction)(sort, self.handle(sort), ROLL_BACK);
                    (self.odbc.disconnect)(self.handle(sort));
                }
                (self.odbc.free)(sort, self.handle(sort));
            }
        }
    }
}

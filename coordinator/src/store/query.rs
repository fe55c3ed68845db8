//! Statements and their values. Text from users or hosts is always bound, never spliced.

use std::borrow::Cow;
use std::fmt::Write;

use dimout_model::Result;
use futures_util::TryStreamExt;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, AssertSqlSafe, FromRow, query::Query};

use super::{Db, Id, failure};

/// `sql!("SELECT … WHERE name = $1", name)`, then `.run`, `.all`, `.one` or `.optional`.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::Sql::new($text, vec![$($crate::store::Value::from($value)),*])
    };
}

/// One row for [`insert_many`].
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::store::Value::from($value)),*] };
}
pub(crate) use {row, sql};

/// Nulls keep their type, which PostgreSQL asks for. Flags are stored as 0 and 1.
#[derive(Clone, Debug)]
pub enum Value {
    Number(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! values {
    ($variant:ident: $($type:ty => $convert:expr),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }
        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )*};
}

// Counts are capped far below the type's limit, so that no host can overflow a sum.
values!(Number: i64 => |n| n, i32 => i64::from, u32 => i64::from, bool => i64::from, Id => |id| id.0,
    u64 => |n| n.min(1 << 53) as i64, usize => |n| n as i64);
values!(Text: &str => storable, &String => |s| storable(s), String => |s| storable(&s));

/// PostgreSQL's text cannot hold NUL.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// For `LIKE $1 ESCAPE '!'`: anything that holds `text`.
pub fn containing(text: &str) -> String {
    format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_"))
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(Some(bytes))
    }
}

#[must_use]
pub struct Sql {
    text: Cow<'static, str>,
    values: Vec<Value>,
}

impl Sql {
    pub fn new(text: impl Into<Cow<'static, str>>, values: Vec<Value>) -> Self {
        Self { text: text.into(), values }
    }

    pub(super) fn query(self) -> Query<'static, Any, AnyArguments> {
        self.values.into_iter().fold(sqlx::query(AssertSqlSafe(self.text)), |query, value| match value {
            Value::Number(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
        })
    }

    /// Gives the number of rows changed.
    pub async fn run(self, db: &mut Db) -> Result<u64> {
        Ok(self.query().execute(db).await.map_err(failure)?.rows_affected())
    }

    /// Rows as tuples.
    pub async fn all<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin>(self, db: &mut Db) -> Result<Vec<T>> {
        self.query().try_map(|row| T::from_row(&row)).fetch(db).try_collect().await.map_err(failure)
    }

    pub async fn optional<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin>(self, db: &mut Db) -> Result<Option<T>> {
        Ok(self.all(db).await?.pop())
    }

    pub async fn one<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin>(self, db: &mut Db) -> Result<T> {
        self.optional(db).await?.ok_or_else(|| failure(sqlx::Error::RowNotFound))
    }

    /// The single column of each row.
    pub async fn column<T: Send + Unpin>(self, db: &mut Db) -> Result<Vec<T>>
    where
        (T,): for<'r> FromRow<'r, AnyRow>,
    {
        Ok(self.all::<(T,)>(db).await?.into_iter().map(|(value,)| value).collect())
    }
}

/// `INSERT INTO {into} VALUES … {tail}`, many rows to a statement. If `tail` updates on conflict,
/// no two rows may share a key. Gives the number of rows changed.
pub async fn insert_many<const N: usize>(db: &mut Db, into: &str, tail: &str, rows: Vec<[Value; N]>) -> Result<u64> {
    insert_values(db, into, tail, N, rows.into_flattened()).await
}

/// The same for rows of `width` values each, one after another.
pub(super) async fn insert_values(
    db: &mut Db,
    into: &str,
    tail: &str,
    width: usize,
    values: Vec<Value>,
) -> Result<u64> {
    let (mut values, mut changed) = (values.into_iter(), 0);
    let is_sqlite = db.backend_name() == "SQLite";
    // A few fixed sizes, so that the prepared statements are used again.
    for size in [256, 16, 1] {
        if values.len() < size * width {
            continue;
        }
        let mut text = format!("INSERT INTO {into} VALUES (");
        for index in 0..size * width {
            let lead = [", ", "), ("][usize::from(index % width == 0)];
            text += if index == 0 { "" } else { lead };
            // SQLite finds each numbered place by a linear search.
            _ = if is_sqlite { write!(text, "?") } else { write!(text, "${}", index + 1) };
        }
        _ = write!(text, ") {tail}");
        while values.len() >= size * width {
            changed += Sql::new(text.clone(), values.by_ref().take(size * width).collect()).run(db).await?;
        }
    }
    Ok(changed)
}

/// The statement `start WHERE host_id = … AND column IN (…) tail`, once for each few hundred of `texts`.
pub fn among(db: &Db, start: &str, host: Id, column: &str, texts: &[&str], tail: &str) -> Vec<Sql> {
    let is_sqlite = db.backend_name() == "SQLite";
    let statement = |texts: &[&str]| {
        // Filled up to one of a few sizes, so that the prepared statements are used again.
        let size = [1, 16, 256].into_iter().find(|size| *size >= texts.len()).unwrap_or(texts.len());
        let places: Vec<_> =
            (1..=size + 1).map(|at| if is_sqlite { "?".to_owned() } else { format!("${at}") }).collect();
        let values = [host.into()].into_iter().chain(texts.iter().cycle().take(size).map(|text| Value::from(*text)));
        let text = format!("{start} WHERE host_id = {} AND {column} IN ({}) {tail}", places[0], places[1..].join(", "));
        Sql::new(text, values.collect())
    };
    texts.chunks(256).map(statement).collect()
}

/// Deletes a host's rows whose `column` is one of `texts`.
pub async fn delete_among(db: &mut Db, table: &str, host: Id, column: &str, texts: &[&str]) -> Result<()> {
    for statement in among(db, &format!("DELETE FROM {table}"), host, column, texts, "") {
        statement.run(db).await?;
    }
    Ok(())
}

/// Which rows a loader is to load.
#[derive(Clone, Debug)]
pub enum Pick {
    All,
    These(Vec<Id>),
}

impl Pick {
    pub fn one(id: Id) -> Self {
        Self::These(vec![id])
    }

    /// A condition on `column`. Ids are numbers, so they are safe in the text.
    pub fn on(&self, column: &str) -> String {
        match self {
            Self::All => "1 = 1".to_owned(),
            Self::These(ids) if ids.is_empty() => "1 = 0".to_owned(),
            Self::These(ids) => {
                let list: Vec<_> = ids.iter().map(|id| id.0.to_string()).collect();
                format!("{column} IN ({})", list.join(","))
            }
        }
    }
}

impl FromIterator<Id> for Pick {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Self {
        let mut ids: Vec<_> = ids.into_iter().collect();
        ids.sort_unstable();
        ids.dedup();
        Self::These(ids)
    }
}

//! What is asked of a server, and how that is spelled.

use dimout_model::{Failure, Result};
use dimout_reconcile::sample_rows;
use dimout_sql::OWN_MARK;

/// Only rows whose `column` lies from the first bound up to the second, both in RFC 3339.
#[derive(Clone)]
pub struct Period {
    pub column: String,
    pub bounds: [String; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    AllRows,
    /// The first rows, which decide how each column is compared.
    Sample,
    /// A statement of dimout's own, which compares two tables.
    Sifting,
}

/// What is to be read.
pub(super) struct Wanted {
    /// A query, or else the parts of a table's name.
    pub source: Result<String, Vec<String>>,
    pub period: Option<Period>,
    pub purpose: Purpose,
}

impl Wanted {
    /// A query for all of it, with names between `mark`s.
    pub fn query(&self, mark: char) -> String {
        match &self.source {
            Ok(query) => query.clone(),
            Err(parts) => {
                format!("SELECT * FROM {}", parts.iter().map(|part| quoted(part, mark)).collect::<Vec<_>>().join("."))
            }
        }
    }

    /// `list` of it, within the period. `bound` spells a literal for the column at a place among `names`.
    pub fn select(
        &self,
        list: &[String],
        names: &[&str],
        mark: char,
        bound: impl Fn(usize, jiff::ZonedDateTime) -> String,
    ) -> sqlx::Result<String> {
        // The line end closes a comment at the query's end.
        let mut select = format!("SELECT {} FROM ({}\n) side", list.join(", "), self.query(mark));
        if let Some(Period { column, bounds }) = &self.period {
            let at = names.iter().position(|name| name == column);
            let at = at.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(column)));
            let at = at.ok_or_else(|| sqlx::Error::ColumnNotFound(column.clone()))?;
            for (text, sign) in bounds.iter().zip(["WHERE {} >=", "AND {} <"]) {
                let time = jiff::ZonedDateTime::strptime("%Y-%m-%dT%H:%M:%S%:z", text)
                    .map_err(|error| sqlx::Error::Encode(error.into()))?;
                select += &format!(" {} {}", sign.replace("{}", &quoted(names[at], mark)), bound(at, time));
            }
        }
        Ok(select)
    }

    /// What ends the statement that reads so many columns.
    pub fn limit(&self, columns: usize) -> String {
        if self.purpose == Purpose::Sample { format!(" LIMIT {}", sample_rows(columns)) } else { String::new() }
    }
}

/// Names them as a [`super::Relation`] has them.
pub(super) fn numbered(list: impl Iterator<Item = String>) -> Vec<String> {
    list.enumerate().map(|(at, column)| format!("{column} AS c{at}")).collect()
}

/// So that the agents take it for no consumer's.
pub(super) fn marked(statement: &str) -> String {
    format!("{OWN_MARK} {statement}")
}

pub fn quoted(name: &str, mark: char) -> String {
    format!("{mark}{}{mark}", name.replace(mark, &format!("{mark}{mark}")))
}

/// `sales.orders`, or `sales."a.b"` for a name with a dot. Letter case is kept.
pub fn table_parts(name: &str) -> Result<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().delimiter(b'.').has_headers(false).from_reader(name.as_bytes());
    match &reader.records().collect::<Vec<_>>()[..] {
        [Ok(parts)] if !name.contains('\0') => Ok(parts.iter().map(Into::into).collect()),
        _ => Err(Failure::invalid("a table's name is one line")),
    }
}

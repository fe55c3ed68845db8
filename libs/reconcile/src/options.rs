//! What the user states beforehand.

use std::path::PathBuf;
use std::str::FromStr;

use dimout_model::{Failure, Result};
use dimout_readers::dates::Order;
use jiff::tz::TimeZone;

use crate::Number;

/// A setting for the old side and for the new, in that order.
pub type Sided<T> = [Option<T>; 2];

/// Columns may be named as either side names them.
#[derive(Clone, Debug)]
pub struct Options {
    /// With no key, the tables are compared as bags of rows.
    pub key: Vec<String>,
    pub tolerances: Vec<(String, Tolerance)>,
    /// A column's old name and its new one.
    pub renames: Vec<(String, String)>,
    pub ignore: Vec<String>,
    pub types: Vec<(String, Type)>,
    /// The zone of a column's times that name none; otherwise UTC.
    pub zones: Vec<(String, Sided<TimeZone>)>,
    pub by: Vec<By>,
    /// Columns whose distinct values are counted.
    pub distinct: Vec<String>,
    /// The column of amounts by which each pattern is weighed.
    pub weigh: Option<String>,
    /// Texts that stand for null.
    pub nulls: Vec<String>,
    pub date_order: Sided<Order>,
    pub decimal: Sided<Decimal>,
    pub separator: Sided<u8>,
    pub sheet: Sided<String>,
    /// The first row is data, and the columns are `column1`, `column2` and so on.
    pub no_header: [bool; 2],
    /// Fetch all rows, even if one database holds both sides.
    pub stream: bool,
    /// Where to write every differing row: a `.csv`, `.parquet` or `.xlsx` file.
    pub out: Option<PathBuf>,
    /// In bytes.
    pub memory: usize,
    /// Where to spill.
    pub temp: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            key: Vec::new(),
            tolerances: Vec::new(),
            renames: Vec::new(),
            ignore: Vec::new(),
            types: Vec::new(),
            zones: Vec::new(),
            by: Vec::new(),
            distinct: Vec::new(),
            weigh: None,
            nulls: Vec::new(),
            date_order: [None; 2],
            decimal: [None; 2],
            separator: [None; 2],
            sheet: [None, None],
            no_header: [false; 2],
            stream: false,
            out: None,
            memory: 512_000_000,
            temp: std::env::temp_dir(),
        }
    }
}

/// How far two values may lie apart and still count as equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// For times, in seconds.
    Absolute(Number),
    /// A share of the old value.
    Relative(Number),
}

impl FromStr for Tolerance {
    type Err = Failure;

    /// `0.01`, `0.5%` or a duration such as `90s`.
    fn from_str(text: &str) -> Result<Self> {
        let units = [("%", (1, -2)), ("ms", (1, -3)), ("s", (1, 0)), ("m", (60, 0)), ("h", (3600, 0))];
        let mut units = units.into_iter().chain([("d", (86_400, 0)), ("", (1, 0))]);
        let found = units.find_map(|(unit, (digits, exponent))| {
            let number = Number::parse(text.trim().strip_suffix(unit)?.trim().as_bytes())?;
            let number = Some(number.times(&Number::new(digits, exponent))).filter(|number| !number.is_negative())?;
            Some(if unit == "%" { Self::Relative(number) } else { Self::Absolute(number) })
        });
        found.ok_or_else(|| Failure::invalid(format!("{text} is not a tolerance such as 0.01, 0.5% or 90s")))
    }
}

/// How a column is compared, where the first rows would mislead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// Character by character.
    Text,
    /// Even with zeros in front.
    Number,
    /// Even as `20240131`, or as a count of days or seconds.
    Date,
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

/// What totals are grouped by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct By {
    pub column: String,
    pub period: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Day,
    Month,
}

impl From<&str> for By {
    /// `region`, `booked:day` or `booked:month`.
    fn from(text: &str) -> Self {
        let (column, period) = match text.rsplit_once(':') {
            Some((column, "day")) => (column, Some(Period::Day)),
            Some((column, "month")) => (column, Some(Period::Month)),
            _ => (text, None),
        };
        Self { column: column.to_owned(), period }
    }
}

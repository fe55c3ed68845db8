//! The flags that say how two tables are compared.

use clap::{ArgMatches, Args, Command, FromArgMatches};
use dimout_model::{Failure, Result};
use dimout_readers::dates::Order;
use dimout_reconcile::{By, Decimal, Options, Sided, Tolerance, Type};
use jiff::tz::TimeZone;

#[derive(clap::Args)]
pub struct Rules {
    /// The columns that identify a row; with none, the tables are compared as bags of rows
    #[arg(long, short, value_name = "A[,B]", value_delimiter = ',', value_parser = trimmed)]
    key: Vec<String>,
    /// Accept differences up to a number, a share of the old value (0.5%) or a duration (90s)
    #[arg(long, value_name = "COLUMN=NUMBER", value_parser = tolerance)]
    tolerance: Vec<(String, Tolerance)>,
    /// Total by a column, or by COLUMN:day or COLUMN:month
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    by: Vec<By>,
    /// Count the distinct values of these columns
    #[arg(long, value_name = "A[,B]", value_delimiter = ',', value_parser = trimmed)]
    distinct: Vec<String>,
    /// Compare a column whose name changed
    #[arg(long, value_name = "OLD=NEW", value_parser = rename)]
    rename: Vec<(String, String)>,
    /// Leave these columns out
    #[arg(long, value_name = "A[,B]", value_delimiter = ',', value_parser = trimmed)]
    ignore: Vec<String>,
    /// Compare a column as text, number or date, whatever it looks like
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = stated_type)]
    types: Vec<(String, Type)>,
    /// The zone of a column's times that name none [default: UTC]
    #[arg(long, visible_alias = "tz", value_name = "[SIDE:]COLUMN=ZONE", value_parser = zone)]
    time_zone: Vec<(String, Sided<TimeZone>)>,
    /// A text that stands for null, such as NULL or \N
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,
    /// How to read 01/02/2024: day-first or month-first
    #[arg(long, value_name = "[SIDE:]ORDER", value_parser = order)]
    dates: Vec<Sided<Order>>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "[SIDE:]MARK", value_parser = decimal)]
    decimal: Vec<Sided<Decimal>>,
    /// One character, `tab`, or a code such as 0x01
    #[arg(long, value_name = "[SIDE:]CHARACTER", value_parser = separator)]
    separator: Vec<Sided<u8>>,
    /// The sheet of a workbook
    #[arg(long, value_name = "[SIDE:]NAME", value_parser = |text: &str| sided(text, trimmed))]
    sheet: Vec<Sided<String>>,
    /// The first row is data; columns are then column1, column2, …
    #[arg(long, value_name = "SIDE", value_parser = ["old", "new", "both"], num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    no_header: Option<String>,
    /// When one database holds both sides: let it compare them (engine, the default), or fetch all rows (stream)
    #[arg(long, value_name = "ROUTE", value_parser = ["engine", "stream"])]
    route: Option<String>,
}

impl From<Rules> for Options {
    fn from(rules: Rules) -> Self {
        fn last<T>(settings: Vec<Sided<T>>) -> Sided<T> {
            settings.into_iter().fold([None, None], |[old, new], [a, b]| [a.or(old), b.or(new)])
        }
        Self {
            key: rules.key,
            tolerances: rules.tolerance,
            renames: rules.rename,
            ignore: rules.ignore,
            types: rules.types,
            zones: rules.time_zone,
            by: rules.by,
            distinct: rules.distinct,
            nulls: rules.null,
            date_order: last(rules.dates),
            decimal: last(rules.decimal),
            separator: last(rules.separator),
            sheet: last(rules.sheet),
            no_header: ["new", "old"].map(|other| rules.no_header.as_ref().is_some_and(|side| side != other)),
            stream: rules.route.is_some_and(|route| route == "stream"),
            ..Self::default()
        }
    }
}

/// The same flags as words, `--key=id`, in one order. That is how a shadow run keeps them.
pub struct Stated(pub Vec<String>);

impl Args for Stated {
    fn augment_args(command: Command) -> Command {
        Rules::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Rules::augment_args_for_update(command)
    }
}

impl FromArgMatches for Stated {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut words = Vec::new();
        for flag in Rules::augment_args(Command::new("rules")).get_arguments() {
            let (name, values) = (flag.get_long().unwrap_or_default(), matches.get_raw(flag.get_id().as_str()));
            words.extend(values.into_iter().flatten().map(|value| format!("--{name}={}", value.display())));
        }
        Ok(Self(words))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|stated| *self = stated)
    }
}

/// No flag among these can name a file to write.
pub fn options(stated: &[String]) -> Result<Options> {
    let matches = Rules::augment_args(Command::new("rules").no_binary_name(true)).try_get_matches_from(stated);
    let rules = matches.and_then(|matches| Rules::from_arg_matches(&matches));
    rules.map(Into::into).map_err(|error| Failure::invalid(format!("the rules cannot be read: {}", error.kind())))
}

fn trimmed(text: &str) -> Result<String> {
    Ok(text.trim().to_owned())
}

fn assignment<T>(text: &str, read: impl Fn(&str) -> Result<T>) -> Result<(String, T)> {
    let (name, value) = text.rsplit_once('=').ok_or_else(|| Failure::invalid("an = is missing"))?;
    Ok((name.trim().to_owned(), read(value.trim())?))
}

pub fn sided<T: Clone>(text: &str, read: impl Fn(&str) -> Result<T>) -> Result<Sided<T>> {
    Ok(match text.split_once(':') {
        Some(("old", value)) => [Some(read(value)?), None],
        Some(("new", value)) => [None, Some(read(value)?)],
        _ => read(text).map(|value| [Some(value.clone()), Some(value)])?,
    })
}

fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or ");
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|(_, value)| *value).ok_or_else(|| Failure::invalid(format!("say {}", names())))
}

fn tolerance(text: &str) -> Result<(String, Tolerance)> {
    assignment(text, str::parse)
}

fn rename(text: &str) -> Result<(String, String)> {
    assignment(text, trimmed)
}

fn stated_type(text: &str) -> Result<(String, Type)> {
    assignment(text, |name| one_of(name, &[("text", Type::Text), ("number", Type::Number), ("date", Type::Date)]))
}

fn zone(text: &str) -> Result<(String, Sided<TimeZone>)> {
    let (columns, zone) = assignment(text, |name| TimeZone::get(name).map_err(Failure::invalid))?;
    let columns = sided(&columns, trimmed)?;
    let zones = columns.each_ref().map(|column| column.as_ref().map(|_| zone.clone()));
    Ok((columns.into_iter().flatten().next().unwrap_or_default(), zones))
}

fn order(text: &str) -> Result<Sided<Order>> {
    sided(text, |name| one_of(name, &[("day-first", Order::DayFirst), ("month-first", Order::MonthFirst)]))
}

fn decimal(text: &str) -> Result<Sided<Decimal>> {
    sided(text, |name| one_of(name, &[("point", Decimal::Point), ("comma", Decimal::Comma)]))
}

fn separator(text: &str) -> Result<Sided<u8>> {
    sided(text, |name| {
        let byte = match name.as_bytes() {
            b"tab" | b"\\t" => Some(b'\t'),
            [byte] => Some(*byte),
            _ => name.strip_prefix("0x").and_then(|code| u8::from_str_radix(code, 16).ok()),
        };
        let usable = |byte: &u8| byte.is_ascii() && !b"\0\"\r\n".contains(byte);
        byte.filter(usable).ok_or_else(|| Failure::invalid("give one character, other than a quote or a line end"))
    })
}

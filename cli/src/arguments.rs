//! Readers for the kinds of argument that several commands take.

use dimout_model::{Failure, Millis};
use dimout_proto::values::Page;

use crate::Context;

const ROWS_FOR_PEOPLE: u32 = 50;

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Paging {
    /// At most so many rows of each list; 0 for all [default: 50 for people, all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Skip so many rows first
    #[arg(long, default_value_t = 0, value_name = "N", hide_default_value = true)]
    offset: u32,
}

impl Paging {
    pub fn page(self, context: &Context) -> Option<Page> {
        match (self.limit.unwrap_or(if context.json { 0 } else { ROWS_FOR_PEOPLE }), self.offset) {
            (0, 0) => None,
            (0, offset) => Some(Page { limit: u32::MAX, offset }),
            (limit, offset) => Some(Page { limit, offset }),
        }
    }
}

pub fn duration(text: &str) -> Result<Millis, String> {
    dimout_model::duration::parse(text).map_err(with_hint)
}

/// A time in RFC 3339, or a date, which stands for its start in UTC.
pub fn time(text: &str) -> Result<Millis, String> {
    let at = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00Z").parse());
    at.map(|at| at.as_millisecond()).map_err(|_| "write it like 2027-03-31 or 2027-03-31T22:00:00Z".to_owned())
}

pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn with_hint(failure: Failure) -> String {
    failure.hint.map_or(failure.message.clone(), |hint| format!("{}; {hint}", failure.message))
}

//! One cell of a list: a value to sort, search and export by, and how it is drawn.

use std::cmp::Ordering;

use dimout_model::duration;
use dimout_proto::values::Time;
use maud::{Markup, Render, html};

use crate::web::parts;

/// Text, numbers, times and `Option`s of them turn into cells by themselves.
#[derive(Default)]
pub struct Cell {
    /// Absent where it is not known.
    text: Option<String>,
    /// What it sorts by, if not by its text.
    rank: Option<f64>,
    look: Look,
}

#[derive(Default)]
enum Look {
    #[default]
    Plain,
    Name,
    Number,
    Badge,
    Time(Time),
    Link(String),
    Drawn(Markup),
}

impl Cell {
    /// A path, table, command or other name from a host.
    pub fn name(name: impl Into<Cell>) -> Self {
        Self { look: Look::Name, ..name.into() }
    }

    pub fn badge(state: impl Into<Cell>) -> Self {
        Self { look: Look::Badge, ..state.into() }
    }

    pub fn link(path: String, name: impl Into<Cell>) -> Self {
        Self { look: Look::Link(path), ..name.into() }
    }

    pub fn job(id: &str, name: &str) -> Self {
        Self::link(format!("/jobs/{id}"), name)
    }

    pub fn dataset(id: &str, name: &str) -> Self {
        Self::link(format!("/datasets/{id}"), name)
    }

    /// dimout's own words, in which backticks mark code.
    pub fn prose(text: &str) -> Self {
        Self::drawn(text, parts::with_code(text))
    }

    pub fn duration(millis: i64) -> Self {
        Self::from(duration::words(millis)).ranked(millis as f64)
    }

    /// Shows `markup`, and is sorted, searched and exported as `value`.
    pub fn drawn(value: impl Into<Cell>, markup: Markup) -> Self {
        Self { look: Look::Drawn(markup), ..value.into() }
    }

    #[must_use]
    pub fn ranked(self, rank: f64) -> Self {
        Self { rank: Some(rank), ..self }
    }

    pub(super) fn unlinked(self) -> Self {
        match self.look {
            Look::Link(_) => Self { look: Look::Name, ..self },
            Look::Drawn(_) => Self { look: Look::Plain, ..self },
            _ => self,
        }
    }

    pub(super) fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub(super) fn into_key(self) -> Key {
        Key { rank: self.rank, text: self.text.unwrap_or_default().to_lowercase() }
    }
}

pub(super) struct Key {
    rank: Option<f64>,
    text: String,
}

impl Key {
    /// Blanks come last, whichever way the rest go.
    pub fn compare(&self, other: &Self, descending: bool) -> Ordering {
        let order = match self.rank.zip(other.rank) {
            Some((one, other)) => one.total_cmp(&other),
            None => self.rank.is_none().cmp(&other.rank.is_none()).then_with(|| self.text.cmp(&other.text)),
        };
        self.text.is_empty().cmp(&other.text.is_empty()).then(if descending { order.reverse() } else { order })
    }
}

impl Render for Cell {
    fn render(&self) -> Markup {
        match (&self.look, &self.text) {
            (Look::Drawn(markup), _) => markup.clone(),
            (_, None) => parts::not_known(),
            (Look::Plain, Some(text)) => html! { (text) },
            (Look::Number, Some(text)) => html! { (grouped(text)) },
            (Look::Name, Some(text)) => html! { span.name { (text) } },
            (Look::Badge, Some(text)) => parts::badge(text),
            (Look::Time(at), _) => parts::time(Some(*at)),
            (Look::Link(path), Some(text)) => html! { a.name href=(path) { (text) } },
        }
    }
}

/// Only the picture has commas between the thousands. Searches and exports take the plain number.
fn grouped(number: &str) -> String {
    let (whole, fraction) = number.split_at(number.find('.').unwrap_or(number.len()));
    whole.parse().map_or_else(|_| number.to_owned(), |whole| parts::count(whole) + fraction)
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text: Some(text), ..Self::default() }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&Option<String>> for Cell {
    fn from(text: &Option<String>) -> Self {
        text.clone().into()
    }
}

impl From<bool> for Cell {
    fn from(is_so: bool) -> Self {
        if is_so { "yes" } else { "no" }.into()
    }
}

impl From<Time> for Cell {
    fn from(at: Time) -> Self {
        Self { text: Some(at.to_string()), rank: Some(at.millis as f64), look: Look::Time(at) }
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map(Into::into).unwrap_or_default()
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl From<$type> for Cell {
            fn from(number: $type) -> Self {
                Self { look: Look::Number, ..Self::from(number.to_string()).ranked(number as f64) }
            }
        }
    )*};
}
numbers!(i32, i64, u32, u64, usize, f64);

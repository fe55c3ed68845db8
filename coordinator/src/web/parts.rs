//! Pieces that many pages share. maud escapes every value, so hosts' text stays text.

use dimout_proto::values::{Extent, Time};
use maud::{Markup, html};

/// In front of the name of a hidden field that holds what its twin showed when the form was drawn.
pub const SHOWN: &str = "shown:";

/// For a few rows that need no [`super::list`]. Each of `rows` is a row's cells. With no rows, `when_empty` says what to do next.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Markup>, when_empty: &str) -> Markup {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        return empty(when_empty);
    }
    html! {
        div.scroll tabindex="0" {
            table {
                // A heading that ends in "#" stands over numbers.
                thead { tr { @for name in header { th.number[name.ends_with('#')] scope="col" { (name.trim_end_matches('#')) } } } }
                tbody { @for row in rows { tr { (row) } } }
            }
        }
    }
}

/// Stands where there is nothing to show, and says what to do next.
pub fn empty(what_next: &str) -> Markup {
    html! { p.empty { (with_code(what_next)) } }
}

/// Sets what stands between backticks as code.
pub fn with_code(text: &str) -> Markup {
    html! { @for (index, piece) in text.split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

/// With commas between the thousands.
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// Names with their values, side by side.
pub fn pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, Markup)>) -> Markup {
    html! { dl { @for (name, value) in pairs { dt { (name) } dd { (value) } } } }
}

/// A number with what it counts, as a link.
pub fn figure(number: impl std::fmt::Display, label: &str, link: &str) -> Markup {
    html! { a.figure href=(link) { strong { (number) } (label) } }
}

/// Figures that choose what the page lists. Each has its label, its link, and whether it is the one chosen.
pub fn choice_of_figures<'a>(figures: impl IntoIterator<Item = (u64, &'a str, String, bool)>) -> Markup {
    html! {
        div.figures {
            @for (number, label, link, is_chosen) in figures {
                a.figure href=(link) aria-current=[is_chosen.then_some("page")] { strong { (count(number)) } (label) }
            }
        }
    }
}

/// Links to sibling pages, each with its label. `current` is one of the labels.
pub fn tabs<L: AsRef<str>>(of: &str, tabs: impl IntoIterator<Item = (L, &'static str)>, current: &str) -> Markup {
    html! {
        nav.tabs aria-label=(of) {
            @for (link, label) in tabs { a href=(link.as_ref()) aria-current=[(label == current).then_some("page")] { (label) } }
        }
    }
}

/// Says so, if a list was not worked out just now.
pub fn as_of(extent: Option<Extent>) -> Markup {
    html! { @if let Some(at) = extent.and_then(|extent| extent.as_of) { p.quiet.small { "As of " (time(Some(at))) ". It is renewed in the background." } } }
}

pub fn badge(state: &str) -> Markup {
    html! { span.badge data-state=(state) { (state) } }
}

pub fn text(value: &Option<String>) -> Markup {
    html! { @if let Some(value) = value { (value) } @else { (not_known()) } }
}

pub fn time(at: Option<Time>) -> Markup {
    html! { @if let Some(at) = at { time { (at) } } @else { (not_known()) } }
}

pub fn not_known() -> Markup {
    html! { span.quiet title="not known" { "–" } }
}

pub fn job_link(id: &str, name: &str) -> Markup {
    html! { a.name href={ "/jobs/" (id) } { (name) } }
}

pub fn dataset_link(id: &str, name: &str) -> Markup {
    html! { a.name href={ "/datasets/" (id) } { (name) } }
}

/// `path?name=value&…`, leaving out empty values.
pub fn link_with(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

//! Replies as text for people, where more than one command prints them.

pub mod brownout;
pub mod dataset;
pub mod decommission;
pub mod job;
pub mod life;
pub mod listing;
pub mod rehearsal;

use std::fmt::Display;

use dimout_proto::values::{Extent, Page};

/// A dash stands for what is not known.
pub fn or_dash(value: &Option<impl Display>) -> String {
    value.as_ref().map_or_else(|| "-".to_owned(), ToString::to_string)
}

/// A titled table, or nothing if it has no rows.
pub fn section<const N: usize>(title: &str, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    if rows.is_empty() { String::new() } else { format!("{title}\n{}\n", crate::output::table(header, rows)) }
}

/// Names with their values, leaving out the empty ones.
pub fn pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let lines = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    lines
        .map(|(name, value)| format!("  {name:<14}{}\n", value.replace('\n', &format!("\n{:16}", ""))))
        .collect::<String>()
        + "\n"
}

/// A line that says what a page leaves out and how old it is; nothing for a whole, fresh list.
pub fn extent(extent: &Option<Extent>, page: Option<Page>) -> String {
    let (Extent { total, offset, as_of }, limit) =
        (extent.unwrap_or_default(), page.map_or(u32::MAX, |page| page.limit));
    let end = total.min(offset + u64::from(limit));
    let mut text = String::new();
    if offset > 0 || end < total {
        text += &format!("\nRows {} to {end} of {total}. --offset and --limit give others.", (offset + 1).min(end));
    }
    text + &as_of.map(|at| format!("\nWorked out at {at}. --limit 0 works it out anew.")).unwrap_or_default()
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

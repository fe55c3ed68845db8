//! What commands print, and how they exit.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use comfy_table::{ContentArrangement, Table, presets};
pub use dimout_agent::program::harmless;
use dimout_model::Result;
use dimout_proto::values::{Extent, Page};
use serde::Serialize;

use crate::Context;

/// A command that could do its work ends in one of these.
#[derive(Clone, Copy)]
pub enum Answer {
    Yes,
    No,
}

impl From<Answer> for ExitCode {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Yes => Self::SUCCESS,
            Answer::No => Self::FAILURE,
        }
    }
}

impl Context {
    /// [`Self::print`] for a page of a list.
    pub fn print_page<T: Serialize>(
        &self,
        value: &T,
        (extent, page): (&Option<Extent>, Option<Page>),
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<Answer> {
        self.print(value, |value| for_people(value).trim_end().to_owned() + &crate::views::extent(extent, page))
    }

    /// Prints `value` as JSON, or the text that `for_people` makes of it.
    pub fn print<T: Serialize>(&self, value: &T, for_people: impl FnOnce(&T) -> String) -> Result<Answer> {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let written = if self.json {
            serde_json::to_writer(&mut out, value).map_err(io::Error::from)
        } else {
            out.write_all(harmless(for_people(value).trim_end()).as_bytes())
        };
        unless_unread(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
    }
}

/// A reader that has seen enough, as `head` has, is no failure.
pub fn unless_unread(written: io::Result<()>) -> Result<Answer> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Answer::Yes),
    }
}

/// A heading that ends in "#" stands over counts, whose thousands are set apart.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    let counted = header.map(|heading| heading.strip_suffix('#').filter(|name| !name.is_empty()));
    let grouped = |(cell, heading): (String, Option<&str>)| match heading.and(cell.parse().ok()) {
        Some(count) => indicatif::HumanCount(count).to_string(),
        None => cell,
    };
    table.set_header(header.iter().zip(counted).map(|(heading, name)| name.unwrap_or(heading).to_uppercase()));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().zip(counted).map(grouped).collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

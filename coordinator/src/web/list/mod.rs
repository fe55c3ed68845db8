//! The list that every page uses. It sorts, filters, pages and exports, with its state in the URL.
//!
//! ```text
//! let table = Table::of(&windows)
//!     .column("Of", |window| Cell::name(&window.name))
//!     .filter("State", |window| Cell::badge(&window.state))
//!     .column("Starts", |window| window.starts);
//! visit.page("Brownouts", visit.list("brownouts").whole(table, "None yet. Start one with `dimout brownout`."))
//! ```

mod cell;
mod controls;
mod table;

pub use cell::Cell;
pub use table::{Table, csv};

use std::collections::BTreeSet;

use axum::body::Body;
use dimout_model::Result;
use dimout_proto::values;
use futures_util::{Stream, StreamExt};
use maud::Markup;

use super::{Page, Visit, download};
use table::Kind;

pub const PER_PAGE: u32 = 50;
const CSV: &str = "text/csv; charset=utf-8";

/// One list on a page, as the URL asks for it.
pub struct List<'v> {
    visit: &'v Visit,
    name: &'v str,
    /// In front of its fields in the URL. The list that a page is named for has none.
    prefix: String,
    choices: Vec<controls::Choice>,
    /// The keys of the columns that it can be sorted by.
    sorts: Vec<String>,
    can_search: bool,
    /// Of a large estate, whose rows are fetched a page at a time.
    is_large: bool,
}

impl Visit {
    /// `name` tells it from the page's other lists, and names its export.
    pub fn list<'v>(&'v self, name: &'v str) -> List<'v> {
        let is_main = self.path.rsplit('/').next() == Some(name);
        let prefix = if is_main { String::new() } else { format!("{name}.") };
        List { visit: self, name, prefix, choices: Vec::new(), sorts: Vec::new(), can_search: true, is_large: false }
    }

    /// A list that grows with the estate. Ask its operation for [`List::page`], and draw it with [`List::show`].
    pub async fn estate_list<'v>(&'v self, name: &'v str) -> Result<List<'v>> {
        Ok(List { is_large: self.app.is_large().await?, ..self.list(name) })
    }
}

impl List<'_> {
    pub fn is_large(&self) -> bool {
        self.is_large
    }

    /// The part to fetch. None stands for every row.
    pub fn page(&self) -> Option<values::Page> {
        (self.is_large && !self.wants_export()).then(|| values::Page { limit: PER_PAGE, offset: self.offset() })
    }

    /// `table` holds the rows that [`Self::page`] asked for, of `total`.
    pub fn show<T>(self, table: Table<'_, T>, total: u64, when_empty: &str) -> Markup {
        if self.page().is_some() { self.paged(&table, total, when_empty) } else { self.whole(table, when_empty) }
    }

    /// Draws one page of `table`, which holds every row. If the URL asks for the export, the visit answers with that.
    pub fn whole<T>(mut self, mut table: Table<'_, T>, when_empty: &str) -> Markup {
        self.sorts = table.values().map(|column| column.key()).collect();
        self.can_search = true;
        let before = table.rows.len();
        for column in table.columns.iter().filter(|column| column.kind == Kind::Filter) {
            let values: BTreeSet<_> = table.rows.iter().map(|row| (column.cell)(row).text().to_owned()).collect();
            self = self.choice(column.heading, values.into_iter().filter(|value| !value.is_empty()));
        }
        self.narrow(&mut table);
        self.order(&mut table);
        if self.wants_export() {
            self.visit.answer_with(download(&format!("{}.csv", self.name), CSV, table.csv(true)));
            return Markup::default();
        }
        let total = table.rows.len();
        let last_page = total.saturating_sub(1) / PER_PAGE as usize * PER_PAGE as usize;
        let offset = last_page.min(self.offset() as usize);
        table.rows = table.rows.into_iter().skip(offset).take(PER_PAGE as usize).collect();
        self.draw(&table, offset as u64, total as u64, before as u64, when_empty)
    }

    fn narrow<T>(&self, table: &mut Table<'_, T>) {
        let words: Vec<_> = self.search().split_whitespace().map(str::to_lowercase).collect();
        let chosen = table.columns.iter().filter(|column| column.kind == Kind::Filter);
        let chosen: Vec<_> = chosen.map(|column| (column, self.field(&column.key()))).collect();
        let mut rows = std::mem::take(&mut table.rows);
        rows.retain(|row| chosen.iter().all(|(column, value)| value.is_empty() || (column.cell)(row).text() == *value));
        if !words.is_empty() {
            rows.retain(|row| {
                let texts: Vec<_> = table.values().map(|column| (column.cell)(row).text().to_lowercase()).collect();
                words.iter().all(|word| texts.iter().any(|text| text.contains(word)))
            });
        }
        table.rows = rows;
    }

    fn order<T>(&self, table: &mut Table<'_, T>) {
        let (key, descending) = self.sort();
        let Some(column) = table.values().find(|column| column.key() == key) else { return };
        let mut keyed: Vec<_> = table.rows.iter().map(|row| ((column.cell)(row).into_key(), *row)).collect();
        keyed.sort_by(|(one, _), (other, _)| one.compare(other, descending));
        table.rows = keyed.into_iter().map(|(_, row)| row).collect();
    }

    /// Draws `table`, which the store has already filtered, sorted and cut to [`PER_PAGE`] rows from `offset` on.
    pub fn paged<T>(&self, table: &Table<'_, T>, total: u64, when_empty: &str) -> Markup {
        self.draw(table, self.offset().into(), total, total, when_empty)
    }

    /// For a paged list: the columns that the store can sort by.
    #[must_use]
    pub fn sorted_by(self, keys: &[&str]) -> Self {
        Self { sorts: keys.iter().map(ToString::to_string).collect(), ..self }
    }

    /// For a paged list that the store cannot search.
    #[must_use]
    pub fn without_search(self) -> Self {
        Self { can_search: false, ..self }
    }

    /// Offers a drop-down, whose value `field` gives under the heading in lower case.
    #[must_use]
    pub fn choice(mut self, heading: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        self.choices.push(controls::Choice { heading: heading.into(), values });
        self
    }

    /// A paged list's export. `write` turns each piece into CSV, and is told whether it is the first.
    pub fn export<P: 'static>(
        &self,
        pieces: impl Stream<Item = Result<P>> + Send + 'static,
        write: impl Fn(P, bool) -> Vec<u8> + Send + 'static,
    ) -> Page {
        let chunks = pieces.enumerate().map(move |(index, piece)| piece.map(|piece| write(piece, index == 0)));
        Ok(download(&format!("{}.csv", self.name), CSV, Body::from_stream(chunks)))
    }

    pub fn wants_export(&self) -> bool {
        self.visit.asked("export") == self.name
    }

    pub fn field(&self, name: &str) -> &str {
        self.visit.asked(&format!("{}{name}", self.prefix))
    }

    pub fn search(&self) -> &str {
        self.field("search").trim()
    }

    /// The column's key, and whether it is descending.
    pub fn sort(&self) -> (&str, bool) {
        let sort = self.field("sort");
        let key = sort.trim_start_matches('-');
        if self.sorts.iter().any(|known| known == key) { (key, key != sort) } else { ("", false) }
    }

    pub fn offset(&self) -> u32 {
        self.field("page").parse::<u32>().unwrap_or(1).saturating_sub(1).saturating_mul(PER_PAGE)
    }
}

//! Rows with their columns: drawn as a table, or written as CSV.

use dimout_readers::formulas;
use maud::{Markup, html};

use super::Cell;

pub struct Table<'a, T> {
    pub(super) rows: Vec<&'a T>,
    pub(super) columns: Vec<Column<'a, T>>,
}

pub(super) struct Column<'a, T> {
    pub heading: &'a str,
    pub kind: Kind,
    pub cell: Box<dyn Fn(&'a T) -> Cell + Send + Sync + 'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Number,
    Filter,
    Control,
}

impl<T> Column<'_, T> {
    /// Its name in the URL.
    pub fn key(&self) -> String {
        self.heading.to_lowercase().replace(' ', "-")
    }
}

impl<'a, T> Table<'a, T> {
    pub fn of(rows: impl IntoIterator<Item = &'a T>) -> Self {
        Self { rows: rows.into_iter().collect(), columns: Vec::new() }
    }

    /// A heading that ends in "#" stands over numbers.
    #[must_use]
    pub fn column<C: Into<Cell>>(self, heading: &'a str, cell: impl Fn(&'a T) -> C + Send + Sync + 'a) -> Self {
        let kind = if heading.ends_with('#') { Kind::Number } else { Kind::Text };
        self.with(heading.trim_end_matches('#'), kind, cell)
    }

    /// A column of few values, such as a state, which the list offers as a drop-down.
    #[must_use]
    pub fn filter<C: Into<Cell>>(self, heading: &'a str, cell: impl Fn(&'a T) -> C + Send + Sync + 'a) -> Self {
        self.with(heading, Kind::Filter, cell)
    }

    /// A column of forms or pictures, which is not sorted, searched or exported.
    #[must_use]
    pub fn control(self, heading: &'a str, draw: impl Fn(&'a T) -> Markup + Send + Sync + 'a) -> Self {
        self.with(heading, Kind::Control, move |row| Cell::drawn("", draw(row)))
    }

    /// Adds the columns of `more` only if `is_wanted`.
    #[must_use]
    pub fn when(self, is_wanted: bool, more: impl FnOnce(Self) -> Self) -> Self {
        if is_wanted { more(self) } else { self }
    }

    fn with<C: Into<Cell>>(
        mut self,
        heading: &'a str,
        kind: Kind,
        cell: impl Fn(&'a T) -> C + Send + Sync + 'a,
    ) -> Self {
        self.columns.push(Column { heading, kind, cell: Box::new(move |row| cell(row).into()) });
        self
    }

    /// Every row, with no controls around them.
    pub fn plain(&self, when_empty: &str) -> Markup {
        self.draw(when_empty, |_| None)
    }

    /// Every row as mere text, for a file that stands alone.
    pub fn printed(mut self) -> Markup {
        self.columns.retain(|column| column.kind != Kind::Control);
        let unlinked = |Column { heading, kind, cell }: Column<'a, T>| Column {
            heading,
            kind,
            cell: Box::new(move |row| cell(row).unlinked()),
        };
        Self { rows: self.rows, columns: self.columns.into_iter().map(unlinked).collect() }.plain("")
    }

    #[must_use]
    pub fn first(mut self, most: usize) -> Self {
        self.rows.truncate(most);
        self
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &Column<'a, T>> {
        self.columns.iter().filter(|column| column.kind != Kind::Control)
    }

    /// `sorting` gives the link that sorts by a column, and the way that it is sorted now.
    pub(super) fn draw(
        &self,
        when_empty: &str,
        sorting: impl Fn(&Column<'a, T>) -> Option<(String, Option<&'static str>)>,
    ) -> Markup {
        if self.rows.is_empty() {
            return crate::web::parts::empty(when_empty);
        }
        html! {
            div.scroll tabindex="0" {
                table {
                    thead { tr { @for column in &self.columns {
                        @let (link, way) = sorting(column).unzip();
                        th.number[column.kind == Kind::Number] scope="col" aria-sort=[way.flatten()] {
                            @if let Some(link) = link { a href=(link) { (column.heading) } } @else { (column.heading) }
                        }
                    } } }
                    tbody { @for row in &self.rows { tr { @for column in &self.columns {
                        td.number[column.kind == Kind::Number] data-heading=(column.heading) { ((column.cell)(row)) }
                    } } } }
                }
            }
        }
    }

    /// The rows, after the headings if this is the start of the file.
    pub fn csv(&self, is_start: bool) -> Vec<u8> {
        let headings = is_start.then(|| self.values().map(|column| column.heading.to_owned()).collect());
        let texts = |row: &&'a T| self.values().map(|column| (column.cell)(row).text().to_owned()).collect();
        csv(headings.into_iter().chain(self.rows.iter().map(texts)), is_start)
    }
}

/// CSV in which no spreadsheet finds a formula.
pub fn csv(rows: impl IntoIterator<Item = Vec<String>>, is_start: bool) -> Vec<u8> {
    // Excel reads a file as UTF-8 only after a byte order mark. All text is quoted, since one that
    // splits at semicolons or tabs would otherwise find the start of a formula in the middle of a cell.
    let mark = if is_start { "\u{feff}" } else { "" };
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::from(mark));
    for row in rows {
        let guarded = row.iter().map(|cell| formulas::guard(cell).into_owned());
        writer.write_record(guarded).expect("rows of one length can be written to memory");
    }
    writer.into_inner().expect("memory can be flushed")
}

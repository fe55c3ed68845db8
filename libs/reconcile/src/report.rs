//! The answer. Whatever tells of a cell's content stands in a field named `values`, and
//! [`Report::without_values`] leaves only names of columns, counts and the shapes of patterns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A cell as text, or null.
pub type Cell = Option<String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pair<T> {
    pub old: T,
    pub new: T,
}

impl<T> From<[T; 2]> for Pair<T> {
    fn from([old, new]: [T; 2]) -> Self {
        Self { old, new }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// No row differs, and no column is missing from a side.
    pub equal: bool,
    pub old_rows: u64,
    pub new_rows: u64,
    pub only_old: u64,
    pub only_new: u64,
    /// Pairs of rows that differ beyond the tolerance.
    pub changed: u64,
    /// Pairs of rows that differ, but only within it.
    pub within_tolerance: u64,
    /// Keys that have several rows on some side.
    pub duplicate_keys: u64,
    /// Empty, if the tables were compared as bags of rows.
    pub key: Vec<String>,
    /// With no key: columns that tell the first rows apart.
    pub suggested_key: Option<Vec<String>>,
    pub structure: Structure,
    pub columns: BTreeMap<String, ColumnReport>,
    pub totals: Vec<Totals>,
    /// Each missing row and each changed cell is in exactly one pattern. The largest come first.
    pub patterns: Vec<Pattern>,
    /// What was passed over or assumed.
    pub notes: Vec<String>,
    pub spilled_bytes: u64,
    /// If a database did the comparing: the rows of each side that it found equal, and sent only as totals.
    pub equal_in_engine: Option<u64>,
    pub values: Option<ReportValues>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportValues {
    /// The first few.
    pub duplicate_keys: Vec<Vec<Cell>>,
    /// The column by which patterns were weighed, if one was asked for.
    pub weighed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Structure {
    pub only_old: Vec<String>,
    pub only_new: Vec<String>,
    pub renamed: Vec<(String, String)>,
    pub ignored: Vec<String>,
    pub reordered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnReport {
    /// The key's columns come first, then the others in the old side's order.
    pub position: usize,
    pub changed: u64,
    pub within_tolerance: u64,
    pub compared_as: String,
    /// As declared, or as the first rows show; unknown if they are all null.
    pub types: Pair<Option<String>>,
    pub nulls: Pair<u64>,
    pub distinct: Option<Pair<u64>>,
    pub values: Option<ColumnValues>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnValues {
    pub sum: Option<Pair<String>>,
    pub least: Pair<Cell>,
    pub greatest: Pair<Cell>,
    /// The least and the greatest of new minus old, among the changed cells.
    pub differences: Option<[String; 2]>,
}

/// The totals of one `by`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub by: String,
    pub groups: u64,
    pub differing_groups: u64,
    pub values: Option<Vec<Group>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub label: Cell,
    pub differs: bool,
    pub rows: Pair<u64>,
    pub sums: BTreeMap<String, Pair<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    /// None for rows that one side lacks.
    pub column: Option<String>,
    pub shape: Shape,
    pub rows: u64,
    /// The shape in words, such as "all within 0.01".
    pub summary: String,
    /// For rounding and shifts, the largest difference either way; for times in seconds.
    pub bound: Option<String>,
    pub proposed: Option<Proposal>,
    /// Columns in which all these rows have one value, though the table's other rows do not.
    pub confined_to: Vec<String>,
    pub values: Option<PatternValues>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatternValues {
    /// The value of each of `confined_to`.
    pub confined_to: Vec<Cell>,
    pub examples: Vec<Example>,
    /// The largest difference either way, if each could be measured; for times in seconds.
    pub largest: Option<String>,
    /// In the weighed column, the sum of the differences' sizes. Elsewhere, of the sizes of its rows' amounts.
    pub at_stake: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// With no key, the whole row.
    pub key: Vec<Cell>,
    pub old: Cell,
    pub new: Cell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    OnlyOld,
    OnlyNew,
    /// Further rows of a key that the other side has too.
    RepeatedInOld,
    RepeatedInNew,
    /// In the last decimal place, or below a second.
    Rounded,
    /// By whole quarters of an hour, up to a day.
    Shifted,
    /// The same values, on other keys.
    Permuted,
    Negated,
    /// By a power of ten.
    Scaled,
    BecameNull,
    WasNull,
    LetterCase,
    Spaces,
    LeadingZeros,
    /// Texts that would be equal as numbers.
    Respelled,
    Truncated,
    Other,
}

/// The kinds of difference that the data alone can suggest. A person decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proposal {
    Rounding,
    Boundary,
    Nondeterminism,
}

impl Report {
    /// What may leave a host that allows no cell values to.
    #[must_use]
    pub fn without_values(mut self) -> Self {
        self.values = None;
        self.columns.values_mut().for_each(|column| column.values = None);
        self.totals.iter_mut().for_each(|totals| totals.values = None);
        self.patterns.iter_mut().for_each(|pattern| pattern.values = None);
        self
    }
}

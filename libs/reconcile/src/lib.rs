//! Exact comparison of two tables.
//!
//! [`reconcile_files`] compares two paths, and [`reconcile`] any two [`Side`]s; [`Rows`] makes a
//! side of an iterator. Both take [`Options`] and give a [`Report`]. The work has four steps:
//!
//! 1. `plan` matches the columns and decides from the first rows how each is compared.
//! 2. `engine::scan` reads each side once, for its aggregates and a fingerprint of every row.
//! 3. `engine::join` strikes out the keys that have one row on each side, with equal fingerprints.
//! 4. `engine::pairing` compares the other rows value by value, and `explain` groups what differs.
//!
//! With [`reconcile_sifted`], a database that holds both tables first sets aside what is certainly equal.

mod disk;
mod engine;
mod explain;
mod export;
mod options;
mod plan;
pub mod report;
mod side;
mod sides;
pub mod sieve;
mod values;

use std::path::Path;

use dimout_model::Result;

pub use engine::{Progress, reconcile, reconcile_sifted};
pub use options::{By, Decimal, Options, Period, Sided, Tolerance, Type};
pub use report::Report;
pub use side::{Batch, Cells, Column, Declared, Head, Side, Span, Take, Texts, Unit};
pub use sides::{Rows, files, open, sample_rows, unique_names};
pub use values::{Kind, Number, Value};

/// Compares two files, folders of parts or patterns such as `out/*.csv`.
pub fn reconcile_files(old: &Path, new: &Path, options: &Options, progress: &Progress) -> Result<Report> {
    sides::with_pair([old, new], options, |old, new| reconcile(old, new, options, progress))
}

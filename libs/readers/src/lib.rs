//! Readers that turn schedulers' files, scripts and logs into findings.

pub mod addresses;
pub mod archive;
pub mod catalogs;
pub mod dates;
pub mod delimited;
pub mod documents;
mod exports;
mod files;
pub mod formulas;
pub mod logs;
mod options;
pub mod query_logs;
mod repeats;
pub mod schedulers;
pub mod scripts;
pub mod share_logs;
#[cfg(test)]
mod summary;
pub mod text;
pub mod xml;
mod xml_records;

pub use files::{FileFormat, read_file, read_path, read_stream};
pub use options::{Grain, Options};

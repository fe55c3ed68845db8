//! Whole comparisons of real files.

mod corpus;
mod explaining;
mod exporting;
mod files;
mod model;
mod values;

use std::path::PathBuf;

use dimout_model::Result;
use dimout_reconcile::{Options, Report, reconcile_files};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn compare(&self, old: &str, new: &str, options: &Options) -> Result<Report> {
        reconcile_files(&self.path(old), &self.path(new), options, &|_, _| {})
    }
}

fn by_id() -> Options {
    Options { key: vec!["id".into()], ..Options::default() }
}

fn compare(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>, options: &Options) -> Result<Report> {
    Folder::new().write("old", old).write("new", new).compare("old", "new", options)
}

fn counts(report: &Report) -> [u64; 3] {
    [report.only_old, report.only_new, report.changed]
}

fn parquet(columns: Vec<(&str, arrow_array::ArrayRef)>) -> Vec<u8> {
    let batch = arrow_array::RecordBatch::try_from_iter(columns).unwrap();
    let properties = parquet::file::properties::WriterProperties::builder().set_max_row_group_row_count(Some(64));
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

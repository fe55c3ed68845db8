//! Public tables, and the generator whose differences are known.

use std::path::{Path, PathBuf};
use std::process::Command;

use dimout_reconcile::{Options, open, reconcile_files};

use crate::{Folder, counts};

fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path)
}

/// Each column's name and cells.
fn read(path: &Path) -> Vec<(String, Vec<String>)> {
    let side = open(path, 0, &Options::default()).unwrap();
    let mut columns: Vec<_> = side.head().columns.iter().map(|column| (column.name.clone(), Vec::new())).collect();
    let mut take = |batch: &dimout_reconcile::Batch| {
        for ((_, texts), cells) in columns.iter_mut().zip(&batch.columns) {
            texts.extend((0..batch.rows).map(|row| cells.value(row).to_string()));
        }
        Ok(())
    };
    side.read(&mut take).unwrap();
    columns
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(shared(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

#[test]
#[ignore = "reads ../shared"]
fn delimited_files_read_as_their_json() {
    let files = files("corpus/tables/csv", "csv");
    assert!(files.len() >= 12);
    for path in files {
        let json = path.with_extension("json");
        let rows: Vec<serde_json::Map<_, _>> = serde_json::from_slice(&std::fs::read(&json).unwrap()).unwrap();
        let columns = read(&path);
        assert_eq!(columns.len(), rows[0].len());
        for (name, cells) in columns {
            assert_eq!(cells, rows.iter().map(|row| row[&name].as_str().unwrap()).collect::<Vec<_>>(), "{path:?}");
        }
        assert!(reconcile_files(&path, &json, &Options::default(), &|_, _| {}).unwrap().equal);
    }
}

/// The counts and last rows are as DuckDB reads them.
#[test]
#[ignore = "reads ../shared"]
fn parquet_files_read_to_their_last_row() {
    for (name, rows, last) in [
        ("alltypes_dictionary", 2, "1|false|1|1|1|10|1.1|10.1|01/01/09|1|2009-01-01 00:01:00"),
        ("alltypes_plain", 8, "1|false|1|1|1|10|1.1|10.1|01/01/09|1|2009-01-01 00:01:00"),
        ("alltypes_plain.snappy", 2, "7|false|1|1|1|10|1.1|10.1|04/01/09|1|2009-04-01 00:01:00"),
        ("byte_array_decimal", 24, "24"),
        ("byte_stream_split.zstd", 300, "0.37005588|-0.17858909208732915"),
        ("datapage_v2.snappy", 5, "abc|5|2|true|[1,2]"),
        ("fixed_length_decimal", 24, "24"),
        ("fixed_length_decimal_legacy", 24, "24"),
        ("int32_decimal", 24, "24"),
        ("int32_with_null_pages", 1000, "303403251"),
        ("int64_decimal", 24, "24"),
        ("lz4_raw_compressed", 4, "1593604801|def|7.7"),
        ("nested_lists.snappy", 3, r#"[[["a","b"],["c","d"],["e"]],[null,["f"]]]|1"#),
        ("nulls.snappy", 8, r#"{"b_c_int":null}"#),
        ("single_nan", 1, ""),
    ] {
        let columns = read(&shared(&format!("corpus/tables/parquet/{name}.parquet")));
        let cells: Vec<&str> = columns.iter().map(|(_, cells)| &*cells[rows - 1]).collect();
        assert_eq!((columns[0].1.len(), &*cells.join("|")), (rows, last), "{name}");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn parquet_files_have_their_documented_values() {
    let path = |name: &str| shared("corpus/tables/parquet").join(name);
    let times = ["2024-01-01 20:34:56.123456", "2024-01-01 01:00:00", "9999-12-31 03:00:00", "2024-12-30 23:00:00"];
    assert_eq!(read(&path("int96_from_spark.parquet"))[0].1, [&times[..], &["", "290000-12-30 23:00:00"]].concat());
    let cells = |name: &str| read(&path(name)).into_iter().map(|(_, cells)| cells).collect::<Vec<_>>();
    assert_eq!(cells("delta_encoding_optional_column.parquet"), cells("delta_encoding_optional_column_expect.csv"));
}

#[test]
#[ignore = "reads ../shared"]
fn finds_exactly_the_planted_differences() {
    for extra in [&[][..], &["--text-key"]] {
        let (folder, mut make) = (Folder::new(), Command::new("python3"));
        make.arg(shared("bench/make_table_pair.py")).arg(folder.path("")).args(["--rows=20000", "--differing=0.05"]);
        assert!(make.args(extra).status().unwrap().success());
        let truth: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.path("truth.json")).unwrap()).unwrap();
        for memory in [512_000_000, 1_000_000] {
            let options = Options { key: vec!["order_id".into()], memory, ..Options::default() };
            let report = folder.compare("old.csv", "new.csv", &options).unwrap();
            assert_eq!(counts(&report), ["only_old", "only_new", "changed"].map(|name| truth[name].as_u64().unwrap()));
        }
    }
}

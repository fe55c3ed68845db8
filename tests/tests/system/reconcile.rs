//! `dimout reconcile`.

use std::fs;
use std::process::Command;

use dimout_tests::{Output, built, run};
use serde_json::json;

/// Runs a script in a folder that holds `old.csv` and `new.csv`, with mounts of its own.
fn sh(old: &str, new: &str, script: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old.csv"), old).unwrap();
    fs::write(folder.path().join("new.csv"), new).unwrap();
    let script = format!("reconcile() {{ \"$0\" reconcile \"$@\"; }}; {script}");
    run(Command::new("unshare").args(["-m", "bash", "-c", &script]).arg(built("dimout")).current_dir(folder.path()))
}

const OLD: &str = "id,day,amount\n1,2024-01-31,1.50\n2,2024-02-01,20.00\n3,2024-02-02,3.25\n";
const NEW: &str = "id;day;amount\n2;01.02.2024;20,01\n1;31.01.2024;1,5\n4;02.02.2024;7\n4;02.02.2024;7\n";

#[test]
fn the_exit_code_is_the_answer() {
    let differ = sh(OLD, NEW, "reconcile old.csv new.csv --key id --json");
    let answer = differ.json();
    let counts =
        ["old_rows", "new_rows", "only_old", "only_new", "changed", "duplicate_keys"].map(|name| &answer[name]);
    assert_eq!((differ.code, json!(counts)), (Some(1), json!([3, 4, 1, 2, 1, 1])));
    assert_eq!(answer["columns"]["amount"]["changed"], 1);

    let compressed = "gzip new.csv; reconcile <(cat old.csv) new.csv.gz --key id --tolerance amount=0.01";
    assert!(sh(OLD, &OLD.replace("20.00", "20.01"), compressed).ok().starts_with("The tables are equal within"));

    let refused = sh(OLD, NEW, "reconcile old.csv ./old.csv --json");
    assert_eq!((refused.code, &refused.json()["error"]["code"]), (Some(2), &json!("refused")));
}

#[test]
fn the_report_has_all_five_layers() {
    let report = sh(OLD, NEW, "reconcile old.csv new.csv --key id --by day:month").stdout;
    for line in [
        "The tables differ: 1 row changed, 1 row only in old, 2 rows only in new.",
        "3 columns on both sides",
        "1 duplicate key, such as 4",
        "amount number 0 24.75 → 35.51 1.50 20.00 → 20.01",
        "2024-02 2 → 3 amount 23.25 → 34.01",
        "amount, 1 row: all within 0.01 (perhaps rounding)",
        "2: 20.00 → 20.01",
    ] {
        assert!(report.lines().any(|own| own.split_whitespace().eq(line.split(' '))), "{line}\n{report}");
    }
}

#[test]
fn a_full_disk_leaves_nothing_behind() {
    let table = |value: &str| (0..20_000).fold("id,v\n".to_owned(), |text, id| text + &format!("{id},{value}\n"));
    for flags in ["--memory 1MB --temp small", "--out small/x.csv", "--out small/x.parquet", "--out small/x.xlsx"] {
        let script = format!(
            "mkdir small; mount -t tmpfs -o size=32k tmpfs small || exit
             reconcile old.csv new.csv --key id {flags}; echo $? $(ls -A small) $(df --output=used small | tail -1)"
        );
        let output = sh(&table("a"), &table("b"), &script);
        assert!(output.stderr.contains("No space left on device"), "{flags}: {}", output.stderr);
        assert_eq!(output.ok(), "2 0");
    }
}

mod corpus {
    use dimout_tests::python;

    use super::*;

    /// Takes a folder to write to, and Parquet files.
    const EXPORT: &str = r#"
import duckdb, pathlib, sys
for path in map(pathlib.Path, sys.argv[2:]):
    rows, out = duckdb.read_parquet(str(path), binary_as_string=True), pathlib.Path(sys.argv[1], path.name)
    columns = [f'"{c}"::VARCHAR AS "{c}"' if str(t) == 'FLOAT' else f'"{c}"' for c, t in zip(rows.columns, rows.types)]
    duckdb.sql(f"COPY (SELECT {', '.join(columns)} FROM rows) TO '{out}' (FORMAT json)")
    out.write_text(out.read_text().replace('NaN', '"NaN"'))
"#;

    /// DuckDB stops short of the far years in the INT96 file.
    #[test]
    #[ignore = "reads ../shared"]
    fn every_cell_of_the_parquet_files_reads_as_duckdb_reads_it() {
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/corpus/tables/parquet")).unwrap();
        let files = files.map(|file| file.unwrap().path()).filter(|path| !path.ends_with("int96_from_spark.parquet"));
        let files: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "parquet")).collect();
        assert!(files.len() >= 16);
        let folder = tempfile::tempdir().unwrap();
        run(python(&["duckdb"]).args(["-c", EXPORT]).arg(folder.path()).args(&files)).ok();
        for path in files {
            let expected = folder.path().join(path.file_name().unwrap());
            let output = run(Command::new(built("dimout")).args(["reconcile", "--json"]).args([&path, &expected]));
            assert!(output.succeeded() && output.json()["old_rows"] != 0, "{path:?}: {output}");
        }
    }
}

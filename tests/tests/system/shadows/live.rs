//! Live tables and queries as sides.

use std::path::Path;
use std::process::Command;

use dimout_tests::{MariaDb, Postgres, built, python, run, run_for};
use serde_json::{Value, json};

use super::{Team, lines};

pub const IN_POSTGRES: &str = r#"
    CREATE TABLE "Or""ders" (id int, amount numeric(30, 4), at timestamptz, booked timestamp, name text COLLATE "C",
        code char(4), paid boolean, ratio real, raw bytea, "a`b""c" date);
    INSERT INTO "Or""ders" SELECT n, 12345678901234567890 + n / 8.0, '2027-03-28 02:00+02'::timestamptz + n * interval '1.5s',
        '2027-07-01 12:00', CASE WHEN n % 7 > 0 THEN E'Zoë\t\\N\n' || n END, 'ab', n % 2 = 0, 1.2345678, '\x00ff5c', '2027-01-31'
    FROM generate_series(1, 9000) n;
    ALTER TABLE "Or""ders" ADD note text;
    UPDATE "Or""ders" SET note = repeat('é😀', 400) WHERE id = 9"#;
/// The same rows, with `booked` by the clocks of Berlin.
const IN_MARIADB: &str = r#"
    SET NAMES utf8mb4, time_zone = '-05:00';
    CREATE TABLE orders (id int(8) zerofill, amount decimal(28, 3), at timestamp(1) NULL, booked datetime,
        name varchar(40) COLLATE latin1_swedish_ci, code char(4), paid boolean, ratio float, raw blob, `a``b"c` date);
    INSERT INTO orders SELECT seq, 12345678901234567890 + seq / 8, '2027-03-27 19:00' + INTERVAL seq * 1500000 MICROSECOND,
        '2027-07-01 14:00', IF(seq % 7, CONCAT('Zoë\t\\N\n', seq), NULL), 'ab', seq % 2 = 0, 1.2345678, X'00ff5c', '2027-01-31'
    FROM seq_1_to_9000;
    ALTER TABLE orders ADD note text COLLATE utf8mb4_general_ci;
    UPDATE orders SET note = REPEAT('é😀', 400) WHERE id = 9;
    UPDATE orders SET amount = amount + 0.001 WHERE id = 1;
    UPDATE orders SET at = at + INTERVAL 1 HOUR WHERE id = 2;
    UPDATE orders SET name = UPPER(name) WHERE id = 3;
    UPDATE orders SET name = CONCAT(name, ' ') WHERE id = 4;
    UPDATE orders SET name = '' WHERE id = 7;
    UPDATE orders SET id = 9001 WHERE id = 9000"#;
/// And again, with the same differences.
pub const IN_PARQUET: &str = r#"
import datetime as d, decimal, sys, pyarrow as pa, pyarrow.parquet as pq
rows = [{
    "id": n, "amount": 12345678901234567890 + decimal.Decimal(n) / 8,
    "at": d.datetime(2027, 3, 28, tzinfo=d.timezone.utc) + d.timedelta(seconds=1.5 * n), "booked": d.datetime(2027, 7, 1, 14),
    "name": f"Zoë\t\\N\n{n}" if n % 7 else None, "code": "ab", "paid": n % 2 == 0, "ratio": 1.2345678, "raw": b"\0\xff\\",
    'a`b"c': d.date(2027, 1, 31), "note": "é😀" * 400 if n == 9 else None,
} for n in range(1, 9001)]
rows[0]["amount"] += decimal.Decimal("0.001")
rows[1]["at"] += d.timedelta(hours=1)
rows[2]["name"] = rows[2]["name"].upper()
rows[3]["name"] += " "
rows[6]["name"] = ""
rows[-1]["id"] += 1
pq.write_table(pa.Table.from_pylist(rows), sys.argv[1])
"#;

pub const PLANTED: [&str; 7] = [
    "amount rounded 1 1",
    "at shifted 1 2",
    "name letter-case 1 3",
    "name spaces 1 4",
    "name was-null 1 7",
    "null only-new 1 9001",
    "null only-old 1 9000",
];

/// `folder` holds the settings of ODBC.
fn differences(folder: &Path, old: &str, new: &str) -> Vec<String> {
    let mut command = Command::new(built("dimout"));
    command.envs([("ODBCSYSINI", folder), ("ODBCINI", &folder.join("odbc.ini"))]).env("TZ", "UTC");
    found_by(&mut command, old, new).0
}

/// The patterns, and the whole report.
pub fn found_by(command: &mut Command, old: &str, new: &str) -> (Vec<String>, Value) {
    command.args(["reconcile", old, new, "--key", "id", "--time-zone", "new:booked=Europe/Berlin", "--json"]);
    // Time for Spark to start.
    let output = run_for(command, std::time::Duration::from_secs(600));
    let report: Value = output.json();
    assert_eq!(json!([report["old_rows"], report["new_rows"]]), json!([9000, 9000]), "{output}");
    let mut found = lines(&report["patterns"], &["column", "shape", "rows", "values/examples/0/key/0"]);
    found.sort();
    (found, report)
}

#[test]
fn postgres_against_mariadb_and_parquet_shows_just_what_was_planted() {
    let (postgres, mariadb, folder) =
        (Postgres::builder().start(), MariaDb::builder().start(), tempfile::tempdir().unwrap());
    postgres.sql(IN_POSTGRES);
    mariadb.sql(IN_MARIADB);
    let file = folder.path().join("new.parquet").display().to_string();
    run(python(&["pyarrow"]).args(["-c", IN_PARQUET, &file])).ok();
    let (old, new) = (postgres.url("postgres"), mariadb.url("root"));
    let differences = |old: &str, new: &str| differences(folder.path(), old, new);
    assert_eq!(differences(&format!("{old}#public.Or\"ders"), &format!("{new}#orders")), PLANTED);
    assert_eq!(
        differences(&format!("{old}#TABLE \"Or\"\"ders\";"), &format!("{new}#SELECT * FROM orders -- all")),
        PLANTED
    );
    assert_eq!(differences(&format!("{old}#Or\"ders"), &file), PLANTED);

    let sources = format!(
        "[legacy]\nDriver = postgres\nServername = 127.0.0.1\nPort = {}\nDatabase = dwh\nUseDeclareFetch = 1\n",
        postgres.port
    );
    std::fs::write(folder.path().join("odbc.ini"), sources).unwrap();
    std::fs::write(folder.path().join("odbcinst.ini"), "[postgres]\nDriver = psqlodbcw.so\n").unwrap();
    assert_eq!(differences("odbc://postgres@legacy#Or\"ders", &format!("{new}#orders")), PLANTED);
}

#[test]
fn a_failed_query_or_a_lost_connection_is_recorded_with_its_cause_and_no_secret() {
    let (team, postgres, mariadb) = (Team::new(), Postgres::builder().start(), MariaDb::builder().start());
    postgres
        .sql("CREATE TABLE t AS SELECT n AS id, '2027-03-01 12:00Z'::timestamptz AS at FROM generate_series(1, 3) n");
    mariadb.sql(
        "CREATE TABLE t (id int, at timestamp NULL); CREATE USER etl IDENTIFIED BY 'hunter2'; GRANT SELECT ON t TO etl",
    );
    team.write("password", "hunter2\n");
    team.write("wrong", "hunter3\n");
    let (old, new) = (postgres.url("postgres"), format!("{}#t", mariadb.url("etl")));
    team.run("shadow start revenue --replacement flow/revenue --key id --period-column at --every day").ok();
    let cause = |what: &str, password: &str| {
        let output =
            team.run(&format!("reconcile \"{old}#{what}\" {new} --record revenue --password-file new:{password}"));
        assert!(!(output.stdout.clone() + &output.stderr).contains("hunter"), "{output}");
        lines(&team.json("shadow show revenue")["periods"], &["outcome", "cause"]).remove(0)
    };
    assert_eq!(cause("t", "password"), "missing the new side has no rows");
    mariadb.sql("SET time_zone = '+00:00'; INSERT INTO t SELECT seq, IF(seq < 4, '2027-03-01 12:00', '2027-03-02 00:00') FROM seq_1_to_4");
    assert_eq!(cause("t", "password"), "equal null");

    let many = |id: &str| format!("SELECT {id} AS id, at FROM generate_series(1, 90000) n, t");
    for (what, password, said) in [
        ("t", "wrong", "refused the sign-in"),
        ("t; DROP TABLE t", "password", "has no such table"),
        ("SELECT 1) AS a) TO STDOUT; DROP TABLE t; --", "password", "refused the query"),
        (&many("(CASE WHEN n < 80000 THEN '1' ELSE 'hunter' || n END)::int"), "password", "SQLSTATE 22P02"),
        (
            &many("CASE WHEN n < 80000 THEN n ELSE pg_terminate_backend(pg_backend_pid())::int END"),
            "password",
            "was lost",
        ),
    ] {
        let cause = cause(what, password);
        assert!(cause.starts_with("failed") && cause.contains(said), "{what}: {cause}");
    }
    assert_eq!(postgres.sql("SELECT count(*) FROM t"), "3");
    let refusal = team.run(&format!("reconcile {old}#t {}#t", mariadb.url("etl:hunter2"))).failed();
    assert!(refusal.contains("list of processes") && !refusal.contains("hunter") && !team.has_stored("hunter"));
}

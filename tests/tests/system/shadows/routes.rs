//! An engine that compares gives the very report that fetching all rows gives, on seeded tables of awkward values.

use std::process::Command;

use dimout_tests::{MariaDb, Postgres, built, run};
use fastrand::Rng;
use serde_json::Value;

pub const SPARK: usize = 2;

/// A column that a table may have.
struct Sort {
    /// For PostgreSQL, MariaDB and Spark: types that hold all the values, with `|` between them.
    types: [&'static str; 3],
    /// With `|` between them. One that begins with `P:` is PostgreSQL's alone, and so `M:` and `S:`.
    values: &'static str,
    /// Flags that suit it, with `@` for its name.
    flags: &'static [&'static str],
}

const SORTS: [Sort; 10] = [
    Sort {
        types: [
            "text|varchar(2000) COLLATE loose|char(1200)",
            "text COLLATE utf8mb4_general_ci|varchar(1200) COLLATE latin1_swedish_ci|text COLLATE utf8mb4_bin",
            "STRING|STRING COLLATE UTF8_LCASE",
        ],
        values: "a|A|a |ä|ae|| |NULL|ß|ss|Zoë|zoe|LONG1|LONG2",
        flags: &["--null=NULL", "--by=@", "--distinct=@"],
    },
    Sort {
        types: [
            "numeric|numeric(30, 4)|numeric(38, 10)",
            "decimal(65, 4)|decimal(45, 25)",
            "DECIMAL(30, 4)|DECIMAL(34, 10)",
        ],
        values: "1.5|1.50|1.5001|-1.5|0|100|10|12345678901234567890.125|12345678901234567890.126|P:NaN",
        flags: &["--tolerance=@=0.001", "--by=@", "--null=0"],
    },
    Sort {
        types: ["int8|numeric(22, 2)|text", "bigint|decimal(22, 2)|varchar(30)", "BIGINT|DECIMAL(22, 2)|STRING"],
        values: "0|1|-1|10|9223372036854775807|9223372036854775806",
        flags: &["--distinct=@", "--type=@=text", "--tolerance=@=1"],
    },
    Sort {
        types: ["float8|float4|numeric(12, 3)", "double|float|decimal(12, 3)", "DOUBLE|FLOAT|DECIMAL(12, 3)"],
        values: "0.1|0.2|-0|0|19.99|1234567.125|20000000|P:NaN",
        flags: &["--tolerance=@=1%", "--by=@"],
    },
    Sort {
        types: ["float8", "double", "DOUBLE"],
        values: "0.30000000000000004|0.3|-3.141592653589793|1e-9|1e-300|2e-300|123456.78901234567|P:Infinity|S:NaN",
        flags: &["--distinct=@", "--tolerance=@=1e-9"],
    },
    Sort {
        types: ["timestamp|timestamptz", "datetime(6)|timestamp(6) NULL|datetime(3)", "TIMESTAMP|TIMESTAMP_NTZ"],
        values: "2027-03-28 00:30:00|2027-03-28 01:30:00|2027-03-28 02:30:00|2027-03-28 03:30:00|2027-10-31 02:30:00|\
                 2027-10-31 00:30:00|2027-03-31 22:30:00|2027-03-31 21:59:59.999|1975-01-01 00:00:00|P:infinity|\
                 M:0000-00-00 00:00:00",
        flags: &["--time-zone=@=Europe/Berlin", "--time-zone=old:@=Europe/Berlin", "--by=@:month", "--by=@:day"],
    },
    Sort {
        types: ["date|timestamp", "date|datetime", "DATE|TIMESTAMP_NTZ"],
        values: "2027-01-31|2027-02-01|2027-02-02|9999-12-31|1000-01-01|P:0044-03-15 BC|M:2027-00-00",
        flags: &["--by=@:month", "--time-zone=new:@=America/Sao_Paulo", "--tolerance=@=1d"],
    },
    Sort {
        types: ["text", "varchar(30)", "STRING"],
        values: "2027-01-31|2027-01-31 00:00:00|2027-02-01|2027-02-02|never",
        flags: &["--by=@:day", "--distinct=@"],
    },
    Sort { types: ["boolean|int2", "boolean|int", "BOOLEAN|INT"], values: "0|1", flags: &["--by=@"] },
    Sort { types: ["bytea", "blob|varbinary(9)", "BINARY"], values: "a|A|a |é|", flags: &["--distinct=@"] },
];

pub struct Case {
    /// They make the tables `old_SEED` and `new_SEED`.
    pub statements: Vec<String>,
    flags: Vec<String>,
    seed: u64,
}

fn pick<'a>(random: &mut Rng, list: &'a str, engine: usize) -> &'a str {
    let own = list.split('|').filter_map(|item| match item.split_at_checked(2) {
        Some((mark @ ("P:" | "M:" | "S:"), item)) => (mark == ["P:", "M:", "S:"][engine]).then_some(item),
        _ => Some(item),
    });
    random.choice(own.collect::<Vec<_>>()).unwrap()
}

pub fn case(engine: usize, seed: u64) -> Case {
    let random = &mut Rng::with_seed(seed);
    // Every sort has its turn as the first column, which is often part of the key.
    let sorts =
        [seed as usize % SORTS.len(), random.usize(..SORTS.len()), random.usize(..SORTS.len())].map(|at| &SORTS[at]);
    let names = ["a", "b \"`'; --", "${c}"];
    let cell =
        |random: &mut Rng, at: usize| (random.u8(..8) > 0).then(|| pick(random, sorts[at].values, engine).to_owned());
    let mut tables = [Vec::new(), Vec::new()];
    for id in 0..if seed.is_multiple_of(7) && engine != SPARK { 1200 } else { 80 } {
        let old = [(id > 1).then(|| id.to_string()), cell(random, 0), cell(random, 1), cell(random, 2)];
        let (mut new, at) = (old.clone(), random.usize(..3));
        if random.u8(..4) == 0 {
            new[at + 1] = cell(random, at);
        }
        let [a, b] = [(); 2].map(|()| [0, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1][random.usize(..12)]);
        tables[0].extend(std::iter::repeat_n(old.clone(), a).chain((random.u8(..20) == 0).then(|| new.clone())));
        tables[1].extend(std::iter::repeat_n(new, b));
    }

    let mark = ['"', '`', '`'][engine];
    let quoted = |name: &str| format!("{mark}{}{mark}", name.replace(mark, &format!("{mark}{mark}")));
    let mut types = sorts.map(|sort| pick(random, sort.types[engine], engine));
    let mut statements = Vec::new();
    for (table, rows) in ["old", "new"].into_iter().zip(tables) {
        let all = || ["INT"].into_iter().chain(types);
        let columns = ["id"].into_iter().chain(names).zip(all()).map(|(name, kind)| format!("{} {kind}", quoted(name)));
        let literal = |(cell, kind): (&Option<String>, &str)| match cell
            .as_ref()
            .map(|it| it.replace("LONG", &"x".repeat(1100)))
        {
            None => "NULL".to_owned(),
            Some(text) if engine == SPARK => {
                format!("CAST('{text}' AS {})", kind.split(' ').take_while(|it| *it != "COLLATE").collect::<String>())
            }
            Some(text) => format!("'{text}'"),
        };
        let rows =
            rows.iter().map(|row| format!("({})", row.iter().zip(all()).map(literal).collect::<Vec<_>>().join(", ")));
        let (columns, format) =
            (columns.collect::<Vec<_>>().join(", "), if engine == SPARK { "USING parquet" } else { "" });
        statements.push(format!("CREATE TABLE {table}_{seed} ({columns}) {format}"));
        statements.push(format!("INSERT INTO {table}_{seed} VALUES {}", rows.collect::<Vec<_>>().join(", ")));
        types =
            [0, 1, 2].map(|at| if random.bool() { types[at] } else { pick(random, sorts[at].types[engine], engine) });
    }

    let key = ["--key=id", "--key=id", "--key=id,a", "--key=a", ""][random.usize(..5)];
    let mut flags: Vec<String> = key.split_terminator(' ').map(Into::into).collect();
    for (name, sort) in names.into_iter().zip(sorts) {
        let suitable = sort.flags.iter().filter(|flag| !(flag.contains("tolerance") && key.ends_with(name)));
        flags.extend(suitable.filter(|_| random.u8(..4) == 0).map(|flag| flag.replace('@', name)));
    }
    Case { statements, flags, seed }
}

impl Case {
    /// How many rows the engine set aside, if it did the comparing.
    pub fn check(&self, dimout: impl Fn() -> Command, url: &str) -> Option<u64> {
        let sides = ["old", "new"].map(|side| format!("{url}#{side}_{}", self.seed));
        let [mut engine, mut stream]: [Value; 2] = ["engine", "stream"].map(|route| {
            run(dimout().arg("reconcile").args(&sides).args(&self.flags).args(["--json", "--route", route])).json()
        });
        let about = format!("{:?} {:?}", self.flags, self.statements.iter().step_by(2).collect::<Vec<_>>());
        assert!(stream["error"].is_null() || stream["error"]["code"] == "invalid", "{about}: {stream}");
        assert_eq!(stream["equal_in_engine"].take(), Value::Null);
        let set_aside = engine["equal_in_engine"].take().as_u64();
        if let Some(notes) = engine.get_mut("notes").and_then(Value::as_array_mut).filter(|_| set_aside.is_none()) {
            let why = notes.pop().unwrap().to_string();
            assert!(why.contains("all rows were fetched") && !why.contains("SQLSTATE"), "{about}: {why}");
            eprintln!("{}: {why}", self.seed);
        }
        let [engine, stream] = [engine, stream].map(|report| format!("{report:#}"));
        let differing = engine.lines().zip(stream.lines()).position(|(a, b)| a != b).map(|at| at.saturating_sub(12));
        let excerpt =
            |text: &str| text.lines().skip(differing.unwrap_or(0)).take(20).collect::<String>().replace("  ", "");
        assert!(engine == stream, "{about}\nengine: {}\nstream: {}", excerpt(&engine), excerpt(&stream));
        set_aside
    }
}

fn dimout() -> Command {
    Command::new(built("dimout"))
}

fn agree(engine: usize, seeds: std::ops::Range<u64>) {
    let (postgres, mariadb) =
        ((engine == 0).then(|| Postgres::builder().start()), (engine == 1).then(|| MariaDb::builder().start()));
    let folder = tempfile::tempdir().unwrap();
    let url = postgres.as_ref().map_or_else(|| mariadb.as_ref().unwrap().url("root"), |it| it.url("postgres"));
    let cases: Vec<_> = seeds.map(|seed| case(engine, seed)).collect();
    let (script, statements) =
        (folder.path().join("tables.sql"), cases.iter().flat_map(|case| case.statements.clone()));
    let first = [
        "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        "SET NAMES utf8mb4, time_zone = '+00:00'",
    ];
    std::fs::write(&script, statements.fold(first[engine].to_owned(), |all, more| all + ";\n" + &more)).unwrap();
    postgres.iter().for_each(|it| _ = it.sql(&format!("\\i {}", opened_to_all(&script))));
    mariadb.iter().for_each(|it| _ = it.sql(&format!("source {}", opened_to_all(&script))));
    let sifted = cases.iter().filter(|case| case.check(dimout, &url).is_some_and(|rows| rows > 0)).count();
    assert!(sifted * 2 > cases.len(), "the engine set rows aside in only {sifted} cases");
}

/// The servers' clients run as another user.
fn opened_to_all(script: &std::path::Path) -> String {
    std::fs::set_permissions(script.parent().unwrap(), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    script.display().to_string()
}

#[test]
fn postgres_gives_the_streamed_answer() {
    agree(0, 0..20);
}

#[test]
fn mariadb_gives_the_streamed_answer() {
    agree(1, 0..20);
}

#[test]
fn only_totals_and_differing_rows_come_back() {
    let mariadb = MariaDb::builder().start();
    mariadb.sql(
        "CREATE TABLE `t``` AS SELECT seq AS id, seq / 8 AS amount, MD5(seq) AS note FROM seq_1_to_20000;
         CREATE DATABASE `next`; CREATE TABLE `next`.`t``` AS SELECT * FROM `t```; UPDATE `t``` SET note = 'x' WHERE id = 5",
    );
    let sent = || mariadb.sql("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[11..].parse::<u64>().unwrap();
    let (old, before) = (format!("{}#t`", mariadb.url("root")), sent());
    let report = run(dimout().args(["reconcile", &old, &old.replace("/dwh", "/next"), "--key=id", "--json"])).json();
    assert_eq!([&report["changed"], &report["equal_in_engine"], &report["old_rows"]], [1, 19_999, 20_000]);
    // That is the two samples; all rows would be 2 MB.
    assert!(sent() - before < 150_000);
}

#[test]
fn a_server_that_cannot_compare_is_read_in_full() {
    let postgres = Postgres::builder().start();
    postgres.sql("CREATE TABLE a AS SELECT generate_series(1, 20000) id; CREATE TABLE b AS TABLE a");
    postgres.sql("ALTER ROLE postgres SET temp_file_limit = 0; ALTER ROLE postgres SET work_mem = 64");
    let [old, new] = ["a", "b"].map(|table| format!("{}#{table}", postgres.url("postgres")));
    let report = run(dimout().args(["reconcile", &old, &new, "--key=id"])).ok();
    assert!(
        report.contains("all rows were fetched, since the server could not compare them (SQLSTATE 53400)"),
        "{report}"
    );
}

mod full {
    #[test]
    #[ignore = "long"]
    fn postgres_gives_the_streamed_answer_for_many_seeds() {
        super::agree(0, 20..300);
    }

    #[test]
    #[ignore = "long"]
    fn mariadb_gives_the_streamed_answer_for_many_seeds() {
        super::agree(1, 20..300);
    }
}

//! A real, local Spark. It is slow to start, so there is one test, and most of it shares a Spark Connect server.

mod full {
    use std::process::Command;

    use dimout_tests::{Postgres, Process, built, free_port, python, run};

    use crate::shadows::live::{IN_PARQUET, IN_POSTGRES, PLANTED, found_by};
    use crate::shadows::routes::{SPARK, case};

    /// The rows that PostgreSQL has, in a Hive table.
    const IN_HIVE: [&str; 2] = [
        "CREATE TABLE orders (id INT, amount DECIMAL(30, 4), at TIMESTAMP, booked TIMESTAMP, name STRING, code CHAR(4),
            paid BOOLEAN, ratio FLOAT, raw BINARY, day DATE, note STRING) STORED AS ORC",
        r"INSERT INTO orders SELECT id, 12345678901234567890 + id * 0.125,
            TIMESTAMP '2027-03-28 02:00:00+02:00' + id * INTERVAL '1.5' SECOND, TIMESTAMP '2027-07-01 12:00:00Z',
            IF(id % 7 > 0, concat('Zoë\t\\N\n', id), NULL), 'ab', id % 2 = 0, 1.2345678, X'00ff5c', DATE '2027-01-31',
            IF(id = 9, repeat('é😀', 400), NULL) FROM range(1, 9001)",
    ];
    /// Stays up as a Spark Connect server once it has run the statements in a file.
    const SERVER: &str = r#"
import json, signal, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.enableHiveSupport().config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin") \
    .config("spark.connect.grpc.binding.address", "127.0.0.1").config("spark.connect.grpc.binding.port", sys.argv[2]) \
    .config("spark.sql.session.timeZone", "UTC").config("spark.sql.variable.substitute", "false").getOrCreate()
for statement in json.load(open(sys.argv[1])):
    spark.sql(statement)
signal.signal(signal.SIGTERM, lambda *_: (spark.stop(), sys.exit()))
print("serving", flush=True)
signal.pause()
"#;
    const SETTINGS: &str = "spark.master local[2]\nspark.ui.enabled false\nspark.sql.shuffle.partitions 2\n\
        spark.sql.session.timeZone Asia/Tokyo\nspark.driver.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n";

    #[test]
    #[ignore = "long"]
    fn spark_shows_just_what_was_planted_and_gives_the_streamed_answer() {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let python = python(&["pyspark[connect]==4.3.0"]);
        let command = |program: &std::path::Path| {
            let mut command = Command::new(program);
            command.envs(python.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(folder.path());
            command
                .env("SPARK_CONF_DIR", folder.path())
                .env("SPARK_LOCAL_IP", "127.0.0.1")
                .env("no_proxy", "127.0.0.1");
            command
        };
        let dimout = || command(&built("dimout"));
        std::fs::write(folder.path().join("spark-defaults.conf"), SETTINGS).unwrap();
        let file = folder.path().join("new.parquet").display().to_string();
        run(command("python3".as_ref()).args(["-c", IN_PARQUET, &file])).ok();
        let cases: Vec<_> = (0..10).map(|seed| case(SPARK, seed)).collect();
        let statements = cases.iter().flat_map(|case| &case.statements).map(String::as_str);
        let statements: Vec<_> = statements.chain(IN_HIVE).collect();
        std::fs::write(folder.path().join("statements"), serde_json::json!(statements).to_string()).unwrap();

        let mut server =
            Process::start("Spark", command("python3".as_ref()).args(["-c", SERVER, "statements", &port.to_string()]));
        while !server.log().contains("serving") {
            assert!(server.is_running());
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        let url = format!("sc://127.0.0.1:{port}");
        let postgres = Postgres::builder().start();
        postgres.sql(IN_POSTGRES);
        let (old, lake) = (format!("{}#Or\"ders", postgres.url("postgres")), format!("parquet.\"{file}\""));
        assert_eq!(found_by(&mut dimout(), &old, &format!("{url}#{lake}")).0, PLANTED);
        let sifted = cases.iter().filter(|case| case.check(dimout, &url).is_some_and(|rows| rows > 0)).count();
        assert!(sifted * 2 > cases.len(), "Spark set rows aside in only {sifted} cases");
        for (what, said) in
            [("absent", "TABLE_OR_VIEW_NOT_FOUND"), ("WITH a AS (SELECT 1) INSERT INTO old_0 TABLE old_0", "PARSE")]
        {
            let refusal = run(dimout().args(["reconcile", &format!("{url}#{what}"), &file])).failed();
            assert!(refusal.contains(said), "{refusal}");
        }
        server.stop();

        let old = "spark://local#SELECT * EXCEPT (day), day AS `a``b\"c` FROM orders";
        let new = format!("spark://local#SELECT * EXCEPT (ratio), CAST(ratio AS FLOAT) AS ratio FROM parquet.`{file}`");
        let (found, report) = found_by(&mut dimout(), old, &new);
        assert_eq!((found, &report["equal_in_engine"]), (PLANTED.map(String::from).into(), &8994.into()));
    }
}

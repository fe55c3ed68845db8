//! One job from its cutover until it is gone, and back.

use std::time::Instant;

use dimout_tests::{Estate, MariaDb, Postgres, eventually};

use super::*;

const LINE: &str = "30 2 * * * etl /opt/etl/revenue.sh >> /var/log/revenue.log\n";
const OTHER: &str = "0 4 * * * etl /opt/etl/stock.sh\n";

fn script(host: &Host, name: &str, account: &str, more: &str) {
    let text = format!("#!/bin/sh\npsql -h db01 -U {account} dwh -c 'TABLE orders' > /srv/out/{name}.csv\n{more}");
    host.write_as("etl", &format!("/opt/etl/{name}.sh"), text);
}

#[test]
fn what_is_only_disabled_keeps_a_job_open_and_what_comes_back_reopens_it() {
    let estate = Estate::new();
    let (dimout, etl01, db01) = (estate.coordinator(), estate.host("etl01"), estate.host("db01"));
    let mut postgres = Postgres::builder().set("log_statement", "all").start_on(&db01);
    postgres.sql("CREATE ROLE dimout LOGIN; CREATE ROLE loader LOGIN; CREATE ROLE stock LOGIN; CREATE TABLE orders (); GRANT SELECT ON orders TO loader");
    db01.authorize("partner", &etl01, "bi");
    db01.authorize("partner", &etl01, "etl");
    script(&etl01, "revenue", "loader", "scp /srv/out/revenue.csv partner@db01:/srv/in/\n");
    script(&etl01, "stock", "stock", "");
    etl01.write_as("etl", "/home/etl/.pgpass", "db01:5432:dwh:stock:a\ndb01:5432:dwh:loader:b\n");
    etl01.write_as("etl", "/srv/out/revenue.csv", "1\n");
    etl01.write("/etc/cron.d/loads", format!("{OTHER}{LINE}"));
    let config = format!(
        "logs = ['{}']\n[[database]]\nname = 'dwh'\nurl = '{}'\n",
        Postgres::log_path(),
        postgres.url("dimout")
    );
    let _agents = (db01.agent(&dimout, &config), etl01.agent(&dimout, ""));
    eventually("the catalog is known", || dimout.run(&["show", "public.orders"]).succeeded());
    retire(&dimout, "revenue.sh");
    let all_in = |state: &str| {
        let own = [
            "entry revenue.sh",
            "script /opt/etl/revenue.sh",
            "database-account loader",
            "authorized-key partner",
            "pgpass loader",
            "ssh-key /home/etl/.ssh/id_ed25519",
            "file /srv/out/revenue.csv",
        ];
        own.map(|item| format!("{item} {state}\n")).concat() + "system-account etl shared\nhost etl01 shared"
    };
    assert_items(&dimout, "revenue.sh", &all_in("present"));
    println!("{}", dimout.run(&["decommission", "show", "revenue.sh"]).stdout);

    for name in ["pgpass:loader", "/home/etl/.ssh/id_ed25519", "/srv/out/revenue.csv"] {
        remove(&dimout, &etl01, name, "present");
    }
    assert_eq!(etl01.read("/home/etl/.pgpass"), "db01:5432:dwh:stock:a\n");
    etl01.write("/etc/cron.d/loads", format!("{OTHER}#{LINE}"));
    etl01.sh("mv /opt/etl/revenue.sh /opt/etl/revenue.sh.bak").ok();
    postgres.sql("ALTER ROLE loader NOLOGIN");
    let left = [
        (&etl01, "entry:revenue.sh", "disabled"),
        (&etl01, "/opt/etl/revenue.sh", "disabled"),
        (&db01, "database-account:loader", "disabled"),
        (&db01, "authorized-key:partner", "present"),
    ];
    left.iter().for_each(|(_, name, state)| _ = item_when(&dimout, name, state, ""));
    for (host, name, state) in left {
        assert_eq!((dimout.run(&["decommission", "show", "revenue.sh"]).code, audit(&dimout)), (Some(1), 1));
        remove(&dimout, host, name, state);
    }
    assert_items(&dimout, "revenue.sh", &all_in("gone"));
    assert_eq!(
        (etl01.read("/etc/cron.d/loads"), db01.read("/home/partner/.ssh/authorized_keys").lines().count()),
        (OTHER.into(), 1)
    );
    let is_at = |stage: &str| dimout.json(&["decommission", "show", "revenue.sh"])["stage"] == stage;
    eventually("the job is gone", || is_at("gone"));
    assert_eq!(audit(&dimout), 0);

    let put_back = Instant::now();
    etl01.append("/etc/cron.d/loads", LINE);
    assert_eq!(item_when(&dimout, "entry:revenue.sh", "present", "")["reopened"], true);
    println!("reopened after {:?}", put_back.elapsed());
    assert!(is_at("decommissioning") && audit(&dimout) == 1);

    postgres.sql_as("hunter2", "SELECT 1").failed();
    postgres.sql_as("loader", "SELECT 1").failed();
    item_when(&dimout, "database-account:loader", "unknown", "somebody tried to sign in with it");
    assert!(!dimout.run(&["consumers"]).ok().contains("hunter2"));
    dimout.run(&["decommission", "attest", "database-account:loader", "--evidence", "that was a test"]).ok();
    item_when(&dimout, "database-account:loader", "gone", "");
    postgres.stop();
    item_when(&dimout, "database-account:loader", "attested", "that was a test");
}

#[test]
fn an_account_of_two_jobs_is_offered_once_both_are_retired() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("db01"));
    let mut mariadb = MariaDb::builder().set("event_scheduler", "ON").start_on(&host);
    mariadb.sql(
        "CREATE USER dimout; GRANT SELECT, SHOW VIEW, TRIGGER, EVENT ON *.* TO dimout; CREATE USER loader, loader@localhost;
         CREATE TABLE a (id int); CREATE TABLE b (id int); CREATE TABLE b_old (id int); CREATE EVENT purge_b ON SCHEDULE EVERY 1 DAY DO DO 1",
    );
    let line = |name| format!("30 2 * * * root /opt/{name}.sh\n");
    for name in ["a", "b"] {
        host.write(
            &format!("/opt/{name}.sh"),
            format!("#!/bin/sh\nmysql -u loader dwh -e 'INSERT INTO {name} VALUES (1)'\n"),
        );
    }
    host.write("/etc/cron.d/loads", line("a") + &line("b"));
    let _agent = host.agent(&dimout, &format!("[[database]]\nname = 'dwh'\nurl = '{}'\n", mariadb.url("dimout")));
    eventually("the catalog is known", || dimout.run(&["show", "dwh.purge_b"]).succeeded());

    for job in ["a.sh", "b.sh"] {
        retire(&dimout, job);
        let account = item_when(&dimout, "loader", "present", "");
        assert!(account["command"].is_null() && account["blocked_by"].to_string().contains("b.sh"), "{account:#}");
        dimout.run(&["decommission", "end-standby", job, "--reason", "nobody reads it"]).ok();
    }
    mariadb.sql("ALTER USER loader ACCOUNT LOCK; ALTER USER loader@localhost ACCOUNT LOCK; RENAME TABLE a TO a_bak");
    remove(&dimout, &host, "loader", "disabled");
    item_when(&dimout, "dwh.a", "disabled", "dwh.a_bak");
    remove(&dimout, &host, "dwh.b", "present");
    dimout.run(&["disposition", "dwh.purge_b", "delete", "--reason", "it does nothing"]).ok();
    remove(&dimout, &host, "dwh.purge_b", "present");
    mariadb.stop();
    item_when(&dimout, "loader", "unknown", "database dwh");
}

#[test]
fn a_database_that_is_renamed_is_not_gone() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("db01"));
    let postgres = Postgres::builder().start_on(&host);
    postgres.sql("CREATE ROLE dimout LOGIN");
    let _agent = host.agent(&dimout, &format!("[[database]]\nname = 'dwh'\nurl = '{}'\n", postgres.url("dimout")));
    let terms = ["--what", "database", "--host", "db01", "--owner", "dba", "--by", "2036-01-31"];
    dimout.run(&[&["decommission", "add", "dwh"][..], &terms].concat()).ok();
    item_when(&dimout, "database:dwh", "present", "");
    let from_outside =
        |sql: &str| dimout_tests::run(postgres.client("psql", "postgres").args(["-c", sql, "postgres"])).ok();
    from_outside("ALTER DATABASE dwh ALLOW_CONNECTIONS false");
    from_outside("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'dwh'");
    from_outside("ALTER DATABASE dwh RENAME TO dwh_old");
    item_when(&dimout, "database:dwh", "disabled", "dwh_old");
    from_outside("DROP DATABASE dwh_old");
    item_when(&dimout, "database:dwh", "gone", "dropped");
}

#[test]
fn a_share_stays_open_when_the_script_that_named_its_files_has_gone() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("etl01"));
    host.write("/etc/samba/smb.conf", "[out]\npath = /srv/out\n");
    host.write("/etc/cron.d/loads", format!("{LINE}{OTHER}"));
    host.write("/opt/etl/revenue.sh", "#!/bin/sh\ndate > /srv/out/revenue.csv\n");
    host.write("/opt/etl/stock.sh", "#!/bin/sh\n");
    host.write("/srv/out/revenue.csv", "1\n");
    let _agent = host.agent(&dimout, "");
    eventually("its output is listed", || {
        dimout.run(&["show", "/srv/out/revenue.csv", "--json"]).json()["dataset"]["present"] == true
    });
    retire(&dimout, "revenue.sh");
    item_when(&dimout, "share:/srv/out", "present", "");

    host.sh("rm /opt/etl/revenue.sh").ok();
    eventually("its code is missed", || !dimout.inventory().job("revenue.sh")["writes"].to_string().contains("/srv"));
    // A new checklist has them all reviewed at once.
    retire(&dimout, "stock.sh");
    assert!(items(&dimout, "revenue.sh").iter().any(|item| item["what"] == "share" && item["status"] == "open"));
}

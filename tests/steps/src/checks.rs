use dimout_proto::shadow::{Source, Task, Terms};
use dimout_proto::steps::{Fresh, SignIn};
use dimout_tests::{MariaDb, Postgres};

use super::*;

fn fresh(output: &str, column: &str) -> Kind {
    Kind::Fresh(Fresh { output: output.into(), column: column.into(), within: HOUR })
}

fn sign_in(name: &str) -> Kind {
    Kind::SignIn(SignIn { job: Some(job("etl", &format!("/opt/{name}.sh"))), account: String::new() })
}

fn write_jobs(host: &Host, jobs: &[(&str, &str)]) {
    for (name, script) in jobs {
        host.append("/etc/cron.d/jobs", format!("1 2 * * * etl /opt/{name}.sh\n"));
        host.write(&format!("/opt/{name}.sh"), format!("#!/bin/sh\n{script}\n"));
    }
}

#[test]
fn files_are_fresh_by_their_newest_and_reconcile_row_by_row() {
    let scene = Scene::plain();
    for (name, text) in
        [("r_20270101", "id,n\n1,2\n"), ("r_20270102", ""), ("same", "id,n\n1,2\n"), ("other", "id,n\n1,3\n")]
    {
        scene.host.write(&format!("/srv/out/{name}.csv"), text);
    }
    scene.host.sh("touch -d '3 hours ago' /srv/out/r_20270101.csv").ok();
    ["bare", "void"].iter().for_each(|name| scene.host.write(&format!("/srv/out/{name}.csv"), "id,n\n"));
    let between = |old: &str, new: &str| {
        let side = |name: &str| Source { name: name.into(), not_before: None, late_after: i64::MAX };
        let terms = Some(Terms { rules: vec!["--key=id".into()], ..Terms::default() });
        Kind::Reconcile(Task { terms, sides: vec![side(old), side(new)], ..Task::default() })
    };
    let reconcile = |new: &str| between("/srv/out/r_20270101.csv", new);
    scene.open(false).expect([
        (fresh("/srv/out/r_{date}.csv", ""), "failed", "r_20270101.csv is 3h"),
        (fresh("/srv/out", ""), "done", "old"),
        (fresh("/srv/out/r_20270102.csv", ""), "failed", "has nothing in it"),
        (fresh("/srv/out/none.csv", ""), "failed", "is not on this host"),
        (reconcile("/srv/out/same.csv"), "done", "1 rows agree"),
        (reconcile("/srv/out/other.csv"), "failed", "1 changed"),
        (reconcile("/srv/out/none.csv"), "failed", "is not there"),
        (between("/srv/out/bare.csv", "/srv/out/void.csv"), "failed", "empty"),
        (reconcile("/etc/passwd"), "failed", "does not cover"),
    ]);
}

#[test]
fn postgres_tells_a_good_password_from_a_wrong_and_an_expired_one() {
    let mut server = None;
    let scene = Scene::new("root", |host| {
        let postgres = server.insert(Postgres::builder().start_on(host));
        postgres.sql(
            "CREATE ROLE good LOGIN PASSWORD 'a:hunter' VALID UNTIL '2099-01-01'; CREATE ROLE etl LOGIN;
             CREATE ROLE old LOGIN PASSWORD 'hunter' VALID UNTIL '2020-01-01'; CREATE ROLE shut PASSWORD 'hunter';
             CREATE TABLE t AS SELECT now() AS at, current_date - 3 AS day, NULL::date AS never",
        );
        let rules = "local all etl peer\\nlocal all postgres trust\\nhost all postgres all trust\\nhost all all all scram-sha-256\\n";
        host.sh(&format!("printf '{rules}' > $(echo /etc/postgresql/*/main/pg_hba.conf)")).ok();
        postgres.stop();
        postgres.restart();
        host.write_as("etl", "/home/etl/.pgpass", "*:*:dwh:good:a\\:hunter\n*:*:*:*:hunter\n");
        host.sh("chmod 600 /home/etl/.pgpass").ok();
        let jobs = [
            ("good", "psql -h localhost -U good dwh -c 'SELECT 1'"),
            ("old", "psql -h 127.0.0.1 -U old dwh -c 'SELECT 1'"),
            ("wrong", "psql postgres://good:nothunter@localhost/dwh -c 'SELECT 1'"),
            ("shut", "PGPASSWORD=hunter psql -h localhost -U shut dwh -c 'SELECT 1'"),
            ("peer", "psql dwh -c 'SELECT 1'"),
            ("away", "psql -h localhost -p 5499 dwh -c 'SELECT 1'"),
            ("vault", "PGPASSWORD=$(vault read x) psql -h localhost dwh -c 'SELECT 1'"),
            ("none", "true"),
        ];
        write_jobs(host, &jobs);
        format!("[[database]]\nname = 'dwh'\nurl = '{}'\n{ALLOW}", postgres.url("postgres"))
    });
    let words = scene.open(false).expect([
        (sign_in("good"), "done", "good on localhost/dwh: it signs in"),
        (sign_in("old"), "failed", "its password expired at 2020-01-01"),
        (sign_in("wrong"), "failed", "its password is wrong, or"),
        (sign_in("shut"), "failed", "locked"),
        (sign_in("peer"), "done", "etl on localhost/dwh"),
        (sign_in("away"), "failed", "cannot be reached"),
        (sign_in("vault"), "failed", "only when the job runs"),
        (sign_in("none"), "failed", "is not seen to sign in"),
        (fresh("dwh:public.t", "at"), "done", "the newest row"),
        (fresh("dwh:public.t", "day"), "failed", "is 3d"),
        (fresh("dwh:public.t", "never"), "failed", "is empty"),
        (fresh("dwh:public.t", "at\") FROM x --"), "failed", "needs a column"),
    ]);
    assert!(!format!("{words:?}").contains("hunter"));
    let [good, old] = ["good", "old"].map(|name| scene.ask(sign_in(name)).credentials.remove(0));
    assert_eq!((&*good.state, good.expires, &*good.place), ("valid", Some(4_070_908_800_000), "/home/etl/.pgpass"));
    assert_eq!((&*old.state, old.expires), ("expired", Some(1_577_836_800_000)));
    scene.host.sh("chmod 644 /home/etl/.pgpass").ok();
    assert!(scene.ask(sign_in("good")).credentials[0].why.contains("psql ignores it"));
}

#[test]
fn mariadb_does_likewise() {
    let mut server = None;
    let scene = Scene::new("root", |host| {
        let mariadb = server.insert(MariaDb::builder().start_on(host));
        mariadb.sql(
            "CREATE USER good IDENTIFIED BY 'hunter' PASSWORD EXPIRE INTERVAL 5 DAY;
             CREATE USER old IDENTIFIED BY 'hunter' PASSWORD EXPIRE; CREATE USER shut IDENTIFIED BY 'hunter' ACCOUNT LOCK;
             GRANT SELECT ON dwh.* TO good, old, shut; CREATE TABLE t AS SELECT NOW() AS at, CURDATE() - INTERVAL 3 DAY AS day",
        );
        host.write_as("etl", "/home/etl/.my.cnf", "[client]\nuser = good\npassword = hunter\n");
        let jobs = [
            ("good", "mariadb dwh -e 'SELECT 1'"),
            ("old", "mysql -h 127.0.0.1 -u old dwh -e 'SELECT 1'"),
            ("wrong", "mysql -pnothunter dwh -e 'SELECT 1'"),
            ("shut", "mysql -ushut dwh -e 'SELECT 1'"),
        ];
        write_jobs(host, &jobs);
        format!("[[database]]\nname = 'shop'\nurl = '{}'\n{ALLOW}", mariadb.url("root"))
    });
    let words = scene.open(false).expect([
        (sign_in("good"), "done", "it signs in"),
        (sign_in("old"), "failed", "its password has expired"),
        (sign_in("wrong"), "failed", "its password is wrong"),
        (sign_in("shut"), "failed", "locked"),
        (fresh("shop:dwh.t", "at"), "done", "the newest row"),
        (fresh("shop:dwh.t", "day"), "failed", "is 3d"),
    ]);
    assert!(!format!("{words:?}").contains("hunter"));
    let hours_left = (words[0].credentials[0].expires.unwrap() - scene.app.clock.now()) / HOUR;
    assert_eq!((hours_left, &*words[1].credentials[0].state), (119, "expired"));
}

//! Hosts that fall silent, are retired, or have only a disk left; and a quarantine.

use dimout_tests::{Estate, Postgres, eventually};

use super::*;

fn with_a_job(estate: &Estate) -> Host {
    let host = estate.host("etl01");
    host.write_as("etl", "/opt/etl/a.sh", "#!/bin/sh\ndate > /srv/out/a.csv\n");
    host.write_as("etl", "/srv/out/a.csv", "1\n");
    host.write("/etc/cron.d/a", "30 2 * * * etl /opt/etl/a.sh\n");
    host
}

#[test]
fn the_audit_passes_once_a_host_is_retired_and_deleted() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), with_a_job(&estate));
    let postgres = Postgres::builder().start_on(&host);
    postgres.sql("CREATE ROLE watcher LOGIN");
    let agent = host.agent(&dimout, &format!("[[database]]\nname = 'dwh'\nurl = '{}'\n", postgres.url("watcher")));
    retire(&dimout, "a.sh");
    remove(&dimout, &host, "/opt/etl/a.sh", "present");
    println!("{}", dimout.run(&["hosts", "retire", "etl01"]).ok());
    item_when(&dimout, "dimout-agent", "present", "");
    item_when(&dimout, "database-account:watcher", "present", "");

    drop((agent, postgres, host));
    estate.clock.advance("1m");
    item_when(&dimout, "/opt/etl/a.sh", "unknown", "etl01 does not answer");
    assert_eq!(audit(&dimout), 1);
    dimout.run(&["hosts", "retire", "etl01", "--destroyed", "the VM was deleted, ticket 9"]).ok();
    assert_items(
        &dimout,
        "a.sh",
        "entry a.sh attested\nscript /opt/etl/a.sh gone\nsystem-account etl attested\nfile /srv/out/a.csv attested\nhost etl01 attested",
    );
    let total = dimout.json(&["audit"])["total"].take();
    assert_eq!((audit(&dimout), &total["gone"], &total["attested"]), (0, &1.into(), &6.into()));
    assert_eq!(dimout.json(&["hosts"])["hosts"][0]["state"], "revoked");
    assert!(dimout.run(&["history", "a.sh"]).ok().contains("→ gone (evidence)"));
}

#[test]
fn a_stopped_hosts_disk_can_be_inspected() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), with_a_job(&estate));
    let mut agent = host.agent(&dimout, "");
    retire(&dimout, "a.sh");
    item_when(&dimout, "/opt/etl/a.sh", "present", "");
    let copy = tempfile::tempdir().unwrap();
    let inspect = ["decommission", "inspect", "etl01", "--root", copy.path().to_str().unwrap()];
    assert!(dimout.refusal(&inspect)["message"].to_string().contains("has an agent"));
    agent.process.stop();
    dimout.run(&["hosts", "revoke", "etl01"]).ok();
    host.sh("rm /etc/cron.d/a; mv /opt/etl/a.sh /opt/etl/a.old").ok();
    dimout_tests::run(
        std::process::Command::new("cp")
            .arg("-r")
            .args(["/etc", "/opt", "/srv"].map(|it| host.path(it)))
            .arg(copy.path()),
    )
    .ok();
    dimout.run(&inspect).ok();
    let expected = "entry a.sh gone\nscript /opt/etl/a.sh disabled\nsystem-account etl present\nfile /srv/out/a.csv present\nhost etl01 present";
    assert_items(&dimout, "a.sh", expected);
}

#[test]
fn a_quarantine_ends_when_somebody_wants_the_output() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), with_a_job(&estate));
    let _agent = host.agent(&dimout, "shares = ['/srv/out']\n[allow]\nbrownout = ['/srv/out/**']\nlongest = '10d'\n");
    retire(&dimout, "a.sh");
    item_when(&dimout, "/srv/out/a.csv", "present", "");
    dimout.run(&["set", "/srv/out/a.csv", "critical=no"]).ok();
    let quarantine = ["decommission", "quarantine", "a.sh", "--announced", "on the wiki"];
    assert!(dimout.refusal(&quarantine)["message"].to_string().contains("standby"));
    dimout.run(&["decommission", "end-standby", "a.sh", "--reason", "nobody reads it"]).ok();
    assert!(dimout.refusal(&quarantine)["message"].to_string().contains("longer than the host's limit"));
    dimout.run(&[&quarantine[..], &["--for", "7d"]].concat()).ok();
    assert!(item_when(&dimout, "/srv/out/a.csv", "disabled", "quarantine")["command"].is_null());

    host.sh_as("bi", "cat /srv/out/a.csv").failed();
    item_when(&dimout, "/srv/out/a.csv", "present", "");
    eventually("it can be read again", || host.sh_as("bi", "cat /srv/out/a.csv").succeeded());
    let list = dimout.json(&["decommission", "show", "a.sh"]);
    assert!(list["stage"] == "standby" && list["standby"]["late_readers"].to_string().contains("bi@"), "{list:#}");
}

//! What a check must not take for gone: copies, unmounted disks, repositories. And names that need quoting.

use dimout_tests::{Estate, run};

use super::*;

#[test]
fn a_copy_or_a_missing_disk_is_not_gone() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("etl01"));
    host.sh("mkdir /data && mount -t tmpfs data /data && mkdir /data/out").ok();
    let script = "/opt/etl/it's a & load.sh";
    host.write(script, "#!/bin/sh\ndate > /data/out/a_$(date +%F).csv\n");
    (1..=25).for_each(|day| _ = host.sh(&format!("touch /data/out/a_2027-01-{day:02}.csv")));
    host.sh("touch /data/out/a_final.csv").ok();
    host.write("/etc/cron.d/a", "30 2 * * * root '/opt/etl/it'\\''s a & load.sh'\n0 3 * * * root /opt/etl/b.sh\n");
    host.write("/etc/cron.daily/c", "#!/bin/sh\ncat /srv/in/c > /srv/out/c\n");
    host.crontab("bi", "0 5 * * * /opt/etl/d.sh\n");
    host.write("/etc/systemd/system/e.timer", "[Timer]\nOnCalendar=daily\n");
    host.write("/etc/systemd/system/e.service", "[Service]\nExecStart=/opt/e\n");
    let mut agent = host.agent(&dimout, "");
    ["command", "b.sh", "job:c", "d.sh", "job:e"].iter().for_each(|job| retire(&dimout, job));
    let (family, entry) = ("/data/out/a_{date}.csv", "entry:command");
    item_when(&dimout, family, "present", "25 of its files");

    host.sh("mkdir /mnt/data && mount --move /data /mnt/data").ok();
    item_when(&dimout, family, "unknown", "/data is not mounted");
    agent.restart();
    host.sh("mv /etc/cron.daily/c /etc/cron.daily/c~; cd /var/spool/cron/crontabs; mv bi bi.bak").ok();
    item_when(&dimout, "entry:c", "disabled", "/etc/cron.daily/c~");
    item_when(&dimout, "entry:d.sh", "disabled", "bi.bak");
    item_when(&dimout, family, "unknown", "/data is not mounted");
    host.sh("mount --move /mnt/data /data").ok();
    remove(&dimout, &host, family, "present");
    assert_eq!(host.sh("ls /data/out").ok().trim(), "a_final.csv");

    item_when(&dimout, "entry:e", "disabled", "switched off");
    host.sh("ln -sf /dev/null /etc/systemd/system/e.timer").ok();
    item_when(&dimout, "entry:e", "disabled", "masked");
    host.sh("rm /etc/systemd/system/e.timer").ok();
    item_when(&dimout, "entry:e", "disabled", "e.service is still there");
    remove(&dimout, &host, "entry:e", "disabled");

    remove(&dimout, &host, entry, "present");
    host.write("/etc/cron.d/a", "# off since May: 0 3 * * * root /opt/etl/b.sh\n# /opt/etl/b.sh was here\n");
    item_when(&dimout, "entry:b.sh", "disabled", "still written at /etc/cron.d/a:1");
    host.sh("mv /etc/cron.d/a /etc/cron.d/a.dpkg-old").ok();
    item_when(&dimout, "entry:b.sh", "disabled", "/etc/cron.d/a.dpkg-old:1");
    remove(&dimout, &host, "entry:b.sh", "disabled");

    std::fs::rename(host.path(script), host.path("/opt/etl/just in case")).unwrap();
    item_when(&dimout, script, "disabled", "just in case");
    remove(&dimout, &host, script, "disabled");
    host.sh("rmdir /opt/etl && ln -s /mnt/disk/etl /opt/etl").ok();
    item_when(&dimout, script, "unknown", "/opt/etl leads to no folder");
}

#[test]
fn code_is_gone_once_the_head_of_its_repository_lacks_it() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("etl01"));
    host.write("/opt/repo/jobs/a.sh", "#!/bin/sh\ndate > /srv/out/a\n");
    host.write("/etc/cron.d/a", "30 2 * * * root /opt/repo/jobs/a.sh\n");
    host.write("/root/.gitconfig", "[user]\nname = data\nemail = data@example.com\n[init]\ndefaultBranch = main\n");
    // Trees that shrink, so that the newest is packed as a delta.
    host.sh("git init -q --bare /srv/etl.git; cd /opt/repo; git init -q; git remote add origin /srv/etl.git
             for n in $(seq 40); do echo $n > jobs/other_$n.sh; done
             for n in $(seq 5); do rm jobs/other_$n.sh; git add -A; git commit -qm $n; done
             git push -qu origin main; git gc -q --aggressive")
        .ok();
    host.write("/etc/dimout/actions/check-licence", "#!/bin/sh\ncat \"/srv/in/$DIMOUT_ITEM\"\n");
    let _agent = host.agent(&dimout, "[allow]\nactions = '/etc/dimout/actions'\n");
    retire(&dimout, "a.sh");
    item_when(&dimout, "jobs/a.sh", "present", "HEAD has jobs/a.sh");
    remove(&dimout, &host, "/opt/repo/jobs/a.sh", "present");
    let command = item_when(&dimout, "jobs/a.sh", "present", "HEAD has")["command"].take();
    let (commit, _) = command.as_str().unwrap().rsplit_once(" && ").unwrap();
    run(host.command("root", "bash").args(["-c", commit])).ok();
    item_when(&dimout, "jobs/a.sh", "present", "origin/main has jobs/a.sh");
    remove(&dimout, &host, "jobs/a.sh", "present");
    host.sh("rm -r /opt/repo").ok();
    item_when(&dimout, "jobs/a.sh", "unknown", "there is no repository");

    dimout.run(&["decommission", "add", "scheduler seat", "--job", "a.sh", "--what", "licence"]).ok();
    assert!(
        dimout.refusal(&["decommission", "check-with", "scheduler seat", "drop-all", "--host", "etl01"])["message"]
            .to_string()
            .contains("not the name of a check")
    );
    dimout.run(&["decommission", "check-with", "scheduler seat", "check-licence", "--host", "etl01"]).ok();
    item_when(&dimout, "scheduler seat", "unknown", "check-licence failed");
    host.write("/srv/in/scheduler seat", "gone, says the vendor\n");
    item_when(&dimout, "scheduler seat", "gone", "check-licence says so");
}

#[test]
fn a_folder_that_is_renamed_is_not_gone_and_a_neighbour_is_not_removed() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("etl01"));
    let (script, family) = ("/opt/etl/bin/a.sh", "/srv/sales/out/a_{date}.csv");
    host.write(script, "#!/bin/sh\ndate > /srv/sales/out/a_$(date +%F).csv\n");
    host.write("/opt/etl/bin/a.sh.prod", "another's\n");
    host.write("/opt/etl/bin/a.sh.bak", "a copy\n");
    host.write("/srv/sales/out/a_2027-01-31.csv", "1\n");
    host.write("/etc/cron.d/a", format!("30 2 * * * root {script}\n"));
    let _agent = host.agent(&dimout, "");
    retire(&dimout, "a.sh");
    item_when(&dimout, family, "present", "1 of its files");
    until("the agent has seen the script", || {
        let command = item_when(&dimout, script, "present", "")["command"].take();
        if command == "rm -- /opt/etl/bin/a.sh /opt/etl/bin/a.sh.bak" { Ok(()) } else { Err(command.to_string()) }
    });

    host.sh("mv /opt/etl /opt/etl.bak; mv /srv/sales /srv/sales_20270201").ok();
    item_when(&dimout, script, "disabled", "/opt/etl.bak/bin/a.sh");
    item_when(&dimout, family, "disabled", "/srv/sales_20270201/out");
    host.sh(
        "mkdir /srv/old; mv /srv/sales_20270201 /srv/old/sales; rm /opt/etl.bak/bin/a.sh /opt/etl.bak/bin/a.sh.bak",
    )
    .ok();
    item_when(&dimout, family, "disabled", "/srv/old/sales/out");
    assert!(item_when(&dimout, script, "disabled", "a.sh.prod")["command"].is_null());
    host.sh("rm -r /opt/etl.bak /srv/old").ok();
    [script, family].iter().for_each(|name| _ = item_when(&dimout, name, "gone", ""));
}

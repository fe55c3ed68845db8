//! The entries of timers, of `at`, and of a scheduler that the agent knows only from an export.

use dimout_tests::Estate;

use super::*;

#[test]
fn a_timer_is_gone_only_with_its_file_and_an_exported_job_only_with_its_definition() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("etl01"));
    for name in ["nightly", "load@"] {
        let timer = "[Timer]\nOnCalendar=02:30\n[Install]\nWantedBy=timers.target\n";
        host.write(&format!("/etc/systemd/system/{name}.timer"), timer);
        host.write(&format!("/etc/systemd/system/{name}.service"), "[Service]\nExecStart=/opt/etl/a.sh %N\n");
    }
    host.sh("systemctl --root=/ enable nightly.timer load@east.timer").ok();
    let queued =
        "#!/bin/sh\n# atrun uid=0 gid=0\ncd / || {\n echo 'Execution directory inaccessible'\n}\n/opt/once.sh\n";
    host.write("/var/spool/cron/atjobs/a0000103c98a7a", queued);
    host.write("/srv/out/jobs.jil", "insert_job: CLOSE\ncommand: /opt/close.sh\n");
    let _agent = host.agent(&dimout, "shares = ['/srv/out']");
    ["job:nightly", "job:load@east", "job:once.sh", "job:CLOSE"].iter().for_each(|job| retire(&dimout, job));

    item_when(&dimout, "entry:nightly", "present", "");
    host.sh("systemctl --root=/ disable nightly.timer").ok();
    item_when(&dimout, "entry:nightly", "disabled", "nightly.timer");
    host.sh("cd /etc/systemd/system; mv nightly.timer nightly.timer.bak").ok();
    host.sh(item_when(&dimout, "entry:nightly", "disabled", ".bak")["command"].as_str().unwrap()).ok();
    item_when(&dimout, "entry:nightly", "disabled", "nightly.service is still there");
    remove(&dimout, &host, "entry:nightly", "disabled");

    assert_eq!(
        item_when(&dimout, "entry:load@east", "present", "")["command"],
        "systemctl disable --now -- load@east.timer"
    );
    host.sh("systemctl --root=/ disable load@east.timer").ok();
    item_when(&dimout, "entry:load@east", "gone", "");
    remove(&dimout, &host, "entry:once.sh", "present");

    item_when(&dimout, "entry:CLOSE", "present", "");
    host.write("/srv/out/jobs.jil", "insert_job: OTHER\ncommand: /opt/other.sh\n");
    item_when(&dimout, "entry:CLOSE", "gone", "");
}

//! Schedulers other than cron: on a live host, on a stopped one's disk, and in exports.

use std::path::Path;

use dimout_tests::{Browser, Coordinator, Estate, dimout, eventually, eventually_lines};
use serde_json::{Value, json};
use tempfile::TempDir;

const TIMER: &str = "[Timer]\nOnCalendar=Mon..Fri 02:30\n";
const JIL: &str = "insert_job: CLOSE\ncommand: /opt/close.sh\ndate_conditions: 1\nrun_calendar: ENDS\nstart_times: \"06:00\"\n\
    timezone: UTC\ncondition: s(EXTRACT)\n";

/// A text that begins with `->` makes a link.
fn put(top: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        let path = top.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        match text.strip_prefix("->") {
            Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
            None => std::fs::write(path, text).unwrap(),
        }
    }
}

fn disk(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    put(folder.path(), files);
    folder
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn lines(list: &Value, fields: &[&str]) -> String {
    let line = |item: &Value| {
        fields.iter().map(|field| item[field].to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
    };
    list.as_array().unwrap().iter().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_linux_disk_gives_its_own_timers_users_and_exports_and_no_link_leads_out() {
    let outside = disk(&[("other.jil", "insert_job: OUTSIDE\ncommand: true\n"), ("a.sh", "cat /srv/outside.csv")]);
    let away = |name: &str| format!("->{}", outside.path().join(name).display());
    let disk = disk(&[
        ("etc/hostname", "old01\n"),
        ("etc/passwd", "etl:x:4321:4321::/home/etl:/bin/sh\n"),
        ("etc/cron.d/load", "30 2 * * * etl cd /opt && ./load.sh east >> /dev/null\n0 1 * * * root /opt/out.sh\n"),
        ("opt/load.sh", "#!/bin/sh\ncat /srv/$1.csv\n"),
        ("opt/out.sh", &away("a.sh")),
        ("opt/folder", &away("")),
        ("opt/link.jil", &away("other.jil")),
        (
            "opt/exports/CLOSE.JIL",
            "insert_job: CLOSE\nmachine: old01.example.com\nowner: etl\ncommand: /opt/load.sh close\n",
        ),
        ("opt/exports/broken.xml", "<DEFTABLE><FOLDER>"),
        ("usr/lib/systemd/system/load@.timer", TIMER),
        ("usr/lib/systemd/system/load@.service", "[Service]\nUser=etl\nExecStart=/opt/load.sh %i\n"),
        ("etc/systemd/system/timers.target.wants/load@east.timer", "->/usr/lib/systemd/system/load@.timer"),
        ("etc/systemd/system/timers.target.wants/load@west.timer", "->/usr/lib/systemd/system/load@.timer"),
        ("etc/systemd/system/load@west.timer.d/late.conf", "[Timer]\nOnCalendar=\nOnCalendar=*-*~01\n"),
        ("usr/lib/systemd/system/masked.timer", TIMER),
        ("usr/lib/systemd/system/masked.service", "[Service]\nExecStart=/opt/load.sh masked\n"),
        ("etc/systemd/system/timers.target.wants/masked.timer", "->/usr/lib/systemd/system/masked.timer"),
        ("etc/systemd/system/masked.timer", "->/dev/null"),
        ("var/lib/systemd/linger/etl", ""),
        ("home/etl/.config/systemd/user/own.timer", "[Timer]\nOnUnitActiveSec=90\n"),
        ("home/etl/.config/systemd/user/own.service", "[Service]\nExecStart=/bin/cat %h/own.csv\n"),
        ("home/etl/.config/systemd/user/timers.target.wants/own.timer", "->../own.timer"),
    ]);
    let scanned = dimout(&["scan", "--json", "--root", text(disk.path())]).json();
    let expected = "CLOSE old01 etl true null [/srv/close.csv]
load.sh old01 etl true 30 2 * * * [/srv/east.csv]
load@west old01 etl true *-*~01 [/srv/west.csv]
masked old01 root false Mon..Fri 02:30 [/srv/masked.csv]
out.sh old01 root true 0 1 * * * null
own old01 etl true every 1m30s [/home/etl/own.csv]";
    assert_eq!(lines(&scanned["jobs"], &["name", "host", "user", "enabled", "schedule", "reads"]), expected);
    assert_eq!(lines(&scanned["problems"], &["path"]), "/etc/cron.d/load\n/opt/exports/broken.xml");
}

fn hive(values: &[(&str, &str, &str)]) -> Vec<u8> {
    let mut hive = regf::HiveBuilder::new().unwrap();
    hive.create_key("Select").unwrap();
    hive.add_value_dword("Select", Some("Current"), 2).unwrap();
    for (key, name, value) in values {
        hive.create_key(key).unwrap();
        hive.add_value_string(key, Some(name), value).unwrap();
    }
    hive.build().unwrap()
}

#[test]
fn a_windows_disk_in_any_letter_case_reaches_a_coordinator_as_a_bundle() {
    let task = r#"<Task xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
        <Principals><Principal><UserId>S-1-5-21-1-2-3-1001</UserId></Principal></Principals>
        <Triggers><TimeTrigger><StartBoundary>2060-07-01T06:00:00</StartBoundary></TimeTrigger></Triggers>
        <Actions><Exec><Command>%ETL%\Load.BAT</Command></Exec></Actions></Task>"#;
    let disk = disk(&[
        ("WINDOWS/system32/TASKS/Finance/Load", task),
        ("WINDOWS/system32/TASKS/Old", task),
        ("WINDOWS/system32/Config/keep", ""),
        ("jobs/load.bat", "call %~dp0step.cmd\r\n"),
        ("jobs/STEP.CMD", "copy D:\\in\\a.csv D:\\out\\a.csv\r\n"),
    ]);
    let system = hive(&[
        (r"ControlSet001\Control\ComputerName\ComputerName", "ComputerName", "FORMER"),
        (r"ControlSet002\Control\ComputerName\ComputerName", "ComputerName", "APP01"),
        (r"ControlSet002\Control\TimeZoneInformation", "TimeZoneKeyName", "W. Europe Standard Time"),
        (r"ControlSet002\Control\Session Manager\Environment", "Etl", r"c:\JOBS"),
    ]);
    let profile = r"Microsoft\Windows NT\CurrentVersion\ProfileList\S-1-5-21-1-2-3-1001";
    let hives = disk.path().join("WINDOWS/system32/Config");
    std::fs::write(hives.join("system"), system).unwrap();
    std::fs::write(hives.join("SOFTWARE"), hive(&[(profile, "ProfileImagePath", r"C:\Users\svc_etl")])).unwrap();

    let (coordinator, folder) = (Coordinator::start(&[]), tempfile::tempdir().unwrap());
    let bundle = |name: &str| {
        let path = text(&folder.path().join(name)).to_owned();
        dimout(&["scan", "--root", text(disk.path()), "--out", &path]).ok();
        path
    };
    let jobs = || lines(&coordinator.json(&["inventory"])["jobs"], &["name", "host", "user", "writes"]);
    let first = bundle("first");
    coordinator.json(&["import", &first]);
    let both = r"Load app01 svc_etl [d:\\out\\a.csv]
Old app01 svc_etl [d:\\out\\a.csv]";
    eventually_lines(both, || jobs().lines().map(str::to_owned).collect::<Vec<_>>());
    assert_eq!(coordinator.json(&["show", "job:Load"])["next_runs"], json!(["2060-07-01T04:00:00Z"]));

    // A task that cannot be read has not gone.
    std::fs::write(disk.path().join("WINDOWS/system32/TASKS/Finance/Load"), &task[..90]).unwrap();
    std::fs::remove_file(disk.path().join("WINDOWS/system32/TASKS/Old")).unwrap();
    let second = bundle("second");
    let whole = std::fs::read(&second).unwrap();
    std::fs::write(&second, &whole[..whole.len() - 4]).unwrap();
    assert!(coordinator.refusal(&["import", &second])["message"].as_str().unwrap().contains("cut off"));
    assert_eq!(jobs(), both);
    std::fs::write(&second, whole).unwrap();
    coordinator.json(&["import", &second]);
    assert_eq!(jobs(), both.lines().next().unwrap());
    assert!(coordinator.refusal(&["import", &first])["message"].as_str().unwrap().contains("later bundle"));
}

#[test]
fn a_calendar_is_missing_until_it_is_supplied() {
    let files = disk(&[("jobs.jil", JIL), ("calendars.txt", "calendar: ENDS\n01/30/2060 00:00\n")]);
    let (jobs, calendars) = (files.path().join("jobs.jil"), files.path().join("calendars.txt"));
    assert_eq!(dimout(&["scan", "--json", text(files.path())]).json()["problems"], json!([]));
    let coordinator = Coordinator::start(&[]);
    coordinator.json(&["import", "--host", "sched01", text(&jobs)]);
    assert!(
        lines(&coordinator.json(&["inventory"])["problems"], &["message"]).contains("calendar ENDS, which is missing")
    );
    let shown = coordinator.json(&["show", "CLOSE"]);
    assert_eq!((&shown["next_runs"], &shown["job"]["triggers"]), (&json!([]), &json!(["EXTRACT succeeds"])));
    let browser = Browser::start();
    browser.open(&coordinator.url);
    browser.open(&format!("http://{}/jobs/{}", coordinator.web_address(), shown["job"]["id"].as_str().unwrap()));
    browser.assert_shows(&["In autosys", "ENDS, so its next runs are not known", "EXTRACT succeeds"]);

    coordinator.json(&["import", "--host", "sched01", text(&calendars)]);
    assert_eq!(coordinator.json(&["inventory"])["problems"], json!([]));
    assert_eq!(coordinator.json(&["show", "CLOSE"])["next_runs"], json!(["2060-01-30T06:00:00Z"]));
    let schedule = ["schedule", "--json", "--tz", "UTC", shown["job"]["schedule"].as_str().unwrap()];
    assert!(!dimout(&schedule).succeeded());
    let next = dimout(&[&schedule[..], &["--calendars", text(&calendars)]].concat()).json();
    assert_eq!(next["next"], json!(["2060-01-30T06:00:00+00:00"]));
}

#[test]
fn a_cron_line_and_a_timer_are_one_job_until_both_have_gone() {
    let estate = Estate::new();
    let (coordinator, host) = (estate.coordinator(), estate.host("etl01"));
    host.write("/srv/in/a.csv", "1\n");
    host.write("/opt/load.sh", "#!/bin/sh\ncat /srv/in/a.csv\n");
    host.write("/etc/cron.d/load", "30 2 * * * root /opt/load.sh > /dev/null\n");
    host.write("/srv/out/jobs.jil", JIL);
    let _agent = host.agent(&coordinator, "shares = ['/srv/out']");
    let jobs_are = |expected| {
        eventually_lines(expected, || {
            let jobs = lines(&coordinator.json(&["inventory"])["jobs"], &["name", "scheduler", "enabled"]);
            jobs.lines().map(str::to_owned).collect::<Vec<_>>()
        });
    };
    jobs_are("CLOSE autosys true\nload.sh cron true");
    host.write("/etc/systemd/system/nightly.service", "[Service]\nExecStart=/opt/load.sh\n");
    host.write("/etc/systemd/system/nightly.timer", format!("{TIMER}[Install]\nWantedBy=timers.target\n"));
    host.sh("systemctl --root=/ enable nightly.timer").ok();
    eventually("it is said to be installed twice", || coordinator.run(&["alerts"]).ok().contains("installed-twice"));
    jobs_are("CLOSE autosys true\nload.sh cron true");
    host.sh("rm /etc/cron.d/load").ok();
    jobs_are("CLOSE autosys true\nload.sh systemd true");

    // A shell of that name stands in for systemd.
    coordinator.wait_for_coverage(&["/srv/in/a.csv"]);
    host.sh("cp /bin/sh /tmp/systemd; /tmp/systemd -c 'sleep 1; /opt/load.sh & wait'").ok();
    eventually_lines("etl01 /srv/in/a.csv read by root - cat load.sh", || {
        let readers = coordinator.inventory().consumer_lines("file").into_iter();
        readers.filter(|line| line.contains("a.csv")).collect::<Vec<_>>()
    });
    host.sh("systemctl --root=/ disable nightly.timer").ok();
    jobs_are("CLOSE autosys true\nload.sh systemd false");
    host.sh("rm /etc/systemd/system/nightly.*").ok();
    jobs_are("CLOSE autosys true");
}

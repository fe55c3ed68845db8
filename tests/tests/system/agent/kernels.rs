//! Kernels that lack something: what the agent still finds, what it admits, and what it no longer dares to say.

use std::net::TcpStream;

use dimout_tests::{Agent, Coordinator, Estate, Host, NEWER_THAN_OLDEST, eventually, until};
use serde_json::Value;

use super::link::{dataset, reads};
use super::network::SERVER;

/// What `doctor` says when each is missing.
const ADMITTED: [(&str, &str); 10] = [
    ("fanotify", "CONFIG_FANOTIFY;"),
    ("file-system-marks", "for want of file-system marks"),
    ("exec-events", "the name of a program that ends at once"),
    ("move-events", "who moves a file"),
    ("permission-events", "this kernel lacks fanotify's permission events"),
    ("file-handles", "for want of file handles"),
    ("socket-endings", "connections shorter than a second"),
    ("socket-lists", "connections shorter than a second"),
    ("tracepoints", "which job made a short connection"),
    ("connector", "no process connector"),
];

const PARTS_OF_FANOTIFY: [&str; 4] = ["file-system-marks", "exec-events", "move-events", "file-handles"];

const DEAD: &str = "/srv/out/old/dead.csv";

struct Scene {
    agent: Agent,
    coordinator: Coordinator,
    host: Host,
    estate: Estate,
    lacks: Vec<&'static str>,
}

impl Scene {
    fn lacks(&self, facility: &str) -> bool {
        self.lacks.contains(&facility)
    }

    /// Whether every read of the share can be seen, so that silence counts.
    fn can_prove_silence(&self) -> bool {
        !self.lacks("fanotify") && !self.lacks("file-handles")
    }

    fn verdict(&self, name: &str) -> Value {
        dataset(&self.coordinator, name)["verdict"].take()
    }

    #[track_caller]
    fn wait_for_verdict(&self, name: &str, verdict: &str) {
        until(&format!("{name} is {verdict}"), || {
            let dataset = dataset(&self.coordinator, name);
            if dataset["verdict"] == verdict { Ok(()) } else { Err(format!("{dataset:#}")) }
        });
    }

    #[track_caller]
    fn wait_for_reader(&self, line: &str) {
        until(&format!("it lists {line}"), || {
            let lines = self.coordinator.inventory().consumer_lines("file");
            if lines.iter().any(|it| it.trim_end() == line) { Ok(()) } else { Err(lines.join("\n")) }
        });
    }

    fn doctor_admits_it(&self) {
        until("doctor tells what is missing, and only that", || {
            let said = self.coordinator.json(&["doctor"]).to_string();
            let is_moot = |facility| self.lacks("fanotify") && PARTS_OF_FANOTIFY.contains(facility);
            let mut due = ADMITTED.iter().filter(|(facility, _)| self.lacks(facility) && !is_moot(facility));
            let has_begun = ["network", "processes", "brownout", "/srv/out"].iter().all(|it| said.contains(it));
            let is_right = due.all(|(_, words)| said.contains(words))
                && (!self.lacks.is_empty() || ADMITTED.iter().all(|(_, words)| !said.contains(words)));
            if has_begun && is_right { Ok(()) } else { Err(said) }
        });
    }

    fn what_is_read_in_any_way_is_not_unused(&mut self) {
        eventually("the share is listed", || !dataset(&self.coordinator, DEAD).is_null());
        self.estate.clock.set("2032-04-25T12:00:00Z");
        if !self.lacks("fanotify") {
            self.coordinator.wait_for_coverage(&[DEAD]);
        }
        // Frozen, so that each reader has gone, and has moved or deleted its file, before it is heard of.
        self.agent.process.freeze();
        let script = "cd /srv/out; cat plain.csv /mnt/bound/bound.csv; mv moved.csv /srv/in; mv days/2032-01-02 /srv/in
            cat /mnt/bound/taken_2032-01-02.csv; rm /mnt/bound/taken_2032-01-02.csv
            mkdir -p 2032/04/25; echo 1 > 2032/04/25/new.csv; cat /mnt/bound/2032/04/25/new.csv";
        // Their shell stays, by which the agent knows them for this host's.
        let _shell = self.host.spawn_as("root", &format!("{script}; touch /tmp/done; exec sleep 999"));
        eventually("they have ended", || self.host.path("/tmp/done").exists());
        self.agent.process.thaw();

        let through_another_mount = ["/srv/out/bound.csv", "/srv/out/taken_{date}.csv"];
        let seen = through_another_mount.into_iter().filter(|_| !self.lacks("file-handles"));
        ["/srv/out/plain.csv", "/srv/out/moved.csv"].into_iter().chain(seen).for_each(|name| {
            eventually(&format!("{name} has been read"), || reads(&self.coordinator, name) > 0);
        });
        for name in ["/srv/out/days/{date}/a.csv", "/srv/out/{date}/new.csv"].into_iter().chain(through_another_mount) {
            eventually(&format!("{name} is not unused"), || self.verdict(name) != "unused");
        }
        self.wait_for_verdict(DEAD, if self.can_prove_silence() { "unused" } else { "unknown" });
    }

    fn a_new_folder_is_watched_through_every_mount(&self) {
        self.host.write("/srv/out/later/a.csv", "1\n");
        eventually("a read of it is seen", || {
            self.host.sh("cat /mnt/bound/later/a.csv").ok();
            reads(&self.coordinator, "/srv/out/later/a.csv") > 0
        });
    }

    fn a_job_is_tied_to_its_input(&self) {
        self.host.cron_fires("02:30");
        let reader = if self.lacks("fanotify") { "- - - -" } else { "bi - report.sh report.sh" };
        self.wait_for_reader(&format!("etl01 /srv/out/input.csv read by {reader}"));
        if self.lacks == ["exec-events"] {
            self.wait_for_reader("etl01 /srv/out/pause read by bi - pause -");
            assert_eq!(
                self.coordinator.inventory().job("report.sh")["reads"],
                serde_json::json!(["/srv/out/input.csv"])
            );
        }
    }

    fn short_connections_are_counted(&self) {
        let _server = self.host.spawn_as("postgres", SERVER);
        eventually("the server listens", || self.host.path("/tmp/up").exists());
        for _ in 0..20 {
            std::io::read_to_string(TcpStream::connect((self.host.address(), 7000)).unwrap()).unwrap();
        }
        eventually("all are counted", || reads(&self.coordinator, "etl01:7000") >= 20);
    }

    fn a_brownout_stops_readers_and_is_undone(&self) {
        self.coordinator.run(&["set", DEAD, "critical=no"]).ok();
        let window = self.coordinator.json(&["brownout", "start", DEAD, "--for", "1h", "--announced", "on the wiki"]);
        let show = || self.coordinator.json(&["brownout", "show", window["id"].as_str().unwrap()]);
        self.host.sh_as("bi", &format!("head {DEAD}")).failed();
        let can_deny = !self.lacks("fanotify") && !self.lacks("permission-events");
        if can_deny {
            eventually("the reader is named", || show()["refused"][0]["program"] == "head");
            self.host.sh(&format!(": >> {DEAD}")).ok();
        }
        self.estate.clock.advance("1h");
        eventually("it is done", || show()["state"] == "done");
        let window = show();
        assert_eq!(window["method"], if can_deny { "deny" } else { "rename" }, "{window:#}");
        assert_eq!(window["refused"].is_null(), !can_deny, "{window:#}");
        assert_eq!(self.host.sh(&format!("cat {DEAD}; ls -A /srv/out/old")).ok(), "1\ndead.csv");
    }
}

fn without(lacks: &[&'static str]) {
    let estate = Estate::new();
    estate.clock.set("2032-01-10T12:00:00Z");
    let (coordinator, host) = (estate.coordinator(), estate.host("etl01"));
    host.take_away(lacks);
    let names = "plain bound moved input old/dead taken_2032-01-01 taken_2032-01-02 days/2032-01-01/a days/2032-01-02/a 2032/01/01/new";
    names.split(' ').for_each(|name| host.write(&format!("/srv/out/{name}.csv"), "1\n"));
    host.sh("mkdir /mnt/bound; mount --bind /srv/out /mnt/bound; cp /bin/sleep /srv/out/pause").ok();
    // Without these, only a process that is still there can be named.
    let linger = if lacks.contains(&"connector") || lacks == ["exec-events"] { 3 } else { 0 };
    host.write(
        "/opt/report.sh",
        format!("#!/bin/sh\nread line < /srv/out/input.csv\n$(echo /SRV/OUT/PAUSE | tr A-Z a-z) {linger}\n"),
    );
    host.write("/etc/cron.d/report", "30 2 * * * bi /opt/report.sh\n");
    let agent = host.agent(&coordinator, "shares = ['/srv/out']\n[allow]\nbrownout = ['/srv/out/**']");
    let mut scene = Scene { agent, coordinator, host, estate, lacks: lacks.to_vec() };

    scene.doctor_admits_it();
    scene.what_is_read_in_any_way_is_not_unused();
    if !scene.lacks("file-handles") {
        scene.a_new_folder_is_watched_through_every_mount();
    }
    scene.a_job_is_tied_to_its_input();
    scene.short_connections_are_counted();
    scene.a_brownout_stops_readers_and_is_undone();
    assert!(!scene.agent.process.log().contains("sensor stopped"), "{}", scene.agent.process.log());
}

#[test]
fn on_the_oldest_kernel_silence_is_still_proved() {
    without(&NEWER_THAN_OLDEST);
}

#[test]
fn a_kernel_older_than_that_is_refused() {
    let estate = Estate::new();
    let said = estate.host("etl01").sh("setarch --uname-2.6 dimout-agent preview").failed();
    assert!(said.contains("needs Linux 3.6 or later, and this is 2.6.") && said.contains("dimout import"), "{said}");
}

mod full {
    use std::process::Command;
    use std::time::Duration;

    use super::*;

    macro_rules! each_lacking {
        ($($name:ident: $lacks:expr,)*) => {$(
            #[test]
            #[ignore = "long"]
            fn $name() {
                without(&$lacks);
            }
        )*};
    }

    each_lacking! {
        nothing: [],
        fanotify: ["fanotify"],
        file_system_marks: ["file-system-marks"],
        exec_events: ["exec-events"],
        move_events: ["move-events"],
        thread_ids: ["thread-ids"],
        permission_events: ["permission-events"],
        file_handles: ["file-handles"],
        socket_endings: ["socket-endings"],
        socket_lists: ["socket-lists"],
        tracepoints: ["tracepoints"],
        connector: ["connector"],
        newer_calls: ["newer-calls"],
        everything: [&NEWER_THAN_OLDEST[..], &["fanotify", "file-handles", "socket-lists", "connector"]].concat(),
    }

    #[test]
    #[ignore = "long"]
    fn the_usual_tests_pass_on_the_oldest_kernel() {
        let tests = [
            "agent::coverage::",
            "agent::files::a_thousand_short_readers",
            "agent::files::remote_readers",
            "brownouts::faults::a_few_faults",
            "brownouts::files::",
            "brownouts::jobs::",
            "documents::an_agent_reads",
            "estate::verdicts::",
        ];
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(tests).args(["--skip", "the_page_shows"]).env("DIMOUT_TEST_WITHOUT", NEWER_THAN_OLDEST.join(","));
        let said = dimout_tests::run_for(&mut again, Duration::from_secs(1800)).ok();
        assert!(tests.iter().all(|test| said.contains(test)), "{said}");
    }
}

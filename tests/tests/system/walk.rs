//! Runs `docs/walk.md` from the page itself. This file adds only what the page says happens meanwhile.

use std::fs::{self, File};

use dimout_tests::{Estate, Host, Output, Process, eventually, run, until};
use jiff::tz::TimeZone;

const OLD_JOB: &str = "#!/bin/sh\nsort -r /srv/in/orders.csv > /srv/out/picklist.csv\n";
const NEW_JOB: &str = "#!/bin/sh\nprintf 'sku,kilos\\nA1,4.26\\nB2,7.00\\n' > /srv/new/picks.csv
    touch -d \"$(cat /run/now)\" /srv/new/picks.csv\n";
const ORDERS: &str = "sku,kilos\nA1,4.25\nB2,7.00\n";
/// These change nothing, so they are asked until the agent's findings are in.
const ONLY_LOOKS: [&str; 7] =
    ["inventory", "show", "brownout show", "readiness", "decommission show", "audit\n", "cutover picklist.sh\n"];

struct Walk {
    host: Host,
    up: Option<Process>,
    /// What the page has the orchestrator run each day.
    daily: Vec<String>,
}

impl Walk {
    fn shell(&self, line: &str) -> Output {
        let mut shell = self.host.command("root", "sh");
        run(shell.env("DIMOUT_CLOCK_FILE", "/run/rig/clock").args(["-ec", &format!("cd /root; {line}")]))
    }

    /// A `$ ` line of the page, and the lines beneath it, which its output must hold. `…` stands for any text.
    fn follow(&mut self, entry: &str) {
        let (line, shown) = entry.split_once('\n').unwrap();
        let (command, remark) = line.split_once(" # ").map_or((line, ""), |(command, remark)| (command.trim(), remark));
        if command == "dimout up" {
            return self.start_up();
        }
        let code = remark.strip_prefix("exits ").map_or(0, |rest| rest[..1].parse().unwrap());
        let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let attempt = || {
            let output = self.shell(command);
            let printed = tidy(&format!("{} {}", output.stdout, output.stderr));
            let lacking = shown.split(['\n', '…']).map(tidy).find(|piece| !printed.contains(piece));
            if output.code == Some(code) && lacking.is_none() {
                Ok(())
            } else {
                Err(format!("{output}lacks {lacking:?}"))
            }
        };
        if ONLY_LOOKS.iter().any(|look| format!("{command}\n").starts_with(&format!("dimout {look}"))) {
            until(command, attempt);
        } else {
            attempt().unwrap_or_else(|fault| panic!("{fault}"));
        }
        if remark.contains("each day") {
            self.daily.push(command.into());
        }
    }

    fn start_up(&mut self) {
        if let Some(mut earlier) = self.up.take() {
            earlier.stop();
        }
        let mut up = Process::start("dimout up", self.host.product("root", "dimout").arg("up"));
        up.until_ready(|up| up.log().contains("Still watching").then_some(()));
        self.up = Some(up);
        self.wait_until_watched();
    }

    fn wait_until_watched(&self) {
        let since = self.host.clock().now();
        eventually("the old output is covered", || {
            let shown = self.shell("dimout show /srv/out/picklist.csv --json").json();
            let to = shown["dataset"]["coverage"]["to"].as_str().and_then(|to| to.parse::<jiff::Timestamp>().ok());
            to.is_some_and(|to| since.as_second() - to.as_second() < 60)
        });
    }

    /// Files are dated by the machine's clock, so both outputs are given the injected one's time.
    fn date_the_outputs(&self) {
        let now = self.host.clock().now();
        self.host.write("/run/now", now.to_string());
        let old = File::options().write(true).open(self.host.path("/srv/out/picklist.csv")).unwrap();
        old.set_modified(now.try_into().unwrap()).unwrap();
    }

    fn run_both_until(&self, day: &str) {
        while TimeZone::UTC.to_datetime(self.host.clock().now()).date().to_string() != day {
            self.host.clock().advance("1d");
            self.date_the_outputs();
            self.daily.iter().for_each(|command| _ = self.shell(command).ok());
        }
        self.wait_until_watched();
    }

    fn meanwhile(&self, event: &str) {
        let reads = |user: &str, file: &str| self.host.sh_as(user, &format!("cat {file}"));
        match event {
            "the carrier reads" => _ = reads("carrier", "/srv/out/picklist.csv").ok(),
            "stores is refused" => _ = reads("stores", "/srv/out/picklist.csv").failed(),
            "the old job has run" => self.date_the_outputs(),
            "both read the new output" => {
                ["carrier", "stores"].iter().for_each(|user| _ = reads(user, "/srv/new/picks.csv").ok())
            }
            "40 days pass" => self.host.clock().advance("40d"),
            _ => self.run_both_until(event.strip_prefix("both jobs run until ").expect(event)),
        }
    }
}

mod full {
    use super::*;

    #[test]
    #[ignore = "long"]
    fn the_page_leads_from_the_first_scan_to_a_verified_audit_pack() {
        let estate = Estate::new();
        estate.clock.set("2030-03-18T09:00:00Z");
        let host = estate.host("depot");
        ["carrier", "stores"].iter().for_each(|user| host.add_user(user));
        host.write("/srv/in/orders.csv", ORDERS);
        host.write("/opt/etl/picklist.sh", OLD_JOB);
        host.write("/opt/etl/pallets.sh", "#!/bin/sh\nwc -l < /srv/in/orders.csv > /srv/out/pallets.txt\n");
        host.write("/etc/cron.d/picklist", "15 4 * * * etl /opt/etl/picklist.sh\n");
        host.write("/etc/cron.d/pallets", "0 5 * * 1 etl /opt/etl/pallets.sh\n");
        host.write("/opt/new/picks", NEW_JOB);
        host.folder("etl", "/srv/new");
        for side in ["old", "new"] {
            host.write(
                &format!("/etc/dimout/actions/readers-to-{side}"),
                format!("#!/bin/sh\necho {side} > /etc/picklist-source\n"),
            );
        }
        host.cron_fires("04:15");

        let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/walk.md")).unwrap();
        let (mut walk, mut last) = (Walk { host, up: None, daily: Vec::new() }, String::new());
        for (index, part) in page.split("```").enumerate() {
            if index % 2 == 0 {
                part.lines()
                    .filter_map(|line| line.strip_prefix("<!-- ")?.strip_suffix(" -->"))
                    .for_each(|it| walk.meanwhile(it));
            } else if let Some(file) = part.strip_prefix("toml\n# ") {
                let (path, text) = file.split_once('\n').unwrap();
                walk.host.write(path, text);
            } else {
                let block = part.strip_prefix("console").expect("a block is a file or a session").replace("\\\n", "");
                for entry in block.split("\n$ ").skip(1) {
                    last = format!("{entry}\n");
                    walk.follow(&last);
                }
            }
        }
        assert!(last.starts_with("dimout audit verify"), "{last}");
        assert_eq!(
            walk.shell("dimout stage picklist.sh --json").json()["jobs"][0]["cutover"]["overridden"],
            serde_json::Value::Null
        );
    }
}

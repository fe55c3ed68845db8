//! A small estate in the midst of its migration, with a real agent, so that every page has something to show.

use std::fmt::Write;
use std::fs;

use dimout_tests::{Agent, Browser, Coordinator, Estate, Host, eventually, until};
use jiff::ToSpan;

pub const REVENUE: &str = "/srv/out/revenue.csv";
pub const ODD_FILE: &str = "/srv/out/<img src=x onerror=alert(1)>R&D.csv";

/// Each script, with its schedule and its text.
const JOBS: [(&str, &str, &str); 12] = [
    (
        "revenue.sh",
        "30 2 * * *",
        "sort /srv/in/rates.csv /srv/out/orders.csv \"$(cat /opt/etl/more)\" > /srv/out/revenue.csv",
    ),
    ("orders.sh", "0 2 * * *", "psql -d dwh -c 'SELECT * FROM sales.orders' > /srv/out/orders.csv"),
    ("rates.sh", "0 1 * * *", "curl -o /srv/in/rates.csv https://rates.example.com/daily.csv"),
    ("margins.sh", "0 4 * * *", "join /srv/out/revenue.csv /srv/out/stock.csv > /srv/out/margins.csv"),
    ("close.sh", "0 6 1 * *", "cat /srv/out/revenue.csv /srv/out/margins.csv > /srv/out/close.csv"),
    ("stock.sh", "15 * * * *", "psql -d dwh -c 'SELECT * FROM sales.stock' > /srv/out/stock.csv"),
    ("partner.sh", "0 7 * * 1", "scp /srv/out/stock.csv feed@partner.example.com:/in/"),
    ("load.sh", "0 0 * * *", "psql -d dwh -c 'INSERT INTO sales.orders SELECT * FROM staging.orders'"),
    ("returns.sh", "0 3 * * *", "sort /srv/out/orders.csv > /srv/out/returns.csv"),
    ("regions.sh", "0 5 * * 0", "sort /srv/out/returns.csv > /srv/out/regions.csv"),
    ("research.sh", "0 8 * * *", "sort /srv/out/regions.csv > '/srv/out/<img src=x onerror=alert(1)>R&D.csv'"),
    ("archive.sh", "0 9 1 1 *", "gzip -c /srv/out/close.csv > /srv/out/close.csv.gz"),
];

pub struct Scene {
    _agent: Agent,
    pub coordinator: Coordinator,
    pub host: Host,
    _estate: Estate,
}

impl Scene {
    /// `revenue.sh` has run once, and read a file that its code does not name. Finance has read its output.
    pub fn new() -> Self {
        let estate = Estate::new();
        let (coordinator, host) = (estate.coordinator(), estate.host("etl01"));
        host.write("/etc/cron.d/etl", JOBS.map(|(name, when, _)| format!("{when} etl /opt/etl/{name}\n")).concat());
        host.write("/etc/cron.d/broken", "0 25 * * * etl true\n");
        JOBS.iter().for_each(|(name, _, text)| host.write(&format!("/opt/etl/{name}"), format!("#!/bin/sh\n{text}\n")));
        host.write("/opt/etl/more", "/srv/in/adjustments.csv");
        for file in ["/srv/in/rates.csv", "/srv/in/adjustments.csv", "/srv/out/orders.csv", REVENUE, ODD_FILE] {
            host.write_as("etl", file, "1\n");
        }
        let agent = host.agent(&coordinator, "shares = ['/srv/in', '/srv/out']\n[allow]\nbrownout = ['/srv/out/**']\n");
        coordinator.wait_for_coverage(&[REVENUE]);
        until("the jobs are known", || {
            let jobs = coordinator.json(&["inventory"])["jobs"].take();
            if jobs.to_string().contains("\"revenue.sh\"") { Ok(()) } else { Err(format!("{jobs:#}")) }
        });
        host.cron_fires("02:30");
        host.sh_as("finance", "cat /srv/out/revenue.csv").ok();
        eventually("the run and the read are in", || {
            let job = coordinator.json(&["show", "revenue.sh"]);
            coordinator.inventory().dataset(REVENUE)["verdict"] == "in-use"
                && job["runs"][0]["exit_status"] == 0
                && job.to_string().contains("adjustments.csv")
        });
        Self { _agent: agent, coordinator, host, _estate: estate }
    }

    /// Adds a history of reads, a brownout to come, shadow runs, a rehearsal under way and a cutover.
    pub fn midway(self) -> Self {
        let coordinator = &self.coordinator;
        let (today, folder) = (coordinator.today(), coordinator.data());
        let mut log = String::new();
        for (back, day) in (1..200).rev().map(|back: i32| (back, today - back.days())).filter(|(back, _)| back % 7 > 1)
        {
            for minute in 10..11 + back % 13 {
                _ = writeln!(log, "{day} 09:{minute}:00 UTC [7] bi@dwh LOG:  statement: SELECT * FROM sales.orders");
            }
        }
        let runbook =
            "job = 'revenue.sh'\nclaimed = '1h'\n[[step]]\nname = 'Finance refreshes its workbook'\nmanual = true\n";
        let [log_file, runbook_file] = [("pg.log", &*log), ("back.toml", runbook)].map(|(name, text)| {
            fs::write(folder.with_file_name(name), text).unwrap();
            folder.with_file_name(name).display().to_string()
        });
        let (soon, later) = (format!("{} 09:00", today + 1.day()), (today + 20.days()).to_string());
        coordinator.run(&["import", &log_file, "--host", "etl01"]).ok();
        coordinator.run(&["set", REVENUE, "critical=no", "owner=finance"]).ok();
        coordinator.run(&["brownout", "schedule", REVENUE, "--at", &soon, "--announced", "in the newsletter"]).ok();
        coordinator.meet_all_but_the_rollback("revenue.sh", "dbt/revenue");
        coordinator.run(&["disposition", "regions.sh", "rebuild", "--into", "dbt/regions", "--reason", "fragile"]).ok();
        coordinator
            .run(&["cutover", "regions.sh", "--decommission-by", &later, "--owner", "bi", "--override", "a trial"])
            .ok();
        coordinator.run(&["rehearsal", "run", &runbook_file, "--no-wait"]).ok();
        self
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.coordinator.web_address())
    }

    pub fn id(&self, name: &str) -> String {
        let shown = self.coordinator.json(&["show", name]);
        shown["job"]["id"].as_str().or(shown["dataset"]["id"].as_str()).unwrap().to_owned()
    }

    pub fn signed_in(&self) -> Browser {
        let browser = Browser::start();
        browser.open(self.coordinator.json(&["link"])["url"].as_str().unwrap());
        browser
    }
}

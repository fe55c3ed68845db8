//! Brownouts against real files, Samba, cron, PostgreSQL and MariaDB.

mod coordinators;
pub mod faults;
mod files;
mod jobs;
mod mariadb;
pub mod notices;
mod postgres;
mod rules;
mod settings;

use dimout_tests::{Agent, Coordinator, Estate, Host, until};
use serde_json::Value;

const FILES: &str =
    "shares = ['/srv/out']\n[allow]\nbrownout = ['/srv/out/**']\npause = ['*.sh']\nactions = '/etc/dimout/actions'\n";

struct Scene {
    agent: Agent,
    coordinator: Coordinator,
    host: Host,
    estate: Estate,
}

impl Scene {
    fn new(estate: Estate, host: Host, config: &str) -> Self {
        let coordinator = estate.coordinator();
        Self { agent: host.agent(&coordinator, config), coordinator, host, estate }
    }

    /// A host with `/srv/out/revenue.csv`, which is not critical, and whatever `prepare` adds.
    fn with_files(prepare: impl FnOnce(&Host)) -> Self {
        let estate = Estate::new();
        let host = estate.host("etl01");
        host.write_as("etl", "/srv/out/revenue.csv", "day,amount\n1,2\n");
        host.sh("chmod 777 /srv/out").ok();
        prepare(&host);
        let scene = Self::new(estate, host, FILES);
        scene.set("revenue.csv", "critical=no");
        scene
    }

    /// Waits for the thing to be in the inventory first.
    #[track_caller]
    fn set(&self, name: &str, fact: &str) {
        until(&format!("{name} is known"), || {
            let output = self.coordinator.run(&["set", name, fact]);
            if output.succeeded() { Ok(()) } else { Err(output) }
        });
    }

    /// For an hour, which [`Scene::run_out`] lets pass. Gives its id.
    #[track_caller]
    fn start(&self, name: &str, more: &[&str]) -> String {
        let window = self.coordinator.json(&start(name, more));
        assert_eq!(window["state"], "running", "{window:#}");
        window["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn assert_refused(&self, name: &str, more: &[&str], why: &str) {
        let error = self.coordinator.refusal(&start(name, more));
        assert!(error["message"].as_str().unwrap().contains(why), "{error:#}");
    }

    #[track_caller]
    fn show_when(&self, id: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(what, || {
            let window = self.coordinator.json(&["brownout", "show", id]);
            if holds(&window) { Ok(window) } else { Err(format!("{window:#}")) }
        })
    }

    #[track_caller]
    fn state(&self, id: &str, state: &str) -> Value {
        self.show_when(id, &format!("it is {state}"), |window| window["state"] == state)
    }

    /// Waits until just these were refused, each as `new USER CLIENT PROGRAM JOB` with `-` for what is not known.
    #[track_caller]
    fn refused(&self, id: &str, expected: &[&str]) {
        self.show_when(id, &format!("these are named: {expected:?}"), |window| {
            let line = |one: &Value| {
                let words = ["user", "client", "program", "job"].map(|field| one[field].as_str().unwrap_or("-"));
                format!("{} {}", if one["new"] == true { "new" } else { "known" }, words.join(" "))
            };
            let mut lines: Vec<_> = window["refused"].as_array().into_iter().flatten().map(line).collect();
            lines.sort();
            lines == expected
        });
    }

    #[track_caller]
    fn run_out(&self, id: &str) -> Value {
        self.host.clock().advance("1h");
        self.state(id, "done")
    }

    #[track_caller]
    fn abort(&self, id: &str) -> Value {
        self.coordinator.json(&["brownout", "abort", id]);
        self.state(id, "aborted")
    }
}

fn start<'a>(name: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["brownout", "start", name, "--for", "1h", "--announced", "on the wiki"], more].concat()
}

/// A folder's time moves with any rename in it, and is left so, since cron and NFS clients go by it.
#[track_caller]
pub fn changes(before: &dimout_tests::Snapshot, host: &Host, folder: &str) -> Vec<String> {
    let mut changes = before.changes(&host.snapshot(folder).without_access_times());
    changes.retain(|change| change != "./: modification time");
    changes
}

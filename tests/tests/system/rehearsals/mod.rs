//! Rehearsals and rollbacks, on hosts with real cron and PostgreSQL.

mod coordinators;
mod faults;
mod people;
mod runbooks;
mod scheduling;
mod story;

use std::fs;

use dimout_tests::{Agent, Clock, Coordinator, Estate, Host, Postgres, eventually, until};
use serde_json::Value;

const JOB: &str = "revenue.sh";
const ALLOW: &str = "[allow]\nactions = '/etc/dimout/actions'\npause = ['*.sh']\nrun = ['*.sh']\nbrownout = ['/srv/out/**']\ncompare = ['/srv/out/**']\n";
const HEAD: &str = "job = 'revenue.sh'\nclaimed = '1h'\n";

/// Each action notes its run in `/srv/ran`, and sets `/srv/state/NAME`. It then stops at the gate
/// `/srv/gate-ACTION`, and fails if there is a `/srv/fail-ACTION`.
fn add_actions(host: &Host, name: &str) {
    for side in ["old", "new"] {
        let script = format!(
            "#!/bin/sh\necho {name}-{side} >> /srv/ran\necho {side} > /srv/state/{name}\necho now {side}\n\
             while [ -e /srv/gate-{name}-{side} ]; do sleep 0.05; done\ntest ! -e /srv/fail-{name}-{side}\n"
        );
        host.write(&format!("/etc/dimout/actions/{name}-{side}"), script);
    }
    host.write(&format!("/srv/state/{name}"), "old\n");
    host.write("/srv/ran", "");
}

fn action(name: &str, host: &str) -> String {
    format!("[[step]]\nname = '{name}'\nhost = '{host}'\naction = '{name}-old'\nundo = '{name}-new'\n")
}

fn ran(host: &Host) -> Vec<String> {
    host.read("/srv/ran").lines().map(Into::into).collect()
}

/// These fields of each item of a list, as lines.
fn lines(list: &Value, fields: &[&str]) -> Vec<String> {
    let line =
        |item: &Value| fields.iter().map(|field| item[field].as_str().unwrap_or("-")).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().map(line).collect()
}

/// What the tests do with a coordinator.
trait Rehearsing {
    /// Writes a runbook, and gives its path.
    fn file(&self, text: &str) -> String;
    /// Gives the run's id.
    fn begin(&self, text: &str) -> String;
    fn show_when(&self, id: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value;
    fn cut_over(&self, name: &str);

    #[track_caller]
    fn state(&self, id: &str, state: &str) -> Value {
        self.show_when(id, &format!("it is {state}"), |run| run["state"] == state)
    }

    #[track_caller]
    fn at_step(&self, id: &str, leg: &str, name: &str) {
        let running = format!("{name} running");
        self.show_when(id, &running, |run| lines(&run[leg], &["name", "outcome"]).contains(&running));
    }
}

impl Rehearsing for Coordinator {
    fn file(&self, text: &str) -> String {
        let path = self.data().with_file_name("runbook.toml");
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    #[track_caller]
    fn begin(&self, text: &str) -> String {
        self.json(&["rehearsal", "run", &self.file(text), "--no-wait"])["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn show_when(&self, id: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(what, || {
            let run = self.json(&["rehearsal", "show", id]);
            if holds(&run) { Ok(run) } else { Err(format!("{run:#}")) }
        })
    }

    #[track_caller]
    fn cut_over(&self, name: &str) {
        let terms = ["--decommission-by", "2036-01-31", "--owner", "finance", "--override", "a test"];
        self.run(&[&["cutover", name][..], &terms].concat()).ok();
    }
}

/// One host with the old job, and the actions of the steps `a` and `b`.
struct Scene {
    agent: Agent,
    dimout: Coordinator,
    host: Host,
    estate: Estate,
}

impl Scene {
    fn new() -> Self {
        Self::on(Estate::new(), &[])
    }

    /// With the coordinator's store in PostgreSQL.
    fn on_postgres() -> (Self, Postgres) {
        let estate = Estate::new();
        let store = Postgres::builder().start();
        (Self::on(estate, &["--database", &store.url("postgres")]), store)
    }

    fn on(estate: Estate, arguments: &[&str]) -> Self {
        let clock = estate.clock.clone();
        Self::with_host_clock(estate, arguments, &clock)
    }

    fn with_host_clock(estate: Estate, arguments: &[&str], clock: &Clock) -> Self {
        let (dimout, host) = (estate.coordinator_with(arguments), estate.host_with_clock("etl01", clock));
        host.write("/etc/cron.d/revenue", "30 2 * * * etl /opt/etl/revenue.sh\n");
        host.write("/opt/etl/revenue.sh", "#!/bin/sh\necho \"day $DIMOUT_DATE\" > /srv/out/revenue.csv\n");
        host.write_as("etl", "/srv/out/revenue.csv", "day\n");
        ["a", "b"].into_iter().for_each(|name| add_actions(&host, name));
        let agent = host.agent(&dimout, &format!("shares = ['/srv/out']\n{ALLOW}"));
        eventually("the job is listed", || dimout.inventory().job(JOB).is_object());
        Self { agent, dimout, host, estate }
    }

    fn two_steps() -> String {
        [HEAD, &action("a", "etl01"), &action("b", "etl01")].concat()
    }

    #[track_caller]
    fn rehearse(&self, text: &str) -> Value {
        self.dimout.json(&["rehearsal", "run", &self.dimout.file(text)])
    }

    #[track_caller]
    fn assert_refused(&self, text: &str, why: &str) {
        let error = self.dimout.refusal(&["rehearsal", "run", &self.dimout.file(text)]);
        assert!(error["message"].as_str().unwrap().contains(why), "not \"{why}\": {error:#}");
    }
}

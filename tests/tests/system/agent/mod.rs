//! The agent's own work. Most tests read `dimout-agent preview`, which runs the real sensors and outbox.

mod coverage;
mod files;
mod identity;
mod kernels;
mod limits;
mod link;
mod network;
mod proxy;

use std::collections::BTreeMap;

use dimout_tests::{Host, Process, until};
use serde_json::Value;

const SHARE: &str = r#"shares = ["/srv/out"]"#;

struct Preview(Process);

/// Reads and writes, by "dataset user@client program job" with the job's name for its key.
type Totals = BTreeMap<String, (u64, u64)>;

impl Preview {
    /// Returns once its sensors are watching.
    fn start(host: &Host, user: &str, config: &str) -> Self {
        host.write("/etc/dimout/agent.toml", config);
        let mut command = host.product(user, "dimout-agent");
        let preview = Self(Process::start("the preview", command.args(["preview", "--json", "--for", "1h"])));
        for sensor in ["definitions", "processes", "network", "fanotify"] {
            preview.wait_for("sights", |sight| sight["sensor"] == sensor);
        }
        preview
    }

    fn all(&self, kind: &str) -> Vec<Value> {
        let log = self.0.log();
        let batches = log.lines().filter_map(|line| serde_json::from_str::<Value>(line.get(1..)?).ok());
        batches.flat_map(|mut batch| serde_json::from_value::<Vec<_>>(batch[kind].take()).unwrap()).collect()
    }

    #[track_caller]
    fn wait_for(&self, kind: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        until(&format!("one of the {kind} fits"), || {
            let all = self.all(kind);
            all.iter().find(|found| wanted(found)).cloned().ok_or_else(|| Value::from(all))
        })
    }

    /// Stops it, which makes it send all that it holds.
    #[track_caller]
    fn finish(&mut self) {
        assert_eq!(self.0.stop(), Some(0));
    }

    fn totals(&self, sensor: &str) -> Totals {
        let jobs: Vec<_> =
            self.all("definitions").iter().flat_map(|it| it["definitions"].as_array().unwrap().clone()).collect();
        let mut totals = Totals::new();
        for access in self.all("accesses").iter().filter(|access| access["sensor"] == sensor) {
            let [user, client, program, key] =
                ["user", "client", "program", "job"].map(|it| text(&access["consumer"][it]));
            let job = jobs.iter().find(|job| job["key"] == key).map_or(key, |job| text(&job["name"]));
            let at = if client.is_empty() { "" } else { "@" };
            let name = format!("{} {user}{at}{client} {program} {job}", text(&access["dataset"]["name"]));
            let total = totals.entry(name.trim_end().to_owned()).or_default();
            *total = (total.0 + access["reads"].as_u64().unwrap(), total.1 + access["writes"].as_u64().unwrap());
        }
        totals
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn totals<const N: usize>(expected: [(&str, u64, u64); N]) -> Totals {
    expected.into_iter().map(|(name, reads, writes)| (name.to_owned(), (reads, writes))).collect()
}

//! Shadow runs, through the built programs.

mod agents;
mod ledger;
mod lineage;
mod live;
mod periods;
mod routes;
mod spark;

use std::fs::{self, File};
use std::path::Path;

use dimout_tests::{Coordinator, Output, run};
use serde_json::Value;
use tempfile::TempDir;

/// A coordinator that knows the job `revenue`, on the 1st of March 2027, and a folder for outputs.
struct Team {
    coordinator: Coordinator,
    folder: TempDir,
}

impl Team {
    fn new() -> Self {
        let team = Self { coordinator: Coordinator::start(&[]), folder: TempDir::new().unwrap() };
        team.coordinator.clock.set("2027-03-01T03:00:00Z");
        team.run("run --job revenue -- true").ok();
        team
    }

    /// Runs `dimout` in the folder, with the words of `line` as a shell splits them.
    fn run(&self, line: &str) -> Output {
        run(self.coordinator.command().args(shell_words::split(line).unwrap()).current_dir(self.folder.path()))
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let output = self.run(&format!("--json {line}"));
        assert!(matches!(output.code, Some(0 | 1)), "{line}: {output}");
        output.json()
    }

    fn write(&self, name: &str, text: &str) {
        write_at(&self.folder.path().join(name), text, self.coordinator.clock.now());
    }

    /// Whether the coordinator's store or log holds this text.
    fn has_stored(&self, text: &str) -> bool {
        self.coordinator.stored().contains(text) || self.coordinator.process.log().contains(text)
    }
}

fn write_at(path: &Path, text: &str, at: jiff::Timestamp) {
    fs::write(path, text).unwrap();
    File::options().write(true).open(path).unwrap().set_modified(at.try_into().unwrap()).unwrap();
}

/// These fields of each item of a list, as lines.
fn lines(list: &Value, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let line = |item: &Value| {
        fields.iter().map(|it| text(item.pointer(&format!("/{it}")).unwrap_or(&Value::Null))).collect::<Vec<_>>()
    };
    list.as_array().unwrap().iter().map(|item| line(item).join(" ")).collect()
}

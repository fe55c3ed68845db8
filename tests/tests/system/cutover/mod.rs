//! Readiness and cutover, through the built programs.

mod consumers;
mod readiness;

use dimout_tests::Coordinator;
use serde_json::Value;

const TERMS: [&str; 4] = ["--decommission-by", "2030-06-30", "--owner", "data platform"];

fn item(coordinator: &Coordinator, job: &str, name: &str) -> Value {
    let readiness = coordinator.json(&["readiness", job]);
    readiness["items"].as_array().unwrap().iter().find(|item| item["name"] == name).unwrap().clone()
}

fn evidence(coordinator: &Coordinator, job: &str, name: &str) -> String {
    item(coordinator, job, name)["evidence"].as_str().unwrap().into()
}

/// The names of the open items.
fn open(coordinator: &Coordinator, job: &str) -> Vec<String> {
    let readiness = coordinator.json(&["readiness", job]);
    let items = readiness["items"].as_array().unwrap().iter().filter(|item| item["met"] == false);
    items.map(|item| item["name"].as_str().unwrap().into()).collect()
}

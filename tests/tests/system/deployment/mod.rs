//! What is in `deploy`: units, packages, the Ansible role, the container's settings and the collectors.

pub mod collector;
mod full;
mod units;

use std::path::{Path, PathBuf};

use dimout_tests::{Coordinator, until};

const FILE: &str = "/srv/out/revenue.csv";
const ALLOW: &str = "shares = ['/srv/out']\n[allow]\nbrownout = ['/srv/out/**']\n";

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn deploy(path: &str) -> PathBuf {
    repository().join("deploy").join(path)
}

fn text_of(path: &str) -> String {
    std::fs::read_to_string(deploy(path)).unwrap()
}

/// Renames [`FILE`] for an hour, which is a change that outlasts every process.
#[track_caller]
fn open_window(coordinator: &Coordinator) {
    let start = ["brownout", "start", FILE, "--rename", "--for", "1h", "--announced", "on the wiki"];
    // An agent that has just started may not be connected yet, nor have told of its last window's end.
    for arguments in [&["set", FILE, "critical=no"][..], &start] {
        until("a window opens", || {
            let output = coordinator.run(arguments);
            if output.succeeded() { Ok(()) } else { Err(output) }
        });
    }
}

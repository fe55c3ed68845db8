//! Packages from npm, which are installed once, beside the built programs.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use crate::built;

/// The folder that holds their `node_modules`. Call it before making an [`crate::Estate`], whose network has no way out.
#[track_caller]
pub fn npm(packages: &[&str]) -> PathBuf {
    let folder = built("dimout").with_file_name("npm").join(packages.join("+").replace('/', "-"));
    let (lock, done) = (folder.with_added_extension("lock"), folder.join("installed"));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(lock).unwrap();
    lock.lock().unwrap();
    if !done.exists() {
        let mut npm = Command::new("npm");
        npm.args(["install", "--silent", "--no-audit", "--ignore-scripts", "--prefix"]).arg(&folder).args(packages);
        let output = npm.output().expect("npm is missing: tests/run installs it");
        assert!(output.status.success(), "npm failed: {}", String::from_utf8_lossy(&output.stderr));
        fs::write(done, "").unwrap();
    }
    folder
}

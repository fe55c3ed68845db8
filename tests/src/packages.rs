//! Packages from PyPI, npm and crates.io, which are fetched once and kept beside the built programs.
//! Not for a test that is in an [`crate::Estate`] already, whose network has no way out.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::built;

/// Python, with these packages.
#[track_caller]
pub fn python(packages: &[&str]) -> Command {
    let folder = built("dimout").with_file_name("python").join(packages.join("+"));
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--upgrade", "--target"]).arg(&folder).args(packages);
    fetch_once(&folder, &mut pip);
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", folder);
    python
}

/// The folder that holds their `node_modules`.
#[track_caller]
pub fn npm(packages: &[&str]) -> PathBuf {
    let folder = built("dimout").with_file_name("npm").join(packages.join("+").replace('/', "-"));
    let mut npm = Command::new("npm");
    npm.args(["install", "--silent", "--no-audit", "--ignore-scripts", "--prefix"]).arg(&folder).args(packages);
    fetch_once(&folder, &mut npm);
    folder
}

/// `package` is like `axe-core@4.14.1`.
#[track_caller]
pub fn npm_file(package: &str, file: &str) -> PathBuf {
    unpacked(package, file, r#"tar -xzf "$(npm pack --silent "$1")" --strip-components=1 "package/$2""#)
}

#[track_caller]
pub fn crate_file(package: &str, file: &str) -> PathBuf {
    let script = r#"CARGO_HOME=${CARGO_HOME:-$HOME/.cargo} name=$(echo "$1" | tr @ -)
        cargo info --quiet --registry crates-io "$1" >/dev/null &&
        for archive in "$CARGO_HOME"/registry/cache/*/"$name.crate"; do tar -xzf "$archive" --strip-components=1 "$name/$2"; done"#;
    unpacked(package, file, script)
}

#[track_caller]
fn unpacked(package: &str, file: &str, script: &str) -> PathBuf {
    let folder = built("dimout").with_file_name("packages").join(package);
    fetch_once(&folder, Command::new("sh").args(["-c", script, "sh", package, file]).current_dir(&folder));
    folder.join(file)
}

/// Tests that want the same folder wait for the first.
#[track_caller]
fn fetch_once(folder: &Path, fetch: &mut Command) {
    fs::create_dir_all(folder).unwrap();
    let (lock, done) = (File::create(folder.with_added_extension("lock")).unwrap(), folder.join("fetched"));
    lock.lock().unwrap();
    if !done.exists() {
        let output = fetch.output().unwrap_or_else(|error| panic!("{fetch:?}: {error}; tests/run installs it"));
        assert!(output.status.success(), "{fetch:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        fs::write(done, "").unwrap();
    }
}

//! These build the release, unless `DIMOUT_PROGRAMS` names a folder with the static programs.

mod ansible;
mod container;
mod installing;
mod machine;
mod packages;
mod powershell;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use dimout_tests::{Host, built, run, run_for};

use super::deploy;

const A_BUILD: Duration = Duration::from_secs(3 * 3600);

/// A release in `first`, and its programs packed as a later version in `second`. It needs the machine's network.
static RELEASES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = kept("releases");
    let release = |name: &str, programs: Option<PathBuf>, more: &[&str]| {
        let mut command = Command::new(deploy("release"));
        command.arg("--out").arg(folder.join(name)).args(programs.iter().flat_map(|it| [Path::new("--programs"), it]));
        run_for(command.args(["agent", "cli", "packages"]).args(more), A_BUILD).ok();
        run(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(folder.join(name))).ok();
    };
    release("first", std::env::var_os("DIMOUT_PROGRAMS").map(PathBuf::from), &[]);
    release("second", Some(folder.join("first")), &["--version", concat!(env!("CARGO_PKG_VERSION"), "+2")]);
    folder
});

/// A place beside the built programs, which outlasts a run.
fn kept(name: &str) -> PathBuf {
    built("dimout").with_file_name(name)
}

#[track_caller]
fn copy_to(host: &Host, from: &Path, to: &str) {
    run_for(Command::new("cp").arg("-aT").arg(from).arg(host.path(to)), A_BUILD).ok();
}

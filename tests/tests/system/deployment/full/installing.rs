//! `cargo install`, from git and from the crates that would be published. Both take what has been committed.

use std::path::Path;
use std::process::Command;

use dimout_tests::{Estate, Process, eventually, run, run_for};

use super::super::repository;
use super::{A_BUILD, copy_to, kept};

/// Both ways share one folder to build in, and leave optimising out.
fn cargo(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("cargo");
    command.args(arguments).current_dir(folder).env("CARGO_TARGET_DIR", kept("installing"));
    command.envs([("CARGO_PROFILE_DEV_DEBUG", "0"), ("CARGO_INCREMENTAL", "0")]);
    command
}

fn install_and_use(scratch: &Path, from: &[&str]) {
    let mut install = cargo(scratch, &["install", "--locked", "--debug", "--root", "installed"]);
    run_for(install.args(from), A_BUILD).ok();

    // A host sees no checkout.
    let estate = Estate::new();
    let host = estate.host("laptop");
    host.sh("umount /usr/local/sbin").ok();
    copy_to(&host, &scratch.join("installed/bin"), "/usr/local/bin");
    let demo = run_for(host.command("etl", "dimout").args(["demo", "--exit", "--json"]), A_BUILD);
    assert!(demo.succeeded() && demo.json()["error"].is_null(), "{demo}");
    host.write("/etc/cron.d/revenue", "30 2 * * * etl /opt/etl/nightly.sh\n");
    let _up = Process::start("dimout up", host.command("root", "dimout").arg("up"));
    eventually("the job is listed", || host.sh("dimout inventory").stdout.contains("nightly.sh"));
}

#[test]
#[ignore = "long"]
fn from_git() {
    let scratch = tempfile::tempdir().unwrap();
    install_and_use(scratch.path(), &["--git", &format!("file://{}", repository().display()), "dimout"]);
}

#[test]
#[ignore = "long"]
fn from_its_crates() {
    let scratch = tempfile::tempdir().unwrap();
    run(Command::new("git").args(["clone", "--quiet"]).arg(repository()).arg(scratch.path().join("clone"))).ok();
    run_for(&mut cargo(&scratch.path().join("clone"), &["package", "--workspace", "--locked", "--no-verify"]), A_BUILD)
        .ok();
    // No registry has them, so each is patched in, and the lock file says so. It pins all else as it did.
    let script = r#"rm -rf clone
        for crate in "$1"/package/dimout*-"$2".crate; do tar -xzf "$crate"; done
        for name in $(sed -n 's/^name = "\(dimout-.*\)"/\1/p' "dimout-$2/Cargo.lock"); do
            test -s "$name-$2/LICENSE"
            echo "patch.crates-io.$name.path = '$PWD/$name-$2'"
        done > patches.toml
        sed -i '/^name = "dimout-/,/^$/ { /^source =/d; /^checksum =/d }' "dimout-$2/Cargo.lock""#;
    let version = env!("CARGO_PKG_VERSION");
    run(Command::new("sh").args(["-ec", script, "sh"]).arg(kept("installing")).arg(version).current_dir(&scratch)).ok();
    install_and_use(scratch.path(), &["--config", "patches.toml", "--path", &format!("dimout-{version}")]);
}

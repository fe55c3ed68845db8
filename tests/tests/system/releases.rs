//! What each release stored, opened by this one. `examples/keep_fixture.rs` writes the fixtures.

use std::fs;
use std::path::Path;
use std::process::Command;

use dimout_tests::{Agent, Estate, Process, eventually, run, until};
use serde_json::Value;

#[test]
fn a_store_and_an_agent_folder_of_each_release_open_whole() {
    let fixtures = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")).unwrap();
    let releases: Vec<_> = fixtures.map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases.iter().for_each(|release| open(release));
}

fn unpack(archive: &Path, folder: &Path) {
    run(Command::new("tar").args(["--numeric-owner", "-xzf"]).arg(archive).arg("-C").arg(folder)).ok();
}

fn open(release: &Path) {
    let kept: Value = serde_json::from_slice(&fs::read(release.join("answers.json")).unwrap()).unwrap();
    let text = |name: &str| kept[name].as_str().unwrap();
    let estate = Estate::new();
    let mut dimout = estate.coordinator_on_sqlite();
    dimout.process.kill();
    fs::remove_dir_all(dimout.data()).unwrap();
    unpack(&release.join("coordinator.tar.gz"), dimout.data().parent().unwrap());
    (dimout.address, dimout.url) = (text("address").into(), format!("http://{}/", text("web")));
    estate.clock.set(text("at"));
    dimout.restart();

    for (command, leaves) in kept["answers"].as_object().unwrap() {
        until(&format!("`dimout {command}` answers as it did"), || {
            let answer = dimout.json(&command.split(' ').collect::<Vec<_>>());
            match leaves.as_object().unwrap().iter().find(|(place, value)| answer.pointer(place) != Some(value)) {
                Some((place, value)) => Err(format!("{place} was {value} and is {:?}", answer.pointer(place))),
                None => Ok(()),
            }
        });
    }
    let pack = dimout.data().with_file_name("pack.html");
    dimout.run(&["audit", "export", pack.to_str().unwrap()]).ok();
    dimout.run(&["audit", "verify", pack.to_str().unwrap(), "--fingerprint", text("signer")]).ok();

    // It lost power with two holds open, and with a read that the coordinator has not heard of.
    let host = estate.host("files01");
    unpack(&release.join("host.tar.gz"), &host.path("/"));
    let readers = || dimout.inventory().dataset("/srv/out/rates.csv")["consumers"].to_string();
    assert!(!host.path("/srv/out/ledger.csv").exists() && host.read("/etc/cron.d/ledger").starts_with('#'));
    assert!(!readers().contains("partner"));
    let mut command = host.product("root", "dimout-agent");
    let _agent = Process::start("the agent", command.args(["run", "--config", Agent::CONFIG, "--state", Agent::STATE]));
    eventually("the read arrives", || readers().contains("partner"));
    assert_eq!(host.read("/srv/out/ledger.csv"), "day,amount\n");
    assert_eq!(host.read("/etc/cron.d/ledger"), "30 2 * * * etl /opt/ledger.sh\n");
    for id in kept["open"].as_array().unwrap() {
        eventually("its window is closed", || {
            let window = dimout.json(&["brownout", "show", id.as_str().unwrap()]);
            matches!(window["state"].as_str(), Some("done" | "aborted"))
        });
    }
}

//! Keeps what this release stores in `tests/fixtures/VERSION`, for `releases.rs` to open from then on.
//!
//! The store is the demo's, with one more host. That host's agent has two holds open and a finding in its outbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use dimout_tests::{Agent, Coordinator, Demo, Estate, eventually, run};
use serde_json::{Map, Value, json};

const COMMANDS: &str = "inventory --all, hosts, history, consumers, settings, operators, tokens, plan, disposition, waves, \
    brownout list, shadow, ledger daily_margin.sh, rehearsal list, cutover daily_margin.sh, show daily_margin.sh, \
    decommission show daily_margin.sh, audit --all --limit 0";
const CONFIG: &str = "shares = ['/srv/out']\n[allow]\nbrownout = ['/srv/out/**']\npause = ['*.sh']\n";

fn main() {
    // The rig needs the main thread to stay in the machine's own network.
    std::thread::spawn(keep).join().unwrap();
}

fn keep() {
    let release = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(env!("CARGO_PKG_VERSION"));
    fs::create_dir(&release).expect("a release's fixture is never written again");
    let estate = Estate::new();
    let mut dimout = after_the_demo(&estate);
    let open = lose_a_host(&estate, &mut dimout, release.join("host.tar.gz"));
    dimout.restart();
    dimout.run(&["tokens", "add", "prometheus", "--role", "viewer"]).ok();
    let pack = dimout.data().with_file_name("pack.html");
    let signer = dimout.json(&["audit", "export", pack.to_str().unwrap()])["fingerprint"].take();

    estate.clock.advance("3h");
    let (at, mut answers) = (estate.clock.now().to_string(), settled_answers(&mut dimout));
    dimout.process.kill();
    pack_up(release.join("coordinator.tar.gz"), dimout.data().parent().unwrap(), &["data"]);
    // Whatever moves by itself is not what was stored.
    estate.clock.advance("15m");
    for (command, later) in settled_answers(&mut dimout) {
        answers[&command].as_object_mut().unwrap().retain(|place, value| later.get(place) == Some(value));
    }
    let kept = json!({"address": dimout.address, "web": dimout.web_address(), "at": at, "signer": signer, "open": open, "answers": answers});
    fs::write(release.join("answers.json"), format!("{kept}\n")).unwrap();
}

fn after_the_demo(estate: &Estate) -> Coordinator {
    let laptop = estate.host("laptop");
    let mut demo = Demo::start(&laptop, "root", "");
    while !demo.process.log().contains("stay open") {
        demo.next_stage();
    }
    demo.process.freeze();
    let mut dimout = estate.coordinator_on_sqlite();
    dimout.process.kill();
    fs::remove_dir_all(dimout.data()).unwrap();
    run(Command::new("cp").arg("-a").arg(laptop.path(&demo.path("data"))).arg(dimout.data())).ok();
    dimout.restart();
    dimout
}

/// Gives the ids of the windows that are left open.
fn lose_a_host(estate: &Estate, dimout: &mut Coordinator, archive: PathBuf) -> [Value; 2] {
    let host = estate.host("files01");
    host.write("/etc/cron.d/ledger", "30 2 * * * etl /opt/ledger.sh\n");
    host.write("/opt/ledger.sh", "#!/bin/sh\ndate > /srv/out/stamp\n");
    for name in ["ledger", "rates"] {
        host.write(&format!("/srv/out/{name}.csv"), "day,amount\n");
    }
    let mut agent = host.agent(dimout, CONFIG);
    dimout.wait_for_coverage(&["/srv/out/ledger.csv", "/srv/out/rates.csv"]);
    let open = [&["/srv/out/ledger.csv", "--rename"][..], &["job:files01:ledger.sh"]].map(|target| {
        eventually("it is known", || dimout.run(&["set", target[0], "critical=no"]).succeeded());
        dimout.json(&[&["brownout", "start", "--for", "1h", "--announced", "on the wiki"], target].concat())["id"]
            .take()
    });
    dimout.process.kill();
    host.sh_as("partner", "cat /srv/out/rates.csv").ok();
    eventually("the read is in the outbox", || {
        host.sh(&format!("grep -rq partner {}/outbox", Agent::STATE)).succeeded()
    });
    agent.process.freeze();
    let folders = [&Agent::STATE[1..], "etc/dimout", "etc/cron.d", "opt/ledger.sh", "srv/out"];
    pack_up(archive, &host.path("/"), &folders);
    open
}

fn pack_up(archive: PathBuf, top: &Path, names: &[&str]) {
    run(Command::new("tar").args(["--numeric-owner", "-czf"]).arg(archive).arg("-C").arg(top).args(names)).ok();
}

/// For each command, every value of its answer by its JSON pointer.
fn settled_answers(dimout: &mut Coordinator) -> Map<String, Value> {
    dimout.restart();
    std::thread::sleep(std::time::Duration::from_secs(15));
    let answer = |command: &str| {
        let mut leaves = Map::new();
        flatten(String::new(), dimout.json(&command.split(' ').collect::<Vec<_>>()), &mut leaves);
        (command.to_owned(), leaves.into())
    };
    COMMANDS.split(", ").map(answer).collect()
}

fn flatten(place: String, value: Value, leaves: &mut Map<String, Value>) {
    let mut within = |key: String, value| flatten(format!("{place}/{key}"), value, leaves);
    match value {
        Value::Array(items) => items.into_iter().enumerate().for_each(|(at, item)| within(at.to_string(), item)),
        Value::Object(fields) => {
            fields.into_iter().for_each(|(key, field)| within(key.replace('~', "~0").replace('/', "~1"), field))
        }
        Value::Null => {}
        leaf => _ = leaves.insert(place, leaf),
    }
}

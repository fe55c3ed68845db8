//! With two coordinators, an order reaches an agent through either, and what is scheduled starts once.

use std::process::Command;

use dimout_tests::{Agent, Coordinator, Process, eventually, free_port};
use jiff::SignedDuration;

use super::{ALLOW, Rehearsing, Scene, ran};
use crate::brownouts::notices::{RECEIVERS, received};

/// Has `dimout` schedule a brownout and a rehearsal, and lets both take place.
fn schedule_and_run(scene: &Scene, dimout: &Coordinator, receivers: &Process) {
    let (clock, heard) = (&scene.estate.clock, received(receivers, "/hook").len());
    let heard = || received(receivers, "/hook").split_off(heard);
    let tomorrow = || (clock.now() + SignedDuration::from_hours(24)).to_string();
    scene.host.write("/srv/ran", "");

    let actions = ["--begin", "a-old", "--undo", "a-new"];
    let window = dimout
        .json(&[&["brownout", "schedule", "revenue.csv", "--for", "1h", "--at", &tomorrow()], &actions[..]].concat());
    let window_is = |state: &str| {
        eventually(state, || dimout.json(&["brownout", "show", window["id"].as_str().unwrap()])["state"] == state)
    };
    let all_is_delivered = |count| {
        eventually("the notice is delivered", || {
            let notices = dimout.json(&["brownout", "show", window["id"].as_str().unwrap()])["notices"].take();
            notices.as_array().unwrap().iter().filter(|notice| notice["state"] == "delivered").count() == count
        })
    };
    all_is_delivered(1);
    clock.set(window["starts"].as_str().unwrap());
    clock.advance("1s");
    window_is("running");
    all_is_delivered(2);
    clock.advance("1h");
    window_is("done");
    all_is_delivered(3);
    let occasions: Vec<_> = heard().iter().map(|notice| notice["body"]["occasion"].clone()).collect();
    assert_eq!(occasions, ["scheduled", "started", "ended"]);
    assert_eq!(ran(&scene.host), ["a-old", "a-new"]);

    let file = dimout.file(&Scene::two_steps());
    let run = dimout.json(&["rehearsal", "schedule", &file, "--announced", "on the wiki", "--at", &tomorrow()]);
    clock.set(run["starts"].as_str().unwrap());
    clock.advance("1s");
    dimout.state(run["id"].as_str().unwrap(), "passed");
    assert_eq!(ran(&scene.host)[2..], ["b-new", "a-new", "a-old", "b-old"]);
}

#[test]
fn brownouts_rehearsals_comparisons_and_notices_each_start_once_whichever_leads() {
    let (mut scene, store) = Scene::on_postgres();
    let second = scene.estate.coordinator_with(&["--database", &store.url("postgres")]);
    let [smtp, http] = [free_port(), free_port()].map(|port| port.to_string());
    let mut receivers =
        Process::start("the receivers", Command::new("/usr/bin/python3").args(["-c", RECEIVERS, &smtp, &http]));
    receivers.until_ready(|process| received(process, "ready").pop());
    let hooks = second.data().join("webhooks");
    std::fs::write(&hooks, format!("json http://127.0.0.1:{http}/hook\n")).unwrap();
    second.run(&["settings", &format!("webhooks_file={}", hooks.display())]).ok();
    eventually("the file is known", || second.run(&["set", "revenue.csv", "critical=no"]).succeeded());

    // The first leads and holds the agent. It is then made to hold the agent while the second leads.
    schedule_and_run(&scene, &second, &receivers);
    eventually("no notice waits", || store.sql("SELECT id FROM notices WHERE state = 'waiting'").is_empty());
    scene.dimout.process.kill();
    eventually("the second leads", || second.process.log().contains("now runs what is scheduled"));
    scene.dimout.restart();
    scene.host.write(
        Agent::CONFIG,
        format!("shares = ['/srv/out']\n{}", ALLOW.replace("compare = [", "compare = ['action:*', ")),
    );
    let logged = scene.agent.process.log().len();
    scene.agent.restart();
    let reporting = format!("reporting to {}", scene.dimout.address);
    eventually("the first holds the agent", || scene.agent.process.log()[logged..].contains(&reporting));
    schedule_and_run(&scene, &second, &receivers);

    scene.estate.clock.set("2036-03-01T03:00:00Z");
    for side in ["old", "new"] {
        let script = format!("#!/bin/sh\necho {side} >> /srv/compared\nprintf 'id,amount\\n1,2\\n'\n");
        scene.host.write(&format!("/etc/dimout/actions/rows-{side}"), script);
        second.run(&["run", "--job", side, "true"]).ok();
    }
    let terms = ["--key", "id", "--host", "etl01", "--old", "action:rows-old", "--new", "action:rows-new"];
    second.run(&[&["shadow", "start", "old", "--replacement", "new"], &terms[..]].concat()).ok();
    eventually("they are compared", || second.json(&["shadow", "show", "old"])["periods"][0]["outcome"] == "equal");
    assert_eq!(scene.host.read("/srv/compared").lines().count(), 2);
}

#[test]
fn a_leader_that_stalls_with_none_to_take_over_interrupts_no_rehearsal() {
    let (mut scene, _store) = Scene::on_postgres();
    scene.host.write("/srv/gate-a-old", "");
    let id = scene.dimout.begin(&Scene::two_steps());
    eventually("it is at the gate", || ran(&scene.host).contains(&"a-old".into()));
    // For longer than it leads without a beat.
    scene.dimout.process.freeze();
    std::thread::sleep(std::time::Duration::from_secs(5));
    scene.dimout.process.thaw();
    eventually("it leads again", || scene.dimout.process.log().matches("now runs what is scheduled").count() > 1);
    scene.host.sh("rm /srv/gate-a-old").ok();
    scene.dimout.state(&id, "passed");
}

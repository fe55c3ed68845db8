//! Rehearsals at set times, among blackouts, approvals and brownouts; and the daily check.

use dimout_tests::until;
use serde_json::Value;

use super::{JOB, Rehearsing, Scene, ran};

fn message(error: Value) -> String {
    error["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_recurring_rehearsal_keeps_its_zone_and_avoids_blackouts_and_brownouts() {
    let (scene, _store) = Scene::on_postgres();
    let dimout = &scene.dimout;
    scene.estate.clock.set("2030-03-18T12:00:00Z");
    dimout.run(&["set", "revenue.csv", "critical=no"]).ok();
    dimout.run(&["settings", "blackouts=2030-03-26"]).ok();
    let file = dimout.file(&Scene::two_steps());
    let schedule = ["rehearsal", "schedule", &file, "--announced", "on the wiki"];
    let brownout = ["brownout", "schedule", "revenue.csv", "--for", "1h", "--announced", "on the wiki", "--at"];
    assert!(
        message(dimout.refusal(&["rehearsal", "schedule", &file, "--at", "2030-03-20 10:00"]))
            .contains("nobody would hear")
    );
    assert!(message(dimout.refusal(&[&schedule[..], &["--at", "2030-03-26 10:00"]].concat())).contains("blackout"));
    dimout.run(&[&brownout[..], &["2030-04-02 07:30"]].concat()).ok();
    assert!(
        message(dimout.refusal(&[&schedule[..], &["--at", "2030-04-02 08:00"]].concat())).contains("overlaps brownout")
    );

    let first = dimout.json(&[&schedule[..], &["--every", "0 10 * * Tue", "--tz", "Europe/Paris"]].concat());
    assert_eq!(first["starts"], "2030-03-19T09:00:00Z");
    assert!(message(dimout.refusal(&[&brownout[..], &["2030-03-19 08:30"]].concat())).contains("overlaps rehearsal"));
    assert!(
        message(dimout.refusal(&[&schedule[..], &["--at", "2030-03-19 09:10"]].concat()))
            .contains("overlaps rehearsal")
    );
    assert_eq!(ran(&scene.host), [""; 0]);
    scene.estate.clock.set("2030-03-19T09:00:01Z");
    dimout.state(first["id"].as_str().unwrap(), "passed");

    // Past the blackout and the brownout, and in summer time.
    let latest = || dimout.json(&["rehearsal", "list", JOB])["rehearsals"][0].take();
    let second = latest();
    assert!(second["starts"] == "2030-04-09T08:00:00Z" && second["state"] == "scheduled", "{second:#}");
    scene.estate.clock.set("2030-04-09T09:00:00Z");
    dimout.state(second["id"].as_str().unwrap(), "missed");
    assert_eq!(ran(&scene.host).len(), 4);
    dimout.run(&["rehearsal", "abort", latest()["id"].as_str().unwrap()]).ok();
    assert!(latest()["state"] == "cancelled" && latest()["starts"] == "2030-04-16T08:00:00Z");
}

#[test]
fn an_approval_is_of_one_runbook_and_each_day_brings_a_check() {
    let scene = Scene::new();
    let dimout = &scene.dimout;
    scene.estate.clock.set("2030-03-18T12:00:00Z");
    dimout.run(&["settings", "approval=change"]).ok();
    scene.assert_refused(&Scene::two_steps(), "needs a change board's approval");
    let file = dimout.file(&Scene::two_steps());
    let run = dimout.json(&["rehearsal", "schedule", &file, "--announced", "on the wiki", "--at", "2030-03-18 14:00"]);
    let id = run["id"].as_str().unwrap();
    assert_eq!(run["state"], "awaiting-approval");
    assert_eq!(dimout.json(&["rehearsal", "approve", id, "--change", "CHG-1"])["state"], "scheduled");
    dimout.run(&["rehearsal", "save", &dimout.file(&Scene::two_steps().replace("1h", "2h"))]).ok();
    scene.estate.clock.set("2030-03-18T14:00:01Z");
    assert!(dimout.state(id, "missed")["cause"].as_str().unwrap().contains("lacked a change board's approval"));

    scene.host.sh("rm /etc/dimout/actions/b-new").ok();
    let findings = || dimout.json(&["rehearsal", "runbooks"])["runbooks"][0]["findings"].to_string();
    assert!(!findings().contains("b-new"));
    scene.estate.clock.advance("1d");
    until("the check has found it", || Some(findings()).filter(|found| found.contains("b-new")).ok_or_else(findings));
    assert_eq!(ran(&scene.host), [""; 0]);
}

//! `dimout demo`: what each stage comes to, that it keeps to its folder, and that it leaves nothing behind.

use std::collections::BTreeSet;
use std::path::PathBuf;

use dimout_tests::{Demo, Estate};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

const JOB: &str = "daily_margin.sh";
const NOTHING: [PathBuf; 0] = [];

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap_or_default()).collect()
}

#[test]
fn without_root_it_walks_the_whole_loop_and_cleans_up() {
    let estate = Estate::new();
    let host = estate.host("laptop");
    let before = host.snapshot("/home");
    let mut demo = Demo::start(&host, "etl", "--exit --json > /tmp/walked.json");
    assert!(demo.process.log().starts_with("This is a demo."));
    assert!(demo.traces().len() >= 5, "its folder, itself and three agents");

    let listing = demo.json(&["inventory"]);
    let kinds = each(&listing["jobs"], "kind");
    assert_eq!((kinds.len(), &listing["problems"]), (12, &json!([])));
    assert_eq!(BTreeSet::from_iter(kinds), ["cron", "gui", "procedure", "spreadsheet"].into());
    assert_eq!(demo.json(&["show", JOB])["job"]["undocumented"], json!(["finance.rebates"]));
    assert!(!demo.json(&["consumers"]).to_string().contains("treasury"));

    demo.next_stage();
    let id = demo.json(&["brownout", "list"])["brownouts"][0]["id"].take();
    let window = demo.json(&["brownout", "show", id.as_str().unwrap()]);
    assert_eq!((&window["state"], each(&window["refused"], "user")), (&json!("aborted"), vec!["treasury"]));
    assert_eq!(host.read(&demo.path("etl01/etc/samba/finance.conf")), "available = yes\n");

    demo.next_stage();
    let ledger = demo.json(&["ledger", JOB]);
    assert_eq!(BTreeSet::from_iter(each(&ledger["entries"], "kind")), ["boundary", "new-bug", "rounding"].into());
    assert_eq!(BTreeSet::from_iter(each(&ledger["entries"], "state")), ["accepted", "gone"].into());

    demo.next_stage();
    assert_eq!(each(&demo.json(&["rehearsal", "list"])["rehearsals"], "state"), ["passed", "failed"]);

    demo.next_stage();
    let life = demo.json(&["cutover", JOB])["jobs"][0].take();
    assert_eq!((&life["stage"], &life["cutover"]["overridden"]), (&json!("cut-over"), &json!(null)));

    demo.next_stage();
    let checklist = demo.json(&["decommission", "show", JOB]);
    let reopened = checklist["items"].as_array().unwrap().iter().filter(|item| item["reopened"] == true).cloned();
    let reopened: Value = reopened.collect();
    assert_eq!(each(&reopened, "what"), ["entry", "script"]);
    let share = demo.json(&["decommission", "item", "share:/srv/finance"]);
    assert_eq!((&share["item"]["state"], &share["item"]["shared"]), (&json!("gone"), &json!(false)));
    assert_eq!(checklist["stage"], "decommissioning");

    demo.press_enter();
    assert_eq!((demo.process.wait(), demo.traces()), (Some(0), NOTHING.into()));
    let walked: Value = serde_json::from_str(&host.read("/tmp/walked.json")).unwrap();
    let stages = ["Discovery", "Brownout", "Differences", "Rehearsal", "Cutover", "Decommission", "Your turn"];
    assert_eq!(each(&walked["stages"], "name"), stages);
    before.assert_same(&host.snapshot("/home"));
}

#[test]
fn even_as_root_it_sees_nothing_of_the_machine_and_a_closed_terminal_cleans_up() {
    let estate = Estate::new();
    let host = estate.host("laptop");
    host.write("/etc/cron.d/private", "0 0 * * * root /opt/private.sh\n");
    for folder in ["/srv/finance", "/srv/out", "/srv/pentaho"] {
        host.write(&format!("{folder}/private.sql"), "CREATE PROCEDURE private() AS $$ SELECT 1 $$");
    }
    let mut demo = Demo::start(&host, "root", "");
    host.sh(&format!("cat '{}' /srv/out/private.sql", demo.path("etl01/srv/out/shipments.csv"))).ok();
    demo.next_stage();
    let seen = ["inventory", "consumers", "hosts", "doctor"].map(|command| demo.json(&[command]).to_string()).concat();
    for real in ["private", "laptop", host.address(), "scratch space", "\"cat\"", "\"processes\"", "\"network\""] {
        assert!(!seen.contains(real), "{real} is in {seen}");
    }

    // In the middle of a stage.
    demo.press_enter();
    demo.process.until_ready(|process| process.log().contains("shadow start").then_some(()));
    demo.process.signal(Signal::SIGHUP);
    assert_eq!((demo.process.wait(), demo.traces()), (Some(0), NOTHING.into()));
}

#[test]
fn a_stage_that_fails_says_why_and_cleans_up() {
    let estate = Estate::new();
    let host = estate.host("laptop");
    let mut demo = Demo::start(&host, "etl", "");
    host.sh(&format!("rm '{}'", demo.path("etl01/etc/dimout/actions/close-finance-share"))).ok();
    demo.press_enter();
    assert_eq!((demo.process.wait(), demo.traces()), (Some(2), NOTHING.into()));
    assert!(demo.process.log().contains("there is no action"));
}

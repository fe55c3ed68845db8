//! An audit pack, from a real coordinator to an auditor who has none.

use std::fs;

use dimout_tests::{Browser, Estate, dimout, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

const ODD: &str = "</script><script>document.title = 'ran'</script>";

#[test]
fn an_auditor_reads_and_verifies_a_pack_with_no_coordinator() {
    let (estate, folder) = (Estate::new(), TempDir::new().unwrap());
    let (mut coordinator, host) = (estate.coordinator(), estate.host("etl01"));
    host.write("/etc/cron.d/revenue", "30 2 * * * etl /opt/etl/revenue.sh\n");
    host.write("/opt/etl/revenue.sh", "#!/bin/sh\ndate > /srv/out/revenue.csv\n");
    host.write("/srv/out/revenue.csv", "id\n");
    let _agent = host.agent(&coordinator, "shares = [\"/srv/out\"]\n[allow]\nbrownout = [\"/srv/out/**\"]");
    coordinator.wait_for_coverage(&["/srv/out/revenue.csv"]);
    coordinator.run(&["set", "revenue.csv", "critical=no"]).ok();
    let window = coordinator.json(&["brownout", "start", "revenue.csv", "--for", "1h", "--announced", "by mail"]);
    coordinator.run(&["brownout", "abort", window["id"].as_str().unwrap()]).ok();
    coordinator.compare_a_fortnight("revenue.sh", "new-revenue");
    coordinator
        .run(&["cutover", "revenue.sh", "--decommission-by", "2037-01-31", "--owner", "finance", "--override", ODD])
        .ok();

    eventually("the agent has looked", || {
        coordinator.run(&["decommission", "show", "revenue.sh"]).stdout.contains("present")
    });

    let (file, signer) = (folder.path().join("pack.html"), coordinator.run(&["audit", "fingerprint"]).ok());
    let path = file.to_str().unwrap();
    coordinator.restart();
    let made = coordinator.json(&["audit", "export", path]);
    assert_eq!(made["fingerprint"], signer);
    assert!(coordinator.run(&["audit", "export", path]).failed().contains("there already"));
    coordinator.process.kill();

    let text = fs::read_to_string(&file).unwrap();
    let lines = text.lines().filter(|line| line.starts_with("{\"hash\""));
    let records: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(made["records"], records.len());
    for kind in ["decision", "brownout", "comparison", "cutover", "item", "check"] {
        let is_one = |record: &Value| record["kind"] == kind && record["who"].is_string() && record["at"].is_string();
        assert!(records.iter().any(is_one), "no {kind} with who and when");
    }

    let browser = Browser::start();
    browser.open(&format!("file://{path}"));
    browser.assert_shows(&[&signer, "overridden 1", ODD, "/srv/out/revenue.csv on etl01"]);
    assert_eq!((browser.script("return document.title"), browser.errors()), (json!("Audit pack · dimout"), json!([])));

    let verify = |text: &str, signer: &str| {
        fs::write(&file, text).unwrap();
        let output = dimout(&["audit", "verify", path, "--fingerprint", signer, "--json"]);
        (output.code, output.json())
    };
    assert_eq!(verify(&text, &signer.to_uppercase()).0, Some(0));
    assert_eq!((verify(&text, &"0".repeat(64)).0, verify(&text, "abc").0), (Some(1), Some(2)));
    let first = records.iter().find(|record| record.to_string().contains("2037-01-31")).unwrap();
    let (code, verdict) = verify(&text.replace("2037-01-31", "2039-01-31"), &signer);
    assert_eq!((code, &verdict["failed_record"]), (Some(1), &first["n"]));
    let (code, verdict) = verify(&text.replace(">overridden<", ">ready<"), &signer);
    assert_eq!((code, &verdict["problem"]), (Some(1), &json!("the records are sound, but the page was changed")));
    assert!(verify(&text.replace('\n', "\r\n"), &signer).1["problem"].to_string().contains("saving it from an editor"));
}

#[test]
fn a_trail_that_was_changed_in_the_store_is_not_signed() {
    let (coordinator, folder) = (dimout_tests::Coordinator::start(&[]), TempDir::new().unwrap());
    coordinator.run(&["settings", "zone=Europe/Paris"]).ok();
    coordinator.sql("UPDATE trail SET who = 'other' WHERE number = 2");
    let refusal = coordinator.refusal(&["audit", "export", folder.path().join("pack.html").to_str().unwrap()]);
    assert!(refusal["message"].to_string().contains("at decision 2"), "{refusal}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

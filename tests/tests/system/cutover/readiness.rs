//! Each item follows its evidence, and nothing but an override gets past an open one.

use std::fs;

use dimout_tests::{Coordinator, Postgres, eventually};
use serde_json::json;

use super::{TERMS, evidence, item, open};

fn with_jobs(jobs: &[&str]) -> Coordinator {
    add_jobs(Coordinator::start(&[]), jobs)
}

fn add_jobs(coordinator: Coordinator, jobs: &[&str]) -> Coordinator {
    coordinator.clock.set("2030-03-05T03:00:00Z");
    jobs.iter().for_each(|job| _ = coordinator.run(&["run", "--job", job, "--", "true"]).ok());
    coordinator
}

#[test]
fn each_item_follows_its_evidence() {
    let dimout = with_jobs(&["revenue"]);
    let nothing = dimout.run(&["readiness", "revenue", "--json"]);
    assert_eq!((nothing.code, &nothing.json()["score"], &nothing.json()["of"]), (Some(1), &json!(0), &json!(17)));
    dimout.meet_all_but_the_rollback("revenue", "new-revenue");
    let open =
        || open(&dimout, "revenue").into_iter().filter(|it| it != "restart" && it != "rehearsed").collect::<Vec<_>>();
    assert_eq!((open(), &dimout.json(&["readiness", "revenue"])["score"]), (vec![], &json!(11)));
    assert!(evidence(&dimout, "revenue", "green").contains("its runs are not seen"));
    assert!(item(&dimout, "revenue", "green")["link"].as_str().unwrap().contains("/shadows/"));

    let outputs = dimout.data().with_file_name("outputs");
    fs::write(outputs.join("new_2030-03-05.csv"), "id,amount\n1,10.01\n").unwrap();
    dimout.run(&["reconcile", "--record", "revenue"]).failed();
    assert_eq!(open(), ["differences"]);
    dimout.run(&["ledger", "explain", "revenue", "1", "--kind", "new-bug", "--reason", "rounds up"]).ok();
    assert_eq!(open(), ["differences"]);
    dimout.run(&["ledger", "explain", "revenue", "1", "--kind", "rounding", "--reason", "half to even"]).ok();
    assert_eq!(open(), [""; 0]);

    dimout.run(&["set", "revenue", "deadline=06:00"]).ok();
    assert_eq!(open(), ["deadline"]);
    dimout.run(&["run", "--job", "new-revenue", "--", "true"]).ok();
    assert_eq!(open(), [""; 0]);
    dimout.clock.set("2030-03-05T06:30:00Z");
    dimout.run(&["run", "--job", "new-revenue", "--", "true"]).ok();
    assert_eq!(open(), ["deadline"]);
    dimout.run(&["set", "revenue", "deadline=2030-12-31"]).ok();
    dimout.clock.advance("1h");
    dimout.run(&["run", "--job", "new-revenue", "--", "false"]).failed();
    assert_eq!(open(), ["green"]);
    assert_eq!(evidence(&dimout, "revenue", "green"), "a run failed on 2030-03-05");

    dimout.clock.set("2030-03-07T12:01:00Z");
    assert_eq!(open(), ["differences", "green"]);
    assert_eq!(evidence(&dimout, "revenue", "green"), "not green: 2030-03-06 (missed)");
}

#[test]
fn a_cutover_needs_its_date_its_owner_and_readiness_or_a_reason_that_stays_on_show() {
    let dimout = with_jobs(&["revenue"]);
    let refusal = |more: &[&str]| dimout.refusal(&[&["cutover", "revenue"], more].concat())["message"].to_string();
    assert!(refusal(&[]).contains("needs a decommission date and an owner"));
    assert!(refusal(&TERMS[..2]).contains("--owner"));
    assert!(refusal(&TERMS).contains("is not ready (0 of 17)"));
    let with = |date, owner, reason| refusal(&["--decommission-by", date, "--owner", owner, "--override", reason]);
    assert!(with("2030-06-30", "nobody", "why").contains("an owner who answers"));
    assert!(with("2030-03-04", "finance", "why").contains("is before the cutover"));
    assert!(with("01/06/2030", "finance", "why").contains("--decommission-by"));
    assert!(with("2030-06-30", "finance", " ").contains("need a reason"));
    for stage in ["ready", "cut-over", "standby", "decommissioning"] {
        dimout.refusal(&["stage", "revenue", stage, "--attested", "--reason", "trust me"]);
    }
    assert_eq!(dimout.json(&["stage", "revenue"])["jobs"][0]["stage"], "discovered");

    let overriding = [&TERMS[..], &["--override", "the licence ends"]].concat();
    let made = dimout.json(&[&["cutover", "revenue"], &overriding[..]].concat());
    assert_eq!(made["jobs"][0]["cutover"]["open"].as_array().unwrap().len(), 8);
    assert!(refusal(&overriding).contains("cut over already"));
    for command in ["stage", "readiness", "cutover", "history"] {
        let shown = dimout.run(&[command, "revenue"]).stdout;
        assert!(shown.contains("the licence ends") && shown.contains("2030-06-30"), "{command}: {shown}");
    }
    dimout.refusal(&["stage", "revenue", "ready", "--reason", "back a step"]);
    dimout.run(&["stage", "revenue", "discovered", "--reason", "too soon"]).ok();
    assert!(refusal(&[]).contains("is not cut over"));
}

#[test]
fn a_wave_is_as_ready_as_all_of_its_jobs_and_is_cut_over_whole() {
    let dimout = with_jobs(&["revenue", "stock", "archive"]);
    dimout.run(&["waves", "add", "finance", "revenue", "stock", "archive"]).ok();
    dimout.run(&["disposition", "archive", "leave", "--reason", "it works"]).ok();
    dimout.run(&["set", "revenue", "owner=finance"]).ok();
    dimout.run(&["tell", "finance", "--on", "8 March 2030", "--announced", "at the weekly meeting"]).ok();
    let wave = dimout.json(&["readiness", "finance"]);
    assert_eq!([&wave["score"], &wave["jobs"][0]["score"], &wave["jobs"][1]["score"]], [2, 3, 2]);
    assert_eq!(evidence(&dimout, "finance", "owner"), "open for stock");
    assert!(dimout.refusal(&["readiness", "archive"])["message"].to_string().contains("has no cutover"));

    let cut_over = [&["cutover", "finance"], &TERMS[..]].concat();
    assert_eq!(dimout.refusal(&cut_over)["message"].as_str().unwrap().lines().count(), 2);
    dimout.run(&[&cut_over[..], &["--override", "the server is failing"]].concat()).ok();
    let lives = dimout.json(&["stage", "finance"]);
    assert_eq!([0, 1, 2].map(|index| &lives["jobs"][index]["stage"]), ["discovered", "cut-over", "cut-over"]);
}

const RUNBOOK: &str = r#"
job = "revenue"
claimed = "1h"

[[step]]
name = "Finance refreshes its workbook"
manual = true
"#;

#[test]
fn all_but_the_rehearsal_is_14_of_17_and_a_pass_makes_it_ready() {
    let postgres = Postgres::builder().start();
    let dimout = add_jobs(Coordinator::start(&["--database", &postgres.url("postgres")]), &["revenue"]);
    dimout.meet_all_but_the_rollback("revenue", "new-revenue");
    let runbook = dimout.data().join("runbook.toml");
    fs::write(&runbook, RUNBOOK).unwrap();
    dimout.run(&["rehearsal", "save", runbook.to_str().unwrap()]).ok();
    let verdict = || {
        let output = dimout.run(&["readiness", "revenue", "--json"]);
        let fields = ["score", "of", "ready", "blocked_by"].map(|field| output.json()[field].take());
        json!([output.code, fields])
    };
    assert_eq!(verdict(), json!([1, [14, 17, false, ["a rollback has been rehearsed"]]]));
    assert!(evidence(&dimout, "revenue", "restart").starts_with("claimed, not measured"));
    let cut_over = [&["cutover", "revenue"], &TERMS[..]].concat();
    assert!(dimout.refusal(&cut_over)["message"].to_string().contains("a rollback has been rehearsed"));

    let run = dimout.json(&["rehearsal", "run", runbook.to_str().unwrap(), "--no-wait", "--announced", "in chat"]);
    let id = run["id"].as_str().unwrap();
    eventually("it has passed", || {
        _ = dimout.run(&["rehearsal", "tick", id]);
        dimout.json(&["rehearsal", "show", id])["passed"] == true
    });
    assert_eq!(verdict(), json!([0, [17, 17, true, []]]));
    assert!(evidence(&dimout, "revenue", "restart").starts_with("measured"));
    let comes_to = |stage: &str| eventually(stage, || dimout.json(&["stage", "revenue"])["jobs"][0]["stage"] == stage);
    comes_to("ready");
    dimout.run(&["set", "revenue", "owner=unknown"]).ok();
    comes_to("shadowing");
    dimout.run(&["set", "revenue", "owner=none"]).ok();
    assert_eq!(dimout.json(&cut_over)["jobs"][0]["cutover"]["overridden"], json!(null));

    let pack = dimout.data().join("pack.html");
    dimout.run(&["audit", "export", pack.to_str().unwrap()]).ok();
    let is_the_pass = |line: &str| line.contains(r#""kind":"rehearsal""#) && line.contains(r#""outcome":"passed""#);
    assert!(fs::read_to_string(pack).unwrap().lines().any(is_the_pass));
}

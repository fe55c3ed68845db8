//! Real readers are told by mail, and are then seen to move or to stay.

use std::process::Command;

use dimout_tests::{Browser, Estate, Process, eventually, eventually_lines, free_port};

use super::{evidence, item};
use crate::brownouts::notices::{RECEIVERS, received};

const JOB: &str = "revenue.sh";

#[test]
fn consumers_are_told_and_then_seen_to_move() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("etl01"));
    for (name, file) in [("revenue", "old"), ("replacement", "new")] {
        host.write(&format!("/etc/cron.d/{name}"), format!("30 2 * * * etl /opt/etl/{name}.sh\n"));
        host.write(&format!("/opt/etl/{name}.sh"), format!("#!/bin/sh\ndate > /srv/out/{file}.csv\n"));
        host.write(&format!("/srv/out/{file}.csv"), "id\n");
    }
    host.add_user("intern");
    let _agent = host.agent(&dimout, r#"shares = ["/srv/out"]"#);
    dimout.wait_for_coverage(&["/srv/out/old.csv", "/srv/out/new.csv"]);
    dimout.run(&["disposition", JOB, "rebuild", "--into", "replacement.sh", "--reason", "no tests"]).ok();
    let reads_old = |user: &str| {
        host.sh_as(user, "cat /srv/out/old.csv").ok();
        eventually("the read is in", || {
            dimout.inventory().dataset("/srv/out/old.csv")["consumers"].to_string().contains(user)
        });
    };
    ["bi", "finance"].into_iter().for_each(reads_old);

    let on = (dimout.today() + jiff::Span::new().days(3)).to_string();
    assert_eq!(dimout.refusal(&["tell", JOB, "--on", &on])["message"], "the notice would reach nobody");
    let [smtp, http] = [free_port(), free_port()].map(|port| port.to_string());
    let mut mail =
        Process::start("the receivers", Command::new("/usr/bin/python3").args(["-c", RECEIVERS, &smtp, &http]));
    mail.until_ready(|process| received(process, "ready").pop());
    let tell_with = |finance: &str| {
        let contacts = format!("contacts=bi=bi@example.com, finance={finance}@example.com");
        dimout.run(&["settings", &format!("smtp=smtp://127.0.0.1:{smtp}"), &contacts]).ok();
        dimout.run(&["tell", JOB, "--on", &on]).ok();
    };
    let told = || evidence(&dimout, JOB, "told");
    tell_with("gone");
    eventually("only the bounce is left", || told() == format!("word of {on} has not reached finance@etl01"));
    let text = received(&mail, "bi@example.com")[0]["parts"]["text/plain"].to_string();
    assert!(
        [&on, "Stop reading: /srv/out/old.csv", "Read instead: /srv/out/new.csv"].iter().all(|it| text.contains(it))
    );
    tell_with("close");
    eventually("both have it", || item(&dimout, JOB, "told")["met"] == true);
    reads_old("intern");
    assert_eq!(told(), format!("word of {on} has not reached intern@etl01"));

    let browser = Browser::start();
    browser.open(&dimout.url);
    let id = dimout.json(&["readiness", JOB])["id"].take();
    browser.open(&format!("http://{}/cutovers/{}", dimout.web_address(), id.as_str().unwrap()));
    browser.assert_shows(&["0 of 17", "blocked", "has not reached intern@etl01", "delivered close@example.com"]);
    let set_date = |name: &str| browser.script(&format!("document.querySelector('[name={name}]').value = '{on}'"));
    set_date("on");
    browser.fill("announced", "in <b>person</b>");
    browser.follow("Tell");
    browser.assert_shows(&["2 of 17", "in <b>person</b>"]);
    set_date("decommission_by");
    browser.fill("owner", "data platform");
    browser.fill("reason", "the licence ends");
    browser.follow("Override and cut over");
    browser.assert_shows(&["overridden the licence ends", "data platform", "bi@etl01 not-seen"]);
    assert_eq!(browser.errors(), serde_json::json!([]));

    host.sh_as("bi", "cat /srv/out/new.csv").ok();
    host.sh_as("finance", "cat /srv/out/old.csv /srv/out/new.csv").ok();
    eventually_lines("finance@etl01 still-reading\nintern@etl01 not-seen\nbi@etl01 moved", || {
        let moves = dimout.json(&["cutover", JOB]);
        let consumers = moves["jobs"][0]["consumers"].as_array().unwrap().iter();
        consumers.map(|it| format!("{} {}", it["who"], it["state"]).replace('"', "")).collect()
    });
    assert_eq!(dimout.run(&["cutover", JOB]).code, Some(1));

    dimout.run(&["stage", JOB, "planned", "--reason", "rolled back"]).ok();
    assert_eq!(told(), "nobody has been told");
}

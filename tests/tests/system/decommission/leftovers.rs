//! Leftovers, webhooks, and the pages in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use dimout_tests::{Browser, Estate, eventually};

use super::*;

/// A webhook's receiver: its URL, and the bodies that it has been sent.
fn receiver() -> (String, Arc<Mutex<String>>) {
    let (listener, bodies) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default());
    let (url, heard) = (format!("http://{}/hook", listener.local_addr().unwrap()), bodies.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            _ = reader.take(length.unwrap_or(0)).read_to_string(&mut heard.lock().unwrap());
            _ = stream.write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n");
        }
    });
    (url, bodies)
}

#[test]
fn a_leftover_is_tracked_and_an_item_attested_in_a_browser() {
    let estate = Estate::new();
    let (dimout, host) = (estate.coordinator(), estate.host("etl01"));
    let ((url, bodies), hooks) = (receiver(), dimout.data().join("webhooks"));
    std::fs::write(&hooks, format!("json {url}\n")).unwrap();
    dimout.run(&["settings", &format!("webhooks_file={}", hooks.display())]).ok();
    host.write_as("etl", "/opt/etl/a.sh", "#!/bin/sh\naws s3 cp /srv/in/a s3://lake/old/a\n");
    host.write("/etc/cron.d/a", "30 2 * * * etl /opt/etl/a.sh\n");
    host.authorize("partner", &host, "bi");
    host.sh("sed -i '/^partner:/d; /^finance:/d; /^backup:/d' /etc/passwd").ok();
    let _agent = host.agent(&dimout, "");
    retire(&dimout, "a.sh");
    eventually_lines("system-account bi\nauthorized-key partner", || {
        let line = |it: &Value| ["what", "name"].map(|field| it[field].as_str().unwrap()).join(" ");
        dimout.json(&["decommission", "leftovers"])["leftovers"].as_array().unwrap().iter().map(line).collect()
    });
    remove(&dimout, &host, "/opt/etl/a.sh", "present");
    eventually("the webhook hears of it", || bodies.lock().unwrap().contains("script /opt/etl/a.sh on etl01 is gone"));

    let browser = Browser::start();
    browser.open(&dimout.url);
    browser.follow("Decommission");
    browser.assert_shows(&["Items left", "By owner", "finance"]);
    assert!(browser.script("return document.querySelectorAll('svg.burn rect').length").as_u64() > Some(1));
    browser.follow("a.sh");
    browser.assert_shows(&["4 of 5 items open", "userdel -- etl", "wait until the standby is over"]);
    browser.follow("s3://lake/old/a");
    browser.fill("text", "<b>ticket 7</b>");
    browser.follow("Attest");
    browser.assert_shows(&["attested", "<b>ticket 7</b>"]);

    browser.follow("Decommission");
    browser.follow("Leftovers");
    browser.click("(//summary[. = 'Track'])[1]");
    browser.fill("owner", "security");
    browser.script("document.querySelector('input[name=due]').value = '2036-01-31'");
    browser.follow("Track it");
    browser.assert_shows(&["authorized-key", "security"]);
    remove(&dimout, &host, "authorized-key:partner", "present");

    browser.follow("Hosts");
    browser.follow("etl01");
    browser.follow("Retire it");
    browser.follow("Make the last check");
    browser.assert_shows(&["retiring", "dimout-agent"]);
    assert_eq!(browser.errors(), serde_json::json!([]));
}

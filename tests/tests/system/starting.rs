//! Starting a coordinator and joining it, and what is said when that cannot be done.

use std::net::TcpListener;

use dimout_tests::{Coordinator, Estate, Host, Output, dimout, eventually, run};
use serde_json::Value;

#[track_caller]
fn assert_refused(output: &Output, words: &[&str]) {
    assert_eq!(output.code, Some(2), "{output}");
    let error = &output.json()["error"];
    let message = error["message"].as_str().unwrap();
    words.iter().for_each(|word| assert!(message.contains(word), "no \"{word}\" in {error}"));
    assert!(error["hint"].is_string(), "no hint in {error}");
}

fn join(host: &Host, token: &str, name: &str) -> Output {
    let state = format!("/var/lib/{name}");
    run(host.product("root", "dimout-agent").args(["join", token, "--json", "--name", name, "--state", &state]))
}

fn states(coordinator: &Coordinator) -> Vec<String> {
    let hosts = coordinator.json(&["hosts", "list"]);
    let state = |host: &Value| format!("{} {}", host["name"].as_str().unwrap(), host["state"].as_str().unwrap());
    hosts["hosts"].as_array().unwrap().iter().map(state).collect()
}

#[test]
fn a_wrong_used_or_expired_token_says_which() {
    let estate = Estate::new();
    let (coordinator, host) = (estate.coordinator(), estate.host("etl01"));

    let token = coordinator.invite();
    assert_refused(&join(&host, "hello", "first"), &["token"]);
    assert_refused(&join(&host, &token[..token.len() / 2], "first"), &["token"]);
    join(&host, &token, "first").ok();
    assert_refused(&join(&host, &token, "second"), &["already been used"]);

    let late = coordinator.invite();
    estate.clock.advance("2h");
    assert_refused(&join(&host, &late, "second"), &["expired"]);

    let for_two = coordinator.json(&["hosts", "invite", "--count", "2"]);
    let for_two = for_two["token"].as_str().unwrap();
    assert_refused(&join(&host, for_two, "../second"), &["name"]);
    join(&host, for_two, "second").ok();
    join(&host, for_two, "third").ok();
    assert_refused(&join(&host, for_two, "fourth"), &["already been used"]);
    assert_eq!(states(&coordinator).len(), 3);
}

#[test]
fn a_token_is_no_good_with_another_coordinator_at_the_same_address() {
    let estate = Estate::new();
    let (mut coordinator, host) = (estate.coordinator(), estate.host("etl01"));
    let token = coordinator.invite();
    coordinator.process.kill();
    assert_refused(&join(&host, &token, "etl01"), &[&coordinator.address]);

    std::fs::remove_dir_all(coordinator.data()).unwrap();
    coordinator.postgres().inspect(|store| _ = store.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public"));
    coordinator.restart();
    assert_refused(&join(&host, &token, "etl01"), &["token"]);
    assert_eq!(states(&coordinator), [""; 0]);
}

#[test]
fn an_agent_outlasts_the_coordinator_and_ends_when_it_is_revoked() {
    let estate = Estate::new();
    let (mut coordinator, host) = (estate.coordinator(), estate.host("etl01"));
    host.write("/srv/out/a.csv", "1\n");
    let mut agent = host.agent(&coordinator, "shares = ['/srv/out']");
    coordinator.wait_for_coverage(&["/srv/out/a.csv"]);
    assert_eq!(states(&coordinator), ["etl01 reporting"]);

    coordinator.process.kill();
    host.sh_as("bi", "cat /srv/out/a.csv").ok();
    coordinator.restart();
    eventually("the read arrives", || {
        coordinator.inventory().dataset("/srv/out/a.csv")["consumers"][0]["user"] == "bi"
    });

    coordinator.json(&["hosts", "revoke", "etl01"]);
    host.sh_as("finance", "cat /srv/out/a.csv").ok();
    assert_eq!(agent.process.wait(), Some(2));
    assert!(agent.process.log().contains("revoked"));
    assert_eq!(states(&coordinator), ["etl01 revoked"]);
    assert_eq!(coordinator.inventory().dataset("/srv/out/a.csv")["consumers"].as_array().unwrap().len(), 1);
}

#[test]
fn a_port_in_use_is_named() {
    let (taken, data) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let (taken, data) = (taken.local_addr().unwrap().to_string(), data.path().to_str().unwrap());
    for (listen, web) in [(&*taken, "127.0.0.1:0"), ("127.0.0.1:0", &*taken)] {
        let output = dimout(&["serve", "--json", "--data", data, "--listen", listen, "--web", web]);
        assert_refused(&output, &[&taken, "in use"]);
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_named_and_costs_no_token() {
    let estate = Estate::new();
    let (coordinator, host) = (estate.coordinator(), estate.host("etl01"));
    host.sh("mkdir /mnt/frozen; mount -t tmpfs -o ro tmpfs /mnt/frozen; touch /mnt/file").ok();
    let token = coordinator.invite();
    for (user, folder) in [("bi", "/srv/out"), ("bi", "/srv/new"), ("root", "/mnt/frozen"), ("root", "/mnt/file")] {
        for command in ["serve", "up"] {
            assert_refused(&run(host.product(user, "dimout").args([command, "--json", "--data", folder])), &[folder]);
        }
        let join = ["join", &token, "--json", "--state", folder];
        assert_refused(&run(host.product(user, "dimout-agent").args(join)), &[folder]);
    }
    join(&host, &token, "etl01").ok();
}

#[test]
fn a_command_says_when_no_coordinator_runs() {
    let mut coordinator = Coordinator::start(&[]);
    assert_eq!(coordinator.process.stop(), Some(0));
    assert_refused(&coordinator.run(&["inventory", "--json"]), &["coordinator"]);
    let empty = tempfile::tempdir().unwrap();
    let empty = empty.path().to_str().unwrap();
    assert_refused(&dimout(&["inventory", "--json", "--data", empty]), &[empty]);
}

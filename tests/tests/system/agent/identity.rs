//! Certificates that renew and expire, clones of one machine, and machines put back to a snapshot.

use dimout_tests::{Agent, Coordinator, Estate, Host, Process, eventually};
use serde_json::Value;

use super::SHARE;
use super::link::{dataset, reads};

const FILE: &str = "/srv/out/a.csv";

fn watched_host(estate: &Estate, coordinator: &Coordinator) -> (Host, Agent) {
    let host = estate.host("etl01");
    host.write(FILE, "1\n");
    let agent = host.agent(coordinator, SHARE);
    coordinator.wait_for_coverage(&[FILE]);
    (host, agent)
}

fn listed(coordinator: &Coordinator) -> Value {
    coordinator.json(&["hosts"])["hosts"][0].take()
}

fn gaps(coordinator: &Coordinator) -> String {
    dataset(coordinator, FILE)["coverage"]["gaps"].to_string()
}

fn identity(host: &Host) -> String {
    host.sh(&format!("cat {}/identity.json", Agent::STATE)).ok()
}

#[test]
fn a_certificate_renews_by_itself_and_an_expired_one_has_a_way_back() {
    let estate = Estate::new();
    let coordinator = estate.coordinator();
    let (host, mut agent) = watched_host(&estate, &coordinator);
    assert!(
        coordinator.refusal(&["hosts", "readmit", "etl01"])["message"]
            .to_string()
            .contains("no certificate that has expired")
    );

    coordinator.json(&["settings", "certificate_life=15s"]);
    agent.restart();
    let mut seen = std::collections::BTreeSet::new();
    eventually("it has renewed with no restart", || {
        seen.insert(identity(&host));
        seen.len() >= 3
    });
    agent.process.kill();
    eventually("it has expired", || listed(&coordinator)["certificate_expired"] == true);
    coordinator.json(&["settings", "certificate_life="]);
    assert!(coordinator.json(&["doctor"]).to_string().contains("dimout hosts readmit etl01"));

    agent.restart();
    eventually("it says so", || agent.process.log().contains("dimout hosts readmit"));
    host.sh_as("bi", &format!("cat {FILE}")).ok();
    assert_eq!(reads(&coordinator, FILE), 0);
    coordinator.json(&["hosts", "readmit", "etl01"]);
    eventually("what it saw meanwhile has come", || reads(&coordinator, FILE) == 1);
}

#[test]
fn a_clone_is_noticed_and_kept_apart() {
    let estate = Estate::new();
    let coordinator = estate.coordinator();
    let (host, _agent) = watched_host(&estate, &coordinator);
    let clone = estate.host("clone");
    clone.write("/srv/out/of-the-clone.csv", "1\n");
    clone.write(&format!("{}/identity.json", Agent::STATE), identity(&host));
    clone.write(Agent::CONFIG, SHARE);
    let run = ["run", "--config", Agent::CONFIG, "--state", Agent::STATE];
    let mut second = Process::start("the clone's agent", clone.product("root", "dimout-agent").args(run));
    eventually("it is held back", || second.log().contains("another agent has just reported as etl01"));

    estate.clock.advance("10s");
    host.sh_as("bi", &format!("cat {FILE}")).ok();
    eventually("it is told", || second.log().contains("this machine is a clone"));
    assert_eq!(listed(&coordinator)["copy"], clone.address());
    assert!(gaps(&coordinator).contains("two machines report under its name"));
    assert_eq!(reads(&coordinator, FILE), 1);
    assert!(dataset(&coordinator, "/srv/out/of-the-clone.csv").is_null());

    second.kill();
    let join = ["join", &coordinator.invite(), "--name", "etl02", "--state", Agent::STATE];
    dimout_tests::run(clone.product("root", "dimout-agent").args(join)).ok();
    second.replace(clone.product("root", "dimout-agent").args(run));
    eventually("it reports as itself", || dataset(&coordinator, "/srv/out/of-the-clone.csv")["host"] == "etl02");
}

#[test]
fn a_host_put_back_to_a_snapshot_comes_back_with_a_gap_and_counts_nothing_twice() {
    let estate = Estate::new();
    let mut coordinator = estate.coordinator();
    let (host, mut agent) = watched_host(&estate, &coordinator);
    coordinator.process.kill();
    host.sh_as("bi", &format!("cat {FILE}")).ok();
    agent.process.stop();
    host.sh(&format!("cp -a {} /var/snapshot", Agent::STATE)).ok();
    coordinator.restart();
    agent.restart();
    eventually("the read has come", || reads(&coordinator, FILE) == 1);

    agent.process.kill();
    host.sh(&format!("rm -r {0} && cp -a /var/snapshot {0}", Agent::STATE)).ok();
    agent.restart();
    eventually("it is held back", || agent.process.log().contains("another agent has just reported"));
    host.sh_as("bi", &format!("cat {FILE}")).ok();
    estate.clock.advance("4m");
    eventually("it has taken over", || reads(&coordinator, FILE) >= 2);
    assert_eq!(reads(&coordinator, FILE), 2);
    assert!(gaps(&coordinator).contains("put back to an earlier state"));
    assert!(listed(&coordinator)["copy"].is_null());
}

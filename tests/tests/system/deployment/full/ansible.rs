//! The role, over SSH, on a host with dpkg and systemd and on one with rpm and neither.

use dimout_tests::{Estate, Output, eventually, run_for};

use super::super::deploy;
use super::machine::Machine;
use super::packages::provide_shell;
use super::{A_BUILD, RELEASES, copy_to};

const INVENTORY: &str = "[dimout_agents]\nnew01 dimout_agent_with_cli=true\nold01 dimout_agent_format=rpm\n\
                         [all:vars]\nansible_become=false\nansible_pipelining=true\nansible_python_interpreter=/usr/bin/python3\n";

/// For each host, how many tasks changed something.
#[track_caller]
fn changed(play: Output) -> Vec<u32> {
    let recap = play.ok();
    recap.split(" changed=").skip(1).map(|rest| rest.split(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
#[ignore = "long"]
fn a_second_run_changes_nothing() {
    Machine::fetch();
    let estate = Estate::new();
    let (coordinator, new) = (estate.coordinator(), Machine::new(&estate, "new01"));
    let (old, control) = (estate.host("old01"), estate.host("control"));
    let _sshd = old.sshd();
    old.authorize("root", &control, "root");
    new.host.write("/mnt/root/root/.ssh/authorized_keys", old.read("/root/.ssh/authorized_keys"));
    provide_shell(&old, "rpm");
    copy_to(&control, &deploy("ansible"), "/opt/ansible");
    copy_to(&control, &RELEASES, "/opt/releases");
    control.write("/opt/hosts", INVENTORY);

    let token = coordinator.json(&["hosts", "invite", "--count", "2"])["token"].as_str().unwrap().to_owned();
    let play = |release: &str, config: &str, more: &[&str]| {
        let variables = serde_json::json!({
            "dimout_agent_release": format!("/opt/releases/{release}"),
            "dimout_agent_config": config,
            "dimout_agent_environment": { "DIMOUT_LOG": "debug" },
        });
        let mut command = control.command("root", "ansible-playbook");
        command.args(["-i", "/opt/hosts", "/opt/ansible/agents.yml", "-e", &variables.to_string()]).args(more);
        run_for(command.envs([("LC_ALL", "C.UTF-8"), ("DIMOUT_JOIN_TOKEN", &token)]), A_BUILD)
    };
    let first = play("first", "shares = ['/srv']\n", &["-v"]);
    assert!(!first.to_string().contains(&token));
    assert!(changed(first).iter().all(|count| *count > 0));
    eventually("both report", || coordinator.json(&["hosts"]).to_string().matches("\"reporting\"").count() == 2);
    assert_eq!(changed(play("first", "shares = ['/srv']\n", &[])), [0, 0]);

    let mistaken = play("second", "share = ['/srv']\n", &[]);
    assert!(!mistaken.succeeded() && mistaken.stdout.contains("failed to validate"), "{mistaken}");
    assert!(
        old.sh("rpm -q dimout-agent; /usr/share/dimout-agent/init status; grep shares /etc/dimout/*")
            .ok()
            .contains("+2")
    );
    assert!(new.sh("dpkg -s dimout dimout-agent; systemctl is-active dimout-agent").ok().contains("+2"));

    assert_eq!(changed(play("second", "", &["-e", "dimout_agent_state=absent"])), [2, 1]);
    assert!(!old.path("/usr/bin/dimout-agent").exists());
}

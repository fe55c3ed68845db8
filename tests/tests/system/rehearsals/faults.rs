//! A failure, and the death of each side, in the middle of each step of each leg.

use std::fs;

use dimout_tests::{Agent, Host, eventually};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::{ALLOW, HEAD, JOB, Rehearsing, Scene, action, add_actions, lines, ran};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Fails,
    CoordinatorDies,
    AgentDies,
    /// The agent and the guard that runs the step, as in a power cut.
    HostDies,
}

const STEPS: [&str; 3] = ["a", "c", "b"];

/// `a` and `b` are on one host, with a paused job between them; `c` is on another.
struct Pair {
    scene: Scene,
    other: Agent,
    runbook: String,
    home: &'static str,
}

impl Pair {
    fn new(is_cut_over: bool) -> Self {
        let scene = Scene::new();
        let bi01 = scene.estate.host("bi01");
        add_actions(&bi01, "c");
        let resume = "[[step]]\nname = 'job'\nbuiltin = 'resume'\n";
        let runbook = [HEAD, &action("a", "etl01"), resume, &action("c", "bi01"), &action("b", "etl01")].concat();
        let home = if is_cut_over { "new" } else { "old" };
        let pair = Self { other: bi01.agent(&scene.dimout, ALLOW), scene, runbook, home };
        if is_cut_over {
            pair.scene.dimout.cut_over(JOB);
            pair.scene.host.sh("sed -i 's/^/#/' /etc/cron.d/revenue").ok();
            STEPS.iter().for_each(|step| pair.host(step).write(&format!("/srv/state/{step}"), "new\n"));
        }
        pair
    }

    fn host(&self, step: &str) -> &Host {
        if step == "c" { &self.other.host } else { &self.scene.host }
    }

    fn away(&self) -> Vec<&'static str> {
        STEPS
            .into_iter()
            .filter(|step| self.host(step).read(&format!("/srv/state/{step}")).trim() != self.home)
            .collect()
    }

    fn round(&mut self, step: &str, side: &str, fault: Fault) {
        let (host, name, round) =
            (self.host(step).clone(), format!("{step}-{side}"), format!("{fault:?} in {step}-{side}"));
        let crontab = self.scene.host.read("/etc/cron.d/revenue");
        [&self.scene.host, &self.other.host].iter().for_each(|host| host.write("/srv/ran", ""));
        host.write(&format!("/srv/gate-{name}"), "");
        let id = self.scene.dimout.begin(&self.runbook);
        eventually("the step is under way", || ran(&host).contains(&name));
        let agent = if step == "c" { &mut self.other } else { &mut self.scene.agent };
        match fault {
            Fault::Fails => host.write(&format!("/srv/fail-{name}"), ""),
            Fault::CoordinatorDies => self.scene.dimout.restart(),
            Fault::AgentDies => agent.restart(),
            Fault::HostDies => {
                let guards = children(agent.process.pid());
                agent.process.kill();
                guards.into_iter().for_each(|guard| _ = kill(guard, Signal::SIGKILL));
                agent.restart();
            }
        }
        host.sh("rm /srv/gate-*").ok();
        let dimout = &self.scene.dimout;
        let at_rest = || dimout.show_when(&id, &round, |run| run["state"] != "running" && run["state"] != "starting");
        let mut run = at_rest();
        let mut all = [ran(&self.scene.host), ran(&self.other.host)].concat();
        all.sort();
        assert!(all.windows(2).all(|pair| pair[0] != pair[1]), "{round}: a step ran twice: {all:?}");
        let must_stick = fault == Fault::HostDies || fault == Fault::Fails && side == self.home;
        assert_eq!(run["state"] == "stuck", must_stick, "{round}: {run:#}");
        println!("{round}: {}; still changed: {}", run["state"], run["left_changed"]);

        host.sh("rm -f /srv/fail-*").ok();
        while run["state"] == "stuck" {
            let named: Vec<_> = run["left_changed"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
            for step in self.away() {
                assert!(named.iter().any(|change| change.starts_with(&format!("{step}:"))), "{round}: {run:#}");
            }
            let tasks = ["steps", "forward"].into_iter().flat_map(|leg| run[leg].as_array().unwrap());
            let asking: Vec<_> = tasks.filter(|task| task["asks"][0].is_string()).collect();
            assert!(matches!(&asking[..], [task] if task["name"] == step), "{round}: {run:#}");
            dimout.run(&["rehearsal", "tick", &id, "--as", if fault == Fault::Fails { "retry" } else { "done" }]).ok();
            run = at_rest();
        }
        assert_eq!(run["state"], if fault == Fault::Fails { "failed" } else { "interrupted" }, "{round}: {run:#}");
        assert_eq!(self.away(), [""; 0], "{round}: {run:#}");
        assert_eq!(self.scene.host.read("/etc/cron.d/revenue"), crontab, "{round}");
    }
}

fn children(parent: u32) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).unwrap().flatten();
    let listed: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    listed.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap())).collect()
}

#[test]
fn the_hosts_end_as_they_began_or_the_run_says_what_is_stuck() {
    let mut pair = Pair::new(true);
    pair.round("c", "old", Fault::Fails);
    pair.round("c", "new", Fault::Fails);
    pair.round("b", "old", Fault::CoordinatorDies);
    pair.round("a", "new", Fault::AgentDies);
    pair.round("c", "old", Fault::HostDies);
}

#[test]
fn a_host_that_loses_the_coordinator_returns_at_the_deadline() {
    let mut scene = Scene::new();
    let id = scene
        .dimout
        .begin(&(Scene::two_steps() + "[[step]]\nname = 'look'\nmanual = true\ncheck = true\nleg = 'forward'\n"));
    scene.dimout.at_step(&id, "forward", "look");
    scene.dimout.process.kill();
    assert_eq!(ran(&scene.host), ["b-new", "a-new"]);
    scene.estate.clock.advance("2h");
    eventually("the host has returned", || ran(&scene.host).len() == 4);
    scene.dimout.restart();
    let run = scene.dimout.state(&id, "interrupted");
    assert_eq!(lines(&run["steps"], &["name", "outcome"]), ["a done", "b done"]);
    assert_eq!(ran(&scene.host), ["b-new", "a-new", "a-old", "b-old"]);
}

#[test]
fn a_real_rollback_outlasts_the_coordinator_and_waits_at_a_failure() {
    let mut scene = Scene::new();
    scene.dimout.run(&["rehearsal", "save", &scene.dimout.file(&Scene::two_steps())]).ok();
    assert_eq!(scene.dimout.refusal(&["rollback", JOB])["code"], "refused");
    scene.dimout.cut_over(JOB);
    scene.host.sh("touch /srv/gate-a-old /srv/fail-b-old").ok();
    let id = scene.dimout.json(&["rollback", JOB, "--no-wait"])["id"].as_str().unwrap().to_owned();
    eventually("it is under way", || !ran(&scene.host).is_empty());
    scene.dimout.restart();
    scene.host.sh("rm /srv/gate-a-old").ok();
    assert_eq!(scene.dimout.run(&["rehearsal", "show", &id, "--wait"]).code, Some(1));
    assert!(scene.dimout.refusal(&["rollback", JOB])["message"].as_str().unwrap().contains("stuck already"));
    scene.host.sh("rm /srv/fail-b-old").ok();
    scene.dimout.run(&["rehearsal", "tick", &id, "--as", "retry"]).ok();
    scene.dimout.state(&id, "rolled-back");
    assert_eq!(ran(&scene.host), ["a-old", "b-old", "b-old"]);
}

mod full {
    use super::*;

    fn every_round(is_cut_over: bool) {
        let mut pair = Pair::new(is_cut_over);
        for fault in [Fault::Fails, Fault::CoordinatorDies, Fault::AgentDies, Fault::HostDies] {
            for (step, side) in STEPS.into_iter().flat_map(|step| [(step, "old"), (step, "new")]) {
                pair.round(step, side, fault);
            }
        }
    }

    #[test]
    #[ignore = "long"]
    fn every_fault_at_every_step_before_cutover() {
        every_round(false);
    }

    #[test]
    #[ignore = "long"]
    fn every_fault_at_every_step_after_cutover() {
        every_round(true);
    }
}

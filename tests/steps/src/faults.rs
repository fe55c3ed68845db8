use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

/// It names its guard and itself, and waits for /tmp/go.
const WAITS: &str = "echo $PPID > /tmp/guard; echo $$ > /tmp/step; until [ -e /tmp/go ]; do sleep 0.05; done";

/// `a` is done and `b` is running.
fn midway(lasting: bool) -> (Scene, Id) {
    let scene = Scene::plain();
    ["a", "c", "undo-a", "undo-b"].iter().for_each(|name| scene.action(name, "set -e; echo some output"));
    scene.action("b", WAITS);
    let session = scene.open(lasting);
    session.done(action("a", "undo-a"));
    session.order("b", action("b", "undo-b"), 2 * HOUR);
    dimout_tests::eventually("b runs", || scene.host.sh("test -s /tmp/step").succeeded());
    let id = session.id;
    (scene, id)
}

fn signal_guard(scene: &Scene, signal: Signal) {
    kill(Pid::from_raw(scene.host.read("/tmp/guard").trim().parse().unwrap()), signal).unwrap();
}

#[test]
fn a_step_outlives_the_agent_and_the_coordinator_and_runs_once() {
    let (mut scene, id) = midway(false);
    scene.agent.restart();
    scene.coordinator.restart();
    scene.host.write("/tmp/go", "");
    let session = Session { scene: &scene, id };
    assert_eq!(session.last_word("b").state, "done");
    session.done(action("c", ""));
    session.release("undone");
    assert_eq!(scene.diary(), "a b c undo-b undo-a");
}

#[test]
fn a_host_that_is_alone_returns_at_the_deadline() {
    let faults: [fn(&mut Scene); 3] =
        [|it| it.host.cut_link(), |it| it.agent.process.kill(), |it| it.agent.process.freeze()];
    for (number, fault) in faults.iter().enumerate() {
        let (mut scene, id) = midway(false);
        fault(&mut scene);
        scene.host.clock().advance("1h");
        scene.diary_becomes("a b undo-b undo-a");
        if number == 0 {
            scene.host.mend_link();
        }
        scene.agent.restart();
        let session = Session { scene: &scene, id };
        assert!(session.phase("undone").ran_out && session.last_word("b").summary.contains("its session ended"));
        assert_eq!(scene.diary(), "a b undo-b undo-a");
    }
}

#[test]
fn a_step_that_loses_its_guard_is_unknown_and_is_undone() {
    for signal in [Signal::SIGKILL, Signal::SIGSTOP] {
        let (scene, id) = midway(false);
        signal_guard(&scene, signal);
        let session = Session { scene: &scene, id };
        session.phase("undone");
        let word = session.last_word("b");
        assert!(word.state == "unknown" && word.started.is_some() && word.ended.is_none(), "{word:?}");
        assert!(scene.diary() == "a b undo-b undo-a" && !is_alive(&scene.host.read("/tmp/step")));
    }
}

#[test]
fn restore_needs_neither_agent_nor_guard_nor_free_disk() {
    let (mut scene, _) = midway(false);
    scene.agent.process.kill();
    signal_guard(&scene, Signal::SIGKILL);
    // The same folder, on a disk of its own that is then filled.
    let holds = format!("{}/holds", Agent::STATE);
    let own_disk =
        format!("mv {holds} /tmp; mkdir {holds}; mount -t tmpfs -o size=1m none {holds}; cp -a /tmp/holds/* {holds}");
    scene.host.sh(&format!("{own_disk}; cat /dev/zero > {holds}/filler")).failed();
    assert!(scene.agent.run(&["restore"]).ok().contains("Nothing is left changed"));
    assert_eq!(scene.diary(), "a b undo-b undo-a");
    assert_eq!(scene.host.sh(&format!("grep -c '\"return.*\"done\"' {holds}/*/steps")).ok().trim(), "2");
}

#[test]
fn a_mistake_in_the_settings_holds_up_no_undo() {
    let (mut scene, _) = midway(false);
    scene.agent.process.kill();
    signal_guard(&scene, Signal::SIGSTOP);
    scene.host.write(Agent::CONFIG, "[allow]\nactons = 'actions'\n");
    let error = scene.agent.run(&["run", "--config", Agent::CONFIG]).failed();
    assert!(error.contains("agent.toml:2") && error.contains("did you mean `actions`"), "{error}");
    scene.diary_becomes("a b undo-b undo-a");
}

#[test]
fn a_real_rollback_goes_on_past_a_stopped_agent_and_a_dead_guard_and_stays() {
    let (mut scene, id) = midway(true);
    scene.agent.process.stop();
    signal_guard(&scene, Signal::SIGKILL);
    scene.agent.run(&["restore"]).ok();
    scene.agent.restart();
    let session = Session { scene: &scene, id };
    assert_eq!(session.last_word("b").state, "unknown");
    session.done(action("c", ""));
    session.release("kept");
    assert_eq!(scene.diary(), "a b c");
}

#[test]
fn an_undo_that_fails_is_stuck_until_a_person_acts() {
    let scene = Scene::plain();
    ["a", "b", "undo-a"].iter().for_each(|name| scene.action(name, ""));
    scene.action("undo-b", "test -e /tmp/mended");
    let stuck = || {
        scene.host.write(DIARY, "");
        let session = scene.open(false);
        session.done(action("a", "undo-a"));
        session.done(action("b", "undo-b"));
        let hold = session.release("stuck");
        assert!(hold.notes[0].contains("undo-b failed") && hold.by_hand == ["/etc/dimout/actions/undo-b"], "{hold:?}");
        session
    };
    stuck().keep();
    assert_eq!(scene.diary(), "a b undo-b undo-a");

    let session = stuck();
    assert!(scene.agent.run(&["restore"]).failed().contains("/etc/dimout/actions/undo-b"));
    scene.host.write("/tmp/mended", "");
    scene.agent.run(&["restore"]).ok();
    session.phase("undone");
    assert_eq!(scene.diary(), "a b undo-b undo-a undo-b undo-b");
}

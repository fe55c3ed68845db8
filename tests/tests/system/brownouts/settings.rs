//! A mistake in `agent.toml` keeps the agent from starting, and never a change from being undone.

use dimout_tests::{Agent, eventually};

use super::{FILES, Scene, changes};

impl Scene {
    /// Leaves a window open with nobody to end it, as a power cut does.
    fn kill_agent_and_guard(&mut self, id: &str) {
        let children = format!("cat /proc/{}/task/*/children", self.agent.process.pid());
        let children = self.host.sh(&children).stdout;
        self.agent.process.kill();
        let is_guard = |pid: &&str| {
            std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.contains(&format!("guard\0{id}")))
        };
        self.host.sh(&format!("kill -9 {}", children.split_whitespace().find(is_guard).unwrap())).ok();
    }
}

#[test]
fn whatever_is_wrong_with_the_file_an_open_window_is_undone() {
    let mut scene = Scene::with_files(|_| {});
    let before = scene.host.snapshot("/srv/out").without_access_times();
    let is_back = |scene: &Scene| changes(&before, &scene.host, "/srv/out").is_empty();
    let mistakes = [
        (Some("shares = []\n[alow]"), "agent.toml:2: unknown field `alow`"),
        (Some("[allow]\nbrownout = ['/srv"), "agent.toml:2: "),
        (Some("root = '/nowhere'"), "agent.toml:1: root = "),
        (Some("proxy = 'gateway'\nproxy_password_file = 'lost'"), "/etc/dimout/lost"),
        (None, "agent.toml"),
    ];
    for (text, said) in mistakes {
        let id = scene.start("revenue.csv", &["--rename"]);
        scene.kill_agent_and_guard(&id);
        match text {
            Some(text) => scene.host.write(Agent::CONFIG, text),
            None => std::fs::remove_file(scene.host.path(Agent::CONFIG)).unwrap(),
        }
        assert!(!is_back(&scene));
        let output = scene.agent.run(&["run", "--config", Agent::CONFIG]);
        assert!(output.code == Some(2) && output.stderr.contains(said), "{output}");
        eventually("the file is back", || is_back(&scene));

        scene.host.write(Agent::CONFIG, FILES);
        scene.agent.restart();
        scene.show_when(&id, "the host has reported its end", |window| window["state"] == "aborted");
    }

    // A guard that lives needs no agent at all.
    scene.start("revenue.csv", &["--rename"]);
    scene.host.write(Agent::CONFIG, "not toml");
    scene.agent.restart();
    assert_eq!(scene.agent.process.wait(), Some(2));
    scene.estate.clock.advance("1h");
    eventually("the file is back", || is_back(&scene));
}

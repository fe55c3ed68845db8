//! `dimout demo`, stage by stage.

use std::fs::{self, File};
use std::path::PathBuf;

use nix::sched::{CloneFlags, setns};
use serde_json::Value;

use crate::{Host, Process, run};

const TEMP: &str = "/srv/scratch space";
const KEYS: &str = "/srv/keys";
const PROMPT: &str = "Press Enter to go on.";

pub struct Demo<'a> {
    pub process: Process,
    host: &'a Host,
    user: &'a str,
    enters: usize,
}

impl<'a> Demo<'a> {
    /// Returns when its first stage has ended. `flags` are read by the shell.
    #[track_caller]
    pub fn start(host: &'a Host, user: &'a str, flags: &str) -> Self {
        host.folder(user, TEMP);
        host.sh(&format!("rm -f {KEYS}; mkfifo -m 666 {KEYS}")).ok();
        let mut command = host.command(user, "sh");
        command.args(["-c", &format!("umask 002; exec dimout demo --pause {flags} <> {KEYS}")]).env("TMPDIR", TEMP);
        // As somebody has them who works with a real coordinator.
        command.envs([
            ("DIMOUT_TOKEN", "another's"),
            ("DIMOUT_DATA", "/srv/real"),
            ("DIMOUT_DATABASE", "postgres://db/real"),
        ]);
        let mut demo = Self { process: Process::start("dimout demo", &mut command), host, user, enters: 0 };
        demo.wait_for_stage();
        demo
    }

    pub fn press_enter(&mut self) {
        self.host.append(KEYS, "\n");
        self.enters += 1;
    }

    #[track_caller]
    pub fn next_stage(&mut self) {
        self.press_enter();
        self.wait_for_stage();
    }

    #[track_caller]
    fn wait_for_stage(&mut self) {
        let is_over = |log: String| log.matches(PROMPT).count() > self.enters || log.contains("stay open");
        self.process.until_ready(|process| is_over(process.log()).then_some(()));
    }

    /// Those that it has printed so far.
    pub fn links(&self) -> Vec<String> {
        self.process.log().split_whitespace().filter(|word| word.starts_with("http://")).map(Into::into).collect()
    }

    /// A path within its folder, as the host names it.
    pub fn path(&self, within: &str) -> String {
        let folder = fs::read_dir(self.host.path(TEMP)).unwrap().next().unwrap().unwrap().file_name();
        format!("{TEMP}/{}/{within}", folder.display())
    }

    /// The reply to a command that is given to its coordinator.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        run(self.host.command(self.user, "dimout").args(["--json", "--data", &self.path("data")]).args(arguments))
            .json()
    }

    /// So that a browser that this thread starts can reach pages on the host's loopback.
    pub fn share_network(&self) {
        setns(File::open(format!("/proc/{}/ns/net", self.process.pid())).unwrap(), CloneFlags::CLONE_NEWNET).unwrap();
    }

    /// Its folder, and the host's processes that run `dimout`.
    pub fn traces(&self) -> Vec<PathBuf> {
        let namespace = PathBuf::from(self.host.sh("readlink /proc/self/ns/mnt").ok());
        let entries = |folder: PathBuf| fs::read_dir(folder).unwrap().flatten().map(|entry| entry.path());
        let is_its = |process: &PathBuf| {
            fs::read_link(process.join("ns/mnt")).is_ok_and(|its| its == namespace)
                && fs::read_link(process.join("exe")).is_ok_and(|program| program.ends_with("dimout"))
        };
        entries(self.host.path(TEMP)).chain(entries("/proc".into()).filter(is_its)).collect()
    }
}

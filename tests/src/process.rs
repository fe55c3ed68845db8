//! Processes that cannot outlive the test.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::until;

/// The folder that Cargo builds into.
pub(crate) fn build_folder() -> PathBuf {
    let test_binary = std::env::current_exe().unwrap();
    test_binary.ancestors().nth(2).unwrap().to_owned()
}

/// The path of `dimout` or `dimout-agent`.
#[track_caller]
pub fn built(program: &str) -> PathBuf {
    let path = build_folder().join(program);
    assert!(path.exists(), "{} is missing: run `cargo build -p dimout -p dimout-agent`", path.display());
    path
}

/// How a command ended.
#[derive(Debug)]
#[must_use = "call `ok` to check that it succeeded"]
pub struct Output {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Standard output without its last line break, of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded(), "{self}");
        self.stdout.trim_end_matches('\n').to_owned()
    }

    /// Standard error, of a command that must have failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.succeeded(), "should have failed: {self}");
        self.stderr
    }

    /// Standard output as JSON, whatever the exit code.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} ended with {:?}\n{}{}", self.command, self.code, self.stdout, self.stderr)
    }
}

/// Runs a command to its end, which must come within [`crate::PATIENCE`].
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    run_for(command, Duration::ZERO)
}

/// For a command that is slow by nature, whose end may come so much later.
#[track_caller]
pub fn run_for(command: &mut Command, longer: Duration) -> Output {
    // Files, since a child left in the background would hold a pipe open.
    let (stdout, stderr) = (Log::new(), Log::new());
    let mut child = Started::new(command.stdout(stdout.writer()).stderr(stderr.writer()));
    let arguments = command.get_args().map(|argument| format!(" {}", argument.display())).collect::<String>();
    let command = format!("`{}{arguments}`", command.get_program().display());
    let began = Instant::now();
    while began.elapsed() < longer && child.0.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(100));
    }
    let code = until(&format!("{command} ends"), || child.0.try_wait().unwrap().ok_or_else(|| stderr.text())).code();
    Output { command, code, stdout: stdout.text(), stderr: stderr.text() }
}

struct Started(Child);

impl Started {
    #[track_caller]
    fn new(command: &mut Command) -> Self {
        match command.stdin(Stdio::null()).spawn() {
            Ok(child) => Self(child),
            Err(error) => panic!("cannot start {command:?}: {error} (tests/run installs what the tests need)"),
        }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

struct Log(NamedTempFile);

impl Log {
    fn new() -> Self {
        Self(NamedTempFile::with_prefix("dimout-log-").unwrap())
    }

    fn writer(&self) -> File {
        File::options().append(true).open(&self.0).unwrap()
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.0).unwrap()).into_owned()
    }
}

/// A shell that waits for its standard input to close and then cleans up. The kernel closes the pipe however the test
/// process dies.
pub(crate) struct Keeper(pub Child);

impl Keeper {
    pub fn start(command: &mut Command) -> Self {
        Self(command.process_group(0).stdin(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

/// A program in the background. It and its process group end when this is dropped.
pub struct Process {
    name: String,
    child: Started,
    log: Log,
    group: Keeper,
}

impl Process {
    #[track_caller]
    pub fn start(name: &str, command: &mut Command) -> Self {
        let group = Keeper::start(Command::new("sh").args(["-c", "trap '' HUP INT TERM; read -r _; kill -9 0"]));
        let log = Log::new();
        Self { name: name.to_owned(), child: Self::spawn(command, &group, &log), log, group }
    }

    #[track_caller]
    fn spawn(command: &mut Command, group: &Keeper, log: &Log) -> Started {
        Started::new(command.process_group(group.0.id() as i32).stdout(log.writer()).stderr(log.writer()))
    }

    /// Kills it if it still runs, and starts `command` in its place, with the same log.
    #[track_caller]
    pub fn replace(&mut self, command: &mut Command) {
        self.kill();
        self.child = Self::spawn(command, &self.group, &self.log);
    }

    pub fn pid(&self) -> u32 {
        self.child.0.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.0.try_wait().unwrap().is_none()
    }

    /// Its standard output and error so far.
    pub fn log(&self) -> String {
        self.log.text()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
        }
    }

    /// `kill -9` of this process alone.
    pub fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        self.child.0.wait().unwrap();
    }

    /// Asks it to end, and waits for its exit code.
    #[track_caller]
    pub fn stop(&mut self) -> Option<i32> {
        self.signal(Signal::SIGTERM);
        self.wait()
    }

    pub fn freeze(&mut self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::SIGCONT);
    }

    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        until(&format!("{} ends", self.name), || self.child.0.try_wait().unwrap().ok_or("")).code()
    }

    /// Waits for `ready` to give a value, and fails at once if the process ends first.
    #[track_caller]
    pub fn until_ready<T>(&mut self, mut ready: impl FnMut(&Self) -> Option<T>) -> T {
        until(&format!("{} is ready", self.name), || {
            assert!(self.is_running(), "{} ended as it started", self.name);
            ready(self).ok_or("")
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        show_on_failure(&self.name, || self.log());
    }
}

pub(crate) fn show_on_failure(name: &str, log: impl FnOnce() -> String) {
    if std::thread::panicking() {
        let log = log();
        let lines: Vec<_> = log.lines().map(|line| &line[..line.floor_char_boundary(300)]).collect();
        if !lines.is_empty() {
            eprintln!("---- the log of {name} ends:\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}

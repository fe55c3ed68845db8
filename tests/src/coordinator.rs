//! The built `dimout`, as a command and as a coordinator.

use std::path::PathBuf;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Clock, Inventory, Output, Postgres, Process, built, run, until};

/// Runs a command that needs no coordinator.
#[track_caller]
pub fn dimout(arguments: &[&str]) -> Output {
    run(Command::new(built("dimout")).args(arguments))
}

/// `dimout serve`. To kill, stop or freeze it, or read its log, use `process`.
pub struct Coordinator {
    pub process: Process,
    /// Where agents connect.
    pub address: String,
    /// The link that it printed, which signs in to the pages.
    pub url: String,
    pub clock: Clock,
    arguments: Vec<String>,
    folder: Folder,
}

struct Folder {
    files: TempDir,
    /// Of the rig's own, for a test that names no store.
    postgres: Option<Postgres>,
}

impl Folder {
    fn clock_file(&self) -> PathBuf {
        self.files.path().join("clock")
    }

    fn data(&self) -> PathBuf {
        self.files.path().join("data")
    }

    #[track_caller]
    fn command(&self) -> Command {
        let mut command = Command::new(built("dimout"));
        command.env("DIMOUT_DATA", self.data()).env("DIMOUT_CLOCK_FILE", self.clock_file());
        command.envs(self.postgres.iter().map(|postgres| ("DIMOUT_DATABASE", postgres.url("postgres"))));
        command
    }

    #[track_caller]
    fn serve(&self, listen: &str, web: &str, arguments: &[String]) -> Command {
        let mut command = self.command();
        command.args(["serve", "--json", "--listen", listen, "--web", web]).args(arguments);
        command
    }
}

/// Waits for the line that `serve` and `up` print, after the first `logged` bytes of the log.
#[track_caller]
fn announcement(process: &mut Process, logged: usize) -> (String, String) {
    process.until_ready(|process| {
        let line: Value = process.log()[logged..].lines().find_map(|line| serde_json::from_str(line).ok())?;
        Some((line["address"].as_str()?.to_owned(), line["url"].as_str()?.to_owned()))
    })
}

impl Coordinator {
    /// On loopback, with more `arguments` to `serve`. Hosts need [`crate::Estate::coordinator`].
    #[track_caller]
    pub fn start(arguments: &[&str]) -> Self {
        Self::start_at("127.0.0.1", &Clock::default(), arguments)
    }

    #[track_caller]
    pub(crate) fn start_at(ip: &str, clock: &Clock, arguments: &[&str]) -> Self {
        let postgres = if arguments.contains(&"--database") { None } else { Postgres::as_store() };
        Self::start_with(postgres, ip, clock, arguments)
    }

    #[track_caller]
    pub(crate) fn start_with(postgres: Option<Postgres>, ip: &str, clock: &Clock, arguments: &[&str]) -> Self {
        let folder = Folder { files: TempDir::with_prefix("dimout-coordinator-").unwrap(), postgres };
        clock.publish_to(&folder.clock_file());
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let mut process =
            Process::start("the coordinator", &mut folder.serve(&format!("{ip}:0"), "127.0.0.1:0", &arguments));
        let (address, url) = announcement(&mut process, 0);
        Self { process, address, url, clock: clock.clone(), arguments, folder }
    }

    /// Kills it if it still runs, and starts it again on the same folder and ports.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        let logged = self.process.log().len();
        self.process.replace(&mut self.folder.serve(&self.address, self.web_address(), &self.arguments));
        (self.address, self.url) = announcement(&mut self.process, logged);
    }

    /// The same, with these arguments to `serve` added from now on.
    #[track_caller]
    pub fn restart_with(&mut self, arguments: &[&str]) {
        self.arguments.extend(arguments.iter().map(ToString::to_string));
        self.restart();
    }

    /// Where the pages are, as `127.0.0.1:PORT`.
    pub fn web_address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    pub fn data(&self) -> PathBuf {
        self.folder.data()
    }

    /// The store that the rig gave it, unless that is SQLite.
    pub fn postgres(&self) -> Option<&Postgres> {
        self.folder.postgres.as_ref()
    }

    /// All that its folder and its store hold, to search.
    #[track_caller]
    pub fn stored(&self) -> String {
        let dump = self.postgres().map(Postgres::dump).unwrap_or_default();
        let files = walkdir::WalkDir::new(self.data()).into_iter().flatten();
        let files = files.filter_map(|file| std::fs::read(file.path()).ok());
        files.fold(dump, |all, bytes| all + &String::from_utf8_lossy(&bytes))
    }

    /// Runs a statement on its store, behind its back. Returns rows as lines, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let script = "import sqlite3, sys
for row in sqlite3.connect(sys.argv[1], 60, isolation_level=None).execute(sys.argv[2]): print(*row, sep='|')";
        match self.postgres() {
            Some(postgres) => postgres.sql(sql),
            None => run(Command::new("python3").args(["-c", script]).arg(self.data().join("dimout.db")).arg(sql)).ok(),
        }
    }

    /// `dimout`, set to find this coordinator.
    #[track_caller]
    pub fn command(&self) -> Command {
        self.folder.command()
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Output {
        run(self.command().args(arguments))
    }

    /// What a command prints with `--json`. It must answer yes or no.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let output = self.run(&[arguments, &["--json"]].concat());
        assert!(matches!(output.code, Some(0 | 1)), "{output}");
        output.json()
    }

    /// The `error` of a command that must be refused.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> Value {
        let output = self.run(&[arguments, &["--json"]].concat());
        assert_eq!(output.code, Some(2), "{output}");
        output.json()["error"].take()
    }

    #[track_caller]
    pub fn inventory(&self) -> Inventory {
        Inventory(self.json(&["inventory"]))
    }

    /// Waits until each of these datasets is listed as covered until a minute ago or later, by the injected clock.
    #[track_caller]
    pub fn wait_for_coverage(&self, datasets: &[&str]) {
        let now = self.clock.now() - SignedDuration::from_secs(60);
        until("the datasets are covered", || {
            let inventory = self.inventory();
            let covered_to = |name| inventory.dataset(name)["coverage"]["to"].as_str()?.parse::<Timestamp>().ok();
            match datasets.iter().find(|name| covered_to(name).is_none_or(|to| to < now)) {
                Some(name) => Err(format!("{name}: {:#}", inventory.dataset(name))),
                None => Ok(()),
            }
        });
    }

    /// After a step of the clock, each host is away until it is next heard from.
    #[track_caller]
    pub fn wait_for_hosts(&self) {
        let is_away = |host: &Value| host["state"] == "away";
        crate::eventually("no host is away", || {
            !self.json(&["hosts"])["hosts"].as_array().unwrap().iter().any(is_away)
        });
    }

    /// A token for one host.
    #[track_caller]
    pub fn invite(&self) -> String {
        self.json(&["hosts", "invite"])["token"].as_str().unwrap().to_owned()
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        self.clock.withdraw(&self.folder.clock_file());
    }
}

//! One coordinator on SQLite, on a small disk of its own; or two, with PostgreSQL on a host of its own.

use std::process::Command;

use dimout_tests::{Coordinator, Estate, Host, Postgres, run, until};
use nix::sched::{CloneFlags, unshare};

use super::ledger::Counts;

pub struct Store {
    /// The agent has joined the first.
    pub coordinators: Vec<Coordinator>,
    pub postgres: Option<(Postgres, Host)>,
}

impl Store {
    pub fn on_postgres(estate: &Estate) -> Self {
        let host = estate.host("store");
        let postgres = Postgres::builder().start_on(&host);
        let coordinators = (0..2).map(|_| estate.coordinator_with(&["--database", &postgres.url("postgres")]));
        Self { coordinators: coordinators.collect(), postgres: Some((postgres, host)) }
    }

    /// It gives the calling thread mounts of its own, for good.
    pub fn on_sqlite(estate: &Estate) -> Self {
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        run(Command::new("mount").args(["--make-rprivate", "/"])).ok();
        let mut store = Self { coordinators: vec![estate.coordinator_on_sqlite()], postgres: None };
        store.coordinators[0].process.kill();
        store.in_folder(r#"mount -t tmpfs -o size=192m,mode=700 store "$PWD""#);
        store.coordinators[0].restart();
        store
    }

    /// Runs a script in the first coordinator's folder.
    pub fn in_folder(&self, script: &str) {
        run(Command::new("sh").args(["-ec", script]).current_dir(self.coordinators[0].data())).ok();
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.postgres.as_ref().map_or_else(|| self.coordinators[0].sql(sql), |(postgres, _)| postgres.sql(sql))
    }

    /// For `dimout store backup` and `restore`.
    #[track_caller]
    pub fn command(&self, verb: &str, more: &[&str]) {
        let file = self.coordinators[0].data().with_file_name("backup");
        if verb == "backup" {
            _ = std::fs::remove_file(&file);
        }
        let mut command = self.coordinators[0].command();
        command.args(["store", verb]).arg(file).args(more);
        command.envs(self.postgres.iter().map(|(postgres, _)| ("DIMOUT_DATABASE", postgres.url("postgres"))));
        run(&mut command).ok();
    }

    /// Waits until each coordinator answers.
    pub fn wait(&self) {
        for coordinator in &self.coordinators {
            until("the coordinator answers", || match coordinator.run(&["hosts"]) {
                output if output.succeeded() => Ok(()),
                output => Err(output),
            });
        }
    }

    /// By name: reads, refusals of the user `bi`, jobs, and decisions (by their reason).
    pub fn counts(&self) -> Counts {
        let uses = "FROM edges e JOIN names n ON n.id = e.name_id JOIN datasets d ON d.id = n.dataset_id
                    JOIN consumers c ON c.id = e.consumer_id";
        let rows = self.sql(&format!(
            "SELECT d.name, SUM(e.reads) {uses} WHERE d.name NOT LIKE '/srv/dark/%' GROUP BY d.name
             UNION ALL SELECT d.name, SUM(e.refused) {uses} WHERE d.name LIKE '/srv/dark/%' AND c.account = 'bi' GROUP BY d.name
             UNION ALL SELECT name, COUNT(*) FROM jobs GROUP BY name
             UNION ALL SELECT reason, COUNT(*) FROM trail GROUP BY reason"
        ));
        let mut counts = Counts::new();
        for (name, count) in rows.lines().filter_map(|line| line.rsplit_once('|')) {
            *counts.entry(name.into()).or_default() += count.parse::<u64>().unwrap();
        }
        counts
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if self.postgres.is_none() {
            _ = Command::new("umount").arg("--lazy").arg(self.coordinators[0].data()).status();
        }
    }
}

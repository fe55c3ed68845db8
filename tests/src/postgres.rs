//! A real PostgreSQL server.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::process::show_on_failure;
use crate::site::Site;
use crate::{Host, Output, Process, ServerBuilder, eventually, run};

const LOGS: &str = "/var/log/postgresql";
const SOCKETS: &str = "/run/postgresql";

/// It has the database `dwh` and the superuser `postgres`, trusts every client, and logs as Debian's does: with the
/// prefix `%m [%p] %q%u@%d `, to `/var/log/postgresql/postgresql-VERSION-main.log`.
pub struct Postgres {
    pub port: u16,
    process: Process,
    on_clock: bool,
    site: Site,
}

/// The newest major version installed.
fn version() -> u32 {
    let folders = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers = folders.filter(|folder| folder.path().join("bin/postgres").exists());
    let versions = servers.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
    versions.max().expect("PostgreSQL is missing: tests/run installs it")
}

fn program(name: &str) -> String {
    format!("/usr/lib/postgresql/{}/bin/{name}", version())
}

fn settings_folder() -> String {
    format!("/etc/postgresql/{}/main", version())
}

impl ServerBuilder<Postgres> {
    /// On a free port of loopback.
    #[track_caller]
    pub fn start(self) -> Postgres {
        self.start_at(Site::folder())
    }

    /// On port 5432 of a host, and its usual Unix socket.
    #[track_caller]
    pub fn start_on(self, host: &Host) -> Postgres {
        self.start_at(Site::Host { host: host.clone(), user: "postgres" })
    }

    #[track_caller]
    fn start_at(self, site: Site) -> Postgres {
        let data = format!("/var/lib/postgresql/{}/main", version());
        site.copy_fresh_data(&data, program("postgres").as_ref(), |scratch, data| {
            let options = ["-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync", "--wal-segsize=1", "-A", "trust"];
            run(scratch.command(&program("initdb"), false).args(options).arg(data)).ok();
            let script = format!("echo 'CREATE DATABASE dwh' | {} --single -F -D {data} postgres", program("postgres"));
            run(scratch.command("sh", false).args(["-c", &script])).ok();
        });
        site.make_folders(&[LOGS, SOCKETS, &settings_folder()]);

        let (listen, port) = site.listener(5432);
        let (data, sockets) = (site.inside(&data), site.inside(SOCKETS));
        let mut settings = format!(
            "data_directory = '{data}'\nunix_socket_directories = '{sockets}'\nlisten_addresses = '{listen}'\n\
             port = {port}\nfsync = off\nshared_buffers = 16MB\ndynamic_shared_memory_type = mmap\nautovacuum = off\n\
             timezone = 'UTC'\nlog_timezone = 'UTC'\nlog_line_prefix = '%m [%p] %q%u@%d '\n"
        );
        for (name, value) in &self.settings {
            settings += &format!("{name} = '{}'\n", value.replace("{logs}", &site.inside(LOGS)).replace('\'', "''"));
        }
        let folder = site.outside(&settings_folder());
        fs::write(folder.join("postgresql.conf"), settings).unwrap();
        fs::write(folder.join("pg_hba.conf"), "local all all trust\nhost all all all trust\n").unwrap();
        fs::write(folder.join("pg_ident.conf"), "").unwrap();

        let process = Process::start("PostgreSQL's start", &mut server(&site, self.on_clock));
        let mut postgres = Postgres { port, process, on_clock: self.on_clock, site };
        postgres.wait_until_ready();
        postgres
    }
}

fn server(site: &Site, on_clock: bool) -> Command {
    let mut command = site.command("sh", on_clock);
    command.args(["-c", r#"exec "$0" -D "$1" >>"$2" 2>&1"#, &program("postgres")]);
    command.args([site.inside(&settings_folder()), site.inside(&Postgres::log_path())]);
    command
}

impl Postgres {
    pub fn builder() -> ServerBuilder<Self> {
        ServerBuilder::new()
    }

    /// A server for a coordinator's store, if `DIMOUT_TEST_STORE` asks for that.
    #[track_caller]
    pub fn as_store() -> Option<Self> {
        match std::env::var("DIMOUT_TEST_STORE").as_deref() {
            Ok("postgres") => Some(Self::builder().start()),
            Ok("sqlite") | Err(_) => None,
            Ok(other) => panic!("DIMOUT_TEST_STORE is sqlite or postgres, not {other}"),
        }
    }

    /// Where the log is on a host.
    pub fn log_path() -> String {
        format!("{LOGS}/postgresql-{}-main.log", version())
    }

    /// For a client anywhere in the estate, or on loopback.
    pub fn url(&self, user: &str) -> String {
        format!("postgres://{user}@{}:{}/dwh", self.site.address(), self.port)
    }

    /// Runs statements in `dwh` as `postgres`, in one transaction. Returns rows as lines, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.sql_as("postgres", sql).ok()
    }

    #[track_caller]
    pub fn sql_as(&self, user: &str, sql: &str) -> Output {
        run(self.client("psql", user).args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql]))
    }

    /// All of `dwh`, with any text within bytes left readable.
    #[track_caller]
    pub fn dump(&self) -> String {
        run(self.client("pg_dump", "postgres").env("PGOPTIONS", "-c bytea_output=escape")).ok()
    }

    /// `psql`, `pgbench` or `pg_dump`, set to connect to `dwh` as `user` from the server's own loopback.
    pub fn client(&self, name: &str, user: &str) -> Command {
        let mut command = self.site.command(&program(name), false);
        command.envs([("PGHOST", "127.0.0.1"), ("PGPORT", &self.port.to_string())]);
        command.envs([("PGUSER", user), ("PGDATABASE", "dwh")]);
        command
    }

    /// The log folder, as the test sees it.
    pub fn log_folder(&self) -> PathBuf {
        self.site.outside(LOGS)
    }

    pub fn log_file(&self) -> PathBuf {
        self.site.outside(&Self::log_path())
    }

    pub fn log(&self) -> String {
        self.site.read(&Self::log_path())
    }

    /// A clean shutdown, after which the logs are complete.
    pub fn stop(&mut self) {
        self.process.signal(Signal::SIGINT);
        self.process.wait();
    }

    /// A shutdown that the next start treats as a crash.
    pub fn crash(&mut self) {
        self.process.signal(Signal::SIGQUIT);
        self.process.wait();
    }

    /// `kill -9` of the server and of all its children.
    #[track_caller]
    pub fn kill(&mut self) {
        let (pid, state) =
            (self.process.pid(), |pid| fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default());
        // Frozen, it starts no more children and reaps none, so these pids stay theirs.
        self.process.freeze();
        eventually("PostgreSQL is frozen", || state(pid).contains(") T "));
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        for child in children.split_whitespace().map(|child| child.parse::<u32>().unwrap()) {
            kill(Pid::from_raw(child as i32), Signal::SIGKILL).unwrap();
            eventually("its child has ended", || state(child).contains(") Z "));
        }
        self.process.kill();
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.process.replace(&mut server(&self.site, self.on_clock));
        self.wait_until_ready();
    }

    /// By its pid file, since a trial connection would be logged.
    #[track_caller]
    fn wait_until_ready(&mut self) {
        let status = format!("/var/lib/postgresql/{}/main/postmaster.pid", version());
        let is_ready = |status: String, pid| status.starts_with(&format!("{pid}\n")) && status.contains("\nready");
        self.process.until_ready(|process| is_ready(self.site.read(&status), process.pid()).then_some(()));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        show_on_failure("PostgreSQL", || self.log());
        // Unlike kill -9, this ends its children and frees its shared memory.
        self.crash();
    }
}

//! An estate, what people do in it, and the judgement at the end of a round.

use std::io::Write;
use std::time::{Duration, Instant};

use dimout_tests::{Agent, Coordinator, Estate, Host, Postgres, Process, Snapshot, eventually, run, until};
use jiff::Timestamp;

use super::harm::Fault;
use super::ledger::{Kind, Ledger, Span};
use super::store::Store;

/// A file and a table whose coverage is that of all the others.
pub const WATCHED: [&str; 2] = ["/srv/out/watched.csv", "public.watched"];
const CONFIG: &str = "shares = ['/srv/out', '/srv/dark']\n[allow]\nbrownout = ['/srv/dark/**']\npause = ['old.sh']\n";
/// Those that brownouts change.
const FOLDERS: [&str; 2] = ["/srv/dark", "/etc/cron.d"];
const READS_IN_A_ROUND: usize = 6;

pub struct World {
    pub seed: u64,
    pub random: fastrand::Rng,
    pub ledger: Ledger,
    pub agent: Agent,
    pub store: Store,
    /// The database that the agent watches.
    pub dwh: Postgres,
    pub host: Host,
    before: [Snapshot; 2],
    /// The names given out: to reads, brownouts, and anything else.
    named: [usize; 3],
    /// How often the agent has been held back for another of its name.
    held_back: usize,
    _reader: Process,
    _estate: Estate,
}

/// A command that may be under way.
pub struct Deciding(String, Process);

impl Deciding {
    pub fn wait(mut self, ledger: &mut Ledger) {
        if self.1.wait() != Some(0) {
            ledger.note_unanswered(&self.0);
        }
    }
}

/// With no digits, by which files would be taken for a family.
fn name(number: usize) -> String {
    format!("{number:03x}")
        .chars()
        .map(|digit| b"ghjklmnpqrstvwxz"[digit.to_digit(16).unwrap() as usize] as char)
        .collect()
}

impl World {
    pub fn run(seed: u64, on_postgres: bool, faults: &[Fault]) {
        Self::with(seed, on_postgres, faults.len(), |world| faults.iter().for_each(|fault| world.round(*fault)));
    }

    /// On a thread of its own, since it changes the thread's mounts.
    pub fn with(seed: u64, on_postgres: bool, rounds: usize, work: impl FnOnce(&mut Self) + Send) {
        let thread = std::thread::Builder::new().name(format!("seed {seed}"));
        let live = || work(&mut Self::new(seed, on_postgres, rounds));
        std::thread::scope(|scope| _ = thread.spawn_scoped(scope, live).unwrap());
    }

    fn new(seed: u64, on_postgres: bool, rounds: usize) -> Self {
        let estate = Estate::new();
        let (host, store) =
            (estate.host("etl01"), if on_postgres { Store::on_postgres } else { Store::on_sqlite }(&estate));
        host.sh(&format!("mkdir -p {0}; mount -t tmpfs -o size=48m,mode=700 state {0}", Agent::STATE)).ok();
        host.write("/etc/cron.d/old", "0 3 * * * etl /opt/old.sh\n");
        host.write(WATCHED[0], "1\n");
        let names: Vec<_> = (0..(rounds + 1) * READS_IN_A_ROUND).map(name).collect();
        names.iter().for_each(|name| host.write(&format!("/srv/out/{name}.csv"), "1\n"));
        names[..rounds].iter().for_each(|name| host.write(&format!("/srv/dark/{name}.csv"), "1\n"));
        // It lives on, since in the rig a frozen agent cannot tell which host a process that has ended was on.
        host.sh_as("bi", "mkfifo /tmp/to-read; : > /tmp/read").ok();
        let _reader =
            host.spawn_as("bi", "while read -r file; do : < $file; echo $file > /tmp/read; done <> /tmp/to-read");
        let dwh = Postgres::builder().set("log_statement", "all").start_on(&host);
        let tables: String = names.iter().map(|name| format!("CREATE TABLE t_{name} ();")).collect();
        run(dwh.client("psql", "postgres").env("PGOPTIONS", "-c log_statement=none").args(["-Xqc", &tables])).ok();
        dwh.sql("CREATE TABLE public.watched (id int)");
        // A query in the log is part of the proof that all are logged.
        dwh.sql("SELECT * FROM public.watched");
        let (before, agent) = (FOLDERS.map(|folder| host.snapshot(folder)), host.agent(&store.coordinators[0], CONFIG));
        let (random, (ledger, named, held_back)) = (fastrand::Rng::with_seed(seed), Default::default());
        let mut world =
            Self { seed, random, ledger, agent, store, dwh, host, before, named, held_back, _reader, _estate: estate };
        world.wait_for_coverage();
        world
    }

    fn name(&mut self, series: usize) -> String {
        self.named[series] += 1;
        name(self.named[series] - 1)
    }

    fn now(&self) -> Timestamp {
        self.host.clock().now()
    }

    fn any_coordinator(&mut self) -> &Coordinator {
        &self.store.coordinators[self.random.usize(..self.store.coordinators.len())]
    }

    /// A file and a table. The pause after it lets what follows meet them anywhere on their way.
    pub fn read(&mut self) {
        self.read_at_once();
        std::thread::sleep(Duration::from_millis(self.random.u64(..600)));
    }

    pub fn read_at_once(&mut self) {
        let (name, began) = (self.name(0), self.now());
        let (file, table) = (format!("/srv/out/{name}.csv"), format!("public.t_{name}"));
        let mut fifo = std::fs::File::options().write(true).open(self.host.path("/tmp/to-read")).unwrap();
        fifo.write_all(format!("{file}\n").as_bytes()).unwrap();
        eventually("the file is read", || self.host.read("/tmp/read").trim() == file);
        let between = self.now();
        self.dwh.sql(&format!("SELECT * FROM {table}"));
        self.ledger.note(Kind::File, &file, began, between);
        self.ledger.note(Kind::Table, &table, between, self.now());
    }

    pub fn add_job(&mut self) {
        let job = format!("{}.sh", self.name(2));
        self.host.append("/etc/crontab", format!("0 4 * * * etl /opt/{job}\n"));
        self.ledger.note(Kind::Job, &job, self.now(), self.now());
    }

    pub fn decide(&mut self) -> Deciding {
        let name = format!("team-{}", self.name(2));
        self.ledger.note(Kind::Decision, &name, self.now(), self.now());
        let mut command = self.any_coordinator().command();
        let process = Process::start(
            "a decision",
            command.args(["set", WATCHED[0], &format!("owner={name}"), "--reason", &name]),
        );
        Deciding(name, process)
    }

    /// Denies a file, renames one or pauses a job, for two minutes. Gives the window's id.
    pub fn darken(&mut self) -> String {
        let file = format!("/srv/dark/{}.csv", self.name(1));
        let target: &[&str] = match self.random.u8(..4) {
            0 => &[&file, "--rename"],
            1 => &["job:old.sh"],
            _ => &[&file],
        };
        let coordinator = self.any_coordinator();
        let window = until("a brownout starts", || {
            _ = coordinator.run(&["set", target[0], "critical=no"]);
            let output = coordinator
                .run(&[&["brownout", "start", "--for", "2m", "--announced", "here", "--json"], target].concat());
            if output.succeeded() { Ok(output.json()) } else { Err(output) }
        });
        let began = self.now();
        if target == [&file] && !run(self.host.command("bi", "cat").arg(&file)).succeeded() {
            self.ledger.note(Kind::Refusal, &file, began, self.now());
        }
        window["id"].as_str().unwrap().to_owned()
    }

    /// What is not as it was.
    pub fn changes(&self) -> Vec<String> {
        let latest = format!("/srv/dark/{}.csv", name(self.named[1].saturating_sub(1)));
        if std::fs::read(self.host.path(&latest)).is_err() || self.host.path("/etc/cron.d/.old.dimout").exists() {
            return vec!["a file is denied or aside".into()];
        }
        let changes = |(before, folder)| crate::brownouts::changes(before, &self.host, folder);
        self.before.iter().zip(FOLDERS).flat_map(changes).collect()
    }

    /// Passes the brownout's deadline, unless it has ended.
    pub fn run_out(&self) {
        if !self.changes().is_empty() {
            self.host.clock().advance("2m");
        }
        until("the host is as it was", || none(self.changes()));
    }

    /// How far it reaches, and its gaps.
    pub fn coverage(&self, dataset: &str) -> (Option<Timestamp>, Vec<Span>) {
        let shown = self.store.coordinators[0].run(&["show", dataset, "--json"]).json();
        let (coverage, time) = (&shown["dataset"]["coverage"], |at: &serde_json::Value| at.as_str()?.parse().ok());
        let gaps = coverage["gaps"].as_array().into_iter().flatten();
        let spans = gaps.filter_map(|gap| time(&gap["from"]).zip(time(&gap["to"])));
        (time(&coverage["to"]), spans.collect())
    }

    /// Until now. Coverage is reported once a minute, so the clock is stepped: ever more seldom, or a batch on
    /// its way would seem so late that the host's clock is taken to be wrong.
    pub fn wait_for_coverage(&mut self) {
        let (wanted, began, mut step_after) = (self.now(), Instant::now(), Duration::ZERO);
        until("the agent is watching", || {
            let held_back = self.agent.process.log().matches("another agent has just reported").count();
            if std::mem::replace(&mut self.held_back, held_back) < held_back {
                self.host.clock().advance("3m");
            }
            if began.elapsed() >= step_after {
                self.host.clock().advance("61s");
                step_after = began.elapsed() * 2 + Duration::from_secs(4);
            }
            std::thread::sleep(Duration::from_millis(700));
            WATCHED.iter().try_for_each(|dataset| match self.coverage(dataset).0 {
                to if to >= Some(wanted) => Ok(()),
                to => Err(format!("{}: {dataset} is covered to {to:?}, and not {wanted}", self.ledger)),
            })
        })
    }

    pub fn complaints(&mut self) -> Vec<String> {
        let mut ledger = std::mem::take(&mut self.ledger);
        let gaps = |kind, name: &str| self.coverage(if kind == Kind::Table { WATCHED[1] } else { name }).1;
        let complaints = ledger.complaints(&self.store.counts(), gaps);
        self.ledger = ledger;
        complaints
    }

    pub fn settle(&mut self) {
        self.wait_for_coverage();
        let what = format!("the store agrees with {}", self.ledger);
        until(&what, || none(self.complaints()).inspect_err(|_| std::thread::sleep(Duration::from_millis(300))));
        let open = "SELECT id FROM brownouts WHERE is_open = 1";
        until(&format!("every window is closed after {}", self.ledger), || {
            none(self.store.sql(open).lines().map(Into::into).collect())
        });
        let holds = self.host.path(&format!("{}/holds", Agent::STATE));
        eventually("no journal is left", || std::fs::read_dir(&holds).into_iter().flatten().count() == 0);
        assert_eq!(self.changes(), [""; 0]);
        assert!(
            self.agent.process.is_running() && self.store.coordinators.iter_mut().all(|it| it.process.is_running())
        );
    }
}

fn none(complaints: Vec<String>) -> Result<(), String> {
    if complaints.is_empty() { Ok(()) } else { Err(complaints.join("\n")) }
}

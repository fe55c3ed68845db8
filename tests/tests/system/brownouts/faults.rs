//! Every kind of target, with a fault beside every write of the journal.
//!
//! A round opens one window of each kind, stops all their guards at one write (by the gate in a
//! debug build's journal), injects the fault, lets them go on, and passes the deadline.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use dimout_tests::{Agent, Estate, MariaDb, Postgres, Process, Snapshot, eventually, until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Scene, changes, jobs, mariadb, postgres};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillAgent,
    FreezeAgent,
    KillGuard,
    FreezeGuard,
    KillBothAndRestart,
    KillCoordinator,
    CutNetwork,
    FillDisk,
    StepClockOn,
    StepClockBack,
}
use Fault::*;

const TARGETS: [&[&str]; 9] = [
    &["denied.csv"],
    &["renamed.csv", "--rename"],
    &["job:old.sh"],
    &["public.revoked"],
    &["public.moved", "--rename"],
    &["account:dwh:bi", "--not-critical"],
    &["stock", "--deny", "both"],
    &["account:shop:clerk", "--not-critical"],
    &["acted.csv", "--begin", "dark", "--undo", "light"],
];
/// Each is a small file system of its own.
const DISKS: [&str; 3] = [Agent::STATE, "/srv/out", "/etc/cron.d"];

struct Rounds {
    scene: Scene,
    postgres: Postgres,
    mariadb: MariaDb,
    before: ([Snapshot; 2], String, String),
}

/// From the deadline (or the restart) until all was seen to be back, and the longest that a reader waited.
type Times = (Duration, Duration);

impl Rounds {
    fn new() -> Self {
        let estate = Estate::new();
        let host = estate.host("etl01");
        DISKS.iter().for_each(|disk| {
            _ = host.sh(&format!("mkdir -p {disk}; mount -t tmpfs -o size=32m,mode=755 disk {disk}")).ok()
        });
        ["denied", "renamed", "acted"]
            .iter()
            .for_each(|name| host.write_as("etl", &format!("/srv/out/{name}.csv"), "1\n"));
        host.write("/etc/cron.d/old", "0 3 * * * etl /opt/old.sh\n");
        jobs::add_actions(&host);
        let (postgres, mariadb) = (Postgres::builder().start_on(&host), MariaDb::builder().start_on(&host));
        postgres.sql("CREATE ROLE bi LOGIN; CREATE TABLE revoked (id int); CREATE TABLE moved (id int); GRANT SELECT ON revoked TO bi");
        mariadb.sql(mariadb::SETUP);
        let allow = "brownout = ['/srv/out/**', 'dwh:*', 'shop:*', 'account:*']\npause = ['*']\nactions = '/etc/dimout/actions'";
        let config = format!("shares = ['/srv/out']\n{}{}[allow]\n{allow}", postgres::DATABASE, mariadb::DATABASE);
        let before = (
            [DISKS[1], DISKS[2]].map(|disk| host.snapshot(disk)),
            postgres.sql(postgres::STANDING),
            mariadb.sql(mariadb::STANDING),
        );
        let scene = Scene::new(estate, host, &config);
        TARGETS
            .iter()
            .filter(|target| !target[0].starts_with("account"))
            .for_each(|target| scene.set(target[0], "critical=no"));
        Self { scene, postgres, mariadb, before }
    }

    /// What is not as it was.
    fn changes(&self) -> Vec<String> {
        let (host, (folders, in_postgres, in_mariadb)) = (&self.scene.host, &self.before);
        let renamed = ["/srv/out/.renamed.csv.dimout", "/etc/cron.d/.old.dimout", "/srv/dark"];
        if std::fs::read(host.path("/srv/out/denied.csv")).is_err()
            || renamed.iter().any(|path| host.path(path).exists())
        {
            return vec!["a file is denied or aside".into()];
        }
        let mut found: Vec<_> =
            folders.iter().zip(&DISKS[1..]).flat_map(|(before, disk)| changes(before, host, disk)).collect();
        found.retain(|change| change != "./filler: new");
        found.extend((self.postgres.sql(postgres::STANDING) != *in_postgres).then(|| "PostgreSQL".into()));
        let now = self.mariadb.sql_as("root", mariadb::STANDING);
        found.extend((!now.succeeded() || now.ok() != *in_mariadb).then(|| "MariaDB".into()));
        found
    }

    fn round(&mut self, gate: &str, fault: Fault) -> Times {
        let (denied, is_over) = (self.scene.host.path("/srv/out/denied.csv"), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                let (mut longest, since) = (Duration::ZERO, Instant::now());
                while !is_over.load(Ordering::Relaxed) && since.elapsed() < dimout_tests::PATIENCE {
                    let began = Instant::now();
                    _ = std::fs::read(&denied);
                    longest = longest.max(began.elapsed());
                    std::thread::sleep(Duration::from_millis(100));
                }
                longest
            });
            let back_after = self.hold_and_harm(gate, fault);
            is_over.store(true, Ordering::Relaxed);
            (back_after, reader.join().unwrap())
        })
    }

    fn hold_and_harm(&mut self, gate: &str, fault: Fault) -> Duration {
        let (host, gates) = (self.scene.host.clone(), format!("{}/gate", Agent::STATE));
        eventually("the job is enabled", || self.scene.coordinator.json(&["show", "old.sh"])["job"]["enabled"] == true);
        host.write(&format!("{gates}/{gate}"), "");
        // With the clock stepped back, only time that really passes can end a window.
        let seconds = if fault == StepClockBack { 12 } else { 3600 };
        let start = |target: &&[&str]| {
            let mut command = self.scene.coordinator.command();
            Process::start(
                target[0],
                command
                    .args(["brownout", "start", "--announced", "here", "--for", &format!("{seconds}s")])
                    .args(*target),
            )
        };
        let mut starts: Vec<_> = TARGETS.iter().map(start).collect();
        let is_undoing = gate.contains("undo");
        if is_undoing {
            starts.iter_mut().for_each(|start| assert_eq!(start.wait(), Some(0), "{}", start.log()));
            assert!(!self.changes().is_empty());
            host.clock().advance("1h");
        }
        let guards = until(&format!("every guard is {gate}"), || {
            let names = std::fs::read_dir(host.path(&gates))
                .unwrap()
                .map(|entry| entry.unwrap().file_name().into_string().unwrap());
            let guards: Vec<_> = names
                .filter_map(|name| name.split_once('.').map(|(id, pid)| (id.to_owned(), pid.to_owned())))
                .collect();
            let is_all = guards.iter().map(|guard| &guard.0).collect::<BTreeSet<_>>().len() == TARGETS.len();
            if is_all { Ok(guards) } else { Err(starts.iter().map(Process::log).collect::<String>()) }
        });
        let left = Duration::from_secs(if fault == StepClockBack && !is_undoing { seconds } else { 0 });
        let latest_deadline = Instant::now() + left;
        self.inject(fault, &guards);
        std::fs::remove_dir_all(host.path(&gates)).unwrap();
        if !is_undoing && fault != StepClockBack {
            // Time for the change to be made, if it still is.
            std::thread::sleep(Duration::from_millis(700));
            host.clock().advance("1h");
        }
        std::thread::sleep(latest_deadline.saturating_duration_since(Instant::now()));
        let deadline = Instant::now();
        let all_is_back = |rounds: &Self| {
            Some(rounds.changes()).filter(|found| !found.is_empty()).map_or(Ok(()), |found| Err(found.join("\n")))
        };
        until(&format!("all is back after {fault:?} {gate}"), || all_is_back(self));
        let back_after = deadline.elapsed();

        self.mend(fault);
        until(&format!("every window is closed after {fault:?} {gate}"), || {
            let windows = self.scene.coordinator.json(&["brownout", "list"])["brownouts"].take();
            let open = windows
                .as_array()
                .unwrap()
                .iter()
                .find(|one| !["done", "aborted", "failed"].contains(&one["state"].as_str().unwrap()));
            open.map_or(Ok(()), |window| Err(format!("{window:#}")))
        });
        eventually("no journal is left", || {
            std::fs::read_dir(host.path(&format!("{}/holds", Agent::STATE))).unwrap().count() == 0
        });
        assert_eq!(all_is_back(self), Ok(()), "{fault:?} {gate}");
        back_after
    }

    fn inject(&mut self, fault: Fault, guards: &[(String, String)]) {
        let Scene { agent, coordinator, host, .. } = &mut self.scene;
        let signal_guards = |signal| guards.iter().for_each(|(id, pid)| signal_guard(id, pid, signal));
        match fault {
            KillAgent => agent.process.kill(),
            FreezeAgent => agent.process.freeze(),
            KillGuard => signal_guards(Signal::SIGKILL),
            FreezeGuard => signal_guards(Signal::SIGSTOP),
            KillBothAndRestart => {
                agent.process.kill();
                signal_guards(Signal::SIGKILL);
                agent.restart();
            }
            KillCoordinator => coordinator.process.kill(),
            CutNetwork => host.cut_link(),
            FillDisk => DISKS.iter().for_each(|disk| _ = host.sh(&format!("cat /dev/zero > {disk}/filler")).failed()),
            StepClockOn => host.clock().advance("2d"),
            StepClockBack => host.clock().advance("-2d"),
        }
    }

    fn mend(&mut self, fault: Fault) {
        let Scene { agent, coordinator, host, .. } = &mut self.scene;
        match fault {
            KillAgent => agent.restart(),
            FreezeAgent => agent.process.thaw(),
            KillCoordinator => coordinator.restart(),
            CutNetwork => host.mend_link(),
            FillDisk => DISKS.iter().for_each(|disk| _ = host.sh(&format!("rm {disk}/filler")).ok()),
            StepClockBack => host.clock().advance("2d"),
            KillGuard | FreezeGuard | KillBothAndRestart | StepClockOn => {}
        }
    }
}

/// Only if that pid is still the guard of that hold.
pub fn signal_guard(id: &str, pid: &str, signal: Signal) {
    if std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains(&format!("guard\0{id}")))
    {
        _ = kill(Pid::from_raw(pid.parse().unwrap()), signal);
    }
}

#[test]
fn a_few_faults_leave_nothing_changed() {
    let mut rounds = Rounds::new();
    for (gate, fault) in [
        ("after-applying", FreezeAgent),
        ("before-held", KillBothAndRestart),
        ("after-held", FillDisk),
        ("after-undoing", KillGuard),
    ] {
        rounds.round(gate, fault);
    }
}

#[test]
fn a_frozen_listener_is_killed_by_the_kernel_even_with_the_agent_gone() {
    let mut scene = Scene::with_files(|_| {});
    let gates = format!("{}/gate", Agent::STATE);
    scene.host.write(&format!("{gates}/after-held"), "");
    let id = scene.start("revenue.csv", &[]);
    let name =
        |entry: std::fs::DirEntry| entry.file_name().to_str()?.strip_prefix(&format!("{id}.")).map(str::to_owned);
    let pid = until("it names itself", || {
        std::fs::read_dir(scene.host.path(&gates)).unwrap().flatten().find_map(name).ok_or("")
    });
    scene.agent.process.kill();
    signal_guard(&id, &pid, Signal::SIGSTOP);
    eventually("the reader gets through", || scene.host.sh("cat /srv/out/revenue.csv").succeeded());
}

#[test]
fn no_reader_is_left_waiting_by_a_guard_that_ends() {
    let scene = Scene::with_files(|_| {});
    let read = |name| {
        scene.host.spawn_as(
            "bi",
            &format!("while :; do true < /srv/out/revenue.csv || :; echo >> /tmp/{name}; done 2> /dev/null"),
        )
    };
    let names = ["a", "b", "c"];
    let _readers = names.map(read);
    for _ in 0..5 {
        scene.abort(&scene.start("revenue.csv", &[]));
        let turns =
            || names.map(|name| scene.host.path(&format!("/tmp/{name}")).metadata().map_or(0, |file| file.len()));
        let so_far = turns();
        eventually("every reader goes on", || turns().iter().zip(so_far).all(|(now, before)| *now > before + 2));
    }
}

mod full {
    use super::*;

    fn beside_every_write(fault: Fault) {
        let (mut rounds, mut slow) = (Rounds::new(), Vec::new());
        for phase in ["applying", "held", "undoing", "undone"] {
            for gate in [format!("before-{phase}"), format!("after-{phase}")] {
                let (back_after, longest_read) = rounds.round(&gate, fault);
                let line = format!("{fault:?} {gate}: back after {back_after:.2?}, longest read {longest_read:.2?}");
                println!("{line}");
                slow.extend(
                    (back_after > Duration::from_secs(2) || longest_read > Duration::from_secs(5)).then_some(line),
                );
            }
        }
        assert!(slow.is_empty(), "{slow:#?}");
    }

    macro_rules! matrix {
        ($($name:ident: $fault:ident,)*) => {$(
            #[test]
            #[ignore = "long"]
            fn $name() {
                beside_every_write($fault);
            }
        )*};
    }

    matrix! {
        kill_the_agent: KillAgent,
        freeze_the_agent: FreezeAgent,
        kill_the_guard: KillGuard,
        freeze_the_guard: FreezeGuard,
        kill_both_and_restart: KillBothAndRestart,
        kill_the_coordinator: KillCoordinator,
        cut_the_network: CutNetwork,
        fill_the_disk: FillDisk,
        step_the_clock_on: StepClockOn,
        step_the_clock_back: StepClockBack,
    }

    #[test]
    #[ignore = "long"]
    fn an_abort_takes_less_than_a_second() {
        let rounds = Rounds::new();
        for target in TARGETS {
            let id = rounds.scene.start(target[0], &target[1..]);
            let began = Instant::now();
            // It answers once the host has reported the undo.
            rounds.scene.coordinator.run(&["brownout", "abort", &id]).ok();
            let took = began.elapsed();
            println!("{}: {took:.2?}", target[0]);
            assert!(rounds.changes().is_empty() && took < Duration::from_secs(1));
        }
    }
}

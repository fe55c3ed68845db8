//! The faults, and how each is mended.

use std::fs;

use dimout_tests::{Agent, Postgres, eventually};
use nix::sys::signal::Signal;

use super::world::World;
use crate::brownouts::faults::signal_guard;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillAgent,
    KillAgentAndGuard,
    KillCoordinator,
    KillPostgres,
    CutAgent,
    CutStore,
    FillAgentDisk,
    FillStoreDisk,
    DamageOutbox,
    RollBack,
    CopyTruncate,
    Restore,
}
use Fault::*;

impl World {
    /// Takes what is later put back.
    pub fn prepare(&mut self, fault: Fault) {
        match fault {
            RollBack => {
                self.agent.process.freeze();
                self.host.sh(&format!("rm -rf /var/snapshot; cp -a {} /var/snapshot", Agent::STATE)).ok();
                self.agent.process.thaw();
            }
            Restore => {
                self.ledger.note_stored(&self.store.counts());
                self.ledger.note_backup();
                self.store.command("backup", &[]);
            }
            _ => return,
        }
        // It takes a new key at its start, which one side then forgets.
        if self.random.bool() {
            let logged = self.agent.process.log().len();
            self.agent.restart();
            eventually("the agent reports", || self.agent.process.log()[logged..].contains("reporting to"));
        }
    }

    pub fn inject(&mut self, fault: Fault, window: &str) {
        self.ledger.note_stored(&self.store.counts());
        match fault {
            KillAgent => self.agent.process.kill(),
            KillAgentAndGuard => self.kill_agent_and_guard(window),
            KillCoordinator => {
                let killed = self.random.usize(1..=self.store.coordinators.len());
                self.store.coordinators[..killed].iter_mut().for_each(|coordinator| coordinator.process.kill());
            }
            KillPostgres => self.store.postgres.as_mut().unwrap().0.kill(),
            CutAgent => self.host.cut_link(),
            CutStore => self.store.postgres.as_ref().unwrap().1.cut_link(),
            FillAgentDisk => _ = self.host.sh(&format!("cat /dev/zero > {}/filler", Agent::STATE)).failed(),
            FillStoreDisk => self.store.in_folder("! cat /dev/zero > filler"),
            // So that findings wait in the outbox.
            DamageOutbox => self.host.cut_link(),
            RollBack if self.random.bool() => self.host.cut_link(),
            CopyTruncate => self.copy_and_truncate(),
            RollBack | Restore => {}
        }
    }

    pub fn mend(&mut self, fault: Fault, window: &str) {
        match fault {
            KillAgent | KillAgentAndGuard => self.agent.restart(),
            KillCoordinator => {
                let coordinators = self.store.coordinators.iter_mut();
                coordinators.for_each(|it| {
                    if !it.process.is_running() {
                        it.restart()
                    }
                });
            }
            KillPostgres => self.store.postgres.as_mut().unwrap().0.restart(),
            CutAgent => {
                // The agent then comes back to a connection that the other end has forgotten.
                if self.random.bool() {
                    self.store.coordinators[0].restart();
                }
                self.host.mend_link();
            }
            CutStore => self.store.postgres.as_ref().unwrap().1.mend_link(),
            FillAgentDisk => _ = self.host.sh(&format!("rm {}/filler", Agent::STATE)).ok(),
            FillStoreDisk => self.store.in_folder("rm filler"),
            DamageOutbox => {
                self.agent.process.kill();
                self.damage_outbox();
                self.host.mend_link();
                self.agent.restart();
            }
            RollBack => {
                self.kill_agent_and_guard(window);
                self.host.sh(&format!("rm -rf {0}/*; cp -aT /var/snapshot {0}", Agent::STATE)).ok();
                self.host.mend_link();
                self.agent.restart();
            }
            CopyTruncate => self.agent.process.thaw(),
            Restore => {
                self.store.command("restore", &["--replace"]);
                self.ledger.note_restore();
            }
        }
        self.store.wait();
    }

    fn kill_agent_and_guard(&mut self, window: &str) {
        self.agent.process.kill();
        for process in fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().into_string().ok()) {
            if process.parse::<u32>().is_ok() {
                signal_guard(window, &process, Signal::SIGKILL);
            }
        }
    }

    /// As logrotate does it, with a statement between the two steps. A frozen agent is sure to miss that.
    fn copy_and_truncate(&mut self) {
        if self.seed % 4 != 3 {
            self.agent.process.freeze();
        }
        let log = Postgres::log_path();
        let shift = format!("for n in 2 1; do [ ! -e {log}.$n ] || mv {log}.$n {log}.$((n + 1)); done");
        self.host.sh(&format!("{shift}; cp {log} {log}.1")).ok();
        self.read_at_once();
        self.host.sh(&format!(": > {log}")).ok();
    }

    fn damage_outbox(&mut self) {
        let folder = self.host.path(&format!("{}/outbox", Agent::STATE));
        let mut bytes = fs::read(folder.join("db")).unwrap();
        let used = bytes.iter().rposition(|byte| *byte != 0).unwrap() + 1;
        let back = if self.random.bool() { used } else { used.min(4000) };
        let from = used - self.random.usize(1..=back);
        match self.random.u8(..4) {
            0 => return fs::remove_dir_all(folder).unwrap(),
            1 => bytes.truncate(from),
            2 => bytes[from] ^= 1,
            _ => self.random.fill(&mut bytes[from..used.min(from + 4096)]),
        }
        fs::write(folder.join("db"), bytes).unwrap();
    }
}

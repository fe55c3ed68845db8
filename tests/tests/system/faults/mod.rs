//! Seeded rounds of faults on real processes, judged against a ledger of what really happened.
//!
//! In each round people read files and tables, a job is added, decisions are made and a brownout is open, while
//! one fault strikes. It is then mended, and the store is compared with the ledger, and the host with how it began.

mod harm;
mod ledger;
mod store;
mod world;

use harm::Fault::{self, *};
use ledger::Kind;
use world::World;

const ON_EITHER: [Fault; 8] =
    [KillAgent, KillAgentAndGuard, KillCoordinator, CutAgent, FillAgentDisk, DamageOutbox, RollBack, CopyTruncate];
const ON_SQLITE: [Fault; 2] = [Restore, FillStoreDisk];
const ON_POSTGRES: [Fault; 3] = [Restore, KillPostgres, CutStore];

impl World {
    fn round(&mut self, fault: Fault) {
        let began = std::time::Instant::now();
        self.ledger.begin_round(fault);
        self.read();
        let window = self.darken();
        self.prepare(fault);
        self.add_job();
        self.decide().wait(&mut self.ledger);
        self.read();
        self.inject(fault, &window);
        let decision = self.decide();
        self.read();
        // With agent and guard both gone, nobody is there to undo.
        if self.random.bool() && fault != KillAgentAndGuard {
            self.run_out();
        }
        self.read();
        self.mend(fault, &window);
        decision.wait(&mut self.ledger);
        self.read();
        self.run_out();
        self.settle();
        println!("seed {}, {} in {:.1?}", self.seed, self.ledger, began.elapsed());
    }
}

#[test]
fn a_few_on_sqlite() {
    World::run(1, false, &[RollBack, Restore, FillAgentDisk]);
}

#[test]
fn a_few_on_postgres() {
    World::run(2, true, &[KillPostgres, CopyTruncate, DamageOutbox]);
}

#[test]
fn each_check_can_fail() {
    World::with(3, false, 2, |world| {
        world.ledger.begin_round(KillCoordinator);
        world.decide().wait(&mut world.ledger);
        world.add_job();
        world.read();
        world.settle();
        let mut complains = |sql: &str, words: &str| {
            world.store.sql(sql);
            let complaints = world.complaints().join("\n");
            assert!(complaints.contains(words), "no \"{words}\" after {sql}: {complaints}");
        };
        complains("UPDATE edges SET reads = reads * 2 WHERE sensor = 'fanotify'", "File counted 2 times");
        complains("UPDATE edges SET reads = 0 WHERE sensor <> 'fanotify'", "Table lost");
        complains(
            "INSERT INTO trail SELECT -number, at, who, action, subject_id, subject, detail, reason, hash FROM trail",
            "Decision counted 2 times",
        );
        complains("DELETE FROM trail", "Decision lost");

        // A read that may have been lost, at a time that the coordinator says was watched.
        let at = world.coverage(world::WATCHED[0]).0.unwrap();
        world.ledger.begin_round(KillAgent);
        world.ledger.note(Kind::File, world::WATCHED[0], at, at);
        assert!(world.complaints().iter().any(|complaint| complaint.contains("File missing, and in no gap")));

        assert_eq!(world.changes(), [""; 0]);
        world.darken();
        assert_ne!(world.changes(), [""; 0]);
    });
}

mod full {
    use super::*;

    const ESTATES: u64 = 8;
    const ROUNDS: usize = 25;

    /// `DIMOUT_FAULT_SEED` runs one estate alone, with any seed. Those with an odd seed are on PostgreSQL.
    #[test]
    #[ignore = "long"]
    fn two_hundred_rounds() {
        let only = std::env::var("DIMOUT_FAULT_SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
        std::thread::scope(|scope| {
            for seed in only.map_or(0..ESTATES, |seed| seed..seed + 1) {
                let on_postgres = seed % 2 == 1;
                let kinds = [&ON_EITHER[..], if on_postgres { &ON_POSTGRES } else { &ON_SQLITE }].concat();
                let (mut random, mut faults) = (fastrand::Rng::with_seed(seed), kinds.repeat(2));
                faults.resize_with(ROUNDS, || kinds[random.usize(..kinds.len())]);
                random.shuffle(&mut faults);
                scope.spawn(move || World::run(seed, on_postgres, &faults));
            }
        });
    }
}

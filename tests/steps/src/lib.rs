//! Steps on a real agent, with no runbook. The test writes its orders in the store of a running
//! coordinator, as a second coordinator would. It is a crate apart, since it links the coordinator.
#![cfg(test)]

mod actions;
mod checks;
mod faults;
mod jobs;
mod timers;

use dimout_coordinator::store::{Db, Id, Store};
use dimout_coordinator::{App, holds, steps};
use dimout_model::clock::{HOUR, MINUTE};
use dimout_model::{Clock, Millis, Result};
use dimout_proto::changes::Hold;
use dimout_proto::steps::{Action, Job, Order, Verdict, Word, Work, work::Kind};
use dimout_tests::{Agent, Coordinator, Estate, Host, until};
use tokio::runtime::Runtime;

const ALLOW: &str = "[allow]\npause = ['*.sh']\nrun = ['*.sh']\nactions = 'actions'\ncompare = ['/srv/**', '*:*']\n";
const DIARY: &str = "/srv/notes/diary";

struct Scene {
    app: App,
    runtime: Runtime,
    agent: Agent,
    coordinator: Coordinator,
    host: Host,
    _estate: Estate,
}

struct Session<'a> {
    scene: &'a Scene,
    id: Id,
}

impl Scene {
    /// `prepare` gives the agent's settings.
    fn new(user: &str, prepare: impl FnOnce(&Host) -> String) -> Self {
        let estate = Estate::new();
        let (host, coordinator) = (estate.host("etl01"), estate.coordinator());
        host.write(DIARY, "");
        host.sh(&format!("chmod 666 {DIARY}; mkdir -p /etc/dimout/actions")).ok();
        let agent = host.agent_as(user, &coordinator, &prepare(&host));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let app = runtime.block_on(async {
            let store = match coordinator.postgres() {
                Some(postgres) => Store::postgres(&postgres.url("postgres")).await.unwrap(),
                None => Store::sqlite(&coordinator.data().join("dimout.db")).await.unwrap(),
            };
            let clock = Clock::with_offset_file(&coordinator.data().with_file_name("clock"));
            App::new(store, clock, String::new(), String::new()).await.unwrap()
        });
        Self { app, runtime, agent, coordinator, host, _estate: estate }
    }

    fn plain() -> Self {
        Self::new("root", |_| ALLOW.into())
    }

    /// An action that writes its name in the diary, and then runs `script`.
    fn action(&self, name: &str, script: &str) {
        self.host
            .write(&format!("/etc/dimout/actions/{name}"), format!("#!/bin/sh\necho {name} >> {DIARY}\n{script}\n"));
    }

    fn diary(&self) -> String {
        self.host.read(DIARY).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn diary_becomes(&self, expected: &str) {
        until(expected, || if self.diary() == expected { Ok(()) } else { Err(self.diary()) });
    }

    fn store<T>(&self, work: impl AsyncFn(&mut Db) -> Result<T>) -> T {
        let attempt = async || {
            let mut db = self.app.store.write().await?;
            let outcome = work(&mut db).await?;
            db.commit().await.map(|()| outcome)
        };
        // SQLite refuses a second writer whose transaction began by reading.
        until("the store is free", || self.runtime.block_on(attempt()))
    }

    /// For an hour.
    #[track_caller]
    fn open(&self, lasting: bool) -> Session<'_> {
        let (id, now) = (Id::random(), self.app.clock.now());
        self.store(async |db| steps::open(db, id, Id::host("etl01"), now, now + HOUR, lasting).await);
        let session = Session { scene: self, id };
        session.phase("held");
        session
    }

    #[track_caller]
    fn ask(&self, kind: Kind) -> Verdict {
        let works = vec![Work { kind: Some(kind) }];
        let asking = || self.runtime.block_on(steps::ask(&self.app, Id::host("etl01"), works.clone(), HOUR));
        until("the host answers", asking).remove(0)
    }
}

impl Session<'_> {
    fn order(&self, id: &str, kind: Kind, timeout: Millis) {
        let order = Order { id: id.into(), work: Some(Work { kind: Some(kind) }), timeout, ..Order::default() };
        self.scene.store(async |db| steps::order(db, self.id, &order).await);
    }

    #[track_caller]
    fn last_word(&self, id: &str) -> Word {
        until(&format!("{id} is over"), || match self.scene.store(async |db| steps::word(db, self.id, id).await) {
            Some(word) if steps::is_over(&word) => Ok(word),
            word => Err(format!("{word:?}")),
        })
    }

    /// Orders each at once, and expects the state and the part of the summary that go with it.
    #[track_caller]
    fn expect<const N: usize>(&self, orders: [(Kind, &str, &str); N]) -> [Word; N] {
        let ids = orders.each_ref().map(|_| Id::random().to_string());
        ids.iter().zip(&orders).for_each(|(id, (kind, ..))| self.order(id, kind.clone(), 5 * MINUTE));
        let words = ids.map(|id| self.last_word(&id));
        for (word, (_, state, said)) in words.iter().zip(orders) {
            assert!(word.state == state && word.summary.contains(said), "not {state}, \"{said}\": {word:#?}");
        }
        words
    }

    #[track_caller]
    fn done(&self, kind: Kind) -> Word {
        let [word] = self.expect([(kind, "done", "")]);
        word
    }

    #[track_caller]
    fn phase(&self, phase: &str) -> Hold {
        until(&format!("it is {phase}"), || match self.scene.store(async |db| holds::report(db, self.id).await) {
            Some(hold) if hold.phase == phase => Ok(hold),
            hold => Err(format!("{hold:?}")),
        })
    }

    #[track_caller]
    fn release(&self, phase: &str) -> Hold {
        self.scene.store(async |db| steps::release(db, self.id).await);
        self.phase(phase)
    }

    #[track_caller]
    fn keep(&self) {
        self.scene.store(async |db| steps::keep(db, self.id).await);
        self.phase("kept");
    }
}

fn action(name: &str, undo: &str) -> Kind {
    Kind::Action(Action { name: name.into(), undo: undo.into() })
}

/// By its line in /etc/cron.d/jobs.
fn job(user: &str, command: &str) -> Job {
    Job { key: dimout_model::command::key(user, command), origin: "/etc/cron.d/jobs".into() }
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

//! A real coordinator with a small fleet, and with hosts that misbehave. Each test has a network of its own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dimout_model::findings::{Findings, Presence};
use dimout_model::{Code, Failure};
use dimout_proto::agent::{Batch, agent_client::AgentClient};
use dimout_proto::{LARGEST_MESSAGE, status::to_failure, token::Token};
use dimout_simulator::{Agent, Fleet, greet, join, name};
use dimout_tests::{Coordinator, Estate, Postgres, eventually, until};
use prost::Message;
use tokio::runtime::Runtime;
use tokio_stream::{Stream, StreamExt};
use tonic::transport::Channel;

/// The first number that no well-behaved host has.
const ROGUE: u32 = 100;

struct World {
    runtime: Runtime,
    coordinator: Coordinator,
    token: Token,
    fleet: Arc<Fleet>,
    agents: usize,
}

impl World {
    /// Returns once all are held, and sending.
    fn new(coordinator: Coordinator, agents: u32) -> Self {
        let invitation = coordinator.json(&["hosts", "invite", "--count", "100"]);
        let token: Token = invitation["token"].as_str().unwrap().parse().unwrap();
        let (runtime, fleet) = (Runtime::new().unwrap(), Arc::new(Fleet::new(token.clone(), 8)));
        for host in 0..agents {
            runtime.spawn(Agent::new(fleet.clone(), coordinator.address.clone(), host).run());
        }
        let world = Self { runtime, coordinator, token, fleet, agents: agents as usize };
        eventually("every agent is held", || world.fleet.tally().held == world.agents);
        world.fleet.tally().rate = 3.0;
        world
    }

    fn everybody_is_heard(&self) {
        let before = self.fleet.tally().reads.clone();
        eventually("more of each host's reads are acknowledged", || {
            let tally = self.fleet.tally();
            tally.reads.iter().filter(|(host, reads)| **reads > *before.get(*host).unwrap_or(&0)).count() == self.agents
        });
    }

    fn everything_is_counted_once(&self) {
        self.fleet.tally().rate = 0.0;
        until("the inventory has the acknowledged reads", || {
            let mut counted = BTreeMap::<String, u64>::new();
            for dataset in self.coordinator.json(&["inventory"])["datasets"].as_array().unwrap() {
                let reads = dataset["consumers"].as_array().unwrap().iter().map(|one| one["reads"].as_u64().unwrap());
                *counted.entry(dataset["host"].as_str().unwrap().into()).or_default() += reads.sum::<u64>();
            }
            let tally = self.fleet.tally();
            (tally.waiting == 0 && counted == tally.reads)
                .then_some(())
                .ok_or(format!("{counted:?}\n{:?}", tally.reads))
        });
    }

    fn connect(&self, host: u32) -> Channel {
        let (token, address) = (&self.token, &self.coordinator.address);
        let identity = self.runtime.block_on(join(token, address, host)).unwrap();
        self.runtime.block_on(greet(token, address, host, &identity, "rogue")).unwrap()
    }

    fn hosts(&self, arguments: &[&str]) -> Vec<String> {
        let listed = self.coordinator.json(&[&["hosts"], arguments].concat());
        listed["hosts"].as_array().unwrap().iter().map(|host| host["name"].as_str().unwrap().into()).collect()
    }

    fn megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.coordinator.process.pid())).unwrap();
        status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
    }
}

fn batch(number: u64, findings: Vec<u8>) -> Batch {
    Batch { epoch: "rogue".into(), number, findings, ..Batch::default() }
}

/// A field that no release knows, which costs nothing to store.
fn padding(bytes: usize) -> Vec<u8> {
    let mut findings = Vec::new();
    prost::encoding::bytes::encode(1000, &vec![0; bytes], &mut findings);
    findings
}

/// Sends without waiting for any receipt, and counts those that come.
async fn pour(
    channel: Channel,
    batches: impl Stream<Item = Batch> + Send + 'static,
    receipts: Arc<AtomicU64>,
) -> Result<(), Failure> {
    let mut stream = AgentClient::new(channel).report(batches).await.map_err(to_failure)?.into_inner();
    while stream.message().await.map_err(to_failure)?.is_some() {
        receipts.fetch_add(1, Ordering::Relaxed);
    }
    Ok(())
}

#[test]
fn a_fleet_comes_back_after_a_crash_and_each_read_counts_once() {
    let estate = Estate::new();
    let mut world = World::new(estate.coordinator(), 20);
    world.everybody_is_heard();
    world.coordinator.process.kill();
    eventually("every agent has lost it", || world.fleet.tally().held == 0);
    world.coordinator.restart();
    world.everybody_is_heard();
    world.everything_is_counted_once();
}

#[test]
fn hosts_that_are_away_behind_blind_or_old_are_counted_and_listed() {
    let estate = Estate::new();
    let world = World::new(estate.coordinator(), 10);
    world.everybody_is_heard();
    let (behind, _away) = (world.connect(ROGUE), world.connect(ROGUE + 1));
    let late = Batch { backlog: 5 << 20, ..batch(1, Vec::new()) };
    world.runtime.block_on(pour(behind, tokio_stream::once(late), Arc::default())).unwrap();

    let fleet = &world.coordinator.json(&["hosts"])["fleet"];
    assert_eq!(["hosts", "reporting"].map(|count| fleet[count].as_u64()), [Some(12), Some(11)]);
    for (word, host) in [("away", ROGUE + 1), ("behind", ROGUE), ("blind", 7), ("old", 9)] {
        assert_eq!((world.hosts(&["--only", word]), fleet[word].as_u64()), (vec![name(host)], Some(1)), "{word}");
    }
    assert_eq!(world.hosts(&["list", "--limit", "2", "--offset", "3"]), [name(3), name(4)]);
    assert_eq!(world.hosts(&["--sort", "outbox", "--descending", "--limit", "1"]), [name(ROGUE)]);
    assert_eq!(world.hosts(&["--search", "10.0.0.3"]), [name(2)]);
    assert_eq!(world.hosts(&["--search", "HOST0001"]), [name(ROGUE), name(ROGUE + 1)]);
    assert!(world.hosts(&["--search", "%"]).is_empty());

    // Gaps come first, and a page without any does not make the whole healthy.
    let diagnosis = world.coordinator.json(&["doctor", "--limit", "2"]);
    assert_eq!([0, 1].map(|at| diagnosis["hosts"][at]["host"]["name"].clone()), [name(7), name(ROGUE + 1)]);
    assert_eq!(world.coordinator.json(&["doctor", "--offset", "2"])["healthy"], false);
    assert_eq!(world.coordinator.json(&["doctor", &name(2)])["healthy"], true);
}

#[test]
fn bad_batches_and_a_flood_harm_no_other_host() {
    let estate = Estate::new();
    let world = World::new(estate.coordinator(), 5);
    let rogue = world.connect(ROGUE);
    let empty_accesses = [3 << 3 | 2, 0].repeat(600_000);
    let mut empty_definitions = Vec::new();
    prost::encoding::bytes::encode(2, &[2u8 << 3 | 2, 0].repeat(600_000), &mut empty_definitions);
    for (bad, code, words) in [
        (batch(1, vec![0xff; 9]), Code::Invalid, "cannot be read"),
        (batch(1, vec![3 << 3 | 2, 1, 0xff]), Code::Invalid, "cannot be read"),
        (batch(1, empty_accesses), Code::Invalid, "at most 500000 findings"),
        (batch(1, empty_definitions), Code::Invalid, "at most 500000 findings"),
        (Batch { epoch: "e".repeat(65), ..batch(1, Vec::new()) }, Code::Invalid, "too long"),
        (batch(1, padding(LARGEST_MESSAGE)), Code::Ambiguous, "too large"),
    ] {
        let refusal = world.runtime.block_on(pour(rogue.clone(), tokio_stream::once(bad), Arc::default())).unwrap_err();
        assert!(refusal.code == code && refusal.message.contains(words), "{refusal:?}");
    }

    // Each of its streams ends the one before, and is opened again at once.
    let (numbers, receipts) = (Arc::new(AtomicU64::new(1)), Arc::<AtomicU64>::default());
    let findings = Findings { presence: vec![Presence::default(); 2000], ..Findings::default() }.encode_to_vec();
    let flood = move || {
        let (numbers, findings) = (numbers.clone(), findings.clone());
        tokio_stream::iter(0..).map(move |_: u64| batch(numbers.fetch_add(1, Ordering::Relaxed), findings.clone()))
    };
    let reopening = world.runtime.spawn({
        let (rogue, flood) = (rogue.clone(), flood.clone());
        async move {
            let open = || pour(rogue.clone(), flood(), Arc::default());
            loop {
                _ = tokio::join!(open(), tokio::time::timeout(Duration::from_millis(200), open()));
            }
        }
    });
    world.everybody_is_heard();
    reopening.abort();
    _ = world.runtime.block_on(reopening);
    let counted = receipts.clone();
    let pouring =
        world.runtime.spawn(async move { while pour(rogue.clone(), flood(), counted.clone()).await.is_err() {} });
    eventually("the flood is under way", || receipts.load(Ordering::Relaxed) > 20);
    world.everybody_is_heard();
    pouring.abort();
    assert_eq!(world.fleet.tally().failures, BTreeMap::new());
    world.everything_is_counted_once();
}

#[test]
fn while_the_store_stands_still_findings_stay_with_the_agents() {
    const HOSTS: u32 = 3;
    const EACH: u64 = 100;
    const BYTES: usize = 256 << 10;
    let estate = Estate::new();
    let postgres = Postgres::builder().start();
    let world = World::new(estate.coordinator_with(&["--database", &postgres.url("postgres")]), 3);
    let channels: Vec<_> = (ROGUE..ROGUE + HOSTS).map(|host| world.connect(host)).collect();
    world.everybody_is_heard();

    let mut stall = postgres.client("psql", "postgres");
    stall.args(["-c", "SELECT pg_advisory_lock(hashtext('dimout')), pg_sleep(3600)"]);
    let _stall = dimout_tests::Process::start("psql", &mut stall);
    let stalling = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually("the writer's lock is held", || postgres.sql(&format!("SELECT COUNT(*) {stalling}")).trim() == "1");
    let (before, taken, receipts) = (world.megabytes(), Arc::<AtomicU64>::default(), Arc::<AtomicU64>::default());
    for channel in channels {
        let taken = taken.clone();
        let batches = tokio_stream::iter(1..=EACH).map(move |number| {
            taken.fetch_add(1, Ordering::Relaxed);
            batch(number, padding(BYTES))
        });
        world.runtime.spawn(pour(channel, batches, receipts.clone()));
    }
    eventually("each has begun", || taken.load(Ordering::Relaxed) >= 2 * u64::from(HOSTS));
    let waiting = world.fleet.tally().waiting;
    eventually("the outboxes grow", || world.fleet.tally().waiting > waiting + 25);
    let (taken, grown) = (taken.load(Ordering::Relaxed), world.megabytes().saturating_sub(before));
    assert!(taken <= 10 * u64::from(HOSTS) && grown < 25, "{taken} batches left, and took {grown} MB");
    assert_eq!(receipts.load(Ordering::Relaxed), 0);

    postgres.sql(&format!("SELECT pg_terminate_backend(pid) {stalling}"));
    eventually("all is acknowledged", || receipts.load(Ordering::Relaxed) == EACH * u64::from(HOSTS));
    world.everybody_is_heard();
    world.everything_is_counted_once();
}

//! One made-up agent: it joins, keeps an outbox, and comes back as a real one does.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dimout_model::findings::Findings;
use dimout_model::{Clock, Failure, Millis, Result};
use dimout_proto::agent::{Batch, Greeting, JoinRequest, agent_client::AgentClient};
use dimout_proto::{BATCHES_AT_ONCE, PROTOCOLS, dial, status::to_failure, token::Token};
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;

use crate::{Fleet, host, idle};

/// These three are as in the real agent's sensor of files.
const SHORTEST_GATHERING: Duration = Duration::from_millis(500);
const HEARTBEAT: Duration = Duration::from_secs(60);
const ACCESSES_IN_A_BATCH: usize = 2000;

/// Gives the host's certificate and key.
pub async fn join(token: &Token, address: &str, host: u32) -> Result<String> {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(Failure::internal)?;
    let request = rcgen::CertificateParams::default().serialize_request(&key).and_then(|request| request.pem());
    let (secret, signing_request) = (token.secret.clone(), request.map_err(Failure::internal)?);
    let mut client = AgentClient::new(dial::connect(address, &token.authority, None).await?);
    let joined = client.join(JoinRequest { secret, host: host::name(host), signing_request }).await;
    Ok(joined.map_err(to_failure)?.into_inner().certificate + &key.serialize_pem())
}

pub async fn greet(token: &Token, address: &str, host: u32, identity: &str, epoch: &str) -> Result<Channel> {
    let channel = dial::connect(address, &token.authority, Some(identity)).await?;
    let greeting = Greeting {
        release: env!("CARGO_PKG_VERSION").into(),
        oldest_protocol: *PROTOCOLS.start(),
        newest_protocol: *PROTOCOLS.end(),
        address: host::address(host),
        epoch: epoch.into(),
        ..Greeting::default()
    };
    AgentClient::new(channel.clone()).greet(greeting).await.map_err(to_failure)?;
    Ok(channel)
}

pub struct Agent {
    fleet: Arc<Fleet>,
    address: String,
    host: u32,
    epoch: String,
    outbox: VecDeque<Waiting>,
    numbered: u64,
    next_pair: usize,
    /// The part of a finding that was due and could not be sent.
    owed: f64,
    gather: Duration,
    gathered: Instant,
    covered_to: Millis,
    heartbeat: Instant,
}

struct Waiting {
    number: u64,
    findings: Vec<u8>,
    accesses: u64,
    reads: u64,
    since: Instant,
}

impl Agent {
    pub fn new(fleet: Arc<Fleet>, address: String, host: u32) -> Self {
        Self {
            fleet,
            address,
            host,
            epoch: format!("{:016x}", fastrand::u64(..)),
            outbox: VecDeque::new(),
            numbered: 0,
            next_pair: 0,
            owed: 0.0,
            gather: SHORTEST_GATHERING,
            gathered: Instant::now(),
            covered_to: Clock::default().now(),
            heartbeat: Instant::now() + HEARTBEAT.mul_f64(fastrand::f64()),
        }
    }

    pub async fn run(mut self) {
        let fleet = self.fleet.clone();
        let (mut starting, mut pause) = (fleet.starting.acquire().await.ok(), dial::pauses());
        self.push(&host::facts(self.host));
        loop {
            let was_held = AtomicBool::new(false);
            let answered = || {
                was_held.store(true, Ordering::Relaxed);
                fleet.tally().held += 1;
                starting = None;
            };
            let Err(failure) = self.connect(answered).await;
            *fleet.tally().failures.entry(failure.message).or_default() += 1;
            if was_held.into_inner() {
                fleet.tally().held -= 1;
                pause = dial::pauses();
            }
            sleep(pause.next().unwrap_or_default()).await;
        }
    }

    async fn connect(&mut self, answered: impl FnOnce()) -> Result<Infallible> {
        let (fleet, name) = (self.fleet.clone(), host::name(self.host));
        let known = fleet.tally().identities.get(&name).cloned();
        let identity = match known {
            Some(identity) => identity,
            None => join(&fleet.token, &self.address, self.host).await?,
        };
        fleet.tally().identities.insert(name, identity.clone());
        let channel = greet(&fleet.token, &self.address, self.host, &identity, &self.epoch).await?;
        let (batches, stream) = mpsc::unbounded_channel();
        let receipts = AgentClient::new(channel.clone()).report(UnboundedReceiverStream::new(stream)).await;
        let mut receipts = receipts.map_err(to_failure)?.into_inner();
        let mut idle = std::pin::pin!(idle::hold(channel, answered));
        let mut unanswered = 0;
        loop {
            self.sense();
            let backlog = self.outbox.iter().map(|waiting| waiting.findings.len() as u64).sum();
            for waiting in self.outbox.iter().take(BATCHES_AT_ONCE).skip(unanswered) {
                let (epoch, findings, sent_at) = (self.epoch.clone(), waiting.findings.clone(), Clock::default().now());
                _ = batches.send(Batch { epoch, number: waiting.number, findings, sent_at, backlog });
                unanswered += 1;
            }
            tokio::select! {
                () = sleep_until(self.heartbeat.min(self.gathered + self.gather)) => {}
                ended = &mut idle => return ended.map_err(to_failure),
                receipt = receipts.message() => {
                    let receipt = receipt.map_err(to_failure)?;
                    let receipt = receipt.ok_or_else(|| Failure::unavailable("the coordinator closed the stream"))?;
                    self.gather = Duration::from_millis(receipt.gather.into()).max(SHORTEST_GATHERING);
                    self.acknowledge(receipt.number);
                    unanswered -= 1;
                }
            }
        }
    }

    /// Puts in the outbox what has been found meanwhile, be it while the coordinator was away.
    fn sense(&mut self) {
        let (now, time) = (Instant::now(), Clock::default().now());
        let is_heartbeat = now >= self.heartbeat;
        if is_heartbeat || now >= self.gathered + self.gather {
            self.owed += self.fleet.tally().rate * (now - self.gathered).as_secs_f64();
            self.gathered = now;
        }
        while self.owed >= 1.0 {
            let count = (self.owed as usize).min(ACCESSES_IN_A_BATCH);
            let pairs = (self.next_pair..self.next_pair + count).map(|pair| pair % self.fleet.pairs);
            let accesses = pairs.map(|pair| host::access(self.host, pair, time)).collect();
            self.push(&Findings { accesses, ..Findings::default() });
            (self.next_pair, self.owed) = (self.next_pair + count, self.owed - count as f64);
        }
        if is_heartbeat {
            self.push(&host::coverage(self.covered_to, time));
            (self.covered_to, self.heartbeat) = (time, now + HEARTBEAT);
        }
    }

    fn push(&mut self, found: &Findings) {
        let (accesses, reads) = (found.accesses.len() as u64, found.accesses.iter().map(|access| access.reads).sum());
        self.numbered += 1;
        let (number, findings) = (self.numbered, found.encode_to_vec());
        self.outbox.push_back(Waiting { number, findings, accesses, reads, since: Instant::now() });
        let mut tally = self.fleet.tally();
        tally.waiting += accesses;
        tally.waiting_batches += 1;
    }

    fn acknowledge(&mut self, number: u64) {
        let oldest = self.outbox.pop_front().filter(|oldest| oldest.number == number);
        let (name, mut tally) = (host::name(self.host), self.fleet.tally());
        // With the tally locked, so that every agent stops.
        let oldest = oldest.expect("receipts come in the order of the batches");
        tally.waiting -= oldest.accesses;
        tally.waiting_batches -= 1;
        tally.acknowledged += oldest.accesses;
        tally.acknowledged_batches += 1;
        tally.longest_wait = tally.longest_wait.max(oldest.since.elapsed());
        *tally.reads.entry(name).or_default() += oldest.reads;
    }
}

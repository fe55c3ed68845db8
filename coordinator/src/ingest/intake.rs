//! One task stores every host's batches, so that thousands share a synced commit. Each is counted once.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use dimout_model::findings::Findings;
use dimout_model::{Failure, Millis, Result};
use dimout_proto::agent::{Batch, Receipt};
use foldhash::HashMap;
use prost::Message;
use tokio::sync::{mpsc, oneshot};

use super::contact::Contact;
use super::{Origin, inbox, shape};
use crate::access::Caller;
use crate::hosts::Turn;
use crate::store::{Db, Id, Pick, Savepoint, insert_many, row, sql};
use crate::{App, hosts};

const MOST_PER_COMMIT: usize = 2000;
/// With so many hosts waiting, what can wait goes to the inbox.
const RUSH: usize = 16;
/// In a rush, more gather meanwhile, and each commit costs the same.
const PAUSE_IN_A_RUSH: Duration = Duration::from_millis(100);
/// While so many bytes wait for the store, no stream is read.
const MOST_WAITING: usize = 128 << 20;

pub struct Intake {
    /// Unbounded, since each stream waits for its answer before it adds another.
    queue: mpsc::UnboundedSender<Delivery>,
    waiting: Mutex<Option<mpsc::UnboundedReceiver<Delivery>>>,
    bytes_waiting: AtomicUsize,
}

impl Default for Intake {
    fn default() -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        Self { queue, waiting: Mutex::new(Some(waiting)), bytes_waiting: AtomicUsize::new(0) }
    }
}

impl Intake {
    pub(super) fn is_full(&self) -> bool {
        self.bytes_waiting.load(Ordering::Relaxed) >= MOST_WAITING
    }
}

struct Delivery {
    host: Id,
    /// Where it came over a stream: the certificate, to be checked again, and the host's turn.
    stream: Option<(String, Turn)>,
    batches: Vec<Batch>,
    stored: oneshot::Sender<Result<()>>,
}

pub(super) fn bytes(batches: &[Batch]) -> usize {
    batches.iter().map(|batch| batch.findings.len()).sum()
}

/// Returns after a synced commit.
pub async fn receive(app: &App, caller: &Caller, batches: Vec<Batch>) -> Result<Vec<Receipt>> {
    deliver(app, caller.agent()?, None, batches).await
}

pub(super) async fn deliver(
    app: &App,
    host: Id,
    stream: Option<(String, Turn)>,
    batches: Vec<Batch>,
) -> Result<Vec<Receipt>> {
    if let Some(waiting) = app.intake.waiting.lock().ok().and_then(|mut waiting| waiting.take()) {
        tokio::spawn(keep_storing(app.clone(), waiting));
    }
    if batches.iter().any(|batch| batch.epoch.len() > 64) {
        return Err(Failure::invalid("a batch's epoch is too long"));
    }
    batches.iter().try_for_each(|batch| shape::check_size(&batch.findings))?;
    let gather = app.streams.time_to_gather();
    let receipts =
        batches.iter().map(|batch| Receipt { epoch: batch.epoch.clone(), number: batch.number, gather }).collect();
    let (stored, answer) = oneshot::channel();
    app.intake.bytes_waiting.fetch_add(bytes(&batches), Ordering::Relaxed);
    _ = app.intake.queue.send(Delivery { host, stream, batches, stored });
    answer.await.map_err(|_| Failure::unavailable("the batch was not stored"))?.map(|()| receipts)
}

async fn keep_storing(app: App, mut waiting: mpsc::UnboundedReceiver<Delivery>) {
    let mut deliveries = Vec::new();
    while waiting.recv_many(&mut deliveries, MOST_PER_COMMIT).await > 0 {
        let taken = deliveries.iter().map(|delivery| bytes(&delivery.batches)).sum();
        // An agent that has given up sends them again.
        deliveries.retain(|delivery| !delivery.stored.is_closed());
        let is_rush = deliveries.len() >= RUSH;
        // A task of its own, so that a panic over one host's batch does not end the intake.
        _ = tokio::spawn(commit_and_answer(app.clone(), std::mem::take(&mut deliveries), is_rush)).await;
        app.intake.bytes_waiting.fetch_sub(taken, Ordering::Relaxed);
        if is_rush && waiting.len() < MOST_PER_COMMIT {
            tokio::time::sleep(PAUSE_IN_A_RUSH).await;
        }
    }
}

async fn commit_and_answer(app: App, deliveries: Vec<Delivery>, is_rush: bool) {
    let outcomes = commit(&app, &deliveries, is_rush).await.unwrap_or_else(|failure| {
        tracing::warn!("batches were not stored: {failure}");
        vec![(Err(failure), Duration::ZERO); deliveries.len()]
    });
    let others_waited = deliveries.len() > 1;
    for (delivery, (outcome, took)) in deliveries.into_iter().zip(outcomes) {
        // So that no host takes more than half of the writer while others want it.
        if let Some((_, turn)) = delivery.stream {
            turn.rest(if others_waited { took } else { Duration::ZERO });
        }
        _ = delivery.stored.send(outcome);
    }
}

/// Each delivery's outcome, and how long it took.
async fn commit(app: &App, deliveries: &[Delivery], is_rush: bool) -> Result<Vec<(Result<()>, Duration)>> {
    let mut db = app.store.write().await?;
    let hosts: Pick = deliveries.iter().map(|delivery| delivery.host).collect();
    let mut group = Group::load(&mut db, &hosts, app.clock.now()).await?;
    let (mut outcomes, mut has_stored) = (Vec::new(), false);
    for delivery in deliveries {
        if let Err(refusal) = group.check(delivery) {
            outcomes.push((Err(refusal), Duration::ZERO));
            continue;
        }
        let (origin, batches) = group.take_in(delivery);
        if let Some(first) = batches.first().filter(|it| !group.counted.contains_key(&(origin.host, it.epoch.clone())))
        {
            super::counted::begin_epoch(&mut db, origin.host, first.number).await?;
        }
        let in_inbox = group.in_inbox.entry(delivery.host).or_default();
        let started = Instant::now();
        let can_wait = is_rush && batches.iter().all(|batch| inbox::takes(&batch.findings));
        let outcome = if can_wait && *in_inbox < inbox::MOST_PER_HOST {
            *in_inbox += batches.len();
            group.for_inbox.extend(batches.iter().map(|batch| (origin, &batch.findings)));
            Ok(())
        } else {
            // What came earlier goes first: coverage must never be known before the reads in it.
            let has_earlier = *in_inbox > 0;
            if has_earlier {
                inbox::add(&mut db, std::mem::take(&mut group.for_inbox)).await?;
            }
            let savepoint = Savepoint::set(&mut db).await?;
            let stored = store(&mut db, &origin, &batches, has_earlier).await;
            has_stored = true;
            savepoint.end(&mut db, stored).await?
        };
        if outcome.is_ok() {
            group.count(delivery.host, &batches);
        }
        let outcome = outcome.inspect_err(|failure| tracing::warn!("a batch was not stored: {failure}"));
        outcomes.push((outcome, started.elapsed()));
    }
    group.save(&mut db).await?;
    db.commit().await?;
    if has_stored {
        app.wake();
    }
    Ok(outcomes)
}

async fn store(db: &mut Db, origin: &Origin, batches: &[&Batch], has_earlier: bool) -> Result<()> {
    if has_earlier {
        inbox::empty(db, &Pick::one(origin.host)).await?;
    }
    for batch in batches {
        let findings = Findings::decode(&batch.findings[..])
            .map_err(|error| Failure::invalid(format!("batch {} cannot be read: {error}", batch.number)))?;
        super::store(db, origin, findings).await?;
    }
    Ok(())
}

/// What the store knows of the hosts of one commit. It is read, and written back, for all of them at once.
struct Group<'a> {
    received: Millis,
    /// Superseded and expires, of those that are not revoked.
    certificates: HashMap<String, (Option<Millis>, Option<Millis>)>,
    contacts: HashMap<Id, Contact>,
    counted: HashMap<(Id, String), u64>,
    newly_counted: HashMap<(Id, &'a str), u64>,
    in_inbox: HashMap<Id, usize>,
    for_inbox: Vec<(Origin, &'a Vec<u8>)>,
}

impl<'a> Group<'a> {
    async fn load(db: &mut Db, hosts: &Pick, received: Millis) -> Result<Self> {
        let of_them = hosts.on("host_id");
        let certificates =
            format!("SELECT fingerprint, superseded, expires FROM certificates WHERE {of_them} AND revoked IS NULL");
        let certificates = sql!(certificates).all(db).await?.into_iter();
        let counted = sql!(format!("SELECT host_id, epoch, number FROM batches WHERE {of_them}"));
        let counted = counted.all::<(Id, String, i64)>(db).await?.into_iter();
        let in_inbox = sql!(format!("SELECT host_id, COUNT(*) FROM inbox WHERE {of_them} GROUP BY host_id"));
        let in_inbox = in_inbox.all::<(Id, i64)>(db).await?.into_iter();
        Ok(Self {
            received,
            certificates: certificates
                .map(|(fingerprint, superseded, expires)| (fingerprint, (superseded, expires)))
                .collect(),
            contacts: Contact::load(db, hosts).await?,
            counted: counted.map(|(host, epoch, number)| ((host, epoch), number.unsigned_abs())).collect(),
            newly_counted: HashMap::default(),
            in_inbox: in_inbox.map(|(host, count)| (host, count as usize)).collect(),
            for_inbox: Vec::new(),
        })
    }

    fn check(&self, delivery: &Delivery) -> Result<()> {
        match delivery.stream.as_ref().map(|(fingerprint, _)| self.certificates.get(fingerprint)) {
            _ if !self.contacts.contains_key(&delivery.host) => Err(hosts::revoked()),
            None => Ok(()),
            Some(None) => Err(hosts::revoked()),
            Some(Some(&(superseded, expires))) => hosts::in_force(superseded, expires),
        }
    }

    /// Notes the contact, and gives those of its batches that have not been counted.
    fn take_in(&mut self, delivery: &'a Delivery) -> (Origin, Vec<&'a Batch>) {
        let (host, received, mut new) = (delivery.host, self.received, Vec::<&Batch>::new());
        let clock_error = self.contacts.entry(host).or_default().note(received, &delivery.batches);
        for batch in &delivery.batches {
            let before = new.iter().filter(|other| other.epoch == batch.epoch).map(|other| other.number).max();
            if Some(batch.number) > before.or(self.counted.get(&(host, batch.epoch.clone())).copied()) {
                new.push(batch);
            }
        }
        (Origin { host, received, clock_error, keep_history: true }, new)
    }

    fn count(&mut self, host: Id, batches: &[&'a Batch]) {
        for batch in batches {
            self.counted.insert((host, batch.epoch.clone()), batch.number);
            self.newly_counted.insert((host, &batch.epoch), batch.number);
        }
    }

    async fn save(self, db: &mut Db) -> Result<()> {
        inbox::add(db, self.for_inbox).await?;
        let counted =
            self.newly_counted.into_iter().map(|((host, epoch), number)| row![host, epoch, number, self.received]);
        let raise = "ON CONFLICT (host_id, epoch) DO UPDATE SET number = excluded.number, received = excluded.received";
        insert_many(db, "batches", raise, counted.collect()).await?;
        Contact::save(db, self.contacts).await
    }
}

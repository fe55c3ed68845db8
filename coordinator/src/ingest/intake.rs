//! One task stores every host's batches, so that thousands share a synced commit. Each is counted once.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use dimout_model::findings::Findings;
use dimout_model::{Failure, Millis, Result};
use dimout_proto::agent::{Batch, Receipt};
use foldhash::HashMap;
use prost::Message;
use tokio::sync::{mpsc, oneshot};

use super::contact::Contact;
use super::{Origin, inbox};
use crate::access::Caller;
use crate::store::{Db, Id, Pick, Savepoint, insert_many, row, sql};
use crate::{App, hosts};

const MOST_PER_COMMIT: usize = 2000;
/// With so many hosts waiting, what can wait goes to the inbox.
const RUSH: usize = 16;
/// In a rush, more gather meanwhile, and each commit costs the same.
const PAUSE_IN_A_RUSH: Duration = Duration::from_millis(25);

pub struct Intake {
    /// Unbounded, since each stream waits for its answer before it adds another.
    queue: mpsc::UnboundedSender<Delivery>,
    waiting: Mutex<Option<mpsc::UnboundedReceiver<Delivery>>>,
}

impl Default for Intake {
    fn default() -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        Self { queue, waiting: Mutex::new(Some(waiting)) }
    }
}

struct Delivery {
    host: Id,
    /// To be checked again, where it came over a stream.
    certificate: Option<String>,
    batches: Vec<Batch>,
    /// All of them hold only what the inbox takes.
    can_wait: bool,
    /// With how long they kept others waiting.
    stored: oneshot::Sender<Result<Duration>>,
}

/// Returns after a synced commit.
pub async fn receive(app: &App, caller: &Caller, batches: Vec<Batch>) -> Result<Vec<Receipt>> {
    Ok(deliver(app, caller.agent()?, None, batches).await?.0)
}

pub(super) async fn deliver(
    app: &App,
    host: Id,
    certificate: Option<String>,
    batches: Vec<Batch>,
) -> Result<(Vec<Receipt>, Duration)> {
    if let Some(waiting) = app.intake.waiting.lock().ok().and_then(|mut waiting| waiting.take()) {
        tokio::spawn(keep_storing(app.clone(), waiting));
    }
    if batches.iter().any(|batch| batch.epoch.len() > 64) {
        return Err(Failure::invalid("a batch's epoch is too long"));
    }
    let receipts = batches.iter().map(|batch| Receipt { epoch: batch.epoch.clone(), number: batch.number }).collect();
    let (can_wait, (stored, answer)) = (batches.iter().all(|batch| inbox::takes(&batch.findings)), oneshot::channel());
    _ = app.intake.queue.send(Delivery { host, certificate, batches, can_wait, stored });
    Ok((receipts, answer.await.map_err(|_| Failure::unavailable("the batch was not stored"))??))
}

async fn keep_storing(app: App, mut waiting: mpsc::UnboundedReceiver<Delivery>) {
    let mut deliveries = Vec::new();
    while waiting.recv_many(&mut deliveries, MOST_PER_COMMIT).await > 0 {
        // An agent that has given up sends them again.
        deliveries.retain(|delivery| !delivery.stored.is_closed());
        let (is_rush, app, group) = (deliveries.len() >= RUSH, app.clone(), std::mem::take(&mut deliveries));
        // A task of its own, so that a panic over one host's batch does not end the intake.
        _ = tokio::spawn(async move {
            let outcomes = commit(&app, &group, is_rush).await;
            let outcomes = outcomes.inspect_err(|failure| tracing::warn!("batches were not stored: {failure}"));
            for (place, delivery) in group.into_iter().enumerate() {
                _ = delivery.stored.send(outcomes.as_ref().map_err(Failure::clone).and_then(|all| all[place].clone()));
            }
        })
        .await;
        if is_rush {
            tokio::time::sleep(PAUSE_IN_A_RUSH).await;
        }
    }
}

async fn commit(app: &App, deliveries: &[Delivery], is_rush: bool) -> Result<Vec<Result<Duration>>> {
    let mut db = app.store.write().await?;
    let hosts: Pick = deliveries.iter().map(|delivery| delivery.host).collect();
    let mut group = Group::load(&mut db, &hosts, app.clock.now()).await?;
    let (mut outcomes, mut has_stored) = (Vec::new(), false);
    for delivery in deliveries {
        if let Err(refusal) = group.check(delivery) {
            outcomes.push(Err(refusal));
            continue;
        }
        let (origin, batches) = group.take_in(delivery);
        if let Some(first) = batches.first().filter(|it| !group.counted.contains_key(&(origin.host, it.epoch.clone())))
        {
            super::counted::begin_epoch(&mut db, origin.host, first.number).await?;
        }
        let in_inbox = group.in_inbox.entry(delivery.host).or_default();
        let started = Instant::now();
        let outcome = if delivery.can_wait && is_rush && *in_inbox < inbox::MOST_PER_HOST {
            *in_inbox += batches.len();
            group.for_inbox.extend(batches.iter().map(|batch| (origin, &batch.findings)));
            Ok(Duration::ZERO)
        } else {
            // What came earlier goes first: coverage must never be known before the reads in it.
            let has_earlier = *in_inbox > 0;
            if has_earlier {
                inbox::add(&mut db, std::mem::take(&mut group.for_inbox)).await?;
            }
            let savepoint = Savepoint::set(&mut db).await?;
            let stored = store(&mut db, &origin, &batches, has_earlier).await;
            has_stored = true;
            savepoint
                .end(&mut db, stored)
                .await?
                .map(|()| if deliveries.len() > 1 { started.elapsed() } else { Duration::ZERO })
        };
        if outcome.is_ok() {
            group.count(delivery.host, &batches);
        }
        outcomes.push(outcome.inspect_err(|failure| tracing::warn!("a batch was not stored: {failure}")));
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
        inbox::empty(db, origin.host).await?;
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
        match delivery.certificate.as_ref().map(|fingerprint| self.certificates.get(fingerprint)) {
            _ if !self.contacts.contains_key(&delivery.host) => Err(hosts::revoked()),
            None => Ok(()),
            Some(None) => Err(hosts::revoked()),
            Some(Some(&(superseded, expires))) => hosts::in_force(superseded, expires),
        }
    }

    /// Notes the contact, and gives those of its batches that have not been counted.
    fn take_in(&mut self, delivery: &'a Delivery) -> (Origin, Vec<&'a Batch>) {
        let (host, received, mut new) = (delivery.host, self.received, Vec::<&Batch>::new());
        let clock_error = self.contacts.entry(host).or_default().note(received, delivery.batches.last());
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

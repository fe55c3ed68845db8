//! What really happened, kept by the test alone. Each event has a name of its own, so each can be counted.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::harm::Fault::{self, *};

pub type Counts = BTreeMap<String, u64>;
pub type Span = (Timestamp, Timestamp);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Table,
    Refusal,
    Job,
    Decision,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Claim {
    /// The fault gives no cause to lose it.
    Due,
    /// It has been seen in the store.
    Stored,
    StoredOrInGap,
    /// It is missing, and its gap has been seen.
    InGap,
    /// A decision that got no answer, or was made after the backup.
    AtMostOnce,
}

struct Event {
    kind: Kind,
    name: String,
    span: Span,
    round: usize,
    claim: Claim,
}

#[derive(Default)]
pub struct Ledger {
    events: Vec<Event>,
    faults: Vec<Fault>,
    /// The events that the backup is known to hold.
    backed_up: Vec<bool>,
}

impl Ledger {
    pub fn begin_round(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    pub fn fault(&self) -> Option<Fault> {
        self.faults.last().copied()
    }

    pub fn note(&mut self, kind: Kind, name: &str, from: Timestamp, to: Timestamp) {
        // Logs and crontabs can be read again. An open is seen by a running agent or not at all.
        let may_be_lost = self.fault().is_some_and(|fault| match kind {
            Kind::File => {
                [KillAgent, KillAgentAndGuard, FillAgentDisk, DamageOutbox, RollBack, Restore].contains(&fault)
            }
            Kind::Table => [CopyTruncate, Restore].contains(&fault),
            Kind::Refusal => [KillAgentAndGuard, FillAgentDisk, RollBack, Restore].contains(&fault),
            Kind::Job | Kind::Decision => false,
        });
        let (claim, round) = (if may_be_lost { Claim::StoredOrInGap } else { Claim::Due }, self.faults.len());
        self.events.push(Event { kind, name: name.into(), span: (from, to), round, claim });
    }

    pub fn note_unanswered(&mut self, name: &str) {
        self.events.iter_mut().filter(|event| event.name == name).for_each(|event| event.claim = Claim::AtMostOnce);
    }

    /// What the store holds now was acknowledged, and may never go.
    pub fn note_stored(&mut self, counts: &Counts) {
        let stored = self.events.iter_mut().filter(|event| counts.get(&event.name) > Some(&0));
        stored.for_each(|event| event.claim = Claim::Stored);
    }

    pub fn note_backup(&mut self) {
        self.backed_up = self.events.iter().map(|event| event.claim == Claim::Stored).collect();
    }

    pub fn note_restore(&mut self) {
        let (kept, round) = (self.backed_up.iter().chain(std::iter::repeat(&false)), self.faults.len());
        for (event, _) in self.events.iter_mut().zip(kept).filter(|(event, kept)| event.round == round && !**kept) {
            event.claim = match event.kind {
                Kind::Decision => Claim::AtMostOnce,
                Kind::Job => Claim::Due,
                _ => Claim::StoredOrInGap,
            };
        }
    }

    /// Of every round so far. `gaps` gives those that the coordinator shows for an event's dataset.
    pub fn complaints(&mut self, counts: &Counts, mut gaps: impl FnMut(Kind, &str) -> Vec<Span>) -> Vec<String> {
        self.note_stored(counts);
        let mut complaints = Vec::new();
        for Event { kind, name, span, round, claim } in &mut self.events {
            let what = match (counts.get(name).copied().unwrap_or(0), *claim) {
                (count @ 2.., _) => format!("counted {count} times"),
                (0, Claim::Due) => "never came".into(),
                (0, Claim::Stored) => "lost".into(),
                (0, Claim::StoredOrInGap) => match gaps(*kind, name) {
                    gaps if gaps.iter().any(|gap| gap.0 <= span.1 && span.0 <= gap.1) => {
                        *claim = Claim::InGap;
                        continue;
                    }
                    gaps => {
                        format!("missing, and in no gap (the latest are {:?})", &gaps[gaps.len().saturating_sub(3)..])
                    }
                },
                _ => continue,
            };
            complaints.push(format!("{kind:?} {what}: {name}, of round {round} at {}", span.0));
        }
        complaints
    }
}

impl std::fmt::Display for Ledger {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let round = self.faults.len();
        let events = || self.events.iter().filter(|event| event.round == round);
        let [stored, in_gaps] =
            [Claim::Stored, Claim::InGap].map(|claim| events().filter(|it| it.claim == claim).count());
        let fault = self.fault().map(|fault| format!("{fault:?}")).unwrap_or_default();
        write!(f, "round {round} {fault}: {} events, {stored} stored, {in_gaps} in gaps", events().count())
    }
}

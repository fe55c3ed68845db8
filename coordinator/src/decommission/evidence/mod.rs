//! All that bears on the state of some items: agents' answers, imports, attestations and later use.

mod imported;
mod uses;

use dimout_model::findings::Definition;
use dimout_model::{Millis, Result};
use dimout_proto::checks::Answer;
use dimout_proto::decommission::Statement;
use dimout_rules::decommission::{self, State, UNREACHED, What, Word};
use foldhash::{HashMap, HashSet};

use super::item::Item;
use super::said_at;
use crate::holds::decode;
use crate::store::{Db, Id, Pick, sql};
use imported::Imported;
use uses::Uses;

pub const UNCHECKED: &str = "it has not been checked yet";

#[derive(Default)]
struct Host {
    name: String,
    joined: Option<Millis>,
    revoked: Option<Millis>,
    is_silent: bool,
    destroyed: Option<Statement>,
}

impl Host {
    fn has_agent(&self) -> bool {
        self.joined.is_some() && self.revoked.is_none()
    }
}

/// A job's foremost definition.
struct Defined {
    enabled: bool,
    place: String,
    since: Millis,
}

pub struct Evidence {
    hosts: HashMap<Id, Host>,
    defined: HashMap<Id, Defined>,
    quarantined: HashSet<Id>,
    imported: Imported,
    uses: Uses,
}

pub struct Judged {
    pub word: Word,
    pub attested: Option<Statement>,
    /// The word rests on a use of the thing, and not on a look for it.
    pub is_by_use: bool,
}

fn word(state: State, cause: impl Into<String>, by: &str, at: Millis) -> Word {
    Word { state, cause: cause.into(), by: by.into(), at }
}

fn unknown(cause: impl Into<String>) -> Word {
    word(State::Unknown, cause, super::DIMOUT, 0)
}

fn job_of(entry: &Item) -> Option<Id> {
    entry.jobs.first().copied().map(Id).filter(|_| entry.what() == What::Entry)
}

impl Evidence {
    pub async fn load(db: &mut Db, items: &[Item]) -> Result<Self> {
        let query = format!(
            "SELECT h.id, h.name, h.joined, h.revoked, c.silent, r.destroyed FROM hosts h
             LEFT JOIN checkers c ON c.host_id = h.id LEFT JOIN retirements r ON r.host_id = h.id WHERE {}",
            items.iter().flat_map(|item| [Id(item.host), Id(item.checker)]).collect::<Pick>().on("h.id")
        );
        let mut hosts = HashMap::default();
        type Row = (Id, String, Option<Millis>, Option<Millis>, Option<i64>, Option<Vec<u8>>);
        for (id, name, joined, revoked, silent, destroyed) in sql!(query).all::<Row>(db).await? {
            let destroyed: Option<Statement> =
                destroyed.filter(|bytes| !bytes.is_empty()).map(|bytes| decode(&bytes)).transpose()?;
            // A host that has joined since then was not destroyed.
            let destroyed = destroyed.filter(|said| joined.is_none_or(|joined| joined <= said_at(said)));
            hosts.insert(id, Host { name, joined, revoked, is_silent: silent == Some(1), destroyed });
        }
        let query = format!(
            "SELECT job_id, origin, since, definition FROM definitions WHERE {} ORDER BY origin, position",
            items.iter().filter_map(job_of).collect::<Pick>().on("job_id")
        );
        let mut defined = HashMap::<Id, Defined>::default();
        for (job, origin, since, bytes) in sql!(query).all::<(Id, String, Millis, Vec<u8>)>(db).await? {
            let definition: Definition = decode(&bytes)?;
            if defined.get(&job).is_none_or(|known| !known.enabled && definition.enabled) {
                let enabled = definition.enabled;
                defined.insert(
                    job,
                    Defined {
                        enabled,
                        since,
                        place: crate::inventory::jobs::Defined { origin, since, definition }.place(),
                    },
                );
            }
        }
        let quarantined = super::quarantine::under_way(db).await?.into_iter().map(|one| one.dataset).collect();
        Ok(Self {
            hosts,
            defined,
            quarantined,
            imported: Imported::load(db, items).await?,
            uses: Uses::load(db, items).await?,
        })
    }

    pub fn judge(&self, item: &Item, now: Millis) -> Judged {
        let outlasts = item.answer.as_ref().is_some_and(|answer| answer.elsewhere);
        let destroyed = self.hosts.get(&Id(item.host)).and_then(|host| host.destroyed.as_ref()).filter(|_| !outlasts);
        let attested = item.attested.as_ref().or(destroyed).cloned();
        let said = attested.as_ref().map(|it| word(State::Attested, &it.text, &it.by, said_at(it)));
        let used = self.uses.latest(item);
        let word = decommission::judge(self.seen(item, now), said, used.clone(), now);
        Judged { is_by_use: used.is_some_and(|used| used.cause == word.cause), word, attested }
    }

    /// What the sensors say, whatever people do.
    pub fn seen(&self, item: &Item, now: Millis) -> Word {
        let nowhere = Host::default();
        let [host, checker] = [item.host, item.checker].map(|id| self.hosts.get(&Id(id)).unwrap_or(&nowhere));
        let (agent, is_answering) = (format!("agent {}", checker.name), checker.has_agent() && !checker.is_silent);
        let answered =
            |answer: &Answer, by: &str, at| word(answer.state.parse().unwrap_or(State::Unknown), &answer.cause, by, at);
        if !item.twins.is_empty() {
            return word(
                State::Present,
                format!("the same script now runs on {}", item.twins.join(" and ")),
                super::DIMOUT,
                now,
            );
        }
        if self.quarantined.contains(&Id(item.dataset)) {
            return word(State::Disabled, "it is in quarantine", super::DIMOUT, now);
        }
        let defined = job_of(item).and_then(|job| self.defined.get(&job));
        let as_defined = |by: &str, at| {
            let (state, how) =
                if defined?.enabled { (State::Present, "at") } else { (State::Disabled, "switched off, but still at") };
            Some(word(state, format!("it is {how} {}", defined?.place), by, at))
        };
        let from_imports = || {
            let inspected = item.answer.as_ref().zip(item.inspected.as_ref());
            let inspected = inspected
                .map(|(answer, look)| answered(answer, &format!("{}, on {}", look.by, look.text), said_at(look)));
            let imported = as_defined("import", defined.map_or(0, |it| it.since)).or_else(|| self.imported.word(item));
            // A disk also shows a copy that an import would not have told of.
            [imported, inspected].into_iter().flatten().max_by_key(|word| word.at)
        };
        match (item.what(), &item.answer) {
            (What::Host, _) if item.probe.action.is_empty() => {
                word(State::Present, "", super::DIMOUT, if host.has_agent() && !host.is_silent { now } else { 0 })
            }
            (What::Agent, _) if host.revoked.is_some() => {
                word(State::Disabled, "it is revoked, and may still be installed", super::DIMOUT, 0)
            }
            (What::Entry, _) if item.checker == 0 && host.has_agent() && self.imported.has_lost_its_export(item) => {
                unknown("the export that listed it has gone, which says nothing of the scheduler")
            }
            _ if item.checker == 0 => from_imports().unwrap_or_else(|| unknown("no sensor can see it")),
            (_, Some(answer))
                if checker.destroyed.is_some() && answer.state == State::Gone.word() && item.inspected.is_none() =>
            {
                answered(answer, &agent, 0)
            }
            _ if checker.revoked.is_some() && item.inspected.is_none() => {
                unknown(format!("the agent on {} is revoked", checker.name))
            }
            _ if !checker.has_agent() => {
                from_imports().unwrap_or_else(|| unknown(format!("{} has no agent", item.host_name)))
            }
            _ if !is_answering => unknown(format!("{} does not answer", checker.name)),
            (_, Some(answer)) if answer.cause.starts_with(UNREACHED) => {
                from_imports().unwrap_or_else(|| unknown(&answer.cause))
            }
            (_, Some(answer)) if item.inspected.is_none() => {
                let seen = answered(answer, &agent, now);
                // The inventory and the check may be a moment apart, and the less done of the two stands.
                let is_foremost = |defined: &Word| seen.state != State::Unknown && defined.state <= seen.state;
                // One that the agent cannot find was imported, and a person may know better than an import.
                let at = defined.filter(|_| seen.state == State::Gone).map_or(now, |it| it.since);
                as_defined(&agent, at).filter(is_foremost).unwrap_or(seen)
            }
            _ => unknown(UNCHECKED),
        }
    }
}

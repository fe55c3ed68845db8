//! One item as it is stored. A thing that several jobs use is one item.

use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::checks::{Answer, Probe};
use dimout_proto::decommission::Statement;
use dimout_rules::decommission::{State, Status, What};
use prost::Message;

use crate::holds::decode;
use crate::store::{Db, Id, Value, sql};

#[derive(Clone, PartialEq, Message)]
pub struct Item {
    #[prost(message, required, tag = "1")]
    pub probe: Probe,
    #[prost(int64, tag = "2")]
    pub version: i64,
    #[prost(string, tag = "3")]
    pub kind: String,
    /// Where it lies, and whose agent looks for it. Either may be 0.
    #[prost(int64, tag = "4")]
    pub host: i64,
    #[prost(string, tag = "5")]
    pub host_name: String,
    #[prost(int64, tag = "6")]
    pub checker: i64,
    /// Each job that has listed it, and the one of those that it falls to.
    #[prost(int64, repeated, tag = "7")]
    pub jobs: Vec<i64>,
    #[prost(int64, tag = "8")]
    pub job: i64,
    /// It is to go whatever becomes of its jobs.
    #[prost(bool, tag = "9")]
    pub stands_alone: bool,
    /// Whoever uses one of these things uses it too.
    #[prost(int64, repeated, tag = "10")]
    pub parents: Vec<i64>,
    /// Of a private key: the authorized keys that it fits.
    #[prost(int64, repeated, tag = "11")]
    pub opens: Vec<i64>,
    /// Of an output: its dataset, when it was last written, and whether a live job writes it too.
    #[prost(int64, tag = "12")]
    pub dataset: i64,
    #[prost(int64, tag = "13")]
    pub written: i64,
    #[prost(bool, tag = "14")]
    pub rewritten: bool,
    /// A date, "forever", "none", or empty.
    #[prost(string, tag = "15")]
    pub retention: String,
    #[prost(string, repeated, tag = "16")]
    pub shared_with: Vec<String>,
    /// Of an entry: where the same script has turned up, and what would remove the entries.
    #[prost(string, repeated, tag = "17")]
    pub twins: Vec<String>,
    #[prost(string, tag = "18")]
    pub command: String,
    /// Of an entry: the inventory dropped it on a person's word, which is no evidence of its own.
    #[prost(bool, tag = "19")]
    pub forgotten: bool,

    #[prost(message, optional, tag = "20")]
    pub answer: Option<Answer>,
    /// Set where the answer is from a look at the host's disk.
    #[prost(message, optional, tag = "21")]
    pub inspected: Option<Statement>,
    #[prost(message, optional, tag = "22")]
    pub attested: Option<Statement>,
    #[prost(message, optional, tag = "23")]
    pub legal_hold: Option<Statement>,
    #[prost(message, optional, tag = "24")]
    pub archive: Option<Statement>,
    #[prost(message, optional, tag = "25")]
    pub kept: Option<Statement>,
    /// Dates and names that a person has given. Empty: none.
    #[prost(string, tag = "26")]
    pub kept_until: String,
    #[prost(string, tag = "27")]
    pub given_owner: String,
    #[prost(string, tag = "28")]
    pub given_due: String,

    /// Of a database account: the machines that have lately signed in with it, other than its jobs' own.
    #[prost(string, repeated, tag = "29")]
    pub strangers: Vec<String>,

    // The rest follows from the above when the item is settled.
    #[prost(string, tag = "30")]
    pub state: String,
    #[prost(string, tag = "31")]
    pub cause: String,
    #[prost(string, tag = "32")]
    pub by: String,
    #[prost(int64, tag = "33")]
    pub since: Millis,
    #[prost(int64, tag = "34")]
    pub checks: i64,
    #[prost(string, tag = "35")]
    pub status: String,
    #[prost(string, tag = "36")]
    pub owner: String,
    #[prost(string, tag = "37")]
    pub due: String,
    #[prost(int64, tag = "38")]
    pub late: Millis,
    #[prost(int64, tag = "39")]
    pub added: Millis,
    #[prost(int64, tag = "40")]
    pub closed: Millis,
    /// When it was found gone or was attested. A use after that reopens it. 0 while it is there.
    #[prost(int64, tag = "41")]
    pub cleared: Millis,
    #[prost(bool, tag = "42")]
    pub reopened: bool,
    #[prost(bool, tag = "43")]
    pub needs_archive: bool,
    /// The attestation that its state rests on, which may be that of its host's destruction.
    #[prost(message, optional, tag = "44")]
    pub rests_on: Option<Statement>,
}

impl Item {
    /// The id follows from the probe, so the same thing is the same item whoever lists it.
    pub fn new(host: Id, host_name: &str, mut probe: Probe) -> Self {
        let what = probe.what.parse().unwrap_or(What::Other);
        // An account is its server's, whichever database it was met in.
        let database = if what == What::DatabaseAccount { String::new() } else { probe.database.to_lowercase() };
        let parts = [&probe.what, &probe.name, &probe.place, &database, &probe.mark].map(|part| part.as_bytes());
        probe.id = Id::of("item", host, &parts).0;
        let lacks_database = matches!(what, What::Table | What::DatabaseAccount) && probe.database.is_empty();
        let checker = if what.can_be_seen() && what != What::Host && !lacks_database { host } else { Id::NONE };
        let (kind, host_name) = (what.kind().to_string(), host_name.to_owned());
        Self { probe, kind, host: host.0, host_name, checker: checker.0, ..Self::default() }
    }

    pub fn id(&self) -> Id {
        Id(self.probe.id)
    }

    pub fn what(&self) -> What {
        What::ALL.iter().copied().find(|what| what.word() == self.probe.what).unwrap_or(What::Other)
    }

    pub fn state(&self) -> State {
        State::ALL.iter().copied().find(|state| state.word() == self.state).unwrap_or(State::Unknown)
    }

    pub fn is(&self, status: Status) -> bool {
        self.status == status.word()
    }

    pub fn name(&self) -> &str {
        let Probe { name, place, database, .. } = &self.probe;
        [name, place, database].into_iter().find(|name| !name.is_empty()).map_or("", |name| name)
    }

    pub fn place(&self) -> Option<String> {
        let Probe { place, database, mark, origins, .. } = &self.probe;
        let place = match self.what() {
            What::Entry => return crate::known(origins.join(", ")),
            What::AuthorizedKey | What::Account => mark,
            _ if database.is_empty() => place,
            _ => database,
        };
        crate::known(place.clone()).filter(|place| place != self.name())
    }

    /// Such as `script /opt/etl/load.sh on etl01`.
    pub fn in_words(&self) -> String {
        let host = Some(&self.host_name).filter(|host| !host.is_empty() && *host != self.name());
        format!("{} {}{}", self.probe.what, self.name(), host.map(|host| format!(" on {host}")).unwrap_or_default())
    }

    pub fn is_guarded(&self) -> bool {
        !self.state().is_done() && !self.is(Status::Withdrawn) && (self.legal_hold.is_some() || self.needs_archive)
    }

    pub fn row(&self) -> [Value; 16] {
        let (name, guarded) = (self.name(), self.is_guarded());
        let Self { version, host, checker, job, kind, status, state, owner, late, added, closed, reopened, .. } = self;
        let (id, record) = (self.id(), self.encode_to_vec());
        crate::store::row![
            id, *version, *host, *checker, *job, kind, name, status, state, owner, *late, *added, *closed, guarded,
            *reopened, record
        ]
    }

    /// `condition` is SQL, which may end in an order and a limit, with `values` for its places.
    pub async fn all(db: &mut Db, condition: &str, values: Vec<Value>) -> Result<Vec<Self>> {
        let query = crate::store::Sql::new(format!("SELECT record FROM items WHERE {condition}"), values);
        query.column::<Vec<u8>>(db).await?.iter().map(|bytes| decode(bytes)).collect()
    }

    /// By its id or its name. Its sort in front narrows it, as in `database-account:etl`.
    pub async fn find(db: &mut Db, typed: &str) -> Result<Self> {
        let sorted = typed.trim().split_once(':').and_then(|(what, name)| Some((what.parse::<What>().ok()?, name)));
        let (name, id) = (sorted.map_or(typed.trim(), |(_, name)| name), typed.trim().parse().unwrap_or(Id::NONE));
        let query = sql!("SELECT record FROM items WHERE id = $1 OR name = $2 AND status <> 'withdrawn'", id, name);
        let mut found =
            query.column::<Vec<u8>>(db).await?.iter().map(|bytes| decode(bytes)).collect::<Result<Vec<Self>>>()?;
        found.retain(|item| sorted.is_none_or(|(what, _)| what == item.what()));
        match found.len() {
            1 => Ok(found.remove(0)),
            0 => Err(Failure::not_found(format!("no item is called \"{typed}\""))
                .hint("`dimout decommission show JOB` and `dimout audit --all` list them, with their ids")),
            count => {
                let candidates: String =
                    found.iter().take(20).map(|item| format!("\n  {}  {}", item.id(), item.in_words())).collect();
                Err(Failure::new(Code::Ambiguous, format!("\"{typed}\" fits {count}:{candidates}")).hint("give the id"))
            }
        }
    }
}

pub fn probe(what: What, name: &str, place: &str) -> Probe {
    Probe { what: what.to_string(), name: name.into(), place: place.into(), ..Probe::default() }
}

/// Adds what is not there yet, at the end.
pub fn include<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for one in more {
        if !list.contains(&one) {
            list.push(one);
        }
    }
}

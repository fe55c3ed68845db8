//! One brownout as it is stored.

use dimout_model::{Code, Failure, Result};
use dimout_proto::brownout::{StartRequest, Window};
use dimout_proto::changes::{Preview, Target};
use dimout_rules::coverage::Span;
use prost::Message;

use crate::holds::decode;
use crate::inventory;
use crate::store::{Db, Id, Pick, sql};
use crate::trail::Decision;

#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(int64, tag = "1")]
    pub id: i64,
    #[prost(int64, tag = "2")]
    pub host: i64,
    #[prost(int64, tag = "3")]
    pub version: i64,
    /// All of it that is not worked out anew at each look.
    #[prost(message, required, tag = "4")]
    pub window: Window,
    #[prost(message, required, tag = "5")]
    pub request: StartRequest,
    #[prost(message, required, tag = "6")]
    pub target: Target,
    #[prost(message, required, tag = "7")]
    pub preview: Preview,
    /// Why the coordinator ended it early.
    #[prost(string, optional, tag = "8")]
    pub called_off: Option<String>,
    /// The occasions of which people have been told.
    #[prost(string, repeated, tag = "9")]
    pub told: Vec<String>,
    /// Of a job, as it was before its pause.
    #[prost(string, tag = "10")]
    pub schedule: String,
    #[prost(string, tag = "11")]
    pub zone: String,
    /// In the link by which consumers reply.
    #[prost(string, tag = "12")]
    pub reply_secret: String,
}

/// The states before a host has been asked to change anything.
const WAITING: [&str; 2] = ["awaiting-approval", "scheduled"];

impl Record {
    pub fn id(&self) -> Id {
        Id(self.id)
    }

    pub fn host(&self) -> Id {
        Id(self.host)
    }

    pub fn span(&self) -> Span {
        let [from, to] = [self.window.starts, self.window.ends].map(|time| time.unwrap_or_default().millis);
        Span { from, to }
    }

    pub fn is_waiting(&self) -> bool {
        WAITING.contains(&self.window.state.as_str())
    }

    pub fn is_open(&self) -> bool {
        self.window.is_open()
    }

    pub fn subject_id(&self) -> Option<Id> {
        self.window.subject_id.as_ref()?.parse().ok()
    }

    pub fn decision<'a>(&'a self, who: &'a str, action: &'a str) -> Decision<'a> {
        Decision::new(who, action).on(self.subject_id().unwrap_or_default(), &self.window.name)
    }

    pub async fn insert(&self, db: &mut Db, subjects: &[Id]) -> Result<()> {
        let insert = "INSERT INTO brownouts VALUES ($1, $2, $3, 1, 0, $4)";
        sql!(insert, self.id, self.host, self.span().from, self.encode_to_vec()).run(db).await?;
        let rows = subjects.iter().map(|subject| crate::store::row![*subject, self.id]).collect();
        crate::store::insert_many(db, "brownout_subjects", "ON CONFLICT DO NOTHING", rows).await.map(drop)
    }

    pub async fn save(&mut self, db: &mut Db) -> Result<()> {
        self.version += 1;
        let update = "UPDATE brownouts SET version = $2, is_open = $3, record = $4 WHERE id = $1 AND version = $2 - 1";
        match sql!(update, self.id, self.version, self.is_open(), self.encode_to_vec()).run(db).await? {
            0 => Err(Failure::unavailable("another coordinator has just changed this brownout").hint("try again")),
            _ => Ok(()),
        }
    }

    /// Latest first. `condition` is SQL with no text from users in it.
    pub async fn all(db: &mut Db, condition: &str) -> Result<Vec<Self>> {
        let query = format!("SELECT record FROM brownouts WHERE {condition} ORDER BY starts DESC, id");
        sql!(query).column::<Vec<u8>>(db).await?.iter().map(|bytes| decode(bytes)).collect()
    }

    pub async fn open_on(db: &mut Db, host: Id) -> Result<Vec<Self>> {
        Self::all(db, &format!("is_open = 1 AND {}", Pick::one(host).on("host_id"))).await
    }

    /// A condition for [`Self::all`].
    pub fn of_subject(subject: Id) -> String {
        format!("id IN (SELECT brownout_id FROM brownout_subjects WHERE {})", Pick::one(subject).on("subject_id"))
    }

    /// By its id, or the beginning of that. A dataset or job stands for its open window, or else for its latest.
    pub async fn find(db: &mut Db, typed: &str) -> Result<Self> {
        let mut found = Self::all(db, &Id::beginning_with(typed, "id")).await?;
        if found.is_empty() {
            match inventory::find(db, typed, inventory::Sort::JOB_OR_DATASET).await {
                Ok(subject) => found = Self::all(db, &Self::of_subject(subject.id)).await?,
                Err(failure) if failure.code != Code::NotFound => return Err(failure),
                Err(_) => {}
            }
            if found.iter().any(Self::is_open) { found.retain(Self::is_open) } else { found.truncate(1) }
        }
        let (code, message) = match found.len() {
            1 => return Ok(found.remove(0)),
            0 => (Code::NotFound, format!("there is no brownout \"{typed}\"")),
            _ => (Code::Ambiguous, format!("several brownouts fit \"{typed}\"")),
        };
        Err(Failure::new(code, message).hint("`dimout brownout list` lists them, with their ids"))
    }
}

/// As they are stored, without what they have found. So are the next two.
pub async fn open_windows(db: &mut Db) -> Result<Vec<Window>> {
    Ok(Record::all(db, "is_open = 1").await?.into_iter().map(|record| record.window).collect())
}

/// Those planned to touch `span`, each with its planned span.
pub async fn windows_in(db: &mut Db, span: Span) -> Result<Vec<(Window, Span)>> {
    let mut records = Record::all(db, &format!("starts < {}", span.to)).await?;
    records.retain(|record| record.span().to > span.from);
    Ok(records.into_iter().map(|record| (record.window.clone(), record.span())).collect())
}

pub async fn windows_named(db: &mut Db, part: &str) -> Result<Vec<Window>> {
    let (windows, part) =
        (Record::all(db, "1 = 1").await?.into_iter().map(|record| record.window), part.to_lowercase());
    Ok(windows.filter(|window| window.name.to_lowercase().contains(&part) || window.id() == part).collect())
}

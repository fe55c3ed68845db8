//! The kinds of change. Each is planned by the agent, with nothing touched, into a value that
//! holds all that a guard needs to make it and to undo it.

pub mod actions;
#[cfg(unix)]
pub mod crontab;
#[cfg(unix)]
pub mod deny;
pub mod file_set;
mod grants;
#[cfg(unix)]
mod listener;
mod mariadb;
#[cfg(unix)]
pub mod opener;
mod postgres;
pub mod rename;
mod server;
mod switch;

use std::path::{Path, PathBuf};

use dimout_model::clock::SECOND;
use dimout_model::findings::Scope;
use dimout_model::{Clock, Failure, Millis, Result, paths};
use dimout_proto::changes::{Preview, Target, target::Kind};
use serde::{Deserialize, Serialize};

use super::allow;
use super::hold::Moment;
use crate::sensors::Context;
use crate::steps;

/// The most that making or undoing a change may take.
pub const LONGEST_STEP: Millis = 60 * SECOND;

pub trait Reversible {
    /// Proves, with nothing changed, that the undo could be carried out.
    fn check(&self, scene: &mut Scene) -> Result<()>;
    /// Makes the change and verifies it. After a failure it is undone.
    fn apply(&self, scene: &mut Scene) -> Result<()>;
    /// Can be repeated, and is right whether all, some or none of the change was made.
    fn undo(&self, scene: &mut Scene) -> Result<()>;
    /// Asked of a guard that takes over. True: it is to be made again, and not undone.
    fn carries_on(&self, _: &mut Scene) -> bool {
        false
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    #[cfg(unix)]
    Deny(deny::Deny),
    Rename(rename::Rename),
    #[cfg(unix)]
    Pause(crontab::Pause),
    Switch(steps::schedulers::Switch),
    Revoke(grants::Revoke),
    Postgres(postgres::Alter),
    Mariadb(mariadb::Alter),
    Actions(actions::Pair),
    Steps(steps::Session),
}

impl Change {
    pub fn as_dyn(&self) -> &dyn Reversible {
        match self {
            #[cfg(unix)]
            Self::Deny(change) => change,
            Self::Rename(change) => change,
            #[cfg(unix)]
            Self::Pause(change) => change,
            Self::Switch(change) => change,
            Self::Revoke(change) => change,
            Self::Postgres(change) => change,
            Self::Mariadb(change) => change,
            Self::Actions(change) => change,
            Self::Steps(change) => change,
        }
    }
}

/// A change, and its `Preview`.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    method: String,
    pub steps: Vec<String>,
    pub undo: Vec<String>,
    limits: Vec<String>,
    witness: String,
    touches: Vec<String>,
    pub change: Change,
}

impl Plan {
    pub fn new(method: &str, change: Change, touches: Vec<String>, steps: Vec<String>, undo: Vec<String>) -> Self {
        Self { method: method.into(), steps, undo, limits: Vec::new(), witness: String::new(), touches, change }
    }

    fn limits<S: Into<String>>(mut self, limits: impl IntoIterator<Item = S>) -> Self {
        self.limits.extend(limits.into_iter().map(Into::into));
        self
    }

    fn witness(self, witness: &str) -> Self {
        Self { witness: witness.into(), ..self }
    }

    pub fn preview(&self) -> Preview {
        Preview {
            method: self.method.clone(),
            change: self.steps.clone(),
            undo: self.undo.clone(),
            limits: self.limits.clone(),
            witness: self.witness.clone(),
            touches: self.touches.clone(),
        }
    }

    /// A real rollback, which neither a stop of the agent nor `restore` ends.
    pub fn is_lasting(&self) -> bool {
        matches!(self.change, Change::Steps(steps::Session { lasting: true }))
    }

    pub fn has_listener(&self) -> bool {
        self.method == "deny"
    }

    /// What somebody could have wanted, unseen, while this was held.
    pub fn blind_spots(&self, refusals_missed: bool) -> Vec<Scope> {
        let scope = |name: &String| match (paths::is_absolute(name), name.split_once(':')) {
            (true, _) => Some(Scope::files(name.as_bytes())),
            (_, Some(("account" | "job" | "action", _)) | None) => None,
            (_, Some((_, table))) => Some(Scope::tables("", table)),
        };
        let is_blind = refusals_missed || self.witness.is_empty() && self.method != "pause";
        self.touches.iter().filter(|_| is_blind).filter_map(scope).collect()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.preview().overlaps(&other.preview())
    }
}

pub fn plan(context: &Context, target: &Target, length: Millis) -> Result<Plan> {
    let config = &*context.config;
    if !matches!(target.kind, Some(Kind::Steps(_))) {
        allow::length(allow::of(config)?, length)?;
    }
    match target.kind.as_ref().ok_or_else(|| Failure::invalid("this agent does not know that kind of change"))? {
        Kind::Files(name) => {
            let (set, files) = file_set::FileSet::resolve(config, name)?;
            let touches = vec![config.on_host(&set.name()).display().to_string()];
            #[cfg(windows)]
            let plan = rename::plan(&set, files, target, Some("the host runs Windows"));
            #[cfg(unix)]
            let plan = match deny::unavailable(&set) {
                None if !target.rename => Ok(deny::plan(set, target)),
                why => rename::plan(&set, files, target, why),
            };
            Ok(Plan { touches, ..plan? })
        }
        Kind::Table(table) => server::plan(config, table, target, false),
        Kind::Account(account) => server::plan(config, account, target, true),
        Kind::Job(job) => switch::plan(context, job),
        Kind::Actions(actions) => actions::plan(config, actions, target),
        Kind::Steps(session) => steps::plan(config, session.lasting, length),
    }
}

/// What a guard has at hand.
pub struct Scene {
    /// The hold's own.
    pub folder: PathBuf,
    pub clock: Clock,
    deadline: Moment,
    /// What people should be told; they go in the journal's next line.
    pub notes: Vec<String>,
    #[cfg(unix)]
    listener: Option<listener::Listener>,
    pub desk: Option<std::sync::Arc<steps::Desk>>,
    /// The undo has left the change in place on purpose, so the hold ends as kept.
    pub stays: bool,
}

impl Scene {
    pub fn new(folder: &Path, clock: Clock, deadline: Moment) -> Self {
        Self {
            folder: folder.to_owned(),
            clock,
            deadline,
            notes: Vec::new(),
            #[cfg(unix)]
            listener: None,
            desk: None,
            stays: false,
        }
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) && self.notes.len() < 50 {
            self.notes.push(note);
        }
    }

    /// Called often while the change is held.
    pub fn tend(&mut self) {
        #[cfg(unix)]
        self.listener.iter_mut().for_each(listener::Listener::write_down);
    }
}

/// Paths are bytes, and JSON is not.
mod path_bytes {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => text.serialize(serializer),
            None => path.as_os_str().serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Text(String),
            Raw(OsString),
        }
        Ok(match Written::deserialize(deserializer)? {
            Written::Text(text) => text.into(),
            Written::Raw(raw) => raw.into(),
        })
    }
}

#[cfg(test)]
fn scene(folder: &Path) -> Scene {
    Scene::new(folder, Clock::default(), Moment { wall: Millis::MAX, boot: Millis::MAX })
}

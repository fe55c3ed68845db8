//! What a scheduler's definition says that a job does, where that is more than one line for a shell.

use dimout_model::findings::{DatasetRef, Declared};
use dimout_sql::Dialect;

use super::code::Language;
use super::found::Use;
use super::sql::Session;
use super::{Follower, Stream, UNKNOWN};
use crate::schedulers::systemd::environment;

/// In each text, `{date}` and `{name}` may stand for what is known only at run time.
#[derive(Clone)]
pub enum Action {
    /// The working folder from here on.
    Enter(String),
    /// A variable from here on.
    Set(String, String),
    /// A file of variables.
    Settings {
        path: String,
        optional: bool,
    },
    /// Its variables and folder last.
    Shell(String),
    Batch(String),
    PowerShell(String),
    Sql(Session, String),
    SqlFile(Session, String),
    /// A path or a URL.
    Reads(String),
    Writes(String),
    Names(String),
    /// A password for this account stands in the definition.
    Password(String, Session),
}

impl Follower<'_> {
    /// `given` is what the definition's reader has noted already.
    pub(super) fn actions(&mut self, actions: &[Action], given: Option<&Declared>) {
        if let Some(given) = given {
            let declared = &mut self.found.declared;
            declared.steps.extend_from_slice(&given.steps);
            declared.sends_outward |= given.sends_outward;
            given.starts.iter().for_each(|job| self.found.starts(job));
            given.unresolved.iter().for_each(|why| self.found.unresolved(why.clone()));
            given.owner_hints.iter().for_each(|hint| self.found.owner(&hint.owner, &hint.from));
            given.credentials.iter().for_each(|credential| self.found.credential(credential.clone()));
        }
        for action in actions {
            match action {
                Action::Enter(folder) => self.scope.folder = self.path(folder).unwrap_or_else(|| UNKNOWN.to_owned()),
                Action::Set(name, value) => self.assign(name, value),
                Action::Shell(text) => _ = self.shell(text, &Stream::Unknown),
                Action::Settings { path, optional: true } if !self.files.exists(path) => {}
                Action::Settings { path, .. } => {
                    let text = self.source(path).unwrap_or_default();
                    self.within(path.clone(), |this, _| {
                        environment(&text).for_each(|(name, value)| this.assign(&name, &value))
                    });
                }
                Action::Batch(text) => self.batch(text),
                Action::PowerShell(text) => self.apart(|this| this.code(Language::PowerShell, text)),
                Action::Sql(session, text) => self.sql(session, text),
                Action::SqlFile(session, path) => self.sql_file(session, path),
                Action::Reads(place) => self.place(Use::Read, place),
                Action::Writes(place) => self.place(Use::Write, place),
                Action::Names(place) => self.place(Use::Named, place),
                Action::Password(account, session) => self.inline_credential(account, &session.target()),
            }
        }
    }

    /// A file in HDFS goes by its path, as it does in the name node's audit log.
    fn place(&mut self, how: Use, place: &str) {
        match place.strip_prefix("hdfs://").and_then(|rest| rest.split_once('/')) {
            Some((server, path)) => {
                let host = Session::at(Dialect::Hive, Some(server), None).host;
                let file = self.path(&format!("/{path}")).map(|path| DatasetRef { host, ..DatasetRef::file(path) });
                file.into_iter().for_each(|file| self.found.note(how, file));
            }
            None if self.path(place).is_none() && !place.contains("://") => {
                self.found.opaque |= !place.is_empty();
            }
            None => self.file(how, place),
        }
    }
}

//! What a job's command, scripts and settings say that it reads and writes. They are read, never run.
//!
//! The [`Follower`] goes through the code once, as a shell would, with values in which `{date}` stands
//! for a date and `{name}` for whatever else is known only at run time.

mod actions;
mod batch;
mod built_ins;
mod code;
mod connection;
mod credentials;
mod found;
mod gathering;
mod programs;
mod settings;
mod shell;
mod sign_ins;
mod source;
mod sql;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use dimout_model::Failure;
use dimout_model::findings::Declared;
use foldhash::HashMap;
use found::Found;

pub use self::actions::Action;
pub(crate) use self::batch::unnested;
pub(crate) use self::code::is_sql;
pub use self::connection::{Connection, dialect_of};
pub use self::found::Use;
pub use self::gathering::Gathering;
pub(crate) use self::gathering::{is_rooted, label, tidy};
pub use self::sign_ins::{Secrets, SignIn};
pub use self::sql::Session;
use crate::schedulers::Job;

pub const UNKNOWN: &str = "{name}";
/// Scripts, functions, loops and substitutions inside one another.
const DEEPEST: usize = 40;
/// Commands and expansions, for one job.
const MOST_STEPS: usize = 50_000;
/// Bytes. A longer value is taken as unknown.
const LONGEST_VALUE: usize = 1 << 20;

/// The job's host, as the job's user sees it. Paths are absolute.
pub trait Files {
    fn read(&self, path: &str) -> Result<Text, Failure>;
    fn exists(&self, path: &str) -> bool;
    fn is_folder(&self, path: &str) -> bool;

    /// What a folder holds. Only schedulers' readers ask.
    fn names(&self, _folder: &str) -> Vec<String> {
        Vec::new()
    }
}

pub struct Text {
    pub text: String,
    /// Empty if it is not known.
    pub owner: String,
}

/// For a definition that came without its host.
pub struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _: &str) -> Result<Text, Failure> {
        Err(Failure::not_found("is not at hand"))
    }

    fn exists(&self, _: &str) -> bool {
        false
    }

    fn is_folder(&self, _: &str) -> bool {
        false
    }
}

pub struct Followed {
    /// `None` if the job's code could not be read and its command line names nothing.
    pub declared: Option<Declared>,
    /// Why some of the code was not followed.
    pub problems: Vec<Failure>,
}

/// `home` is the user's, where the job starts; empty if it is not known.
pub fn follow(job: &Job, home: &str, files: &dyn Files) -> Followed {
    let found = go_through(job, home, files, None);
    // What a scheduler says of a job is worth keeping, even where the code cannot be read.
    let has_credentials = !job.actions.is_empty() && !found.declared.credentials.is_empty();
    found.finish(job.definition.declared.is_some() || has_credentials)
}

/// The same walk with secrets kept. The names that it finds may be built from them, and are dropped.
pub fn secrets(job: &Job, home: &str, files: &dyn Files) -> Secrets {
    let found = go_through(job, home, files, Some(Secrets::default()));
    Secrets { code: found.declared.code, ..found.secrets.unwrap_or_default() }
}

fn go_through(job: &Job, home: &str, files: &dyn Files, secrets: Option<Secrets>) -> Found {
    let mut variables: HashMap<Rc<str>, Rc<str>> = HashMap::default();
    let user = &*job.definition.user;
    let given = [("HOME", home), ("USER", user), ("LOGNAME", user)].into_iter().filter(|(_, value)| !value.is_empty());
    variables.extend(given.map(|(name, value)| (name.into(), value.into())));
    let mut follower = Follower::new(files, "the command");
    (follower.scope.variables, follower.found.secrets) = (variables, secrets);
    job.variables.iter().for_each(|(name, value)| follower.assign(name, value));
    follower.scope.folder = follower.variable("HOME").unwrap_or(UNKNOWN).to_owned();
    for owner in job.variables.get("MAILTO").into_iter().flat_map(|list| list.split(',')) {
        follower.found.owner(owner.trim(), "MAILTO");
    }
    let input = if job.input.is_empty() { Stream::Unknown } else { Stream::Text(job.input.clone()) };
    follower.actions(&job.actions, job.definition.declared.as_ref());
    if !job.text.is_empty() {
        follower.shell(&job.text, &input);
    }
    follower.found.opaque |= !job.definition.unknown.is_empty();
    follower.found
}

struct Follower<'a> {
    files: &'a dyn Files,
    scope: Scope,
    found: Found,
    /// The scripts that are being followed, outermost first.
    open: Vec<String>,
    depth: usize,
    steps: usize,
    /// Files that the job writes and whose text is known, such as SQL that it will then run.
    made: HashMap<String, String>,
}

/// What a child process inherits and cannot change for its parent.
#[derive(Clone, Default)]
struct Scope {
    variables: HashMap<Rc<str>, Rc<str>>,
    functions: HashMap<Rc<str>, Rc<brush_parser::ast::FunctionBody>>,
    folder: String,
    /// `$0` and on. Empty if they are not known.
    arguments: Vec<String>,
    /// The file that is being followed.
    place: String,
}

/// What flows through a pipe.
#[derive(Clone, Default)]
enum Stream {
    #[default]
    Unknown,
    Text(String),
    File(String),
    /// That file, with words replaced by `sed` or `envsubst`.
    Edited(String),
    /// The names of the files that fit this pattern.
    Listing(String),
}

impl<'a> Follower<'a> {
    fn new(files: &'a dyn Files, place: &str) -> Self {
        let scope = Scope { place: place.to_owned(), folder: UNKNOWN.to_owned(), ..Scope::default() };
        Self { files, scope, found: Found::default(), open: Vec::new(), depth: 0, steps: 0, made: HashMap::default() }
    }

    fn variable(&self, name: &str) -> Option<&str> {
        if name == "PWD" { Some(&self.scope.folder) } else { self.scope.variables.get(name).map(|value| &**value) }
    }

    /// A secret's value is dropped here, so that no name can be built from it.
    fn assign(&mut self, name: &str, value: &str) {
        let is_secret = dimout_model::mask::is_secret_name(name);
        self.credential_variable(name, value);
        if is_secret {
            self.secret(value);
        }
        let value = if is_secret && !self.keeps_secrets() || value.len() > LONGEST_VALUE { UNKNOWN } else { value };
        self.scope.variables.insert(name.into(), value.into());
    }

    /// False once the job has used up its steps.
    fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;
        if self.steps > MOST_STEPS {
            self.found.unread(Failure::refused("the job's code is too long to follow to its end"));
        }
        self.steps <= MOST_STEPS
    }

    fn nested<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == DEEPEST {
            self.found.unread(Failure::refused(format!("{} nests more than {DEEPEST} deep", self.scope.place)));
            return T::default();
        }
        self.depth += 1;
        let outcome = if self.spend(1) { work(self) } else { T::default() };
        self.depth -= 1;
        outcome
    }

    /// Does `work` as a child process would.
    fn apart<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.scope.clone();
        self.spend((scope.variables.len() + scope.functions.len()) / 64);
        let outcome = self.nested(work);
        self.scope = scope;
        outcome
    }
}

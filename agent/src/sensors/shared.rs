//! What one sensor learns and others need. The one that knows calls `send_replace`; the others
//! `borrow()` the latest, or `subscribe()` to hear of changes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::findings::Definition;
use tokio::sync::watch;

#[derive(Default)]
pub struct Shared {
    /// Reached through `processes::table`.
    #[cfg(unix)]
    pub(super) processes: std::sync::OnceLock<Mutex<super::processes::Table>>,
    /// `None` until the host's definitions have been read once.
    pub surveyed: watch::Sender<Option<Arc<Surveyed>>>,
    /// The names in the databases' catalogs.
    pub known: watch::Sender<dimout_readers::logs::Known>,
    pub databases: watch::Sender<Vec<DatabaseLogging>>,
    pub own_reads: OwnReads,
    pub(crate) load: super::limits::Load,
}

/// Files that the agent is about to close, for the sensor that cannot tell who read a file.
#[derive(Default)]
pub struct OwnReads(Mutex<Vec<(PathBuf, Instant)>>);

impl OwnReads {
    pub fn note(&self, path: &Path) {
        self.recent().push((path.to_owned(), Instant::now()));
    }

    /// Whether a read that was just seen is the agent's. Each is claimed once.
    pub fn claim(&self, path: &Path) -> bool {
        let mut recent = self.recent();
        recent.iter().position(|(own, _)| own == path).map(|at| recent.swap_remove(at)).is_some()
    }

    fn recent(&self) -> MutexGuard<'_, Vec<(PathBuf, Instant)>> {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|(_, at)| at.elapsed() < Duration::from_secs(10));
        recent
    }
}

/// From a process that cron started, by its user and its arguments, to a `Definition.key`.
/// The arguments are `[shell, "-c", text]` or, where the shell has replaced itself, the command's own.
pub type JobOf = dyn Fn(&str, &[String]) -> Option<String> + Send + Sync;

/// What the host's own files say. Paths are as the host names them, without `root`.
#[derive(Default)]
pub struct Surveyed {
    pub definitions: Vec<Definition>,
    /// Folders that jobs name, and those that Samba exports.
    pub folders: Vec<PathBuf>,
    /// Folders exported over NFS, whose remote readers no sensor here can see.
    pub nfs_exports: Vec<PathBuf>,
    /// Patterns for the logs of databases, shares and cron.
    pub logs: Vec<PathBuf>,
    pub scheduled: crate::checks::Scheduled,
    pub index: Arc<dimout_survey::Index>,
    pub job_of: Option<Box<JobOf>>,
}

/// What a database's server says of its own logging.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DatabaseLogging {
    pub database: String,
    /// Patterns for its logs, as the server names them.
    pub logs: Vec<PathBuf>,
    /// The setting by which every statement is logged, such as `log_statement = all`, if there is one.
    pub proof: Option<String>,
}

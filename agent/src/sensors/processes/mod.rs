//! Who each process is, kept until a little after its end, since most are gone before their reads are heard of.

mod accounts;
mod table;

use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

pub use accounts::Accounts;
use dimout_model::findings::{ConsumerRef, Findings, Sight};
use dimout_model::{Millis, Result};
pub use table::Table;

use super::Context;
use crate::os::{self, connects::Begun};

/// How long a sensor waits for a crontab that was edited a moment ago to be read.
pub const TIME_TO_RECOGNISE: Duration = Duration::from_secs(3);

/// Who did something. What is not known is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Actor {
    pub user: Option<u32>,
    pub program: Arc<str>,
    /// The machine on whose behalf a file server or sshd acts.
    pub client: Option<IpAddr>,
    pub launch: Option<Arc<Launch>>,
}

/// A process that cron, atd, a timer or a step of a runbook started. Which job it is gets worked out later,
/// off the listener's thread.
pub struct Launch {
    pub pid: u32,
    pub started: Millis,
    /// When, and with what status. The status is not known if the news of it was lost.
    pub ended: OnceLock<(Millis, Option<i32>)>,
    /// What it reads and writes is its job's. But it is no run of the schedule: a step may make up another period,
    /// and with no connector most runs would be missed.
    pub is_no_run: bool,
    user: u32,
    /// They may hold secrets.
    arguments: Vec<String>,
    /// The launch of the `run-parts` or anacron that started this one.
    outer: Option<Arc<Launch>>,
    job: OnceLock<String>,
}

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Launch {}

impl std::hash::Hash for Launch {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.pid.hash(state);
    }
}

impl Launch {
    /// The key of the job that this very process runs, if it is one.
    pub fn job(&self, context: &Context, accounts: &mut Accounts) -> Option<&str> {
        if self.job.get().is_none() {
            let surveyed = context.shared.surveyed.borrow().clone()?;
            _ = self.job.set(surveyed.job_of.as_ref()?(&accounts.name(self.user), &self.arguments)?);
        }
        self.job.get().map(String::as_str)
    }
}

impl Actor {
    /// The innermost launch that is a job, and that job's key.
    pub fn run(&self, context: &Context, accounts: &mut Accounts) -> Option<(&Arc<Launch>, &str)> {
        let mut launches = std::iter::successors(self.launch.as_ref(), |launch| launch.outer.as_ref());
        launches.find_map(|launch| Some((launch, launch.job(context, accounts)?)))
    }

    pub fn consumer(&self, context: &Context, accounts: &mut Accounts) -> ConsumerRef {
        ConsumerRef {
            user: self.user.map(|user| accounts.name(user)).unwrap_or_default(),
            client: self.client.map(|client| client.to_string()).unwrap_or_default(),
            program: self.program.to_string(),
            job: self.run(context, accounts).map(|(_, job)| job.to_owned()).unwrap_or_default(),
        }
    }
}

/// The host's one table of processes, made when a sensor first needs it.
pub fn table(context: &Context) -> MutexGuard<'_, Table> {
    let table = context.shared.processes.get_or_init(|| Mutex::new(Table::new(context.clock.clone())));
    table.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The connections that jobs have begun since the last call.
pub fn begun_connections(context: &Context) -> Vec<Begun> {
    let mut table = table(context);
    let (begun, spent) = table.connects.drain();
    table.catch_up();
    drop(table);
    drop(spent);
    begun
}

/// Hears of each process as it starts, ahead of the process itself, while /proc still tells what it is.
pub fn run(context: &Context) -> Result<()> {
    let socket: io::Result<OwnedFd> = table(context).socket();
    let mut sight = Sight { sensor: "processes".into(), ..Sight::default() };
    match &socket {
        Ok(_) => sight.sees = "the user, program and cron job of every process, and each job's runs".into(),
        Err(error) => {
            sight.misses = format!("runs of jobs, and who short-lived processes are: no process connector ({error})");
            sight.fix = "run the agent as root, outside any container, on a kernel with CONFIG_PROC_EVENTS".into();
        }
    }
    context.send(Findings { sights: vec![sight], ..Findings::default() })?;
    if socket.is_ok() && os::run_first().is_err() {
        os::set_niceness(-20);
    }
    while !context.stopping() {
        os::wait_for_any(socket.as_ref().map(AsFd::as_fd), Duration::from_millis(500));
        context.rest();
        let surveyed = context.shared.surveyed.borrow().clone();
        let mut table = table(context);
        table.surveyed = surveyed;
        table.catch_up();
    }
    Ok(())
}

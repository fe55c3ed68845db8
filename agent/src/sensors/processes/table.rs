//! The table of processes, kept true by the process connector.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use dimout_model::Clock;
use foldhash::{HashMap, HashMapExt};

use super::{Actor, Launch};
use crate::os::connector::{self, Connector, ProcessEvent};
use crate::os::connects::Connects;
use crate::os::{proc, sockets};
use crate::sensors::shared::Surveyed;

const SCHEDULERS: [&str; 4] = ["cron", "crond", "anacron", "atd"];
/// From version 255 on, the second stands between systemd and each command.
const SYSTEMD: [&str; 2] = ["systemd", "systemd-executor"];
/// Programs that act for another machine, in a process of their own for each client.
const FILE_SERVERS: [&str; 7] = ["smbd", "sshd", "sshd-session", "sftp-server", "vsftpd", "proftpd", "pure-ftpd"];
const OWN_PROGRAMS: [&str; 2] = ["dimout", "dimout-agent"];
/// A process that has ended is kept for between one and two of these.
const SWEEP: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
struct Process {
    parent: u32,
    actor: Actor,
    /// The process that holds the client's connection. A daemon started over ssh outlives it.
    serving: Option<u32>,
    client_sought: bool,
    /// Its connections are traced, by way of the scheduler above it.
    followed: bool,
    ended: Option<Instant>,
}

pub struct Table {
    processes: HashMap<u32, Process>,
    connector: io::Result<Connector>,
    /// With an inherited connector, only processes of this mount namespace are the host's.
    namespace: Option<PathBuf>,
    pub connects: Connects,
    /// Tells the processes of timers from all else that systemd starts.
    pub surveyed: Option<Arc<Surveyed>>,
    /// Those that nobody has taken yet.
    pub launches: Vec<Arc<Launch>>,
    clock: Clock,
    swept: Instant,
}

impl Table {
    pub fn new(clock: Clock) -> Self {
        let mut table = Self {
            processes: HashMap::new(),
            connector: Connector::open(),
            namespace: proc::mount_namespace(std::process::id()).filter(|_| connector::is_inherited()),
            connects: Connects::new(),
            surveyed: None,
            launches: Vec::new(),
            clock,
            swept: Instant::now(),
        };
        proc::pids().for_each(|pid| _ = table.find(pid));
        let schedulers = table.processes.iter().filter(|(_, process)| SCHEDULERS.contains(&&*process.actor.program));
        schedulers.map(|(pid, _)| *pid).collect::<Vec<_>>().into_iter().for_each(|pid| table.follow(pid));
        table
    }

    /// A copy of the connector's socket, to wait on.
    pub fn socket(&self) -> io::Result<OwnedFd> {
        self.connector.as_ref().map_err(|error| io::Error::other(error.to_string()))?.as_fd().try_clone_to_owned()
    }

    /// Who a process is, and its parent. `None` for dimout itself, and for a process of another host.
    pub fn actor(&mut self, pid: u32) -> Option<(Actor, u32)> {
        if pid == std::process::id() {
            return None;
        }
        if self.find(pid).is_none() {
            // With no connector, one that has ended can be of any host.
            let may_be_ours =
                self.namespace.is_none() || self.connector.is_err() && proc::mount_namespace(pid).is_none();
            return may_be_ours.then(Default::default);
        }
        self.seek_client(pid);
        let process = self.processes.get(&pid).filter(|process| !OWN_PROGRAMS.contains(&&*process.actor.program))?;
        let is_served = process.serving.is_some_and(|server| self.processes.contains_key(&server));
        let mut actor = Actor { client: process.actor.client.filter(|_| is_served), ..process.actor.clone() };
        // The client's program is not known, and this way the server's own log names the same consumer.
        if actor.client.is_some() && FILE_SERVERS.contains(&&*actor.program) {
            actor.program = Arc::default();
        }
        Some((actor, process.parent))
    }

    pub fn is_dimout(&mut self, pid: u32) -> bool {
        self.find(pid).is_some_and(|process| OWN_PROGRAMS.contains(&&*process.actor.program))
    }

    pub fn ended(&self, pid: u32) -> Option<Instant> {
        self.processes.get(&pid)?.ended
    }

    /// Names a program that had ended before /proc could be asked.
    pub fn executed(&mut self, pid: u32, program: &str) {
        if let Some(process) = self.processes.get_mut(&pid).filter(|process| process.actor.program.is_empty()) {
            process.actor.program = program.into();
        }
    }

    /// Takes in all that the kernel has said so far.
    pub fn catch_up(&mut self) {
        let mut events = Vec::new();
        let whole =
            self.connector.as_mut().map_or(true, |socket| socket.drain(|event| events.push(event)).unwrap_or(false));
        events.into_iter().for_each(|event| self.take_in(event));
        let is_due = self.swept.elapsed() > SWEEP;
        if !whole || is_due && self.connector.is_err() {
            self.forget_what_may_have_changed();
        }
        if is_due {
            self.swept = Instant::now();
            self.processes.retain(|_, process| process.ended.is_none_or(|ended| ended.elapsed() < SWEEP));
        }
    }

    fn take_in(&mut self, event: ProcessEvent) {
        match event {
            ProcessEvent::Fork { parent, child } => {
                let copy =
                    self.find(parent).map(|it| Process { parent, client_sought: false, ended: None, ..it.clone() });
                match copy {
                    Some(copy) => self.processes.insert(child, copy),
                    None => self.processes.remove(&child),
                };
            }
            ProcessEvent::Exec { pid } => self.exec(pid),
            ProcessEvent::User { pid, real, effective } => {
                let Some(Process { actor, .. }) = self.processes.get_mut(&pid) else { return };
                // Samba takes on its client's user for each request, and is root in between.
                if &*actor.program != "smbd" {
                    actor.user = Some(real);
                } else if effective != 0 {
                    actor.user = Some(effective);
                }
                self.seek_client(pid);
            }
            ProcessEvent::Exit { pid, status } => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.end(pid, Some(status), &self.clock);
                }
            }
        }
    }

    fn exec(&mut self, pid: u32) {
        let Some(process) = self.find(pid) else { return };
        let before = std::mem::replace(&mut process.actor.program, proc::program(pid).unwrap_or_default().into());
        // No arguments are to be read in the midst of a second exec, as when bash gives way to its command.
        let missed =
            process.actor.launch.as_ref().is_some_and(|launch| launch.pid == pid && launch.arguments.is_empty());
        let is_new_scheduler = !process.followed && SCHEDULERS.contains(&&*process.actor.program);
        let (was_own, is_own) = (OWN_PROGRAMS.contains(&&*before), OWN_PROGRAMS.contains(&&*process.actor.program));
        let is_step = was_own && !is_own && proc::has_variable(pid, crate::steps::JOB_VARIABLE) != Some(false);
        let is_timed = |surveyed: &Arc<Surveyed>| surveyed.index.is_timed(&proc::arguments(pid));
        let is_timers = SYSTEMD.contains(&&*before) && self.surveyed.as_ref().is_some_and(is_timed);
        if starts_jobs(&before) || missed || is_step || is_timers {
            self.launch(pid, 0, is_step);
        }
        // The second is a guard that systemd has started.
        let is_guard = is_own && proc::arguments(pid).iter().any(|word| word == "guard" || word == "answer-call");
        if is_new_scheduler || is_guard {
            self.follow(pid);
        }
    }

    fn launch(&mut self, pid: u32, age: dimout_model::Millis, is_no_run: bool) {
        let Some(Process { actor, .. }) = self.processes.get_mut(&pid) else { return };
        let mut arguments = proc::arguments(pid);
        // atd gives a bare shell the job's file as its input.
        if arguments == ["sh"] {
            arguments.extend(proc::standard_input(pid).map(|file| file.to_string_lossy().into_owned()));
        }
        let launch = Arc::new(Launch {
            pid,
            started: self.clock.now() - age,
            ended: OnceLock::new(),
            is_no_run: is_no_run || actor.launch.as_ref().is_some_and(|outer| outer.is_no_run),
            user: actor.user.unwrap_or(0),
            arguments,
            outer: actor.launch.take(),
            job: OnceLock::new(),
        });
        actor.launch = Some(launch.clone());
        self.launches.push(launch);
    }

    fn follow(&mut self, pid: u32) {
        self.connects.follow(pid);
        self.processes.entry(pid).and_modify(|process| process.followed = true);
    }

    /// From the table, or else from /proc.
    fn find(&mut self, pid: u32) -> Option<&mut Process> {
        if !self.processes.contains_key(&pid) {
            if self.namespace.is_some() && proc::mount_namespace(pid) != self.namespace {
                return None;
            }
            let ((parent, user), program) = proc::parent_and_user(pid).zip(proc::program(pid))?;
            let above = self.find(parent).cloned().unwrap_or_default();
            let is_launch = starts_jobs(&above.actor.program) && *above.actor.program != program;
            let actor =
                Actor { user: Some(user).filter(|_| program != "smbd"), program: program.into(), ..above.actor };
            self.processes.insert(pid, Process { parent, actor, client_sought: false, ended: None, ..above });
            if is_launch {
                self.launch(pid, proc::age(pid).unwrap_or(0), self.connector.is_err());
            }
        }
        self.processes.get_mut(&pid)
    }

    /// Asks the server's own socket, since a short session is over before `smbstatus` could tell of it.
    fn seek_client(&mut self, pid: u32) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        if (FILE_SERVERS.contains(&&*process.actor.program) || &*process.actor.program == "rsync")
            && !std::mem::replace(&mut process.client_sought, true)
            && let Some(client) = client_of(pid)
        {
            (process.actor.client, process.serving) = (Some(client), Some(pid));
        }
    }

    /// After lost news: what has gone has ended, and the rest is looked up again, but for its job.
    fn forget_what_may_have_changed(&mut self) {
        self.processes.retain(|pid, process| {
            if process.ended.is_none() && proc::program(*pid).is_none() {
                process.end(*pid, None, &self.clock);
            }
            process.ended.is_some() || process.actor.launch.is_some() || process.followed
        });
    }
}

impl Process {
    fn end(&mut self, pid: u32, status: Option<i32>, clock: &Clock) {
        self.ended = Some(Instant::now());
        let launches = std::iter::successors(self.actor.launch.as_ref(), |launch| launch.outer.as_ref());
        launches.filter(|launch| launch.pid == pid).for_each(|launch| _ = launch.ended.set((clock.now(), status)));
    }
}

fn starts_jobs(program: &str) -> bool {
    program == "run-parts" || SCHEDULERS.contains(&program)
}

/// The far end of a connection that came in to this process.
fn client_of(pid: u32) -> Option<IpAddr> {
    let held: Vec<_> = Some(proc::sockets(pid).collect()).filter(|held: &Vec<_>| !held.is_empty())?;
    let served: Vec<SocketAddr> = sockets::listening().ok()?.iter().map(|socket| socket.local).collect();
    let mut connections = sockets::established().ok()?.into_iter().filter(|socket| held.contains(&socket.inode));
    Some(connections.find(|socket| served.iter().any(|it| it.port() == socket.local.port()))?.remote.ip())
}

//! A host: mount, UTS, IPC and network namespaces around a root of its own.
//!
//! It has no pid namespace, since the process connector reports the machine's pids only.

mod files;
mod services;
mod syslog;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use nix::sched::{CloneFlags, setns};
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

pub use self::services::SAMBA_PASSWORD;
use self::syslog::Syslog;
use crate::process::{Keeper, build_folder};
use crate::{Clock, Output, Process, clock, connector, kernel, run};

const CLOCK_FILE: &str = "/run/rig/clock";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin";

/// Made by [`crate::Estate::host`]. Clones are the same host.
///
/// Its root is a tmpfs, with the machine's `/usr` beneath an overlay and dimout's programs in `/usr/local/sbin`. It has
/// the accounts `etl`, `bi`, `finance`, `partner` and `backup`. `/srv/in`, `/srv/out` and `/opt/etl` belong to `etl`.
/// What is sent to syslog lands in `/var/log/syslog`.
#[derive(Clone)]
pub struct Host(Arc<Inner>);

struct Inner {
    name: String,
    address: String,
    clock: Clock,
    root: PathBuf,
    estate_network: File,
    /// What its kernel seems to lack.
    lacks: Mutex<Vec<String>>,
    _syslog: Syslog,
    keeper: Keeper,
}

impl Host {
    pub(crate) fn start(name: &str, address: String, clock: &Clock, estate_network: File) -> Self {
        let mount_point = tempfile::tempdir().unwrap();
        let mut boot = Command::new("unshare");
        boot.args(["--mount", "--uts", "--ipc", "--net", "sh", "-c", include_str!("boot.sh"), "boot", name]);
        boot.arg(mount_point.path()).arg(build_folder()).env_clear().env("PATH", "/usr/sbin:/usr/bin");
        let mut keeper = Keeper::start(boot.stdout(Stdio::piped()));
        let mut said = String::new();
        BufReader::new(keeper.0.stdout.take().unwrap()).read_line(&mut said).unwrap();
        assert_eq!(said, "ready\n", "{name} did not boot");

        let root = PathBuf::from(format!("/proc/{}/root", keeper.0.id()));
        let _syslog = Syslog::start(name, &root, clock.clone());
        let (name, clock, lacks) = (name.to_owned(), clock.clone(), kernel::lacked_by_all().into());
        let host = Self(Arc::new(Inner { name, address, clock, root, estate_network, lacks, _syslog, keeper }));
        host.0.clock.publish_to(&host.path(CLOCK_FILE));
        host.add_usual_accounts();
        host.configure_port(&format!("add PORT up master estate type veth peer eth0 netns {}", host.0.keeper.0.id()));
        let address = host.address();
        host.sh(&format!("ip link set lo up; ip address add {address}/24 dev eth0; ip link set eth0 up")).ok();
        host
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn address(&self) -> &str {
        &self.0.address
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// A command that will run on this host as `user`, in `/`, with a clean environment.
    #[track_caller]
    pub fn command(&self, user: &str, program: &str) -> Command {
        let (id, home) = self.account(user);
        let keeper = self.0.keeper.0.id();
        let namespaces =
            ["ipc", "uts", "net", "mnt"].map(|kind| File::open(format!("/proc/{keeper}/ns/{kind}")).unwrap());
        let mut command = Command::new(program);
        command.env_clear().envs([("PATH", PATH), ("HOME", &home), ("USER", user), ("LOGNAME", user)]);
        let enter = move || {
            namespaces.iter().try_for_each(|namespace| setns(namespace, CloneFlags::empty()))?;
            setgroups(&[Gid::from_raw(id)])?;
            setgid(Gid::from_raw(id))?;
            Ok(setuid(Uid::from_raw(id))?)
        };
        // SAFETY: the closure only makes system calls, and allocates nothing.
        unsafe { command.pre_exec(enter) };
        command
    }

    /// A command for `dimout` or `dimout-agent`, given the injected clock and the process connector.
    #[track_caller]
    pub fn product(&self, user: &str, program: &str) -> Command {
        crate::built(program);
        self.with_product(user, program)
    }

    /// The same for any program, which hands both on to the one that it starts.
    #[track_caller]
    pub fn with_product(&self, user: &str, program: &str) -> Command {
        let mut command = self.command(user, program);
        command.env("DIMOUT_CLOCK_FILE", CLOCK_FILE);
        let lacks = self.0.lacks.lock().unwrap();
        if user == "root" {
            connector::hand_in(&mut command, lacks.iter().any(|facility| facility == "connector"));
        }
        kernel::take_away(&lacks, &mut command);
        command
    }

    /// To dimout's programs that start from now on, the kernel lacks these facilities. `kernel.rs` names them.
    pub fn take_away(&self, facilities: &[&str]) {
        self.0.lacks.lock().unwrap().extend(facilities.iter().map(ToString::to_string));
    }

    /// Has any other program, such as `date`, follow the injected clock.
    pub fn on_clock<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        clock::fake_time(command, CLOCK_FILE)
    }

    /// Runs a script with `sh -e` as root.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.sh_as("root", script)
    }

    #[track_caller]
    pub fn sh_as(&self, user: &str, script: &str) -> Output {
        run(self.command(user, "sh").args(["-ec", script]))
    }

    /// Starts a script in the background.
    #[track_caller]
    pub fn spawn_as(&self, user: &str, script: &str) -> Process {
        Process::start(&format!("`{script}` on {}", self.name()), self.command(user, "sh").args(["-ec", script]))
    }

    /// Drops every packet to and from this host, without a word to either end.
    pub fn cut_link(&self) {
        self.configure_port("set PORT nomaster");
    }

    pub fn mend_link(&self) {
        self.configure_port("set PORT master estate");
    }

    /// Runs `ip link` at the bridge's end of this host's cable.
    fn configure_port(&self, arguments: &str) {
        let arguments = arguments.replace("PORT", &format!("to{}", self.address()));
        let network = self.0.estate_network.try_clone().unwrap();
        let mut ip = Command::new("ip");
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { ip.pre_exec(move || Ok(setns(&network, CloneFlags::CLONE_NEWNET)?)) };
        run(ip.arg("link").args(arguments.split(' '))).ok();
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.clock.withdraw(&self.root.join(&CLOCK_FILE[1..]));
    }
}

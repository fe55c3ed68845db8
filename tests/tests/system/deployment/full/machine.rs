//! A fresh Debian on a rig's host, booted by systemd in pid and cgroup namespaces of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use dimout_tests::{Estate, Host, Output, Process, eventually, run, run_for, until};
use tempfile::TempDir;

use super::{A_BUILD, RELEASES, copy_to, kept};

static DEBIAN: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = kept("debian");
    if !root.join("whole").exists() {
        let mut debootstrap = Command::new("unshare");
        debootstrap.args(["--mount", "--uts", "--ipc", "--pid", "--fork", "debootstrap", "--variant=minbase"]);
        run_for(debootstrap.args(["--include=systemd,openssh-server,python3", "bookworm"]).arg(&root), A_BUILD).ok();
        fs::write(root.join("whole"), "").unwrap();
    }
    root
});

pub struct Machine {
    pub host: Host,
    boot: Process,
    cgroup: TempDir,
}

impl Machine {
    /// Before the estate is made, since it needs the network.
    pub fn fetch() {
        _ = (&*RELEASES, &*DEBIAN);
    }

    /// It has the releases in `/opt/releases`.
    pub fn new(estate: &Estate, name: &str) -> Self {
        let host = estate.host(name);
        copy_to(&host, &DEBIAN, "/mnt/root");
        copy_to(&host, &RELEASES, "/mnt/root/opt/releases");
        host.sh("cp /etc/hostname /etc/machine-id /mnt/root/etc").ok();
        host.write("/root/boot", include_str!("boot.sh"));
        let mounts = run(Command::new("findmnt").args(["-fno", "TARGET", "-t", "cgroup2"])).ok();
        let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap();
        let own = cgroups.lines().find_map(|line| line.strip_prefix("0::")).unwrap();
        let cgroup = TempDir::with_prefix_in("dimout-tests-", mounts + own).unwrap();
        let boot = Process::start(name, &mut host.command("root", "/root/boot"));
        let machine = Self { host, boot, cgroup };
        machine.go_on_booting();
        machine
    }

    fn go_on_booting(&self) {
        fs::write(self.cgroup.path().join("cgroup.procs"), self.boot.pid().to_string()).unwrap();
        self.host.write("/run/in-cgroup", "");
        until("it has booted", || {
            let state = self.try_sh("systemctl is-system-running").map(|said| said.stdout).unwrap_or_default();
            if ["running\n", "degraded\n"].contains(&&*state) { Ok(()) } else { Err(state + &self.boot.log()) }
        });
    }

    fn try_sh(&self, script: &str) -> Option<Output> {
        let first = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.boot.pid())).ok()?;
        let first = first.split_whitespace().next()?;
        fs::read_to_string(format!("/proc/{first}/comm")).ok().filter(|name| name == "systemd\n")?;
        Some(run(self
            .host
            .command("root", "nsenter")
            .args(["--target", first, "--mount", "--pid", "sh", "-ec", script])))
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.try_sh(script).expect("systemd has ended")
    }

    /// Kills every process at once, as a power cut does.
    pub fn cut_power(&mut self) {
        self.boot.kill();
        let events = self.cgroup.path().join("cgroup.events");
        eventually("all have ended", || fs::read_to_string(&events).unwrap().contains("populated 0"));
        let within = walkdir::WalkDir::new(self.cgroup.path()).min_depth(1).contents_first(true);
        within.into_iter().flatten().for_each(|entry| _ = fs::remove_dir(entry.path()));
    }

    pub fn power_on(&mut self) {
        self.boot.replace(&mut self.host.command("root", "/root/boot"));
        self.go_on_booting();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.try_sh("journalctl --no-pager -n 60").inspect(|log| eprintln!("{log}"));
        }
        self.cut_power();
        _ = fs::remove_dir(self.cgroup.path());
    }
}

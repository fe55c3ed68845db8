//! Hosts on a bridge, in a network of their own.

use std::cell::RefCell;
use std::fs::File;
use std::process::Command;

use nix::sched::{CloneFlags, setns, unshare};

use crate::{Clock, Coordinator, Host, run};

const OWN_NETWORK: &str = "/proc/thread-self/ns/net";

/// Making one moves **the calling thread** into a new network namespace, until it is dropped. Threads and processes
/// started from then on are in it too: they reach every host, hosts reach them at [`Estate::ADDRESS`], and the
/// machine's network is out of reach. So make it first.
pub struct Estate {
    /// Followed by the coordinator and by every agent.
    pub clock: Clock,
    hosts: RefCell<Vec<Host>>,
    outside: File,
}

impl Estate {
    /// The test's own address. Hosts have 192.0.2.11, .12 and so on.
    pub const ADDRESS: &str = "192.0.2.1";

    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it changes the calling thread")]
    pub fn new() -> Self {
        let outside = File::open(OWN_NETWORK).unwrap();
        if let Err(error) = unshare(CloneFlags::CLONE_NEWNET) {
            panic!("this test needs root, to make namespaces: {error}");
        }
        // A bridge with no address of its own takes that of a port, and changes it as hosts come and go.
        let script = format!(
            "ip link set lo up; ip link add estate address 02:00:00:00:00:01 type bridge
             ip address add {}/24 dev estate; ip link set estate up",
            Self::ADDRESS
        );
        run(Command::new("sh").args(["-ec", &script])).ok();
        Self { clock: Clock::default(), hosts: RefCell::default(), outside }
    }

    /// A new host, which knows the others by name.
    #[track_caller]
    pub fn host(&self, name: &str) -> Host {
        self.host_with_clock(name, &self.clock)
    }

    /// A host whose time can differ from the estate's.
    #[track_caller]
    pub fn host_with_clock(&self, name: &str, clock: &Clock) -> Host {
        let mut hosts = self.hosts.borrow_mut();
        let address = format!("192.0.2.{}", 11 + hosts.len());
        let host = Host::start(name, address, clock, File::open(OWN_NETWORK).unwrap());
        hosts.push(host.clone());
        let names: String = hosts.iter().map(|host| format!("{} {}\n", host.address(), host.name())).collect();
        hosts.iter().for_each(|host| host.write("/etc/hosts", format!("127.0.0.1 localhost\n{names}")));
        host
    }

    /// A coordinator that hosts can reach.
    #[track_caller]
    pub fn coordinator(&self) -> Coordinator {
        self.coordinator_with(&[])
    }

    /// The same, with more arguments to `serve`.
    #[track_caller]
    pub fn coordinator_with(&self, arguments: &[&str]) -> Coordinator {
        Coordinator::start_at(Self::ADDRESS, &self.clock, &[&["--advertise", Self::ADDRESS], arguments].concat())
    }

    /// For a test that is about SQLite's own files, whatever `DIMOUT_TEST_STORE` says.
    #[track_caller]
    pub fn coordinator_on_sqlite(&self) -> Coordinator {
        Coordinator::start_with(None, Self::ADDRESS, &self.clock, &["--advertise", Self::ADDRESS])
    }
}

impl Drop for Estate {
    fn drop(&mut self) {
        _ = setns(&self.outside, CloneFlags::CLONE_NEWNET);
    }
}

//! What a made-up host finds. Every 40th has a blind spot, and every 50th runs an old release.

use dimout_model::Millis;
use dimout_model::findings::*;
use dimout_proto::checks::{Census, Probe};

const SENSOR: &str = "fanotify";
const SHARE: &str = "/srv/exports";
const USERS: [&str; 4] = ["reporting", "finance", "warehouse", "marketing"];
const SYSTEM_ACCOUNTS: usize = 25;

pub fn name(host: u32) -> String {
    format!("host{host:06}")
}

pub fn address(host: u32) -> String {
    std::net::Ipv4Addr::from_bits((10 << 24) + host + 1).to_string()
}

pub fn facts(host: u32) -> Findings {
    let facts = HostFacts {
        name: name(host),
        zone: "UTC".into(),
        addresses: vec![address(host)],
        flavour: "linux".into(),
        agent_version: if host % 50 == 9 { "0.0.1" } else { env!("CARGO_PKG_VERSION") }.into(),
        root: "/".into(),
    };
    let mut sight =
        Sight { sensor: SENSOR.into(), subject: SHARE.into(), sees: "every read".into(), ..Sight::default() };
    if host % 40 == 7 {
        (sight.misses, sight.fix) = ("reads over NFS".into(), "run an agent on each client".into());
    }
    Findings { host: Some(facts), sights: vec![sight], ..Findings::default() }
}

pub fn census() -> Census {
    let account = |number| Probe { what: "account".into(), name: format!("service{number}"), ..Probe::default() };
    Census { found: (0..SYSTEM_ACCOUNTS).map(account).collect() }
}

pub fn coverage(from: Millis, to: Millis) -> Findings {
    let (scope, proof) = (Some(Scope::files(SHARE)), "canary read".into());
    Findings { coverage: vec![Coverage { sensor: SENSOR.into(), scope, from, to, proof }], ..Findings::default() }
}

/// One to three reads by the host's `pair`th pair of a consumer and a dataset.
pub fn access(host: u32, pair: usize, at: Millis) -> Access {
    let (user, file) = (USERS[pair % USERS.len()].into(), pair / USERS.len());
    Access {
        sensor: SENSOR.into(),
        dataset: Some(DatasetRef::file(format!("{SHARE}/team{}/report_{file}.csv", host % 100))),
        consumer: Some(ConsumerRef { user, program: "python3".into(), ..ConsumerRef::default() }),
        reads: fastrand::u64(1..=3),
        writes: 0,
        first: at,
        last: at,
    }
}

//! The host's name, zone and addresses, sent again when they change.

use std::net::IpAddr;
use std::time::Duration;

use dimout_model::Result;
use dimout_model::findings::{Findings, HostFacts};

use super::Context;
pub use crate::os::system::addresses;
use crate::os::system::{FLAVOUR, zone};

pub fn run(context: &Context) -> Result<()> {
    let known = || (facts(context), *context.restores.borrow());
    let mut said = known();
    while context.sleep(Duration::from_secs(60)) {
        let now = known();
        if now != said {
            context.send(Findings { host: Some(now.0.clone()), ..Findings::default() })?;
            said = now;
        }
    }
    Ok(())
}

pub fn facts(context: &Context) -> HostFacts {
    let addresses = if context.config.watch_machine { addresses() } else { listed_addresses(context) };
    HostFacts {
        name: context.host.clone(),
        zone: zone(&context.config.root).unwrap_or_else(|| "UTC".into()),
        addresses: addresses.iter().filter(|address| !address.is_loopback()).map(IpAddr::to_string).collect(),
        flavour: FLAVOUR.into(),
        agent_version: env!("CARGO_PKG_VERSION").into(),
        root: context.config.root.to_string_lossy().into_owned(),
    }
}

/// Those that the host's own `/etc/hosts` gives for its name.
fn listed_addresses(context: &Context) -> Vec<IpAddr> {
    let text = std::fs::read_to_string(context.config.root.join("etc/hosts")).unwrap_or_default();
    let address = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        words.next()?.parse().ok().filter(|_| words.any(|name| name.eq_ignore_ascii_case(&context.host)))
    };
    text.lines().filter_map(address).collect()
}

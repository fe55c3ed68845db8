//! The machine as a whole: its clocks, its addresses, and its request to stop.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use dimout_model::{Millis, Result};
use nix::time::{ClockId, clock_gettime};
use tokio::signal::unix::{SignalKind, signal};

pub const FLAVOUR: &str = "linux";
pub const SCHEDULERS: &str = "cron, systemd and at";

pub fn usual_settings() -> PathBuf {
    "/etc/dimout/agent.toml".into()
}

/// It cannot be set, and goes on while the machine sleeps.
pub fn since_boot() -> Millis {
    let boot = clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has had this clock since 2.6.39");
    std::time::Duration::from(boot).as_millis() as Millis
}

pub fn zone(root: &Path) -> Option<String> {
    let link = std::fs::read_link(root.join("etc/localtime")).unwrap_or_default();
    let linked = link.to_str().and_then(|link| link.split_once("zoneinfo/")).map(|(_, zone)| zone.to_owned());
    linked.or_else(|| Some(std::fs::read_to_string(root.join("etc/timezone")).ok()?.trim().to_owned()))
}

pub fn addresses() -> Vec<IpAddr> {
    let interfaces = nix::ifaddrs::getifaddrs().into_iter().flatten().filter_map(|interface| interface.address);
    let mut addresses: Vec<_> = interfaces
        .filter_map(|address| {
            let v6 = || address.as_sockaddr_in6().map(|v6| v6.ip()).filter(|ip| !ip.is_unicast_link_local());
            address.as_sockaddr_in().map(|v4| IpAddr::from(v4.ip())).or_else(|| v6().map(IpAddr::from))
        })
        .collect();
    addresses.sort();
    addresses.dedup();
    addresses
}

pub fn told_to_stop() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

//! The machine as a whole: its clocks, its addresses, and its request to stop.

use std::net::{IpAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use dimout_model::{Millis, Result};
use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use tokio::sync::Notify;
use windows_sys::Win32::System::SystemInformation::GetTickCount64;

pub const FLAVOUR: &str = "windows";
pub const SCHEDULERS: &str = "Task Scheduler";

static STOP: Notify = Notify::const_new();

/// In the agent's own folder, which is private.
pub fn usual_settings() -> PathBuf {
    crate::state::default_folder().join("agent.toml")
}

/// It cannot be set, and goes on while the machine sleeps.
pub fn since_boot() -> Millis {
    // SAFETY: no pointers.
    unsafe { GetTickCount64() }.cast_signed()
}

pub fn zone(_: &Path) -> Option<String> {
    jiff::tz::TimeZone::try_system().ok()?.iana_name().map(str::to_owned)
}

/// Windows resolves its own name to all of its addresses.
pub fn addresses() -> Vec<IpAddr> {
    let all = (dimout_os::host_name(), 0).to_socket_addrs().into_iter().flatten().map(|it| it.ip());
    let all = all.filter(|it| !matches!(it, IpAddr::V6(v6) if v6.is_unicast_link_local()));
    std::collections::BTreeSet::from_iter(all).into_iter().collect()
}

/// For the service's manager.
pub fn stop() {
    STOP.notify_one();
}

pub fn told_to_stop() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut broken, mut closed) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = broken.recv() => {}
            _ = closed.recv() => {}
            () = STOP.notified() => {}
        }
    })
}

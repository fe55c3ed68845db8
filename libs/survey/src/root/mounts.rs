//! This machine's mounts.

use std::path::{Path, PathBuf};

use dimout_model::command::among;

/// They may hang, and their files are another host's.
const NETWORK: &str = "nfs nfs4 cifs smb3 smbfs autofs afs ceph glusterfs lustre gpfs 9p fuse";

/// Each one's place and type.
fn all() -> Vec<(PathBuf, String)> {
    let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    let mount = |line: &str| {
        let mut fields = line.split(' ').skip(1);
        Some((fields.next()?.replace("\\040", " ").into(), fields.next()?.to_owned()))
    };
    mounts.lines().filter_map(mount).collect()
}

/// The mount that holds `local`. The topmost is never given up, but only the path itself.
pub fn holding(local: &Path) -> PathBuf {
    let points = all().into_iter().map(|(point, _)| point);
    let holding = points.filter(|point| point.parent().is_some() && local.starts_with(point));
    holding.max_by_key(|point| point.as_os_str().len()).unwrap_or_else(|| local.to_owned())
}

/// The network mounts beneath `top`.
pub fn foreign(top: &Path) -> Vec<PathBuf> {
    let beneath = all().into_iter().filter(|(point, _)| point.starts_with(top) && point != top);
    let is_foreign = |kind: &str| among(NETWORK, kind.split('.').next().unwrap_or(kind));
    beneath.filter(|(point, kind)| is_foreign(kind) && !point.starts_with("/proc")).map(|(point, _)| point).collect()
}

//! Goes through every folder of a disk, on all cores. It asks nothing of a file but its name, and follows no link.

#[cfg(unix)]
mod linux;
#[cfg(windows)]
mod windows;

use dimout_model::command::among;

use super::Unread;

/// What systems and packages bring, and what was thrown away, in lower case.
const PASSED_OVER: &str = "/proc /sys /dev /run /boot /snap /lib /lib64 /usr/lib /usr/lib64 /usr/share /usr/include /usr/src \
    /var/cache /var/lib/docker /var/lib/containers /var/lib/containerd /windows /winnt /$recycle.bin /recycler";
const PASSED_OVER_ANYWHERE: &str = ".git .svn .hg .m2 .cache .snapshot .zfs node_modules site-packages dist-packages";
const DEEPEST: usize = 100;

pub struct Search<'a> {
    pub is_wanted: &'a (dyn Fn(&str) -> bool + Sync),
    /// Is given each wanted file, and each folder that cannot be listed, by its path as the host sees it.
    pub visit: &'a (dyn Fn(&str, Result<std::fs::File, Unread>) + Sync),
}

fn is_passed_over(path: &str, name: &str, depth: usize) -> bool {
    among(PASSED_OVER_ANYWHERE, name)
        || depth < 3 && among(PASSED_OVER, &path.to_lowercase())
        // SQL Server's own scripts.
        || name.eq_ignore_ascii_case("install") && path.to_lowercase().ends_with("/mssql/install")
}

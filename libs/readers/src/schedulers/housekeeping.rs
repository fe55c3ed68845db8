//! The operating system's own upkeep. Hiding somebody's job would be worse than showing one of these,
//! so a job must have both the name and the place.

use dimout_model::command::{among, file_name};

const NAMES: &str = "cron.hourly cron.daily cron.weekly cron.monthly cron.yearly run-crons anacron 0anacron \
    invoke-rc.d apport apt apt-compat aptitude bsdmainutils certbot certwatch checkarray cracklib-runtime debian-sa1 \
    dpkg e2scrub_all e2scrub_all_cron exim4-base fake-hwclock fstrim locate logrotate makewhatis.cron man-db \
    man-db.cron mdadm mlocate mlocate.cron ntp passwd plocate popularity-contest prelink raid-check rhsmd sa1 sa2 \
    sessionclean sysstat tmpwatch ubuntu-advantage-tools update-notifier-common updatedb 0yum-daily.cron \
    0yum-hourly.cron apache2 samba";
const UNITS: &str = "apt-daily apt-daily-upgrade apport-autoreport dnf-makecache dnf-automatic dpkg-db-backup \
    fwupd-refresh mdcheck_start mdcheck_continue mdmonitor-oneshot mlocate-updatedb motd-news phpsessionclean \
    plocate-updatedb snapd.snap-repair sysstat-collect sysstat-summary sysstat-rotate systemd-tmpfiles-clean ua-timer \
    unbound-anchor update-notifier-download update-notifier-motd xfs_scrub_all";
const PLACES: [&str; 9] = [
    "/etc/cron.",
    "/etc/update-motd.d/",
    "/lib/",
    "/bin/",
    "/sbin/",
    "/usr/bin/",
    "/usr/sbin/",
    "/usr/lib",
    "/usr/share/",
];

pub fn is(program: &str) -> bool {
    among(NAMES, file_name(program)) && is_systems(program)
}

/// For a systemd timer of this name that runs this program.
pub fn is_unit(name: &str, program: &str) -> bool {
    is(program) || (among(UNITS, name) || among(NAMES, name)) && is_systems(program)
}

fn is_systems(program: &str) -> bool {
    !program.contains('/') || PLACES.iter().any(|place| program.starts_with(place))
}

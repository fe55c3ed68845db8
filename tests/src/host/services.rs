//! Debian's own cron, Samba and sshd, on a host.

use std::fs;

use jiff::ToSpan;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use nix::sys::signal::Signal;

use super::Host;
use crate::{Process, clock};

pub const SAMBA_PASSWORD: &str = "share-password";
const CRON_CLOCK: &str = "/run/rig/cron-clock";

impl Host {
    /// Has real cron run the jobs that are due at one minute, once, and waits for them to end.
    ///
    /// The minute is `"02:30"` (today, in UTC, by the injected clock) or `"2030-01-31 02:30"`. Only cron believes it:
    /// its jobs see the machine's time. Debian's cron cannot tell the time from 2038 on.
    #[track_caller]
    pub fn cron_fires(&self, minute: &str) {
        let today = TimeZone::UTC.to_datetime(self.clock().now()).date();
        let minute: DateTime = minute.parse().unwrap_or_else(|_| today.to_datetime(minute.parse::<Time>().unwrap()));
        let hold_at = |time: DateTime| clock::replace(&self.path(CRON_CLOCK), &time.strftime("%F %T").to_string());
        let asleep = |cron: &Process| {
            fs::read_to_string(format!("/proc/{}/wchan", cron.pid())).ok()?.contains("nanosleep").then_some(())
        };
        hold_at(minute - 1.minute());
        let mut cron = self.start_cron();
        cron.until_ready(asleep);
        hold_at(minute);
        cron.signal(Signal::SIGCHLD);
        // The signal cuts its sleep short, and it sleeps again once it has started that minute's jobs.
        cron.until_ready(asleep);
        let children = format!("/proc/{0}/task/{0}/children", cron.pid());
        cron.until_ready(|_| fs::read_to_string(&children).unwrap().is_empty().then_some(()));
    }

    /// Starts real cron on a clock of its own, on which a minute passes every two seconds. One cron runs at a time.
    pub fn cron(&self) -> Process {
        clock::replace(&self.path(CRON_CLOCK), &self.clock().now().strftime("@%F %T x30").to_string());
        self.start_cron()
    }

    fn start_cron(&self) -> Process {
        let mut cron = self.command("root", "/usr/sbin/cron");
        clock::fake_time(cron.args(["-f", "-L", "15"]), CRON_CLOCK);
        Process::start(&format!("cron on {}", self.name()), &mut cron)
    }

    /// Makes what `at` and `atd` need.
    #[track_caller]
    pub fn prepare_at(&self) {
        // The owner of the `at` program.
        self.append("/etc/passwd", "daemon:x:1:1::/:/bin/false\n");
        self.append("/etc/group", "daemon:x:1:\n");
        let script = "cd /var/spool/cron; install -d -o daemon -g daemon -m 1770 atjobs atspool
            install -o daemon -g daemon -m 600 /dev/null atjobs/.SEQ; touch /etc/at.deny";
        self.sh(script).ok();
    }

    /// Starts Samba. `settings` ends `smb.conf`: more global settings, if any, and then the shares. Each of `users`
    /// can sign in with [`SAMBA_PASSWORD`].
    #[track_caller]
    pub fn samba(&self, settings: &str, users: &[&str]) -> Process {
        let global = "[global]\nserver role = standalone server\nsmb ports = 445\nload printers = no\n";
        self.write("/etc/samba/smb.conf", format!("{global}{settings}\n"));
        for user in users {
            self.sh(&format!("printf '%s\\n' {SAMBA_PASSWORD} {SAMBA_PASSWORD} | smbpasswd -s -a {user}")).ok();
        }
        self.serve("/usr/sbin/smbd", &["--foreground", "--no-process-group"], 445)
    }

    /// Starts sshd, whose SFTP server logs each file to syslog. See [`Host::authorize`].
    #[track_caller]
    pub fn sshd(&self) -> Process {
        self.sh("cd /etc/ssh; [ -e ssh_host_ed25519_key ] || ssh-keygen -q -t ed25519 -N '' -f ssh_host_ed25519_key")
            .ok();
        let settings = "HostKey /etc/ssh/ssh_host_ed25519_key\nUsePAM yes\nSubsystem sftp internal-sftp -l INFO\n";
        self.write("/etc/ssh/sshd_config", settings);
        self.serve("/usr/sbin/sshd", &["-D"], 22)
    }

    /// Lets `client_user` on `client` sign in to this host as `user`, with a key.
    #[track_caller]
    pub fn authorize(&self, user: &str, client: &Host, client_user: &str) {
        let make_key = "cd; mkdir -p .ssh; [ -e .ssh/id_ed25519 ] || ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519";
        let key = client.sh_as(client_user, &format!("{make_key}; cat .ssh/id_ed25519.pub")).ok();
        self.sh_as(user, &format!("cd; mkdir -p .ssh; echo '{key}' >> .ssh/authorized_keys")).ok();
    }

    #[track_caller]
    fn serve(&self, program: &str, arguments: &[&str], port: u16) -> Process {
        let name = format!("{program} on {}", self.name());
        let mut server = Process::start(&name, self.command("root", program).args(arguments));
        // Connecting to find out would make the test a client.
        let listening = format!(":{port:04X} 00000000:0000 0A");
        let sockets = format!("/proc/{}/net/tcp", server.pid());
        server.until_ready(|_| fs::read_to_string(&sockets).ok()?.contains(&listening).then_some(()));
        server
    }
}

//! The .deb under a running systemd, and the .rpm in a root that has no libc.

use dimout_tests::{Coordinator, Estate, Host, Output, eventually, run};
use serde_json::Value;

use super::super::{ALLOW, FILE, open_window};
use super::machine::Machine;
use super::{RELEASES, copy_to};

type Shell<'a> = &'a dyn Fn(&str) -> Output;

#[track_caller]
fn join(coordinator: &Coordinator, sh: Shell) {
    sh(&format!("mkdir -p /srv/out; echo 1 > {FILE}; cat > /etc/dimout/agent.toml <<END\n{ALLOW}END")).ok();
    sh(&format!("dimout-agent join {}", coordinator.invite())).ok();
}

#[track_caller]
fn assert_restores(coordinator: &Coordinator, sh: Shell, act: impl FnOnce()) {
    open_window(coordinator);
    assert_eq!(sh("ls -A /srv/out").ok(), ".revenue.csv.dimout");
    act();
    assert_eq!(sh("ls -A /srv/out").ok(), "revenue.csv");
}

/// Once the agent that has just started has seen a read of a file in each of these folders.
#[track_caller]
fn sights(coordinator: &Coordinator, sh: Shell, leaf: &str) -> Vec<(Value, Value)> {
    for file in ["/srv/out", "/tmp/drop", "/home/drop"].map(|folder| format!("{folder}/{leaf}")) {
        eventually(&format!("a reader of {file} is named"), || {
            sh(&format!("echo 1 > {file}; setpriv --reuid nobody sh -c 'sleep 0.5 < {file}'; rm {file}")).ok();
            let inventory = coordinator.inventory();
            inventory.dataset(&file)["consumers"]
                .as_array()
                .is_some_and(|all| all.iter().any(|it| it["user"] == "nobody"))
        });
    }
    let doctor = coordinator.json(&["doctor"]);
    doctor["hosts"][0]["sights"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["sensor"].clone(), it["misses"].clone()))
        .collect()
}

#[test]
#[ignore = "long"]
fn the_deb_runs_under_systemd_and_every_way_of_ending_restores() {
    Machine::fetch();
    let estate = Estate::new();
    let (coordinator, mut machine) = (estate.coordinator(), Machine::new(&estate, "etl01"));
    let sh: Shell = &|script| machine.sh(script);
    let does = |script: &str| _ = sh(script).ok();
    does("dpkg -i /opt/releases/first/dimout-agent_*.deb; dpkg --verify dimout-agent");
    assert_eq!(sh("systemd-analyze verify --man=no /lib/systemd/system/dimout* 2>&1").ok(), "");
    join(&coordinator, sh);

    does("mkdir /tmp/drop /home/drop; sed -i \"1s,'],'\\, '/tmp/drop'\\, '/home/drop'],\" /etc/dimout/agent.toml");
    does("systemd-run --unit unhardened dimout-agent run");
    let unhardened = sights(&coordinator, sh, "a.csv");
    does("systemctl stop unhardened; systemctl start dimout-agent");
    assert_eq!(sights(&coordinator, sh, "b.csv"), unhardened);

    assert_restores(&coordinator, sh, || {
        let guard = sh("systemctl show --value -p MainPID 'dimout-guard@*'").ok();
        let guard = sh(&format!("cat /proc/{guard}/cgroup /proc/{guard}/status")).ok();
        assert!(["/dimout-guard@", "NoNewPrivs:\t0", "Seccomp:\t0"].iter().all(|it| guard.contains(it)), "{guard}");
        does("systemctl kill --signal KILL dimout-agent");
        eventually("the file is back", || sh(&format!("test -e {FILE}")).succeeded());
    });
    assert_restores(&coordinator, sh, || does("systemctl stop dimout-agent"));
    does("systemctl start dimout-agent");
    assert_restores(&coordinator, sh, || does("dpkg -i /opt/releases/second/dimout-agent_*.deb"));

    open_window(&coordinator);
    does(
        "mv /etc/dimout/agent.toml /root; echo mistake > /etc/dimout/agent.toml; rm /etc/systemd/system/*/dimout-agent.service",
    );
    machine.cut_power();
    assert!(!machine.host.path(&format!("/mnt/root{FILE}")).exists());
    machine.power_on();
    let sh: Shell = &|script| machine.sh(script);
    assert_eq!(sh("ls -A /srv/out; systemctl is-active dimout-agent || true").ok(), "revenue.csv\ninactive");

    sh("mv /root/agent.toml /etc/dimout; mkdir -p /tmp/drop; systemctl enable --now dimout-agent").ok();
    assert_restores(&coordinator, sh, || _ = sh("dpkg --purge dimout-agent").ok());
    assert_eq!(sh("find /etc/systemd /lib/systemd /usr/bin /usr/share /run -name '*dimout-agent*'").ok(), "");
}

#[test]
#[ignore = "long"]
fn the_coordinators_unit_serves_an_agent_and_logs_no_link() {
    Machine::fetch();
    let estate = Estate::new();
    let (machine, host) = (Machine::new(&estate, "hub"), estate.host("etl01"));
    machine.sh("dpkg -i /opt/releases/first/dimout_*.deb; cd /usr/share; ls man/man1/dimout-serve.1.gz bash-completion/*/dimout").ok();
    machine.sh("echo 'DIMOUT_OPTIONS=--listen 0.0.0.0:7420 --advertise hub' > /etc/dimout/coordinator.env").ok();
    machine.sh("systemctl enable --now dimout").ok();
    eventually("it answers", || machine.sh("dimout hosts").succeeded());
    let token = machine.sh("dimout hosts invite --json").json()["token"].take();
    host.write("/etc/cron.d/revenue", "30 2 * * * etl /opt/etl/nightly.sh\n");
    let _agent = host.spawn_as("root", &format!("dimout-agent join {token}; exec dimout-agent run"));
    eventually("the job is listed", || machine.sh("dimout inventory").ok().contains("nightly.sh"));
    machine.sh("dimout store backup /root/backup; dpkg -i /opt/releases/second/dimout_*.deb").ok();
    eventually("it is back", || machine.sh("dimout inventory").stdout.contains("nightly.sh"));
    let log = machine.sh("journalctl -u dimout").ok();
    assert!(log.contains("Pages: ") && !log.contains("sign-in"), "{log}");
    machine.sh("dpkg --purge dimout; test -s /var/lib/dimout/dimout.db; ! systemctl is-active dimout").ok();
}

/// All that the packages require, where no rpm has brought the shell. `rpm` is that command with its options.
#[track_caller]
pub fn provide_shell(host: &Host, rpm: &str) {
    host.write(
        "/tmp/sh.spec",
        "Name: sh\nVersion: 1\nRelease: 1\nSummary: sh\nLicense: none\nProvides: /bin/sh\n%description\n%files\n",
    );
    host.sh(&format!("rpmbuild -bb --define '_rpmdir /tmp' /tmp/sh.spec; {rpm} -i /tmp/*/sh-1-1.*.rpm")).ok();
}

#[test]
#[ignore = "long"]
fn the_rpm_runs_with_no_libc_and_no_systemd() {
    let releases = &*RELEASES;
    let estate = Estate::new();
    let (coordinator, host) = (estate.coordinator(), estate.host("etl01"));
    copy_to(&host, releases, "/opt/releases");
    host.sh("mount -t tmpfs -o mode=755 root /mnt; cd /mnt; mkdir -p bin dev etc/init.d proc tmp var/log var/run
         mount --bind /dev dev; mount -t proc proc proc; cp /etc/passwd /etc/group etc
         cp /bin/busybox bin; chroot . /bin/busybox --install -s /bin")
        .ok();
    let sh: Shell = &|script| {
        run(host.command("root", "chroot").args(["/mnt", "/bin/sh", "-ec", &format!("PATH=/bin:/usr/bin\n{script}")]))
    };
    let rpm = |arguments: &str| host.sh(&format!("cd /opt/releases; rpm --root /mnt {arguments}"));
    provide_shell(&host, "rpm --root /mnt");
    rpm("-i first/*.rpm").ok();
    rpm("--verify dimout dimout-agent").ok();
    assert_eq!(sh("dimout --version; find / -xdev -name 'libc*'").ok(), concat!("dimout ", env!("CARGO_PKG_VERSION")));
    join(&coordinator, sh);
    sh("/etc/init.d/dimout-agent start").ok();
    coordinator.wait_for_coverage(&[FILE]);

    assert_restores(&coordinator, sh, || _ = sh("/etc/init.d/dimout-agent restart").ok());
    assert_restores(&coordinator, sh, || _ = rpm("-U second/*.rpm").ok());

    sh("mkdir /var/lib/dimout-agent/holds/damaged; : > /var/lib/dimout-agent/holds/damaged/hold.json").ok();
    assert!(rpm("-e dimout-agent").failed().contains("stays installed"));
    sh("rm -r /var/lib/dimout-agent/holds/damaged; /etc/init.d/dimout-agent status").ok();
    assert_restores(&coordinator, sh, || _ = rpm("-e dimout dimout-agent").ok());
    assert_eq!(sh("find /etc/init.d /usr /var/run -name '*dimout*'").ok(), "");
}

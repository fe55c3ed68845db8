//! The systemd units and the init script, with no systemd running.

use dimout_tests::{Agent, Coordinator, Estate, Host, Process, eventually, run};

use super::{ALLOW, FILE, open_window, text_of};

const SOCKET: &str = "/run/dimout-guard.socket";

fn setting(unit: &str, name: &str) -> Vec<String> {
    let text = text_of(&format!("systemd/{unit}"));
    let values = text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    values.flat_map(str::split_whitespace).map(str::to_owned).collect()
}

fn joined_host(estate: &Estate, coordinator: &Coordinator) -> Host {
    let host = estate.host("etl01");
    host.write(FILE, "1\n");
    host.write(Agent::CONFIG, ALLOW);
    host.sh(&format!("ln -s /usr/local/sbin/dimout-agent /usr/bin; dimout-agent join {}", coordinator.invite())).ok();
    host
}

fn children(pid: u32) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let lists = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().map(str::to_owned).collect()
}

#[test]
fn systemd_finds_no_fault_in_them() {
    let estate = Estate::new();
    let host = estate.host("etl01");
    for unit in std::fs::read_dir(super::deploy("systemd")).unwrap().flatten() {
        host.write(&format!("/etc/systemd/system/{}", unit.file_name().display()), std::fs::read(unit.path()).unwrap());
    }
    host.sh("ln -s /usr/local/sbin/dimout /usr/local/sbin/dimout-agent /usr/bin").ok();
    let said = host.sh("systemd-analyze verify --man=no /etc/systemd/system/dimout*");
    assert!(said.succeeded() && !said.stderr.contains("dimout"), "{said}");
}

#[test]
fn a_window_ends_on_time_after_all_but_its_guard_are_killed() {
    let estate = Estate::new();
    let coordinator = estate.coordinator();
    let host = joined_host(&estate, &coordinator);
    assert_eq!(setting("dimout-guard.socket", "ListenStream"), [SOCKET]);
    let guard = setting("dimout-guard@.service", "ExecStart");
    let mut socket = host.with_product("root", "systemd-socket-activate");
    socket.args(["--accept", "--inetd", "--listen", SOCKET, "--setenv=DIMOUT_CLOCK_FILE"]);
    let socket = Process::start("the socket", socket.arg(&guard[0][1..]).args(&guard[1..]));
    eventually("it listens", || host.path(SOCKET).exists());

    // As the unit starts it, but for the filter of system calls.
    let capabilities = setting("dimout-agent.service", "CapabilityBoundingSet").join(",").replace("CAP_", "+");
    let agent = setting("dimout-agent.service", "ExecStart").join(" ");
    let variables = setting("dimout-agent.service", "Environment").join(" ");
    let script = format!("{variables} exec setpriv --no-new-privs --bounding-set=-all,{capabilities} {agent}");
    let mut agent = Process::start("the agent", host.with_product("root", "sh").args(["-c", &script]));
    coordinator.wait_for_coverage(&[FILE]);
    host.sh_as("bi", &format!("cat {FILE}")).ok();
    eventually("the reader is named", || coordinator.inventory().dataset(FILE)["consumers"][0]["user"] == "bi");
    open_window(&coordinator);

    let guards = children(socket.pid());
    let status = std::fs::read_to_string(format!("/proc/{}/status", guards[0])).unwrap();
    assert!(guards.len() == 1 && status.contains("NoNewPrivs:\t0"), "{guards:?}\n{status}");
    agent.freeze();
    host.sh(&format!("kill -9 {}", children(agent.pid()).join(" "))).ok();
    agent.kill();
    assert!(!host.path(FILE).exists());
    estate.clock.advance("1h");
    eventually("the file is back", || host.path(FILE).exists());
    assert_eq!(host.sh("ls -A /srv/out").ok(), "revenue.csv");
}

#[test]
fn the_init_script_restores_for_a_killed_agent_whose_socket_is_missing() {
    let estate = Estate::new();
    let coordinator = estate.coordinator();
    let host = joined_host(&estate, &coordinator);
    host.write("/etc/init.d/dimout-agent", text_of("sysv/dimout-agent"));
    host.write("/etc/dimout/agent.env", format!("# A comment.\r\nDIMOUT_GUARD_SOCKET=\"{SOCKET}\""));
    let init = |verb| run(host.command("root", "/etc/init.d/dimout-agent").arg(verb));
    assert_eq!(init("status").code, Some(3));
    init("start").ok();
    let pid = host.read("/run/dimout-agent.pid");
    init("start").ok();
    assert_eq!(host.read("/run/dimout-agent.pid"), pid);
    assert!(host.read(&format!("/proc/{}/environ", pid.trim())).contains(&format!("={SOCKET}\0")));

    open_window(&coordinator);
    host.sh(&format!("kill -9 {pid}")).ok();
    eventually("it is stopped", || init("status").code == Some(3));
    assert!(!host.path(FILE).exists());
    init("stop").ok();
    assert_eq!(host.sh("ls -A /srv/out").ok(), "revenue.csv");

    host.write(Agent::CONFIG, "share = []\n");
    assert!(host.sh("dimout-agent check-config").failed().contains("shares"));
}

//! A host whose only way to the coordinator leads through Debian's tinyproxy.

use dimout_tests::{Agent, Estate, Host, Process, eventually, run};

use super::link::reads;

const PASSWORD: &str = "way-out.7";

fn tinyproxy(gateway: &Host, port: &str) -> Process {
    gateway.write("/etc/tinyproxy.conf", format!("Port 3128\nBasicAuth etl {PASSWORD}\nConnectPort {port}\n"));
    let mut proxy = gateway.spawn_as("nobody", "exec tinyproxy -d -c /etc/tinyproxy.conf");
    proxy.until_ready(|_| gateway.sh("ss -ltn").ok().contains(":3128").then_some(()));
    proxy
}

#[test]
fn an_agent_joins_reports_and_obeys_through_a_proxy_whose_password_never_shows() {
    let estate = Estate::new();
    let (coordinator, host, gateway) = (estate.coordinator(), estate.host("etl01"), estate.host("gateway"));
    let port = coordinator.address.rsplit(':').next().unwrap();
    let mut proxy = tinyproxy(&gateway, port);
    host.sh(&format!("ip route add prohibit {}", Estate::ADDRESS)).ok();
    host.write("/srv/out/a.csv", "1\n");

    let token = coordinator.invite();
    let join =
        |proxy: &str| run(host.product("root", "dimout-agent").args(["join", &token]).env("DIMOUT_PROXY", proxy));
    assert!(join("").failed().contains("name it in DIMOUT_PROXY"));
    let refusals =
        ["http://etl:hunter2@gateway:3128", "gateway:3128", "etl:hunter2@gateway:3129"].map(|it| join(it).failed());
    for said in refusals {
        assert!(said.contains("through the proxy gateway:312") && !said.contains("hunter2"), "{said}");
    }

    host.write("/etc/dimout/proxy.password", format!("{PASSWORD}\r\n"));
    let config = "proxy = 'http://etl@gateway:3128'\nproxy_password_file = 'proxy.password'\n\
                  shares = ['/srv/out']\n[allow]\nbrownout = ['/srv/out/**']";
    let agent = host.agent(&coordinator, config);
    coordinator.wait_for_coverage(&["/srv/out/a.csv"]);
    coordinator.run(&["set", "a.csv", "critical=no"]).ok();
    coordinator.json(&["brownout", "start", "a.csv", "--for", "1h", "--announced", "on the wiki"]);
    host.sh("cat /srv/out/a.csv").failed();
    coordinator.run(&["brownout", "abort", "--all"]).ok();
    eventually("access is back", || host.sh(": < /srv/out/a.csv").succeeded());

    proxy.kill();
    eventually("the agent says so", || agent.process.log().contains("through the proxy gateway:3128"));
    host.write("/srv/out/b.csv", "1\n");
    host.sh_as("bi", "cat /srv/out/b.csv").ok();
    let _proxy = tinyproxy(&gateway, port);
    eventually("what waited has come", || reads(&coordinator, "/srv/out/b.csv") == 1);

    let shown = ["doctor", "hosts", "inventory", "history"].map(|command| coordinator.json(&[command]).to_string());
    assert!(!(shown.concat() + &agent.process.log() + &coordinator.process.log()).contains(PASSWORD));
    assert_eq!(host.sh(&format!("grep -rF {PASSWORD} {}", Agent::STATE)).code, Some(1));
}

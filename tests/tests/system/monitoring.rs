//! Metrics, health checks, completions and man pages, each read by the tool that it is for.

use std::fs;
use std::process::Command;

use dimout_tests::{Coordinator, Postgres, dimout, eventually, run};
use tempfile::TempDir;

use crate::access::curl;

#[test]
fn metrics_pass_promtool_and_the_health_checks_follow_the_store() {
    let postgres = Postgres::builder().start();
    let coordinator = Coordinator::start(&["--database", &postgres.url("postgres")]);
    ["revenue", "stock"].into_iter().for_each(|job| _ = coordinator.run(&["run", "--job", job, "--", "true"]).ok());
    coordinator
        .run(&["cutover", "stock", "--decommission-by", "2037-01-31", "--owner", "stores", "--override", "why"])
        .ok();
    let ask = |path: &str, more: &[&str]| curl(&format!("http://{}/{path}", coordinator.web_address()), more);
    assert_eq!(["healthz", "readyz", "metrics"].map(|path| ask(path, &[]).status), [200, 200, 401]);

    let bearer = format!("Authorization: Bearer {}", coordinator.run(&["tokens", "add", "prometheus"]).ok());
    let (metrics, file) = (ask("metrics", &["-H", &bearer]).body, coordinator.data().join("metrics"));
    for line in [
        "dimout_host_concerns{concern=\"old\"} 0",
        "dimout_inbox_age_seconds 0",
        "dimout_jobs{stage=\"discovered\"} 1",
        "dimout_cutovers_overridden 1",
        "dimout_brownouts{state=\"stuck\"} 0",
    ] {
        assert!(metrics.lines().any(|it| it == line), "no {line} in {metrics}");
    }
    fs::write(&file, metrics).unwrap();
    run(Command::new("sh").args(["-c", "promtool check metrics < \"$0\""]).arg(file)).ok();

    drop(postgres);
    eventually("it is no longer ready", || ask("readyz", &[]).status == 503);
    assert_eq!(ask("healthz", &[]).status, 200);
}

#[test]
fn bash_completes_a_flag_and_man_shows_a_page() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("completions"), dimout(&["completions", "bash"]).ok()).unwrap();
    let complete = ". ./completions; COMP_WORDS=(dimout cutover --dec) COMP_CWORD=2; _dimout dimout --dec cutover; echo $COMPREPLY";
    assert_eq!(run(Command::new("bash").args(["-c", complete]).current_dir(&folder)).ok(), "--decommission-by");

    dimout(&["manual", folder.path().to_str().unwrap()]).ok();
    for (page, flag) in [("dimout-audit-verify.1", "--fingerprint"), ("dimout-agent-join.1", "--state")] {
        let shown = run(Command::new("man").arg("-l").arg(folder.path().join(page)).env("LC_ALL", "C")).ok();
        assert!(shown.contains(flag), "{shown}");
    }
}

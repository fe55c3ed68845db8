//! Beyond loopback, the pages are served over HTTPS alone.

use std::process::Command;

use dimout_tests::{Estate, Process, built, run};
use serde_json::Value;
use tempfile::TempDir;

use super::curl;

#[test]
fn beyond_loopback_the_pages_take_the_coordinators_certificate_or_ones_own() {
    let (_estate, folder) = (Estate::new(), TempDir::new().unwrap());
    let path = |name: &str| folder.path().join(name).display().to_string();
    let store = dimout_tests::Postgres::as_store();
    let site = format!("{}:7421", Estate::ADDRESS);
    let command = |more: &[&str]| {
        let mut command = Command::new(built("dimout"));
        command.args(["serve", "--json", "--data", &path("data"), "--web", &site]).args(more);
        command.envs(store.iter().map(|store| ("DIMOUT_DATABASE", store.url("postgres"))));
        command
    };
    let serve = |more: &[&str]| {
        let mut process = Process::start("the coordinator", &mut command(more));
        let line: Value = process.until_ready(|it| it.log().lines().find_map(|line| serde_json::from_str(line).ok()));
        (process, line["url"].as_str().unwrap().to_owned())
    };

    let (mut process, link) = serve(&[]);
    assert!(link.starts_with(&format!("https://{site}/")));
    assert!(curl(&link, &["-i", "--cacert", &path("data/authority.pem")]).body.contains("; Secure"));
    run(Command::new("curl").args(["-sf", "--noproxy", "*", &format!("http://{site}/healthz")])).failed();
    process.kill();

    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=pages -addext".split(' '));
    run(openssl.arg(format!("subjectAltName=IP:{}", Estate::ADDRESS)).args([
        "-keyout",
        &path("key"),
        "-out",
        &path("chain"),
    ]))
    .ok();
    assert!(run(&mut command(&["--web-certificate", &path("chain")])).stdout.contains("no private key was found"));
    let (_process, link) = serve(&[
        "--web-certificate",
        &path("chain"),
        "--web-key",
        &path("key"),
        "--web-url",
        "https://dimout.example.com/",
    ]);
    assert!(link.starts_with("https://dimout.example.com/sign-in/"));
    assert_eq!(curl(&format!("https://{site}/healthz"), &["--cacert", &path("chain")]).body, "ok\n");
}

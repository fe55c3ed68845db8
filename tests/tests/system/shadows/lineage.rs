//! The replacement's runs: OpenLineage events, and `dimout run`.

use std::process::Command;

use dimout_tests::{Process, eventually, python, run};
use nix::sys::signal::Signal;

use super::{Team, lines};

/// Takes events as JOB RUN TYPE TIME, perhaps followed by the parent's job and run. Only some jobs use data.
const CLIENT: &str = r#"
import sys, uuid
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import parent_run, sql_job

client = OpenLineageClient()
for line in sys.argv[1:]:
    job, run, kind, time, *above = line.split()
    run_id, uses = lambda name: str(uuid.uuid5(uuid.NAMESPACE_DNS, name)), job in ("old", "new", "query")
    facets = above and {"parent": parent_run.ParentRunFacet(parent_run.Run(run_id(above[1])), parent_run.Job("nightly", above[0]))}
    client.emit(RunEvent(
        eventType=RunState[kind], eventTime=f"2027-03-01T{time}:00+00:00", producer="https://example.com/test",
        run=Run(runId=run_id(run), facets=facets or {}),
        job=Job("nightly", job, facets={"sql": sql_job.SQLJobFacet(query="SELECT 's3cret'")}),
        inputs=[InputDataset("postgres://etl:s3cret@db01:5432", "dwh.sales.orders")] * uses,
        outputs=[OutputDataset("file", "/srv/out/revenue.csv"), OutputDataset("sftp://partner", "/in/feed.csv")] * uses,
    ))
"#;

#[test]
fn events_of_the_real_client_become_runs_dependencies_and_hazards() {
    let team = Team::new();
    let sender = team.json("lineage add flow");
    let (url, token) = (sender["url"].as_str().unwrap(), sender["token"].as_str().unwrap());
    let send = |token: &str, more: &[(&str, &str)], events: &[&str]| {
        let mut client = python(&["openlineage-python==1.56.0"]);
        client.envs([("OPENLINEAGE_URL", url), ("OPENLINEAGE_API_KEY", token), ("no_proxy", "127.0.0.1")]);
        run(client.envs(more.iter().copied()).args(["-c", CLIENT]).args(events))
    };
    assert!(send("wrong", &[], &["old a START 01:00"]).failed().contains("401"));
    send(token, &[], &["old a START 01:00", "old a COMPLETE 01:30"]).ok();
    team.run("set old deadline=02:00").ok();
    assert_eq!(team.json("shadow start old --replacement flow/new --key id")["hazards"][0]["kind"], "unknown");

    let gzip = [
        ("OPENLINEAGE__TRANSPORT__TYPE", "http"),
        ("OPENLINEAGE__TRANSPORT__URL", url),
        ("OPENLINEAGE__TRANSPORT__COMPRESSION", "gzip"),
        ("OPENLINEAGE__TRANSPORT__AUTH__TYPE", "api_key"),
        ("OPENLINEAGE__TRANSPORT__AUTH__APIKEY", token),
    ];
    let out_of_order =
        ["new b FAIL 01:10", "new b START 01:05", "new c START 01:20", "new c COMPLETE 02:10", "new c COMPLETE 02:10"];
    send("unused", &gzip, &out_of_order).ok();
    assert_eq!(lines(&team.json("show new")["runs"], &["seconds", "exit_status"]), ["3000.0 0", "300.0 1"]);
    let inventory = team.coordinator.inventory();
    assert_eq!(lines(&inventory.dataset("sales.orders")["consumers"], &["job", "reads"]).len(), 2);
    assert!(lines(&inventory.dataset("sales.orders")["consumers"], &["job", "reads"]).contains(&"new 2".into()));

    let shadow = team.json("shadow show old");
    assert_eq!(lines(&shadow["finishes"], &["seconds_later", "met_deadline"]), ["2400 false", "-1200 false"]);
    assert_eq!(
        lines(&shadow["hazards"], &["kind", "message"]),
        [
            "one-target both were seen to write /srv/out/revenue.csv",
            "sent-twice both were seen to send to sftp://partner/in/feed.csv",
            "doubled-load both were seen to read sales.orders"
        ]
    );
    assert!(!team.has_stored("s3cret") && !team.has_stored(token));

    let post = |body: &str| {
        let header = format!("Authorization: Bearer {token}");
        run(Command::new("curl").args([
            "-s",
            "--noproxy",
            "*",
            "-H",
            &header,
            "-d",
            body,
            &format!("{url}/api/v1/lineage"),
        ]))
        .json()
    };
    assert!(post(r#"{"job": 1}"#)["error"]["message"].as_str().unwrap().contains("line 1"));
    team.run("lineage remove flow").ok();
    assert_eq!(post("{}")["error"]["code"], "unauthenticated");
}

#[test]
fn run_passes_on_output_signals_and_status_with_or_without_a_coordinator() {
    let mut team = Team::new();
    let failing = "run --job flow/revenue -- sh -c 'echo out; echo err >&2; exit 7'";
    let output = team.run(failing);
    assert_eq!((output.code, output.stdout.trim(), output.stderr.trim()), (Some(7), "out", "err"));
    assert_eq!(team.run("run --job flow/revenue -- /no/such/program").code, Some(127));
    let script = "trap 'exit 9' TERM; echo ready; while sleep 0.1; do :; done";
    let mut running =
        Process::start("run", team.coordinator.command().args(["run", "--job", "flow/revenue", "sh", "-c", script]));
    eventually("it has started", || running.log().contains("ready"));
    running.signal(Signal::SIGTERM);
    assert_eq!(running.wait(), Some(9));
    assert_eq!(team.run("run --job flow/revenue -- sh -c 'kill $$'").code, None);
    assert_eq!(lines(&team.json("show flow/revenue")["runs"], &["exit_status"]), ["143", "9", "127", "7"]);
    assert_eq!(lines(&team.json("show revenue")["runs"], &["exit_status"]), ["0"]);

    team.coordinator.process.kill();
    let output = team.run(failing);
    assert!(output.code == Some(7) && output.stdout.trim() == "out" && output.stderr.contains("is kept"), "{output}");
    team.coordinator.restart();
    team.run("run --job flow/revenue -- true").ok();
    team.run("run --job revenue -- true").ok();
    assert_eq!(lines(&team.json("show flow/revenue")["runs"], &["exit_status"]), ["0", "7", "143", "9", "127", "7"]);
    assert_eq!(std::fs::read_dir(team.coordinator.data().join("unsent-runs")).unwrap().count(), 0);
}

#[test]
fn tasks_are_rolled_up_to_their_parent() {
    let team = Team::new();
    let sender = team.json("lineage add flow");
    let send = |events: &[&str]| {
        let mut client = python(&["openlineage-python==1.56.0"]);
        client.env("OPENLINEAGE_URL", sender["url"].as_str().unwrap()).env("no_proxy", "127.0.0.1");
        run(client.env("OPENLINEAGE_API_KEY", sender["token"].as_str().unwrap()).args(["-c", CLIENT]).args(events))
            .ok();
        lines(&team.json("show dag")["runs"], &["seconds", "exit_status"])
    };
    // A parent that sends nothing: a task that is tried twice, and one that has a task of its own.
    let tasks = [
        "old a COMPLETE 00:30",
        "load b START 01:00 dag x",
        "load b FAIL 01:05 dag x",
        "load c START 01:10 dag x",
        "load c COMPLETE 01:15 dag x",
        "submit d START 01:20 dag x",
    ];
    assert_eq!(send(&tasks), ["null null"]);
    assert_eq!(send(&["query e COMPLETE 01:25 submit d", "submit d COMPLETE 01:30 dag x"]), ["1800.0 0"]);
    let hazards = &team.json("shadow start old --replacement flow/dag --key id")["hazards"];
    assert_eq!(lines(hazards, &["kind"]), ["one-target", "sent-twice", "doubled-load"]);
    // Its own events count for more.
    assert_eq!(send(&["dag x START 00:59", "dag x FAIL 01:39", "load f FAIL 02:00 dag y"]), ["0.0 1", "2400.0 1"]);
}

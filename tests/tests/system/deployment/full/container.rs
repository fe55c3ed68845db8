//! The manifest's pods, with no engine: its arguments, user and probes, in a read-only root like the image's.

use dimout_tests::{Estate, Host, Postgres, Process, eventually, run};
use serde_json::Value;

use super::super::{deploy, text_of};
use super::{RELEASES, copy_to};

fn pod_of_manifest() -> Value {
    let script = "import json, sys, yaml; print(json.dumps(next(yaml.safe_load_all(open(sys.argv[1])))))";
    let mut python = std::process::Command::new("/usr/bin/python3");
    run(python.args(["-c", script]).arg(deploy("container/kubernetes.yaml"))).json()["spec"]["template"]["spec"].take()
}

fn dimout_in(host: &Host, pod: &Value) -> std::process::Command {
    let (file, user) = (text_of("container/Containerfile"), &pod["securityContext"]["runAsUser"]);
    let variables = file.lines().filter_map(|line| line.strip_prefix("ENV ")?.split_once('='));
    let mut command = host.command("root", "chroot");
    command.arg(format!("--userspec={user}:{user}")).args(["/mnt", "/usr/bin/dimout"]).envs(variables);
    command
}

fn start(host: &Host, pod: &Value, database: &str) -> Process {
    let container = &pod["containers"][0];
    let volumes = container["volumeMounts"].as_array().unwrap().iter().map(|it| it["mountPath"].as_str().unwrap());
    host.sh("mount -t tmpfs -o mode=755 image /mnt; cd /mnt; mkdir -p usr/bin usr/share dev proc; cp -a /usr/share/zoneinfo usr/share").ok();
    copy_to(host, &RELEASES.join("first/dimout"), "/mnt/usr/bin/dimout");
    volumes.for_each(|path| _ = host.sh(&format!("mount --mkdir -t tmpfs volume /mnt{path}")).ok());
    host.sh("mount --bind /dev /mnt/dev; mount -t proc proc /mnt/proc; mount -o remount,ro /mnt").ok();
    let mut command = dimout_in(host, pod);
    command.args(container["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    Process::start(host.name(), command.env(container["env"][0]["name"].as_str().unwrap(), database))
}

#[test]
#[ignore = "long"]
fn two_pods_start_at_once_on_an_empty_database_and_either_will_do() {
    let (_, pod) = (&*RELEASES, pod_of_manifest());
    let estate = Estate::new();
    let [db, one, two, etl] = ["db01", "one", "two", "etl01"].map(|name| estate.host(name));
    let postgres = Postgres::builder().start_on(&db);
    let [mut first, second] = [&one, &two].map(|host| start(host, &pod, &postgres.url("postgres")));
    for (host, probe) in [(&one, "readinessProbe"), (&two, "readinessProbe"), (&two, "livenessProbe")] {
        let get = pod["containers"][0][probe]["httpGet"].as_object().unwrap();
        let url =
            format!("{}://{}:7421{}", get["scheme"].as_str().unwrap(), host.address(), get["path"].as_str().unwrap());
        eventually(&url, || etl.sh(&format!("curl -fsk {url}")).succeeded());
    }
    // In place of the Service.
    etl.append("/etc/hosts", format!("{} dimout.example.com\n", one.address()));
    let token = run(dimout_in(&two, &pod).args(["hosts", "invite", "--json"])).json()["token"].take();
    let _agent = etl.spawn_as("root", &format!("dimout-agent join {token}; exec dimout-agent run"));
    eventually("it reports", || run(dimout_in(&two, &pod).arg("hosts")).ok().contains("reporting"));

    first.kill();
    etl.write("/etc/hosts", format!("{} dimout.example.com\n", two.address()));
    etl.write("/etc/cron.d/revenue", "30 2 * * * etl /opt/etl/nightly.sh\n");
    eventually("the job is listed", || run(dimout_in(&two, &pod).arg("inventory")).ok().contains("nightly.sh"));
    assert!(!second.log().contains("sign-in"));
}

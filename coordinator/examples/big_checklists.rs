//! Fills a coordinator's store with retiring jobs, through its own operations, for benchmarks:
//! `big_checklists FOLDER HOSTS`. Each host has 100 jobs and 1,002 items, of which a third are gone.

use std::path::Path;
use std::time::Instant;

use dimout_coordinator::access::{Caller, Role};
use dimout_coordinator::plan::lifecycle;
use dimout_coordinator::store::{Sql, Store};
use dimout_coordinator::{App, decommission, hosts, ingest};
use dimout_model::Clock;
use dimout_model::findings::{DatasetRef, Declared, Definition, Definitions, Findings};
use dimout_proto::agent::Batch;
use dimout_proto::checks::{Answer, Answers, Probe};
use dimout_proto::lifecycle::DisposeRequest;
use prost::Message;

const JOBS: usize = 100;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, host_count] = &arguments[..] else { return Err("usage: big_checklists FOLDER HOSTS".into()) };
    let store = Store::sqlite(&Path::new(folder).join("dimout.db")).await?;
    let app = App::new(store, Clock::default(), String::new(), String::new()).await?;
    let (admin, mut agents) = (Caller::Operator { name: "admin".into(), role: Role::Admin }, Vec::new());
    for number in 0..host_count.parse()? {
        let mut db = app.store.write().await?;
        let host = hosts::ensure(&mut db, &format!("host{number}")).await?;
        Sql::new("UPDATE hosts SET joined = 1 WHERE id = $1", vec![host.into()]).run(&mut db).await?;
        let definitions = vec![Definitions {
            origin: "/etc/crontab".into(),
            definitions: (0..JOBS).map(|job| definition(number, job)).collect(),
        }];
        db.commit().await?;
        let findings = Findings { definitions, ..Findings::default() }.encode_to_vec();
        agents.push(Caller::Agent { host });
        ingest::receive(
            &app,
            &agents[number],
            vec![Batch { epoch: "made up".into(), number: 1, findings, ..Batch::default() }],
        )
        .await?;
        let jobs = Sql::new("SELECT id FROM jobs WHERE host_id = $1", vec![host.into()]);
        let jobs = jobs.column::<dimout_coordinator::store::Id>(&mut *app.store.read().await?).await?;
        let names = jobs.iter().map(ToString::to_string).collect();
        let request =
            DisposeRequest { names, disposition: "delete".into(), reason: "a benchmark".into(), ..Default::default() };
        lifecycle::dispose(&app, &admin, request).await?;
    }
    let started = Instant::now();
    decommission::review(&app).await?;
    println!("{:9.0} ms  listing the items", started.elapsed().as_secs_f64() * 1000.0);

    let started = Instant::now();
    for agent in &agents {
        let list = decommission::probes(&app, agent).await?;
        let answer = |probe: &Probe| {
            let state = ["present", "disabled", "gone"][probe.id as usize % 3].into();
            Answer { id: probe.id, state, command: format!("rm -- {}", probe.place), ..Answer::default() }
        };
        decommission::report(
            &app,
            agent,
            Answers { version: list.version, answers: list.probes.iter().map(answer).collect(), census: None },
        )
        .await?;
    }
    println!("{:9.0} ms  taking an answer for each", started.elapsed().as_secs_f64() * 1000.0);

    let started = Instant::now();
    decommission::review(&app).await?;
    println!("{:9.0} ms  a review that finds nothing new", started.elapsed().as_secs_f64() * 1000.0);
    Ok(())
}

/// Ten items: an entry, five files of code and four outputs.
fn definition(host: usize, job: usize) -> Definition {
    let name = format!("job_{host}_{job}.sh");
    let code =
        (0..4).map(|part| format!("/opt/etl/job_{job}/part_{part}.sql")).chain([format!("/opt/etl/{name}")]).collect();
    let writes = (0..4).map(|part| DatasetRef::file(format!("/srv/out/report_{job}_{part}.csv"))).collect();
    Definition {
        key: name.clone(),
        command: format!("/opt/etl/{name}"),
        name,
        kind: "cron".into(),
        scheduler: "cron".into(),
        user: "etl".into(),
        schedule: "30 2 * * *".into(),
        enabled: true,
        line: job as u32 + 1,
        declared: Some(Declared { code, writes, ..Declared::default() }),
        ..Definition::default()
    }
}

//! Fills a coordinator's store with a made-up estate, through its own ingest, for benchmarks:
//! `big_estate FOLDER HOSTS SEED`. Each host has 50 jobs, 1,000 datasets and 10,000 edges, and the
//! first has one more dataset, with a hundred readers for each host.

use std::path::Path;
use std::time::Instant;

use dimout_coordinator::access::Caller;
use dimout_coordinator::store::Store;
use dimout_coordinator::{App, hosts, ingest, inventory};
use dimout_model::clock::DAY;
use dimout_model::findings::*;
use dimout_model::{Clock, Millis};
use dimout_proto::agent::Batch;
use prost::Message;

const JOBS: usize = 50;
const DATASETS: usize = 1000;
const READERS_EACH: usize = 10;
const CROWD_EACH: usize = 100;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, host_count, seed] = &arguments[..] else { return Err("usage: big_estate FOLDER HOSTS SEED".into()) };
    let store = Store::sqlite(&Path::new(folder).join("dimout.db")).await?;
    let app = App::new(store, Clock::default(), String::new(), String::new()).await?;
    let (mut random, started, mut edges) = (fastrand::Rng::with_seed(seed.parse()?), Instant::now(), 0);
    let host_count = host_count.parse()?;
    for number in 0..host_count {
        let mut db = app.store.write().await?;
        let host = hosts::ensure(&mut db, &format!("host{number}")).await?;
        db.commit().await?;
        let mut findings = host_findings(number, app.clock.now(), &mut random);
        if number == 0 {
            findings.accesses.extend(crowd(host_count * CROWD_EACH, app.clock.now(), &mut random));
        }
        edges += findings.accesses.len();
        let batch =
            Batch { epoch: "made up".into(), number: 1, findings: findings.encode_to_vec(), ..Batch::default() };
        ingest::receive(&app, &Caller::Agent { host }, vec![batch]).await?;
        if number % 50 == 49 {
            eprintln!("{edges} edges after {:.0?}", started.elapsed());
        }
    }
    inventory::map_names(&app).await?;
    inventory::trace_jobs(&app).await?;
    println!("{edges}");
    Ok(())
}

fn crowd(size: usize, now: Millis, random: &mut fastrand::Rng) -> impl Iterator<Item = Access> {
    (0..size).map(move |reader| {
        let (user, client) = (format!("person{reader}"), format!("192.0.2.{}", reader % 250));
        let (at, reads) = (now - random.i64(0..60 * DAY), random.u64(1..100));
        Access {
            sensor: "made up".into(),
            dataset: Some(DatasetRef::file("/srv/share0/rates.csv")),
            consumer: Some(ConsumerRef { user, client, ..ConsumerRef::default() }),
            reads,
            writes: 0,
            first: at,
            last: at,
        }
    })
}

fn host_findings(host: usize, now: Millis, random: &mut fastrand::Rng) -> Findings {
    let dataset = |number: usize| match number % 4 {
        0 => DatasetRef::table("dwh", &format!("schema{}.table_{host}_{number}", number % 7)),
        _ => DatasetRef::file(format!("/srv/share{}/report_{host}_{number}.csv", number % 9)),
    };
    let job_name = |number: usize| format!("job_{host}_{number}.sh");
    let definitions = (0..JOBS).map(|number| Definition {
        key: job_name(number),
        name: job_name(number),
        kind: "cron".into(),
        scheduler: "cron".into(),
        user: "etl".into(),
        schedule: format!("{} {} * * *", random.u8(0..60), random.u8(0..24)),
        enabled: true,
        declared: Some(Declared {
            reads: (0..3).map(|_| dataset(random.usize(..DATASETS))).collect(),
            writes: vec![dataset(number)],
            ..Declared::default()
        }),
        ..Definition::default()
    });
    let definitions = vec![Definitions { origin: "/etc/crontab".into(), definitions: definitions.collect() }];

    let mut accesses = Vec::new();
    for number in 0..DATASETS {
        for reader in random.choose_multiple(0..JOBS + 450, READERS_EACH) {
            let consumer = match reader {
                ..JOBS => ConsumerRef { user: "etl".into(), job: job_name(reader), ..ConsumerRef::default() },
                _ => ConsumerRef {
                    user: format!("user{reader}"),
                    client: format!("192.0.2.{}", reader % 250),
                    ..ConsumerRef::default()
                },
            };
            // One dataset in ten has long been silent.
            let at = now - random.i64(0..DAY) - if number % 10 == 9 { 110 * DAY } else { 0 };
            let (dataset, consumer, reads) = (Some(dataset(number)), Some(consumer), random.u64(1..100));
            accesses.push(Access {
                sensor: "made up".into(),
                dataset,
                consumer,
                reads,
                writes: 0,
                first: at,
                last: at,
            });
        }
    }
    let (from, to) = (now - 120 * DAY, now);
    let coverage =
        vec![Coverage { sensor: "made up".into(), scope: Some(Scope::files("/srv")), from, to, proof: String::new() }];
    Findings { definitions, accesses, coverage, ..Findings::default() }
}

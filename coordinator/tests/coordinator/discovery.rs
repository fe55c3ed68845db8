//! Impact, alerts and forgotten hosts.

use dimout_coordinator::discovery;
use dimout_model::clock::{DAY, HOUR, MINUTE};
use dimout_model::findings::*;
use dimout_proto::discovery::{ImpactRequest, NameAddressesRequest};

use crate::make::*;
use crate::world::World;

on_both_stores!(impact_follows_views_jobs_and_loops, runs_raise_alerts, addresses_with_no_agent_are_ranked);

async fn impact_follows_views_jobs_and_loops(world: World) {
    world.add_host("db01", "192.0.2.1").await;
    world.catalog("db01", &["s.orders"], &[("s.recent", "s.orders")]).await;
    let jobs = [
        job("load", "@daily", &["/srv/r.csv"], &["s.orders"]),
        job("export", "@daily", &["s.recent"], &["/srv/r.csv"]),
        job("mail", "@daily", &[], &[]),
    ];
    world.report("db01", crontab("/etc/crontab", jobs)).await;
    let now = world.now();
    world
        .report(
            "db01",
            accesses([read(remote("bi", "192.0.2.9"), "s.recent", now), read(of_job("mail"), "/srv/r.csv", now)]),
        )
        .await;

    let report = discovery::impact(&world.app, &world.admin, ImpactRequest { name: "load".into(), most_consumers: 0 })
        .await
        .unwrap();
    let lines = report
        .affected
        .iter()
        .map(|one| format!("{} > {}{}", one.path.join(" > "), one.name, if one.undocumented { "!" } else { "" }));
    let expected = [
        "load > s.orders",
        "load > s.orders > s.recent",
        "load > s.orders > s.recent > bi@192.0.2.9",
        "load > s.orders > s.recent > export",
        "load > s.orders > s.recent > export > /srv/r.csv",
        "load > s.orders > s.recent > export > /srv/r.csv > mail!",
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
    assert_eq!(report.unwatched, ["s.orders", "s.recent", "/srv/r.csv"]);
}

async fn runs_raise_alerts(world: World) {
    world.add_host("etl01", "192.0.2.1").await;
    let jobs =
        [job("make", "0 2 * * *", &[], &["/srv/r_{date}.csv"]), job("use", "0 3 * * *", &["/srv/r_{date}.csv"], &[])];
    world.report("etl01", crontab("/etc/crontab", jobs)).await;
    let tomorrow = (world.now() / DAY + 1) * DAY;
    world.travel(tomorrow + 4 * DAY - world.now());

    let mut findings = watched(Scope::files("/srv"), tomorrow, world.now());
    for (day, minutes, size) in [(0, 30, 900), (1, 35, 950), (2, 45, 910), (3, 55, 0)] {
        let outputs = vec![Output { dataset: Some(dataset(&format!("/srv/r_2027010{}.csv", day + 1))), size }];
        let made = Run { outputs, ..run("make", tomorrow + day * DAY + 2 * HOUR + 300, minutes * MINUTE) };
        findings.runs.extend([
            Run { sensor: "cron".into(), started: made.started - 300, ended: None, outputs: vec![], ..made.clone() },
            made,
        ]);
        findings.runs.extend((day != 2).then(|| run("use", tomorrow + day * DAY + 3 * HOUR, MINUTE)));
    }
    world.report("etl01", findings).await;

    let mut alerts = discovery::alerts(&world.app, &world.admin, Default::default()).await.unwrap().alerts;
    alerts.sort_by_key(|alert| alert.kind.clone());
    let kinds: Vec<_> = alerts.iter().map(|alert| (&*alert.job, &*alert.kind)).collect();
    assert_eq!(kinds, [("use", "clock-order"), ("make", "empty-output"), ("use", "missed")]);
    assert!(alerts[0].message.ends_with("with 5m to spare, down from 25m"), "{}", alerts[0].message);
    assert_eq!(alerts[2].at.unwrap().millis, tomorrow + 2 * DAY + 3 * HOUR);
    assert_eq!((world.job("make").await.runs.len(), world.job("use").await.alerts.len()), (4, 2));
}

async fn addresses_with_no_agent_are_ranked(world: World) {
    world.add_host("db01", "192.0.2.1").await;
    world.add_host("bi01", "192.0.2.2").await;
    let reads = [
        ("192.0.2.2", "s.a"),
        ("[local]", "s.a"),
        ("127.0.0.1", "s.a"),
        ("bi01.example.com", "s.a"),
        ("192.0.2.8", "s.a"),
        ("192.0.2.9", "s.a"),
        ("192.0.2.9", "s.b"),
    ];
    world.report("db01", accesses(reads.map(|(client, name)| read(remote("bi", client), name, world.now())))).await;
    let names = [("192.0.2.8".into(), "old-bi".into())].into();
    discovery::name_addresses(&world.app, &world.admin, NameAddressesRequest { names }).await.unwrap();

    let hosts = discovery::forgotten(&world.app, &world.admin, Default::default()).await.unwrap().hosts;
    let ranked: Vec<_> = hosts.iter().map(|host| (&*host.address, host.name.as_deref(), host.datasets)).collect();
    assert_eq!(ranked, [("192.0.2.9", None, 2), ("192.0.2.8", Some("old-bi"), 1)]);
}

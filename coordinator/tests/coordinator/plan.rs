//! Order, proposals, waves, timetable, cost and headline, from findings and facts.

use dimout_coordinator::plan::lifecycle::edit_wave;
use dimout_coordinator::{inventory, plan};
use dimout_model::Code;
use dimout_model::clock::{DAY, HOUR, MINUTE};
use dimout_model::findings::{Findings, Scope};
use dimout_proto::inventory::SetRequest;
use dimout_proto::lifecycle::{EditWaveRequest, StepRequest};
use dimout_proto::plan::*;

use crate::lifecycle::{cut_over, dispose, step, to};
use crate::make::*;
use crate::sheet::import;
use crate::world::World;

on_both_stores!(
    a_person_outranks_a_sensor_and_silence_needs_proof,
    waves_list_their_bridges_and_records,
    the_overlap_is_priced_from_the_dates_of_the_stages,
    the_timetable_and_the_headline_take_in_jobs_that_no_agent_sees,
);

pub async fn set(world: &World, name: &str, facts: &[(&str, &str)]) {
    let facts = facts.iter().map(|(fact, value)| (fact.to_string(), value.to_string())).collect();
    let request = SetRequest { names: vec![name.into()], facts, reason: String::new() };
    inventory::set(&world.app, &world.admin, request).await.unwrap();
}

async fn ranked(world: &World, name: &str) -> Ranked {
    let request = OrderRequest { name: name.into(), ..Default::default() };
    plan::order(&world.app, &world.admin, request).await.unwrap().jobs.remove(0)
}

async fn proposed(world: &World) -> Vec<String> {
    let proposals = plan::proposals(&world.app, &world.admin, ProposalsRequest::default()).await.unwrap().proposals;
    proposals.iter().map(|one| format!("{} {}", one.disposition, one.name)).collect()
}

async fn a_person_outranks_a_sensor_and_silence_needs_proof(world: World) {
    let now = world.now();
    world.travel(-200 * DAY);
    world.add_host("etl01", "192.0.2.1").await;
    world.report("etl01", present(&["/out/idle"])).await;
    world.travel(0);
    let daily = |name, reads, writes| job(name, "@reboot", reads, writes);
    let jobs = [
        daily("feed", &[], &["/out/feed"]),
        daily("idle", &[], &["/out/idle"]),
        daily("report", &["/out/feed"], &["/out/report"]),
        daily("sync", &["/in/a"], &["/out/copy"]),
        daily("sync2", &["/in/a"], &["/out/copy"]),
    ];
    world.report("etl01", crontab("/etc/crontab", jobs)).await;
    let seen = [
        write(of_job("idle"), "/out/idle", now),
        read(user("ann"), "/out/report", now),
        read(user("bob"), "/out/report", now),
    ];
    world.report("etl01", Findings { runs: vec![run("report", now - HOUR, MINUTE)], ..accesses(seen) }).await;
    set(&world, "job:report", &[("owner", "finance"), ("tests", "yes"), ("critical", "no")]).await;

    assert!(ranked(&world, "idle").await.unknown.contains(&"consumers".into()));
    assert_eq!(proposed(&world).await, ["absorb feed", "leave report", "delete sync2"]);
    world.report("etl01", watched(Scope::files("/out/idle"), now - 200 * DAY, world.now())).await;
    assert!(!ranked(&world, "idle").await.unknown.contains(&"consumers".into()));
    assert!(proposed(&world).await.contains(&"delete idle".into()));
    set(&world, "job:idle", &[("consumers", "1")]).await;
    assert!(!proposed(&world).await.contains(&"delete idle".into()));

    assert_eq!(ranked(&world, "report").await.reach, 4.0);
    set(&world, "job:report", &[("consumers", "5")]).await;
    world.set("weights", "consumers=3").await.unwrap();
    let report = ranked(&world, "report").await;
    assert_eq!((report.reach, report.disagreements[0].to_string()), (15.0, "consumers: stated 5, seen 2".into()));
}

async fn waves_list_their_bridges_and_records(world: World) {
    let sheet = "job,domain,reads,writes\nload,Sales,fix,orders\nmend,,orders,fix\nclose,Finance,orders,ledger\nmail,,ledger,\n";
    import(&world, sheet, true).await.unwrap();
    let adopt = || plan::adopt_waves(&world.app, &world.admin, AdoptWavesRequest::default());
    let adopted = adopt().await.unwrap();
    let members = |wave: &Wave| wave.jobs.iter().fold(wave.name.clone(), |text, job| text + " " + &job.name);
    assert_eq!(adopted.waves.iter().map(members).collect::<Vec<_>>(), ["Finance close mail", "Sales load mend"]);
    assert_eq!(
        adopted.bridges.iter().map(|one| (&*one.dataset, &*one.direction)).collect::<Vec<_>>(),
        [("orders", "old-to-new")]
    );
    assert_eq!((&*adopted.records[0].system, adopted.records[0].passes_in.as_deref()), ("old", Some("Sales")));
    assert!(adopted.warnings.is_empty());
    assert_eq!(adopt().await.unwrap_err().code, Code::Refused);

    let edit = |request| edit_wave(&world.app, &world.admin, request);
    let waves = || plan::waves(&world.app, &world.admin, WavesRequest::default());
    edit(EditWaveRequest { wave: "sales".into(), position: 1, ..Default::default() }).await.unwrap();
    assert_eq!(
        waves().await.unwrap().warnings,
        ["load would go while orders is still needed by close, and no bridge is recorded"]
    );
    let bridge = ProvideRequest { dataset: "orders".into(), how: "nightly copy back".into() };
    assert!(plan::provide(&world.app, &world.admin, bridge).await.unwrap().warnings.is_empty());

    step(&world, StepRequest { replacement: "dbt/orders".into(), ..to("load", "") }).await.unwrap();
    cut_over(&world, "load", None).await;
    let record = waves().await.unwrap().records.into_iter().find(|record| record.dataset == "orders").unwrap();
    assert_eq!((&*record.system, &*record.writers[0]), ("new", "dbt/orders"));
    edit(EditWaveRequest { wave: "finance".into(), add: vec!["mend".into()], ..Default::default() }).await.unwrap();
    dispose(&world, "close", "delete", "").await.unwrap();
    let warnings = waves().await.unwrap().warnings.join("\n");
    assert!(
        warnings.contains("load, mend depend on each other") && warnings.contains("ledger is still needed by mail"),
        "{warnings}"
    );
}

async fn the_overlap_is_priced_from_the_dates_of_the_stages(world: World) {
    let sheet = "job,planned days,compute cost,engineering cost,saving\na,60,59.80,96,23.40\nb,10,0.10,0.20,\nc,5,,,\n";
    import(&world, sheet, true).await.unwrap();
    let add = vec!["a".into(), "b".into()];
    edit_wave(&world.app, &world.admin, EditWaveRequest { wave: "first".into(), add, ..Default::default() })
        .await
        .unwrap();
    cut_over(&world, "a", Some(world.now() - 147 * DAY)).await;
    step(&world, to("a", "standby")).await.unwrap();
    step(&world, dimout_proto::lifecycle::StepRequest { attested: true, ..to("a", "decommissioning") }).await.unwrap();
    world.travel(30 * DAY);
    let costs = plan::cost(&world.app, &world.admin, CostRequest::default()).await.unwrap();
    let a = costs.jobs[0].cost.clone().unwrap();
    assert_eq!((&*a.planned, &*a.actual, &*a.overrun, a.repay_days), ("9348.00", "22902.60", "13554.60", Some(579)));
    assert_eq!(costs.waves[0].cost, costs.total);
    assert_eq!(costs.total.map(|all| [all.planned, all.overrun]).unwrap(), ["9351.00", "13554.60"]);
    assert_eq!(costs.unpriced, ["c has no compute_cost, engineering_cost"]);
}

async fn the_timetable_and_the_headline_take_in_jobs_that_no_agent_sees(world: World) {
    world.add_host("etl01", "192.0.2.1").await;
    world.report("etl01", crontab("/etc/crontab", [job("nightly", "30 2 * * *", &[], &[])])).await;
    world
        .report(
            "etl01",
            Findings { runs: vec![run("nightly", world.now() - HOUR, 20 * MINUTE)], ..Findings::default() },
        )
        .await;
    let sheet = "job,kind,schedule,duration,owner,undocumented,pii,retention\n\
                 close,spreadsheet,0 9 1 * *,2h,none,4,yes,\nask,gui,on request,,ann,1,yes,7y\n";
    import(&world, sheet, true).await.unwrap();
    world.set("zone", "Europe/Paris").await.unwrap();
    world.set("blackouts", "2027-04-03").await.unwrap();

    let request = TimetableRequest { from: "2027-03-31".into(), days: 10, page: None };
    let times = plan::timetable(&world.app, &world.admin, request).await.unwrap();
    let slots: Vec<_> =
        times.jobs.iter().map(|job| (&*job.name, job.runs, job.usual_seconds, &job.starts[..])).collect();
    assert_eq!(
        slots,
        [("nightly", 10, Some(1200.0), &[270][..]), ("close", 1, Some(7200.0), &[]), ("ask", 0, None, &[])]
    );
    assert_eq!(
        (&*times.days[0].marks[0], &*times.days[1].marks[0], &*times.days[1].rare[0]),
        ("month end", "closing", "close")
    );
    assert_eq!(times.days[3].marks, ["weekend", "blackout"]);

    let figures = plan::headline(&world.app, &world.admin, HeadlineRequest::default()).await.unwrap();
    assert_eq!(figures.breakdowns()[0].1, "1 cron, 1 gui, 1 spreadsheet");
    assert_eq!(figures.worries().map(|(_, number, unknown)| (number, unknown)), [(1, 1), (0, 3), (5, 0), (1, 1)]);
    assert_eq!(figures.personal_data_without_retention, ["close"]);
}

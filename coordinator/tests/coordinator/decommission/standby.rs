//! The standby clock.

use dimout_model::clock::{DAY, HOUR};
use dimout_model::findings::Scope;

use super::*;
use crate::lifecycle::{dispose, step, to};
use crate::make::{accesses, crontab, gap, of_job, read, user, watched};

on_both_stores!(it_takes_a_whole_cycle_with_no_read_and_no_gap);

async fn it_takes_a_whole_cycle_with_no_read_and_no_gap(world: World) {
    world.add_host("etl01", "192.0.2.1").await;
    listen(&world).await;
    let start = world.now();
    world.report("etl01", crontab("/etc/crontab", [script("a", &["/out/a.csv"])])).await;
    let weekly = (1..6).map(|week| read(user("bi"), "/out/a.csv", start - week * 7 * DAY + 6 * DAY));
    let daily = (1..9).map(|day| read(user("ops"), "/out/a.csv", start - day * DAY));
    world.report("etl01", accesses(weekly.chain(daily))).await;
    set(&world, "job:a", "owner", "finance").await;
    let id = dispose(&world, "a", "delete", "").await.unwrap().id;
    let standby = show(&world, "a").await.standby.unwrap();
    assert_eq!((standby.cycle_days, &standby.obstacles[..]), (7, &["/out/a.csv: it is not watched".to_owned()][..]));

    let watch_until = async |days| {
        world.travel(days * DAY + HOUR);
        world.report("etl01", watched(Scope::files("/out"), start, world.now())).await;
        show(&world, "a").await.stage
    };
    assert_eq!([watch_until(0).await, watch_until(1).await, watch_until(6).await], ["planned", "standby", "standby"]);
    assert!(step(&world, to("a", "decommissioning")).await.unwrap_err().message.contains("rests on evidence"));

    world.report("etl01", accesses([read(user("bi"), "/out/a.csv", start + 6 * DAY)])).await;
    assert_eq!(watch_until(12).await, "standby");
    assert!(item(&world, "/out/a.csv").await.blocked_by[0].starts_with("bi@etl01 wanted it"));
    assert_eq!(told(&world, id.parse().unwrap()).await, ["late-reader"]);

    world.report("etl01", gap(Scope::files("/out"), start + 12 * DAY, "the queue overflowed")).await;
    assert_eq!(watch_until(18).await, "standby");
    world.report("etl01", accesses([read(of_job("a"), "/out/a.csv", start + 18 * DAY)])).await;
    assert_eq!(watch_until(19).await, "decommissioning");
}

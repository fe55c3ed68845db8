//! Retiring a host.

use dimout_model::clock::HOUR;
use dimout_model::findings::{Connection, Findings};

use super::*;
use crate::lifecycle::dispose;
use crate::make::{accesses, crontab, of_job, read, remote};

on_both_stores!(a_destroyed_host_closes_its_items_until_it_is_called);

async fn a_destroyed_host_closes_its_items_until_it_is_called(world: World) {
    world.add_host("etl01", "192.0.2.1").await;
    world.add_host("bi01", "192.0.2.2").await;
    world.report("etl01", crontab("/etc/crontab", [job("a", "@daily", &[], &["/out/a.csv"])])).await;
    world.report("bi01", crontab("/etc/crontab", [job("fetch", "@daily", &[], &[])])).await;
    world.report("etl01", accesses([read(remote("bi", "192.0.2.2"), "/out/a.csv", world.now() - HOUR)])).await;
    let revoke = dimout_proto::hosts::RevokeRequest { host: "etl01".into(), reason: String::new() };
    dimout_coordinator::hosts::revoke(&world.app, &world.admin, revoke).await.unwrap();
    let retire = async |destroyed: &str| {
        let request = RetireRequest { host: "etl01".into(), destroyed: destroyed.into(), ..Default::default() };
        decommission::retire(&world.app, &world.admin, request).await
    };
    assert!(retire("ticket 9").await.unwrap_err().message.contains("last check"));
    let checked = retire("").await.unwrap();
    assert_eq!((&checked.obstacles[..], &*checked.talkers[0].who), (&["a still runs on it".to_owned()][..], "bi@bi01"));
    assert!(retire("ticket 9").await.unwrap_err().message.contains("a still runs on it"));

    dispose(&world, "a", "delete", "").await.unwrap();
    assert_eq!(retire("ticket 9").await.unwrap().state, "destroyed");
    assert_eq!(audit(&world).await, Tally { attested: 4, ..Tally::default() });
    assert_eq!(show(&world, "a").await.stage, "gone");

    world.travel(HOUR);
    let (consumer, at) = (Some(of_job("fetch")), world.now());
    let call = Connection { consumer, remote_address: "192.0.2.1".into(), remote_port: 22, opened: at, closed: at };
    world.report("bi01", Findings { connections: vec![call], ..Findings::default() }).await;
    let host = item(&world, "host:etl01").await;
    assert!(host.reopened && host.cause().starts_with("fetch on bi01 called it"), "{host:?}");
    change(&world, "attest", "host:etl01", "fetch has been mended").await.unwrap();
    assert_eq!(audit(&world).await.open, 0);
}

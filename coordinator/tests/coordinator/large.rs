//! The short cuts that a large estate takes give the answers of the long way.

use dimout_coordinator::{discovery, inventory};
use dimout_model::clock::{DAY, HOUR};
use dimout_model::findings::*;
use dimout_proto::discovery::{RuleRequest, UnusedRequest, rule_request::Ruling};
use dimout_proto::inventory::{Dataset, ListRequest, Listing, ShowRequest};
use dimout_proto::values::Page;
use futures_util::TryStreamExt;

use crate::make::*;
use crate::world::World;

on_both_stores!(
    pages_of_any_order_make_up_the_whole,
    a_crowd_is_judged_as_a_whole,
    a_kept_list_calls_nothing_read_unused
);

async fn pages_of_any_order_make_up_the_whole(world: World) {
    let mut random = fastrand::Rng::with_seed(7);
    for (host, address) in [("b", "192.0.2.1"), ("a", "192.0.2.2")] {
        world.add_host(host, address).await;
        let names: Vec<_> = (0..20).map(|n| format!("{}R{}", ["/srv/", "s."][n % 2], random.alphabetic())).collect();
        world.report(host, present(&names.iter().map(String::as_str).collect::<Vec<_>>())).await;
        world.report(host, crontab("/etc/crontab", [job("j", "@daily", &["/srv/only_named.csv"], &[])])).await;
    }
    let list = async |request| inventory::list(&world.app, &world.admin, request).await.unwrap();
    let is_named = |one: &&Dataset| one.name == "/srv/only_named.csv";
    assert_eq!(world.list().await.datasets.iter().filter(is_named).count(), 2);
    world.report("a", crontab("/etc/crontab", [job("j", "@daily", &[], &[])])).await;
    let whole = world.list().await;
    assert_eq!(whole.datasets.iter().filter(is_named).count(), 1);
    assert_eq!(whole.totals.unwrap().datasets, whole.datasets.len() as u64);

    for (sort, descending, kind) in
        [("name", true, ""), ("host", false, ""), ("kind", true, ""), ("host", true, "file")]
    {
        let mut expected: Vec<_> = whole.datasets.iter().filter(|one| kind.is_empty() || one.kind == kind).collect();
        expected.retain(|one| one.name.to_lowercase().contains('r'));
        let first = |one: &Dataset| {
            [("host", one.host.clone()), ("kind", Some(one.kind.clone()))]
                .map(|(key, value)| value.filter(|_| key == sort))
        };
        expected.sort_by_key(|one| (first(one), one.name.clone(), one.id.clone()));
        if descending {
            expected.reverse();
        }
        let mut paged = Vec::new();
        for offset in (0..50).step_by(7) {
            let (sort, kind, search) = (sort.into(), kind.into(), "R".into());
            paged.extend(
                list(ListRequest { sort, descending, kind, search, limit: 7, offset, ..Default::default() })
                    .await
                    .datasets,
            );
        }
        let ids = |list: Vec<&Dataset>| list.into_iter().map(|one| one.id.clone()).collect::<Vec<_>>();
        assert_eq!(ids(paged.iter().collect()), ids(expected), "{sort}");
    }

    let pieces = inventory::pieces(&world.app, &world.admin, ListRequest::default()).await.unwrap();
    let pieces: Vec<Listing> = pieces.try_collect().await.unwrap();
    assert_eq!(pieces.iter().flat_map(|piece| piece.datasets.clone()).collect::<Vec<_>>(), whole.datasets);
    assert_eq!(pieces.iter().flat_map(|piece| piece.jobs.clone()).collect::<Vec<_>>(), whole.jobs);
}

async fn a_crowd_is_judged_as_a_whole(world: World) {
    world.add_host("fs01", "192.0.2.1").await;
    let (start, name) = (world.now(), "/srv/rates.csv");
    let reader = |n: u64| Access { reads: 2 + n, ..read(user(&format!("user{n}")), name, start) };
    world.report("fs01", accesses((0..1200).map(reader))).await;
    world.travel(140 * DAY);
    world.report("fs01", watched(Scope::files("/srv"), start - HOUR, world.now())).await;
    let page = async |offset| {
        let request = ShowRequest { name: "rates.csv".into(), page: Some(Page { limit: 5, offset }) };
        inventory::show(&world.app, &world.admin, request).await.unwrap().dataset.unwrap()
    };
    assert_eq!(page(0).await.dataset.unwrap().verdict, "unused");

    // The one reader who counts is neither among the busiest nor among the latest.
    let now = world.now();
    let programs = (0..30).map(|n| ConsumerRef { program: format!("scan{n}"), ..of_job("backup") });
    world.report("fs01", crontab("/etc/crontab", [job("backup", "@daily", &[], &[])])).await;
    world.report("fs01", accesses(programs.map(|scanner| read(scanner, name, now)))).await;
    let ruling = Some(Ruling::SetAside("sweeper".into()));
    let request = RuleRequest { consumer: "backup".into(), ruling, reason: "it reads all".into() };
    discovery::rule(&world.app, &world.admin, request).await.unwrap();
    world.report("fs01", accesses([read(user("quiet"), name, now - DAY)])).await;
    assert_eq!(page(0).await.dataset.unwrap().verdict, "in-use");

    world.report("fs01", accesses([read(user("quiet"), name, now + 1)])).await;
    let (whole, part) = (world.detail(name).await, page(5).await);
    assert_eq!(part.days, whole.days);
    let (whole, part) = (whole.dataset.unwrap(), part.dataset.unwrap());
    assert_eq!(
        (&part.verdict, &part.reason, &part.consumers[..]),
        (&whole.verdict, &whole.reason, &whole.consumers[5..10])
    );
    assert_eq!((whole.consumers.len(), whole.more_consumers, part.more_consumers), (1231, 0, 1221));
}

async fn a_kept_list_calls_nothing_read_unused(world: World) {
    world.add_host("etl01", "192.0.2.1").await;
    let start = world.now();
    let fillers = (0..2000).map(|n| job(&format!("filler{n}"), "@daily", &[], &[]));
    let chain =
        [job("first", "@daily", &[], &["/srv/a.csv"]), job("second", "@daily", &["/srv/a.csv"], &["/srv/b.csv"])];
    world.report("etl01", crontab("/etc/crontab", fillers.chain(chain))).await;
    world.report("etl01", present(&["/srv/a.csv", "/srv/b.csv"])).await;
    world.travel(140 * DAY);
    world.report("etl01", watched(Scope::files("/srv"), start, world.now())).await;
    let unused = async |limit| {
        let page = Some(Page { limit, offset: 0 });
        discovery::unused(&world.app, &world.admin, UnusedRequest { page }).await.unwrap()
    };
    let kept = unused(10).await;
    assert_eq!((kept.unused.len(), kept.upstream.len(), kept.jobs.len()), (1, 1, 2));
    assert!(kept.extent.unwrap().as_of.is_some());
    assert_eq!(unused(1).await.jobs.len(), 1);

    // The page holds `first` and not `second`, on which it depends.
    world.report("etl01", accesses([read(user("finance"), "/srv/b.csv", world.now())])).await;
    let later = unused(1).await;
    assert_eq!((later.unused.len(), later.upstream.len(), later.jobs.len()), (0, 0, 0));
}

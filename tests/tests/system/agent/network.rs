//! Who connects to whom.

use std::net::TcpStream;

use dimout_tests::{Estate, eventually};

use super::{Preview, SHARE, totals};

pub const SERVER: &str = "exec python3 -c \"import socket
server = socket.create_server(('', 7000), backlog=2000); open('/tmp/up', 'w')
while True: server.accept()[0].close()\"";

#[test]
fn every_short_connection_is_seen_and_a_jobs_are_tied_to_it() {
    let estate = Estate::new();
    let (db, bi) = (estate.host("db01"), estate.host("bi01"));
    let _server = db.spawn_as("postgres", SERVER);
    eventually("the server listens", || db.path("/tmp/up").exists());
    bi.write("/opt/etl/poke.sh", "#!/bin/bash\nfor _ in 1 2 3; do : 3<>/dev/tcp/db01/7000; done\n");
    bi.write("/etc/cron.d/poke", "30 2 * * * bi /opt/etl/poke.sh\n");
    let (mut on_db, mut on_bi) = (Preview::start(&db, "root", SHARE), Preview::start(&bi, "root", SHARE));

    for _ in 0..1000 {
        TcpStream::connect((db.address(), 7000)).unwrap();
    }
    let before = estate.clock.now().as_millisecond();
    bi.cron_fires("02:30");
    let after = estate.clock.now().as_millisecond();
    bi.sh_as("finance", "bash -c ': 3<>/dev/tcp/db01/7000'").ok();

    let expected = totals([("db01:7000 @192.0.2.1", 1000, 0), ("db01:7000 @192.0.2.12", 4, 0)]);
    dimout_tests::until("all are counted", || {
        let seen = on_db.totals("network");
        if seen == expected { Ok(()) } else { Err(format!("{seen:?}")) }
    });
    on_db.finish();
    on_bi.finish();
    assert_eq!(on_db.totals("network"), expected);
    assert_eq!(on_bi.totals("network"), totals([("192.0.2.11:7000 bi poke.sh poke.sh", 3, 0)]));
    let connection = on_bi.wait_for("connections", |it| it["consumer"]["user"] == "bi" && it["remote_port"] == 7000);
    assert!((before - 2..=after + 2).contains(&connection["opened"].as_i64().unwrap()), "{connection}");
}

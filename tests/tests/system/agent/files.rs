//! Who read and wrote what.

use dimout_tests::{Estate, SAMBA_PASSWORD, eventually};
use serde_json::json;

use super::{Preview, SHARE, text, totals};

#[test]
fn a_thousand_short_readers_are_tied_to_their_user_job_and_program() {
    let estate = Estate::new();
    let host = estate.host("etl01");
    host.write("/srv/out/a.csv", "1\n");
    host.write("/opt/etl/many.sh", "#!/bin/sh\nyes /srv/out/a.csv | head -n 1000 | xargs -n 1 -P 8 cat >/dev/null\n");
    host.write("/etc/cron.d/many", "30 2 * * * bi /opt/etl/many.sh\n");
    let mut preview = Preview::start(&host, "root", SHARE);
    host.cron_fires("02:30");
    preview.wait_for("runs", |run| run["exit_status"] == 0);
    preview.finish();

    let mut seen = preview.totals("fanotify");
    seen.retain(|name, _| name.starts_with("/srv/out/a.csv"));
    assert!(seen.keys().all(|name| name.starts_with("/srv/out/a.csv bi ") && name.ends_with(" many.sh")), "{seen:?}");
    assert_eq!(seen.values().map(|(reads, _)| reads).sum::<u64>(), 1000, "{seen:?}");
    assert!(seen["/srv/out/a.csv bi cat many.sh"].0 >= 990, "{seen:?}");
}

#[test]
fn each_way_of_using_a_file_counts_once_and_as_what_it_is() {
    let estate = Estate::new();
    let host = estate.host("etl01");
    for name in ["redirected", "moved", "both-ways", "bound", "contained", "mapped", "held", "scanned", "day/one"] {
        host.write_as("etl", &format!("/srv/out/{name}"), "1\n");
    }
    host.sh(
        "chown -R etl /srv/out; echo 1 > \"$(printf '/srv/out/caf\\351')\"; mkdir /mnt/b; mount --bind /srv/out /mnt/b",
    )
    .ok();
    let map = "import mmap, os, ctypes, time; f = os.open('/srv/out/mapped', 0); \
        ctypes.CDLL(None).mmap(0, 2, 1, 1, f, 0); os.close(f); open('/tmp/mapped', 'w'); time.sleep(999)";
    let _mapper = host.spawn_as("bi", &format!("exec python3 -c \"{map}\""));
    let _holder = host.spawn_as("finance", "exec tail -f /dev/null 3</srv/out/held 4>/tmp/held");
    eventually("both hold their files", || host.path("/tmp/mapped").exists() && host.path("/tmp/held").exists());
    let mut preview = Preview::start(&host, "root", SHARE);

    let script = "cd /srv/out; cat < redirected; seq 99999 > written; mv moved /srv/in; mv day /srv/in; cat caf*
        cat 0<>both-ways; cat /mnt/b/bound; seq 3 > new.tmp; mv new.tmp renamed; ls; stat held";
    host.sh_as("etl", script).ok();
    host.sh("unshare -m sh -ec 'mount --bind /srv/out /mnt; umount -l /mnt/b || :; cat /mnt/contained'").ok();
    dimout_tests::run(host.product("root", "dimout-agent").args(["preview", "--config", "/srv/out/scanned"])).failed();
    preview.finish();

    let mut seen = preview.totals("fanotify");
    // Whether its writer is seen under this name depends on how soon it was renamed.
    seen.remove("/srv/out/renamed etl seq");
    seen.remove("/srv/out/renamed etl sh");
    let expected = totals([
        ("/srv/out/both-ways etl cat", 1, 0),
        ("/srv/out/bound etl cat", 1, 0),
        ("/srv/out/caf\u{fffd} etl cat", 1, 0),
        ("/srv/out/contained root cat", 1, 0),
        ("/srv/out/day/one etl mv", 1, 0),
        ("/srv/out/held finance tail", 1, 0),
        ("/srv/out/mapped bi python3", 1, 0),
        ("/srv/out/moved etl mv", 1, 0),
        ("/srv/out/redirected etl cat", 1, 0),
        ("/srv/out/renamed etl mv", 0, 1),
        ("/srv/out/written etl seq", 0, 1),
    ]);
    assert_eq!(seen, expected);
    preview.wait_for("presence", |it| it["dataset"]["name"] == "/srv/out/moved" && it["present"] == false);
}

#[test]
fn a_run_has_its_status_its_outputs_and_its_inputs_wherever_they_lie() {
    let estate = Estate::new();
    let host = estate.host("etl01");
    host.write("/home/bi/rates.csv", "1\n");
    host.write("/home/etl/.cache/tool/index", "1\n");
    host.write("/opt/etl/lib.sh", "true\n");
    let script = r#"#!/bin/sh
        . /opt/etl/lib.sh
        work=$(mktemp)
        cat "$(dirname "$HOME")/bi/rates.csv" "$(getent passwd etl | cut -d: -f6)/.cache/tool/index" /etc/services >"$work"
        head -n 2 "$work" >/var/tmp/draft
        echo 1 >/srv/out/stage.part
        python3 -c "import os; os.chdir('/var/tmp'); print(1, file=open('new', 'w')); os.rename('new', 'kept')"
        sleep 0.1
        cp /var/tmp/draft /srv/out/revenue.csv
        rm "$work" /srv/out/stage.part
        : >/srv/out/empty.csv
        exit 3"#;
    host.write("/opt/etl/revenue.sh", script);
    host.write("/etc/cron.d/revenue", "30 2 * * * etl /opt/etl/revenue.sh\n");
    let mut preview = Preview::start(&host, "root", SHARE);
    host.cron_fires("02:30");
    let run = preview.wait_for("runs", |run| run["sensor"] == "processes" && run["exit_status"] == 3);
    preview.finish();

    assert!(run["ended"].as_i64().unwrap() - run["started"].as_i64().unwrap() >= 100, "{run}");
    let mut outputs: Vec<_> =
        run["outputs"].as_array().unwrap().iter().map(|it| json!([it["dataset"]["name"], it["size"]])).collect();
    outputs.sort_by_key(ToString::to_string);
    assert_eq!(
        json!(outputs),
        json!([["/srv/out/empty.csv", 0], ["/srv/out/revenue.csv", 4], ["/var/tmp/draft", 4], ["/var/tmp/kept", 2]])
    );
    let seen = preview.totals("fanotify");
    let expected = totals([
        ("/home/bi/rates.csv etl cat revenue.sh", 1, 0),
        ("/srv/out/empty.csv etl revenue.sh revenue.sh", 0, 1),
        ("/srv/out/revenue.csv etl cp revenue.sh", 0, 1),
        ("/var/tmp/draft etl head revenue.sh", 0, 1),
        ("/var/tmp/kept etl python3 revenue.sh", 0, 1),
    ]);
    assert_eq!(seen, expected);
}

#[test]
fn reads_that_raise_no_event_or_come_under_another_name_are_counted() {
    let estate = Estate::new();
    let host = estate.host("etl01");
    host.sh("cd /srv/out; echo 1 | tee held mapped idle; touch -d '1 hour ago' mapped idle").ok();
    host.sh("mkdir /mnt/b; mount --bind /srv/out /mnt/b").ok();
    let _holder = host.spawn_as("finance", "exec tail -f /dev/null 3</mnt/b/held 4>/tmp/held");
    eventually("it holds its file", || host.path("/tmp/held").exists());
    let mut preview = Preview::start(&host, "root", SHARE);
    host.sh(
        "cd /srv/out; : >> idle; python3 -c \"import mmap; f = open('mapped', 'r+'); mmap.mmap(f.fileno(), 0)[0]\"",
    )
    .ok();
    preview.finish();

    let expected =
        [("/srv/out/held finance tail", 1, 0), ("/srv/out/idle root sh", 0, 1), ("/srv/out/mapped root python3", 1, 1)];
    assert_eq!(preview.totals("fanotify"), totals(expected));
}

#[test]
fn a_job_of_at_has_its_run_and_its_reads() {
    let estate = Estate::new();
    let host = estate.host("etl01");
    host.write("/srv/out/a.csv", "1\n");
    host.write("/srv/out/late.sh", "#!/bin/sh\nsleep 3\ncat /srv/out/a.csv > /dev/null\nexit 3\n");
    host.prepare_at();
    host.sh("cd /; echo /srv/out/late.sh | at -M now").ok();
    let mut preview = Preview::start(&host, "root", SHARE);
    let _atd = host.spawn_as("root", "exec atd -f");
    preview.wait_for("runs", |run| run["exit_status"] == 3);
    preview.finish();

    let seen = preview.totals("fanotify");
    let input = seen.keys().find(|name| name.starts_with("/srv/out/a.csv root "));
    assert!(input.is_some_and(|name| name.ends_with(" late.sh") && name.split(' ').count() == 4), "{seen:?}");
    // The job leaves the queue as it starts, so its script may no longer be known as its own. It is a use either way.
    assert!(seen.keys().any(|name| name.starts_with("/srv/out/late.sh root ")), "{seen:?}");
}

#[test]
fn remote_readers_are_named_by_their_address_and_user() {
    let estate = Estate::new();
    let (host, desk) = (estate.host("etl01"), estate.host("desk"));
    host.write("/srv/out/by-smb.csv", "1\n");
    host.write("/srv/out/by-sftp.csv", "1\n");
    let _samba = host.samba("[out]\npath = /srv/out", &["finance"]);
    let _sshd = host.sshd();
    host.authorize("partner", &desk, "bi");
    let mut preview = Preview::start(&host, "root", "");
    preview.wait_for("coverage", |coverage| coverage["scope"]["prefix"] == "/srv/out");
    desk.sh(&format!("smbclient //etl01/out -U finance%{SAMBA_PASSWORD} -c 'get by-smb.csv /tmp/a'")).ok();
    desk.sh_as("bi", "sftp partner@etl01:/srv/out/by-sftp.csv /tmp/b").ok();
    preview.finish();

    let expected = ["/srv/out/by-sftp.csv partner@192.0.2.12", "/srv/out/by-smb.csv finance@192.0.2.12"];
    assert_eq!(preview.totals("fanotify").into_keys().collect::<Vec<_>>(), expected);
}

#[test]
fn without_root_reads_are_seen_but_nothing_is_called_covered() {
    let estate = Estate::new();
    let host = estate.host("etl01");
    host.write("/srv/out/a.csv", "1\n");
    host.sh("mkdir -m 700 /srv/in/private").ok();
    let mut preview = Preview::start(&host, "bi", r#"shares = ["/srv/out", "/srv/in"]"#);
    host.sh_as("etl", "cat /srv/out/a.csv; echo 1 > /srv/out/b.csv").ok();
    preview.wait_for("accesses", |access| access["writes"] == 1);
    preview.wait_for("problems", |problems| problems["path"] == "/srv/in/private");
    estate.clock.advance("1d");
    preview.wait_for("gaps", |gap| gap["scope"]["prefix"] == "/srv/in/private");
    preview.finish();

    assert_eq!(preview.totals("notify"), totals([("/srv/out/a.csv", 1, 0), ("/srv/out/b.csv", 0, 1)]));
    let sight = preview.wait_for("sights", |sight| sight["subject"] == "/srv/out");
    assert!(text(&sight["misses"]).contains("who reads") && text(&sight["fix"]).contains("as root"), "{sight}");
    assert!(preview.all("coverage").is_empty());
}

#[test]
fn with_a_root_nothing_outside_it_is_named_and_the_host_is_left_as_it_was() {
    let estate = Estate::new();
    let host = estate.host("etl01");
    host.write("/mnt/old/etc/passwd", "analyst:x:1001:1001::/:/bin/sh\n");
    for name in ["r_2027-01-01.csv", "r_2027-01-02.csv", "deep/other.csv"] {
        host.write(&format!("/mnt/old/srv/share/{name}"), "1\n");
    }
    let times = "stat -c '%n %x %y %z' /mnt/old/srv/share /mnt/old/srv/share/deep /mnt/old/srv/share/deep/other.csv";
    let before = host.sh(times).ok();
    let mut preview = Preview::start(&host, "root", "root = '/mnt/old'\nshares = ['/srv/share']");
    host.sh_as("bi", "cat /mnt/old/srv/share/r_2027-01-01.csv /etc/passwd").ok();
    preview.wait_for("presence", |_| true);
    let status = std::fs::read_to_string(format!("/proc/{}/status", preview.0.pid())).unwrap();
    preview.finish();

    assert_eq!(preview.totals("fanotify"), totals([("/srv/share/r_2027-01-01.csv analyst cat", 1, 0)]));
    let present: Vec<_> = preview.all("presence").iter().map(|it| it["dataset"]["name"].clone()).collect();
    assert_eq!(present, ["/srv/share/r_{date}.csv", "/srv/share/deep/other.csv"]);
    assert_eq!(host.sh(times).ok(), before);
    assert!(status.contains("CapEff:\t0000000000a810ec") && status.contains("NoNewPrivs:\t1"), "{status}");
}

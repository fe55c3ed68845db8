//! Surveys of hosts that are made in temporary folders.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dimout_model::findings::DatasetRef;
use dimout_survey::{Index, Root, Survey};
use tempfile::TempDir;

/// No file of a test belongs to this user or group.
const PASSWD: (&str, &str) = ("/etc/passwd", "etl:x:54321:54321::/home/etl:/bin/sh\n");

fn host(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(&path[1..]);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.ancestors().take_while(|path| *path != folder.path()).for_each(|path| set_mode(path, 0o755));
    }
    folder
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn survey(host: &TempDir) -> Survey {
    Survey::of(&Root::open(host.path()).unwrap())
}

fn problems(survey: &Survey) -> Vec<String> {
    let tables = survey.tables.iter().map(|table| (&table.origin, &table.problems));
    let all = tables.chain(survey.unread.problems.iter().map(|of| (&of.path, &of.problems)));
    all.flat_map(|(path, all)| all.iter().map(move |it| format!("{path}:{} {}", it.line, it.message))).collect()
}

#[test]
fn finds_jobs_in_every_place_that_cron_looks() {
    let host = host(&[
        ("/etc/debian_version", "12"),
        (
            "/etc/crontab",
            "25 6 * * * root test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }\n",
        ),
        ("/etc/anacrontab", "7 5 weekly run-parts /etc/cron.weekly\n"),
        ("/etc/cron.d/a", "1 1 * * * etl true\n"),
        ("/etc/cron.d/a.bak", "2 1 * * * etl true\n"),
        ("/etc/cron.d/a.dpkg-old", "3 1 * * * etl true\n"),
        ("/etc/cron.daily/feed", "cat /srv/a"),
        ("/etc/cron.daily/logrotate", "cat /srv/b"),
        ("/etc/cron.weekly/off", "true"),
        ("/var/spool/cron/crontabs/debian", "@hourly true"),
        ("/var/spool/cron/tabs/suse", "@hourly true"),
        ("/var/spool/cron/redhat", "@hourly true"),
    ]);
    set_mode(&host.path().join("etc/cron.weekly/off"), 0o644);
    let survey = survey(&host);
    let line = |(origin, job): (&str, &dimout_readers::schedulers::Job)| {
        let it = &job.definition;
        let marks = [(!it.enabled, " disabled"), (it.housekeeping, " housekeeping"), (it.key.ends_with("~2"), " twin")];
        format!("{origin} {} {}{}", it.user, it.schedule, marks.map(|(is, mark)| if is { mark } else { "" }).concat())
    };
    let expected = [
        "/etc/crontab root 25 6 * * * housekeeping",
        "/etc/cron.d/a etl 1 1 * * *",
        "/etc/cron.d/a.bak etl 2 1 * * * disabled twin",
        "/var/spool/cron/crontabs/debian debian @hourly",
        "/var/spool/cron/tabs/suse suse @hourly",
        "/var/spool/cron/redhat redhat @hourly",
        "/etc/anacrontab root anacron 7 housekeeping",
        "/etc/cron.daily/feed root 25 6 * * *",
        "/etc/cron.daily/logrotate root 25 6 * * * housekeeping",
        "/etc/cron.weekly/off root anacron 7 disabled",
    ];
    assert_eq!(survey.jobs().map(line).collect::<Vec<_>>(), expected);
    assert_eq!(problems(&survey), ["/etc/cron.d/a.bak:0 Debian's cron ignores this file because of its name"]);
}

#[test]
fn tells_the_hosts_own_name_zone_shares_and_logs() {
    let host = host(&[
        ("/etc/hostname", "etl01\n"),
        ("/etc/cron.d/a", "@daily root cat /srv/in/a.csv > /srv/out/$(date +\\%F)/b.csv\n"),
        (
            "/etc/samba/smb.conf",
            "[printers]\npath = /var/tmp\n[a]\n  Path = /srv/share\n;path = /no\ninclude = /etc/samba/b\n",
        ),
        ("/etc/samba/b", "[b]\npath = /srv/users/%U\n"),
        ("/etc/exports", "# /no *(ro)\n\"/srv/n f s\" *(ro)\n"),
        ("/var/log/postgresql/a.log", ""),
        ("/var/lib/pgsql/data/postgresql.conf", "logging_collector = on\t# why\nlog_directory = 'pg_log'\n"),
    ]);
    symlink("/usr/share/zoneinfo/Asia/Tokyo", host.path().join("etc/localtime")).unwrap();
    let survey = survey(&host);
    assert_eq!((&*survey.host.name, &*survey.host.zone), ("etl01", "Asia/Tokyo"));
    assert_eq!(survey.shares.iter().map(|it| &it.path).collect::<Vec<_>>(), ["/srv/share", "/srv/users", "/srv/n f s"]);
    assert_eq!(
        survey.gaps(1, 2).iter().map(|gap| &gap.scope.as_ref().unwrap().prefix).collect::<Vec<_>>(),
        [b"/srv/n f s"]
    );
    assert_eq!(survey.folders, ["/srv/in", "/srv/out"].map(PathBuf::from).into());
    assert_eq!(survey.logs, ["/var/lib/pgsql/data/pg_log/*", "/var/log/postgresql/*.log"].map(PathBuf::from).into());
}

#[test]
fn follows_only_what_the_jobs_user_could_read_inside_the_root() {
    let outside = host(&[("/a.sh", "cat /srv/outside")]);
    let names = ["open", "linked", "private", "closed/a", "absolute", "climbing", "loop", "pipe", "large"];
    let crontab = names.map(|name| format!("@daily etl /opt/{name}\n")).concat();
    let (large, secret) = ("#".repeat(5 << 20), "cat /srv/hidden");
    let host = host(&[
        PASSWD,
        ("/etc/cron.d/a", &crontab),
        ("/opt/open", "cat /srv/a"),
        ("/opt/private", secret),
        ("/opt/closed/a", secret),
        ("/opt/large", &large),
    ]);
    let opt = host.path().join("opt");
    set_mode(&opt.join("private"), 0o750);
    set_mode(&opt.join("closed"), 0o750);
    symlink("/../opt/open", opt.join("linked")).unwrap();
    symlink(outside.path().join("a.sh"), opt.join("absolute")).unwrap();
    symlink(Path::new("../..").join(outside.path().file_name().unwrap()).join("a.sh"), opt.join("climbing")).unwrap();
    symlink("loop", opt.join("loop")).unwrap();
    nix::unistd::mkfifo(&opt.join("pipe"), nix::sys::stat::Mode::all()).unwrap();
    let long_ago = fs::FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
    let read = [opt.join("open"), host.path().join("etc/cron.d")];
    read.iter().for_each(|path| fs::File::open(path).unwrap().set_times(long_ago).unwrap());

    let found = survey(&host);
    let reads = |survey: &Survey| -> Vec<_> {
        survey.jobs().flat_map(|(_, job)| job.definition.declared.clone()).flat_map(|declared| declared.reads).collect()
    };
    assert_eq!(reads(&found), [DatasetRef::file("/srv/a"), DatasetRef::file("/srv/a")]);
    let expected = [
        "/etc/cron.d/a:3 /opt/private cannot be read by the job's user",
        "/etc/cron.d/a:4 /opt/closed/a cannot be read by the job's user",
        "/etc/cron.d/a:5 /opt/absolute does not exist",
        "/etc/cron.d/a:6 /opt/climbing does not exist",
        "/etc/cron.d/a:7 /opt/loop cannot be read: Too many symbolic links encountered",
        "/etc/cron.d/a:8 /opt/pipe is not a regular file",
        "/etc/cron.d/a:9 /opt/large is larger than 4 MiB",
    ];
    assert_eq!(problems(&found), expected);
    assert_eq!(read.map(|path| path.metadata().unwrap().atime()), [0, 0]);

    let group = opt.metadata().unwrap().gid();
    fs::write(host.path().join("etc/group"), format!("staff:x:{group}:bi,etl\n")).unwrap();
    assert_eq!(reads(&survey(&host)).len(), 4);
}

#[test]
fn a_process_is_traced_to_its_line() {
    let crontab = "0 2 * * * etl cd /opt && nice ./load.sh east >> /var/log/a.log\n0 2 * * * etl /opt/load.sh west $(date +\\%F)\n\
        0 3 * * * etl /opt/twice.sh\n0 4 * * * etl /opt/twice.sh\n";
    let survey = survey(&host(&[("/etc/cron.d/a", crontab), ("/etc/cron.daily/feed", "")]));
    let index = Index::of(&survey);
    for (user, arguments, hour, expected) in [
        ("etl", &["/bin/sh", "-c", "cd /opt && nice ./load.sh east >> /var/log/a.log"][..], 2, Some(0)),
        ("etl", &["/bin/bash", "./load.sh", "east"], 2, Some(0)),
        ("etl", &["/bin/sh", "-c", "/opt/load.sh west $(date +%F)"], 2, Some(1)),
        ("etl", &["/opt/load.sh", "west", "2027-01-02"], 2, Some(1)),
        ("etl", &["/opt/twice.sh"], 3, Some(2)),
        ("etl", &["/opt/twice.sh"], 4, Some(3)),
        ("root", &["/bin/sh", "/etc/cron.daily/feed"], 6, Some(4)),
        ("root", &["/opt/twice.sh"], 3, None),
        ("etl", &["/opt/load.sh", "north"], 2, None),
    ] {
        let arguments: Vec<_> = arguments.iter().map(|word| word.to_string()).collect();
        let key = index.job_of(user, &arguments, hour * 3_600_000 + 1000);
        assert_eq!(survey.jobs().position(|(_, job)| Some(&*job.definition.key) == key), expected, "{arguments:?}");
    }
}

#[test]
fn code_search_takes_whole_names_only() {
    let repository = host(&[
        ("/.git/a", "sales.orders"),
        (
            "/a.sql",
            "-- orders\nselect * from crm.orders, sales.orders_old, presales.orders;\nFROM \"Sales\".\"Orders\"",
        ),
        ("/b.py", "open('/srv/in/rates.csv.bak'); '/mnt/srv/in/rates.csv'\n\nopen(f'/srv/out/revenue_{day}.csv')"),
        ("/c.sh", "psql -c 'delete from orders' < /srv/in/rates.csv; cat /srv/out/revenue_old.csv"),
    ]);
    let known = [
        DatasetRef::table("dwh", "sales.orders"),
        DatasetRef::file("/srv/in/rates.csv"),
        DatasetRef::file("/srv/out/revenue_{date}.csv"),
    ];
    let mut found = Vec::new();
    dimout_survey::mentions(repository.path(), &known, &mut |findings| found.extend(findings.mentions)).unwrap();
    let found = found.iter().map(|it| {
        (
            it.path.rsplit('/').next().unwrap(),
            it.line,
            known.iter().position(|known| Some(known) == it.dataset.as_ref()).unwrap(),
        )
    });
    assert_eq!(found.collect::<Vec<_>>(), [("a.sql", 3, 0), ("b.py", 3, 2), ("c.sh", 1, 0), ("c.sh", 1, 1)]);
}

#[test]
fn a_scan_reads_the_hosts_logs_once_and_in_its_zone() {
    let line = |table| format!("2026-03-14 13:00:00.000 CET [7] bi@dwh LOG:  statement: select * from {table}\n");
    let outside = host(&[("/other.log", &line("outside"))]);
    let host = host(&[
        ("/etc/timezone", "Europe/Berlin"),
        ("/var/log/postgresql/main.log", &line("new")),
        ("/var/log/postgresql/main.log.1", &line("old")),
        ("/var/log/postgresql/named.log", &line("named")),
        ("/var/log/postgresql/empty.log", ""),
        ("/var/log/postgresql/odd.log", "no log at all\n"),
        ("/var/log/messages", "nothing here\n"),
    ]);
    let logs = host.path().join("var/log/postgresql");
    symlink("main.log", logs.join("current.log")).unwrap();
    symlink(outside.path().join("other.log"), logs.join("other.log")).unwrap();
    let (mut read, mut problems) = (Vec::new(), Vec::new());
    dimout_survey::survey(host.path(), &[logs.join("named.log")], dimout_readers::Grain::Total, &mut |found| {
        read.extend(found.accesses.into_iter().map(|it| (it.dataset.unwrap().name, it.first)));
        problems.extend(found.problems.into_iter().filter(|it| !it.problems.is_empty()).map(|it| it.path));
    })
    .unwrap();
    assert_eq!(read, [b"new", b"old"].map(|name| (name.to_vec(), 1_773_489_600_000)));
    assert_eq!(problems, ["/var/log/postgresql/odd.log"]);
}

#[test]
fn a_folder_that_is_no_host_is_refused() {
    let scan = |file| dimout_survey::survey(host(&[(file, "")]).path(), &[], dimout_readers::Grain::Total, &mut |_| {});
    assert!(scan("/grub/grub.cfg").unwrap_err().message.contains("holds no host's file system"));
    assert!(scan("/etc/passwd").is_ok());
}

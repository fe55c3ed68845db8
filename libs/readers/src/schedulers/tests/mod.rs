//! Each scheduler's files, as lines that say all that was made of them.

mod corpus;

use std::path::Path;

use bstr::ByteSlice;
use dimout_model::findings::trigger::On;
use dimout_model::findings::{DatasetRef, Definition, Findings};

use crate::Options;

fn dataset(it: &DatasetRef) -> String {
    [&*it.host, &it.database, &it.name.to_str_lossy()]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(":")
}

fn line(job: &Definition) -> String {
    let flags =
        [(" off", !job.enabled), (" upkeep", job.housekeeping)].map(|(word, holds)| if holds { word } else { "" });
    let mut parts =
        vec![format!("{} as {}{}", job.name, job.user, flags.concat()), format!("{} {}", job.schedule, job.zone)];
    parts.push(job.command.clone());
    parts.extend(job.triggers.iter().map(|trigger| match trigger.on.as_ref().unwrap() {
        On::Job(name) => format!("when {name} {}", trigger.outcome),
        On::Arrival(file) => format!("when {} arrives", dataset(file)),
        On::Condition(words) | On::Event(words) => format!("when {words}"),
    }));
    if let Some(it) = &job.declared {
        for (how, list) in [("reads", &it.reads), ("writes", &it.writes), ("calls", &it.calls)] {
            parts.extend(list.iter().map(|one| format!("{how} {}", dataset(one))));
        }
        parts.extend(it.starts.iter().map(|job| format!("starts {job}")));
        parts.extend(it.credentials.iter().map(|one| format!("{} {}", one.kind, one.account)));
    }
    parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" | ")
}

/// Panics if the password `hunter2` reaches any finding.
fn read(path: &Path) -> String {
    let mut lines = Vec::new();
    let outcome = crate::read_path(path, &Options::default(), &mut |findings: Findings| {
        assert!(!serde_json::to_string(&findings).unwrap().contains("hunter2"), "{findings:?}");
        lines.extend(findings.definitions.iter().flat_map(|origin| &origin.definitions).map(line));
        lines.extend(findings.calendars.iter().map(|calendar| format!("calendar {} {}", calendar.name, calendar.days)));
        lines.extend(
            findings.problems.iter().flat_map(|of| &of.problems).map(|it| format!("{}: {}", it.line, it.message)),
        );
    });
    lines.extend(outcome.err().map(|failure| failure.message.replace(&*path.to_string_lossy(), "FILE")));
    lines.join("\n")
}

/// `expected` has a line `== FILE` before those of each file.
fn check(folder: &Path, expected: &str) {
    let names = expected.lines().filter_map(|line| line.strip_prefix("== "));
    let found: String = names.map(|name| format!("== {name}\n{}\n", read(&folder.join(name)))).collect();
    assert!(found == expected, "found:\n{found}");
}

fn samples() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/schedulers/tests/samples")
}

#[test]
fn each_format_gives_its_jobs() {
    check(&samples(), include_str!("samples.txt"));
}

#[test]
fn files_as_windows_or_an_old_mac_saves_them_give_the_same() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["jobs.jil", "folders.xml", "folders.json", "agent.sql", "tasks.xml", "tasks.csv"] {
        let text = fs_err::read_to_string(samples().join(name)).unwrap().replace('\n', "\r\n");
        let wide: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs_err::write(folder.path().join("export"), wide).unwrap();
        fs_err::write(folder.path().join("mac"), text.replace('\n', "")).unwrap();
        for saved in ["export", "mac"] {
            assert_eq!(read(&folder.path().join(saved)), read(&samples().join(name)), "{name} as {saved}");
        }
    }
}

#[test]
fn a_damaged_file_neither_crashes_a_reader_nor_gives_a_schedule_that_cannot_be_read() {
    let mut random = fastrand::Rng::with_seed(11);
    for name in include_str!("samples.txt").lines().filter_map(|line| line.strip_prefix("== ")) {
        let whole = fs_err::read(samples().join(name)).unwrap();
        for _ in 0..60 {
            let mut bytes = whole.clone();
            for _ in 0..3 {
                let at = random.usize(..bytes.len());
                let with = random.choice(["", "é", "\"", "0", "-1", "99999999999", "\n", ",", "(", ";"]).unwrap();
                bytes.splice(at..(at + random.usize(..6)).min(bytes.len()), with.bytes());
            }
            let findings = super::read_alone(name, &bytes).and_then(Result::ok).unwrap_or_default();
            for job in
                findings.definitions.iter().flat_map(|origin| &origin.definitions).filter(|it| !it.schedule.is_empty())
            {
                assert!(dimout_model::schedule::Schedule::parse(&job.schedule).is_ok(), "{}", job.schedule);
            }
        }
    }
}

#[test]
fn what_is_listed_or_changed_later_is_not_lost() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        (
            "a.jil",
            "insert_job: UP job_type: FTP\nftp_server_name: bank\nftp_transfer_direction: UPLOAD
            ftp_local_name: /out/a.csv; /out/b.csv\nftp_remote_name: /in",
        ),
        ("a.sql", "EXEC sp_add_job @job_name = 'a' EXEC sp_update_jobstep @job_name = 'a', @command = 'DELETE t'"),
    ];
    files.iter().for_each(|(name, text)| fs_err::write(folder.path().join(name), text).unwrap());
    let expected = "== a.jil\nUP as | reads /out/a.csv | reads /out/b.csv | writes ftp://bank/in
== a.sql\na as | T-SQL in master | writes master:t\n";
    check(folder.path(), expected);
}

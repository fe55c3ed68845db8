use std::path::Path;

use bstr::ByteSlice;
use dimout_model::Result;
use dimout_model::findings::Findings;

use crate::{Options, read_stream};

/// Rows with `;` between their fields, as a script prints them.
fn export(rows: &[&str]) -> String {
    let line = |row: &&str| {
        let mut fields: Vec<_> = row.splitn(7, ';').collect();
        fields.resize(7, "");
        format!("dimout|~|{}|~|   \r\n", fields.join("|~|"))
    };
    "Changed database context to 'DWH'.\r\n\r\n".to_owned() + &rows.iter().map(line).collect::<String>()
}

fn read(text: &str) -> Result<Findings> {
    let mut all = Findings::default();
    read_stream(Path::new("dwh.txt"), text.as_bytes(), &Options::default(), &mut |findings| all = findings)?;
    Ok(all)
}

/// `r` or `w` for what is done to the object, then for what that does to the other.
fn passes(findings: &Findings, name: &str) -> Vec<String> {
    let object = findings.catalogs[0].objects.iter().find(|object| object.name == name).unwrap();
    let letter = |writes| if writes { 'w' } else { 'r' };
    let described = object.passes.iter().map(|pass| {
        let to = pass.to.as_ref().unwrap();
        format!("{}{} {}/{}/{}", letter(pass.on_write), letter(pass.writes), to.host, to.database, to.name.as_bstr())
    });
    described.collect()
}

const SQL_SERVER: &[&str] = &[
    "database;DWH;;dbo;tsql;;1700000000",
    "table;dbo.Orders",
    "table;old.Orders",
    "table;dbo.Audit",
    "view;old.Recent;;;;;CREATE VIEW Recent AS -- why~n~SELECT * FROM Ord",
    "more;;;;;;ers WHERE note = 'hunter2'",
    "synonym;dbo.Rates;;far.fin.dbo.Rates",
    "procedure;dbo.Load;etl;;;;CREATE PROC Load AS SELECT * INTO #t FROM Orders INSERT Audit SELECT * FROM #t, crm..People",
    "procedure;dbo.Sealed;etl;;;hidden",
    "trigger;dbo.Note;;dbo.Orders;;;CREATE TRIGGER Note ON Orders AFTER INSERT AS INSERT Audit SELECT * FROM inserted",
    "job;Nightly;sa;sql-agent;4 1 1 0 0 0 20200101 99991231 23000 235959;;EXEC Load @password = 'hunter2'",
    "command;Nightly;sa;sql-agent;4 1 1 0 0 0 20200101 99991231 23000 235959;;bcp dbo.Audit out /tmp/a -P hunter2",
    "account;bi;;dbo;;off",
    "grant;dbo.Orders;bi;;SELECT",
    "link;far;reader;Server=far,PWD=hunter2",
    "counter;dbo.Orders;;;12;;1690000000",
    "counter;dbo.Audit;;;0",
    "copy;dbo.Audit;;;a publication",
    "end",
];

#[test]
fn an_export_gives_objects_jobs_use_and_gaps_and_no_value() {
    let findings = read(&export(SQL_SERVER)).unwrap();
    assert_eq!(passes(&findings, "old.recent"), ["rr /DWH/old.orders", "ww /DWH/old.orders"]);
    assert_eq!(passes(&findings, "dbo.rates"), ["rr far/fin/dbo.rates", "ww far/fin/dbo.rates"]);
    assert_eq!(passes(&findings, "dbo.load"), ["rw /DWH/dbo.audit", "rr /DWH/dbo.orders", "rr /crm/dbo.people"]);
    assert_eq!(passes(&findings, "dbo.orders"), ["ww /DWH/dbo.audit"]);
    let jobs = &findings.definitions[0].definitions;
    let listed: Vec<_> = jobs.iter().map(|job| (&*job.name, &*job.kind, job.declared.is_some())).collect();
    assert_eq!(
        listed,
        [
            ("dbo.load", "procedure", true),
            ("dbo.sealed", "procedure", false),
            ("Nightly", "cron", true),
            ("dbo.note", "procedure", true)
        ]
    );
    assert_eq!(jobs[2].declared.as_ref().unwrap().calls[0].name, b"dbo.load");
    assert_eq!(findings.accesses.iter().map(|access| access.last).collect::<Vec<_>>(), [1_690_000_000_000]);
    assert_eq!(findings.gaps[0].scope.as_ref().unwrap().prefix, b"dbo.audit");
    assert!(!findings.catalogs[0].accounts[0].can_sign_in);
    assert!(!serde_json::to_string(&findings).unwrap().contains("hunter2"));
}

#[test]
fn oracle_names_pass_through_public_synonyms_packages_and_links() {
    let findings = read(&export(&[
        "database;PROD;;$user,public;oracle",
        "table;FIN.RATES",
        "synonym;PUBLIC.RATES;;FIN.RATES",
        "procedure;HR.UTIL;HR",
        "procedure;HR.PAY;HR;;;;PROCEDURE pay IS n NUMBER; BEGIN SELECT 1 INTO n FROM rates, a.b@far; util.tidy(n); END;",
        "end",
    ]));
    assert_eq!(passes(&findings.unwrap(), "hr.pay"), ["rr far//a.b", "rr /PROD/hr.util", "rr /PROD/public.rates"]);
}

#[test]
fn part_of_a_catalog_is_refused() {
    let whole = export(SQL_SERVER);
    for (text, said) in [
        (export(&SQL_SERVER[..5]), "stops before the end"),
        (whole.replace("Ord|~|", "Ord"), "dwh.txt:7: the line is cut short"),
        (format!("Msg 229, Level 14, State 5\n{whole}"), "dwh.txt:1: the script met an error"),
        (whole.repeat(2), "not the catalog of one database"),
    ] {
        let failure = read(&text).unwrap_err();
        assert!(failure.message.contains(said) && failure.hint.is_some(), "{failure}");
    }
}

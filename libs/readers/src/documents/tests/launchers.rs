use dimout_model::findings::Definition;

use super::facts;
use crate::scripts::Gathering;

#[test]
fn each_program_names_what_it_starts_or_loads() {
    for (command, expected) in [
        (
            r#""C:\Program Files\DTS\DTExec.exe" /F "D:\My Packages\Load.dtsx" /De hunter2"#,
            r"starts D:\My Packages\Load.dtsx|password @",
        ),
        (r#"CMD.EXE /C dtexec /SQ \Sales\Load /SER db01"#, r"starts \Sales\Load"),
        (r#"dtexec /ISSERVER "\"\SSISDB\f\p\Load.dtsx\"" /SERVER db01"#, r"starts \SSISDB\f\p\Load.dtsx"),
        ("pmcmd startworkflow -sv is -u etl -p hunter2 -f Sales -wait wf_load", "starts Sales/wf_load|password etl@"),
        ("pmcmd startworkflow -u etl -p hunter2", r#"password etl@|? it runs a command that could not be looked into"#),
        ("/opt/pdi/kitchen.sh -file=/etl/a.kjb -level=Basic", "starts /etl/a.kjb"),
        ("cd /opt/pdi && sh pan.sh -rep r -dir /sales -trans load", "starts /sales/load"),
        ("dsjob -user etl -password hunter2 -run -param a=b dwh load.1", "starts dwh/load|password etl@"),
        ("/opt/jobs/load/load_run.sh --context=prod", "starts load"),
        ("sqlldr etl/hunter2@dwh table=sales data=/in/a.csv", "reads /in/a.csv|writes sales @/dwh|password etl@dwh"),
        (
            "exp etl/hunter2@dwh tables=a,b file=/out/a.dmp",
            "reads a @/dwh|reads b @/dwh|writes /out/a.dmp|password etl@dwh",
        ),
        ("echo 'DELETE FROM a' | isql -S db01 -D dwh -U etl -P hunter2", "writes a @db01/dwh|password etl@db01/dwh"),
    ] {
        let mut found = Gathering::new("/job");
        found.command(command);
        let job = Definition { declared: Some(found.finish()), ..Definition::default() };
        assert_eq!(facts(&job)[1..].join("|"), expected, "{command}");
    }
}

use dimout_model::schedule::Schedule;

use super::{check, read};

fn export(body: &str) -> String {
    format!(r#"<POWERMART><REPOSITORY NAME="r"><FOLDER NAME="F">{body}</FOLDER></REPOSITORY></POWERMART>"#)
}

#[test]
fn each_kind_of_schedule_is_worked_out() {
    let custom =
        |repeat: &str| format!(r#"<SCHEDULEOPTIONS SCHEDULETYPE="CUSTOM"><CUSTOM>{repeat}</CUSTOM></SCHEDULEOPTIONS>"#);
    let recurring =
        |every: &str| format!(r#"<SCHEDULEOPTIONS SCHEDULETYPE="RECURRING"><RECURRING {every}/></SCHEDULEOPTIONS>"#);
    let cases = [
        (r#"<SCHEDULEOPTIONS SCHEDULETYPE="ONCE"/>"#.to_owned(), "at 02:30 on 2027-01-04"),
        (
            recurring(r#"DAYS="1""#) + r#"<ENDOPTIONS ENDTYPE="ENDON" ENDON="2/1/2027"/>"#,
            "at 02:30 on every day from 2027-01-04 until 2027-02-01",
        ),
        (recurring(r#"HOURS="7""#), "at 02:30 and every 7h on 2027-01-04 from 2027-01-04"),
        (
            custom(
                r#"<DAILYFREQUENCY RUNONCE="YES"/><REPEAT TYPE="WEEKLY"><FILTER DAY="MONDAY"/><FILTER DAY="FRIDAY"/></REPEAT>"#,
            ),
            "at 02:30 on Mon,Fri from 2027-01-04",
        ),
        (
            custom(
                r#"<DAILYFREQUENCY HOURS="8"/><REPEAT TYPE="MONTHLY"><FILTER DAY="FRIDAY" OCCURRENCE="LAST"/></REPEAT>"#,
            ),
            "at 02:30 and every 8h for 16h on last Fri from 2027-01-04",
        ),
        (
            custom(r#"<REPEAT TYPE="MONTHLY"><FILTER DAYOFMONTH="15"/></REPEAT>"#),
            "at 02:30 on 15th day from 2027-01-04",
        ),
        (custom(r#"<REPEAT TYPE="WEEKLY"/>"#), "on unknown days"),
    ];
    let found = cases.iter().map(|(options, _)| {
        let start = r#"<STARTOPTIONS STARTDATE="1/4/2027" STARTTIME="2:30"/>"#;
        let workflow =
            format!("<WORKFLOW><SCHEDULER><SCHEDULEINFO>{start}{options}</SCHEDULEINFO></SCHEDULER></WORKFLOW>");
        read("/e/f.xml", export(&workflow)).unwrap().remove(0).schedule
    });
    let found: Vec<_> = found.inspect(|text| assert!(Schedule::parse(text).is_ok(), "{text}")).collect();
    assert_eq!(found, cases.map(|(_, expected)| expected));
}

#[test]
fn partitions_shortcuts_and_an_instance_add_to_what_a_session_uses() {
    let body = r#"<SOURCE NAME="F" DATABASETYPE="Flat File"/><SOURCE NAME="S" DATABASETYPE="Oracle"/>
      <SHORTCUT NAME="sc_T" REFOBJECTNAME="T"/>
      <MAPPING NAME="m"><TRANSFORMATION NAME="q"><TABLEATTRIBUTE NAME="Sql Query" VALUE="$$QUERY"/></TRANSFORMATION>
        <INSTANCE NAME="F" TRANSFORMATION_NAME="F" TYPE="SOURCE"/><INSTANCE NAME="S" TRANSFORMATION_NAME="S" TYPE="SOURCE"/>
        <INSTANCE NAME="q" TRANSFORMATION_NAME="q"><ASSOCIATED_SOURCE_INSTANCE NAME="S"/></INSTANCE>
        <INSTANCE NAME="T1" TRANSFORMATION_NAME="sc_T" TYPE="TARGET">
          <TABLEATTRIBUTE NAME="Update Override" VALUE="UPDATE T SET a = :TU.a WHERE k IN (SELECT k FROM KEYS)"/></INSTANCE></MAPPING>
      <SESSION NAME="s" MAPPINGNAME="m"><SESSIONEXTENSION SINSTANCENAME="F"><ATTRIBUTE NAME="Source file directory" VALUE="/in"/>
        <ATTRIBUTE NAME="Source filename" VALUE="a.csv" PARTITIONNAME="1"/><ATTRIBUTE NAME="Source filename" VALUE="b.csv" PARTITIONNAME="2"/>
      </SESSIONEXTENSION></SESSION>
      <WORKFLOW NAME="wf"><TASKINSTANCE NAME="s" TASKNAME="s" TASKTYPE="Session"><SESSIONCOMPONENT>
        <TASK TYPE="Command"><VALUEPAIR VALUE="cp /out/t.csv /sent/t.csv"/></TASK></SESSIONCOMPONENT></TASKINSTANCE></WORKFLOW>"#;
    let expected = r#"job wf
        reads /in/a.csv
        reads /in/b.csv
        reads s
        reads keys
        reads /out/t.csv
        writes t
        writes /sent/t.csv
        ? step "s" takes its SQL from a value that is set at run time
        ? step "s" uses an object that is not in this export"#;
    check("/e/f.xml", export(body), expected);
}

use super::{check, read};

#[test]
fn an_informatica_session_overrides_its_mapping() {
    let export = r#"<!DOCTYPE POWERMART SYSTEM "powrmart.dtd"><POWERMART><REPOSITORY NAME="r"><FOLDER NAME="F">
      <SOURCE NAME="A" DATABASETYPE="Oracle"/><SOURCE NAME="B" DATABASETYPE="Oracle"/><TARGET NAME="T" DATABASETYPE="Oracle"/>
      <SHORTCUT NAME="sc_T" REFOBJECTNAME="T"/>
      <MAPPLET NAME="mp"><TRANSFORMATION NAME="l"><TABLEATTRIBUTE NAME="Lookup table name" VALUE="$$SCHEMA.RATES"/></TRANSFORMATION>
        <INSTANCE NAME="l" TRANSFORMATION_NAME="l" TRANSFORMATION_TYPE="Lookup Procedure" TYPE="TRANSFORMATION"/></MAPPLET>
      <MAPPING NAME="m"><TRANSFORMATION NAME="q"/><MAPPINGVARIABLE NAME="$$SCHEMA" DEFAULTVALUE="REF"/>
        <INSTANCE NAME="A" TRANSFORMATION_NAME="A" TYPE="SOURCE"/>
        <INSTANCE NAME="q" TRANSFORMATION_NAME="q" TYPE="TRANSFORMATION"><ASSOCIATED_SOURCE_INSTANCE NAME="A"/></INSTANCE>
        <INSTANCE NAME="mp" TRANSFORMATION_NAME="mp" TRANSFORMATION_TYPE="Mapplet" TYPE="MAPPLET"/>
        <INSTANCE NAME="T1" TRANSFORMATION_NAME="sc_T" TYPE="TARGET"/></MAPPING>
      <MAPPING NAME="m_off"><INSTANCE NAME="B" TRANSFORMATION_NAME="B" TYPE="SOURCE"/></MAPPING>
      <MAPPING NAME="m_alone"><INSTANCE NAME="B" TRANSFORMATION_NAME="B" TYPE="SOURCE"/></MAPPING>
      <WORKFLOW NAME="wf"><SCHEDULER><SCHEDULEINFO SCHEDULETYPE="ONDEMAND"/></SCHEDULER>
        <SESSION NAME="s" MAPPINGNAME="m">
          <SESSTRANSFORMATIONINST SINSTANCENAME="q"><ATTRIBUTE NAME="Sql Query" VALUE="SELECT * FROM OTHER WHERE p = 'hunter2'"/></SESSTRANSFORMATIONINST>
          <SESSTRANSFORMATIONINST SINSTANCENAME="T1"><ATTRIBUTE NAME="Table Name Prefix" VALUE="DW"/></SESSTRANSFORMATIONINST></SESSION>
        <SESSION NAME="s_off" MAPPINGNAME="m_off"/>
        <TASKINSTANCE NAME="s" TASKNAME="s" TASKTYPE="Session"/><TASKINSTANCE NAME="s_off" TASKNAME="s_off" TASKTYPE="Session" ISENABLED="NO"/>
        <TASKINSTANCE NAME="wl" TASKNAME="wl" TASKTYPE="Worklet"/></WORKFLOW></FOLDER></REPOSITORY></POWERMART>"#;
    let expected = r#"job wf
        reads other
        reads ref.rates
        writes dw.t
        off s_off
        ? step "wl" is not in this export
        job m_alone
        reads b"#;
    check("/e/f.xml", export, expected);
}

#[test]
fn a_pentaho_step_behind_disabled_hops_is_off() {
    let transformation = r#"<transformation><info><name>t</name><parameters>
      <parameter><name>DIR</name><default_value>/in</default_value></parameter>
      <parameter><name>PASSWORD</name><default_value>hunter2</default_value></parameter></parameters></info>
      <connection><name>c</name><server>db01</server><type>POSTGRESQL</type><access>Native</access><database>dwh</database>
        <username>etl</username><password>Encrypted hunter2</password></connection>
      <order><hop><from>a</from><to>b</to><enabled>Y</enabled></hop><hop><from>a</from><to>c</to><enabled>N</enabled></hop></order>
      <step><name>a</name><type>TextFileInput</type><file><name>${DIR}</name><filemask>o_.*\.csv</filemask></file></step>
      <step><name>b</name><type>InsertUpdate</type><connection>c</connection><lookup><schema>s</schema><table>t</table></lookup></step>
      <step><name>c</name><type>TableOutput</type><connection>c</connection><table>old</table></step>
      <step><name>d</name><type>TextFileOutput</type><file><name>/out/${PASSWORD}</name><add_date>Y</add_date><extention>csv</extention></file></step>
      </transformation>"#;
    let expected = r#"job t
        reads /in/o_{name}.csv
        writes s.t @db01/dwh
        writes /out/{name}_{date}.csv
        off c
        password etl@db01/dwh
        ? step "d" has a path that is completed at run time"#;
    check("/e/t.ktr", transformation, expected);
}

#[test]
fn talend_settings_are_java_over_the_context() {
    let node = |kind: &str, settings: &[(&str, &str)]| {
        let settings =
            settings.iter().map(|(name, value)| format!("<elementParameter name='{name}' value='{value}'/>"));
        format!(
            "<node componentName='{kind}'><elementParameter name='UNIQUE_NAME' value='{kind}_1'/>{}</node>",
            settings.collect::<String>()
        )
    };
    let nodes = [
        node(
            "tMSSqlConnection",
            &[("HOST", "context.host"), ("DBNAME", r#""dwh""#), ("USER", r#""etl""#), ("PASS", "hunter2")],
        ),
        node(
            "tMSSqlInput",
            &[
                ("USE_EXISTING_CONNECTION", "true"),
                ("CONNECTION", "tMSSqlConnection_1"),
                ("QUERY", r#""SELECT *\nFROM \"" + context.table + "\" WHERE id = " + row1.id"#),
            ],
        ),
        node("tFileOutputDelimited", &[("FILENAME", r#""C:/out/o_" + TalendDate.getDate("CCYYMMDD") + ".csv""#)]),
        node("tOracleOutput", &[("ACTIVATE", "false"), ("TABLE", r#""old""#)]),
        node("tRunJob", &[("PROCESS", "child")]),
    ];
    let context = "<context><contextParameter name='host' value='db01'/><contextParameter name='table' value='orders'/></context>";
    let expected = r"job load_all
        reads orders @db01/dwh
        writes C:\out\o_{date}.csv
        starts child
        off tOracleOutput_1
        password etl@db01/dwh";
    check("/e/load_all_0.1.item", format!("<ProcessType>{context}{}</ProcessType>", nodes.concat()), expected);
}

#[test]
fn datastage_has_parallel_stages_connectors_and_sequences() {
    let export = r##"BEGIN HEADER
END HEADER
BEGIN DSJOB
   Identifier "load"
   BEGIN DSRECORD
      Identifier "S0"
      OLEType "CCustomStage"
      StageType "PxSequentialFile"
      OutputPins "S0P1"
   END DSRECORD
   BEGIN DSRECORD
      Identifier "S0P1"
      OLEType "CCustomOutput"
      Properties "CCustomProperty"
      BEGIN DSSUBRECORD
         Name "file"
         Value "\(2)\(2)0\(1)\(3)file\(2)#Set.Dir#/a.txt\(2)0"
      END DSSUBRECORD
   END DSRECORD
   BEGIN DSRECORD
      OLEType "CCustomStage"
      StageType "OracleConnectorPX"
      Properties "CCustomProperty"
      BEGIN DSSUBRECORD
         Name "XMLProperties"
         Value =+=+=+=
<?xml version='1.0' encoding='UTF-16'?><Properties><Context>2</Context><Server>DWH</Server><Username>etl</Username>
<Password>hunter2</Password><GenerateSQL>1</GenerateSQL><TableName><![CDATA[DW.T]]></TableName></Properties>
=+=+=+=
      END DSSUBRECORD
   END DSRECORD
END DSJOB
BEGIN DSJOB
   Identifier "nightly"
   BEGIN DSRECORD
      OLEType "CJSJobActivity"
      Jobname "load"
   END DSRECORD
END DSJOB
BEGIN DSPARAMETERSETS
   BEGIN DSRECORD
      Identifier "Set"
      Parameters "CParameters"
      BEGIN DSSUBRECORD
         Name "Dir"
         Default "/in"
      END DSSUBRECORD
   END DSRECORD
END DSPARAMETERSETS"##;
    check(
        "/e/a.dsx",
        export,
        "job load\nreads /in/a.txt\nwrites dw.t @/DWH\npassword etl@DWH\njob nightly\nstarts load",
    );
    let cut: Vec<_> = export.lines().take(9).collect();
    assert_eq!(read("/e/a.dsx", cut.join("\n")).unwrap_err().message, "/e/a.dsx:9: it is cut off");
}

#[test]
fn a_hop_workflow_has_a_start_and_flags_of_two_spellings() {
    let workflow = r#"<workflow><name>w</name><job-log-table><connection>c</connection><table>runs</table></job-log-table>
      <connection><name>c</name><type>GENERIC</type><attributes>
        <attribute><code>CUSTOM_URL</code><attribute>jdbc:mysql://db01/dwh?password=hunter2</attribute></attribute></attributes></connection>
      <actions><action><name>go</name><type>SPECIAL</type><repeat>Y</repeat><schedulerType>1</schedulerType>
        <intervalMinutes>90</intervalMinutes><hour>0</hour><minutes>0</minutes></action>
      <action><name>a</name><type>SQL</type><sql>DELETE FROM stale</sql><sqlfromfile>T</sqlfromfile><sqlfilename>/sql/a.sql</sqlfilename></action>
      <action><name>b</name><type>EVAL_TABLE_CONTENT</type><connection>c</connection><tablename>t</tablename>
        <is_custom_sql>N</is_custom_sql><custom_sql>SELECT * FROM stale</custom_sql></action>
      <action><name>c</name><type>SHELL</type><filename>/bin/cp</filename><argument0>/in/a.csv</argument0><argument1>/out/a.csv</argument1></action>
      <action><name>loose</name><type>SQL</type><sql>DELETE FROM old</sql></action></actions>
      <hops><hop><from>go</from><to>a</to></hop><hop><from>a</from><to>b</to></hop><hop><from>b</from><to>c</to></hop></hops></workflow>"#;
    let expected = r#"job w
        at every 1h30m
        reads /sql/a.sql
        reads t @db01/dwh
        reads /in/a.csv
        writes /out/a.csv
        writes runs @db01/dwh
        off loose
        ? step "a" takes its SQL from a file"#;
    check("/e/w.hwf", workflow, expected);
}

#[test]
fn talend_has_settings_in_json_and_several_contexts() {
    let node = |kind: &str, settings: &[(&str, &str)]| {
        let members = settings
            .iter()
            .map(|(name, value)| ((*name).to_owned(), serde_json::json!({"name": name, "storedValue": value})));
        let json = serde_json::json!({"inner": serde_json::Map::from_iter(members)});
        format!(
            "<node componentName='{kind}'><elementParameter name='UNIQUE_NAME' value='{kind}_1'/>
            <elementParameter name='PROPERTIES' value='{json}'/></node>"
        )
    };
    let shared = ("componentInstanceId", "tJDBCConnection_1");
    let nodes = [
        node("tJDBCConnection", &[("jdbcUrl", r#""jdbc:mysql://" + context.host + "/dwh""#)]),
        node("tJDBCInput", &[shared, ("tablename", r#""stale""#), ("sql", r#""SELECT * FROM orders""#)]),
        node(
            "tSnowflakeOutput",
            &[("db", r#""lake""#), ("tableName", r#""sales""#), ("userId", r#""etl""#), ("password", "hunter2")],
        ),
    ];
    let contexts = "<context name='Live'><contextParameter name='host' value='db01'/></context>
        <context name='Default'><contextParameter name='host' value='dev'/></context>";
    let item = format!("<ProcessType defaultContext='Default'>{contexts}{}</ProcessType>", nodes.concat());
    let expected = "job load\nreads orders @dev/dwh\nreads orders @db01/dwh\nwrites sales @/lake\npassword etl@lake";
    check("/e/load_0.1.item", item, expected);
}

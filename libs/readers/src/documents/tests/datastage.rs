use super::check;
use crate::archive::pack;

fn record(id: &str, class: &str, properties: &[(&str, &str)]) -> String {
    let properties =
        properties.iter().map(|(name, value)| format!("<Property Name='{name}'><![CDATA[{value}]]></Property>"));
    format!("<Record Identifier='{id}' Type='{class}'>{}</Record>", properties.collect::<String>())
}

#[test]
fn sequences_control_code_containers_and_links_are_followed() {
    let code =
        "* h = DSAttachJob(\"old\", 1)\nName = \"load\"\nh = DSAttachJob(Name, 1)\nh = DSAttachJob('nightly', 1)";
    let batch = record("ROOT", "JobDefn", &[("JobControlCode", code)]);
    let nightly = [
        record("a", "JSExecCmdActivity", &[("Path", "cp /in/a.csv /done/a.csv")]),
        record("b", "JSTerminatorActivity", &[("StageType", "CTerminatorActivity"), ("InputPins", "b1")]),
        record("b1", "JSActivityInput", &[]),
    ];
    let load = [
        record("a", "ContainerStage", &[("ContainerName", "rates")]),
        record("b", "CustomStage", &[("XMLProperties", "<Properties/>"), ("InputPins", "b1|b2")]),
        record("b1", "CustomInput", &[("XMLProperties", "<TableName>one</TableName>")]),
        record(
            "b2",
            "CustomInput",
            &[("XMLProperties", r"<InsertStatement>INSERT INTO\(9)two VALUES (1)</InsertStatement>")],
        ),
    ];
    let rates = [
        record("a", "ODBCStage", &[("OutputPins", "a1")]),
        record("a1", "ODBCOutput", &[("SqlRef", "SELECT r FROM rates WHERE k = ?")]),
        record("b", "ContainerStage", &[("ContainerName", "rates")]),
    ];
    let export = format!(
        "<DSExport><Job Identifier='batch'>{batch}</Job><Job Identifier='nightly'>{}</Job><Job Identifier='load'>{}</Job>
        <SharedContainer Identifier='rates'>{}</SharedContainer></DSExport>",
        nightly.concat(),
        load.concat(),
        rates.concat()
    );
    let expected = "job batch
        starts load
        starts nightly
        ? it has job control code, which may use anything
        job nightly
        reads /in/a.csv
        writes /done/a.csv
        job load
        reads rates
        writes one
        writes two";
    check("/e/a.xml", export, expected);
}

#[test]
fn lines_may_end_in_a_carriage_return_alone() {
    check("/e/a.dsx", "BEGIN HEADER\rEND HEADER\rBEGIN DSJOB\r Identifier \"load\"\rEND DSJOB\r", "job load");
}

#[test]
fn an_archive_gives_jobs_of_unknown_contents() {
    let archive = pack(&[
        ("META-INF/IS-MANIFEST.MF", b"<a/>"),
        ("ds01/dwh/Jobs/load.pjb", b"<a/>"),
        ("ds01/dwh/Jobs/load.bin", b""),
    ]);
    check("/e/a.isx", archive, "job load\nunknown: dimout reads a job from a .dsx or XML export, and not from an .isx");
}

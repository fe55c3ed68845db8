mod corpus;
mod datastage;
mod etl;
mod informatica;
mod launchers;
mod procedures;
mod ssis;
mod workbooks;

use std::path::Path;

use dimout_model::Result;
use dimout_model::findings::{DatasetRef, Definition};

use crate::{Options, read_stream, text};

/// Panics if the word `hunter2` reaches any finding.
fn read(path: &str, content: impl AsRef<[u8]>) -> Result<Vec<Definition>> {
    let mut jobs = Vec::new();
    let outcome = read_stream(Path::new(path), text::decode(content.as_ref()), &Options::default(), &mut |findings| {
        jobs.extend(findings.definitions.iter().flat_map(|file| file.definitions.clone()));
        let shown = format!("{findings:?} {:?}", jobs.iter().flat_map(facts).collect::<Vec<_>>());
        assert!(!shown.contains("hunter2"), "{shown}");
    });
    outcome.map(|()| jobs)
}

/// A line for each thing that is said of a job.
fn facts(job: &Definition) -> Vec<String> {
    let mut lines = vec![format!("job {}{}", job.name, if job.enabled { "" } else { " (off)" })];
    let mut add = |what: &str, texts: Vec<String>| {
        lines.extend(texts.iter().filter(|text| !text.is_empty()).map(|text| format!("{what} {text}")))
    };
    let names = |datasets: &[DatasetRef]| {
        let name = |it: &DatasetRef| match (String::from_utf8_lossy(&it.name), format!("{}/{}", it.host, it.database)) {
            (name, place) if place == "/" => name.into_owned(),
            (name, place) => format!("{name} @{place}"),
        };
        datasets.iter().map(name).collect()
    };
    let it = job.declared.clone().unwrap_or_default();
    add("at", vec![job.schedule.clone()]);
    add("unknown:", vec![job.unknown.clone()]);
    for (what, datasets) in
        [("reads", it.reads), ("writes", it.writes), ("calls", it.calls), ("names", it.named), ("awaits", it.flags)]
    {
        add(what, names(&datasets));
    }
    add("starts", it.starts);
    add("off", it.steps.into_iter().filter(|step| !step.enabled).map(|step| step.name).collect());
    add("macro", it.macros);
    add("password", it.credentials.iter().map(|it| format!("{}@{}", it.account, it.target)).collect());
    add("cells", it.formulas.iter().map(|formulas| format!("{formulas} {}", it.typed_values.unwrap())).collect());
    add("?", it.unresolved);
    lines
}

/// `expected` is the facts of each job, one to a line.
#[track_caller]
fn check(path: &str, content: impl AsRef<[u8]>, expected: &str) {
    let actual: Vec<_> = read(path, content).unwrap().iter().flat_map(facts).collect();
    assert!(actual == expected.trim().lines().map(str::trim).collect::<Vec<_>>(), "{path} gave\n{}", actual.join("\n"));
}

#[test]
fn a_report_reads_what_its_datasets_do() {
    let report = r#"<Report xmlns="http://schemas.microsoft.com/sqlserver/reporting/2016/01/reportdefinition">
      <DataSources><DataSource Name="dwh"><ConnectionProperties><DataProvider>SQL</DataProvider>
        <ConnectString>Data Source=db01;Initial Catalog=dwh;User ID=bi;Password=hunter2</ConnectString>
      </ConnectionProperties></DataSource></DataSources><DataSets>
      <DataSet Name="a"><Query><DataSourceName>dwh</DataSourceName><CommandText>SELECT * FROM [dbo].[Sales] WHERE y = @y</CommandText></Query></DataSet>
      <DataSet Name="b"><Query><DataSourceName>dwh</DataSourceName><CommandType>StoredProcedure</CommandType><CommandText>dbo.top_ten</CommandText></Query></DataSet>
      <DataSet Name="c"><Query><DataSourceName>dwh</DataSourceName><CommandText>="SELECT * FROM " &amp; Parameters!t.Value</CommandText></Query></DataSet>
      <DataSet Name="d"><SharedDataSet><SharedDataSetReference>/Shared/Regions</SharedDataSetReference></SharedDataSet></DataSet>
      <DataSet Name="e"><Query><CommandText>SELECT [Measures].[Sum] ON COLUMNS FROM [Cube]</CommandText></Query></DataSet>
      </DataSets></Report>"#;
    let expected = r#"job Sales.rdl
        reads dbo.sales @db01/dwh
        calls dbo.top_ten @db01/dwh
        starts /Shared/Regions.rsd
        password bi@db01/dwh
        ? dataset "c" has SQL whose tables cannot all be told
        ? dataset "e" reads a source that is not queried in SQL"#;
    check("/r/Sales.rdl", report, expected);
}

#[test]
fn an_access_database_is_a_job_of_unknown_contents() {
    check(
        "/s/old.mdb",
        b"\0\x01\0\0Standard Jet DB\0",
        "job old.mdb\nunknown: dimout does not look inside Access databases",
    );
}

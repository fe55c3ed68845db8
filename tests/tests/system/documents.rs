//! ETL packages, procedures and workbooks: the chains that they make, and an agent's reading of them.

use std::io::{Cursor, Write};
use std::os::unix::fs::MetadataExt;

use dimout_tests::{Browser, Coordinator, Estate, Inventory, dimout, eventually, eventually_lines};
use serde_json::{Value, json};

const PACKAGE: &str = r#"<DTS:Executable xmlns:DTS="www.microsoft.com/SqlServer/Dts" DTS:ObjectName="LoadSales">
<DTS:ConnectionManagers><DTS:ConnectionManager DTS:ObjectName="dwh" DTS:DTSID="{1}"><DTS:ObjectData>
<DTS:ConnectionManager DTS:ConnectionString="Data Source=db01;Initial Catalog=dwh"/></DTS:ObjectData></DTS:ConnectionManager>
</DTS:ConnectionManagers><DTS:Executables><DTS:Executable DTS:ObjectName="Load" DTS:ExecutableType="Microsoft.ExecuteSQLTask">
<DTS:ObjectData><SqlTaskData Connection="{1}" SqlStatementSource="EXEC dbo.load_sales"/></DTS:ObjectData>
</DTS:Executable></DTS:Executables></DTS:Executable>"#;

const PROCEDURES: &str =
    "CREATE PROCEDURE dbo.load_sales AS INSERT dbo.sales SELECT * FROM stage.orders; EXEC dbo.note\nGO
CREATE PROCEDURE dbo.note @sql varchar(99) AS EXEC (@sql)\nGO
CREATE PROCEDURE dbo.unrelated AS EXEC dbo.note\nGO\n";

const AGENT_JOB: &str = r#"EXEC msdb.dbo.sp_add_job @job_name=N'Nightly sales', @enabled=1, @job_id = @jobId OUTPUT
EXEC msdb.dbo.sp_add_jobstep @job_id=@jobId, @step_name=N'Load', @step_id=1, @subsystem=N'SSIS',
  @command=N'/ISSERVER "\"\SSISDB\Finance\Sales\LoadSales.dtsx\"" /SERVER db01 /CALLERINFO SQLAGENT /REPORTING E'
GO
"#;

const QUERY: (&str, &str) = (
    "xl/connections.xml",
    r#"<connections><connection name="dwh"><dbPr connection="DRIVER=SQL Server;SERVER=db01;DATABASE=dwh"
    command="SELECT * FROM dwh.dbo.sales"/></connection></connections>"#,
);

fn workbook(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [("xl/workbook.xml", "<workbook/>")].iter().chain(parts) {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn import(coordinator: &Coordinator, host: &str, name: &str, content: impl AsRef<[u8]>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    coordinator.run(&["import", "--host", host, folder.path().to_str().unwrap()]).ok();
}

/// The path to each job that breaks.
fn chains(coordinator: &Coordinator, name: &str) -> Vec<String> {
    let report = coordinator.json(&["impact", name]);
    let jobs = report["affected"].as_array().unwrap().iter().filter(|one| one["kind"] == "job");
    let chain = |one: &Value| {
        let steps = one["path"].as_array().unwrap().iter().chain([&one["name"]]).map(|step| step.as_str().unwrap());
        steps.collect::<Vec<_>>().join(" > ") + if one["unscheduled"] == true { " unscheduled" } else { "" }
    };
    jobs.map(chain).collect()
}

#[test]
fn a_chain_through_four_tools_is_one_path() {
    let estate = Estate::new();
    let coordinator = estate.coordinator();
    import(&coordinator, "files01", "Sales.xlsx", workbook(&[QUERY]));
    import(&coordinator, "repo01", "procedures.sql", PROCEDURES);
    import(&coordinator, "etl01", "LoadSales.dtsx", PACKAGE);
    import(&coordinator, "db01", "jobs.sql", AGENT_JOB);

    let expected = "Nightly sales > LoadSales
        Nightly sales > LoadSales > dbo.load_sales
        Nightly sales > LoadSales > dbo.load_sales > dbo.note
        Nightly sales > LoadSales > dbo.load_sales > dwh.dbo.sales > Sales.xlsx";
    eventually_lines(expected, || chains(&coordinator, "Nightly sales"));
    let upward = chains(&coordinator, "stage.orders");
    assert!(upward.contains(&"stage.orders > dbo.load_sales > LoadSales > Nightly sales".to_owned()), "{upward:?}");
    let incomplete = &coordinator.json(&["impact", "Nightly sales"])["incomplete"];
    assert_eq!(*incomplete, json!(["dbo.note: it has SQL whose tables cannot all be told"]));

    // Neither this file nor the other says which server it is for.
    import(&coordinator, "repo02", "fill.sql", "CREATE PROCEDURE dbo.fill AS INSERT stage.orders VALUES (1)");
    assert_eq!(chains(&coordinator, "job:dbo.fill")[0], "dbo.fill > stage.orders > dbo.load_sales");

    let shown = coordinator.json(&["show", "LoadSales"]);
    let browser = Browser::start();
    browser.open(&coordinator.url);
    browser.open(&format!("http://{}/jobs/{}", coordinator.web_address(), shown["job"]["id"].as_str().unwrap()));
    browser.assert_shows(&["calls dbo.load_sales", "calls dbo.note dbo.load_sales", "started by Nightly sales"]);
}

#[test]
fn a_dropped_file_links_two_jobs_and_is_flagged_unless_something_orders_them() {
    let estate = Estate::new();
    let coordinator = estate.coordinator();
    let step = |kind: &str, name: &str, file: &str| {
        format!(
            "<transformation><info><name>{name}</name></info><step><name>s</name><type>{kind}</type><file>{file}</file></step></transformation>"
        )
    };
    let writer = step(
        "TextFileOutput",
        "send",
        r"<name>\\files\drop\orders</name><add_date>Y</add_date><extention>csv</extention>",
    );
    import(&coordinator, "etl01", "send.ktr", writer);
    import(
        &coordinator,
        "etl02",
        "take.ktr",
        step("TextFileInput", "take", r"<name>//FILES/drop</name><filemask>orders.*\.csv</filemask>"),
    );
    import(&coordinator, "etl02", "other.ktr", step("TextFileInput", "other", r"<name>//files/drop/rates.csv</name>"));

    assert_eq!(chains(&coordinator, "send"), [r"send > \\files\drop\orders_{date}.csv > take unscheduled"]);
    let alerts = || coordinator.json(&["alerts"])["alerts"].clone();
    assert_eq!(
        (&alerts()[0]["job"], &alerts()[0]["kind"], &alerts()[1]),
        (&json!("take"), &json!("file-drop"), &Value::Null)
    );
    assert_eq!(coordinator.json(&["show", "take"])["links"][0]["how"], "picks-up-from");

    let entry =
        |name: &str| format!("<entry><name>{name}</name><type>TRANS</type><filename>{name}.ktr</filename></entry>");
    import(
        &coordinator,
        "etl01",
        "both.kjb",
        format!("<job><name>both</name><entries>{}{}</entries></job>", entry("send"), entry("take")),
    );
    assert_eq!(alerts(), json!([]));
}

#[test]
fn bad_files_are_problems_and_stop_no_folder() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, content: &[u8]| std::fs::write(folder.path().join(name), content).unwrap();
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&outside, "from-outside").unwrap();
    let entity = format!(r#"<!DOCTYPE a [<!ENTITY e SYSTEM "file://{}">]>"#, outside.path().display());
    write("a.dtsx", (entity + &PACKAGE.replace("LoadSales", "&e;")).as_bytes());
    write("b.dtsx", PACKAGE.replace("<DTS:Executables>", &"<a>".repeat(100_000)).as_bytes());
    write("c.xlsx", &workbook(&[QUERY])[..100]);
    write("d.dtsx", br#"<EncryptedData Salt="x"/>"#);
    write("e.xlsx", &workbook(&[QUERY]));

    let scanned = Inventory(dimout(&["scan", "--json", folder.path().to_str().unwrap()]).json());
    let problems = scanned.problem_lines();
    assert_eq!(problems.len(), 4, "{problems:?}");
    for (problem, cause) in problems.iter().zip(["XML entities", "more than 200 deep", "is damaged", "it is encrypted"])
    {
        assert!(problem.contains(cause), "{problem}");
    }
    assert!(!scanned.0.to_string().contains("from-outside"));
    assert_eq!(
        (&scanned.job("d")["reads"], &scanned.job("e.xlsx")["reads"]),
        (&Value::Null, &json!(["dwh.dbo.sales"]))
    );
    assert_eq!(scanned.dataset("dwh.dbo.sales")["consumers"][0]["name"], "e.xlsx");
}

#[test]
fn an_agent_reads_documents_and_leaves_no_trace() {
    for user in ["root", "etl"] {
        let estate = Estate::new();
        let (coordinator, host) = (estate.coordinator(), estate.host("files01"));
        let link = r#"<Relationships><Relationship Target="file:///\\files01\out\Rates.xlsx" TargetMode="External"/></Relationships>"#;
        let files = [
            ("/srv/out/Sales.xlsx", workbook(&[QUERY, ("xl/externalLinks/_rels/a.xml.rels", link)])),
            ("/srv/out/Rates.xlsx", workbook(&[])),
            ("/srv/out/Plain.xlsx", workbook(&[])),
            ("/srv/out/Cut.xlsx", workbook(&[])[..50].to_vec()),
            ("/opt/etl/LoadSales.dtsx", PACKAGE.into()),
            ("/opt/etl/all.kjb", "<job><entries><entry><type>SHELL</type><insertScript>Y</insertScript><script>dtexec /F /opt/etl/LoadSales.dtsx</script></entry></entries></job>".into()),
        ];
        files.iter().for_each(|(path, bytes)| host.write_as("etl", path, bytes));
        host.write("/etc/cron.d/etl", "30 2 * * * etl /opt/pdi/kitchen.sh -file=/opt/etl/all.kjb\n");
        host.sh("touch -a -d 2020-01-01 /srv/out/* /opt/etl/*").ok();
        let accessed = || files.iter().map(|(path, _)| host.path(path).metadata().unwrap().atime()).collect::<Vec<_>>();
        let before = accessed();

        let _agent = host.agent_as(user, &coordinator, r#"shares = ["/srv/out"]"#);
        let jobs = || {
            let inventory = Inventory(coordinator.json(&["inventory", "--all"]));
            inventory.0["jobs"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|job| job["gone"] == false && job["housekeeping"] == false)
                .map(|job| job["name"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>()
        };
        eventually_lines("kitchen.sh\nall\nLoadSales\nRates.xlsx\nSales.xlsx", jobs);
        // Rates.xlsx feeds Sales.xlsx, which only consumes.
        for list in ["inventory", "plan"] {
            let listed = || coordinator.json(&[list])["jobs"].as_array().unwrap().clone();
            let names = || listed().iter().map(|job| job["name"].as_str().unwrap().to_owned()).collect();
            eventually_lines("kitchen.sh\nall\nLoadSales\nRates.xlsx", names);
        }
        assert!(coordinator.inventory().problem_lines().iter().any(|line| line.contains("Cut.xlsx is damaged")));
        assert_eq!(accessed(), before);

        // Reads arrive in order, so the agent's own would be in before this one.
        eventually("a real read is in", || {
            host.sh("cat /srv/out/Plain.xlsx > /dev/null").ok();
            coordinator.inventory().dataset("/srv/out/Plain.xlsx")["verdict"] == "in-use"
        });
        let lines = coordinator.inventory().consumer_lines("file");
        assert!(lines.iter().all(|line| !line.contains("read by") || line.contains("Plain.xlsx")), "{user}: {lines:?}");

        if user == "root" {
            host.sh("rm /srv/out/Sales.xlsx").ok();
            eventually("it has gone", || !jobs().contains(&"Sales.xlsx".to_owned()));
        }
    }
}

use std::io::{Cursor, Write};

use base64::Engine;

use super::{check, read};
use crate::archive::pack;

fn workbook(parts: &[(&str, &[u8])]) -> Vec<u8> {
    pack(&[&[("xl/workbook.xml", &b"<workbook/>"[..])], parts].concat())
}

fn compound(stream: &str, bytes: &[u8]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream(stream).unwrap().write_all(bytes).unwrap();
    file.into_inner().into_inner()
}

#[test]
fn links_connections_and_typed_values() {
    let links = br#"<Relationships><Relationship Target="../rates%202027.xlsx" TargetMode="External"/>
        <Relationship Target="file:///\\files\fin\plan.xlsx" TargetMode="External"/></Relationships>"#;
    let connections = br#"<connections>
        <connection name="a"><dbPr connection="DRIVER=SQL Server;SERVER=db01;UID=bi;PWD=hunter2;DATABASE=dwh" command="SELECT *_x000d__x000a_FROM dbo.sales"/></connection>
        <connection name="b"><dbPr connection="Provider=SQLOLEDB.1;Data Source=db01" command='"dwh"."dbo"."Order Lines"' commandType="3"/></connection>
        <connection name="c"><textPr sourceFile="C:\in\a.csv"/></connection>
        <connection name="d"><webPr url="https://intranet/rates?key=hunter2"/></connection></connections>"#;
    let sheet = br#"<worksheet><sheetData><row r="2"><c r="B2"><f t="shared" si="0">A2</f><v>1</v></c></row>
        <row r="3"><c r="B3"><v>7</v></c></row><row r="4"><c r="B4"><f t="shared" si="0"/></c></row></sheetData></worksheet>"#;
    let parts = [
        ("xl/externalLinks/_rels/a.xml.rels", &links[..]),
        ("xl/connections.xml", connections),
        ("xl/worksheets/a.xml", sheet),
    ];
    let expected = r"job b.xlsx
        reads /s/rates 2027.xlsx
        reads \\files\fin\plan.xlsx
        reads dbo.sales @db01/dwh
        reads dwh.dbo.order lines @db01/
        reads C:\in\a.csv
        reads https://intranet/rates
        writes /s/a/b.xlsx
        password bi@db01/dwh
        cells 2 1";
    check("/s/a/b.xlsx", workbook(&parts), expected);
}

#[test]
fn power_query_sources() {
    let code = r##"section Section1;
        shared Sales = let Source = Sql.Database(Server, "dwh"), // File.Contents("C:\no.csv")
            t = Source{[Schema="dbo",Item="Sales"]}[Data], r = Table.SelectRows(t, each [a] = "hunter2") in r;
        shared Own = let Source = Sql.Database("db02", "crm", [Query="SELECT *#(lf)FROM ""People"""]) in Source;
        shared Deep = let Source = Sql.Databases("db03"), d = Source{[Name="hr"]}[Data], t = d{[Schema="s",Item="Pay"]}[Data] in t;
        shared Native = let r = Value.NativeQuery(PostgreSQL.Database("pg", "x"), "select * from y") in r;
        shared #"My File" = let Source = Excel.Workbook(File.Contents("C:\in\" & "a.xlsx")), s = Source{[Item="Sheet1",Kind="Sheet"]}[Data] in s;
        shared Near = let Folder = "C:\in\", Path = Folder & "b.csv", Source = File.Contents(Path) in Source;
        shared Typed = let Path = Excel.CurrentWorkbook(){0}[Path], Source = File.Contents(Path) in Source;
        shared Cloud = let Source = Salesforce.Data() in Source;
        shared Server = "db01" meta [IsParameterQuery=true];"##;
    let packed = pack(&[("Formulas/Section1.m", code.as_bytes())]);
    let bytes = [&[0; 4], &(packed.len() as u32).to_le_bytes(), &packed[..]].concat();
    let part = format!("<DataMashup>{}</DataMashup>", base64::engine::general_purpose::STANDARD.encode(bytes));
    let expected = r#"job b.xlsx
        reads dbo.sales @db01/dwh
        reads people @db02/crm
        reads s.pay @db03/hr
        reads y @pg/x
        reads C:\in\a.xlsx
        reads C:\in\b.csv
        writes /s/b.xlsx
        cells 0 0
        ? query "Typed" has a path that is completed at run time
        ? query "Cloud" uses Salesforce.Data, which dimout does not read"#;
    check("/s/b.xlsx", workbook(&[("customXml/item1.xml", part.as_bytes())]), expected);
}

#[test]
fn vba_names_files_and_sql() {
    let code = r#"Const Folder = "D:\out\"
        Public Sub Refresh()
          cn.Open "Provider=SQLOLEDB;Data Source=db01;Initial Catalog=dwh;User ID=bi;Password=hunter2"
          sql = "SELECT * " & _
            "FROM " ' FROM wrong
          sql = sql & "dbo.sales"
          rs.Open sql, cn
          Set b = Workbooks.Open(Filename:=ThisWorkbook.Path & "\rates.xlsx")
          Open Folder & "r_" & Format(Date, "yyyymmdd") & ".csv" For Output As #1
        End Sub"#;
    // A project of one module, in chunks that hold only literals.
    let packed = |bytes: &[u8]| {
        let tokens: Vec<u8> = bytes.chunks(8).flat_map(|eight| [&[0], eight].concat()).collect();
        [&[1], &(0xb000 | (tokens.len() as u16 - 1)).to_le_bytes()[..], &tokens].concat()
    };
    let records: [(u16, &[u8]); 28] = [
        (1, &[1, 0, 0, 0]),
        (2, &[0; 4]),
        (0x14, &[0; 4]),
        (3, &[0xe4, 4]),
        (4, b"p"),
        (5, b""),
        (0x40, b""),
        (6, b""),
        (0x3d, b""),
        (7, &[0; 4]),
        (8, &[0; 4]),
        (9, &[0; 4]),
        (0xc, b""),
        (0x3c, b""),
        (0xf, &[1, 0]),
        (0x13, &[0; 2]),
        (0x19, b"M"),
        (0x47, b"M\0"),
        (0x1a, b"M"),
        (0x32, b"M\0"),
        (0x1c, b""),
        (0x48, b""),
        (0x31, &[0; 4]),
        (0x1e, &[0; 4]),
        (0x2c, &[0; 2]),
        (0x21, b""),
        (0x2b, b""),
        (0x10, b""),
    ];
    let record = |(id, bytes): &(u16, &[u8])| {
        [&id.to_le_bytes()[..], &(bytes.len() as u32).to_le_bytes(), bytes, if *id == 9 { &[0; 2] } else { &[] }]
            .concat()
    };
    let mut project = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    project.create_storage("/VBA").unwrap();
    for (name, bytes) in [("/VBA/dir", records.iter().flat_map(record).collect()), ("/VBA/M", code.as_bytes().to_vec())]
    {
        project.create_stream(name).unwrap().write_all(&packed(&bytes)).unwrap();
    }
    let expected = r"job b.xlsm
        reads dbo.sales @db01/dwh
        reads /s/rates.xlsx
        writes D:\out\r_{date}.csv
        writes /s/b.xlsm
        macro M.Refresh
        password bi@db01/dwh
        cells 0 0
        ? it has macros, which may use more than they name";
    check("/s/b.xlsm", workbook(&[("xl/vbaProject.bin", &project.into_inner().into_inner())]), expected);
}

#[test]
fn binary_workbooks_hold_connections_too() {
    let (connection, sql) =
        ("DRIVER=SQL Server;SERVER=db01;DATABASE=dwh", format!("SELECT {} b FROM dbo.sales", "a, ".repeat(90)));
    let record =
        |kind: u16, bytes: &[u8]| [&kind.to_le_bytes()[..], &(bytes.len() as u16).to_le_bytes(), bytes].concat();
    let text = |text: &str| [&(text.len() as u16).to_le_bytes()[..], &[0], text.as_bytes()].concat();
    let mut records = vec![
        record(0x809, &[0, 6, 5, 0]),
        record(0x1ae, &[vec![1, 0], text("\x01\x01@files\x03fin\x03a.xls")].concat()),
    ];
    records.push(record(0xdc, &[0; 12]));
    records.extend([&sql[..255], &sql[255..], connection].map(|piece| record(0xcd, &text(piece))));
    let expected = "job b.xls\nreads \\\\files\\fin\\a.xls\nreads dbo.sales @db01/dwh\nwrites /s/b.xls\ncells 0 0";
    check("/s/b.xls", compound("/Workbook", &records.concat()), expected);
    check("/s/b.xls", compound("/Workbook", &record(0x2f, &[1, 0])), "job b.xls\nunknown: it is encrypted");

    let two_bytes = |value: usize| [value as u8 | 0x80, (value >> 7) as u8];
    let record = |kind: usize, bytes: &[u8]| [&two_bytes(kind)[..], &two_bytes(bytes.len()), bytes].concat();
    let text = |text: &str| {
        [(text.len() as u32).to_le_bytes().to_vec(), text.bytes().flat_map(|byte| [byte, 0]).collect()].concat()
    };
    let settings = [vec![2, 0, 0, 0, 2], text(connection), text(&sql)].concat();
    let part = [record(201, &[vec![0; 23], text("Query")].concat()), record(203, &settings), record(202, &[])].concat();
    let expected = "job b.xlsb\nreads dbo.sales @db01/dwh\nwrites /s/b.xlsb\ncells 0 0";
    check("/s/b.xlsb", workbook(&[("xl/connections.bin", &part)]), expected);
}

#[test]
fn a_sheet_past_a_limit_is_refused() {
    let deep = workbook(&[("xl/worksheets/a.xml", "<a>".repeat(1000).as_bytes())]);
    assert_eq!(
        read("/b.xlsx", deep).unwrap_err().message,
        "/b.xlsx!xl/worksheets/a.xml cannot be read: it nests more than 200 deep"
    );
}

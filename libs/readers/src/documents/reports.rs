//! Reporting Services definitions: reports, and the datasets that they share.

use std::sync::LazyLock;

use dimout_model::Result;
use dimout_model::command::among;
use dimout_model::findings::Definition;
use dimout_sql::Dialect;
use regex::Regex;

use super::expression::{self, Syntax, pattern};
use super::{File, Format, first, name_of};
use crate::scripts::{Connection, Gathering, Use, dialect_of};
use crate::xml::{self, Element, Node};

pub(super) static FORMAT: Format = Format::new(
    "rdl",
    |file| {
        among("Report SharedDataSet", &file.root)
            && (file.holds("sqlserver/reporting") || among("rdl rdlc rsd", &file.ending))
    },
    read,
);

fn read(file: &File) -> Result<Vec<Definition>> {
    let text = file.text();
    let document = xml::parse(&file.name, &text)?;
    let (root, mut found) = (document.root_element(), Gathering::new(&file.name));
    found.owner(root.text_of("Author"), "author");
    let sources: foldhash::HashMap<_, _> = root.within("DataSource").map(|it| (it.attr("Name"), it)).collect();
    for set in root.within("DataSet") {
        found.about("dataset", set.attr("Name"));
        if let Some(shared) = set.child("SharedDataSet") {
            found.starts(&format!("{}.rsd", shared.text_of("SharedDataSetReference")));
            continue;
        }
        let name = first(["Query/DataSourceName", "Query/DataSourceReference"].map(|path| set.text_of(path)));
        let setting = |key| {
            sources.get(name).and_then(|it| it.child("ConnectionProperties")).map_or("", |it: Node| it.text_of(key))
        };
        let provider = setting("DataProvider");
        let mut connection = Connection::parse(&format!("{};Provider={provider}", value(setting("ConnectString"))));
        if connection.session.dialect == Dialect::Generic {
            connection.session.dialect = if among("SQL ", provider) { Dialect::Tsql } else { dialect_of(provider) };
        }
        found.connection(name_of(name), &connection);
        let command = value(set.text_of("Query/CommandText"));
        // A shared data source does not say that it is a cube.
        static CUBE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bon\s+columns\b|^\s*(?:evaluate|define)\b"));
        let is_other = among("OLEDB-MD XML SHAREPOINTLIST SAPBW ESSBASE System.Data.DataSet PBIDATASET", provider);
        match set.text_of("Query/CommandType") {
            _ if provider == "ENTERDATA" => {}
            _ if is_other || CUBE.is_match(&command) => found.unresolved("reads a source that is not queried in SQL"),
            _ if connection.file.is_some() => found.file(Use::Read, &connection.file.unwrap_or_default()),
            "StoredProcedure" => found.table(Use::Call, &connection.session, "", &command),
            "TableDirect" => found.table(Use::Read, &connection.session, "", &command),
            _ => found.sql(&connection.session, &command),
        }
    }
    found.about("it", "");
    for name in root.within("Subreport").map(|it| value(it.text_of("ReportName"))) {
        found.starts(&format!("{name}.rdl"));
    }
    Ok(vec![Definition { declared: Some(found.finish()), is: None, ..file.itself("report", "ssrs") }])
}

/// Text that begins with `=` is Visual Basic.
fn value(text: &str) -> String {
    let known = &mut |term: &str| among("vbcrlf vbnewline", &term.to_lowercase()).then(|| "\n".to_owned());
    text.strip_prefix('=').map_or_else(|| text.to_owned(), |code| expression::value(code, Syntax::Ampersand, known))
}

//! A connector keeps its settings as XML documents, in the stage and in its links.

use dimout_model::Result;
use dimout_model::command::among;

use super::Walk;
use super::records::{Record, decoded};
use crate::documents::first;
use crate::scripts::{Connection, Session, Use};
use crate::xml::{self, Element, Node};

impl Walk<'_> {
    pub(super) fn connector(&mut self, stage: &Record, kind: &str, inputs: &[&Record], outputs: &[&Record]) {
        let holders = [stage].into_iter().chain(inputs.iter().chain(outputs).copied());
        let texts: Vec<_> = holders.map(|it| decoded(it.get(&["XMLProperties"]))).filter(|it| !it.is_empty()).collect();
        // The declaration is of no use, and an export that was laid out again breaks it over lines.
        let texts = texts.iter().map(|text| {
            text.strip_prefix("<?").and_then(|it| it.split_once("?>")).map_or(text.as_str(), |(_, rest)| rest)
        });
        let Ok(documents) = texts.map(|text| xml::parse("", text)).collect::<Result<Vec<_>>>() else {
            return self.found.unresolved("has settings that cannot be read");
        };
        let get = |names| first(documents.iter().map(|it| self.setting(it.root(), names)));
        let database = if kind.contains("ODBC") { String::new() } else { get("Database Server DataSource") };
        let mut connection = Connection::to(kind, &get("Hostname Host"), &database, &get("Username"), &get("Password"));
        if get("URL").starts_with("jdbc:") {
            connection.session = Connection::parse(&get("URL")).session;
        }
        let is_target = get("Context") == "2" || outputs.is_empty() && !inputs.is_empty();
        self.found.connection(stage.own("Name"), &connection);
        let mut names_any = false;
        for document in &documents {
            names_any |=
                self.usage(if is_target { Use::Write } else { Use::Read }, &connection.session, document.root());
        }
        if !names_any {
            self.found.unresolved("does not say what it reads or writes");
        }
    }

    fn setting(&self, within: Node, names: &str) -> String {
        self.filled(first(within.descendants().filter(|it| among(names, it.tag_name().name())).map(Element::content)))
    }

    /// Each link may have a table or a statement of its own. Gives whether these settings have one.
    fn usage(&mut self, how: Use, session: &Session, settings: Node) -> bool {
        let (is_generated, mut has_statement) = (self.setting(settings, "GenerateSQL") == "1", false);
        for node in settings.descendants().filter(|it| it.is_element() && !it.content().is_empty()) {
            let name = node.tag_name().name();
            let is_own = name.ends_with("Statement") && !name.starts_with("Generate") || name == "Statements";
            if is_own && !is_generated || among("BeforeSQL AfterSQL BeforeSQLNode AfterSQLNode", name) {
                has_statement |= is_own;
                match node.children().any(|it| it.tag_name().name().starts_with("ReadFromFile") && it.content() == "1")
                {
                    true => self.found.unresolved("takes its SQL from a file"),
                    false => self.found.sql(session, &self.filled(node.content())),
                }
            }
        }
        let (table, file) = (self.setting(settings, "TableName"), self.setting(settings, "FileName File"));
        if table.is_empty() && !file.is_empty() {
            self.found.file(how, &file);
        } else if !table.is_empty() && (!has_statement || how == Use::Write) {
            self.found.table(how, session, "", &table);
        }
        has_statement || !table.is_empty() || !file.is_empty()
    }
}

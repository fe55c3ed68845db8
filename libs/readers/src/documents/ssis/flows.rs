//! The components of a data flow. Old packages name their classes by GUID, so they are told by their shape.

use dimout_model::command::among;

use super::is_set;
use super::package::Package;
use super::tasks::kind_of;
use crate::documents::{first, or_unknown};
use crate::scripts::{UNKNOWN, Use};
use crate::xml::{Element, Node};

const TABLES: [&str; 6] =
    ["OpenRowset", "TableOrViewName", "TableName", "BulkInsertTableName", "ReferenceTableName", "RefTermTable"];

impl<'a> Package<'a> {
    pub fn component(&mut self, task: Node<'a, 'a>, component: Node<'a, 'a>) {
        let name = component.attr("name");
        let properties: Vec<_> = component.all("properties").flat_map(|all| all.all("property")).collect();
        let find = |key: &str| properties.iter().find(|it| it.attr("name") == key).copied();
        let saved = |key: &str| find(key).map_or("", Element::content);
        let class = kind_of(first([saved("UserComponentTypeName"), component.attr("componentClassID")]));
        let has_input = component.child("inputs/input").is_some();
        let has_output = component.within("output").any(|output| !is_set(output.attr("isErrorOut")));
        let is_target = class.contains("Destination") || has_input && !has_output;
        let is_source = !is_target && !has_input && !class.contains("Lookup") && !class.contains("Command");
        let how = if is_target { Use::Write } else { Use::Read };
        self.found.step(
            name,
            first([
                class,
                if is_target {
                    "Destination"
                } else if is_source {
                    "Source"
                } else {
                    "Transformation"
                },
            ]),
            true,
        );

        let get = |this: &mut Self, keys: &[&str]| {
            first(
                keys.iter().map(|key| this.setting(task, &format!("[{name}].[{key}]"), saved(key))).collect::<Vec<_>>(),
            )
        };
        let mode = saved("AccessMode");
        if find("SourceCode").is_some() || find("BinaryCode").is_some() {
            return self.found.unresolved("runs a script, which may use anything");
        }
        if among("Extractor Inserter", class) {
            return self.found.unresolved("takes the paths of its files from a column");
        }
        if let Some(key) = ["FileName", "XMLData"].into_iter().find(|key| find(key).is_some()) {
            let path = match mode {
                "" | "0" => get(self, &[key]),
                "2" => return self.found.unresolved("takes its XML from a variable"),
                _ => self.variable(task, saved(&format!("{key}Variable"))),
            };
            return self.found.file(how, or_unknown(&path));
        }
        let references = component
            .within("connection")
            .flat_map(|it| ["connectionManagerID", "connectionManagerRefId"].map(|key| it.attr(key)));
        let references: Vec<_> = references.filter(|reference| !reference.is_empty()).collect();
        let connection = references.iter().find_map(|reference| self.connection(reference));
        if let Some(file) = connection.as_ref().and_then(|connection| connection.file.as_ref()) {
            return or_unknown(file).split('|').for_each(|file| self.found.file(how, file));
        }
        if class.contains("Excel") {
            // Its connection is the project's, and what it names is a sheet.
            return self.found.file(how, UNKNOWN);
        }
        let session = connection.unwrap_or_default().session;
        // A lookup that does not hold all its rows asks for each with a query of its own.
        if among("1 2", saved("CacheType")) {
            let by_row = get(self, &["SqlCommandParam"]);
            self.found.sql(&session, &by_row);
        }
        let mut table = get(self, &TABLES);
        let mut sql = get(self, &["SqlCommand"]);
        match mode {
            "1" | "4" if find("OpenRowsetVariable").is_some() => {
                (table, sql) = (self.variable(task, saved("OpenRowsetVariable")), String::new())
            }
            "3" if !is_target => sql = self.variable(task, saved("SqlCommandVariable")),
            "0" | "3" if !table.is_empty() => sql.clear(),
            _ => {}
        }
        if !sql.is_empty() {
            self.found.sql(&session, &sql);
            if is_target && mode == "2" {
                self.found.unresolved("writes through a query");
            }
        } else if !table.is_empty() {
            self.found.table(how, &session, "", &table);
        } else if class.contains("File") {
            self.found.file(how, UNKNOWN);
        } else if (is_source || class.contains("Destination") || !references.is_empty())
            && !among("Cache RecordsetDestination", class)
        {
            self.found.unresolved("does not say what it reads or writes");
        }
    }
}

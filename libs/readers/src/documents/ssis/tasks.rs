//! A package's control flow.

use std::sync::LazyLock;

use regex::Regex;

use super::is_set;
use super::package::{Package, members, property};
use crate::documents::expression::pattern;
use crate::documents::{first, name_of, or_unknown};
use crate::scripts::{Session, UNKNOWN, Use};
use crate::xml::{Element, Node};

impl<'a> Package<'a> {
    pub fn tasks_of(&mut self, container: Node<'a, 'a>, enabled: bool) {
        let is_on = |node: Node| {
            let may_change = node.all("PropertyExpression").any(|it| it.attr("Name") == "Disable");
            enabled && (may_change || !is_set(property(node, "Disabled")))
        };
        for task in members(container, "Executable") {
            let kind = kind_of(first([task.attr("ExecutableType"), property(task, "CreationName")]));
            if self.found.step(property(task, "ObjectName"), kind, is_on(task)) {
                self.enumerator(task);
                match task.child("ObjectData").and_then(|data| data.first_element_child()) {
                    Some(data) => self.task(task, data),
                    None if task.child("ObjectData").is_some() && !kind.contains("Pipeline") => {
                        self.found.unresolved("has no settings of its own")
                    }
                    None => {}
                }
            }
            self.tasks_of(task, is_on(task));
        }
        for handler in members(container, "EventHandler") {
            self.tasks_of(handler, is_on(handler));
        }
    }

    fn task(&mut self, task: Node<'a, 'a>, data: Node<'a, 'a>) {
        // Each task keeps a setting as an attribute or as an element, and an expression may replace it.
        let get = |this: &mut Self, expression: &str, saved: &str| {
            this.setting(task, expression, first([data.attr(saved), data.text_of(saved)]))
        };
        match data.tag_name().name() {
            "pipeline" => data.within("component").for_each(|component| self.component(task, component)),
            "SqlTaskData" => {
                static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*[\w\[\]]+(?:[._][\w\[\]]+)+\s*$"));
                let source = get(self, "SqlStatementSource", "SqlStatementSource");
                let text = match data.attr("SqlStmtSourceType") {
                    "Variable" => self.variable(task, &source),
                    "FileConnection" => {
                        let path = self.path_of(&source);
                        self.found.file(Use::Read, &path);
                        return self.found.unresolved("takes its SQL from a file");
                    }
                    _ => source,
                };
                let connection = self.connection(data.attr("Connection")).unwrap_or_default();
                match &connection.file {
                    Some(file) => self.found.file(Use::Named, file),
                    // T-SQL takes a name alone for a call.
                    None if is_set(data.attr("IsStoredProc")) || NAME.is_match(&text) => {
                        self.found.table(Use::Call, &connection.session, "", &text)
                    }
                    None => self.found.sql(&connection.session, &text),
                }
            }
            "ExecutePackageTask" => {
                let name = get(self, "PackageName", "PackageName");
                let child = match self.connection(data.text_of("Connection")).and_then(|it| it.file) {
                    _ if is_set(data.text_of("UseProjectReference")) => {
                        format!("{}{name}", self.path.strip_suffix(name_of(self.path)).unwrap_or_default())
                    }
                    Some(file) => file,
                    None => name,
                };
                self.found.starts(&child);
            }
            "ExecuteProcessData" => {
                let (program, arguments) = (get(self, "Executable", "Executable"), get(self, "Arguments", "Arguments"));
                self.found.command(&format!("\"{}\" {arguments}", or_unknown(&program)));
            }
            "FileSystemData" => {
                let mut path = |which: &str| match data.attr(&format!("Task{which}Path")) {
                    name if is_set(data.attr(&format!("TaskIs{which}Variable"))) => self.variable(task, name),
                    reference => self.path_of(reference),
                };
                let (source, target, operation) = (path("Source"), path("Destination"), data.attr("TaskOperationType"));
                if operation.is_empty() || ["Copy", "Move", "Rename"].iter().any(|verb| operation.starts_with(verb)) {
                    self.found.file(Use::Read, &source);
                    let is_whole = operation.starts_with("Rename") || name_of(&target).contains('.');
                    self.found
                        .file(Use::Write, &if is_whole { target } else { format!("{target}/{}", name_of(&source)) });
                }
            }
            "BulkInsertTaskData" => {
                let session = self.connection(data.attr("DestinationConnectionName")).unwrap_or_default().session;
                let (table, path) = (
                    get(self, "DestinationTableName", "DestinationTableName"),
                    self.path_of(data.attr("SourceConnectionName")),
                );
                self.found.file(Use::Read, &path);
                self.found.table(Use::Write, &session, "", &table);
            }
            "FtpData" => {
                let server = self.connection(data.attr("ConnectionName")).unwrap_or_default().source;
                let (mut local, mut remote) =
                    (get(self, "LocalPath", "TaskLocalPath"), get(self, "RemotePath", "TaskRemotePath"));
                local = if is_set(data.attr("TaskIsLocalPathVar")) {
                    self.variable(task, &local)
                } else {
                    self.path_of(&local)
                };
                if is_set(data.attr("TaskIsRemotePathVar")) {
                    remote = self.variable(task, &remote);
                }
                let url = format!("{server}/{}", remote.trim_start_matches('/'));
                match data.attr("TaskOperationType") {
                    "" | "Send" => {
                        self.found.file(Use::Read, &local);
                        self.found.url(Use::Write, &url);
                    }
                    "Receive" => {
                        self.found.url(Use::Read, &url);
                        self.found.file(Use::Write, &format!("{local}/{}", name_of(&remote)));
                    }
                    other if other.ends_with("Local") => {}
                    _ => self.found.url(Use::Named, &url),
                }
            }
            "SendMailTaskData" => {
                let to = [("ToLine", "To"), ("CCLine", "CC"), ("BCCLine", "BCC")]
                    .map(|(name, saved)| get(self, name, saved));
                self.found.mail(&to.join(";"));
                let saved: Vec<_> = data.descendants().map(|it| it.attr("FileName")).collect();
                for file in
                    self.setting(task, "FileAttachments", &saved.join("|")).split('|').filter(|it| !it.is_empty())
                {
                    self.found.file(Use::Read, file);
                }
            }
            "TransferSqlServerObjectsTaskData" => {
                static TABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[[^\]]+\]\.\[[^\]]+\]"));
                for (how, side) in [(Use::Read, "Source"), (Use::Write, "Destination")] {
                    let server = self.connection(data.attr(&format!("{side}Connection"))).unwrap_or_default().session;
                    let database = data.attr(&format!("{side}Database"));
                    let session = Session::at(server.dialect, Some(&server.host), Some(database));
                    for table in TABLE.find_iter(data.attr("TablesList")) {
                        self.found.table(how, &session, "", table.as_str());
                    }
                }
                if data.attr("TablesList").is_empty()
                    || ["CopyAllObjects", "CopyAllTables", "IncludeDependentObjects"]
                        .iter()
                        .any(|key| is_set(data.attr(key)))
                {
                    self.found.unresolved("copies objects that it does not name");
                }
            }
            "ExpressionTask" => {}
            _ if !data.attr("AgentJobID").is_empty() => self.found.starts(data.attr("AgentJobID")),
            "ScriptProject" => self.found.unresolved("runs a script, which may use anything"),
            _ => self.found.unresolved("is of a kind that dimout does not read"),
        }
    }

    /// A loop over files reads them, and names each in a variable.
    fn enumerator(&mut self, task: Node<'a, 'a>) {
        let Some(enumerator) = task.child("ForEachEnumerator") else { return };
        let saved = |name| first(enumerator.descendants().map(|node| node.attr(name)));
        if !property(enumerator, "CreationName").contains("File") && saved("Folder").is_empty() {
            return;
        }
        let folder = self.setting(enumerator, "Directory", saved("Folder"));
        let names = self.setting(enumerator, "FileSpec", first([saved("FileSpec"), "*"])).replace("*.*", "*");
        let files = format!("{}\\{names}", or_unknown(folder.trim_end_matches('\\')));
        self.found.file(Use::Read, &files);
        let value = match saved("FileNameRetrievalType") {
            "" | "0" => &files,
            "1" => &names,
            _ => UNKNOWN,
        };
        for mapping in members(task, "ForEachVariableMapping") {
            self.assign(property(mapping, "VariableName"), value);
        }
    }

    fn path_of(&mut self, reference: &str) -> String {
        self.connection(reference).and_then(|connection| connection.file).unwrap_or_else(|| UNKNOWN.to_owned())
    }
}

/// `ExecuteSQLTask` for `Microsoft.SqlServer.Dts.Tasks.ExecuteSQLTask.ExecuteSQLTask, Microsoft.SqlServer.SQLTask, …`.
pub fn kind_of(class: &str) -> &str {
    let mut parts = class.split(',').next().unwrap_or(class).rsplit(['.', ':']);
    parts.find(|part| part.starts_with(char::is_alphabetic)).unwrap_or_default()
}

//! IBM DataStage exports, as DSX or XML: server jobs, parallel jobs and sequences.

mod records;

use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_model::findings::Definition;
use dimout_model::{Failure, Result};
use foldhash::HashMap;
use records::{Record, values};
use regex::Regex;

use super::expression::{expand, pattern};
use super::{File, Format, first, or_unknown};
use crate::scripts::{Connection, Gathering, Use, dialect_of};
use crate::xml::{self, Element, Lines, Node};

pub(super) static FORMAT: Format = Format::new("datastage", recognise, read);

const FILES: &[&str] = &["FileName", "file", "filepattern", "dataset", "fileset", "lookupfileset"];
const TABLES: &[&str] = &["TableName", "TableNames", "table"];
const STATEMENTS: [&str; 12] = [
    "query",
    "SqlPrimary",
    "SqlInsert",
    "SqlUpdate",
    "SqlDelete",
    "USERSQL",
    "FULLSQL",
    "SQL",
    "BeforeSQL",
    "AfterSQL",
    "open",
    "close",
];

fn recognise(file: &File) -> bool {
    file.root == "DSExport" || file.text().trim_start().starts_with("BEGIN HEADER")
}

fn read(file: &File) -> Result<Vec<Definition>> {
    let text = file.text();
    let top = match file.root.is_empty() {
        true => records::of_dsx(&text)
            .map_err(|(line, why)| Failure::invalid(format!("{}:{line}: {why}", file.name)).hint("export it again"))?,
        false => records::of_xml(xml::parse(&file.name, &text)?.root_element(), &Lines::of(&text)).children,
    };
    let project = first(top.iter().map(|header| header.own("ToolInstanceID")));
    let lists = || top.iter().filter(|it| !among("DSJOB Job DSEXECJOB", &it.kind)).flat_map(|list| &list.children);
    let sets = lists()
        .flat_map(|set| defaults(set).map(move |(name, value)| (format!("{}.{name}", set.own("Identifier")), value)));
    let sets: HashMap<_, _> = sets.collect();
    let jobs = top.iter().filter(|it| among("DSJOB Job", &it.kind)).map(|job| {
        let root = job.children.iter().find(|record| record.own("Identifier") == "ROOT");
        let parameters = root.into_iter().flat_map(defaults).collect();
        let mut walk = Walk { found: Gathering::new(&file.name), parameters, sets: &sets };
        root.into_iter().for_each(|root| walk.routines(root));
        let by_id: HashMap<_, _> = job.children.iter().map(|record| (record.own("Identifier"), record)).collect();
        for stage in &job.children {
            let class = stage.own("OLEType");
            if class.ends_with("Stage") || class.ends_with("Activity") {
                let pins = |list| {
                    stage.own(list).split_terminator('|').filter_map(|id| by_id.get(id).copied()).collect::<Vec<_>>()
                };
                walk.stage(stage, &pins("InputPins"), &pins("OutputPins"));
            }
        }
        let name = job.own("Identifier");
        let aliases = (!project.is_empty()).then(|| format!("{project}/{name}")).into_iter().collect();
        Definition {
            aliases,
            line: job.line,
            declared: Some(walk.found.finish()),
            ..file.job("gui", "datastage", name)
        }
    });
    Ok(jobs.collect())
}

/// Parameters of type 1 are encrypted, and `$PROJDEF` and the like are set elsewhere.
fn defaults(record: &Record) -> impl Iterator<Item = (&str, &str)> {
    let parameters = record.children.iter().filter(|it| it.kind == "Parameters" && it.own("ParamType") != "1");
    parameters.map(|it| (it.own("Name"), it.own("Default"))).filter(|(_, value)| !value.starts_with('$'))
}

struct Walk<'a> {
    found: Gathering,
    parameters: HashMap<&'a str, &'a str>,
    sets: &'a HashMap<String, &'a str>,
}

impl Walk<'_> {
    fn filled(&self, text: &str) -> String {
        static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"#([\w.$]+)#"));
        expand(text, &PARAMETER, &|name| self.parameters.get(name).or(self.sets.get(name)).map(|it| (*it).to_owned()))
    }

    /// What runs before and after a job or stage, as `DSU.ExecSH\command`.
    fn routines(&mut self, record: &Record) {
        for (routine, argument) in
            ["BeforeSubr", "AfterSubr"].map(|key| record.own(key).split_once('\\').unwrap_or((record.own(key), "")))
        {
            match routine {
                "" => {}
                _ if routine.contains("ExecSH") || routine.contains("ExecDOS") => {
                    self.found.command(&self.filled(argument))
                }
                _ => self.found.unresolved("calls a routine, which may use anything"),
            }
        }
        if !record.own("JobControlCode").is_empty() && record.own("JobType") != "2" {
            self.found.unresolved("has job control code, which may use anything");
        }
    }

    fn stage(&mut self, stage: &Record, inputs: &[&Record], outputs: &[&Record]) {
        let kind = first([stage.own("StageType"), stage.own("OLEType")]);
        self.found.step(stage.own("Name"), kind, true);
        self.routines(stage);
        let is = |part: &str| kind.contains(part) || stage.own("OLEType").contains(part);
        match () {
            () if is("JobActivity") => self.found.starts(&self.filled(stage.own("Jobname"))),
            () if is("ExecCmd") => {
                let command = stage.get(&["FileName", "CommandName", "Command"]);
                self.found.command(&self.filled(&format!(
                    "{} {}",
                    or_unknown(command),
                    stage.get(&["Arguments", "Parameters"])
                )))
            }
            () if is("JSWait") => self.found.file(Use::Flag, &self.filled(or_unknown(stage.own("FileName")))),
            () if is("JSMail") || is("JSNotif") => {
                self.found.mail(&self.filled(stage.get(&["ToAddress", "Recipients"])))
            }
            () if is("RoutineActivity")
                || is("External")
                || is("Wrapped")
                || is("Java")
                || !stage.own("ContainerName").is_empty() =>
            {
                self.found.unresolved("runs code from elsewhere, which may use anything")
            }
            () if !stage.get(&["XMLProperties"]).is_empty() => self.connector(stage, kind, inputs, outputs),
            () if is("Transformer") => {
                let mut texts = stage
                    .children
                    .iter()
                    .chain(outputs.iter().flat_map(|pin| &pin.children))
                    .map(|it| first([it.own("Expression"), it.own("Derivation")]));
                if texts.any(|text| text.contains("Utility") || text.contains("DSExecute")) {
                    self.found.unresolved("calls a routine, which may use anything");
                }
            }
            () if is("PxPeek") || is("PxLookup") && !is("FileSet") => {}
            () => {
                inputs.iter().for_each(|pin| self.link(Use::Write, stage, pin, kind));
                outputs.iter().for_each(|pin| self.link(Use::Read, stage, pin, kind));
            }
        }
    }

    /// A link into a stage writes what that stands for, and one out of it reads.
    fn link(&mut self, how: Use, stage: &Record, pin: &Record, kind: &str) {
        let get = |names: &[&str]| values(&self.filled(first([pin.get(names), stage.get(names)])));
        let one = |names: &[&str]| first(get(names));
        let (files, folder, tables) = (get(FILES), one(&["Directory"]), get(TABLES));
        let statements: Vec<_> =
            STATEMENTS.iter().flat_map(|name| get(&[name])).filter(|text| text.contains(' ')).collect();
        let source = one(&["DSN", "DATABASE", "data_source", "server"]);
        let connection = Connection::to(kind, "", "", &one(&["UserName", "user"]), &one(&["Password"]));
        for file in &files {
            let is_whole = folder.is_empty() || crate::scripts::is_rooted(file);
            self.found.file(how, &if is_whole { file.clone() } else { format!("{folder}/{file}") });
        }
        statements.iter().for_each(|text| self.found.sql(&connection.session, text));
        if how == Use::Write || !statements.iter().any(|text| crate::scripts::is_sql(text)) {
            tables
                .iter()
                .flat_map(|list| list.split(','))
                .for_each(|table| self.found.table(how, &connection.session, "", table));
        }
        let is_store = ["File", "DataSet", "ODBC", "DB2", "DRS", "XML"].iter().any(|sign| kind.contains(sign))
            || dialect_of(kind) != Default::default()
            || [stage.own("InputPins"), stage.own("OutputPins")].contains(&"")
                && !kind.contains("Generator")
                && !kind.contains("JS");
        if !tables.is_empty() || !statements.is_empty() {
            self.found.connection(first([&*source, stage.own("Name")]), &connection);
        } else if is_store && files.is_empty() {
            self.found.unresolved("does not say what it reads or writes");
        }
    }

    /// A connector keeps its settings as an XML document, in the stage and in its links.
    fn connector(&mut self, stage: &Record, kind: &str, inputs: &[&Record], outputs: &[&Record]) {
        let holders = [stage].into_iter().chain(inputs.iter().chain(outputs).copied());
        let texts = holders.map(|it| it.get(&["XMLProperties"])).filter(|text| !text.is_empty());
        // The declaration is of no use, and an export that was laid out again breaks it over lines.
        let texts =
            texts.map(|text| text.strip_prefix("<?").and_then(|it| it.split_once("?>")).map_or(text, |(_, rest)| rest));
        let Ok(documents) = texts.map(|text| xml::parse("", text)).collect::<Result<Vec<_>>>() else {
            return self.found.unresolved("has settings that cannot be read");
        };
        let nodes = || documents.iter().flat_map(|it| it.descendants()).filter(Node::is_element);
        let get = |names: &str| {
            self.filled(first(nodes().filter(|it| among(names, it.tag_name().name())).map(Element::content)))
        };
        let (host, database) = (get("Hostname Host"), get("Database Server DataSource"));
        let is_alias = kind.contains("ODBC");
        let mut connection =
            Connection::to(kind, &host, if is_alias { "" } else { &database }, &get("Username"), &get("Password"));
        if get("URL").starts_with("jdbc:") {
            connection.session = Connection::parse(&get("URL")).session;
        }
        let how =
            if get("Context") == "2" || outputs.is_empty() && !inputs.is_empty() { Use::Write } else { Use::Read };
        let (table, file, is_generated) = (get("TableName"), get("FileName File"), get("GenerateSQL") == "1");
        let mut statements = Vec::new();
        for node in nodes().filter(|it| !it.content().is_empty()) {
            let name = node.tag_name().name();
            let is_own = name.ends_with("Statement") && !name.starts_with("Generate") || name == "Statements";
            if is_own && !is_generated || among("BeforeSQL AfterSQL BeforeSQLNode AfterSQLNode", name) {
                let is_in_file =
                    node.children().any(|it| it.tag_name().name().starts_with("ReadFromFile") && it.content() == "1");
                statements.push((self.filled(node.content()), is_in_file, is_own));
            }
        }
        self.found.connection(stage.own("Name"), &connection);
        for (text, is_in_file, _) in &statements {
            match is_in_file {
                true => self.found.unresolved("takes its SQL from a file"),
                false => self.found.sql(&connection.session, text),
            }
        }
        if table.is_empty() && !file.is_empty() {
            self.found.file(how, &file);
        } else if !statements.iter().any(|(.., is_own)| *is_own) || how == Use::Write && !table.is_empty() {
            self.found.table(how, &connection.session, "", &table);
        }
    }
}

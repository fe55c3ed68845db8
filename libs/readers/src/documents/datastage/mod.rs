//! IBM DataStage exports, as DSX or XML: server jobs, parallel jobs and sequences. Of an `.isx`, only their names.

mod connectors;
mod records;

use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_model::findings::Definition;
use dimout_model::{Failure, Result};
use foldhash::{HashMap, HashSet};
use records::{Record, values};
use regex::Regex;

use super::expression::{expand, pattern};
use super::{File, Format, ending_of, first, or_unknown, stem_of};
use crate::archive::{self, Archive};
use crate::scripts::{Connection, Gathering, Use, dialect_of};
use crate::xml::{self, Lines};

pub(super) static FORMAT: Format = Format::new("datastage", recognise, read);
pub(super) static ARCHIVE: Format = Format::new("isx", is_archive, read_archive);

const FILES: &[&str] = &["FileName", "file", "filepattern", "dataset", "fileset", "lookupfileset"];
const TABLES: &[&str] = &["TableName", "TableNames", "table"];
const STATEMENTS: &str = "query insert update delete SqlPrimary SqlRef SqlInsert SqlUpdate SqlDelete USERSQL FULLSQL SQL \
    BeforeSQL AfterSQL SQLBEFORE SQLAFTER open close";
/// Shared containers inside one another.
const DEEPEST: usize = 32;

fn recognise(file: &File) -> bool {
    file.root == "DSExport" || file.text().trim_start().starts_with("BEGIN HEADER")
}

fn is_archive(file: &File) -> bool {
    let has_manifest = || memchr::memmem::find(file.bytes, b"IS-MANIFEST.MF").is_some();
    archive::is_zip(file.bytes) && (file.ending == "isx" || has_manifest())
}

/// Its entries are named `server/project/folders/job.pjb`, with another ending for each kind of job.
fn read_archive(file: &File) -> Result<Vec<Definition>> {
    let archive = Archive::open(&file.name, file.bytes)?;
    let jobs = archive.names().iter().filter(|entry| among("pjb sjb qjb mjb", &ending_of(entry))).map(|entry| {
        let (project, job) =
            (entry.split('/').nth(1).unwrap_or_default(), file.job("gui", "datastage", stem_of(entry)));
        Definition {
            key: format!("datastage:{}:{entry}", file.path),
            aliases: vec![format!("{project}/{}", job.name)],
            unknown: "dimout reads a job from a .dsx or XML export, and not from an .isx".to_owned(),
            ..job
        }
    });
    Ok(jobs.collect())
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
    let containers = top.iter().filter(|it| among("DSSHAREDCONTAINER SharedContainer", &it.kind));
    let containers: HashMap<_, _> = containers.map(|it| (it.own("Identifier"), it)).collect();
    let jobs = top.iter().filter(|it| among("DSJOB Job", &it.kind)).map(|job| {
        let root = job.children.iter().find(|record| record.own("Identifier") == "ROOT");
        let parameters = root.into_iter().flat_map(defaults).collect();
        let (found, entered) = (Gathering::new(&file.name), HashSet::default());
        let mut walk = Walk { found, parameters, sets: &sets, containers: &containers, entered, depth: 0 };
        root.into_iter().for_each(|root| walk.routines(root));
        walk.stages(job);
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
    /// The shared containers of the export.
    containers: &'a HashMap<&'a str, &'a Record>,
    entered: HashSet<&'a str>,
    depth: usize,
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
            self.attached(record.own("JobControlCode"));
        }
    }

    /// The jobs that BASIC code takes hold of, each by its name or by a variable that has it.
    fn attached(&mut self, code: &str) {
        static PIECE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?im)^\s*[*!].*|^\s*([\w.$]+)\s*=\s*["']([\w.:]+)["']\s*$|DSAttachJob\(\s*(?:["']([\w:]+)|([\w.$]+))"#,
            )
        });
        let mut variables = HashMap::default();
        for found in PIECE.captures_iter(code) {
            let part = |at| found.get(at).map(|it| it.as_str());
            variables.extend(part(1).zip(part(2)));
            part(3).or_else(|| variables.get(part(4)?).copied()).into_iter().for_each(|job| self.found.starts(job));
        }
    }

    /// Those of a job or a shared container.
    fn stages(&mut self, owner: &Record) {
        let by_id: HashMap<_, _> = owner.children.iter().map(|record| (record.own("Identifier"), record)).collect();
        for stage in &owner.children {
            let class = stage.own("OLEType");
            if class.ends_with("Stage") || class.ends_with("Activity") {
                let pins = |list| {
                    stage.own(list).split_terminator('|').filter_map(|id| by_id.get(id).copied()).collect::<Vec<_>>()
                };
                self.stage(stage, &pins("InputPins"), &pins("OutputPins"));
            }
        }
    }

    fn container(&mut self, name: &str) {
        match self.containers.get_key_value(name) {
            Some((name, container)) if self.depth < DEEPEST => {
                if self.entered.insert(name) {
                    self.depth += 1;
                    self.stages(container);
                    self.depth -= 1;
                }
            }
            _ => self.found.unresolved("uses a shared container that is not in this export"),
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
                let command = stage.get(&["Path", "FileName", "CommandName", "Command"]);
                self.found.command(&self.filled(&format!(
                    "{} {}",
                    or_unknown(command),
                    stage.get(&["Arguments", "Parameters"])
                )))
            }
            () if is("JSWait") => {
                self.found.file(Use::Flag, &self.filled(or_unknown(stage.get(&["FileName", "Path"]))))
            }
            () if is("JSMail") || is("JSNotif") => {
                self.found.mail(&self.filled(stage.get(&["ToAddress", "Recipients"])))
            }
            () if !stage.own("ContainerName").is_empty() => self.container(stage.own("ContainerName")),
            () if is("RoutineActivity") || is("External") || is("Wrapped") || is("Java") => {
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
            () if is("Terminator") || is("UserVars") || is("LoopActivity") => {}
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
            STATEMENTS.split(' ').flat_map(|name| get(&[name])).filter(|text| text.contains(' ')).collect();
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
            || [stage.own("InputPins"), stage.own("OutputPins")].contains(&"") && !kind.contains("Generator");
        if !tables.is_empty() || !statements.is_empty() {
            self.found.connection(first([&*source, stage.own("Name")]), &connection);
        } else if is_store && files.is_empty() {
            self.found.unresolved("does not say what it reads or writes");
        }
    }
}

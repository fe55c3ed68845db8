//! A Talend job's `.item` file. Its settings are Java expressions over a context.

mod stored;

use dimout_model::command::among;
use dimout_model::findings::Definition;
use dimout_model::{Result, mask};
use foldhash::HashMap;
use roxmltree::NodeId;

use super::expression::{self, Syntax};
use super::{File, Format, first, name_of, or_unknown, stem_of};
use crate::scripts::{Connection, Gathering, Use};
use crate::xml::{self, Element, Node};

pub(super) static FORMAT: Format = Format::new(
    "talend",
    |file| among("ProcessType JobletProcess", &file.root) || file.root == "XMI" && file.holds(":ProcessType"),
    read,
);

const MOST_CONTEXTS: usize = 12;
const CODE: &str = "tJava tJavaRow tJavaFlex tGroovy tGroovyFile tSSH";
/// They work only on the rows that they are given. Any other kind may reach outside.
const INERT: &str = "tMap tXMLMap tJoin tLogRow tFilterRow tFilterColumns tSortRow tUniqRow tUnite tReplicate tReplace \
    tAggregateRow tAggregateSortedRow tConvertType tNormalize tDenormalize tSplitRow tSampleRow tFuzzyMatch tRowGenerator \
    tFixedFlowInput tHashInput tHashOutput tBufferInput tBufferOutput tFlowToIterate tIterateToFlow tLoop tForeach tSleep \
    tPrejob tPostjob tDie tWarn tMsgBox tAssert tFlowMeter tSetGlobalVar tContextLoad tContextDump tLibraryLoad \
    tSchemaComplianceCheck tChronometerStart tChronometerStop tParallelize tFileDelete tWriteJSONField INPUT OUTPUT";
const INERT_ENDINGS: [&str; 6] = ["Connection", "Commit", "Rollback", "Close", "Catcher", "Fields"];

fn read(file: &File) -> Result<Vec<Definition>> {
    let text = file.text();
    let document = xml::parse(&file.name, &text)?;
    let root = document.root().within("ProcessType").next().unwrap_or(document.root_element());
    let mut contexts: Vec<_> = root.all("context").collect();
    contexts.sort_by_key(|it| it.attr("name") != root.attr("defaultContext"));
    let values = |at: usize| {
        let open = contexts
            .get(at)
            .into_iter()
            .flat_map(|it| it.all("contextParameter"))
            .filter(|it| it.attr("type") != "id_Password");
        open.map(|it| (it.attr("name"), it.attr("value"))).collect()
    };
    let is_database = |node: &Node| ["tJDBC", "tSnowflake"].iter().any(|it| node.attr("componentName").starts_with(it));
    let stored =
        root.all("node").filter(is_database).map(|node| (node.id(), stored::settings(raw(node, "PROPERTIES"))));
    let mut job = Job {
        found: Gathering::new(&file.name),
        context: values(0),
        nodes: root.all("node").map(|node| (raw(node, "UNIQUE_NAME"), node)).collect(),
        stored: stored.collect(),
    };
    if root.all("node").any(|node| node.attr("componentName") == "tContextLoad")
        || root.all("parameters").any(|it| raw(it, "IMPLICIT_TCONTEXTLOAD") == "true")
    {
        job.found.unresolved("loads its context at run time, which may change what it uses");
    }
    for node in root.all("node") {
        let kind = node.attr("componentName");
        if job.found.step(raw(node, "UNIQUE_NAME"), kind, raw(node, "ACTIVATE") != "false") {
            job.component(node, kind);
        }
    }
    // Which context runs is chosen when the job is started, so what any of them names may be in use.
    for at in 1..contexts.len().min(MOST_CONTEXTS) {
        job.context = values(at);
        for node in root.all("node").filter(|node| raw(*node, "ACTIVATE") != "false") {
            job.found.about("step", raw(node, "UNIQUE_NAME"));
            job.component(node, node.attr("componentName"));
        }
    }
    if contexts.len() > MOST_CONTEXTS {
        job.found.about("it", "");
        job.found.unresolved(&format!("has more than {MOST_CONTEXTS} contexts"));
    }
    // The file is named for the job and its version, as in `load_0.1.item`.
    let stem = stem_of(&file.path);
    let versioned =
        stem.rsplit_once('_').filter(|(_, version)| version.contains('.') && version.parse::<f32>().is_ok());
    let name = versioned.map_or(stem, |(name, _)| name);
    Ok(vec![Definition { declared: Some(job.found.finish()), ..file.job("gui", "talend", name) }])
}

struct Job<'a> {
    found: Gathering,
    context: HashMap<&'a str, &'a str>,
    nodes: HashMap<&'a str, Node<'a, 'a>>,
    stored: HashMap<NodeId, HashMap<&'static str, String>>,
}

fn raw<'a>(node: Node<'a, 'a>, names: &str) -> &'a str {
    first(node.all("elementParameter").filter(|it| among(names, it.attr("name"))).map(|it| it.attr("value")))
}

impl<'a> Job<'a> {
    /// The first of these settings that has a value, as it is written.
    fn setting(&self, node: Node<'a, 'a>, names: &str) -> &str {
        let stored = self.stored.get(&node.id()).and_then(|all| names.split(' ').find_map(|name| all.get(name)));
        stored.map_or_else(|| raw(node, names), String::as_str)
    }

    fn get(&self, node: Node<'a, 'a>, names: &str) -> String {
        self.value(self.setting(node, names), true)
    }

    /// The values in a setting that is a table, in its column `column`.
    fn column(&self, node: Node<'a, 'a>, name: &str, column: &str) -> Vec<String> {
        let cells = node.all("elementParameter").filter(|it| it.attr("name") == name).flat_map(|it| it.children());
        cells.filter(|it| it.attr("elementRef") == column).map(|it| self.value(it.attr("value"), true)).collect()
    }

    fn value(&self, text: &str, follows_lists: bool) -> String {
        expression::value(text, Syntax::Plus, &mut |term| {
            if let Some((list, _)) = term.split_once("_CURRENT_FILEPATH").filter(|_| follows_lists) {
                return Some(self.listed(*self.nodes.get(list.rsplit('"').next()?)?).swap_remove(0));
            }
            let name = term.strip_prefix("context.").filter(|name| !mask::is_secret_name(name))?;
            Some(or_unknown(self.context.get(name)?.trim_matches('"')).to_owned())
        })
    }

    /// The files that a `tFileList` goes through. Never empty.
    fn listed(&self, list: Node<'a, 'a>) -> Vec<String> {
        let folder = self.value(raw(list, "DIRECTORY"), false);
        let masks = list.within("elementValue").filter(|it| it.attr("elementRef") == "FILEMASK");
        let mut masks: Vec<_> = masks.map(|it| self.value(it.attr("value"), false)).collect();
        if masks.is_empty() || raw(list, "GLOBEXPRESSIONS") == "false" {
            masks = vec!["*".to_owned()];
        }
        masks.iter().map(|mask| format!("{}/{mask}", or_unknown(&folder))).collect()
    }

    fn connection(&mut self, node: Node<'a, 'a>) -> Connection {
        let is_shared = self.setting(node, "USE_EXISTING_CONNECTION") == "true";
        let shared = self.nodes.get(self.setting(node, "CONNECTION")).filter(|_| is_shared);
        let node = shared.copied().unwrap_or(node);
        let password = self.setting(node, "PASS PASSWORD");
        let password = if password.starts_with("context.") || password == "\"\"" { "" } else { password };
        let product = format!("{} {}", node.attr("componentName"), raw(node, "TYPE"));
        let mut connection = Connection::to(
            &product,
            &self.get(node, "HOST SERVER"),
            &self.get(node, "DBNAME"),
            &self.get(node, "USER USERNAME"),
            password,
        );
        let url = self.get(node, "URL JDBC_URL");
        if url.starts_with("jdbc:") && connection.session.host.is_empty() {
            connection.session = Connection::parse(&url).session;
        }
        connection.source = self.get(node, "SCHEMA_DB DB_SCHEMA");
        if product.contains("Access") || product.contains("SQLite") {
            connection.file = Some(or_unknown(&self.get(node, "DBNAME")).to_owned());
        }
        let listed = Connection { source: String::new(), ..connection.clone() };
        self.found.connection(raw(node, "UNIQUE_NAME"), &listed);
        connection
    }

    fn file(&mut self, how: Use, node: Node<'a, 'a>, names: &str) {
        self.found.file(how, or_unknown(&self.get(node, names)));
    }

    fn component(&mut self, node: Node<'a, 'a>, kind: &str) {
        let is_database = !self.setting(node, "QUERY TABLE SP_NAME DBNAME ELT_TABLE_NAME").is_empty();
        match kind {
            _ if among(CODE, kind) => self.found.unresolved("runs code, which may use anything"),
            "tRunJob" if raw(node, "USE_DYNAMIC_JOB") == "true" => self.found.starts(""),
            "tRunJob" => self.found.starts(raw(node, "PROCESS").rsplit(':').next().unwrap_or_default()),
            "tSystem" => self.found.command(or_unknown(&self.get(node, "COMMAND"))),
            "tSendMail" => {
                ["TO", "CC", "BCC"].iter().for_each(|name| self.found.mail(&self.get(node, name)));
                self.column(node, "ATTACHMENTS", "FILE").iter().for_each(|file| self.found.file(Use::Read, file));
            }
            "tFileList" => self.listed(node).iter().for_each(|files| self.found.file(Use::Read, files)),
            "tFileExist" => self.file(Use::Flag, node, "FILE_NAME"),
            "tWaitForFile" => {
                let (folder, mask) = (self.get(node, "DIRECTORY"), self.get(node, "FILEMASK"));
                self.found.file(Use::Flag, &format!("{}/{}", or_unknown(&folder), first([&*mask, "*"])));
            }
            "tFileCopy" => {
                let (from, folder) = (self.get(node, "FILENAME"), self.get(node, "DESTINATION"));
                let renamed = (raw(node, "RENAME") == "true").then(|| self.get(node, "DESTINATION_RENAME"));
                self.found.file(Use::Read, &from);
                self.found.file(
                    Use::Write,
                    &format!("{}/{}", or_unknown(&folder), renamed.as_deref().unwrap_or(name_of(&from))),
                );
            }
            "tFileArchive" | "tFileUnarchive" => {
                self.file(Use::Read, node, "SOURCE ZIPFILE");
                self.file(Use::Write, node, "TARGET DIRECTORY");
            }
            "tFTPGet" | "tFTPPut" => {
                let host = self.connection(node).session.host;
                let url = format!("ftp://{host}/{}", self.get(node, "REMOTEDIR").trim_start_matches('/'));
                let (there, here) = if kind == "tFTPPut" { (Use::Write, Use::Read) } else { (Use::Read, Use::Write) };
                self.found.url(there, &url);
                self.found.file(here, &format!("{}/*", or_unknown(&self.get(node, "LOCALDIR"))));
            }
            "tREST" | "tRESTClient" | "tHttpRequest" | "tFileFetch" => {
                self.found.url(Use::Named, &self.get(node, "URL URI"))
            }
            "tFileTouch" => self.file(Use::Write, node, "FILENAME"),
            _ if kind.contains("FileInput") => self.file(Use::Read, node, "FILENAME FILE_NAME"),
            _ if kind.contains("FileOutput") || kind.ends_with("OutputBulk") => {
                self.file(Use::Write, node, "FILENAME FILE_NAME")
            }
            _ if is_database => self.database(node, kind),
            _ if among(INERT, kind) || INERT_ENDINGS.iter().any(|ending| kind.ends_with(ending)) => {}
            _ => self.found.unresolved("is of a kind that dimout does not read"),
        }
    }

    fn database(&mut self, node: Node<'a, 'a>, kind: &str) {
        let Connection { session, source, file, .. } = self.connection(node);
        let schema = first([self.get(node, "ELT_SCHEMA_NAME"), source]);
        let (query, table) = (self.get(node, "QUERY"), self.get(node, "TABLE ELT_TABLE_NAME"));
        match kind {
            _ if ["Connection", "Commit", "Rollback", "Close"].iter().any(|ending| kind.ends_with(ending)) => {}
            _ if file.is_some() => self
                .found
                .file(if kind.ends_with("Output") { Use::Write } else { Use::Read }, &file.unwrap_or_default()),
            _ if kind.ends_with("SP") => self.found.table(Use::Call, &session, &schema, &self.get(node, "SP_NAME")),
            _ if ["Output", "BulkExec", "SCD", "SCDELT", "CreateTable"].iter().any(|ending| kind.ends_with(ending)) => {
                self.found.table(Use::Write, &session, &schema, &table);
                if kind.ends_with("SCDELT") {
                    self.found.table(Use::Read, &session, &schema, &self.get(node, "SOURCE_TABLE"));
                }
                if kind.ends_with("BulkExec") && !kind.contains("Output") {
                    self.file(Use::Read, node, "FILENAME DATA");
                }
            }
            _ if query.is_empty() => self.found.table(Use::Read, &session, &schema, &table),
            _ => self.found.sql(&session, &query),
        }
    }
}

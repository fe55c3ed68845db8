//! What each kind of step or job entry uses. Kinds are in lower case, without underscores.

use dimout_model::command::among;
use dimout_model::family::DATE;

use super::{Unit, is_on};
use crate::documents::{first, name_of, or_unknown};
use crate::scripts::{Connection, UNKNOWN, Use, tidy};
use crate::xml::{Element, Node};

const STARTERS: &str = "trans job pipeline workflow mapping simplemapping transexecutor jobexecutor pipelineexecutor \
    workflowexecutor singlethreader metainject";
const CODE: &str = "scriptvaluemod scriptvalue script userdefinedjavaclass execprocess execsqlrow dynamicsqlrow \
    processfiles ssh sqlfileoutput";
const TABLE_WRITERS: &str = "tableoutput insertupdate update delete synchronizeaftermerge";
/// They work only on the rows and variables that they are given. Any other kind may reach outside.
const INERT: &str = "dummy special start success abort eval simpleeval delay writetolog msgboxinfo setvariable \
    setvariables getvariable systeminfo rowgenerator datagrid constant selectvalues filterrows javafilter switchcase \
    sortrows sortedmerge unique uniquerowsbyhashset groupby memorygroupby analyticquery calculator formula janino \
    streamlookup mergejoin multiwaymergejoin mergerows joinrows append prioritizestreams blockingstep blockingtransform \
    blockuntilstepsfinish blockuntiltransformsfinish rowstoresult rowsfromresult filestoresult filesfromresult \
    concatfields fieldsplitter splitfieldtorows3 replacestring stringcut stringoperations regexeval valuemapper ifnull \
    nullif numberrange setvaluefield setvalueconstant sequence fieldschangesequence checksum randomvalue normaliser \
    denormaliser flattener clonerow samplerows validator detectemptystream detectlastrow addxml xmljoin injector \
    mappinginput mappingoutput fuzzymatch stepmetastructure coalesce createfolder deletefile deletefiles deletefolders \
    deleteresultfilenames checkdbconnections";
const FILE_TESTS: &str = "fileexists filesexist waitforfile folderisempty";

impl<'a> Unit<'a> {
    pub(super) fn step(&mut self, step: Node<'a, 'a>, kind: &str) {
        match kind {
            _ if among(STARTERS, kind) => {
                let folder = self.get(step, &["directory", "directory_path"]);
                let name = self.get(step, &["transname", "jobname", "trans_name", "job_name"]);
                match self.get(step, &["filename"]) {
                    path if path.is_empty() || step.text_of("specification_method") == "rep_name" => {
                        self.found.starts(&format!("{folder}/{name}"))
                    }
                    path => self.found.starts(&tidy(self.file.beside(&path).trim_start_matches("file://"))),
                }
            }
            _ if among(CODE, kind) => self.found.unresolved("runs code, which may use anything"),
            "shell" if step.text_of("insertScript") == "Y" => self.found.command(&self.get(step, &["script"])),
            "shell" => {
                let arguments = step.children().filter(|it| it.tag_name().name().starts_with("argument"));
                let arguments = arguments.flat_map(|it| it.descendants()).map(|it| self.filled(it.content()));
                let words = [or_unknown(&self.get(step, &["filename"])).to_owned()].into_iter().chain(arguments);
                let line: Vec<_> = words.filter(|word| !word.is_empty()).map(|word| format!("\"{word}\"")).collect();
                self.found.command(&line.join(" "))
            }
            "mail" => self.found.mail(&self.get(step, &["destination"])),
            "http" | "rest" | "httppost" | "webservicelookup" => {
                let sends = kind == "httppost" || among("POST PUT", step.text_of("method"));
                self.found.url(if sends { Use::Write } else { Use::Read }, &self.get(step, &["url", "wsURL"]));
                self.files(Use::Write, step, &["targetfilename"]);
            }
            _ if kind.contains("ftp") => self.transfer(step, kind),
            "copyfiles" | "movefiles" => {
                for pair in step.within("field") {
                    let [from, to] = ["source_filefolder", "destination_filefolder"].map(|key| self.get(pair, &[key]));
                    let from = with_mask(place_of(&from), &self.get(pair, &["wildcard"]));
                    let to = place_of(&to);
                    let is_file = step.text_of("destination_is_a_file") == "Y" || name_of(to).contains('.');
                    self.found.file(Use::Read, &from);
                    self.found
                        .file(Use::Write, &if is_file { to.to_owned() } else { format!("{to}/{}", name_of(&from)) });
                }
            }
            "zipfile" => {
                self.files(Use::Read, step, &["sourcedirectory"]);
                self.files(Use::Write, step, &["zipfilename"]);
            }
            "unzip" => {
                self.files(Use::Read, step, &["zipfilename"]);
                self.files(Use::Write, step, &["targetdirectory"]);
            }
            _ if among(FILE_TESTS, kind) => {
                self.files(Use::Flag, step, &["filename", "foldername"]);
                step.within("field").for_each(|field| self.files(Use::Flag, field, &["name"]));
            }
            "createfile" | "writetofile" => self.files(Use::Write, step, &["filename"]),
            _ if !step.text_of("connection").is_empty()
                || among("tableinput sql execsql", kind)
                || among(TABLE_WRITERS, kind) =>
            {
                self.database(step, kind)
            }
            _ if among(INERT, kind) => {}
            _ if kind.contains("output") || kind.contains("writer") => self.file_output(step),
            _ if kind.contains("input") || kind.contains("reader") || among("getxmldata getfilenames", kind) => {
                let mut masks = step.all("file").flat_map(|file| file.all("filemask"));
                let mut paths: Vec<_> = (step.all("file").flat_map(|file| file.all("name")))
                    .map(|name| with_mask(&self.filled(name.content()), masks.next().map_or("", Element::content)))
                    .chain([self.get(step, &["filename"])])
                    .filter(|path| !path.is_empty())
                    .collect();
                if paths.is_empty()
                    || ["accept_filenames", "IsInFields", "filefield"].iter().any(|key| step.text_of(key) == "Y")
                {
                    paths.clear();
                    self.found.unresolved("does not name its source");
                }
                paths.iter().for_each(|path| self.found.file(Use::Read, path));
            }
            _ => self.found.unresolved("is of a kind that dimout does not read"),
        }
    }

    fn database(&mut self, step: Node<'a, 'a>, kind: &str) {
        let session = self.connection(step.text_of("connection")).session;
        let schema = self.get(step, &["schema", "lookup/schema", "schemaname"]);
        let table = self.get(step, &["table", "lookup/table", "tablename"]);
        let sql = self.get(step, &[if is_on(step, "is_custom_sql") { "custom_sql" } else { "sql" }]);
        let writes = among(TABLE_WRITERS, kind) || kind.contains("load") || kind.contains("output");
        match kind {
            _ if is_on(step, "sqlfromfile") || !step.text_of("sql_from_file").is_empty() => {
                self.files(Use::Read, step, &["sqlfilename", "sql_from_file"]);
                self.found.unresolved("takes its SQL from a file");
            }
            _ if step.text_of("tablename_in_field") == "Y" => {
                self.found.table(Use::Named, &session, &schema, &table);
                self.found.unresolved("takes the name of its table from a field");
            }
            "dbproc" => self.found.table(Use::Call, &session, "", &self.get(step, &["procedure"])),
            "dimensionlookup" | "combinationlookup" => {
                self.found.table(Use::Read, &session, &schema, &table);
                if step.text_of("update") != "N" {
                    self.found.table(Use::Write, &session, &schema, &table);
                }
            }
            "truncatetables" => {
                for field in step.within("field") {
                    self.found.table(
                        Use::Write,
                        &session,
                        &self.get(field, &["schemaname"]),
                        &self.get(field, &["name"]),
                    );
                }
            }
            "sequence" | "checkdbconnections" => {}
            // Kettle also takes `//` for the start of a comment.
            _ if !sql.is_empty() => {
                let lines: Vec<_> = sql.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
                self.found.sql(&session, &lines.join("\n"));
            }
            _ if kind.ends_with("exists") || kind.ends_with("exist") => {
                self.found.table(Use::Named, &session, &schema, &table)
            }
            _ => self.found.table(if writes { Use::Write } else { Use::Read }, &session, &schema, &table),
        }
        if kind.contains("bulk") {
            self.files(if writes { Use::Read } else { Use::Write }, step, &["filename"]);
        }
    }

    fn file_output(&mut self, step: Node<'a, 'a>) {
        let file = step.child("file").unwrap_or(step);
        let name = self.get(file, &["name", "filename"][usize::from(file == step)..]);
        if name.is_empty() || step.text_of("fileNameInField") == "Y" {
            return self.found.unresolved("does not name its target");
        }
        let is_dated = ["add_date", "add_time", "SpecifyFormat"].iter().any(|key| file.text_of(key) == "Y");
        let date = if is_dated {
            format!("{}{DATE}", if file.text_of("SpecifyFormat") == "Y" { "" } else { "_" })
        } else {
            String::new()
        };
        let ending = self.get(file, &["extention", "extension"]);
        self.found.file(Use::Write, &format!("{name}{date}{}{ending}", if ending.is_empty() { "" } else { "." }));
    }

    fn transfer(&mut self, step: Node<'a, 'a>, kind: &str) {
        let host = self.get(step, &["servername"]);
        let connection = Connection::to("", &host, "", &self.get(step, &["username"]), &self.get(step, &["password"]));
        self.found.connection(step.text_of("name"), &connection);
        let remote = self.get(step, &["sftpdirectory", "ftpdirectory", "remoteDirectory"]);
        let url = format!(
            "{}://{host}/{}",
            if kind.contains("sftp") { "sftp" } else { "ftp" },
            remote.trim_start_matches('/')
        );
        let (there, here) = if kind.contains("put") { (Use::Write, Use::Read) } else { (Use::Read, Use::Write) };
        self.found.url(there, &url);
        let folder = self.get(step, &["localdirectory", "targetdirectory"]);
        if !kind.contains("delete") {
            self.found.file(here, &with_mask(or_unknown(&folder), first([step.text_of("wildcard"), ".*"])));
        }
    }

    fn files(&mut self, how: Use, node: Node, keys: &[&str]) {
        let path = self.get(node, keys);
        if !path.is_empty() {
            self.found.file(how, &path);
        }
    }
}

/// Newer versions put the row's number in front, as in `EMPTY_SOURCE_URL-0-/in`.
fn place_of(text: &str) -> &str {
    text.split_once("_URL-").and_then(|(_, rest)| rest.split_once('-')).map_or(text, |(_, path)| path)
}

/// A folder and a regular expression for the files in it, as a pattern.
fn with_mask(folder: &str, mask: &str) -> String {
    let names = mask.trim_matches(['^', '$']).replace(".*", "*").replace(".+", "*").replace("\\.", ".");
    match names.replace(UNKNOWN, "").contains(['\\', '[', '(', '|', '{', '+']) {
        _ if mask.is_empty() => folder.to_owned(),
        true => format!("{folder}/*"),
        false => format!("{folder}/{names}"),
    }
}

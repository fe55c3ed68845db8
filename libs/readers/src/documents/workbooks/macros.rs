//! A workbook's VBA: its procedures, and the files, connections and SQL that they spell out.

use std::io::Cursor;
use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_model::mask;
use foldhash::HashMap;
use regex::Regex;

use super::{Book, is_connection};
use crate::documents::expression::{self, Syntax, pattern};
use crate::scripts::{Connection, Session, UNKNOWN, Use, is_sql};

/// Bytes of a module's source.
const LONGEST: usize = 4 << 20;

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^(?:(?:public|private|friend|static)\s+)*(?:sub|function)\s+(?<procedure>\w+)",
        r"^open\s+(?<opened>.+?)\s+for\s+(?<mode>\w+)",
        r"(?:workbooks\.open(?:text)?|\.opentextfile|opendatabase)\b\s*\(?(?<read>.+)",
        r"\.(?:saveas|savecopyas|createtextfile)\b\s*\(?(?<written>.+)",
        r"^filecopy\s+(?<copied>.+)",
        r"\.(?:execute|open|openrecordset)\b\s*\(?(?<run>.+)",
        r"^(?:(?:public|private|global|const|let)\s+)*(?<name>[\w.]+)\$?(?:\s+as\s+\w+)?\s*=(?<value>.+)",
    ];
    pattern(&format!("(?i){}", forms.join("|")))
});

impl Book<'_> {
    pub(super) fn macros(&mut self, project: &[u8]) {
        let Ok(project) = calamine::vba::VbaProject::new(&mut Cursor::new(project)) else {
            return self.add_macro("VBA that could not be read");
        };
        let mut variables = HashMap::default();
        for name in project.get_module_names() {
            match project.get_module(name) {
                Ok(code) if code.len() <= LONGEST => self.module(name, &code, &mut variables),
                _ => self.add_macro(name),
            }
        }
    }

    pub(super) fn module(&mut self, module: &str, code: &str, variables: &mut HashMap<String, String>) {
        static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)("[^"\n]*")|'.*$| _\r?\n"#));
        let mut session = Session::default();
        for line in COMMENT.replace_all(code, "$1").lines() {
            let Some(found) = STATEMENT.captures(line.trim()) else { continue };
            let part = |name| found.name(name).map(|it| it.as_str());
            let value = |text: &str| {
                expression::value(text, Syntax::Ampersand, &mut |term| match &*term.to_lowercase() {
                    "thisworkbook.path" | "activeworkbook.path" => Some(self.file.folder().to_owned()),
                    "application.pathseparator" => Some("\\".to_owned()),
                    "vbcrlf" | "vbnewline" | "vblf" | "vbcr" | "chr(13)" | "chr(10)" => Some("\n".to_owned()),
                    name => variables.get(name).cloned(),
                })
            };
            let arguments = |text: &str| -> Vec<String> {
                let given = expression::split(text, Syntax::Ampersand, b",").into_iter();
                given
                    .map(|it| {
                        value(it.split_once(":=").filter(|(name, _)| !name.contains('"')).map_or(it, |(_, it)| it))
                    })
                    .collect()
            };
            let is_input = part("mode").is_some_and(|mode| !among("output append", &mode.to_lowercase()));
            let files = match (part("opened"), part("read"), part("written"), part("copied")) {
                (Some(path), ..) => vec![(if is_input { Use::Read } else { Use::Write }, value(path))],
                (_, Some(text), ..) | (.., Some(text)) => [Use::Read, Use::Write]
                    .into_iter()
                    .zip(arguments(text))
                    .take(1 + usize::from(part("copied").is_some()))
                    .collect(),
                (_, _, Some(text), _) => vec![(Use::Write, arguments(text).swap_remove(0))],
                _ => Vec::new(),
            };
            let mut texts = part("run").map(arguments).unwrap_or_default();
            if let Some((name, text)) = part("name").zip(part("value")) {
                let (name, text) =
                    (name.to_lowercase(), if mask::is_secret_name(name) { UNKNOWN.to_owned() } else { value(text) });
                texts.extend(name.contains('.').then(|| text.clone()));
                variables.insert(name, text);
            }
            if let Some(name) = part("procedure") {
                self.add_macro(&format!("{module}.{name}"));
            }
            self.found.about("module", module);
            files.iter().for_each(|(how, path)| self.found.file(*how, path));
            for text in texts.iter().filter(|text| is_connection(text)) {
                let connection = Connection::parse(text);
                self.found.connection(module, &connection);
                connection.file.iter().for_each(|file| self.found.file(Use::Read, file));
                session = connection.session;
            }
            for text in texts.iter().filter(|text| is_sql(text) && !text.contains("$]")) {
                self.found.sql(&session, text);
            }
        }
    }
}

//! Power Query's sources. Its queries are M code, in an archive inside a custom part of the workbook.

use std::sync::LazyLock;

use base64::Engine;
use dimout_model::command::among;
use dimout_model::{Result, mask};
use foldhash::HashMap;
use regex::Regex;

use super::{Book, number};
use crate::archive::Archive;
use crate::documents::expression::{self, Syntax, pattern};
use crate::documents::first;
use crate::scripts::{Connection, UNKNOWN, Use};

const STRING: &str = r#""(?:[^"]|"")*""#;
const NAME: &str = r##"#"(?:[^"]|"")*"|[\w.]+"##;
/// Bytes of the arguments of one call.
const LONGEST_CALL: usize = 256 << 10;
/// The libraries that only work on what they are given.
const PURE: &str = "Table List Text Date DateTime DateTimeZone Time Duration Number Record Binary BinaryFormat Csv Json Xml \
    Excel Lines Splitter Combiner Replacer Comparer Logical Value Type Character Uri Int8 Int16 Int32 Int64 Byte Single \
    Double Decimal Currency Percentage Guid Function Error Html Pdf Parquet Access Cube Diagnostics";

static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?<library>[A-Z]\w*)\.(?<function>\w+)\s*\(".to_owned(),
        format!(r#"(?<from>{NAME})?\s*\{{\s*\[(?<key>(?:{STRING}|[^\]"])*)\]\s*\}}"#),
        format!(r"(?:(?<shared>\bshared\s)|\blet\s|,)\s*(?<name>{NAME})\s*=\s*"),
        STRING.to_owned(),
    ];
    pattern(&forms.join("|"))
});

impl Book<'_> {
    pub(super) fn mashup(&mut self, place: &str, encoded: &str) -> Result<()> {
        let bytes = base64::engine::general_purpose::STANDARD
            .decode(encoded.split_whitespace().collect::<String>())
            .unwrap_or_default();
        let Some(packed) = number(&bytes, 4, 4).and_then(|length| bytes[8..].get(..length)) else {
            self.power_query.0 = true;
            return Ok(());
        };
        let mut archive = Archive::open(place, packed)?;
        for entry in archive.names().to_vec().iter().filter(|name| name.ends_with(".m")) {
            self.queries(&archive.text(entry)?);
            self.power_query.1 = true;
        }
        Ok(())
    }

    fn queries(&mut self, code: &str) {
        static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"({STRING})|//[^\n]*|(?s:/\*.*?\*/)")));
        static CONSTANT: LazyLock<Regex> =
            LazyLock::new(|| pattern(&format!(r"\bshared\s+({NAME})\s*=\s*({STRING})\s*(?:meta\b|;)")));
        let code = COMMENT.replace_all(code, "$1");
        // A parameter may be defined after the queries that use it.
        let mut values: HashMap<&str, String> = HashMap::default();
        for [name, text] in
            CONSTANT.captures_iter(&code).map(|found| found.extract().1).filter(|[name, _]| !mask::is_secret_name(name))
        {
            values.insert(name, value(text, &HashMap::default()));
        }
        let (mut sources, mut source) = (HashMap::<&str, Source>::default(), None::<Source>);
        let (mut query, mut step, mut queries) = ("", "", foldhash::HashSet::default());
        let mut hidden = Vec::<(&str, Option<String>)>::new();
        for found in PIECE.captures_iter(&code) {
            let part = |name| found.name(name).map_or("", |it| it.as_str());
            let rest = &code[found.get_match().end()..];
            let rest = &rest[..rest.floor_char_boundary(LONGEST_CALL)];
            if !part("name").is_empty() {
                step = part("name");
                if !part("shared").is_empty() {
                    self.end_query(source.take());
                    sources.retain(|name, _| queries.contains(name));
                    query = step;
                    queries.insert(query);
                    self.found.about("query", query.trim_matches(['#', '"']));
                    // A step's name means nothing outside its query.
                    for (name, outer) in hidden.drain(..).rev() {
                        values.remove(name);
                        values.extend(outer.map(|outer| (name, outer)));
                    }
                } else {
                    let start = rest.split(['&', ',', ';', '\n']).next().unwrap_or_default().trim();
                    let is_text = (start.starts_with('"') || values.contains_key(start)) && !mask::is_secret_name(step);
                    let text = is_text.then(|| value(expression::split(rest, Syntax::Ampersand, b",;")[0], &values));
                    hidden.push((step, values.remove(step)));
                    values.extend(text.map(|text| (step, text)));
                }
                // A step may be only another name for a source.
                let same = rest.split([',', ';', '\n']).next().and_then(|name| sources.get(name.trim())).cloned();
                sources.extend(same.map(|source| (step, source)));
                continue;
            } else if !part("key").is_empty() {
                let Some(from) = sources.get(part("from")).or(source.as_ref().filter(|_| part("from").is_empty()))
                else {
                    continue;
                };
                source = Some(self.navigate(from.clone(), &fields(part("key"), &values)));
            } else if !part("library").is_empty() {
                let (library, function) = (part("library"), part("function"));
                if among(PURE, library) && function != "NativeQuery" {
                    continue;
                }
                let arguments = expression::split(rest, Syntax::Ampersand, b",");
                if function == "NativeQuery" {
                    // The source may be opened inside this very call.
                    let opened =
                        PIECE.captures(arguments[0]).filter(|it| it.name("library").is_some()).and_then(|it| {
                            let inner =
                                expression::split(&arguments[0][it.get_match().end()..], Syntax::Ampersand, b",");
                            self.open(&it["library"], &it["function"], &inner, &values)
                        });
                    let from = opened.or_else(|| sources.get(arguments[0]).cloned()).unwrap_or_default();
                    self.found.sql(
                        &from.connection.session,
                        &arguments.get(1).map_or(UNKNOWN.to_owned(), |it| value(it, &values)),
                    );
                    source = Some(Source { is_used: true, ..from });
                } else if let Some(opened) = self.open(library, function, &arguments, &values) {
                    let is_used = source.as_ref().is_some_and(|it| {
                        it.is_used && it.connection.session.target() == opened.connection.session.target()
                    });
                    source = Some(Source { is_used: opened.is_used || is_used, ..opened });
                } else {
                    continue;
                }
            } else {
                continue;
            }
            sources.extend(source.iter().flat_map(|it| [(step, it.clone()), (query, it.clone())]));
        }
        self.end_query(source);
    }

    fn end_query(&mut self, source: Option<Source>) {
        if source.is_some_and(|source| !source.is_used) {
            self.found.unresolved("opens a database, and names no table in it");
        }
    }

    /// Gives the source if it is a database.
    fn open(
        &mut self,
        library: &str,
        function: &str,
        arguments: &[&str],
        values: &HashMap<&str, String>,
    ) -> Option<Source> {
        let given = |at: usize| {
            arguments.get(at).filter(|it| !it.starts_with('[')).map(|it| value(it, values)).unwrap_or_default()
        };
        let mut connection = match (library, function) {
            ("File", _) => return self.place(&given(0), ""),
            ("Folder", _) => return self.place(&given(0), "/*"),
            ("Web", "Page") => return None,
            ("Web" | "SharePoint" | "OData", _) => return self.place(&given(0), ""),
            ("Odbc" | "OleDb", _) => Connection::parse(&given(0)),
            ("Oracle", _) => Connection::parse(&format!("Provider=Oracle;Data Source={}", given(0))),
            ("Sql", _) => Connection::to("mssql", &given(0), &given(1), "", ""),
            ("Teradata" | "Snowflake", _) => Connection::to(library, &given(0), "", "", ""),
            (_, "Database" | "Databases") if library != "AnalysisServices" => {
                Connection::to(library, &given(0), &given(1), "", "")
            }
            _ => {
                self.found.unresolved(&format!("uses {library}.{function}, which dimout does not read"));
                return None;
            }
        };
        self.found.connection("Power Query", &connection);
        if let Some(file) = connection.file.take() {
            return self.place(&file, "");
        }
        let options =
            arguments.last().and_then(|it| it.strip_prefix('[')).map(|it| fields(it, values)).unwrap_or_default();
        let sql = if function == "Query" { Some(given(1)) } else { options.get("Query").cloned() };
        sql.iter().for_each(|sql| self.found.sql(&connection.session, sql));
        let lists_databases = function == "Databases";
        Some(Source { connection, schema: String::new(), is_used: sql.is_some(), lists_databases })
    }

    fn place(&mut self, path: &str, ending: &str) -> Option<Source> {
        self.found.file(Use::Read, &format!("{path}{ending}"));
        None
    }

    /// A step such as `Source{[Schema="dbo", Item="orders"]}`.
    fn navigate(&mut self, mut source: Source, key: &HashMap<&str, String>) -> Source {
        let field = |name| key.get(name).map_or("", String::as_str);
        let name = first([field("Item"), field("Name")]);
        if !field("Schema").is_empty() {
            field("Schema").clone_into(&mut source.schema);
        }
        match field("Kind") {
            _ if name.is_empty() => {}
            kind if kind == "Database" || kind.is_empty() && source.lists_databases => {
                source.connection.session.database =
                    Some(name).filter(|it| mask::is_name(it)).unwrap_or_default().to_owned();
                source.lists_databases = false;
            }
            "Schema" => name.clone_into(&mut source.schema),
            _ => {
                self.found.table(Use::Read, &source.connection.session, &source.schema, name);
                source.is_used = true;
            }
        }
        source
    }
}

/// A database, as far as a query has gone into it.
#[derive(Clone, Default)]
struct Source {
    connection: Connection,
    schema: String,
    lists_databases: bool,
    is_used: bool,
}

fn value(text: &str, values: &HashMap<&str, String>) -> String {
    let value = expression::value(text, Syntax::Ampersand, &mut |name| values.get(name).cloned());
    ["#(cr,lf)", "#(lf)", "#(cr)", "#(tab)"].iter().fold(value, |value, escape| value.replace(escape, "\n"))
}

fn fields<'a>(record: &'a str, values: &HashMap<&str, String>) -> HashMap<&'a str, String> {
    let pairs =
        expression::split(record, Syntax::Ampersand, b",").into_iter().filter_map(|field| field.split_once('='));
    pairs.map(|(name, text)| (name.trim(), value(text, values))).collect()
}

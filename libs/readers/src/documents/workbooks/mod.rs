//! Excel workbooks: what they take in, what their macros name, and how many rules and decisions they hold.

mod biff;
mod cells;
mod macros;
mod package;
mod power_query;
mod sheets;

use std::io::Cursor;

use dimout_model::Result;
use dimout_model::command::among;
use dimout_model::findings::{DatasetRef, Definition};

use super::{File, Format, ending_of, name_of};
use crate::archive;
use crate::scripts::{Connection, Gathering, Use, is_rooted, is_sql, label};

pub(super) static FORMAT: Format = Format::new("workbook", recognise, read);

const COMPOUND: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
const ENCRYPTED: &str = "it is encrypted";

fn recognise(file: &File) -> bool {
    let holds = |name: &[u8]| memchr::memmem::find(file.bytes, name).is_some();
    let is_named = file.ending.starts_with("xl");
    archive::is_zip(file.bytes)
        && (is_named || holds(b"xl/workbook") || holds(b"xl/_rels/") || holds(b"xl/worksheets/"))
        || file.bytes.starts_with(COMPOUND) && !among("doc docx ppt pptx msg msi db vsd", &file.ending)
}

struct Book<'a> {
    file: &'a File<'a>,
    found: Gathering,
    cells: cells::Tally,
    /// Why its contents are unknown.
    unknown: &'static str,
    /// It has a connection to Power Query, and those queries have been read.
    power_query: (bool, bool),
}

fn read(file: &File) -> Result<Vec<Definition>> {
    let mut book = Book {
        file,
        found: Gathering::new(&file.name),
        cells: Default::default(),
        unknown: "",
        power_query: (false, false),
    };
    if archive::is_zip(file.bytes) {
        book.package()?;
    } else {
        book.compound(cfb::CompoundFile::open(Cursor::new(file.bytes)).map_err(|error| file.damaged(error))?)?;
    }
    let job = file.itself("spreadsheet", "excel");
    if !book.unknown.is_empty() {
        return Ok(vec![Definition { unknown: book.unknown.to_owned(), ..job }]);
    }
    book.found.about("it", "");
    if book.power_query == (true, false) {
        book.found.unresolved("has Power Query queries whose text was not found");
    }
    let (mut declared, (formulas, typed)) = (book.found.finish(), book.cells.finish());
    (declared.formulas, declared.typed_values) = (Some(formulas), Some(typed));
    // What it makes is itself.
    let own = DatasetRef::file(&*file.path);
    declared.reads.retain(|dataset| *dataset != own);
    declared.writes.retain(|dataset| *dataset != own);
    declared.writes.push(own);
    Ok(vec![Definition { declared: Some(declared), ..job }])
}

impl Book<'_> {
    /// Another workbook, or an add-in.
    fn link(&mut self, target: &str) {
        self.found
            .about("link", name_of(target.split('?').next().unwrap_or(target).rsplit('@').next().unwrap_or_default()));
        if among("xla xlam xll", &ending_of(target)) {
            self.found.unresolved("is an add-in, which may fetch anything");
        }
        self.read_file(target);
    }

    /// Excel leaves out the drive, or the share, that the workbook itself is on.
    fn read_file(&mut self, target: &str) {
        let own = &self.file.path;
        let drive = match own.as_bytes() {
            [_, b':', ..] => own[..2].to_owned(),
            [b'\\', b'\\', ..] => own.split('\\').take(4).collect::<Vec<_>>().join("\\"),
            _ => String::new(),
        };
        let lacks_drive = target.starts_with(['/', '\\']) && !target[1..].starts_with(['/', '\\']);
        let path = if lacks_drive { drive + &target.replace('\\', "/") } else { self.file.beside(target) };
        self.found.file(Use::Read, &path);
    }

    /// `command` is SQL, or names tables or a cube.
    fn query(&mut self, name: &str, connection: &str, command: &str) {
        self.found.about("connection", name);
        let lower = connection.to_lowercase();
        if lower.contains("mashup") || lower.contains("$workbook$") {
            self.power_query.0 = true;
            return;
        }
        if lower.contains("$embedded$") || lower == "data model connection" {
            return;
        }
        let connection = Connection::parse(connection);
        self.found.connection(name, &connection);
        let session = &connection.session;
        let is_list =
            command.contains(['"', '[', '`']) && !is_sql(command) && command.trim().starts_with(['"', '[', '`']);
        match &connection.file {
            Some(file) => self.read_file(file),
            None if lower.contains("msolap") => {
                self.found.url(Use::Read, &format!("olap://{}/{}", session.host, session.database));
                self.found.unresolved("reads a cube, whose tables it does not name");
            }
            None if is_list || !command.trim().contains(char::is_whitespace) => {
                for table in command.split(',') {
                    self.found.table(Use::Read, session, "", table);
                }
            }
            None => self.found.sql(session, command),
        }
    }

    /// The strings of one connection in a binary workbook, each told by its shape.
    fn query_of(&mut self, strings: &[String]) {
        let is_connection = |text: &&String| is_connection(text);
        let is_place =
            |text: &&String| (is_rooted(text) || text.contains("://")) && !among("odc iqy dqy", &ending_of(text));
        let is_command = |text: &&String| {
            is_sql(text) || text.starts_with(['"', '[', '`', '{']) || text.to_lowercase().starts_with("exec")
        };
        match (strings.iter().position(|text| is_connection(&text)), strings.iter().find(is_place)) {
            (Some(at), _) => {
                let mut others = strings.iter().filter(|text| **text != strings[at]);
                let command = others.find(is_command).or(strings.get(at + 1)).map_or("", String::as_str);
                self.query("", &strings[at], command);
            }
            (None, Some(place)) => self.read_file(place),
            (None, None) => {
                self.found.about("it", "");
                self.found.unresolved("has a connection that could not be read");
            }
        }
    }

    fn add_macro(&mut self, name: &str) {
        let macros = &mut self.found.declared().macros;
        if macros.len() < 1000 {
            macros.push(label(name));
        }
        self.found.about("it", "");
        self.found.unresolved("has macros, which may use more than they name");
    }
}

fn is_connection(text: &str) -> bool {
    let keys = ["provider=", "dsn=", "driver=", "data source=", "dbq="];
    let lower = text.to_lowercase();
    !is_sql(text) && lower.split(';').any(|pair| keys.iter().any(|key| pair.trim().starts_with(key)))
}

fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    Some(bytes.get(at..at + width)?.iter().rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

fn wide(bytes: &[u8]) -> String {
    encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0.into_owned()
}

/// The strings in a record whose other fields vary by version. `at_start` gives the one that
/// the bytes begin with, if any, and its length.
fn strings_in(mut bytes: &[u8], at_start: impl Fn(&[u8]) -> Option<(String, usize)>) -> Vec<String> {
    let mut strings = Vec::new();
    let is_text = |text: &str| {
        text.len() > 1 && !text.contains(|c: char| c.is_control() && !c.is_whitespace() || c == '\u{fffd}')
    };
    while !bytes.is_empty() {
        let found = at_start(bytes).filter(|(text, _)| is_text(text));
        bytes = &bytes[found.as_ref().map_or(1, |(_, length)| *length)..];
        strings.extend(found.map(|(text, _)| text));
    }
    strings
}

//! The parts of a workbook that is a zip archive: `.xlsx`, `.xlsm` and `.xlsb`.

use dimout_model::findings::DatasetRef;
use dimout_model::{Failure, Result};

use super::{Book, number, sheets, strings_in, wide};
use crate::archive::Archive;
use crate::documents::expression::unescaped;
use crate::documents::{first, name_of, stem_of};
use crate::scripts::{UNKNOWN, label};
use crate::xml::{self, Element, Node};

const BEGIN_CONNECTION: u64 = 201;
const END_CONNECTION: u64 = 202;
/// Bytes of the longest record that is searched for strings.
const LONGEST_RECORD: usize = 256 << 10;

impl Book<'_> {
    pub(super) fn package(&mut self) -> Result<()> {
        let mut archive = Archive::open(&self.file.name, self.file.bytes)?;
        if !archive.has("xl/workbook.xml") && !archive.has("xl/workbook.bin") {
            return Err(Failure::invalid(format!("{} is an archive that holds no workbook", self.file.name))
                .hint("unpack it first"));
        }
        for entry in archive.names().to_vec() {
            let (place, lower) = (format!("{}!{entry}", self.file.name), entry.to_lowercase());
            let (folder, name) = lower.rsplit_once('/').unwrap_or_default();
            let damaged = |error| {
                Failure::invalid(format!("{place} cannot be read: {error}")).hint("open it in Excel, and save it again")
            };
            let read: fn(&mut Self, Node) = match (folder, name) {
                (_, "") => continue,
                ("xl/worksheets", _) if !name.starts_with("binaryindex") => {
                    let sheet = archive.stream(&entry)?;
                    match name.ends_with(".bin") {
                        true => sheets::of_binary(sheet, &mut self.cells),
                        false => sheets::of_xml(crate::text::decode(sheet), &mut self.cells),
                    }
                    .map_err(damaged)?;
                    self.cells.end_sheet();
                    continue;
                }
                ("xl/macrosheets", _) if !name.starts_with("binaryindex") => {
                    self.add_macro(&format!("Excel 4.0 macro {}", stem_of(name)));
                    continue;
                }
                (_, "vbaproject.bin") => {
                    self.macros(&archive.read(&entry)?);
                    continue;
                }
                ("xl", "connections.bin") => {
                    self.binary_connections(&archive.read(&entry)?).map_err(damaged)?;
                    continue;
                }
                ("customxml", _) if !name.starts_with("itemprops") => {
                    let bytes = archive.read(&entry)?;
                    if xml::root_name(&bytes).is_some_and(|root| root == "DataMashup") {
                        self.mashup(&place, xml::parse(&place, &xml::text(&bytes))?.root_element().content())?;
                    }
                    continue;
                }
                ("docprops", "core.xml") => |book, root| {
                    book.found.owner(root.text_of("lastModifiedBy"), "last editor");
                    book.found.owner(root.text_of("creator"), "creator");
                },
                ("xl", "connections.xml") => |book, root| root.all("connection").for_each(|it| book.connection(it)),
                ("xl/externallinks/_rels" | "xl/pivotcache/_rels", _) => |book, root| book.links(root),
                ("xl/externallinks", _) if !archive.has(&format!("{folder}/_rels/{name}.rels")) => {
                    self.found.about("it", "");
                    self.found.unresolved("has a link to another program");
                    continue;
                }
                _ => continue,
            };
            read(self, xml::parse(&place, &archive.text(&entry)?)?.root_element());
        }
        Ok(())
    }

    /// Newer versions give one link a relative target, and then an absolute one.
    fn links(&mut self, relationships: Node) {
        for link in relationships.all("Relationship").filter(|it| it.attr("TargetMode") == "External") {
            let target = link.attr("Target");
            let target = match target.contains(':') {
                true => target.into(),
                false => percent_encoding::percent_decode_str(target).decode_utf8_lossy(),
            };
            if link.attr("Type").ends_with("xlPathMissing") {
                self.found.about("link", name_of(&target));
                self.found.unresolved("has lost its path");
                self.found.declared().reads.push(DatasetRef::file(format!("{UNKNOWN}/{}", label(name_of(&target)))));
            } else {
                self.link(target.split_once("|").map_or(&*target, |(_, file)| file));
            }
        }
    }

    fn connection(&mut self, connection: Node) {
        let (name, part) = (connection.attr("name"), |name| connection.within(name).next());
        let of = |element, attribute| unescaped(part(element).map_or("", |it| it.attr(attribute)));
        let text = first([of("dbPr", "connection"), of("oledbPr", "connection")]);
        let place = first([of("textPr", "sourceFile"), of("webPr", "url"), connection.attr("sourceFile").to_owned()]);
        self.found.about("connection", name);
        if connection.attr("deleted") == "1" || part("rangePr").is_some() {
        } else if !text.is_empty() {
            let tables: Vec<_> = connection.within("dbTable").map(|it| format!("\"{}\"", it.attr("name"))).collect();
            self.query(name, &text, &first([of("dbPr", "command"), of("dbCommand", "text"), tables.join(",")]));
        } else if !place.is_empty() {
            self.found.connection(name, &Default::default());
            self.read_file(&place);
        } else if connection.attr("type") == "100" && name.contains(" - ") {
            self.power_query.0 = true;
        } else {
            self.found.unresolved("does not say what it reads");
        }
    }

    fn binary_connections(&mut self, part: &[u8]) -> std::io::Result<()> {
        let mut strings = Vec::new();
        sheets::records(part, |kind, bytes| match kind {
            BEGIN_CONNECTION => strings.clear(),
            END_CONNECTION => self.query_of(&strings),
            _ => strings.extend(strings_in(&bytes[..bytes.len().min(LONGEST_RECORD)], |bytes| {
                let end = 4 + 2 * number(bytes, 0, 4).filter(|length| *length < LONGEST_RECORD)?;
                // All that matters here begins in ASCII, which tells a string from other fields.
                bytes
                    .get(4..end)
                    .filter(|text| matches!(text, [b' '..=b'~' | b'\t' | b'\r' | b'\n', 0, ..]))
                    .map(|text| (wide(text), end))
            })),
        })
    }
}

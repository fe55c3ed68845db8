//! A workbook that is a compound file: an `.xls`, or an encrypted workbook of any newer kind.

use std::io::{Cursor, Read};

use dimout_model::{Failure, Result};

use super::cells::Cell;
use super::{Book, ENCRYPTED, number, strings_in, wide};
use crate::scripts::UNKNOWN;

const FORMULA: usize = 0x06;
const END_OF_SHEET: usize = 0x0a;
const FILE_PASS: usize = 0x2f;
const CONTINUE: usize = 0x3c;
const PIVOT_RANGE: usize = 0x51;
const WRITE_ACCESS: usize = 0x5c;
const SHEET: usize = 0x85;
const NUMBERS: usize = 0xbd;
const QUERY_STRING: usize = 0xcd;
const QUERY: usize = 0xdc;
const LINK: usize = 0x1ae;
const EXTRA_STRING: usize = 0x804;
const TEXT_QUERY: usize = 0x805;
const BEGIN: usize = 0x809;
const CONNECTION: usize = 0x876;
/// Characters in each piece of a long string.
const PIECE: usize = 255;

impl Book<'_> {
    pub(super) fn compound(&mut self, mut file: cfb::CompoundFile<Cursor<&[u8]>>) -> Result<()> {
        if file.exists("/EncryptedPackage") {
            self.unknown = ENCRYPTED;
            return Ok(());
        }
        let Ok(stream) = file.open_stream("/Workbook").or_else(|_| file.open_stream("/Book")) else {
            return Err(Failure::invalid(format!("{} holds no workbook", self.file.name))
                .hint("if it is one, save it again in Excel"));
        };
        let mut bytes = Vec::new();
        stream.take(self.file.bytes.len() as u64).read_to_end(&mut bytes).map_err(|error| self.file.damaged(error))?;
        self.records(&bytes);
        if file.exists("/_VBA_PROJECT_CUR") {
            self.macros(self.file.bytes);
        }
        Ok(())
    }

    fn records(&mut self, mut rest: &[u8]) {
        let (mut query, mut is_piece) = (None::<Vec<String>>, false);
        while let Some((kind, bytes)) = next(&mut rest) {
            let [row, column] = [0, 2].map(|at| number(bytes, at, 2).unwrap_or_default());
            match kind {
                BEGIN if row != 0x600 && column == 5 => self.unknown = "it is in the format of Excel 95 or earlier",
                FILE_PASS => self.unknown = ENCRYPTED,
                FORMULA => self.cells.add(row, column, Cell::Formula),
                0x203 | 0x205 | 0x27e => self.cells.add(row, column, Cell::Number),
                0xfd | 0x204 => self.cells.add(row, column, Cell::Text),
                NUMBERS => {
                    (0..bytes.len().saturating_sub(6) / 6).for_each(|at| self.cells.add(row, column + at, Cell::Number))
                }
                WRITE_ACCESS => self.found.owner(&string(bytes).unwrap_or_default().0, "last editor"),
                SHEET if bytes.get(5) == Some(&1) => self.add_macro("Excel 4.0 macro sheet"),
                // Other lengths mark this workbook itself, and its add-in functions.
                LINK if (1..=PIECE).contains(&column) => self.virtual_path(&bytes[2..]),
                PIVOT_RANGE if bytes.get(9) == Some(&1) => self.virtual_path(&bytes[6..]),
                // A parameter has a record of this kind too, among the strings of its query.
                QUERY if query.is_none() => (query, is_piece) = (Some(Vec::new()), false),
                QUERY_STRING | EXTRA_STRING => {
                    if let Some((strings, (text, _))) =
                        query.as_mut().zip(string(&bytes[if kind == EXTRA_STRING { bytes.len().min(4) } else { 0 }..]))
                    {
                        add_piece(strings, &mut is_piece, text);
                    }
                }
                TEXT_QUERY | CONNECTION => {
                    let mut whole = bytes.to_vec();
                    while number(rest, 0, 2) == Some(CONTINUE) && whole.len() < 1 << 16 {
                        let Some((_, more)) = next(&mut rest) else { break };
                        whole.extend(more);
                    }
                    let mut strings = if kind == TEXT_QUERY { query.take().unwrap_or_default() } else { Vec::new() };
                    strings_in(&whole, string)
                        .into_iter()
                        .for_each(|text| add_piece(&mut strings, &mut is_piece, text));
                    self.query_of(&strings);
                }
                END_OF_SHEET => self.cells.end_sheet(),
                _ => {}
            }
            // A query's own records lie together, and those of newer versions come just after them.
            let is_its_own = matches!(kind, QUERY | QUERY_STRING | 0x800..=0x8ff);
            if let Some(strings) = query.take_if(|_| !is_its_own || rest.is_empty()) {
                self.query_of(&strings);
            }
            if !self.unknown.is_empty() {
                return;
            }
        }
    }

    /// Control characters stand for a drive, a server, a separator and the folder above.
    fn virtual_path(&mut self, bytes: &[u8]) {
        let text = string(bytes).unwrap_or_default().0;
        let Some(coded) = text.strip_prefix('\u{1}') else {
            if text.contains('\u{3}') {
                self.found.about("it", "");
                self.found.unresolved("has a link to another program");
            } else if text.contains('.') {
                self.link(&text);
            }
            return;
        };
        let mut signs = coded.chars();
        let start = match signs.next() {
            Some('\u{1}') => {
                signs.next().map(|drive| if drive == '@' { r"\\".to_owned() } else { format!("{drive}:\\") })
            }
            Some('\u{2}') => Some("\\".to_owned()),
            Some('\u{5}') => signs.next().map(|_length| String::new()),
            Some('\u{6}'..='\u{8}') => Some(format!("{UNKNOWN}\\")),
            other => other.map(String::from),
        };
        let path = (start.unwrap_or_default() + signs.as_str()).replace('\u{3}', "\\").replace('\u{4}', "..\\");
        // `folder\[book]sheet`.
        self.link(&path.split(']').next().unwrap_or_default().replace('[', ""));
    }
}

fn add_piece(strings: &mut Vec<String>, is_piece: &mut bool, text: String) {
    let goes_on = std::mem::replace(is_piece, text.chars().count() == PIECE);
    match strings.last_mut().filter(|_| goes_on && !super::is_connection(&text)) {
        Some(last) => *last += &text,
        None => strings.push(text),
    }
}

fn next<'a>(rest: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
    let (kind, end) = (number(rest, 0, 2)?, 4 + number(rest, 2, 2)?);
    let bytes = rest.get(4..end)?;
    *rest = &rest[end..];
    Some((kind, bytes))
}

/// A count of characters, a flag for their width, and the characters. Also gives its length in bytes.
fn string(bytes: &[u8]) -> Option<(String, usize)> {
    let width = 1 + number(bytes, 2, 1).filter(|flag| *flag <= 1)?;
    let text = bytes.get(3..3 + width * number(bytes, 0, 2)?)?;
    Some((if width == 2 { wide(text) } else { text.iter().map(|byte| char::from(*byte)).collect() }, 3 + text.len()))
}

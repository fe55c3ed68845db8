//! The cells of a sheet in a package, as a stream: a sheet may be far larger than memory allows.

use std::io::{self, BufRead, BufReader, Read};

use quick_xml::events::Event;

use super::cells::{Cell, Tally};
use super::number;
use crate::xml::DEEPEST;

/// Bytes of one tag, one run of text or one record.
const LONGEST_PIECE: u64 = 16 << 20;

pub fn of_xml(sheet: impl Read, tally: &mut Tally) -> io::Result<()> {
    let mut reader = quick_xml::Reader::from_reader(BufReader::with_capacity(64 << 10, sheet).take(0));
    let (mut buffer, mut depth) = (Vec::new(), 0_usize);
    let (mut row, mut column, mut cell, mut value) = (0_usize, 0_usize, Cell::Empty, Cell::Empty);
    loop {
        buffer.clear();
        reader.get_mut().set_limit(LONGEST_PIECE);
        let (tag, opens) =
            match reader.read_event_into(&mut buffer).map_err(|_| io::Error::other("it is not well-formed XML"))? {
                Event::Start(tag) => (tag, true),
                Event::Empty(tag) => (tag, false),
                Event::End(tag) => {
                    depth = depth.saturating_sub(1);
                    if tag.local_name().as_ref() == "c" {
                        tally.add(row, column, cell);
                    }
                    continue;
                }
                Event::Eof if depth == 0 => return Ok(()),
                Event::Eof => return Err(io::Error::other("it is cut off")),
                _ if reader.get_ref().limit() == 0 => {
                    return Err(io::Error::other("it has more than 16 MiB of text in one piece"));
                }
                _ => continue,
            };
        depth += usize::from(opens);
        if depth > DEEPEST {
            return Err(io::Error::other(format!("it nests more than {DEEPEST} deep")));
        }
        match tag.local_name().as_ref() {
            name @ ("row" | "c") => {
                (cell, value) = (Cell::Empty, Cell::Number);
                (row, column) =
                    if name == "row" { (row.saturating_add(1), 0) } else { (row, column.saturating_add(1)) };
                for attribute in tag.attributes().with_checks(false).flatten() {
                    let text: &str = &attribute.value;
                    match (name, attribute.key.0) {
                        ("row", "r") => row = text.parse().unwrap_or(row),
                        ("c", "r") => {
                            let letters = text.bytes().take(3).take_while(u8::is_ascii_uppercase);
                            column = letters.fold(0, |sum, letter| sum * 26 + usize::from(letter - b'A') + 1);
                        }
                        ("c", "t") if matches!(text, "s" | "str" | "inlineStr") => value = Cell::Text,
                        _ => {}
                    }
                }
            }
            "f" => cell = Cell::Formula,
            "v" | "is" if cell == Cell::Empty && opens => cell = value,
            _ => {}
        }
    }
}

pub fn of_binary(sheet: impl Read, tally: &mut Tally) -> io::Result<()> {
    let mut row = 0;
    records(sheet, |kind, bytes| {
        let first = number(bytes, 0, 4).unwrap_or_default();
        match kind {
            0 => row = first,
            2..=5 => tally.add(row, first, Cell::Number),
            6 | 7 | 62 => tally.add(row, first, Cell::Text),
            8..=11 => tally.add(row, first, Cell::Formula),
            _ => {}
        }
    })
}

/// Gives `each` the kind and content of every record in a part of an `.xlsb`.
pub fn records(part: impl Read, mut each: impl FnMut(u64, &[u8])) -> io::Result<()> {
    let (mut part, mut bytes) = (BufReader::with_capacity(64 << 10, part), Vec::new());
    while !part.fill_buf()?.is_empty() {
        let (kind, length) = (seven_bits(&mut part, 2)?, seven_bits(&mut part, 4)?);
        if length > LONGEST_PIECE {
            return Err(io::Error::other("it has a record of more than 16 MiB"));
        }
        bytes.resize(length as usize, 0);
        part.read_exact(&mut bytes)?;
        each(kind, &bytes);
    }
    Ok(())
}

fn seven_bits(part: &mut impl Read, most: u32) -> io::Result<u64> {
    let (mut value, mut byte) = (0, [0]);
    for place in 0..most {
        part.read_exact(&mut byte)?;
        value |= u64::from(byte[0] & 0x7f) << (7 * place);
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(value)
}

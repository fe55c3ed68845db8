//! A whole XML document, within limits. No DTD or external entity is ever loaded.

use std::borrow::Cow;

use bstr::ByteSlice;
use dimout_model::{Failure, Result};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::events::Event;
pub use roxmltree::{Document, Node};

pub const LARGEST: usize = 128 << 20;
pub const DEEPEST: usize = 200;
const MOST_ELEMENTS: usize = 2_000_000;
const MOST_ATTRIBUTES: usize = 1000;

/// Bytes as text: by their byte order mark, or else as UTF-8 if they are that, or else as declared.
/// Lines that end in a carriage return alone get a line feed in its place.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    let wide = match bytes {
        [b'<', 0, ..] => Some(UTF_16LE),
        [0, b'<', ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(bytes).map(|(encoding, _)| encoding),
    };
    let declared = || {
        let declaration = bytes.strip_prefix(b"<?xml")?.split_once_str("?>")?.0;
        let label = declaration.split_once_str("encoding")?.1.split(|byte| b"\"'".contains(byte)).nth(1)?;
        Encoding::for_label(label).filter(|encoding| encoding.is_ascii_compatible() && *encoding != UTF_8)
    };
    let text = match (wide, str::from_utf8(bytes)) {
        (Some(encoding), _) => encoding.decode(bytes).0,
        (None, Ok(text)) => text.into(),
        (None, Err(_)) => declared().unwrap_or(encoding_rs::WINDOWS_1252).decode(bytes).0,
    };
    if !text.contains('\n') && text.contains('\r') { text.replace('\r', "\n").into() } else { text }
}

/// The local name of the root element of a document that starts with `head`.
pub fn root_name(head: &[u8]) -> Option<String> {
    let head = text(head);
    let mut reader = quick_xml::Reader::from_str(head.trim_start());
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => return Some(tag.local_name().as_ref().to_owned()),
            Event::Text(text) if text.trim().is_empty() => {}
            Event::Decl(_) | Event::Comment(_) | Event::PI(_) | Event::DocType(_) => {}
            _ => return None,
        }
    }
}

/// A failure reads `NAME:LINE: …`. A DOCTYPE is passed over, unless it declares entities.
pub fn parse<'a>(name: &str, text: &'a str) -> Result<Document<'a>> {
    if text.len() > LARGEST {
        return Err(past_limit(name, format!("is larger than {} MiB", LARGEST >> 20)));
    }
    let body = text.trim_start();
    measure(body).map_err(|(at, what)| {
        past_limit(&format!("{name}:{}:", Lines::of(text).at_offset(at + text.len() - body.len())), what)
    })?;
    let allow_dtd = memchr::memmem::find(body.as_bytes(), b"<!ENTITY").is_none();
    Document::parse_with_options(body, roxmltree::ParsingOptions { allow_dtd, ..Default::default() }).map_err(|error| {
        let (row, what) = match &error {
            roxmltree::Error::DtdDetected => {
                return Failure::refused(format!("{name} declares XML entities, which dimout never loads"))
                    .hint("export it again, or take out its DOCTYPE");
            }
            roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => {
                (body.lines().count(), "is cut off")
            }
            _ => (error.pos().row as usize, "is not well-formed XML"),
        };
        let line = row + text[..text.len() - body.len()].matches('\n').count();
        Failure::invalid(format!("{name}:{line}: it {what}")).hint("export it again, or take a new copy")
    })
}

fn past_limit(place: &str, what: String) -> Failure {
    Failure::refused(format!("{place} {what}")).hint("export it in smaller parts")
}

/// Finds what is past a limit, and where, before a tree is built. Mistakes are left to the parser.
fn measure(text: &str) -> Result<(), (usize, String)> {
    let mut reader = quick_xml::Reader::from_str(text);
    let (mut depth, mut elements) = (0_usize, 0);
    loop {
        let tag = match reader.read_event() {
            Ok(Event::Start(tag)) => {
                depth += 1;
                tag
            }
            Ok(Event::Empty(tag)) => tag,
            Ok(Event::End(_)) => {
                depth = depth.saturating_sub(1);
                continue;
            }
            Ok(Event::Eof) | Err(_) => return Ok(()),
            Ok(_) => continue,
        };
        elements += 1;
        let is_crowded = || tag.attributes().with_checks(false).nth(MOST_ATTRIBUTES).is_some();
        let what = match () {
            () if depth > DEEPEST => format!("it nests more than {DEEPEST} deep"),
            () if elements > MOST_ELEMENTS => format!("it has more than {MOST_ELEMENTS} elements"),
            () if tag.len() > 4 * MOST_ATTRIBUTES && is_crowded() => {
                format!("an element has more than {MOST_ATTRIBUTES} attributes")
            }
            () => continue,
        };
        return Err((reader.buffer_position() as usize, what));
    }
}

/// The line of each place in a text.
pub struct Lines {
    ends: Vec<usize>,
    /// The white space that [`parse`] passes over.
    lead: usize,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        Self { ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect(), lead: text.len() - text.trim_start().len() }
    }

    pub fn at(&self, node: Node) -> u32 {
        self.at_offset(self.lead + node.range().start)
    }

    pub fn at_offset(&self, offset: usize) -> u32 {
        self.ends.partition_point(|end| *end < offset) as u32 + 1
    }
}

/// Look-ups by local name, whatever the namespace and letter case. What is absent is empty.
pub trait Element<'a>: Copy {
    fn is(self, name: &str) -> bool;
    fn attr(self, name: &str) -> &'a str;
    /// Its own text, trimmed.
    fn content(self) -> &'a str;
    /// Its children of this name.
    fn all(self, name: &str) -> impl Iterator<Item = Self>;
    /// Those of this name at any depth, itself included.
    fn within(self, name: &str) -> impl Iterator<Item = Self>;

    /// The first child along a path such as `Settings/Enabled`.
    fn child(self, path: &str) -> Option<Self> {
        path.split('/').try_fold(self, |node, name| node.all(name).next())
    }

    fn text_of(self, path: &str) -> &'a str {
        self.child(path).map_or("", Self::content)
    }
}

impl<'a> Element<'a> for Node<'a, '_> {
    fn is(self, name: &str) -> bool {
        self.tag_name().name().eq_ignore_ascii_case(name)
    }

    fn attr(self, name: &str) -> &'a str {
        self.attributes().find(|it| it.name().eq_ignore_ascii_case(name)).map_or("", |it| it.value())
    }

    fn content(self) -> &'a str {
        let texts = self.children().filter(Node::is_text).filter_map(|node| node.text());
        texts.map(str::trim).find(|text| !text.is_empty()).unwrap_or_default()
    }

    fn all(self, name: &str) -> impl Iterator<Item = Self> {
        self.children().filter(move |node| node.is(name))
    }

    fn within(self, name: &str) -> impl Iterator<Item = Self> {
        self.descendants().filter(move |node| node.is(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_declared_encoding_is_followed() {
        let xml = |label: &str| format!("<?xml version='1.0' encoding='{label}'?><a>売上</a>");
        let wide: Vec<u8> = xml("UTF-16").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [encoding_rs::SHIFT_JIS.encode(&xml("Shift_JIS")).0.to_vec(), wide, xml("UTF-16").into()] {
            assert_eq!(root_name(&bytes).as_deref(), Some("a"));
            assert_eq!(parse("f", &text(&bytes)).unwrap().root().text_of("a"), "売上");
        }
    }

    #[test]
    fn a_doctype_is_passed_over_and_entities_are_refused() {
        assert!(parse("f", "<!DOCTYPE a SYSTEM \"absent.dtd\"><a/>").is_ok());
        let failure = parse("f", "<!DOCTYPE a [<!ENTITY e SYSTEM \"absent.txt\">]><a>&e;</a>").unwrap_err();
        assert_eq!(failure.message, "f declares XML entities, which dimout never loads");
    }

    #[test]
    fn a_failure_has_its_line() {
        let message = |text: &str| parse("f", text).unwrap_err().message;
        assert_eq!(message("\n<a>\n<b></a>"), "f:3: it is not well-formed XML");
        assert_eq!(message("<a>\n<b>"), "f:2: it is cut off");
        assert_eq!(message(&"<a>\n".repeat(100_000)), "f:201: it nests more than 200 deep");
    }
}

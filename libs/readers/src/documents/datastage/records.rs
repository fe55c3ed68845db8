//! The records of a DataStage export, which are the same in DSX and in XML.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::documents::expression::pattern;
use crate::documents::first;
use crate::xml::{Element, Lines, Node};

const DEEPEST: usize = 16;
/// What a value of several lines begins and ends with.
const FENCE: &str = "=+=+=+=";

/// A job, one of its records, or a subrecord.
#[derive(Default)]
pub struct Record {
    /// `DSJOB`, `DSRECORD` and so on, or the collection that a subrecord is in.
    pub kind: String,
    pub line: u32,
    pub properties: Vec<(String, String)>,
    pub children: Vec<Record>,
}

impl Record {
    /// The first of these that has a value, as a property or as a subrecord's name.
    pub fn get(&self, names: &[&str]) -> &str {
        first(names.iter().flat_map(|name| {
            let named =
                self.children.iter().filter(|it| it.kind != "Columns" && it.own("Name").eq_ignore_ascii_case(name));
            [self.own(name), first(named.map(|it| it.own("Value")))]
        }))
    }

    pub fn own(&self, name: &str) -> &str {
        self.properties.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value.trim())
    }
}

/// A failure has its line.
pub fn of_dsx(text: &str) -> Result<Vec<Record>, (u32, &'static str)> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\(["\\])"#));
    let (mut open, mut lines, mut last) = (vec![Record::default()], text.lines().zip(1..), 0);
    while let Some((text, line)) = lines.next() {
        last = line;
        let (key, value) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let depth = open.len();
        let record = open.last_mut().expect("the top is never closed");
        match key {
            "BEGIN" if depth > DEEPEST => return Err((line, "it nests deeper than any export")),
            "BEGIN" => {
                // A list of subrecords follows the property that names it.
                let list = record.properties.last().filter(|_| value == "DSSUBRECORD").map(|(key, _)| key.as_str());
                let kind = list.unwrap_or(value).to_owned();
                open.push(Record { kind, line, ..Record::default() });
            }
            "END" if value.starts_with("DS") || value == "HEADER" => {
                let (Some(closed), Some(parent)) = (open.pop(), open.last_mut()) else {
                    return Err((line, "this END closes nothing"));
                };
                parent.children.push(closed);
            }
            _ if value == FENCE => {
                let body: Vec<_> =
                    lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != FENCE).collect();
                record.properties.push((key.to_owned(), body.join("\n")));
            }
            _ => {
                let value = value.strip_prefix('"').and_then(|value| value.strip_suffix('"')).unwrap_or(value);
                record.properties.push((key.to_owned(), ESCAPE.replace_all(value, "$1").into_owned()));
            }
        }
    }
    if open.len() > 1 { Err((last, "it is cut off")) } else { Ok(open.remove(0).children) }
}

pub fn of_xml(node: Node, lines: &Lines) -> Record {
    let kind =
        if node.is("SubRecord") { node.parent().map_or("", |list| list.attr("Name")) } else { node.tag_name().name() };
    let mut record = Record { kind: kind.to_owned(), line: lines.at(node), ..Record::default() };
    let key = |name: &str| if name == "Type" { "OLEType" } else { name }.to_owned();
    record.properties.extend(node.attributes().map(|it| (key(it.name()), it.value().to_owned())));
    for child in node.children().filter(Node::is_element) {
        match child.tag_name().name() {
            "Property" => record.properties.push((child.attr("Name").to_owned(), child.content().to_owned())),
            "Collection" => record.children.extend(child.all("SubRecord").map(|it| of_xml(it, lines))),
            _ => record.children.push(of_xml(child, lines)),
        }
    }
    record
}

/// Undoes the `\(9)` in which an export writes control characters and those outside its character set.
pub fn decoded(text: &str) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\\(([0-9A-Fa-f]{1,4})\)"));
    let character = |found: &Captures| u32::from_str_radix(&found[1], 16).ok().and_then(char::from_u32);
    CODE.replace_all(text, |found: &Captures| character(found).unwrap_or(' ').to_string()).into_owned()
}

/// The values in a parallel stage's list, such as `\(2)\(2)0\(1)\(3)file\(2)/in/a.txt\(2)0`, or else the one value.
pub fn values(text: &str) -> Vec<String> {
    let text = decoded(text);
    let values: Vec<_> = match text.contains('\u{3}') {
        true => text.split('\u{1}').filter_map(|item| item.strip_prefix('\u{3}')?.split('\u{2}').nth(1)).collect(),
        false => vec![&text],
    };
    values.into_iter().map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned).collect()
}

//! The value of text that is joined from pieces, in the small languages that tools embed.

use std::sync::LazyLock;

use dimout_model::family::DATE;
use regex::{Captures, Regex};

use crate::scripts::UNKNOWN;

const DEEPEST: usize = 16;
/// Bytes. A longer value is taken as unknown.
const LONGEST: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// `"a\n" + b`: SSIS and Java.
    Plus,
    /// `"a""b" & c`: Visual Basic and Power Query.
    Ampersand,
}

/// `known` gives the value of a name. What it does not know becomes `{date}` or `{name}`.
pub fn value(text: &str, syntax: Syntax, known: &mut dyn FnMut(&str) -> Option<String>) -> String {
    joined(text, syntax, known, 0)
}

fn joined(text: &str, syntax: Syntax, known: &mut dyn FnMut(&str) -> Option<String>, depth: usize) -> String {
    static CAST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\(\s*(?:DT_[^)]*|String)\s*\)\s*"));
    static DATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)get(?:utc|current)?date|::StartTime|DateTime\.|\b(?:now|today)\b|\bformat\(\s*date\b|^date$")
    });
    if depth > DEEPEST || syntax == Syntax::Plus && split(text, syntax, b"?").len() > 1 {
        return UNKNOWN.to_owned();
    }
    let mut value = String::new();
    for term in split(text, syntax, if syntax == Syntax::Plus { b"+" } else { b"&+" }) {
        let term = &term[CAST.find(term).map_or(0, |cast| cast.end())..];
        let inner = term.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let piece = match inner.filter(|inner| split(inner, syntax, b"")[0].len() == inner.trim().len()) {
            Some(inner) => joined(inner, syntax, known, depth + 1),
            None if term.starts_with('"') && string_end(term.as_bytes(), 0, syntax) == term.len() => {
                literal(term, syntax)
            }
            None if term.bytes().all(|byte| byte.is_ascii_digit()) => term.to_owned(),
            None => known(term).unwrap_or_else(|| if DATED.is_match(term) { DATE } else { UNKNOWN }.to_owned()),
        };
        if value.len() + piece.len() > LONGEST {
            return UNKNOWN.to_owned();
        }
        if piece != DATE || !value.ends_with(DATE) {
            value += &piece;
        }
    }
    value
}

/// Cuts at `signs` outside strings and brackets, and stops at a bracket that closes nothing.
pub fn split<'a>(text: &'a str, syntax: Syntax, signs: &[u8]) -> Vec<&'a str> {
    let (bytes, mut parts) = (text.as_bytes(), Vec::new());
    let (mut start, mut at, mut depth) = (0, 0, 0);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => at = string_end(bytes, at, syntax) - 1,
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth == 0 => break,
            b')' | b']' | b'}' => depth -= 1,
            _ if depth == 0 && signs.contains(&byte) => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    parts.push(text[start..at].trim());
    parts
}

fn string_end(bytes: &[u8], start: usize, syntax: Syntax) -> usize {
    let mut at = start + 1;
    loop {
        match (&bytes[at.min(bytes.len())..], syntax) {
            ([], _) => return bytes.len(),
            ([b'\\', ..], Syntax::Plus) | ([b'"', b'"', ..], Syntax::Ampersand) => at += 2,
            ([b'"', ..], _) => return at + 1,
            _ => at += 1,
        }
    }
}

fn literal(term: &str, syntax: Syntax) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\\(.)"));
    let text = term[1..].strip_suffix('"').unwrap_or(&term[1..]);
    let unescaped = |found: &Captures| match &found[1] {
        "n" | "r" | "t" => "\n".to_owned(),
        other => other.to_owned(),
    };
    match syntax {
        Syntax::Plus => ESCAPE.replace_all(text, unescaped).into_owned(),
        Syntax::Ampersand => text.replace("\"\"", "\""),
    }
}

/// Replaces each match of `variable` by the value of the name in its first group that matched.
/// A secret, and a name with no value, become `{name}`.
pub fn expand(text: &str, variable: &Regex, known: &dyn Fn(&str) -> Option<String>) -> String {
    let mut text = text.to_owned();
    for round in 0..=4 {
        let mut length = 0;
        let replaced = variable.replace_all(&text, |found: &Captures| {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            let value = known(name).filter(|value| !value.is_empty() && !dimout_model::mask::is_secret_name(name));
            length += value.as_ref().map_or(0, String::len);
            value.filter(|_| round < 4 && length <= LONGEST).unwrap_or_else(|| UNKNOWN.to_owned())
        });
        let std::borrow::Cow::Owned(replaced) = replaced else { break };
        text = replaced;
    }
    text
}

/// Undoes the `_x000D_` in which Microsoft's formats write some characters.
pub fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern("_x([0-9A-Fa-f]{4})_"));
    let character = |found: &Captures| u32::from_str_radix(&found[1], 16).ok().and_then(char::from_u32);
    ESCAPE.replace_all(text, |found: &Captures| character(found).unwrap_or(' ').to_string()).into_owned()
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

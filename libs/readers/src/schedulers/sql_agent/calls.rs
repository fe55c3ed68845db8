//! The calls of procedures in a T-SQL script, with the values of their arguments.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use crate::xml::Lines;

pub struct Call {
    /// In lower case, without its schema.
    pub procedure: String,
    pub line: u32,
    /// By name, in lower case and without the `@`, or else by place. A variable whose value is not
    /// known stands for itself.
    arguments: HashMap<String, String>,
}

impl Call {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.arguments.get(name).map(String::as_str).filter(|value| !value.eq_ignore_ascii_case("null"))
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.parse().ok()
    }

    /// Gives their names to the arguments that were passed by place.
    pub fn name_places(&mut self, names: &str) {
        for (place, name) in names.split(' ').enumerate() {
            let value = self.arguments.remove(&place.to_string());
            self.arguments.extend(value.map(|value| (name.to_owned(), value)));
        }
    }
}

struct Tokens<'a> {
    rest: &'a [&'a str],
    variables: HashMap<String, String>,
}

/// Bytes. A variable that grows past this is taken as unknown.
const LONGEST_VALUE: usize = 1 << 20;

/// The calls of the procedures whose names begin with `sp_`.
pub fn of(text: &str) -> Vec<Call> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)--[^\n]*|/\*.*?\*/|[Nn]?'(?:[^']|'')*'|\[[^\]]*\]|[@\w$#]+|\S").expect("a fixed pattern")
    });
    let all = TOKEN.find_iter(text).map(|token| token.as_str());
    let all: Vec<_> = all.filter(|token| !token.starts_with("--") && !token.starts_with("/*")).collect();
    let (mut tokens, mut calls, lines) =
        (Tokens { rest: &all, variables: HashMap::default() }, Vec::new(), Lines::of(text));
    while let Some(token) = tokens.next() {
        let word = token.trim_matches(['[', ']']).to_lowercase();
        if word.starts_with("sp_") {
            let line = lines.at_offset(token.as_ptr() as usize - text.as_ptr() as usize);
            calls.push(Call { procedure: word, line, arguments: tokens.arguments() });
        } else if ["set", "select", "declare", ","].contains(&&*word) {
            tokens.assignment();
        }
    }
    calls
}

impl<'a> Tokens<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().copied()
    }

    fn take(&mut self, word: &str) -> bool {
        self.rest.first().is_some_and(|next| next.eq_ignore_ascii_case(word)) && self.next().is_some()
    }

    /// `@name = value`, perhaps with a type before the `=`.
    fn assignment(&mut self) {
        let (name, length) = match self.rest {
            [name, "=", ..] => (name, 2),
            [name, _, "=", ..] => (name, 3),
            [name, _, "(", _, ")", "=", ..] => (name, 6),
            _ => return,
        };
        if name.starts_with('@') && !self.rest[1].starts_with('@') {
            let name = name.to_lowercase();
            self.rest = &self.rest[length..];
            let is_literal =
                |next: &&str| next.ends_with('\'') || next.starts_with(|c: char| c == '@' || c.is_ascii_digit());
            match self.rest.first().is_some_and(is_literal).then(|| self.value()).flatten() {
                Some(value) if value.len() <= LONGEST_VALUE && !value.starts_with('@') => {
                    self.variables.insert(name, value)
                }
                _ => self.variables.remove(&name),
            };
        }
    }

    /// Literals and variables with `+` between.
    fn value(&mut self) -> Option<String> {
        let mut value = String::new();
        loop {
            let token = self.next()?;
            match token.split_once('\'').and_then(|(_, rest)| rest.strip_suffix('\'')) {
                Some(text) => value += &text.replace("''", "'"),
                None if token.starts_with('@') => match self.variables.get(&token.to_lowercase()) {
                    Some(known) => value += known,
                    None if value.is_empty() => value = token.to_lowercase(),
                    None => value += "{name}",
                },
                // Such as CHAR(13).
                None if self.take("(") => {
                    while self.next()? != ")" {}
                    value += if token.to_lowercase().ends_with("char") { "\n" } else { "{name}" };
                }
                None => value += token.trim_matches(['[', ']']),
            }
            if value.len() > LONGEST_VALUE || !self.take("+") {
                return Some(value);
            }
        }
    }

    fn arguments(&mut self) -> HashMap<String, String> {
        let mut arguments = HashMap::default();
        loop {
            let name = match self.rest {
                [name, "=", rest @ ..] if name.starts_with('@') => {
                    self.rest = rest;
                    name[1..].to_lowercase()
                }
                _ => arguments.len().to_string(),
            };
            arguments.extend(self.value().map(|value| (name, value)));
            _ = self.take("output") || self.take("out");
            if !self.take(",") {
                return arguments;
            }
        }
    }
}

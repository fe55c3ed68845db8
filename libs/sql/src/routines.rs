//! Cuts a script into the routines that it defines.

use crate::Dialect;
use crate::text::lexer::{Kind, Lexer, Token};
use crate::text::quoting::Quoting;

const KINDS: [&str; 7] = ["procedure", "function", "trigger", "package", "macro", "event", "proc"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Routine {
    /// "procedure", "function", "trigger", "macro", "event", "package" for what a package has besides its
    /// members, or "statements" for what lies between routines.
    pub kind: &'static str,
    /// As written, unquoted and joined by dots. A member's begins with its package's.
    pub name: String,
    /// That of the last `USE`.
    pub database: String,
    /// An offset in the script.
    pub start: usize,
    /// What [`crate::tables`] takes.
    pub text: String,
    /// A trigger's table.
    pub fired_by: Option<String>,
    /// Its body is in another language.
    pub is_external: bool,
    /// Oracle has made its body unreadable.
    pub is_wrapped: bool,
}

/// In the order of the script, with the statements between them.
pub fn routines(sql: &str, dialect: Dialect) -> Vec<Routine> {
    let mut script = Script {
        sql,
        dialect,
        lexer: Lexer::new(sql.as_bytes(), Quoting::of(dialect)),
        database: String::new(),
        found: Vec::new(),
    };
    let mut loose = 0;
    loop {
        let token = script.lexer.token();
        if token.kind == Kind::End {
            script.statements(loose, sql.len());
            return script.found;
        } else if script.is(token, "delimiter") && script.starts_line(token) {
            let line = sql[token.end..].lines().next().unwrap_or_default();
            script.lexer.delimiter = Some(line.trim()).filter(|it| *it != ";").unwrap_or_default().as_bytes();
            script.lexer.at = token.end + line.len();
            script.statements(loose, token.start);
            loose = script.lexer.at;
        } else if script.is(token, "use") && script.starts_line(token) {
            script.statements(loose, token.start);
            (script.database, loose) = (script.name(), script.lexer.at);
        } else if let Some(kind) = script.head(token) {
            script.statements(loose, token.start);
            script.routine(kind, token.start);
            loose = script.lexer.at;
        }
    }
}

#[derive(Clone)]
struct Script<'a> {
    sql: &'a str,
    dialect: Dialect,
    lexer: Lexer<'a>,
    database: String,
    found: Vec<Routine>,
}

impl Script<'_> {
    fn is(&self, token: Token, words: &str) -> bool {
        let text = &self.sql.as_bytes()[token.start..token.end];
        token.kind == Kind::Word && words.split(' ').any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    }

    fn peek(&self) -> Token {
        { self.lexer }.token()
    }

    fn skip(&mut self, words: &str) {
        while self.is(self.peek(), words) {
            self.lexer.token();
        }
    }

    fn starts_line(&self, token: Token) -> bool {
        let mut before = self.sql.as_bytes()[..token.start].iter().rev();
        matches!(before.find(|byte| !b" \t".contains(byte)), None | Some(b'\n' | b'\r'))
    }

    fn name(&mut self) -> String {
        let mut name = String::new();
        loop {
            let token = self.lexer.token();
            name += String::from_utf8_lossy(&self.sql.as_bytes()[token.start..token.end])
                .trim_matches(['[', ']', '"', '`']);
            if self.peek().kind != Kind::Dot {
                return name;
            }
            self.lexer.token();
            name.push('.');
        }
    }

    /// If a routine's definition starts at `token`, takes the words before its name.
    fn head(&mut self, token: Token) -> Option<&'static str> {
        let defines =
            self.is(token, "create") || self.is(token, if self.dialect == Dialect::Tsql { "alter" } else { "replace" });
        let (mut ahead, mut in_definer) = (Some(self.lexer).filter(|_| defines)?, false);
        for _ in 0..12 {
            let token = ahead.token();
            if let Some(kind) = KINDS.into_iter().find(|kind| self.is(token, kind)) {
                // `GRANT CREATE PROCEDURE TO …` defines nothing.
                let next = { ahead }.token();
                if self.is(next, "to on from") || !matches!(next.kind, Kind::Word | Kind::QuotedName | Kind::Template) {
                    return None;
                }
                self.lexer = ahead;
                return Some(if kind == "proc" { "procedure" } else { kind });
            }
            in_definer |= self.is(token, "definer");
            if !in_definer
                && !self.is(token, "or replace alter editionable noneditionable constraint secure temp temporary")
            {
                break;
            }
        }
        None
    }

    fn statements(&mut self, start: usize, end: usize) {
        if !self.sql[start..end].trim().is_empty() {
            self.add(Routine {
                kind: "statements",
                start,
                text: self.sql[start..end].to_owned(),
                ..Routine::default()
            });
        }
    }

    fn add(&mut self, routine: Routine) {
        self.found.push(Routine { database: self.database.clone(), ..routine });
    }

    fn routine(&mut self, kind: &'static str, start: usize) {
        self.skip("body if not exists");
        let mut routine = Routine { kind, start, name: self.name(), ..Routine::default() };
        if self.is(self.peek(), "wrapped") {
            let lines = self.sql[self.lexer.at..].split_inclusive('\n');
            self.lexer.at += lines.take_while(|line| line.trim() != "/").map(str::len).sum::<usize>();
            return self.add(Routine { is_wrapped: true, ..routine });
        }
        let tokens = self.rest();
        let end = tokens.last().map_or(self.lexer.at, |last| last.end);
        routine.text = self.sql[start..end].to_owned();
        routine.is_external = kind != "package" && self.is_external(&tokens);
        match kind {
            "package" => routine.text = self.members(&routine.name, start, &tokens),
            "trigger" => self.trigger(&mut routine, &tokens, end),
            _ => {}
        }
        self.add(routine);
    }

    /// Takes the tokens up to the end of the routine.
    fn rest(&mut self) -> Vec<Token> {
        let by_batch = matches!(self.dialect, Dialect::Tsql | Dialect::Oracle);
        let (mut tokens, mut depth, mut declares) = (Vec::<Token>::new(), 0, false);
        loop {
            let before = self.lexer;
            let token = self.lexer.token();
            let after = self.lexer;
            let ends_batch = (self.is(token, "go") || token.kind == Kind::Sign(b'/'))
                && self.starts_line(token)
                && self.sql[token.end..]
                    .lines()
                    .next()
                    .is_none_or(|rest| rest.trim().is_empty() || self.is(token, "go"));
            if token.kind == Kind::End || ends_batch {
                return tokens;
            }
            if self.head(token).is_some() {
                self.lexer = before;
                return tokens;
            }
            self.lexer = after;
            if token.kind == Kind::Semicolon && !by_batch {
                let is_delimiter = self.sql.as_bytes()[token.start..token.end] != *b";";
                if is_delimiter || depth <= 0 && !declares && self.lexer.delimiter.is_empty() {
                    return tokens;
                }
            }
            // A body that follows AS without quotes has no end but its batch's.
            declares |= depth == 0
                && self.is(token, "as is")
                && self.peek().kind == Kind::Word
                && !self.is(self.peek(), "caller owner");
            depth += self.nesting(tokens.last().copied(), token, self.peek());
            tokens.push(token);
        }
    }

    /// 1 where a block or bracket opens, and -1 where one closes.
    fn nesting(&self, before: Option<Token>, token: Token, next: Token) -> i32 {
        match token.kind {
            Kind::Open => 1,
            Kind::Close => -1,
            _ if self.is(token, "begin case")
                && !before.is_some_and(|it| self.is(it, "end"))
                && !self.is(next, "transaction") =>
            {
                1
            }
            _ if self.is(token, "end") && !self.is(next, "if loop while repeat for transaction") => -1,
            _ => 0,
        }
    }

    fn is_external(&self, tokens: &[Token]) -> bool {
        tokens.windows(2).any(|pair| {
            self.is(pair[0], "external") && self.is(pair[1], "name")
                || self.is(pair[0], "language")
                    && self.is(pair[1], "c java javascript python scala plpythonu plpython3u plperl plperlu plv8 pltcl")
        })
    }

    /// Adds a package's procedures and functions, and gives the rest of its text.
    fn members(&mut self, package: &str, start: usize, tokens: &[Token]) -> String {
        let (mut rest, mut kept_from) = (String::new(), start);
        // Where each open subprogram starts, and whether its body has begun.
        let (mut open, mut depth) = (Vec::<(usize, bool)>::new(), 0);
        for (at, &token) in tokens.iter().enumerate() {
            let next = tokens.get(at + 1).copied().unwrap_or(Token::end_at(token.end));
            if depth == 0 && self.is(token, "procedure function") {
                let head_end = tokens[at..].iter().position(|it| it.kind == Kind::Semicolon || self.is(*it, "is as"));
                let has_body = head_end.is_some_and(|end| {
                    tokens[at + end].kind != Kind::Semicolon
                        && !tokens.get(at + end + 1).is_some_and(|it| self.is(*it, "language external"))
                });
                open.extend(has_body.then_some((at, false)));
            }
            if let Some((_, has_begun)) = open.last_mut().filter(|_| depth == 0 && self.is(token, "begin")) {
                *has_begun = true;
            }
            depth += self.nesting(at.checked_sub(1).map(|at| tokens[at]), token, next);
            if depth == 0
                && let Some((first, _)) = open.pop_if(|(_, has_begun)| *has_begun)
                && open.is_empty()
            {
                let (head, name) = (tokens[first], tokens[first + 1]);
                let name = format!("{package}.{}", self.sql[name.start..name.end].trim_matches('"'));
                let kind = if self.is(head, "function") { "function" } else { "procedure" };
                let text = format!("CREATE {};", &self.sql[head.start..token.end]);
                self.add(Routine { kind, name, start: head.start, text, ..Routine::default() });
                rest += &self.sql[kept_from.min(head.start)..head.start];
                kept_from = tokens[at..].iter().find(|it| it.kind == Kind::Semicolon).map_or(token.end, |it| it.end);
            }
        }
        rest + &self.sql[kept_from..tokens.last().map_or(kept_from, |last| last.end)]
    }

    /// Its definition would count as a write of its table, so only its body is kept.
    fn trigger(&self, routine: &mut Routine, tokens: &[Token], end: usize) {
        let Some(on) = tokens.iter().position(|it| self.is(*it, "on")) else { return };
        let mut ahead = Self { lexer: self.lexer, database: String::new(), found: Vec::new(), ..*self };
        ahead.lexer.at = tokens[on].end;
        routine.fired_by = (!self.is(ahead.peek(), "database schema all")).then(|| ahead.name());
        let starts_body = |pair: &[Token]| {
            self.is(pair[1], "begin declare")
                || self.is(pair[0], "as") && self.dialect == Dialect::Tsql && !self.is(pair[1], "caller owner self")
                || self.is(pair[0], "row") && self.is(pair[1], "insert update delete set call replace")
        };
        let function =
            tokens[on..].windows(2).find(|pair| self.is(pair[0], "execute") && self.is(pair[1], "function procedure"));
        if let Some(pair) = function {
            routine.text = format!("CALL {}", &self.sql[pair[1].end..end]);
        } else if let Some(pair) = tokens[on..].windows(2).find(|pair| starts_body(pair)) {
            let head = if self.dialect == Dialect::Mysql { "()" } else { " AS" };
            routine.text = format!("CREATE PROCEDURE p{head} {}", &self.sql[pair[1].start..end]);
        }
    }
}

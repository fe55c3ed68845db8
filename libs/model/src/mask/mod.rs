//! What may be shown of a command line. It is an allow-list: names of flags, programs, paths, hosts,
//! accounts and tables stay, and every other word becomes `***`.

mod arguments;
mod names;
#[cfg(test)]
mod tests;
mod windows;

pub use names::{Url, is_name, is_secret_name, looks_random, oracle_sign_in, path, url};
pub use windows::windows;

use crate::command::lexer::{self, Kind, Word};
use crate::command::{Runs, among, assignment, program, runs};
use arguments::Arguments;

pub const HIDDEN: &str = "***";

/// Substitutions and `sh -c` inside one another. What lies deeper is hidden whole.
const DEEPEST: usize = 8;
/// Bytes. Cron itself takes no more than 1,000.
const LONGEST: usize = 16 * 1024;

/// Masks shell text. A crontab's `%` is not the shell's: cut the text there first.
pub fn command(text: &str) -> String {
    Masked::of(text).text
}

/// Masks the arguments of one program, which are already split and unquoted.
pub fn arguments(program: &str, words: &[&str]) -> Vec<String> {
    let mut arguments = Arguments::of(program);
    words.iter().map(|word| arguments.next(word).text).collect()
}

#[derive(Default)]
pub(crate) struct Masked {
    pub text: String,
    /// The hidden words that are in no credential's place.
    pub arguments: String,
    depth: usize,
}

impl Masked {
    pub fn of(text: &str) -> Self {
        let mut masked = Self::default();
        masked.text = masked.line(text);
        masked
    }

    fn line(&mut self, text: &str) -> String {
        if self.depth == DEEPEST || text.len() > LONGEST {
            return HIDDEN.to_owned();
        }
        self.depth += 1;
        let mut tokens = lexer::tokens(text);
        let document = tokens.iter().position(|token| token.kind == Kind::Redirect && token.raw.contains("<<"));
        tokens.truncate(document.map_or(tokens.len(), |at| at + 1));
        let mut shown: Vec<Option<String>> = vec![None; tokens.len()];
        for places in lexer::commands(&tokens) {
            let words: Vec<_> = places.iter().map(|at| Word::new(tokens[*at].raw)).collect();
            for ((at, word), text) in places.iter().zip(&words).zip(self.simple_command(&words)) {
                shown[*at] = Some(self.spell(tokens[*at].raw, word, &text));
            }
        }
        let mut line = String::new();
        for (at, token) in tokens.iter().enumerate() {
            // An unquoted password with `&`, `;` or `>` in it looks like two commands.
            let glued = line.trim_end_matches([';', '&', '|', '(', ')', '<', '>']).ends_with(HIDDEN);
            line += &match (shown[at].take(), token.kind) {
                (_, Kind::Word) if glued && !token.raw.starts_with('/') => HIDDEN.to_owned(),
                (Some(text), _) => text,
                (None, Kind::Word) => {
                    let word = Word::new(token.raw);
                    self.spell(token.raw, &word, &file(&word.text))
                }
                (None, Kind::Comment) => format!("# {HIDDEN}"),
                (None, _) => token.raw.to_owned(),
            };
        }
        self.depth -= 1;
        line + document.map_or("", |_| HIDDEN)
    }

    /// What is shown of each word.
    fn simple_command(&mut self, words: &[Word<'_>]) -> Vec<String> {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let mut shown = Vec::new();
        while shown.len() < texts.len() {
            let start = shown.len();
            let texts = &texts[start..];
            let inner = runs(texts);
            let mut arguments = Arguments::of(program(texts[0]));
            for (at, text) in texts.iter().enumerate() {
                shown.push(match inner {
                    Runs::Command(next) if at == next => break,
                    _ if at == 0 => match assignment(text) {
                        Some((name, _)) => format!("{name}={HIDDEN}"),
                        None => file(text),
                    },
                    Runs::Shell(inner) if at == inner => self.line(&words[start + at].restore(text, str::to_owned)),
                    Runs::Code(code) if at == code => HIDDEN.to_owned(),
                    Runs::Script(script) | Runs::Module(script) if at == script => {
                        arguments = Arguments::of("");
                        file(text)
                    }
                    _ => {
                        let argument = arguments.next(text);
                        if argument.distinctive {
                            self.arguments.extend([text, "\0"]);
                        }
                        argument.text
                    }
                });
            }
        }
        shown
    }

    /// A word that is allowed whole keeps its quotes.
    fn spell(&mut self, raw: &str, word: &Word<'_>, shown: &str) -> String {
        if shown == word.text {
            return word.expansions.iter().fold(raw.to_owned(), |raw, one| raw.replacen(one, &self.expansion(one), 1));
        }
        let text = word.restore(shown, |expansion| self.expansion(expansion));
        if shown.contains([' ', ';', '|', '&', '\'']) { shell_words::quote(&text).into_owned() } else { text }
    }

    fn expansion(&mut self, raw: &str) -> String {
        let within =
            |open: &str, close: char| raw.strip_prefix(open).map(|rest| rest.strip_suffix(close).unwrap_or(rest));
        if raw.starts_with("$((") {
            format!("$(({HIDDEN}))")
        } else if let Some(text) = within("$(", ')') {
            format!("$({})", self.line(text))
        } else if let Some(text) = within("`", '`') {
            format!("`{}`", self.line(text))
        } else if let Some(text) = within("${", '}') {
            let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            end.map_or_else(|| raw.to_owned(), |end| format!("${{{}:{HIDDEN}}}", &text[..end]))
        } else {
            raw.to_owned()
        }
    }
}

/// A word that the shell takes for a program or a file, so that a bare name will do.
fn file(text: &str) -> String {
    let bare = || among("[ [[ { } ! :", text) || names::made_of(text, "/_-.+") && !names::looks_random(text);
    names::path(text).unwrap_or_else(|| if bare() { text } else { HIDDEN }.to_owned())
}

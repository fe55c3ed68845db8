//! Windows batch files, a line at a time.

use std::borrow::Cow;
use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_model::family;
use regex::{Captures, Regex};

use super::found::{Use, is_windows};
use super::{Follower, LONGEST_VALUE, Stream, UNKNOWN};

impl Follower<'_> {
    pub(super) fn batch(&mut self, text: &str) {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"[0-9]?>>?(?:&[0-9])?|<|[&|]+|(?:"[^"]*"|[^\s"<>&|])+"#).expect("a fixed pattern")
        });
        for line in text.replace("^\n", "").lines().map(|line| line.trim().trim_start_matches('@')) {
            let lower = line.to_ascii_lowercase();
            if lower.starts_with("rem ") || line.starts_with(':') || !self.spend(1) {
                continue;
            }
            let line = self.with_variables(&unnested(line));
            if lower.starts_with("set ") {
                let setting = line[4..].trim().trim_matches('"').split_once('=');
                setting
                    .into_iter()
                    .for_each(|(name, value)| self.assign(&name.to_lowercase(), value.trim_matches('"')));
                continue;
            }
            let words: Vec<_> = WORD.find_iter(&line).map(|word| word.as_str().replace('"', "")).collect();
            words.split(|word| word.starts_with(['&', '|'])).for_each(|command| self.batch_command(command));
        }
    }

    fn batch_command(&mut self, command: &[String]) {
        let (mut words, mut input, mut rest) =
            (Vec::<&str>::new(), Stream::Unknown, command.iter().map(String::as_str));
        while let Some(word) = rest.next() {
            match (word.trim_start_matches(['1', '2']), rest.clone().next()) {
                (">" | ">>", Some(file)) if file.eq_ignore_ascii_case("nul") => {}
                (">" | ">>", Some(file)) => self.file(Use::Write, file),
                ("<", Some(file)) => input = Stream::File(file.to_owned()),
                ("exist" | "EXIST", Some(file)) => self.file(Use::Flag, file),
                _ => {
                    let takes_switches = words.first().is_some_and(|first| among("cmd dtexec", &program_of(first)));
                    let is_switch = word.starts_with('/') && word.len() == 2 && !takes_switches || word.contains(">&");
                    let is_keyword = words.is_empty() && among("if not call start (", &word.to_lowercase());
                    words.extend((!is_switch && !is_keyword).then_some(word));
                    continue;
                }
            }
            rest.next();
        }
        let Some(first) = words.first().map(|first| program_of(first)) else { return };
        // A script is found by its path, and a program is known by its name.
        if !words[0].contains('\\') || words[0].to_lowercase().ends_with(".exe") {
            words[0] = &first;
        }
        if let Stream::File(file) = &input {
            self.file(Use::Read, file);
        }
        match words[..] {
            ["type", file] => self.file(Use::Read, file),
            ["cmd", ref rest @ ..] => match rest.iter().position(|word| among("/c /k", &word.to_lowercase())) {
                Some(at) if rest.len() == at + 2 && !is_script(rest[at + 1]) => {
                    self.nested(|this| this.batch(rest[at + 1]))
                }
                Some(at) => {
                    let inner: Vec<_> = rest[at + 1..].iter().map(|word| (*word).to_owned()).collect();
                    self.nested(|this| this.batch_command(&inner))
                }
                None => self.found.opaque = true,
            },
            ["powershell" | "pwsh", ref rest @ ..]
                if let Some(at) = rest.iter().position(|word| among("-f -file", &word.to_lowercase()))
                    && let [script, arguments @ ..] = &rest[at + 1..] =>
            {
                self.script(script, "powershell", arguments, &input)
            }
            _ => _ = self.run(&words, &input),
        }
    }

    fn with_variables(&mut self, line: &str) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[%!](\w+)(?::[^%!]*)?[%!]|%%?~?[a-z]*[0-9a-z]").expect("a fixed pattern"));
        // The script's own folder.
        let folder = self.scope.place.rsplit_once('\\').map_or(UNKNOWN, |(folder, _)| folder);
        let line = &line.replace("%~dp0\\", "%~dp0").replace("%~dp0", &format!("{folder}\\"));
        let mut length = 0;
        let line = VARIABLE.replace_all(line, |found: &Captures<'_>| {
            let value = match found.get(1).map(|name| name.as_str().to_lowercase()).as_deref() {
                Some("date" | "time") => family::DATE,
                name => name.and_then(|name| self.variable(name)).unwrap_or(UNKNOWN),
            };
            length += value.len();
            if length > LONGEST_VALUE { UNKNOWN } else { value }.to_owned()
        });
        self.spend(length / 256);
        line.into_owned()
    }
}

/// Microsoft's tools write a value for `dtexec` as `"\"value\""`.
pub(crate) fn unnested(line: &str) -> Cow<'_, str> {
    static NESTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""\\("[^"]*)\\"""#).expect("a fixed pattern"));
    NESTED.replace_all(line, "$1\"")
}

/// `dtexec` for `C:\Tools\DTExec.exe`.
fn program_of(word: &str) -> String {
    word.rsplit('\\').next().unwrap_or(word).to_lowercase().trim_end_matches(".exe").to_owned()
}

/// One path, which may have spaces in it, and not a whole command.
fn is_script(text: &str) -> bool {
    let text = text.to_lowercase();
    is_windows(&text) && text.matches(':').count() <= 1 && [".bat", ".cmd"].iter().any(|end| text.ends_with(end))
}

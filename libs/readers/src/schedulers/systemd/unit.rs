//! The settings of a unit file and its drop-ins, by systemd.syntax(7) and systemd.unit(5).

use std::sync::LazyLock;

use regex::{Captures, Regex};

#[derive(Clone, Default)]
pub struct Unit(Vec<Setting>);

#[derive(Clone)]
pub(super) struct Setting {
    /// Such as `Timer.OnCalendar`.
    pub name: String,
    pub value: String,
    /// 0 in a drop-in.
    pub line: u32,
}

/// A unit's name, such as `load@east.timer`.
#[derive(Clone, Copy)]
pub struct Name<'a>(pub &'a str);

impl Unit {
    pub fn parse(text: &str) -> Self {
        let (mut settings, mut section) = (Vec::new(), "");
        let mut lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.starts_with(['#', ';']));
        while let Some((text, line)) = lines.next() {
            if let Some(name) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                section = name;
            } else if let Some((key, value)) = text.split_once('=') {
                let mut value = value.trim().to_owned();
                while value.ends_with('\\') {
                    value.pop();
                    value.extend([" ", lines.next().map_or("", |(more, _)| more)]);
                }
                settings.push(Setting { name: format!("{section}.{}", key.trim()), value, line });
            }
        }
        Self(settings)
    }

    pub fn add_drop_in(&mut self, text: &str) {
        self.0.extend(Self::parse(text).0.into_iter().map(|setting| Setting { line: 0, ..setting }));
    }

    /// The settings that add up to one list, which an empty one of them clears.
    pub(super) fn list(&self, belongs: impl Fn(&str) -> bool) -> Vec<&Setting> {
        let all: Vec<_> = self.0.iter().filter(|setting| belongs(&setting.name)).collect();
        all.rsplit(|setting| setting.value.is_empty()).next().unwrap_or_default().to_vec()
    }

    pub(super) fn values(&self, name: &str) -> Vec<&str> {
        self.list(|other| other == name).into_iter().map(|setting| &*setting.value).collect()
    }

    pub(super) fn last(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }
}

impl<'a> Name<'a> {
    pub fn stem(self) -> &'a str {
        self.0.rsplit_once('.').map_or(self.0, |(stem, _)| stem)
    }

    fn kind(self) -> &'a str {
        self.0.rsplit('.').next().unwrap_or_default()
    }

    fn prefix(self) -> &'a str {
        self.stem().split('@').next().unwrap_or_default()
    }

    /// `load@.timer`, for an instance or for that itself.
    pub fn template(self) -> Option<String> {
        self.stem().contains('@').then(|| format!("{}@.{}", self.prefix(), self.kind()))
    }

    /// The folders of its drop-ins, the one that wins last.
    pub fn drop_in_folders(self) -> Vec<String> {
        let cut = self.prefix().match_indices('-').map(|(at, _)| format!("{}.{}", &self.0[..=at], self.kind()));
        let names = [self.kind().to_owned()].into_iter().chain(cut).chain(self.template()).chain([self.0.to_owned()]);
        names.map(|name| name + ".d").collect()
    }

    /// Fills in specifiers such as `%i`. `{name}` stands for those that only the running host knows.
    pub(super) fn expand(self, text: &str, user: &str, home: &str) -> String {
        static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| Regex::new("%[a-zA-Z%]").expect("a fixed pattern"));
        let instance = self.stem().split_once('@').map_or("", |(_, instance)| instance);
        let value = |found: &Captures<'_>| match &found[0][1..] {
            "%" => "%".to_owned(),
            "i" => instance.to_owned(),
            "I" => unescaped(instance),
            "f" if !instance.is_empty() => format!("/{}", unescaped(instance)),
            "n" => self.0.to_owned(),
            "N" => self.stem().to_owned(),
            "p" => self.prefix().to_owned(),
            "P" => unescaped(self.prefix()),
            "u" => user.to_owned(),
            "h" => home.to_owned(),
            "T" => "/tmp".to_owned(),
            "E" if user == "root" => "/etc".to_owned(),
            "S" if user == "root" => "/var/lib".to_owned(),
            "L" if user == "root" => "/var/log".to_owned(),
            _ => String::new(),
        };
        let known = |found: &Captures<'_>| Some(value(found)).filter(|it| !it.is_empty()).unwrap_or("{name}".into());
        SPECIFIER.replace_all(text, known).into_owned()
    }
}

fn unescaped(name: &str) -> String {
    let name = name.replace('-', "/").replace("\\x", "%");
    percent_encoding::percent_decode_str(&name).decode_utf8_lossy().into_owned()
}

/// The variables in an `EnvironmentFile`, which is not for a shell: a value runs to its line's end.
pub fn environment(text: &str) -> impl Iterator<Item = (String, String)> {
    let settings = Unit::parse(text).0.into_iter();
    settings.map(|Setting { name, value, .. }| {
        let unquoted = value.starts_with(['"', '\'']).then(|| shell_words::split(&value).ok()).flatten();
        (name.trim_start_matches('.').to_owned(), unquoted.map_or(value, |words| words.join(" ")))
    })
}

/// They stand before a command, and say how it is run.
pub(super) const PREFIXES: [char; 5] = ['@', '-', ':', '+', '!'];

/// A command line of systemd.service(5), as text that has the same effect in a shell.
pub(super) fn shell_text(line: &str) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\$|\$\{\w+\}|^\$\w+$|\$|[^$]+").expect("a fixed pattern"));
    let command = line.trim_start_matches(PREFIXES);
    let prefixes = &line[..line.len() - command.len()];
    let mut words = shell_words::split(&command.replace(" ; ", " '&&' ").replace('#', "\0"))
        .unwrap_or_else(|_| command.split_whitespace().map(str::to_owned).collect());
    if prefixes.contains('@') && words.len() > 1 {
        words.remove(1);
    }
    let quoted = |word: &String| {
        let word = word.replace('\0', "#");
        let pieces: Vec<_> = VARIABLE.find_iter(&word).map(|piece| piece.as_str()).collect();
        let is_variable = |piece: &str| piece.len() > 1 && piece.starts_with('$') && piece != "$$";
        match () {
            () if word == "&&" => word.clone(),
            () if prefixes.contains(':') => quote(&word),
            () if !pieces.iter().any(|piece| is_variable(piece)) => quote(&word.replace("$$", "$")),
            () => {
                let piece = |piece: &&str| {
                    if is_variable(piece) { (*piece).to_owned() } else { quote(&piece.replace("$$", "$")) }
                };
                pieces.iter().map(piece).collect()
            }
        }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// `--to=/srv/out` needs no quotes, though the library would give it some.
fn quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "/_-.,:=@%+{}".contains(c));
    if is_plain { word.to_owned() } else { shell_words::quote(word).into_owned() }
}

//! What a definition that is no script says of its job, told one piece at a time.

use dimout_model::findings::{DatasetRef, Declared, Step};
use dimout_model::{family, mask};

use super::found::{Use, is_windows};
use super::{Connection, Follower, NoFiles, Session, Stream, UNKNOWN};

const MOST_LISTED: usize = 2000;
/// Stands for the unknown start of a path, where only absolute ones are taken.
const SOME_FOLDER: &str = "/x0folder0x";
const LONGEST_LABEL: usize = 120;

/// In all that it is given, `{name}` stands for what is known only at run time. Where that hides a
/// dataset, the job is partial and says why.
pub struct Gathering {
    follower: Follower<'static>,
    /// What the reasons are about.
    subject: String,
}

impl Gathering {
    /// `place` is the file that holds the definition.
    pub fn new(place: &str) -> Self {
        Self { follower: Follower::new(&NoFiles, place), subject: "it".to_owned() }
    }

    pub fn declared(&mut self) -> &mut Declared {
        &mut self.follower.found.declared
    }

    /// Lists a step, which what follows is then about. Gives back `enabled`.
    pub fn step(&mut self, name: &str, kind: &str, enabled: bool) -> bool {
        self.about("step", name);
        if self.declared().steps.len() < MOST_LISTED {
            self.declared().steps.push(Step { name: label(name), kind: label(kind), enabled });
        }
        enabled
    }

    pub fn about(&mut self, what: &str, name: &str) {
        self.subject = if name.is_empty() { what.to_owned() } else { format!("{what} \"{}\"", label(name)) };
    }

    /// `why` follows the subject, as in "runs a script".
    pub fn unresolved(&mut self, why: &str) {
        self.follower.found.unresolved(format!("{} {why}", self.subject));
    }

    pub fn sql(&mut self, session: &Session, text: &str) {
        match text.replace(UNKNOWN, "").trim() {
            _ if text.trim().is_empty() => {}
            "" => self.unresolved("takes its SQL from a value that is set at run time"),
            _ => self.or_else("has SQL whose tables cannot all be told", |it| it.sql(session, text)),
        }
    }

    /// The name may be quoted in any dialect's way.
    pub fn table(&mut self, how: Use, session: &Session, schema: &str, name: &str) {
        let name = if schema.is_empty() || name.contains('.') { name.to_owned() } else { format!("{schema}.{name}") };
        let name = name.trim().replace(['[', ']', '"', '`'], "");
        self.or_else("names a table only at run time", |it| it.table(how, session, &name));
    }

    /// A path or a URL. One that is relative starts from a folder that is not known.
    pub fn file(&mut self, how: Use, path: &str) {
        let path = path.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        let path = path.trim().trim_matches('"');
        let path = match path.strip_prefix("file:") {
            Some(rest) => of_file_url(rest),
            None if path.contains("://") => return self.url(how, path),
            None => path.to_owned(),
        };
        let path =
            tidy(&if is_rooted(&path) || path.starts_with(UNKNOWN) { path } else { format!("{UNKNOWN}/{path}") });
        if path.contains(UNKNOWN) {
            self.unresolved("has a path that is completed at run time");
        }
        let known = match path.strip_prefix(UNKNOWN) {
            Some(rest) => {
                self.follower.path(&format!("{SOME_FOLDER}{rest}")).map(|path| path.replacen(SOME_FOLDER, UNKNOWN, 1))
            }
            None => self.follower.path(&path),
        };
        let says_something =
            |path: &String| path.replace(UNKNOWN, "").replace(family::DATE, "").contains(char::is_alphanumeric);
        if let Some(path) = known.filter(says_something) {
            self.follower.found.note(how, DatasetRef::file(path.replace("{name}{name}", UNKNOWN)));
        }
    }

    pub fn url(&mut self, how: Use, url: &str) {
        if mask::Url::parse(url).is_none_or(|url| url.host.is_empty() || url.host.contains(UNKNOWN)) {
            self.unresolved("has an address that is completed at run time");
        }
        self.follower.url(how, url);
    }

    pub fn mail(&mut self, addresses: &str) {
        self.declared().sends_outward = true;
        for address in addresses.split([',', ';', ' ']).filter(|address| address.contains('@')) {
            self.follower.mailed(address);
        }
    }

    pub fn shell(&mut self, text: &str) {
        // A script's path with no known start is left out, but here its end is worth having.
        let text = &text.replace(&format!(" {UNKNOWN}/"), &format!(" {SOME_FOLDER}/"));
        self.or_else("runs a command that could not be looked into", |it| _ = it.shell(text, &Stream::Unknown));
    }

    /// A command for a host of either kind.
    pub fn command(&mut self, text: &str) {
        if text.contains(UNKNOWN) {
            self.unresolved("runs a command that is completed at run time");
        }
        let lower = text.to_lowercase();
        match lower.contains(":\\") || [".exe", ".bat", ".cmd", "\\\\"].iter().any(|sign| lower.contains(sign)) {
            true => self.or_else("runs a command that could not be looked into", |it| it.batch(text)),
            false => self.shell(text),
        }
    }

    /// Another job, by its name or its definition's path.
    pub fn starts(&mut self, job: &str) {
        self.or_else("starts a job that is chosen at run time", |it| it.found.starts(job));
    }

    /// Lists a connection, and refers to its password if the definition holds one.
    pub fn connection(&mut self, name: &str, connection: &Connection) {
        let target = connection.file.clone().unwrap_or_else(|| connection.session.target());
        let target = if target.contains("://") { mask::url(&target) } else { target };
        let target = [&target, &connection.source].into_iter().find(|text| !text.is_empty());
        let text = target.map_or_else(|| label(name), |target| format!("{}: {}", label(name), label(target)));
        let listed = &mut self.declared().connections;
        if !text.is_empty() && listed.len() < MOST_LISTED && !listed.contains(&text) {
            listed.push(text);
        }
        if connection.has_password {
            let account = connection.account.rsplit('\\').next().unwrap_or_default();
            self.follower.inline_credential(account, &connection.session.target());
        }
    }

    pub fn owner(&mut self, who: &str, from: &str) {
        self.follower.found.owner(who.trim(), from);
    }

    pub fn finish(self) -> Declared {
        let mut declared = self.follower.found.declared();
        let Declared { reads, writes, named, flags, .. } = &mut declared;
        for list in [reads, writes, named, flags] {
            for dataset in list.iter_mut().filter(|it| it.name.starts_with(SOME_FOLDER.as_bytes())) {
                dataset.name.splice(..SOME_FOLDER.len(), UNKNOWN.bytes());
            }
            let mut seen = foldhash::HashSet::default();
            list.retain(|dataset| seen.insert(dataset.clone()));
        }
        declared
    }

    fn or_else(&mut self, why: &str, work: impl FnOnce(&mut Follower<'static>)) {
        let before = std::mem::take(&mut self.follower.found.opaque);
        work(&mut self.follower);
        if self.follower.found.opaque {
            self.unresolved(why);
        }
        self.follower.found.opaque |= before;
    }
}

/// A name that somebody typed, on one line and of bounded length.
pub fn label(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(LONGEST_LABEL).collect()
}

pub fn is_rooted(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/' | b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..])
}

/// What follows `file:`.
fn of_file_url(rest: &str) -> String {
    let rest = percent_encoding::percent_decode_str(rest).decode_utf8_lossy();
    match rest.strip_prefix("///").or(rest.strip_prefix("//").filter(|path| is_rooted(path))) {
        Some(path) if is_rooted(path) => path.to_owned(),
        Some(path) => format!("/{path}"),
        None => rest.into_owned(),
    }
}

/// With one kind of separator, and no `.` or `..`.
pub fn tidy(path: &str) -> String {
    let backslashed = path.replace('/', "\\");
    let separator = if is_windows(&backslashed) || path.starts_with('\\') { "\\" } else { "/" };
    let lead = backslashed.bytes().take(2).take_while(|byte| *byte == b'\\').count();
    let mut parts = Vec::new();
    for part in backslashed.split('\\').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." if parts.len() > usize::from(lead != 1) => _ = parts.pop(),
            ".." => {}
            part => parts.push(part),
        }
    }
    separator.repeat(lead) + &parts.join(separator)
}

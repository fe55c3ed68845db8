//! The programs that start an ETL tool's jobs, and databases' loaders.

use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_sql::Dialect;
use regex::Regex;

use super::options::Options;
use crate::scripts::found::Use;
use crate::scripts::{Connection, Follower, Session, Stream, UNKNOWN};

impl Follower<'_> {
    /// False if it is no such program. Several are scripts, which say nothing of the job that they start.
    pub(super) fn launcher(&mut self, first: &str, words: &[&str], input: &Stream) -> bool {
        let file = first.rsplit(['/', '\\']).next().unwrap_or(first);
        let name = file.rsplit_once('.').filter(|(_, ending)| among("exe sh bat cmd ps1", &ending.to_lowercase()));
        let name = name.map_or(file, |(name, _)| name);
        let given = |names| setting(words, names);
        match &*name.to_lowercase() {
            "dtexec" | "dtexecui" => self.dtexec(words),
            "pmcmd" => self.pmcmd(words),
            "kitchen" | "pan" | "hop-run" if given("file f job trans").is_some() => {
                let in_repository = given("job trans").map(|job| format!("{}/{job}", given("dir").unwrap_or_default()));
                self.start_file(given("file f").or(in_repository.as_deref()).unwrap_or(UNKNOWN));
                self.password(given("pass"), given("user"), &Session::default());
                self.files_of(Use::Write, given("logfile").as_slice());
            }
            "dsjob" => {
                self.password(given("password"), given("user"), &Session::at(Dialect::Generic, given("server"), None));
                if let [.., project, job] = words
                    && words.contains(&"-run")
                {
                    // What follows a dot tells one run of the job from another.
                    self.found.starts(&format!("{project}/{}", job.split('.').next().unwrap_or(job)));
                }
            }
            "excel" | "msaccess" => {
                self.start_file(words.iter().find(|word| word.contains('.')).unwrap_or(&UNKNOWN));
            }
            "sqlldr" => self.sqlldr(words),
            tool @ ("expdp" | "exp" | "impdp" | "imp") if words.iter().any(|word| word.contains('=')) => {
                self.data_pump(tool.starts_with("exp"), words)
            }
            "isql" => self.isql(words, input),
            // A job that Talend has built lies in a folder of its own name.
            _ => match name.strip_suffix("_run").filter(|job| first.rsplit(['/', '\\']).nth(1) == Some(job)) {
                Some(job) if !self.is_plain_script(first) => self.found.starts(job),
                _ => return false,
            },
        }
        true
    }

    fn is_plain_script(&self, word: &str) -> bool {
        self.path(word).and_then(|path| self.files.read(&path).ok()).is_some_and(|file| !file.text.contains("talend"))
    }

    fn start_file(&mut self, word: &str) {
        let path = self.path(word);
        self.found.starts(path.as_deref().unwrap_or(word));
        // Code is what the job's user can read, and only that may be opened for the job's sake.
        let code = &mut self.found.declared.code;
        code.extend(path.filter(|path| !code.contains(path) && self.files.read(path).is_ok()));
    }

    fn dtexec(&mut self, words: &[&str]) {
        let is_package = |word: &&str| unquoted(word).to_lowercase().ends_with(".dtsx");
        let package =
            setting(words, "f file sq sql d dts iss isserver package").or(words.iter().copied().find(is_package));
        self.found.starts(package.map_or(UNKNOWN, unquoted));
        let server = Session::at(Dialect::Tsql, setting(words, "ser server").map(unquoted), None);
        self.password(setting(words, "p password de decrypt"), setting(words, "u user"), &server);
        for pair in words.windows(2) {
            let option = pair[0].to_lowercase();
            if among("/conn /connection", &option) {
                let text = unquoted(pair[1].split_once(';').unwrap_or_default().1);
                let Connection { session, account, has_password, .. } = Connection::parse(text);
                self.password(has_password.then_some("given"), Some(&account), &session);
            }
            if among("/conn /connection /set /conf /configfile /envreference", &option)
                || among("/par /parameter", &option) && !pair[1].contains("ServerOption::")
            {
                self.found.unresolved("it gives a package settings that may change what that uses".to_owned());
            }
        }
    }

    fn pmcmd(&mut self, words: &[&str]) {
        self.password(setting(words, "p password"), setting(words, "u user"), &Session::default());
        let workflow = match words.first().map(|verb| verb.to_lowercase()).as_deref() {
            Some("startworkflow" | "scheduleworkflow" | "recoverworkflow") => words.last().copied(),
            Some("starttask") => setting(words, "w workflow"),
            Some(_) => return,
            None => None,
        };
        // Where the last word is an option's value, that may be the password.
        let flags = "-wait -nowait -recovery -norecovery";
        let is_value = |word| matches!(words, [.., option, last] if *last == word && option.starts_with('-') && !among(&format!("{flags} -w -workflow"), option));
        let workflow = workflow.filter(|word| !word.starts_with('-') && !is_value(*word)).unwrap_or(UNKNOWN);
        self.found
            .starts(&setting(words, "f folder").map_or(workflow.to_owned(), |folder| format!("{folder}/{workflow}")));
    }

    fn oracle_tool(&mut self, words: &[&str]) -> Session {
        let mut session = Session::of(Dialect::Oracle);
        let sign_in = keyword(words, "userid").or(words.first().copied().filter(|word| !word.contains('=')));
        sign_in.into_iter().for_each(|word| self.oracle_sign_in(word, &mut session));
        session
    }

    /// The words of a command, and then those of its `parfile`.
    fn with_parameter_file(&mut self, words: &[&str]) -> Vec<String> {
        let text = keyword(words, "parfile").and_then(|file| self.source(file)).unwrap_or_default();
        let text = text.replace(" = ", "=").replace(",\n", ",").replace(", ", ",");
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        words.iter().copied().chain(lines.flat_map(str::split_whitespace)).map(str::to_owned).collect()
    }

    fn sqlldr(&mut self, words: &[&str]) {
        static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)--.*|\binto\s+table\s+([\w."$#]+)|\binfile\s+['"]?([^\s'"]+)|\bbegindata\b(?s:.*)"#)
                .expect("a fixed pattern")
        });
        let words = self.with_parameter_file(words);
        let words: Vec<_> = words.iter().map(|word| word.trim_end_matches(',')).collect();
        let session = self.oracle_tool(&words);
        let data = keyword(&words, "data");
        self.files_of(Use::Read, data.as_slice());
        if let Some(table) = keyword(&words, "table") {
            return self.table(Use::Write, &session, table);
        }
        let control = keyword(&words, "control").or(words.get(1).copied().filter(|word| !word.contains('=')));
        let Some(text) = self.source(control.unwrap_or(UNKNOWN)) else { return };
        for found in CLAUSE.captures_iter(&text) {
            found.get(1).into_iter().for_each(|it| self.table(Use::Write, &session, &it.as_str().replace('"', "")));
            let file = found.get(2).map(|file| file.as_str()).filter(|file| *file != "*" && data.is_none());
            self.files_of(Use::Read, file.as_slice());
        }
    }

    fn data_pump(&mut self, exports: bool, words: &[&str]) {
        let words = self.with_parameter_file(words);
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let session = self.oracle_tool(&words);
        let (of_tables, of_file) = if exports { (Use::Read, Use::Write) } else { (Use::Write, Use::Read) };
        match keyword(&words, "tables") {
            Some(tables) => {
                for table in tables.trim_matches(['(', ')']).split(',') {
                    self.table(of_tables, &session, table.split(':').next().unwrap_or(table));
                }
            }
            None => self.found.unresolved("it copies whole schemas, whose tables it does not name".to_owned()),
        }
        self.files_of(of_file, keyword(&words, "file").as_slice());
        if keyword(&words, "dumpfile").is_some() {
            self.found.unresolved("its dump lies in a folder that only the database knows".to_owned());
        }
    }

    /// Sybase's takes options, and unixODBC's a source, an account and a password.
    fn isql(&mut self, words: &[&str], input: &Stream) {
        let options = Options::new(words, "-S -U -P -D -i -o -w -s -J -I -H");
        let dialect = if options.has("-S -U") { Dialect::Tsql } else { Dialect::Generic };
        let session = Session::at(dialect, options.get("-S"), options.get("-D"));
        let operand = |at: usize| options.operands.get(at).copied();
        self.password(options.get("-P").or(operand(2)), options.get("-U").or(operand(1)), &session);
        self.files_of(Use::Write, &options.all("-o"));
        self.statements(&session, &[], &options.all("-i"), input);
    }
}

/// The value in `-name value`, `-name=value` or `/name:value`, in any letter case.
fn setting<'a>(words: &[&'a str], names: &str) -> Option<&'a str> {
    words.iter().enumerate().find_map(|(at, word)| {
        let option = word.strip_prefix(['-', '/'])?.trim_start_matches('-');
        let (name, value) = option.split_once(['=', ':']).map_or((option, None), |(name, value)| (name, Some(value)));
        among(names, &name.to_lowercase()).then(|| value.or(words.get(at + 1).copied()))?
    })
}

/// The value in `name=value`.
fn keyword<'a>(words: &[&'a str], name: &str) -> Option<&'a str> {
    let mut pairs = words.iter().filter_map(|word| word.split_once('='));
    pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches(['"', '\'']))
}

/// SQL Server Agent writes `"\"value\""`.
fn unquoted(word: &str) -> &str {
    word.trim_start_matches("\\\"").trim_matches('"').trim_end_matches('\\')
}

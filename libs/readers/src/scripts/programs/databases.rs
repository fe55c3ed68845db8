//! Databases' command-line clients.

use dimout_model::command::among;
use dimout_model::mask;
use dimout_sql::Dialect;

use super::options::Options;
use crate::scripts::found::Use;
use crate::scripts::sql::Session;
use crate::scripts::{Follower, Stream, UNKNOWN};

impl Follower<'_> {
    /// False if it is no such client.
    pub(super) fn database_client(&mut self, name: &str, words: &[&str], input: &Stream) -> bool {
        match name {
            "psql" | "pg_dump" => self.postgres(name, words, input),
            "mysql" | "mariadb" | "mysqldump" | "mariadb-dump" => self.mysql(name, words, input),
            "sqlplus" => {
                let mut session = Session::of(Dialect::Oracle);
                let operands = Options::new(words, "-M -m").operands;
                for word in operands.iter().take(2) {
                    match word.strip_prefix('@') {
                        Some(script) => self.sql_file(&session, script),
                        None => self.oracle_sign_in(word, &mut session),
                    }
                }
                if !matches!(input, Stream::Unknown) || !operands.iter().any(|word| word.starts_with('@')) {
                    self.statements(&session, &[], &[], input);
                }
            }
            "sqlcmd" | "osql" | "bcp" => {
                let options = Options::new(words, "-S -U -P -d -Q -q -i -o -s -v -h -t -r -f -w");
                let session = Session::at(Dialect::Tsql, options.get("-S"), options.get("-d"));
                self.password(options.get("-P"), options.get("-U"), &session);
                self.files_of(Use::Write, &options.all("-o"));
                match options.operands[..] {
                    [subject, way, file, ..] if name == "bcp" => {
                        match &*way.to_lowercase() {
                            "queryout" => self.sql(&session, subject),
                            way => self.table(
                                if way == "in" { Use::Write } else { Use::Read },
                                &session,
                                &subject.replace(['[', ']'], ""),
                            ),
                        }
                        self.file(if way.eq_ignore_ascii_case("in") { Use::Read } else { Use::Write }, file);
                    }
                    _ => self.statements(&session, &options.all("-Q -q"), &options.all("-i"), input),
                }
            }
            "bteq" | "fastexport" | "fexp" | "fastload" | "mload" => {
                self.statements(&Session::of(Dialect::Teradata), &[], &[], input)
            }
            "hive" | "beeline" | "spark-sql" | "impala-shell" => {
                let options =
                    Options::new(words, "-e -q -f -i -u -n -p -d -hiveconf -hivevar --hiveconf --hivevar --database");
                let dialect = if name == "spark-sql" { Dialect::Spark } else { Dialect::Hive };
                let session = Session::at(dialect, None, options.get("--database"));
                self.password(options.get("-p"), options.get("-n"), &session);
                self.statements(&session, &options.all("-e -q"), &options.all("-f"), input);
            }
            _ => return false,
        }
        if !among("psql pg_dump mysql mariadb mysqldump mariadb-dump", name) {
            self.client_signs_in(Dialect::Generic, &[("host", Some(name))], None);
        }
        true
    }

    fn postgres(&mut self, name: &str, words: &[&str], input: &Stream) {
        let own =
            if name == "psql" { "-c -o -v -P -R -L --command --output --set" } else { "-t -T -n -N -Z -j --table" };
        let options = Options::new(words, &format!("-h -p -U -d -f -F --host --port --username --dbname --file {own}"));
        let or = |given: Option<&str>, variable| given.or(self.variable(variable)).map(str::to_owned);
        let (host, user) = (or(options.get("-h --host"), "PGHOST"), or(options.get("-U --username"), "PGUSER"));
        let database = or(options.get("-d --dbname").or(options.operands.first().copied()), "PGDATABASE");
        let mut session = Session::at(Dialect::Postgres, host.as_deref(), database.as_deref());
        self.connection(database.as_deref().unwrap_or_default(), &mut session);
        self.pgpass(&session, user.as_deref());
        let given = [
            ("host", options.get("-h --host")),
            ("port", options.get("-p --port")),
            ("user", options.get("-U --username").or(options.operands.get(1).copied())),
            ("db", options.get("-d --dbname").or(options.operands.first().copied())),
        ];
        self.client_signs_in(Dialect::Postgres, &given, None);
        let url = database.as_deref().and_then(mask::Url::parse);
        self.database_account(url.map(|url| url.account).or(user.as_deref()), &session);
        if name == "psql" {
            self.statements(&session, &options.all("-c --command"), &options.all("-f --file"), input);
            self.files_of(Use::Write, &options.all("-o --output"));
        } else {
            options
                .all("-t --table")
                .iter()
                .for_each(|table| self.table(Use::Read, &session, &table.replace('*', UNKNOWN)));
            self.files_of(Use::Write, &options.all("-f --file"));
        }
    }

    fn mysql(&mut self, name: &str, words: &[&str], input: &Stream) {
        // The password is joined to its -p, and is no more options. Where it stands apart by mistake,
        // it is no database.
        let is_apart = |at: usize| at > 0 && among("-p --password", words[at - 1]) && !words[at].starts_with('-');
        let words = (0..words.len()).filter(|at| !is_apart(*at)).map(|at| words[at]);
        let (passwords, words): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with("-p"));
        let options =
            Options::new(&words, "-h -u -P -D -e -S -r -w --host --user --port --database --execute --socket --where");
        let database = options.get("-D --database").or(options.operands.first().copied());
        let session = Session::at(Dialect::Mysql, options.get("-h --host"), database);
        let password = passwords.first().map(|word: &&str| &word[2..]).or(options.get("--password"));
        self.password(password, options.get("-u --user"), &session);
        let defaults = options.get("--defaults-file --defaults-extra-file");
        self.my_cnf(defaults, &session);
        let given = [
            ("host", options.get("-h --host")),
            ("port", options.get("-P --port")),
            ("socket", options.get("-S --socket")),
            ("user", options.get("-u --user")),
            ("password", password),
            ("db", database),
        ];
        self.client_signs_in(Dialect::Mysql, &given, defaults);
        self.database_account(options.get("-u --user"), &session);
        if among("mysql mariadb", name) {
            self.statements(&session, &options.all("-e --execute"), &[], input);
        } else if !options.has("-B --databases") {
            options.operands.iter().skip(1).for_each(|table| self.table(Use::Read, &session, table));
        }
        self.files_of(Use::Write, &options.all("--result-file"));
    }

    /// Takes the host and database from a URL, or from `key=value` pairs.
    pub(in crate::scripts) fn connection(&mut self, text: &str, session: &mut Session) {
        if let Some(url) = mask::Url::parse(text) {
            *session = Session::at(session.dialect, Some(url.host), url.path.strip_prefix('/'));
            self.password(url.has_password.then_some(mask::HIDDEN), Some(url.account), session);
        } else if text.contains('=') {
            let pairs = || text.split([' ', ';', ':']).filter_map(|pair| pair.split_once('='));
            let get = |keys| pairs().find(|(key, _)| among(keys, &key.to_lowercase())).map(|(_, value)| value);
            *session = Session::at(session.dialect, get("host server"), get("dbname database db"));
            self.password(get("password pwd"), get("user uid"), session);
        }
    }

    pub(in crate::scripts) fn oracle_sign_in(&mut self, word: &str, session: &mut Session) {
        if let Some((account, database)) = mask::oracle_sign_in(word) {
            *session = Session::at(session.dialect, None, database.rsplit('/').next());
            self.inline_credential(account, database);
        }
    }

    pub(in crate::scripts) fn password(&mut self, password: Option<&str>, account: Option<&str>, session: &Session) {
        self.secret(password.unwrap_or_default());
        if password.is_some_and(|password| !password.is_empty() && password != UNKNOWN) {
            self.inline_credential(account.unwrap_or_default(), &session.target());
        }
    }

    /// A client reads its input only if it is given neither text nor files.
    pub(super) fn statements(&mut self, session: &Session, texts: &[&str], files: &[&str], input: &Stream) {
        texts.iter().for_each(|text| self.sql(session, text));
        files.iter().filter(|file| **file != "-").for_each(|file| self.sql_file(session, file));
        match input {
            _ if !texts.is_empty() || files.iter().any(|file| *file != "-") => {}
            Stream::Text(text) => self.sql(session, text),
            Stream::File(path) => self.sql_file(session, path),
            Stream::Edited(path) => {
                self.found.opaque = true;
                self.sql_file(session, path);
            }
            Stream::Unknown | Stream::Listing(_) => self.found.opaque = true,
        }
    }
}

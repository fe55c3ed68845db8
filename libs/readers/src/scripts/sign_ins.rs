//! How a job signs in to its databases, secrets included. They are gathered only on request, so
//! that they can be tried and masked on the job's own host.

use dimout_model::command::among;
use dimout_sql::Dialect;
use percent_encoding::percent_decode_str;

use super::{Follower, UNKNOWN};

/// It has no `Debug`, so that it cannot be logged.
#[derive(Default)]
pub struct Secrets {
    /// Each secret that was met, and the file that holds it.
    pub values: Vec<(String, String)>,
    pub sign_ins: Vec<SignIn>,
    /// The scripts and settings files that were followed.
    pub code: Vec<String>,
}

/// Empty: the client's default.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SignIn {
    pub dialect: Dialect,
    pub host: String,
    pub port: String,
    pub socket: String,
    pub database: String,
    pub account: String,
    pub password: String,
    /// The file that holds the password.
    pub place: String,
    /// The client ignores that file unless it is private.
    pub is_pgpass: bool,
}

impl SignIn {
    /// Whether the code alone says all that is needed to try it.
    pub fn is_known(&self) -> bool {
        let parts = [&self.host, &self.port, &self.socket, &self.database, &self.account, &self.password];
        !parts.iter().any(|part| part.contains(UNKNOWN))
    }

    /// By any client's name for the setting.
    pub(super) fn set(&mut self, key: &str, value: &str) {
        let key = key.to_lowercase();
        let part = match &*key {
            "host" | "hostaddr" | "server" | "service" => &mut self.host,
            "port" => &mut self.port,
            "socket" | "unix_socket" | "mysql_socket" => &mut self.socket,
            "dbname" | "database" | "db" => &mut self.database,
            "user" | "username" | "uid" => &mut self.account,
            "password" | "passwd" | "pwd" => &mut self.password,
            _ => return,
        };
        // A service's settings are in a file that is not followed.
        (if key == "service" { UNKNOWN } else { value }).clone_into(part);
    }

    /// Takes in a URL, or `key=value` pairs. False if it is neither.
    pub(super) fn set_all(&mut self, text: &str) -> bool {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let Some((_, rest)) = text.split_once("://") else {
            let words = shell_words::split(&text.replace(';', " ")).unwrap_or_default();
            for (key, value) in words.iter().filter_map(|word| word.split_once('=')) {
                self.set(key.rsplit(':').next().unwrap_or(key), value);
            }
            return text.contains('=');
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (who, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (server, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (account, password) = who.split_once(':').unwrap_or((who, ""));
        let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
        let host = host.trim_matches(['[', ']']);
        let parts = [("user", account), ("password", password), ("host", host), ("port", port), ("db", database)];
        for (key, value) in parts.into_iter().chain(query.split('&').filter_map(|pair| pair.split_once('='))) {
            if !value.is_empty() {
                self.set(key, &decoded(value));
            }
        }
        true
    }
}

impl Follower<'_> {
    pub(super) fn keeps_secrets(&self) -> bool {
        self.found.secrets.is_some()
    }

    pub(super) fn secret(&mut self, value: &str) {
        if let Some(secrets) = self.found.secrets.as_mut().filter(|_| !value.is_empty() && !value.contains(UNKNOWN)) {
            secrets.values.push((value.to_owned(), self.scope.place.clone()));
        }
    }

    /// What `$(cat FILE)` gives, where that may be a password.
    pub(super) fn secret_file(&mut self, word: &str) -> Option<String> {
        let path = self.path(word).filter(|_| self.keeps_secrets())?;
        let text = self.files.read(&path).ok()?.text.trim_end_matches('\n').to_owned();
        if text.contains('\n') {
            return None;
        }
        self.found.secrets.as_mut()?.values.push((text.clone(), path));
        Some(text)
    }

    /// A command-line client, given these options, each with the setting that it stands for.
    pub(super) fn client_signs_in(&mut self, dialect: Dialect, given: &[(&str, Option<&str>)], defaults: Option<&str>) {
        let mut sign_in = SignIn { dialect, ..SignIn::default() };
        if dialect == Dialect::Mysql && self.keeps_secrets() {
            self.option_file(&mut sign_in, defaults);
        }
        for (key, value) in given {
            if let Some(value) = value.filter(|value| !(*key == "db" && sign_in.set_all(value))) {
                sign_in.set(key, value);
            }
        }
        self.signs_in(sign_in);
    }

    /// A call of a driver's `connect`.
    pub(super) fn code_signs_in(&mut self, call: &str, arguments: &[(String, String)]) {
        let first = arguments.first().filter(|(key, _)| key.is_empty() || key == "dsn").map(|(_, value)| &**value);
        let driver = format!("{call} {}", first.unwrap_or_default().split(['/', '=']).next().unwrap_or_default());
        let names = |words: &[&str]| words.iter().any(|word| driver.to_lowercase().contains(word));
        let mut sign_in = SignIn::default();
        if names(&["psycopg", "postgres", "pg8000", "asyncpg", "dbi:pg"]) {
            sign_in.dialect = Dialect::Postgres;
        } else if names(&["mysql", "mariadb"]) {
            sign_in.dialect = Dialect::Mysql;
        }
        if first.is_some_and(|first| !sign_in.set_all(first)) || arguments.iter().all(|(_, value)| value == UNKNOWN) {
            sign_in.host = UNKNOWN.to_owned();
        }
        arguments.iter().for_each(|(key, value)| sign_in.set(key, value));
        if let ([_, (_, account), (_, password), ..], true) = (arguments, names(&["dbi:"])) {
            (sign_in.account, sign_in.password) = (account.clone(), password.clone());
        }
        if sign_in.dialect != Dialect::Generic || !sign_in.password.is_empty() {
            self.signs_in(sign_in);
        }
    }

    /// Fills in what the client would.
    fn signs_in(&mut self, mut it: SignIn) {
        if !self.keeps_secrets() {
            return;
        }
        let usual = |part: &mut String, names: &[&str]| {
            if part.is_empty() {
                names.iter().find_map(|name| self.variable(name)).unwrap_or_default().clone_into(part);
            }
        };
        if it.dialect == Dialect::Postgres {
            if self.variable("PGSERVICE").is_some() {
                it.set("service", "");
            }
            usual(&mut it.host, &["PGHOST"]);
            usual(&mut it.port, &["PGPORT"]);
            usual(&mut it.account, &["PGUSER", "USER"]);
            usual(&mut it.database, &["PGDATABASE"]);
            usual(&mut it.password, &["PGPASSWORD"]);
            if it.database.is_empty() {
                it.database.clone_from(&it.account);
            }
            if it.password.is_empty() {
                self.password_file(&mut it);
            }
        } else if it.dialect == Dialect::Mysql {
            usual(&mut it.host, &["MYSQL_HOST"]);
            usual(&mut it.port, &["MYSQL_TCP_PORT"]);
            usual(&mut it.account, &["USER"]);
            usual(&mut it.password, &["MYSQL_PWD"]);
        }
        self.secret(&it.password);
        let Some(secrets) = &mut self.found.secrets else { return };
        let first_met = secrets.values.iter().find(|(value, _)| *value == it.password);
        it.place = first_met.map(|(_, place)| place.clone()).unwrap_or_default();
        if !secrets.sign_ins.contains(&it) {
            secrets.sign_ins.push(it);
        }
    }

    /// The first line of `.pgpass` that fits, as libpq reads it.
    fn password_file(&mut self, it: &mut SignIn) {
        let Some((path, text)) = self.pgpass_file() else { return };
        let host = if it.host.is_empty() || it.host.starts_with('/') { "localhost" } else { &it.host };
        let wanted = [host, if it.port.is_empty() { "5432" } else { &it.port }, &it.database, &it.account];
        let password = text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let line = line.replace("\\\\", "\0").replace("\\:", "\u{1}");
            let mut fields = line.split(':').map(|field| field.replace('\0', "\\").replace('\u{1}', ":"));
            let fits = wanted.iter().all(|wanted| fields.next().is_some_and(|field| field == "*" || field == *wanted));
            fields.next().filter(|_| fits)
        });
        if let (Some(password), Some(secrets)) = (password, &mut self.found.secrets) {
            secrets.values.push((password.clone(), path));
            (it.password, it.is_pgpass) = (password, true);
        }
    }

    fn option_file(&mut self, it: &mut SignIn, given: Option<&str>) {
        let Some((path, text)) = self.my_cnf_file(given) else { return };
        let mut group = "";
        for line in text.lines().map(str::trim) {
            if let Some(name) = line.strip_prefix('[') {
                group = name.split(']').next().unwrap_or(name);
            } else if let Some((key, value)) = line.split_once('=')
                && among("client mysql client-server client-mariadb mariadb-client", group)
            {
                let value = value.trim();
                let quoted =
                    ['"', '\''].iter().find_map(|quote| Some(value.strip_prefix(*quote)?.rsplit_once(*quote)?.0));
                it.set(key.trim(), quoted.unwrap_or_else(|| value.split('#').next().unwrap_or(value).trim()));
            }
        }
        if let Some(secrets) = self.found.secrets.as_mut().filter(|_| !it.password.is_empty()) {
            secrets.values.push((it.password.clone(), path));
        }
    }
}

#[cfg(test)]
mod tests {
    use dimout_model::Failure;

    use crate::schedulers::Job;
    use crate::scripts::{Files, Text, secrets};

    const FILES: [(&str, &str); 5] = [
        ("/home/etl/.pgpass", "# a\ndb01:5433:*:etl:other\ndb01:*:dwh:etl:a\\:b\\\\\n*:*:*:*:last\n"),
        ("/home/etl/.my.cnf", "[mysqld]\nuser=mysql\n[client]\r\nuser = rep\npassword = \"x#y\" # old\n"),
        ("/etc/etl.env", "export PGPASSWORD='from env' PGHOST=db02\n"),
        ("/etc/etl.pw", "from-file\n"),
        ("/opt/a.py", "import psycopg2\npsycopg2.connect(host='db03', port='6', user='py', password='snake')\n"),
    ];

    struct Host;

    impl Files for Host {
        fn read(&self, path: &str) -> Result<Text, Failure> {
            let found = FILES.iter().find(|(known, _)| *known == path).ok_or_else(|| Failure::not_found("no"))?;
            Ok(Text { text: found.1.into(), owner: String::new() })
        }

        fn exists(&self, path: &str) -> bool {
            self.read(path).is_ok()
        }

        fn is_folder(&self, _: &str) -> bool {
            false
        }
    }

    #[test]
    fn a_password_is_found_where_the_client_would_find_it() {
        for (command, expected) in [
            ("psql -h db01 -d dwh -c x", "etl@db01:/dwh a:b\\ /home/etl/.pgpass"),
            ("psql -h db01 -p 5433 -c x", "etl@db01:5433/etl other /home/etl/.pgpass"),
            (". /etc/etl.env; psql dwh bi", "bi@db02:/dwh from env /etc/etl.env"),
            ("PGPASSWORD=$(cat /etc/etl.pw) psql -U u dwh", "u@:/dwh from-file /etc/etl.pw"),
            ("psql 'postgres://u:p%40w@db04:7/d?sslmode=require'", "u@db04:7/d p@w the command"),
            ("psql \"host=h user=u password='a b' dbname=d\"", "u@h:/d a b the command"),
            ("mysql -h db05 shop -e x", "rep@db05:/shop x#y /home/etl/.my.cnf"),
            ("DB_PASS=inline; mysql -uroot -p$DB_PASS -P 9 shop", "root@:9/shop inline the command"),
            ("python3 /opt/a.py", "py@db03:6/py snake /opt/a.py"),
            ("PGPASSWORD=$(vault read x) psql dwh", "unknown"),
        ] {
            let found = secrets(&Job::new("cron", "etl", "", command), "/home/etl", &Host).sign_ins;
            let [it] = &found[..] else { panic!("{command}: {} sign-ins", found.len()) };
            let line = format!("{}@{}:{}/{} {} {}", it.account, it.host, it.port, it.database, it.password, it.place);
            assert_eq!(if it.is_known() { &line } else { "unknown" }, expected, "{command}");
        }
    }
}

//! References to the credentials that a job relies on: kind, account, place and expiry, never the secret.

use dimout_model::clock::SECOND;
use dimout_model::command::{among, file_name};
use dimout_model::findings::Credential;
use dimout_model::mask;

use super::sql::Session;
use super::{Follower, UNKNOWN};

impl Follower<'_> {
    fn credential(&mut self, kind: &str, place: &str, account: &str, target: &str, expires: Option<i64>) {
        // What follows an account in `account:password` or `account/password` is the secret.
        let account = account.split([':', '/']).next().unwrap_or_default();
        let is_name = |text: &&str| text.split(['/', '@', ':']).filter(|part| !part.is_empty()).all(mask::is_name);
        let [account, target] = [account, target].map(|text| Some(text).filter(is_name).unwrap_or_default().to_owned());
        self.found.not_data.insert(place.to_owned());
        self.found.credential(Credential { kind: kind.to_owned(), account, place: place.to_owned(), target, expires });
    }

    /// A password that is written in the file that is being followed.
    pub(super) fn inline_credential(&mut self, account: &str, target: &str) {
        self.credential("inline", &self.scope.place.clone(), account, target, None);
    }

    /// An account that a client is given, where nothing else has told of it.
    pub(super) fn database_account(&mut self, account: Option<&str>, session: &Session) {
        let (known, target) = (&self.found.declared.credentials, session.target());
        let is_new = |account: &&str| !known.iter().any(|it| it.account == *account && !it.target.is_empty());
        if let Some(account) = account.filter(|account| mask::is_name(account)).filter(is_new) {
            self.credential("database", &self.scope.place.clone(), account, &target, None);
        }
    }

    pub(super) fn credential_variable(&mut self, name: &str, value: &str) {
        if mask::is_secret_name(name) && !value.is_empty() && !value.contains(UNKNOWN) {
            // `DB_PASSWORD` goes with `DB_USER`.
            let stem = name.to_uppercase().find("PASS").and_then(|at| name.get(..at));
            let account =
                stem.and_then(|stem| ["USER", "user"].iter().find_map(|user| self.variable(&format!("{stem}{user}"))));
            let account = account.unwrap_or_default().to_owned();
            self.inline_credential(&account, "");
        }
    }

    /// Notes the file if its name says that it holds a credential.
    pub(super) fn credential_file(&mut self, path: &str) -> bool {
        let name = file_name(path);
        let kind = match name.rsplit('.').next().unwrap_or(name) {
            "pgpass" => "pgpass",
            "netrc" => "netrc",
            "keytab" => "keytab",
            ending if among("pem crt cer p12 pfx jks", ending) => "certificate",
            _ if path.contains("/.ssh/") && !among("known_hosts config", name) => "ssh-key",
            ending if among("key pass password passwd pwd pw secret token", ending) && path != "/etc/passwd" => {
                "secret-file"
            }
            _ => return false,
        };
        self.key_file(kind, path, "", "");
        true
    }

    pub(super) fn key_file(&mut self, kind: &str, word: &str, account: &str, target: &str) {
        let Some(path) = self.path(word) else { return };
        let file = Some(&path).filter(|_| kind == "certificate").and_then(|path| self.files.read(path).ok());
        let expires = file.and_then(|file| {
            let blocks = x509_parser::pem::Pem::iter_from_buffer(file.text.as_bytes()).map_while(Result::ok);
            blocks.filter_map(|block| Some(block.parse_x509().ok()?.validity().not_after.timestamp() * SECOND)).min()
        });
        self.credential(kind, &path, account, target, expires);
    }

    pub(super) fn ssh_key(&mut self, given: Option<&str>, account: &str, host: &str) {
        let usual = ["id_rsa", "id_ecdsa", "id_ed25519", "id_dsa"]
            .iter()
            .filter_map(|key| self.at_home(&format!(".ssh/{key}")));
        for key in
            given.map_or_else(|| usual.filter(|key| self.files.exists(key)).collect(), |key| vec![key.to_owned()])
        {
            self.key_file("ssh-key", &key, account, host);
        }
    }

    /// The entries that could serve this session.
    pub(super) fn pgpass(&mut self, session: &Session, user: Option<&str>) {
        let Some((path, text)) = self.pgpass_file() else { return };
        let fits = |entry: &str, wanted: &str| entry == "*" || wanted.is_empty() || entry == wanted;
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let [host, port, database, account, _, ..] = line.split(':').collect::<Vec<_>>()[..] else { continue };
            let is_sound = port == "*" || port.parse::<u16>().is_ok();
            if is_sound
                && fits(host, &session.host)
                && fits(database, &session.database)
                && fits(account, user.unwrap_or_default())
            {
                let target = Session::at(session.dialect, Some(host), Some(database)).target();
                self.credential("pgpass", &path, account, &target, None);
            }
        }
    }

    pub(super) fn my_cnf(&mut self, given: Option<&str>, session: &Session) {
        let Some((path, text)) = self.my_cnf_file(given) else { return };
        let get = |wanted: &str| {
            let mut pairs = text.lines().filter_map(|line| line.split_once('='));
            pairs.find(|(name, _)| name.trim() == wanted).map(|(_, value)| value.trim().trim_matches(['"', '\'']))
        };
        if get("password").is_some() {
            self.credential(
                "my.cnf",
                &path,
                get("user").unwrap_or_default(),
                get("host").unwrap_or(&session.target()),
                None,
            );
        }
    }

    pub(super) fn netrc(&mut self, host: &str) {
        let Some((path, text)) = self.private_file(self.at_home(".netrc")) else { return };
        let words: Vec<_> = text.split_whitespace().collect();
        let Some(start) = words.windows(2).position(|pair| pair == ["machine", host]) else { return };
        let mut entry = words[start + 2..].chunks_exact(2).take_while(|pair| pair[0] != "machine");
        self.credential("netrc", &path, entry.find(|pair| pair[0] == "login").map_or("", |pair| pair[1]), host, None);
    }

    pub(super) fn pgpass_file(&self) -> Option<(String, String)> {
        self.private_file(
            self.variable("PGPASSFILE").and_then(|path| self.path(path)).or_else(|| self.at_home(".pgpass")),
        )
    }

    pub(super) fn my_cnf_file(&self, given: Option<&str>) -> Option<(String, String)> {
        self.private_file(given.map_or_else(|| self.at_home(".my.cnf"), |path| self.path(path)))
    }

    fn at_home(&self, name: &str) -> Option<String> {
        self.path(&format!("{}/{name}", self.variable("HOME")?))
    }

    fn private_file(&self, path: Option<String>) -> Option<(String, String)> {
        path.and_then(|path| self.files.read(&path).ok().map(|file| (path, file.text)))
    }
}

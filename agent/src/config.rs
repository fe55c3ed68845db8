//! `agent.toml`: the host's own say over what the agent looks at and what it may change.

mod limits;
mod mistakes;

use std::path::{Path, PathBuf};

use dimout_model::{Failure, Millis, Result, duration};
use dimout_proto::proxy::Proxy;
pub use limits::Limits;
pub use mistakes::nearest;
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where to look for schedulers, scripts and accounts. Absolute, with links resolved.
    pub root: PathBuf,
    /// False: the host is its files alone. This machine's processes, connections and opens are not looked at.
    pub watch_machine: bool,
    /// Absolute, as this process sees them.
    pub shares: Vec<PathBuf>,
    /// Patterns; absolute, as this process sees them.
    pub logs: Vec<PathBuf>,
    /// The way to the coordinator, where there is no direct one.
    #[serde(deserialize_with = "proxy")]
    pub proxy: Option<Proxy>,
    pub proxy_password_file: Option<PathBuf>,
    pub limits: Limits,
    #[serde(rename = "database")]
    pub databases: Vec<Database>,
    /// Absent: the agent only observes.
    pub allow: Option<Allow>,
}

#[derive(Clone, Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub struct Database {
    pub name: String,
    /// It may hold a password.
    pub url: String,
    pub password_file: Option<PathBuf>,
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Database").field("name", &self.name).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    #[serde(deserialize_with = "patterns")]
    pub brownout: Vec<String>,
    #[serde(deserialize_with = "length")]
    pub longest: Option<Millis>,
    #[serde(deserialize_with = "patterns")]
    pub pause: Vec<String>,
    #[serde(deserialize_with = "patterns")]
    pub run: Vec<String>,
    pub actions: Option<PathBuf>,
    /// The files and tables that shadow runs may compare.
    #[serde(deserialize_with = "patterns")]
    pub compare: Vec<String>,
    /// Whether comparisons may tell the coordinator of keys, cells and amounts.
    pub values: bool,
}

fn length<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Millis>, D::Error> {
    parsed(deserializer, duration::parse).map(Some)
}

fn proxy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Proxy>, D::Error> {
    parsed(deserializer, Proxy::parse)
}

fn parsed<'de, D: Deserializer<'de>, T>(deserializer: D, parse: fn(&str) -> Result<T>) -> Result<T, D::Error> {
    parse(&String::deserialize(deserializer)?)
        .map_err(|failure| D::Error::custom(format!("{failure}; {}", failure.hint.as_deref().unwrap_or(""))))
}

/// The one line of a file that holds a password.
pub fn password_in(file: Option<&PathBuf>) -> Result<Option<String>> {
    let text = file.map(fs_err::read).transpose()?.map(|bytes| dimout_readers::text::to_string(&bytes));
    Ok(text.map(|text| text.trim_end_matches(['\r', '\n']).to_owned()))
}

fn patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let patterns = Vec::<String>::deserialize(deserializer)?;
    let wrong = patterns.iter().find_map(|pattern| globset::Glob::new(pattern).err());
    wrong.map_or(Ok(patterns), |error| Err(D::Error::custom(error)))
}

impl Default for Config {
    fn default() -> Self {
        Self {
            root: dimout_os::WHOLE_HOST.into(),
            watch_machine: true,
            shares: Vec::new(),
            logs: Vec::new(),
            proxy: None,
            proxy_password_file: None,
            limits: Limits::default(),
            databases: Vec::new(),
            allow: None,
        }
    }
}

fn root_at(root: &Path) -> Result<PathBuf> {
    if cfg!(windows) {
        return Err(Failure::invalid("on Windows the agent watches its own machine, and takes no `root`")
            .hint("leave the key out; `dimout scan --root` reads another machine's disk"));
    }
    root.canonicalize().ok().filter(|root| root.is_dir()).ok_or_else(|| {
        Failure::invalid(format!("root = \"{}\" is not a folder", root.display()))
            .hint("name the folder that holds the host's etc, or leave the key out")
    })
}

impl Config {
    /// Reads `path`, or else the file in the usual place if there is one.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let usual = crate::os::system::usual_settings();
        let Some(path) = path.or(Some(&*usual).filter(|usual| usual.exists())) else {
            return Ok(Self::default());
        };
        dimout_os::check_not_planted(path)?;
        let text = dimout_readers::text::to_string(&fs_err::read(path)?);
        let placed = |at: Option<usize>, failure| mistakes::placed(path, &text, at.unwrap_or(0), failure);
        let config: Self = toml::from_str(&text)
            .map_err(|error| placed(error.span().map(|span| span.start), mistakes::explained(&error)))?;
        let root = || Some(toml::de::DeTable::parse(&text).ok()?.get_ref().get("root")?.span().start);
        config
            .resolved(std::path::absolute(path)?.parent().unwrap_or(Path::new("/")))
            .map_err(|why| placed(root(), why))
    }

    /// Relative paths start from `folder`, where the file lies.
    fn resolved(mut self, folder: &Path) -> Result<Self> {
        if self.root != Path::new(dimout_os::WHOLE_HOST) {
            self.root = root_at(&folder.join(&self.root))?;
        }
        self.shares = self.shares.iter().map(|share| self.located(&folder.join(share))).collect();
        self.logs = self.logs.iter().map(|log| self.located(&folder.join(log))).collect();
        self.proxy_password_file = self.proxy_password_file.map(|file| folder.join(file));
        for database in &mut self.databases {
            database.password_file = database.password_file.take().map(|file| folder.join(file));
        }
        if let Some(allow) = &mut self.allow {
            allow.actions = allow.actions.take().map(|actions| folder.join(actions));
        }
        Ok(self)
    }

    /// `DIMOUT_PROXY` overrules the file.
    pub fn route(&self) -> Result<Option<Proxy>> {
        Proxy::of_environment().unwrap_or_else(|| {
            let with_password = |proxy: Proxy| Ok(proxy.with_password(password_in(self.proxy_password_file.as_ref())?));
            self.proxy.clone().map(with_password).transpose()
        })
    }

    /// A configured path or pattern as written, unless it is to be found only under `root`.
    fn located(&self, path: &Path) -> PathBuf {
        let is_literal = |part: &&Path| !part.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?[{".contains(byte));
        let literal = path.ancestors().find(is_literal).unwrap_or(path);
        let rest = path.strip_prefix(literal).unwrap_or(path);
        let found = literal.canonicalize().or_else(|_| self.local(literal).canonicalize());
        found.map_or_else(|_| path.to_owned(), |found| dimout_os::plain(found).join(rest)).components().collect()
    }

    /// Where this process finds a path that the host names.
    pub fn local(&self, on_host: &Path) -> PathBuf {
        dimout_os::beneath(&self.root, on_host)
    }

    /// How the host, and so a finding, names a path that this process sees.
    pub fn on_host(&self, local: &Path) -> PathBuf {
        local.strip_prefix(&self.root).map_or_else(|_| local.to_owned(), |inside| Path::new("/").join(inside))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(folder: &Path, text: &str) -> Result<Config> {
        fs_err::write(folder.join("agent.toml"), text).unwrap();
        Config::load(Some(&folder.join("agent.toml")))
    }

    #[test]
    fn reads_every_key() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("host");
        fs_err::create_dir_all(root.join("only-under-root/logs")).unwrap();
        let text = "\u{feff}root = 'host'\r\nshares = ['/only-under-root/']\r\nlogs = ['/only-under-root/logs/*.log']\r\n\
            proxy = 'etl:hunter2@squid:3128'\n[limits]\ncpu = '20%'\nmemory = '64 MB'\ndisk = '1GiB'\n\
            [[database]]\nname = 'dwh'\nurl = 'postgres://a:hunter2@b/c'\npassword_file = '/p'\n\
            [allow]\nbrownout = ['/srv/**']\nlongest = '24h'\npause = ['a']\nrun = ['b']\nactions = '/c'\n";
        let config = load(folder.path(), text).unwrap();
        assert_eq!(config.shares, [root.join("only-under-root")]);
        assert_eq!(config.logs, [root.join("only-under-root/logs/*.log")]);
        assert_eq!(config.on_host(&config.shares[0]), Path::new("/only-under-root"));
        assert_eq!(config.on_host(Path::new("/elsewhere")), Path::new("/elsewhere"));
        assert!(!format!("{config:?}").contains("hunter2"));
        assert_eq!((config.limits.cpu, config.limits.memory, config.limits.for_outbox()), (0.2, 64_000_000, 1 << 28));
        assert_eq!(config.allow.unwrap().longest, Some(86_400_000));
    }

    #[test]
    fn a_file_saved_as_utf_16_reads_the_same() {
        let folder = tempfile::tempdir().unwrap();
        let text = "\u{feff}[allow]\r\nrun = ['é']\r\nactions = 'own'\r\n".encode_utf16();
        fs_err::write(folder.path().join("agent.toml"), text.flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
        let allow = Config::load(Some(&folder.path().join("agent.toml"))).unwrap().allow.unwrap();
        assert_eq!((allow.run, allow.actions), (vec!["é".to_owned()], Some(folder.path().join("own"))));
    }

    #[test]
    fn a_mistake_is_named_by_its_line_and_never_quoted() {
        let folder = tempfile::tempdir().unwrap();
        for (text, said) in [
            ("logs = []\nshare = ['/srv']", ":2: unknown field `share`, expected one of `root`, `watch_machine`"),
            ("[allow]\n\nlongest = 'soon'", ":3: \"soon\" is not a length of time"),
            ("[[database]]\nurl = \"postgres://a:hunter2@b", ":2: "),
            ("\nroot = 'nowhere'", ":2: root = "),
            ("\n[allow]\npause = ['a[']", ":3: error parsing glob"),
            ("database = 'postgres://a:hunter2@b'", ":1: that key takes a list"),
            ("\nproxy = 'socks5://a:hunter2@b'", ":2: that is not the address of an HTTP proxy"),
            ("[limits]\nmemory = 200", ":2: give a size from 1MB up"),
            ("[limits]\n\ncpu = 0.5", ":3: give a percentage"),
            ("[allow]\nvalues = 'hunter2'", ":2: that value is not a boolean"),
        ] {
            let failure = load(folder.path(), text).unwrap_err();
            assert!(failure.message.contains(said) && !failure.message.contains("hunter2"), "{failure}");
            assert!(failure.hint.is_some());
        }
    }

    #[test]
    fn a_wrong_key_is_told_the_nearest_right_one_or_its_place() {
        let folder = tempfile::tempdir().unwrap();
        for (text, hint) in [
            ("Shares = []", "did you mean `shares`?"),
            ("[alow]", "did you mean `allow`?"),
            ("[[databases]]", "did you mean `database`?"),
            ("[[database]]\npassword-file = '/p'", "did you mean `password_file`?"),
            ("[allow]\nbrownouts = []", "did you mean `brownout`?"),
            ("[allow]\nshares = []", "move it above the first line in brackets"),
            ("memory = '1GB'", "move it under [limits]"),
            ("pause = []", "move it under [allow]"),
            ("[database]\nname = 'a'", "write [[database]], with two brackets"),
            (r#"shares = ["D:\out"]"#, r"put a path with backslashes in single quotes, as in 'D:\out'"),
            (r#"shares = ["C:\Users"]"#, r"put a path with backslashes in single quotes, as in 'D:\out'"),
            ("colour = 1", "correct that line; docs/agent.md lists every key"),
        ] {
            assert_eq!(load(folder.path(), text).unwrap_err().hint.unwrap(), hint, "{text}");
        }
    }
}

//! System accounts, and the SSH keys that open them. Of a key, only public parts are looked at.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use dimout_model::command::{among, file_name};
use dimout_proto::checks::{Answer, Probe};
use dimout_rules::decommission::{State, What, commands};

use super::files;
use super::looking::{Looking, Memory, Seen, found, said};

/// The ids that distributions give to people and to the accounts that people make.
const PEOPLE: std::ops::Range<u32> = 500..60_000;
const MOST_ACCOUNTS: usize = 5000;

struct Account {
    name: String,
    uid: u32,
    home: String,
    shell: String,
}

/// A line that is commented out gives a name that begins with `#`.
fn accounts(looking: &Looking<'_>) -> Result<Vec<Account>, String> {
    let text = looking.text("/etc/passwd")?.ok_or("there is no /etc/passwd")?;
    let account = |line: &str| {
        let [name, _, uid, _, _, home, shell] = line.trim_end().split(':').collect::<Vec<_>>()[..] else { return None };
        Some(Account { name: name.into(), uid: uid.parse().ok()?, home: home.into(), shell: shell.into() })
    };
    Ok(text.lines().filter_map(account).collect())
}

pub fn system(looking: &Looking<'_>, name: &str, memory: &mut Memory) -> Seen {
    let all = accounts(looking)?;
    let answer = match all.iter().find(|account| account.name.trim_start_matches(['#', ' ']) == name) {
        Some(account) if account.name != name => said(State::Disabled, "its line in /etc/passwd is commented out"),
        Some(account) => {
            memory.note.clone_from(&account.home);
            let shadow = looking.text("/etc/shadow").ok().flatten().unwrap_or_default();
            let mut entries = shadow.lines().map(|line| line.split(':').collect::<Vec<_>>());
            let is_locked = entries.any(|it| {
                it[0] == name
                    && (it.get(1).is_some_and(|hash| hash.starts_with("!$"))
                        || it.get(7).is_some_and(|expiry| among("0 1", expiry)))
            });
            let answer = match among("nologin false", file_name(&account.shell)) {
                _ if is_locked => said(State::Disabled, "it is locked"),
                true => said(State::Disabled, format!("its shell is {}", account.shell)),
                false => said(State::Present, ""),
            };
            Answer { command: format!("userdel -- {}", commands::word(name)), ..answer }
        }
        None if memory.note.is_empty() && has_directory(looking)? => {
            return Err("it is not in /etc/passwd, and this host also takes accounts from a directory".into());
        }
        None => said(State::Gone, ""),
    };
    let keys = keys_of(looking, name, &all, &memory.note).map(|(keys, _)| keys).unwrap_or_default();
    Ok(Answer { found: key_probes(name, &keys), ..answer })
}

fn has_directory(looking: &Looking<'_>) -> Result<bool, String> {
    let text = looking.text("/etc/nsswitch.conf")?.unwrap_or_default();
    let sources = text.lines().filter_map(|line| line.trim().strip_prefix("passwd:")).flat_map(str::split_whitespace);
    Ok(sources
        .take_while(|word| !word.starts_with('#'))
        .any(|source| among("sss ldap nis nisplus winbind centrifydc vas4", source)))
}

struct Key {
    fingerprint: String,
    /// The end of the public key, as it is written.
    ending: String,
    path: String,
    is_in_force: bool,
}

/// As `ssh-keygen -l` prints it.
fn fingerprint(public: &[u8]) -> String {
    format!("SHA256:{}", STANDARD_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, public)))
}

/// The public key in a line, whatever options come before it: as written, and its fingerprint.
fn public_key(line: &str) -> Option<(&str, String)> {
    let mut words = line.split_whitespace().filter(|word| word.starts_with("AAAA") && word.len() > 40);
    words.find_map(|word| Some((word, fingerprint(&STANDARD.decode(word).ok()?))))
}

/// The keys in an account's files and in copies of those, and the files that were sought.
fn keys_of(
    looking: &Looking<'_>,
    name: &str,
    all: &[Account],
    known_home: &str,
) -> Result<(Vec<Key>, Vec<String>), String> {
    let usual = format!("/home/{name}");
    let home = all.iter().find(|account| account.name == name).map(|account| &*account.home);
    let home = home.unwrap_or(if known_home.is_empty() { &usual } else { known_home }).trim_end_matches('/');
    let mut patterns = BTreeSet::from([".ssh/authorized_keys", ".ssh/authorized_keys2"].map(String::from));
    let more = looking.list("/etc/ssh/sshd_config.d")?;
    for settings in
        more.iter().map(|name| format!("/etc/ssh/sshd_config.d/{name}")).chain(["/etc/ssh/sshd_config".into()])
    {
        for mut words in looking.text(&settings)?.unwrap_or_default().lines().map(str::split_whitespace) {
            if words.next().is_some_and(|word| word.eq_ignore_ascii_case("AuthorizedKeysFile")) {
                patterns.extend(words.map(|word| word.trim_matches('"').to_owned()));
            }
        }
    }
    let expanded = patterns.iter().map(|pattern| pattern.replace("%h", home).replace("%u", name));
    let sought: BTreeSet<_> =
        expanded.map(|path| if path.starts_with('/') { path } else { format!("{home}/{path}") }).collect();
    let mut keys = Vec::new();
    for file in &sought {
        for path in [file.clone()].into_iter().chain(files::copies(looking, file, None)?) {
            for line in looking.text(&path)?.unwrap_or_default().lines() {
                let Some((written, fingerprint)) = public_key(line) else { continue };
                let is_in_force = path == *file && !line.trim_start().starts_with('#');
                keys.push(Key {
                    fingerprint,
                    ending: written[written.len() - 40..].into(),
                    path: path.clone(),
                    is_in_force,
                });
            }
        }
    }
    Ok((keys, sought.into_iter().collect()))
}

fn key_probes(account: &str, keys: &[Key]) -> Vec<Probe> {
    let fingerprints: BTreeSet<_> = keys.iter().map(|key| key.fingerprint.clone()).collect();
    fingerprints.into_iter().map(|mark| Probe { mark, ..found(What::AuthorizedKey, account, "") }).collect()
}

pub fn authorized(looking: &Looking<'_>, probe: &Probe, memory: &mut Memory) -> Seen {
    let all = accounts(looking)?;
    if let Some(account) = all.iter().find(|account| account.name == probe.name) {
        memory.note.clone_from(&account.home);
    }
    let (mut keys, sought) = keys_of(looking, &probe.name, &all, &memory.note)?;
    if probe.mark.is_empty() && !keys.is_empty() {
        return Err("the job's own key was not seen, so there is no telling which of this account's keys it is".into());
    }
    keys.retain(|key| key.fingerprint == probe.mark);
    let Some(key) = keys.iter().max_by_key(|key| key.is_in_force) else {
        if memory.note.is_empty() && has_directory(looking)? {
            return Err("the account is not in /etc/passwd, so its home is not known".into());
        }
        return looking.gone(&sought, memory);
    };
    looking.remember(&key.path, memory);
    let commands: BTreeSet<_> =
        keys.iter().map(|key| commands::delete_lines(&key.path, &[(None, &key.ending)])).collect();
    let answer = match key.is_in_force {
        true => said(State::Present, format!("it is in {}", key.path)),
        false => said(State::Disabled, format!("it is still written in {}", key.path)),
    };
    Ok(Answer { command: Vec::from_iter(commands).join(" && "), ..answer })
}

pub fn private_key(looking: &Looking<'_>, path: &str, memory: &mut Memory) -> Seen {
    let answer = files::single(looking, path, memory)?;
    if memory.note.is_empty() {
        let beside = || Some(public_key(&looking.text(&format!("{path}.pub")).ok()??)?.1);
        let within = looking.text(path).ok().flatten().and_then(|text| public_half(&text));
        memory.note = within.or_else(beside).unwrap_or_default();
    }
    Ok(Answer { mark: memory.note.clone(), ..answer })
}

/// OpenSSH's own format has the public key in the clear, before the private one.
fn public_half(text: &str) -> Option<String> {
    let bytes = STANDARD.decode(text.lines().filter(|line| !line.starts_with("-----")).collect::<String>()).ok()?;
    fn field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
        let (length, rest) = bytes.split_first_chunk()?;
        rest.split_at_checked(u32::from_be_bytes(*length) as usize)
    }
    // The cipher, the key derivation and its options; then the number of keys.
    let rest = (0..3).try_fold(bytes.strip_prefix(b"openssh-key-v1\0")?, |rest, _| Some(field(rest)?.1))?;
    Some(fingerprint(field(rest.get(4..)?)?.0))
}

/// The accounts that somebody made, and the keys of those and of homes that have lost their account.
pub fn census(looking: &Looking<'_>) -> Vec<Probe> {
    let all = accounts(looking).unwrap_or_default();
    let made = || {
        all.iter().filter(|it| {
            PEOPLE.contains(&it.uid) && !it.name.starts_with('#') && !it.home.starts_with("/var/lib") && it.home != "/"
        })
    };
    let homes = looking.list("/home").unwrap_or_default();
    let orphans = homes
        .iter()
        .filter(|name| !all.iter().any(|account| account.name == **name || file_name(&account.home) == *name));
    let mut census: Vec<_> =
        made().take(MOST_ACCOUNTS).map(|account| found(What::SystemAccount, &account.name, "")).collect();
    for name in made().map(|account| &account.name).chain(orphans).take(MOST_ACCOUNTS) {
        census.extend(keys_of(looking, name, &all, "").into_iter().flat_map(|(keys, _)| key_probes(name, &keys)));
    }
    census
}

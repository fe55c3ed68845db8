//! The accounts of the surveyed host, which need not be this machine's.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::{Root, Survey};

#[derive(Debug, PartialEq, Eq)]
pub struct Account {
    pub uid: u32,
    /// Its own comes last.
    pub groups: Vec<u32>,
    pub home: String,
}

#[derive(Default)]
pub struct Accounts {
    by_name: BTreeMap<String, Arc<Account>>,
    names: HashMap<u32, String>,
}

impl Accounts {
    pub fn of(root: &Root, survey: &mut Survey) -> Self {
        let [passwd, group] = ["/etc/passwd", "/etc/group"].map(|path| survey.text(root, path).unwrap_or_default());
        let mut memberships = HashMap::<&str, Vec<u32>>::new();
        for line in group.lines() {
            let [_, _, gid, members] = line.split(':').collect::<Vec<_>>()[..] else { continue };
            members
                .split(',')
                .for_each(|member| memberships.entry(member.trim()).or_default().extend(gid.parse::<u32>()));
        }
        let mut accounts = Self::default();
        for line in passwd.lines().chain(["root:x:0:0::/root:"]) {
            let [name, _, uid, gid, _, home, ..] = line.split(':').collect::<Vec<_>>()[..] else { continue };
            let (Ok(uid), Ok(gid)) = (uid.parse(), gid.parse()) else { continue };
            let groups = memberships.remove(name).into_iter().flatten().chain([gid]).collect();
            accounts.by_name.entry(name.to_owned()).or_insert(Arc::new(Account { uid, groups, home: home.to_owned() }));
            accounts.names.entry(uid).or_insert(name.to_owned());
        }
        accounts
    }

    /// A user who is not in the files, such as one from a directory, can read what everybody can.
    pub fn named(&self, name: &str) -> Arc<Account> {
        let stranger = || Arc::new(Account { uid: u32::MAX, groups: Vec::new(), home: String::new() });
        self.by_name.get(name).cloned().unwrap_or_else(stranger)
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, &Arc<Account>)> {
        self.by_name.iter()
    }

    pub fn name(&self, uid: u32) -> Option<&str> {
        self.names.get(&uid).map(String::as_str)
    }
}

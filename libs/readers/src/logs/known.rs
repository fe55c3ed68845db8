//! What an agent knows of the databases whose logs it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dimout_model::findings::Catalog;
use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Debug, Default)]
pub struct Known {
    databases: BTreeMap<String, Arc<Names>>,
    retiring: BTreeSet<String>,
}

/// Hashes of the last parts of names, which is all that is needed and small for any catalog.
#[derive(Debug, Default)]
struct Names {
    objects: HashSet<u64>,
    functions: HashSet<u64>,
}

impl Known {
    /// Replaces what was known of the catalog's database.
    pub fn add(&mut self, catalog: &Catalog) {
        let mut names = Names::default();
        for object in &catalog.objects {
            names.objects.insert(hash(&object.name));
            names.functions.extend((object.kind == "function").then(|| hash(&object.name)));
        }
        self.databases.insert(catalog.database.to_lowercase(), Arc::new(names));
    }

    /// The accounts whose failed sign-ins are wanted, even once they are dropped. True if that is news.
    pub fn set_retiring<'a>(&mut self, accounts: impl Iterator<Item = &'a str>) -> bool {
        std::mem::replace(&mut self.retiring, accounts.map(Into::into).collect()) != self.retiring
    }

    /// `consumer` begins with the account, up to a NUL.
    pub(super) fn is_retiring(&self, consumer: &[u8]) -> bool {
        let account = consumer.split(|byte| *byte == 0).next().and_then(|name| str::from_utf8(name).ok());
        account.is_some_and(|account| self.retiring.contains(account))
    }

    /// A session with no database can only name tables with theirs.
    pub(super) fn has_database(&self, name: &str) -> bool {
        self.databases.contains_key(&name.to_lowercase()) || name.is_empty() && !self.databases.is_empty()
    }

    /// The last part of `word`, if a table, view or routine is so named.
    pub(super) fn object<'a>(&self, word: &'a str) -> Option<&'a str> {
        self.databases.values().any(|names| names.objects.contains(&hash(word))).then(|| last_part(word))
    }

    pub(super) fn is_function(&self, name: &str) -> bool {
        self.databases.values().any(|names| !names.functions.is_empty() && names.functions.contains(&hash(name)))
    }
}

fn hash(name: &str) -> u64 {
    xxh3_64(last_part(name).to_lowercase().as_bytes())
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

//! Where systemd keeps its timers: the system's, and each user's own.

use std::collections::{BTreeMap, BTreeSet};

use dimout_model::Failure;
use dimout_readers::schedulers::Table;
use dimout_readers::schedulers::systemd::{self, Name, Starter, Unit};

use crate::accounts::Accounts;
use crate::follow::AsUser;
use crate::{Root, Survey};

/// The first that has a unit wins.
const SYSTEM: [&str; 8] = [
    "/etc/systemd/system.control",
    "/run/systemd/transient",
    "/etc/systemd/system",
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
const LINGERING: &str = "/var/lib/systemd/linger";

pub fn find(root: &Root, accounts: &Accounts, survey: &mut Survey) {
    let mut tables = BTreeMap::new();
    let files = AsUser::new(root, accounts, "root");
    Manager::of(files, "root", SYSTEM.map(str::to_owned).into(), survey).add(survey, &mut tables);
    let lingering = survey.list(root, LINGERING);
    for (user, account) in accounts.all() {
        let (home, lingers) = (&account.home, lingering.contains(user));
        // The daemons' accounts have no systemd of their own unless they linger.
        if !lingers && ((1..500).contains(&account.uid) || !root.has(&format!("{home}/.config/systemd/user"))) {
            continue;
        }
        let folders = vec![
            format!("{home}/.config/systemd/user"),
            "/etc/systemd/user".to_owned(),
            format!("{home}/.local/share/systemd/user"),
            "/usr/local/lib/systemd/user".to_owned(),
            "/usr/lib/systemd/user".to_owned(),
        ];
        let manager = Manager::of(AsUser::new(root, accounts, user), user, folders, survey);
        Manager { is_users: true, lingers, ..manager }.add(survey, &mut tables);
    }
    survey.tables.extend(tables.into_values());
}

/// One systemd and its units.
struct Manager<'a> {
    files: AsUser<'a>,
    user: &'a str,
    folders: Vec<String>,
    /// What each of the folders holds, which spares a search for each unit's drop-ins.
    names: Vec<BTreeSet<String>>,
    /// The units that something starts.
    wanted: BTreeSet<String>,
    is_users: bool,
    lingers: bool,
}

struct Loaded {
    path: String,
    unit: Unit,
    is_masked: bool,
}

impl<'a> Manager<'a> {
    fn of(files: AsUser<'a>, user: &'a str, folders: Vec<String>, survey: &mut Survey) -> Self {
        let root = files.root;
        let names: Vec<BTreeSet<_>> =
            folders.iter().map(|folder| survey.list(root, folder).into_iter().collect()).collect();
        let mut wanted = BTreeSet::new();
        for (folder, names) in folders.iter().zip(&names) {
            let lists =
                names.iter().filter(|name| [".wants", ".requires", ".upholds"].iter().any(|it| name.ends_with(it)));
            wanted.extend(lists.flat_map(|name| survey.list(root, &format!("{folder}/{name}"))));
            wanted.extend(names.iter().filter(|_| folder.ends_with("/transient")).cloned());
        }
        Self { files, user, folders, names, wanted, is_users: false, lingers: true }
    }

    fn add(&self, survey: &mut Survey, tables: &mut BTreeMap<String, Table>) {
        let all = self.names.iter().flatten().chain(&self.wanted);
        let starters: BTreeSet<_> = all.filter(|name| name.ends_with(".timer") || name.ends_with(".path")).collect();
        let instanced: BTreeSet<_> =
            starters.iter().filter(|name| !name.contains("@.")).filter_map(|name| Name(name).template()).collect();
        let starters: Vec<_> = starters.into_iter().filter(|name| !instanced.contains(*name)).collect();
        for (table, unread) in self.files.root.each(&starters, |name| {
            let mut unread = Survey::default();
            (self.table(name, &mut unread), unread.unread.problems)
        }) {
            survey.unread.problems.extend(unread);
            let Some(table) = table else { continue };
            let whole = tables.entry(table.origin.clone()).or_insert_with(|| Table::new(&table.origin, "systemd"));
            whole.jobs.extend(table.jobs);
            whole.problems.extend(table.problems);
        }
    }

    fn table(&self, name: &str, survey: &mut Survey) -> Option<Table> {
        let timer = self.load(name, survey)?;
        let is_packaged = timer.path.starts_with("/usr/lib/") || timer.path.starts_with("/lib/");
        // A package's template that nobody uses is no job, and nor are the system's own watchers.
        if is_packaged && (name.contains("@.") || name.ends_with(".path")) {
            return None;
        }
        let starter = Starter { name: Name(name), unit: timer.unit, user: self.user, home: &self.files.account.home };
        let (service, mut table) = (self.load(&starter.service(), survey), Table::new(&timer.path, "systemd"));
        let is_masked = timer.is_masked || service.as_ref().is_some_and(|service| service.is_masked);
        let load = |name: &str| match name == starter.service() {
            true => service.as_ref().map(|service| service.unit.clone()),
            false => self.load(name, &mut Survey::default()).map(|other| other.unit),
        };
        let mut job = starter.job(&load, &mut table);
        job.definition.enabled = self.wanted.contains(name) && !is_masked;
        if self.is_users {
            // A user's systemd cannot take on another user, whatever its units say.
            self.user.clone_into(&mut job.definition.user);
            job.definition.key = format!("systemd:user:{}:{name}", self.user);
        }
        if job.definition.enabled && !self.lingers && !job.definition.housekeeping {
            let failure = Failure::invalid(format!("{name} runs only while {} is signed in", self.user));
            table
                .problem(0, failure.hint(format!("if it should always run, use loginctl enable-linger {}", self.user)));
        }
        table.jobs.push(job);
        Some(table)
    }

    /// Beneath a mask, the unit that it hides.
    fn load(&self, name: &str, survey: &mut Survey) -> Option<Loaded> {
        let (root, mut is_masked) = (self.files.root, false);
        for file in [Some(name.to_owned()), Name(name).template()].into_iter().flatten() {
            for (folder, _) in self.folders.iter().zip(&self.names).filter(|(_, names)| names.contains(&file)) {
                let path = format!("{folder}/{file}");
                let text = match root.read(&path, Some(&self.files.account)) {
                    Err(_) if root.link(&path).is_some_and(|target| target.ends_with("dev/null")) => String::new(),
                    outcome => match survey.noting(&path, outcome) {
                        Some(file) => file.text(),
                        None => continue,
                    },
                };
                if text.is_empty() {
                    is_masked = true;
                    continue;
                }
                let possible = Name(name).drop_in_folders();
                let amending = self
                    .folders
                    .iter()
                    .zip(&self.names)
                    .filter(|(_, names)| possible.iter().any(|it| names.contains(it)));
                let amending: Vec<_> = amending.map(|(folder, _)| folder.clone()).collect();
                return Some(Loaded { unit: systemd::load(&self.files, &amending, name, &text), path, is_masked });
            }
        }
        None
    }
}

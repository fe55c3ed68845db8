//! The things that one job uses, as the inventory knows them.

use dimout_model::Result;
use dimout_model::command::{among, file_name, main_program};
use dimout_model::findings::Credential;
use dimout_model::paths;
use dimout_proto::checks::Probe;
use dimout_rules::decommission::{WHOLE_FILE, What};
use foldhash::{HashMap, HashSet};

use super::item::{Item, include, probe};
use super::removal;
use crate::hosts::Directory;
use crate::inventory::Use;
use crate::inventory::jobs::{Job, Tie};
use crate::store::{Db, Id, Pick, sql};

/// They come with a system or a server, and outlast any job.
const BUILT_IN_ACCOUNTS: &str =
    "root daemon nobody www-data apache postgres mysql oracle mssql sa sys system dbo administrator";
const SYSTEM_FOLDERS: &str = "/bin/ /sbin/ /lib/ /usr/bin/ /usr/sbin/ /usr/lib/ /usr/lib64/ /usr/libexec/ /usr/share/ /etc/profile \
    /etc/environment /etc/bashrc /etc/bash.bashrc /etc/init.d/functions /etc/ssl/certs/ca- /etc/pki/tls/certs/ca- /etc/default/locale \
    c:/windows/";
/// The schedulers that an agent reads in their own files, and those that are known only from exports.
const SURVEYED: &str = "cron anacron systemd at";
const EXPORTED: &str = "autosys control-m oozie sql-agent windows-tasks";
const PROFILES: &str = ".profile .bashrc .bash_profile .kshrc .zshrc .cshrc";
const NO_OUTPUTS: &str = "/dev/ /proc/ /run/ /var/run/ /var/lock/ /var/log/";

/// What it takes to tell which account, server or host a job's words mean.
pub struct Surroundings {
    pub directory: Directory,
    /// By host and name: a database of the server that has the account.
    accounts: HashMap<(Id, String), String>,
    /// By job: the host, account and database of each sign-in that was seen.
    sign_ins: HashMap<Id, Vec<(Id, String, String)>>,
    /// By table.
    databases: HashMap<Id, String>,
    /// By host, the origins that define several jobs.
    crowded: HashSet<(Id, String)>,
}

impl Surroundings {
    pub async fn load(db: &mut Db, jobs: &[Job]) -> Result<Self> {
        let accounts: Vec<(Id, String, String)> =
            sql!("SELECT host_id, name, MIN(db) FROM accounts GROUP BY host_id, name").all(db).await?;
        let to_table = "JOIN datasets d ON d.id = n.dataset_id WHERE d.kind = 'table' AND c.account <> ''";
        let query = format!(
            "SELECT k.job_id, d.host_id, c.account, d.db FROM (SELECT DISTINCT job_id, name_id, consumer_id FROM traces) k
             JOIN consumers c ON c.id = k.consumer_id JOIN names n ON n.id = k.name_id {to_table} GROUP BY 1, 2, 3, 4 ORDER BY 4"
        );
        let mut sign_ins = HashMap::<Id, Vec<_>>::default();
        for (job, host, account, database) in sql!(query).all(db).await? {
            sign_ins.entry(job).or_default().push((host, account, database));
        }
        let tables: Pick = jobs
            .iter()
            .flat_map(|job| &job.ties)
            .filter(|tie| tie.kind == "table")
            .filter_map(|tie| tie.dataset)
            .collect();
        let databases = sql!(format!("SELECT id, db FROM datasets WHERE {}", tables.on("id"))).all(db).await?;
        let crowded = "SELECT host_id, origin FROM definitions GROUP BY 1, 2 HAVING COUNT(DISTINCT job_id) > 1";
        Ok(Self {
            directory: Directory::load(db).await?,
            accounts: accounts.into_iter().map(|(host, name, database)| ((host, name), database)).collect(),
            sign_ins,
            crowded: sql!(crowded).all(db).await?.into_iter().collect(),
            databases: databases.into_iter().collect(),
        })
    }

    fn item(&self, host: Id, probe: Probe) -> Item {
        Item::new(host, &self.directory.name(host).unwrap_or_default(), probe)
    }

    fn database_of(&self, tie: &Tie) -> &str {
        tie.dataset.and_then(|id| self.databases.get(&id)).map_or("", |name| name)
    }

    /// The item that a dataset would be, were it somebody's output.
    pub fn output(&self, tie: &Tie) -> Option<Item> {
        let is_stored = ["s3://", "gs://", "hdfs://", "abfs", "wasb"].iter().any(|scheme| tie.name.starts_with(scheme));
        let (host, probe) = match tie.kind.as_str() {
            "endpoint" if is_stored => (Id::NONE, probe(What::Storage, &tie.name, "")),
            "file" if tie.dataset.is_some() && !is_within(NO_OUTPUTS, &tie.name) => {
                (tie.host, probe(What::File, "", &tie.name))
            }
            "table" if tie.dataset.is_some() => {
                (tie.host, Probe { database: self.database_of(tie).into(), ..probe(What::Table, &tie.name, "") })
            }
            _ => return None,
        };
        let mut item = self.item(host, probe);
        if item.host_name.is_empty() && host != Id::NONE {
            item.host_name.clone_from(&tie.place);
        }
        Some(Item { dataset: tie.dataset.unwrap_or_default().0, written: tie.last_seen, ..item })
    }

    /// The host and the database that a dataset lies in.
    pub fn containers(&self, tie: &Tie) -> (Option<Item>, Option<Item>) {
        let database = Some(self.database_of(tie)).filter(|name| !name.is_empty());
        (
            self.host(tie.host),
            database.map(|name| self.item(tie.host, Probe { database: name.into(), ..probe(What::Database, "", "") })),
        )
    }

    pub fn host(&self, host: Id) -> Option<Item> {
        self.directory.name(host).map(|name| Item::new(host, &name, probe(What::Host, &name, "")))
    }

    /// All that a job has for its own, but for its entry and its outputs.
    pub fn belongings(&self, job: &Job) -> Vec<Item> {
        let mut items = Vec::from_iter(self.host(job.host));
        let is_in_database = job.definitions.iter().any(|one| one.origin.starts_with("database "));
        if !is_in_database && !job.definitions.is_empty() && is_made(&job.user) {
            items.push(self.item(job.host, probe(What::SystemAccount, &job.user, "")));
        }
        let followed = job.declared().flat_map(|declared| declared.code.iter().cloned());
        let programs =
            job.definitions.iter().filter_map(|one| program(&one.definition.command)).filter(|_| !is_in_database);
        for path in followed.chain(programs).filter(|path| is_own(path)) {
            items.push(self.item(job.host, probe(What::Script, "", &path)));
        }
        for credential in job.declared().flat_map(|declared| &declared.credentials) {
            self.credential(job, credential, &mut items);
        }
        let seen = self
            .sign_ins
            .get(&job.id)
            .into_iter()
            .flatten()
            .map(|(host, account, database)| (*host, &**account, &**database));
        // A client that is given no account takes that of the system.
        let names_none = !items.iter().any(|item| item.what() == What::DatabaseAccount);
        let servers = self
            .servers(job)
            .into_iter()
            .filter(|(host, _)| names_none && self.accounts.contains_key(&(*host, job.user.clone())));
        for (host, account, database) in seen.chain(servers.map(|(host, database)| (host, &*job.user, database))) {
            items.extend(is_made(account).then(|| self.database_account(host, account, database)));
        }
        let tools = job
            .definitions
            .iter()
            .map(|one| &one.definition.scheduler)
            .filter(|tool| job.kind == "gui" && !tool.is_empty());
        items.extend(tools.map(|tool| self.item(Id::NONE, probe(What::Licence, tool, ""))));
        items
    }

    fn servers<'a>(&'a self, job: &'a Job) -> Vec<(Id, &'a str)> {
        let tables = job.ties.iter().map(|tie| (tie.host, self.database_of(tie)));
        let mut servers: Vec<_> = tables.filter(|(_, database)| !database.is_empty()).collect();
        servers.sort_unstable();
        servers.dedup();
        servers
    }

    fn database_account(&self, host: Id, account: &str, database: &str) -> Item {
        self.item(host, Probe { database: database.into(), ..probe(What::DatabaseAccount, account, "") })
    }

    fn credential(
        &self,
        job: &Job,
        Credential { kind, account, place, target, .. }: &Credential,
        items: &mut Vec<Item>,
    ) {
        match kind.parse().ok().filter(|_| is_own(place)) {
            Some(what @ (What::Pgpass | What::Netrc | What::MyCnf)) => {
                let mark = if what == What::MyCnf { String::new() } else { target.clone() };
                items.push(self.item(job.host, Probe { mark, ..probe(what, account, place) }));
            }
            Some(What::SshKey) => {
                let mut key = self.item(job.host, probe(What::SshKey, "", place));
                if !target.is_empty() && !target.contains('{') {
                    let (account, server) = (
                        if account.is_empty() { &job.user } else { account },
                        self.directory.resolve(job.host, target),
                    );
                    let server = server.unwrap_or_else(|| Id::host(target));
                    // Until the key's fingerprint is known, the key's own item tells this one from others.
                    let mut authorized = self
                        .item(server, Probe { mark: key.id().to_string(), ..probe(What::AuthorizedKey, account, "") });
                    authorized.probe.mark.clear();
                    authorized.host_name = self.directory.name(server).unwrap_or_else(|| target.clone());
                    key.opens.push(authorized.id().0);
                    items.push(authorized);
                }
                return items.push(key);
            }
            Some(what) if what.is_a_path() => items.push(self.item(job.host, probe(what, "", place))),
            _ => {}
        }
        if is_made(account) {
            let on_server = self
                .server(job, kind, account, target)
                .map(|(host, database)| self.database_account(host, account, database));
            items.push(on_server.unwrap_or_else(|| {
                self.item(Id::NONE, Probe { mark: target.clone(), ..probe(What::Account, account, "") })
            }));
        }
    }

    /// The host and database of an account, where `target` is `HOST/DATABASE`, either alone, or empty.
    fn server<'a>(&'a self, job: &'a Job, kind: &str, account: &str, target: &'a str) -> Option<(Id, &'a str)> {
        let (first, second) = target.split_once('/').unwrap_or((target, ""));
        let named = self.directory.resolve(job.host, first).filter(|_| !first.is_empty());
        let mut servers = self.servers(job);
        servers.retain(|(host, database)| match named {
            Some(named) => *host == named,
            None => second.is_empty() && (first.is_empty() || database.eq_ignore_ascii_case(first)),
        });
        let listed = |host: Id| self.accounts.get(&(host, account.to_owned()));
        let is_for_database = among("pgpass my.cnf database", kind);
        let hosts: HashSet<_> = servers.iter().map(|(host, _)| *host).collect();
        let by_catalog =
            named.or(Some(job.host).filter(|_| second.is_empty())).and_then(|host| Some((host, &**listed(host)?)));
        (servers
            .iter()
            .copied()
            .find(|(host, _)| listed(*host).is_some() && among("pgpass my.cnf database inline", kind)))
        .or(servers.first().copied().filter(|_| is_for_database && hosts.len() == 1))
        .or(by_catalog
            .filter(|(_, database)| is_for_database && (named.is_some() || first.is_empty() || *database == first)))
        .or(named.filter(|_| is_for_database && !second.is_empty()).map(|host| (host, second)))
    }

    pub fn entry(&self, job: &Job) -> Item {
        let mut item = self.item(job.host, probe(What::Entry, &job.name, ""));
        item.probe.id = entry_id(job.id).0;
        for one in &job.definitions {
            include(&mut item.probe.keys, [one.definition.key.clone()]);
            include(&mut item.probe.origins, [one.origin.clone()]);
        }
        if let Some(first) = job.definitions.first() {
            let telltale = removal::telltale(&first.definition).filter(|text| *text != job.name).map(str::to_owned);
            item.probe.place = program(&first.definition.command).or(telltale).unwrap_or_default();
            item.probe.database = first.origin.strip_prefix("database ").unwrap_or_default().to_owned();
            let (scheduler, is_file) = (&first.definition.scheduler, first.origin.starts_with('/'));
            let is_line = among("cron anacron", scheduler) && first.definition.line > 0;
            let is_alone = !self.crowded.contains(&(job.host, first.origin.clone()));
            let is_template = scheduler == "systemd" && first.origin.contains("@.");
            let has_own_file = is_file && is_alone && !is_template && !is_line && !among(EXPORTED, scheduler);
            if has_own_file {
                item.probe.mark = WHOLE_FILE.into();
            }
            // Of any other, an agent has at most an export, and cannot look into the scheduler itself.
            let is_surveyed = is_file && among(SURVEYED, scheduler) || is_installed_task(scheduler, &first.origin);
            if !(has_own_file || is_surveyed || !item.probe.database.is_empty()) {
                item.checker = 0;
            }
        }
        Item { command: removal::entries(job, item.probe.mark == WHOLE_FILE), ..item }
    }

    /// A job's outputs, and the databases that hold them.
    pub fn products(&self, job: &Job) -> Vec<Item> {
        let written = job
            .ties
            .iter()
            .filter(|tie| tie.how == Use::Writes && (tie.declared || !is_within("/tmp/ /var/tmp/", &tie.name)));
        written.flat_map(|tie| [self.output(tie), self.containers(tie).1]).flatten().collect()
    }
}

pub fn entry_id(job: Id) -> Id {
    Id::of("entry", job, &[])
}

/// As against an export of one.
fn is_installed_task(scheduler: &str, origin: &str) -> bool {
    let origin = paths::comparable(origin);
    scheduler == "windows-tasks"
        && ["/windows/system32/tasks/", "/windows/tasks/"].iter().any(|it| origin.find(it) == Some(2))
}

fn program(command: &str) -> Option<String> {
    main_program(command).filter(|path| path.starts_with('/') && !path.contains(['$', '*', '`']))
}

fn is_within(folders: &str, path: &str) -> bool {
    folders.split(' ').any(|folder| paths::comparable(path).starts_with(folder))
}

fn is_own(path: &str) -> bool {
    !path.is_empty() && !path.contains('{') && !is_within(SYSTEM_FOLDERS, path) && !among(PROFILES, file_name(path))
}

pub fn is_made(account: &str) -> bool {
    let account = account.to_lowercase();
    !account.is_empty()
        && !account.contains('{')
        && !account.starts_with("nt authority")
        && !among(BUILT_IN_ACCOUNTS, &account)
}

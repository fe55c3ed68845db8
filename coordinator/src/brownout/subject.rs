//! From a typed name to what a brownout is of: a dataset, a folder, a job or an account.

use dimout_model::{Code, Failure, Result, paths};
use dimout_proto::brownout::StartRequest;
use dimout_proto::changes::{Actions, InDatabase, Job, Target, target::Kind};

use crate::inventory::{self, Sort, jobs};
use crate::store::{Db, Id, Pick, sql};

pub struct Subject {
    pub kind: String,
    pub name: String,
    /// A folder need not be in the inventory, and an account is not.
    pub id: Option<Id>,
    pub host: Id,
    pub database: String,
}

impl Subject {
    pub async fn find(db: &mut Db, typed: &str) -> Result<Self> {
        if let Some(account) = typed.trim().strip_prefix("account:") {
            return account_named(db, account).await;
        }
        let found = match inventory::find(db, typed, &[Sort::Job, Sort::File, Sort::Table]).await {
            Err(failure) if failure.code == Code::NotFound => return folder_named(db, typed).await?.ok_or(failure),
            found => found?,
        };
        let database = if found.sort == Sort::Table { found.within } else { String::new() };
        Ok(Self { kind: found.sort.word().into(), name: found.name, id: Some(found.id), host: found.host, database })
    }

    pub fn of(record: &super::record::Record) -> Self {
        let (kind, name) = (record.window.kind.clone(), record.window.name.clone());
        Self { kind, name, id: record.subject_id(), host: record.host(), database: String::new() }
    }

    /// The datasets that it is or holds; for an account, those that it has used; for a job, none.
    pub async fn datasets(&self, db: &mut Db) -> Result<Vec<Id>> {
        match self.kind.as_str() {
            "file" | "folder" => touched(db, self.host, std::slice::from_ref(&self.name)).await,
            "table" => Ok(self.id.into_iter().collect()),
            "account" => {
                let query = "SELECT DISTINCT d.id FROM consumers c JOIN edges e ON e.consumer_id = c.id JOIN names n ON n.id = e.name_id
                             JOIN datasets d ON d.id = n.dataset_id WHERE c.host_id = $1 AND c.account = $2 AND d.kind = 'table'";
                sql!(query, self.host, &self.name).column(db).await
            }
            _ => Ok(Vec::new()),
        }
    }

    pub async fn target(&self, db: &mut Db, request: &StartRequest, writers: Vec<String>) -> Result<Target> {
        let (reads, writes) = match request.deny.as_str() {
            "" | "reads" => (true, false),
            "writes" => (false, true),
            "both" => (true, true),
            other => {
                return Err(Failure::invalid(format!("\"{other}\" cannot be denied")).hint("use reads, writes or both"));
            }
        };
        let named = InDatabase { database: self.database.clone(), name: self.name.clone() };
        let kind = match (self.kind.as_str(), request.begin.is_empty(), request.undo.is_empty()) {
            (kind, false, false) => {
                let subject = match kind {
                    "table" => format!("{}:{}", self.database, self.name),
                    "account" => format!("account:{}:{}", self.database, self.name),
                    "job" => format!("job:{}", self.name),
                    _ => self.name.clone(),
                };
                Kind::Actions(Actions { begin: request.begin.clone(), undo: request.undo.clone(), subject })
            }
            (_, false, true) | (_, true, false) => {
                return Err(Failure::invalid("actions come in pairs").hint("give both --begin and --undo"));
            }
            ("table", ..) => Kind::Table(named),
            ("account", ..) => Kind::Account(named),
            ("job", ..) => Kind::Job(self.line(db).await?),
            _ => Kind::Files(self.name.clone().into_bytes()),
        };
        Ok(Target { kind: Some(kind), reads, writes, rename: request.rename, writers })
    }

    async fn line(&self, db: &mut Db) -> Result<Job> {
        let job = jobs::load(db, &self.id.into_iter().collect::<Pick>()).await?.pop().unwrap_or_default();
        match &job.definitions.iter().filter(|one| one.definition.enabled).collect::<Vec<_>>()[..] {
            [only] => Ok(Job { key: only.definition.key.clone(), origin: only.origin.clone() }),
            [] => Err(Failure::refused(format!("{} is not scheduled anywhere", self.name))),
            _ => Err(Failure::refused(format!("{} is scheduled in several places", self.name))
                .hint("pause it with a pair of the host's own actions: --begin and --undo")),
        }
    }
}

/// A host's datasets that are, or lie under, what a `Preview` touches.
pub async fn touched(db: &mut Db, host: Id, touches: &[String]) -> Result<Vec<Id>> {
    let mut ids = Vec::new();
    for name in touches {
        let (family, separator) = as_stored(&String::from_utf8_lossy(&dimout_model::family::of(name.as_bytes())));
        let query = "SELECT id FROM datasets WHERE host_id = $1 AND (kind = 'table' AND name = lower($2)
                     OR kind = 'file' AND (name = $3 OR substr(name, 1, length($4)) = $4))";
        ids.extend(
            sql!(
                query,
                host,
                name.split_once(':').map_or("", |(_, table)| table),
                &family,
                format!("{family}{separator}")
            )
            .column::<Id>(db)
            .await?,
        );
    }
    Ok(ids)
}

/// A path as datasets are named, and what parts its folders.
fn as_stored(path: &str) -> (String, char) {
    match paths::is_windows(path) {
        true => (paths::comparable(path).trim_end_matches('/').replace('/', "\\"), '\\'),
        false => (path.trim_end_matches('/').to_owned(), '/'),
    }
}

/// `/srv/out`, `D:\out`, or either after `HOST:`.
async fn folder_named(db: &mut Db, typed: &str) -> Result<Option<Subject>> {
    let typed = typed.trim().trim_start_matches("file:");
    let on_host = inventory::beneath_root(db, typed).await?;
    let typed = on_host.as_deref().unwrap_or(typed);
    // With a forward slash, a drive could as well be a host with a name of one letter.
    let on_windows = typed.find(":\\").and_then(|at| typed.split_at_checked(at.checked_sub(1)?));
    let Some((host, path)) = on_windows.or_else(|| typed.find('/').map(|at| typed.split_at(at))) else {
        return Ok(None);
    };
    let (name, separator) = as_stored(path);
    let query = "SELECT DISTINCT h.id, h.name FROM datasets d JOIN hosts h ON h.id = d.host_id
                 WHERE kind = 'file' AND substr(d.name, 1, length($1)) = $1";
    let hosts = sql!(query, format!("{name}{separator}")).all(db).await?;
    let host = only_host(hosts, host.trim_end_matches(':'), typed)?.filter(|_| !name.is_empty());
    Ok(host.map(|host| Subject { kind: "folder".into(), name, id: None, host, database: String::new() }))
}

/// `DATABASE:NAME` or `HOST:DATABASE:NAME`.
async fn account_named(db: &mut Db, typed: &str) -> Result<Subject> {
    let wrong = || {
        Failure::not_found(format!("no account is called \"{typed}\""))
            .hint("write it as account:DATABASE:NAME, of a database that an agent knows")
    };
    let (place, name) = typed.rsplit_once(':').ok_or_else(wrong)?;
    let (host, database) = place.split_once(':').unwrap_or(("", place));
    let query = "SELECT id, name FROM hosts WHERE id IN
                 (SELECT host_id FROM datasets WHERE lower(db) = lower($1) 
                  UNION SELECT host_id FROM sights WHERE lower(subject) = lower($1))";
    let host = only_host(sql!(query, database).all(db).await?, host, typed)?.ok_or_else(wrong)?;
    Ok(Subject { kind: "account".into(), name: name.into(), id: None, host, database: database.into() })
}

fn only_host(mut hosts: Vec<(Id, String)>, wanted: &str, typed: &str) -> Result<Option<Id>> {
    hosts.retain(|(_, name)| wanted.is_empty() || name.eq_ignore_ascii_case(wanted));
    if hosts.len() > 1 {
        let names: Vec<_> = hosts.into_iter().map(|(_, name)| name).collect();
        return Err(Failure::new(Code::Ambiguous, format!("\"{typed}\" is on {}", names.join(" and ")))
            .hint("put HOST: in front"));
    }
    Ok(hosts.pop().map(|(id, _)| id))
}

//! From what a person typed to the one job, dataset or host that it picks out.

use dimout_model::{Code, Failure, Result, family};

use crate::store::{Db, Id, sql};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Job,
    File,
    Table,
    Endpoint,
    Host,
}

impl Sort {
    pub const ANY: &[Self] = &[Self::Job, Self::File, Self::Table, Self::Endpoint, Self::Host];
    pub const DATASET: &[Self] = &[Self::File, Self::Table, Self::Endpoint];
    pub const JOB_OR_DATASET: &[Self] = &[Self::Job, Self::File, Self::Table, Self::Endpoint];

    pub fn word(self) -> &'static str {
        match self {
            Self::Job => "job",
            Self::File => "file",
            Self::Table => "table",
            Self::Endpoint => "endpoint",
            Self::Host => "host",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Found {
    pub id: Id,
    pub sort: Sort,
    pub name: String,
    pub host: Id,
    pub host_name: String,
    /// A table's database, or a job's user.
    pub within: String,
    pub gone: bool,
}

const CANDIDATES_SHOWN: usize = 20;
const ENDING_BYTES: usize = 20;

/// Takes an id, a name, a path (of any file in a family, or of a job's script) or the last part
/// of one. `job:`, `file:`, `table:`, a host's name or a database's in front narrow it.
pub async fn find(db: &mut Db, typed: &str, sorts: &[Sort]) -> Result<Found> {
    let mut rest = typed.trim();
    let mut wanted = sorts.to_vec();
    if let Some((word, after)) = rest.split_once(':')
        && let Some(sort) = Sort::ANY.iter().find(|sort| sort.word().eq_ignore_ascii_case(word))
    {
        wanted.retain(|wanted| wanted == sort);
        rest = after;
    }
    let mut found = search(db, rest, &wanted).await?;
    let on_host = if found.is_empty() { beneath_root(db, rest).await? } else { None };
    rest = on_host.as_deref().unwrap_or(rest);
    let mut places = Vec::new();
    while found.is_empty()
        && places.len() < 2
        && let Some((place, after)) = rest.split_once(':')
    {
        places.push(place);
        rest = after;
        found = search(db, rest, &wanted).await?;
        found.retain(|one| {
            places.iter().all(|p| one.host_name.eq_ignore_ascii_case(p) || one.within.eq_ignore_ascii_case(p))
        });
    }
    if found.iter().any(|one| !one.gone) {
        found.retain(|one| !one.gone);
    }
    match found.len() {
        1 => Ok(found.remove(0)),
        0 => {
            let is_any_dataset = Sort::DATASET.iter().all(|sort| sorts.contains(sort));
            let word =
                |sort: &Sort| if is_any_dataset && Sort::DATASET.contains(sort) { "dataset" } else { sort.word() };
            let mut sorts: Vec<_> = sorts.iter().map(word).collect();
            sorts.dedup();
            let lists = if sorts == ["host"] { "dimout hosts" } else { "dimout inventory --search TEXT" };
            Err(Failure::not_found(format!("no {} is called \"{typed}\"", sorts.join(" or ")))
                .hint(format!("`{lists}` lists what is known")))
        }
        count => {
            let candidates = found.iter().take(CANDIDATES_SHOWN).map(|one| {
                let place = [&*one.host_name, &*one.within].into_iter().filter(|part| !part.is_empty());
                format!("\n  {}  {}:{}  ({})", one.id, one.sort.word(), one.name, place.collect::<Vec<_>>().join(", "))
            });
            Err(Failure::new(Code::Ambiguous, format!("\"{typed}\" fits {count}:{}", candidates.collect::<String>()))
                .hint("give the id or the whole path, or put job:, file:, table: or HOST: in front"))
        }
    }
}

/// `HOST:/srv/a` for `/mnt/disk/srv/a`, if just one agent has `/mnt/disk` as its root.
pub async fn beneath_root(db: &mut Db, path: &str) -> Result<Option<String>> {
    let roots: Vec<(String, String)> = sql!("SELECT name, root FROM hosts WHERE length(root) > 1").all(db).await?;
    let mut fitting = roots.iter().filter_map(|(host, root)| {
        path.strip_prefix(root).filter(|rest| rest.starts_with('/')).map(|rest| format!("{host}:{rest}"))
    });
    Ok(fitting.next().filter(|_| fitting.next().is_none()))
}

/// What `datasets.ending` holds for this name. That of a name's last part is the start of it.
pub(super) fn ending(name: &str) -> Vec<u8> {
    name.bytes().rev().take(ENDING_BYTES).map(|byte| byte.to_ascii_lowercase()).collect()
}

/// Tries the exact ways of naming before the loose ones, and stops at the first that finds any.
async fn search(db: &mut Db, name: &str, sorts: &[Sort]) -> Result<Vec<Found>> {
    if name.is_empty() {
        return Ok(Vec::new());
    }
    let folded = String::from_utf8_lossy(&family::of(name.as_bytes())).into_owned();
    let folded = if folded.len() > 1 { folded.trim_end_matches('/').to_owned() } else { folded };
    let file_name = name.rsplit('/').next().unwrap_or(name);
    let id = name.parse::<Id>().unwrap_or(Id(-1)).0;
    let exact = format!("(x.id = {id} OR x.name = $1 OR x.name = lower($1) OR x.name = $2)");
    let tail = "(lower(x.name) = lower($2) OR lower(substr(x.name, length(x.name) - length($2))) IN ('/' || lower($2), '.' || lower($2), '\\' || lower($2)) OR x.name = $1)";
    // No UTF-8 holds the byte 255.
    let (least, most) = (ending(&folded), [ending(&folded), vec![255]].concat());
    let ends_so = format!("x.ending >= $3 AND x.ending <= $4 AND {tail}");
    let exactly = format!("{exact} AND $3 <= $4");
    let ways = [(&*exact, &exactly, name), (tail, &ends_so, name), (&*exact, &exactly, file_name)];
    for (condition, of_dataset, first) in ways {
        let query = format!(
            "SELECT x.id, 'job', x.name, x.host_id, COALESCE(h.name, ''), x.account, x.gone
             FROM jobs x LEFT JOIN hosts h ON h.id = x.host_id WHERE {condition}
             UNION ALL SELECT x.id, x.kind, x.name, x.host_id, COALESCE(h.name, x.place), x.db, NULL
             FROM datasets x LEFT JOIN hosts h ON h.id = x.host_id WHERE {of_dataset}
             UNION ALL SELECT x.id, 'host', x.name, x.id, '', '', NULL FROM hosts x WHERE {condition}
             ORDER BY 2, 3, 5, 1"
        );
        type Row = (Id, String, String, Id, String, String, Option<i64>);
        let rows: Vec<Row> = sql!(query, first, &folded, least.clone(), most.clone()).all(db).await?;
        let found = rows.into_iter().filter_map(|(id, word, found_name, host, host_name, within, gone)| {
            // A path's last part picks out a job, which is named for its script, and nothing else.
            let sort = *sorts.iter().find(|sort| sort.word() == word && (first == name || **sort == Sort::Job))?;
            Some(Found { id, sort, name: found_name, host, host_name, within, gone: gone.is_some() })
        });
        let found: Vec<_> = found.collect();
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Ok(Vec::new())
}

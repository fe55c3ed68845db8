//! What each job is declared to use, and what it was seen to use.

use dimout_model::{Millis, Result};
use foldhash::{HashMap, HashSet};

use super::{Job, documented, runs::PROCESSES};
use crate::hosts::Directory;
use crate::store::{Db, Id, Pick, sql};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Use {
    Reads,
    Writes,
    Calls,
    /// Its code names it, with no telling what for.
    Names,
    TestsFor,
}

impl Use {
    pub fn word(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Calls => "calls",
            Self::Names => "names",
            Self::TestsFor => "tests-for",
        }
    }

    pub fn of(word: &str) -> Self {
        [Self::Reads, Self::Writes, Self::Calls, Self::TestsFor]
            .into_iter()
            .find(|how| how.word() == word)
            .unwrap_or(Self::Names)
    }
}

#[derive(Clone, Debug)]
pub struct Tie {
    /// None for a pattern, which stands for no one dataset.
    pub dataset: Option<Id>,
    pub host: Id,
    pub kind: String,
    pub name: String,
    /// The host that the job's code says it lies on.
    pub place: String,
    pub how: Use,
    pub declared: bool,
    pub observed: bool,
    pub undocumented: bool,
    pub last_seen: Millis,
}

/// Fills in each job's `ties` and `observed`.
pub async fn load(db: &mut Db, pick: &Pick, jobs: &mut [Job]) -> Result<()> {
    let mut ties = HashMap::<Id, HashMap<(Id, Use), Tie>>::default();
    let query = format!(
        "SELECT x.job_id, x.how, n.id, d.id, COALESCE(d.host_id, n.host_id), n.kind, d.name, n.name, n.place
         FROM declared x JOIN names n ON n.id = x.name_id LEFT JOIN datasets d ON d.id = n.dataset_id WHERE {}",
        pick.on("x.job_id")
    );
    for row in sql!(query).all::<(Id, String, Id, Option<Id>, Id, String, Option<String>, Vec<u8>, String)>(db).await? {
        let (job, how, name_id, dataset, host, kind, name, pattern, place) = row;
        let (how, name) = (Use::of(&how), name.unwrap_or_else(|| String::from_utf8_lossy(&pattern).into_owned()));
        let tie = Tie {
            dataset,
            host,
            kind,
            name,
            place,
            how,
            declared: true,
            observed: false,
            undocumented: false,
            last_seen: 0,
        };
        ties.entry(job).or_default().insert((dataset.unwrap_or(name_id), how), tie);
    }

    let totals = "d.id, d.host_id, d.kind, d.name, MAX(e.reads), MAX(e.writes), MAX(e.last_wanted), MAX(e.last_seen)";
    let to_dataset = "JOIN names n ON n.id = e.name_id JOIN datasets d ON d.id = n.dataset_id";
    let query = format!(
        "SELECT k.job_id, {totals} FROM job_keys k JOIN consumers c ON c.key_id = k.key_id
         JOIN edges e ON e.consumer_id = c.id {to_dataset} WHERE {} GROUP BY k.job_id, d.id
         UNION ALL SELECT t.job_id, {totals} FROM (SELECT DISTINCT job_id, name_id, consumer_id FROM traces WHERE {}) t
         JOIN edges e ON e.name_id = t.name_id AND e.consumer_id = t.consumer_id {to_dataset} GROUP BY t.job_id, d.id",
        // With no bounds at all, SQLite would start from every edge, and most are no job's.
        if let Pick::All = pick { format!("k.job_id BETWEEN 0 AND {}", i64::MAX) } else { pick.on("k.job_id") },
        pick.on("job_id")
    );
    for row in sql!(query).all::<(Id, Id, Id, String, String, i64, i64, Millis, Millis)>(db).await? {
        let (job, dataset, host, kind, name, reads, writes, last_wanted, last_seen) = row;
        let of_job = ties.entry(job).or_default();
        let reading = if of_job.contains_key(&(dataset, Use::Calls)) { Use::Calls } else { Use::Reads };
        for (how, _) in
            [(reading, reads > 0 || last_wanted != 0), (Use::Writes, writes > 0)].into_iter().filter(|pair| pair.1)
        {
            let tie = of_job.entry((dataset, how)).or_insert_with(|| Tie {
                dataset: Some(dataset),
                host,
                kind: kind.clone(),
                name: name.clone(),
                place: String::new(),
                how,
                declared: false,
                observed: true,
                undocumented: false,
                last_seen,
            });
            (tie.observed, tie.last_seen) = (true, tie.last_seen.max(last_seen));
        }
    }

    let query = format!(
        "SELECT k.job_id FROM job_keys k WHERE {}
         AND EXISTS (SELECT 1 FROM runs r WHERE r.key_id = k.key_id AND r.sensor = '{PROCESSES}')",
        pick.on("k.job_id")
    );
    let watched_running: HashSet<Id> = sql!(query).column(db).await?.into_iter().collect();
    let directory = Directory::load(db).await?;
    for job in jobs {
        job.ties = ties.remove(&job.id).unwrap_or_default().into_values().collect();
        job.ties.sort_by(|a, b| (a.how, &a.name, a.dataset).cmp(&(b.how, &b.name, b.dataset)));
        job.observed = watched_running.contains(&job.id) || job.ties.iter().any(|tie| tie.observed);
        documented::mark(job, &directory);
    }
    Ok(())
}

/// The jobs that may use any of `datasets` in this way: `Writes`, or else in any other.
pub async fn using(db: &mut Db, datasets: &Pick, how: Use) -> Result<Vec<Id>> {
    let (declared, seen) = match how {
        Use::Writes => ("x.how = 'writes'", "e.writes > 0"),
        _ => ("x.how <> 'writes'", "e.last_wanted <> 0"),
    };
    let datasets = datasets.on("n.dataset_id");
    let query = format!(
        "SELECT x.job_id FROM names n JOIN declared x ON x.name_id = n.id WHERE {datasets} AND {declared}
         UNION SELECT k.job_id FROM names n JOIN edges e ON e.name_id = n.id JOIN consumers c ON c.id = e.consumer_id
         JOIN job_keys k ON k.key_id = c.key_id WHERE {datasets} AND {seen}
         UNION SELECT t.job_id FROM names n JOIN edges e ON e.name_id = n.id
         JOIN traces t ON t.name_id = e.name_id AND t.consumer_id = e.consumer_id WHERE {datasets} AND {seen}"
    );
    sql!(query).column(db).await
}

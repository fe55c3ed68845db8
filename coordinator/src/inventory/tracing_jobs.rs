//! Ties a log's "this account, from that address" to the job that it was, when the address is a
//! host with an agent. It goes by time: which job had a connection to the server open just then,
//! or, where no connection was seen, which running job names the dataset. Doubt gives no job.

use dimout_model::clock::{HOUR, SECOND};
use dimout_model::{Millis, Result};
use dimout_rules::coverage::Span;
use foldhash::{HashMap, HashSet};

use super::Use;
use crate::App;
use crate::hosts::Directory;
use crate::store::{Db, Id, Pick, insert_many, row, sql};

/// Logs that give whole seconds, and clocks that differ a little.
const SLACK: Millis = 2 * SECOND;
/// How far back to look for a run that is still going.
const LONGEST_RUN: Millis = 24 * HOUR;
const HOURS_PER_PASS: usize = 200;

/// These name the process themselves, so what they saw without a job had none.
const SEES_PROCESSES: &str = "'fanotify', 'notify', 'atime', 'counter'";

pub async fn trace_again(db: &mut Db, hours: HashSet<Millis>) -> Result<()> {
    let rows = hours.into_iter().map(|hour| row![hour, Id::random()]).collect();
    let again = "ON CONFLICT (hour) DO UPDATE SET asked = excluded.asked";
    insert_many(db, "hours_to_trace", again, rows).await.map(drop)
}

/// Works each hour out on a reading connection, and holds the writer only for what has changed.
pub async fn trace_jobs(app: &App) -> Result<()> {
    let waiting = format!("SELECT hour, asked FROM hours_to_trace ORDER BY hour DESC LIMIT {HOURS_PER_PASS}");
    loop {
        let mut db = app.store.read().await?;
        let hours: Vec<(Millis, Id)> = sql!(waiting.clone()).all(&mut db).await?;
        if hours.is_empty() {
            return Ok(());
        }
        let directory = Directory::load(&mut db).await?;
        let mut changes = Vec::new();
        for &(hour, _) in &hours {
            let traces = trace_hour(&mut db, &directory, hour).await?;
            let stored = sql!("SELECT name_id, consumer_id, hour, job_id FROM traces WHERE hour = $1", hour);
            let stored: HashSet<Trace> = stored.all(&mut db).await?.into_iter().collect();
            let traces = traces.as_ref().unwrap_or(&stored);
            changes.push(
                [traces.difference(&stored), stored.difference(traces)].map(|one| one.copied().collect::<Vec<_>>()),
            );
        }
        drop(db);

        let mut db = app.store.write().await?;
        for (&(hour, asked), [added, removed]) in hours.iter().zip(changes) {
            // With no row left, another coordinator has traced it meanwhile, and from later findings.
            if sql!("UPDATE hours_to_trace SET hour = hour WHERE hour = $1", hour).run(&mut db).await? == 0 {
                continue;
            }
            for (name, consumer, hour, job) in removed {
                let delete = "DELETE FROM traces WHERE name_id = $1 AND consumer_id = $2 AND hour = $3 AND job_id = $4";
                sql!(delete, name, consumer, hour, job).run(&mut db).await?;
            }
            let added = added.into_iter().map(|(name, consumer, hour, job)| row![name, consumer, hour, job]);
            insert_many(&mut db, "traces", "ON CONFLICT DO NOTHING", added.collect()).await?;
            sql!("DELETE FROM hours_to_trace WHERE hour = $1 AND asked = $2", hour, asked).run(&mut db).await?;
        }
        db.commit().await?;
        if hours.len() < HOURS_PER_PASS {
            return Ok(());
        }
    }
}

/// Name, consumer, hour and job.
type Trace = (Id, Id, Millis, Id);

/// A job's run or connection. `job` is none for a connection that no job made.
struct Activity {
    job: Option<Id>,
    span: Span,
}

#[derive(Default)]
struct Hour {
    /// By client and server.
    connections: HashMap<(Id, Id), Vec<Activity>>,
    runs: HashMap<Id, Vec<Activity>>,
    /// Job, dataset, and whether its code could be writing to it.
    declared: HashSet<(Id, Id, bool)>,
    accounts: HashMap<Id, String>,
}

/// None where nothing is known of the hour to trace by.
async fn trace_hour(db: &mut Db, directory: &Directory, hour: Millis) -> Result<Option<HashSet<Trace>>> {
    let known = Hour::load(db, directory, Span { from: hour, to: hour + HOUR }.widened(SLACK)).await?;
    if known.runs.is_empty() && known.connections.is_empty() {
        return Ok(None);
    }
    let query = format!(
        "SELECT a.name_id, n.dataset_id, a.consumer_id, c.host_id, c.client, c.account, a.first_seen, a.last_seen, a.writes
         FROM accesses a JOIN consumers c ON c.id = a.consumer_id JOIN names n ON n.id = a.name_id
         WHERE a.hour = $1 AND c.key_id = 0 AND (c.client <> '' OR a.sensor NOT IN ({SEES_PROCESSES}))"
    );
    let mut traces = HashSet::default();
    for row in sql!(query, hour).all::<(Id, Id, Id, Id, String, String, Millis, Millis, i64)>(db).await? {
        let (name, dataset, consumer, server, client, account, first, last, writes) = row;
        let Some(client) = directory.resolve(server, &client) else { continue };
        // Both ends of the hour's accesses must be accounted for, or somebody else shares the account.
        let job_at = |at| known.job_at(at, client, server, dataset, writes > 0, &account);
        if let [Some(first), Some(last)] = [first, last].map(job_at) {
            traces.extend([first, last].map(|job| (name, consumer, hour, job)));
        }
    }
    Ok(Some(traces))
}

impl Hour {
    async fn load(db: &mut Db, directory: &Directory, span: Span) -> Result<Self> {
        let mut hour = Self::default();
        let query = "SELECT c.host_id, k.job_id, c.remote_address, c.opened, c.closed FROM connections c
                     LEFT JOIN job_keys k ON k.key_id = c.key_id WHERE c.closed >= $1 AND c.closed <= $3 AND c.opened <= $2";
        let rows = sql!(query, span.from, span.to, span.to + LONGEST_RUN);
        for (client, job, address, from, to) in rows.all::<(Id, Option<Id>, String, Millis, Millis)>(db).await? {
            if let Some(server) = directory.resolve(client, &address) {
                hour.connections.entry((client, server)).or_default().push(Activity { job, span: Span { from, to } });
            }
        }
        let query = "SELECT r.host_id, j.id, j.account, r.started, COALESCE(r.ended, r.started) FROM runs r
                     JOIN job_keys k ON k.key_id = r.key_id JOIN jobs j ON j.id = k.job_id
                     WHERE r.started >= $3 AND r.started <= $2 AND COALESCE(r.ended, r.started) >= $1";
        let rows = sql!(query, span.from, span.to, span.from - LONGEST_RUN);
        for (host, job, account, from, to) in rows.all::<(Id, Id, String, Millis, Millis)>(db).await? {
            hour.runs.entry(host).or_default().push(Activity { job: Some(job), span: Span { from, to } });
            hour.accounts.insert(job, account);
        }
        let jobs: Pick =
            hour.runs.values().chain(hour.connections.values()).flatten().filter_map(|one| one.job).collect();
        let query = format!(
            "SELECT d.job_id, n.dataset_id, d.how FROM declared d JOIN names n ON n.id = d.name_id WHERE {}",
            jobs.on("d.job_id")
        );
        for (job, dataset, how) in sql!(query).all::<(Id, Id, String)>(db).await? {
            hour.declared.extend([(job, dataset, false), (job, dataset, Use::of(&how) != Use::Reads)]);
        }
        Ok(hour)
    }

    fn job_at(&self, at: Millis, client: Id, server: Id, dataset: Id, wrote: bool, account: &str) -> Option<Id> {
        let names_it = |job: Id| self.declared.contains(&(job, dataset, wrote));
        let same_account = |job: Id| self.accounts.get(&job).is_some_and(|its| its == account);
        let connected = active(self.connections.get(&(client, server)), at);
        let candidates = if connected.is_empty() {
            // With no connection to go by, running at the time is not enough.
            let mut running = active(self.runs.get(&client), at);
            running.retain(|job| job.is_some_and(|job| names_it(job) || same_account(job)));
            running
        } else {
            connected
        };
        let only = |keep: &dyn Fn(Id) -> bool| {
            let kept: Vec<_> = candidates.iter().flatten().filter(|job| keep(**job)).collect();
            if let [job] = kept[..] { Some(*job) } else { None }
        };
        match candidates[..] {
            [job] => job,
            _ => only(&names_it)
                .or_else(|| only(&|job| names_it(job) && same_account(job)))
                .or_else(|| only(&same_account)),
        }
    }
}

/// The distinct jobs at work at that time; failing any, those within the slack.
fn active(activities: Option<&Vec<Activity>>, at: Millis) -> Vec<Option<Id>> {
    let instant = Span { from: at, to: at };
    let within = |slack| {
        let going = activities.into_iter().flatten().filter(|one| one.span.widened(slack).holds(instant));
        let mut jobs: Vec<_> = going.map(|one| one.job).collect();
        jobs.sort_unstable();
        jobs.dedup();
        jobs
    };
    Some(within(0)).filter(|jobs| !jobs.is_empty()).unwrap_or_else(|| within(SLACK))
}

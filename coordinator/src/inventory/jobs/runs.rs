//! Jobs' latest runs, and the alerts that follow from them.

use dimout_model::clock::{DAY, SECOND, timestamp};
use dimout_model::{Millis, Result, duration};
use dimout_proto::inventory::{self as reply, Alert};
use dimout_rules::clock_order::{self, LONGEST_LEAD, Margin};
use dimout_rules::coverage::{Span, union};
use dimout_rules::runs::{self, LATE, Run};
use foldhash::HashMap;

use super::{Job, Use};
use crate::store::{Db, Id, Pick, sql};

/// The one sensor of runs that also sees what they use. A run in cron's log shows nothing of that.
pub const PROCESSES: &str = "processes";

const RUNS_KEPT: usize = 30;
const LOOK_BACK: Millis = 400 * DAY;
const MISSED_WITHIN: Millis = 35 * DAY;
const MOST_FIRINGS_CHECKED: usize = 500;
/// Two sensors' accounts that start this close together are of one run.
const SAME_RUN: Millis = 5 * SECOND;

pub struct Runs {
    /// Oldest first.
    by_job: HashMap<Id, Vec<Run>>,
    /// By host: when a run would have been seen.
    watched: HashMap<Id, Vec<Span>>,
}

pub async fn load(db: &mut Db, jobs: &Pick, now: Millis) -> Result<Runs> {
    // Twice as many as are kept, since two sensors may have seen each.
    let latest = format!(
        "SELECT * FROM (SELECT k.job_id, r.*, ROW_NUMBER() OVER (PARTITION BY k.job_id ORDER BY r.started DESC) AS age
         FROM job_keys k JOIN runs r ON r.key_id = k.key_id WHERE {} AND r.started > $1) x WHERE age <= {}",
        jobs.on("k.job_id"),
        2 * RUNS_KEPT
    );
    let mut outputs = HashMap::<(Id, Millis), Vec<(String, i64)>>::default();
    let query = format!(
        "SELECT r.job_id, r.started, d.name, CAST(SUM(o.size) AS BIGINT) FROM ({latest}) r
         JOIN run_outputs o ON o.key_id = r.key_id AND o.started = r.started JOIN names n ON n.id = o.name_id
         JOIN datasets d ON d.id = n.dataset_id WHERE r.sensor = '{PROCESSES}' GROUP BY r.job_id, r.started, d.name"
    );
    for (job, started, name, size) in sql!(query, now - LOOK_BACK).all(db).await? {
        outputs.entry((job, started)).or_default().push((name, size));
    }

    let mut by_job = HashMap::<Id, Vec<Run>>::default();
    let query = format!("SELECT job_id, started, ended, exit_status, sensor FROM ({latest}) r ORDER BY started");
    for row in sql!(query, now - LOOK_BACK).all::<(Id, Millis, Option<Millis>, Option<i64>, String)>(db).await? {
        let (job, started, ended, exit_status, sensor) = row;
        let outputs = (sensor == PROCESSES).then(|| outputs.remove(&(job, started)).unwrap_or_default());
        let run = Run { started, ended, exit_status: exit_status.map(|status| status as i32), sensor, outputs };
        let runs = by_job.entry(job).or_default();
        match runs.last_mut().filter(|last| last.sensor != run.sensor && started - last.started <= SAME_RUN) {
            Some(last) if run.outputs.is_some() => *last = run,
            Some(_) => {}
            None => runs.push(run),
        }
    }
    by_job.values_mut().for_each(|runs| _ = runs.drain(..runs.len().saturating_sub(RUNS_KEPT)));

    // A host's sensors start and stop together, so its coverage says when it would have seen a run.
    let query =
        "SELECT host_id, from_time, to_time FROM stretches WHERE watched = 1 AND sensor = 'fanotify' AND to_time > $1";
    let mut watched = HashMap::<Id, Vec<Span>>::default();
    for (host, from, to) in sql!(query, now - MISSED_WITHIN).all(db).await? {
        watched.entry(host).or_default().push(Span { from, to });
    }
    Ok(Runs { by_job, watched: watched.into_iter().map(|(host, spans)| (host, union(spans))).collect() })
}

impl Runs {
    pub fn of(&self, job: Id) -> &[Run] {
        self.by_job.get(&job).map_or(&[], Vec::as_slice)
    }

    pub fn usual_duration(&self, job: Id) -> Option<Millis> {
        runs::usual_length(self.of(job).iter())
    }

    /// Newest first.
    pub fn reply(&self, job: Id) -> Vec<reply::Run> {
        let reply = |run: &Run| reply::Run {
            started: Some(run.started.into()),
            seconds: run.length().map(seconds),
            exit_status: run.exit_status,
            sensor: run.sensor.clone(),
        };
        self.of(job).iter().rev().map(reply).collect()
    }

    pub fn alerts(&self, job: &Job, now: Millis) -> Vec<Alert> {
        let faults = runs::faults(self.of(job.id), &self.due(job, now), now).into_iter();
        faults.map(|fault| alert(job, fault.kind, Some(fault.at), fault.message)).chain(job.installed_twice()).collect()
    }

    fn due(&self, job: &Job, now: Millis) -> Vec<Millis> {
        // Only cron's runs are sure to be seen, and on time; and before the oldest run kept, there may have been others.
        let Some(since) =
            job.schedules().filter(|(one, ..)| one.definition.scheduler == "cron").map(|(one, ..)| one.since).max()
        else {
            return Vec::new();
        };
        let runs = self.of(job.id);
        let oldest = if runs.len() == RUNS_KEPT { runs[0].started } else { 0 };
        // cron may take a minute to notice a new entry.
        let after = timestamp((since + 60 * SECOND).max(oldest).max(now - MISSED_WITHIN));
        let mut due = Vec::new();
        for (_, schedule, zone) in job.schedules().filter(|(one, ..)| one.definition.scheduler == "cron") {
            due.extend(schedule.firings(after, &zone).take(MOST_FIRINGS_CHECKED).map(|at| at.as_millisecond()));
        }
        due.sort_unstable();
        let watched = self.watched.get(&job.host).map_or(&[][..], Vec::as_slice);
        due.retain(|&at| watched.iter().any(|span| span.holds(Span { from: at, to: at + LATE })));
        due
    }

    /// One alert for each job that `reader` follows only because of when they are timed.
    pub fn clock_order<'a>(&self, reader: &Job, producers_of: impl Fn(Id) -> &'a [&'a Job], now: Millis) -> Vec<Alert> {
        let mut alerts = Vec::new();
        let waits = |one: &super::Defined| !one.definition.triggers.is_empty();
        if reader.definitions.iter().any(waits) {
            return alerts;
        }
        let (mut starts, mut done) = (None, vec![reader.id]);
        for input in reader.ties.iter().filter(|tie| tie.how == Use::Reads) {
            for producer in input.dataset.map_or(&[][..], &producers_of) {
                // A reader that tests for a flag which the producer writes does wait for it.
                let writes = |dataset| producer.ties.iter().any(|tie| tie.how == Use::Writes && tie.dataset == dataset);
                let flagged = reader.ties.iter().any(|tie| tie.how == Use::TestsFor && writes(tie.dataset));
                if flagged || done.contains(&producer.id) {
                    continue;
                }
                done.push(producer.id);
                let starts = starts.get_or_insert_with(|| reader.firings(now, 3));
                let Some(lead) = clock_order::lead(starts, |at| last_firing(producer, at)) else { continue };
                let margin = Margin::of(lead, self.of(producer.id));
                let message = format!(
                    "it reads {} from {}, which starts {} earlier; only the clock keeps that order{}",
                    input.name,
                    producer.name,
                    duration::words(lead),
                    margin.map(margin_in_words).unwrap_or_default()
                );
                alerts.push(Alert {
                    other_job_id: Some(producer.id.to_string()),
                    margin_seconds: margin.map(|margin| seconds(margin.lately)),
                    first_margin_seconds: margin.map(|margin| seconds(margin.at_first)),
                    ..alert(reader, "clock-order", self.of(producer.id).last().map(|run| run.started), message)
                });
            }
        }
        alerts
    }
}

/// By dataset.
pub fn producers(jobs: &[Job]) -> HashMap<Id, Vec<&Job>> {
    let mut producers = HashMap::<Id, Vec<&Job>>::default();
    for job in jobs {
        for dataset in job.ties.iter().filter(|tie| tie.how == Use::Writes).filter_map(|tie| tie.dataset) {
            producers.entry(dataset).or_default().push(job);
        }
    }
    producers
}

/// [`Runs::clock_order`] for one job, loading only its producers.
pub async fn clock_order_of(db: &mut Db, reader: &Job, now: Millis) -> Result<Vec<Alert>> {
    let inputs: Pick = reader.ties.iter().filter(|tie| tie.how == Use::Reads).filter_map(|tie| tie.dataset).collect();
    let writers = Pick::These(super::using(db, &inputs, Use::Writes).await?);
    let (jobs, runs) = (super::load(db, &writers).await?, load(db, &writers, now).await?);
    let producers = producers(&jobs);
    Ok(runs.clock_order(reader, |dataset| producers.get(&dataset).map_or(&[], Vec::as_slice), now))
}

fn last_firing(job: &Job, at: Millis) -> Option<Millis> {
    let of_one = |(_, schedule, zone): (_, dimout_model::schedule::Schedule, _)| {
        let firings =
            schedule.firings(timestamp(at - LONGEST_LEAD - SECOND), &zone).map(|firing| firing.as_millisecond());
        firings.take_while(|firing| *firing <= at).last()
    };
    job.schedules().filter_map(of_one).max()
}

fn margin_in_words(margin: Margin) -> String {
    let (lately, at_first) = (duration::words(margin.lately.abs()), duration::words(margin.at_first));
    match margin.lately {
        ..0 => format!(", and it now starts {lately} before its input is ready"),
        _ if margin.is_shrinking() => format!(", with {lately} to spare, down from {at_first}"),
        _ => format!(", with {lately} to spare"),
    }
}

pub(super) fn alert(job: &Job, kind: &str, at: Option<Millis>, message: String) -> Alert {
    Alert {
        job: job.name.clone(),
        job_id: job.id.to_string(),
        kind: kind.into(),
        at: at.map(Into::into),
        message,
        ..Alert::default()
    }
}

fn seconds(length: Millis) -> f64 {
    length as f64 / 1000.0
}

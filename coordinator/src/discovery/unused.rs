//! What can go: datasets that nobody reads, the jobs that only feed them, and so on upstream.

use dimout_model::{Millis, Result};
use dimout_proto::discovery::{UnusedJob, UnusedReport, UnusedRequest};
use dimout_rules::verdict::{Judgement, Verdict};
use foldhash::{HashMap, HashSet};

use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::datasets::{self, Dataset, Datasets, Depth, Passes};
use crate::inventory::jobs::{self, Job, Tie, Use};
use crate::paging::cut;
use crate::store::{Db, Id, Pick, sql};

const DATASETS_AT_ONCE: usize = 2000;

/// The whole estate, sorted into the report's lists. Each is by name.
#[derive(Default)]
struct Sifted {
    unused: Vec<Id>,
    upstream: Vec<Id>,
    unknown: Vec<Id>,
    in_use: u64,
    jobs: Vec<Id>,
    idle: HashSet<Id>,
}

enum Place {
    Unused,
    Upstream,
    Unknown,
    InUse,
}

/// The lists may be kept ones. So all that is shown is judged anew, and left out if it no longer belongs.
pub async fn unused(app: &App, caller: &Caller, UnusedRequest { page }: UnusedRequest) -> Result<UnusedReport> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("unused", page, sift).await?;
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let lists = [&all.unused, &all.jobs, &all.upstream, &all.unknown];
    let [unused_total, jobs_total, upstream_total, unknown_total] = lists.map(|list| list.len() as u64);
    let mut report = UnusedReport {
        in_use: all.in_use,
        unused_total,
        jobs_total,
        upstream_total,
        unknown_total,
        extent: all.extent(lists.map(Vec::len).into_iter().max().unwrap_or(0), page),
        ..UnusedReport::default()
    };

    let [unused, shown_jobs, upstream, unknown] = lists.map(|list| cut(list, page));
    let shown = datasets::load(db, &Pick::These([unused, upstream, unknown].concat()), Depth::Totals, now).await?;
    let first = shown_jobs.iter().copied().chain(readers(&shown.list)).filter(|job| all.idle.contains(job));
    let (jobs, outputs_of_jobs) = with_those_downstream(db, first.collect(), &all.idle, now).await?;
    let by_id = by_id(&outputs_of_jobs);
    let idle = idle_jobs(&jobs, &outputs_of_jobs, &by_id);

    for dataset in &shown.list {
        let (list, judgement) = match place(dataset, &shown, &idle) {
            (Place::Unused, judgement) => (&mut report.unused, judgement),
            (Place::Upstream, judgement) => (&mut report.upstream, judgement),
            (Place::Unknown, judgement) => (&mut report.unknown, judgement),
            (Place::InUse, _) => continue,
        };
        list.push(shown.reply_with(dataset, judgement, Depth::Totals));
    }
    let names: HashMap<Id, &String> = jobs.iter().map(|job| (job.id, &job.name)).collect();
    let shown_jobs: HashSet<_> = shown_jobs.iter().collect();
    for job in jobs.iter().filter(|job| idle.contains(&job.id) && shown_jobs.contains(&job.id)) {
        let outputs: Vec<_> = outputs(job, &by_id).filter_map(|tie| by_id.get(&tie.dataset?)).collect();
        let readers = outputs.iter().flat_map(|output| &output.usage).filter(|usage| usage.totals.reads > 0);
        let readers =
            readers.flat_map(|usage| &usage.jobs).filter(|reader| **reader != job.id && idle.contains(reader));
        let feeds: std::collections::BTreeSet<_> = readers.map(|reader| names[reader].clone()).collect();
        let outputs = outputs.iter().map(|output| output.name.clone()).collect();
        report.jobs.push(UnusedJob { job: Some(job.reply()), outputs, feeds: feeds.into_iter().collect() });
    }
    Ok(report)
}

async fn sift(app: App) -> Result<Sifted> {
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let mut sifted = Sifted::default();
    let jobs = jobs::load(db, &Pick::All).await?;
    let outputs = outputs_of(db, &jobs, now).await?;
    sifted.idle = idle_jobs(&jobs, &outputs, &by_id(&outputs));
    sifted.jobs = jobs.iter().map(|job| job.id).filter(|job| sifted.idle.contains(job)).collect();
    drop((jobs, outputs));

    // In the order of their ids, which keeps each host's together.
    let mut found: [Vec<(String, Id)>; 3] = Default::default();
    for ids in sql!("SELECT id FROM datasets ORDER BY id").column::<Id>(db).await?.chunks(DATASETS_AT_ONCE) {
        let datasets = datasets::load(db, &Pick::These(ids.to_vec()), Depth::Totals, now).await?;
        for dataset in datasets.list.iter().filter(|dataset| dataset.present != Some(false)) {
            match place(dataset, &datasets, &sifted.idle).0 {
                Place::InUse => sifted.in_use += 1,
                place => found[place as usize].push((dataset.name.clone(), dataset.id)),
            }
        }
    }
    [sifted.unused, sifted.upstream, sifted.unknown] = found.map(|mut list| {
        list.sort_unstable();
        list.into_iter().map(|(_, id)| id).collect()
    });
    Ok(sifted)
}

fn place(dataset: &Dataset, datasets: &Datasets, idle: &HashSet<Id>) -> (Place, Judgement) {
    let judgement = dataset.judge(&datasets.policy);
    let without_them = dataset.judge_without(&datasets.policy, &|job| idle.contains(&job));
    match (judgement.verdict, without_them.verdict) {
        (Verdict::Unused, _) => (Place::Unused, judgement),
        (_, Verdict::Unused) => (Place::Upstream, without_them),
        (Verdict::Unknown, _) => (Place::Unknown, judgement),
        (Verdict::InUse, _) => (Place::InUse, judgement),
    }
}

/// These jobs, and those of `idle` on whose being idle their own depends, with the outputs of all.
async fn with_those_downstream(
    db: &mut Db,
    mut ids: HashSet<Id>,
    idle: &HashSet<Id>,
    now: Millis,
) -> Result<(Vec<Job>, Datasets)> {
    loop {
        let jobs = jobs::load(db, &ids.iter().copied().collect()).await?;
        let outputs = outputs_of(db, &jobs, now).await?;
        let before = ids.len();
        ids.extend(readers(&outputs.list).filter(|job| idle.contains(job)));
        if ids.len() == before {
            return Ok((jobs, outputs));
        }
    }
}

async fn outputs_of(db: &mut Db, jobs: &[Job], now: Millis) -> Result<Datasets> {
    let ties = jobs.iter().flat_map(|job| job.ties.iter().filter(|tie| may_write(job, tie)));
    let mut outputs = datasets::load(db, &ties.filter_map(|tie| tie.dataset).collect(), Depth::Totals, now).await?;
    // They are loaded only with tables, but a job that writes files may set off a procedure by what it reads.
    outputs.passes = Passes::load(db).await?;
    Ok(outputs)
}

fn readers(datasets: &[Dataset]) -> impl Iterator<Item = Id> {
    datasets.iter().flat_map(Dataset::jobs_that_keep_it)
}

fn by_id(datasets: &Datasets) -> HashMap<Id, &Dataset> {
    datasets.list.iter().map(|dataset| (dataset.id, dataset)).collect()
}

/// Supposes every job that could be idle to be so, then takes that back for each whose output is
/// wanted, and looks again at those that feed it. So jobs that only feed each other go together.
fn idle_jobs(jobs: &[Job], datasets: &Datasets, by_id: &HashMap<Id, &Dataset>) -> HashSet<Id> {
    let mut waiting: Vec<_> = jobs.iter().filter(|job| could_be_idle(job, datasets, by_id)).collect();
    let mut idle: HashSet<Id> = waiting.iter().map(|job| job.id).collect();
    let mut producers = HashMap::<Option<Id>, Vec<&Job>>::default();
    for job in &waiting {
        outputs(job, by_id).for_each(|tie| producers.entry(tie.dataset).or_default().push(job));
    }
    // A read through a view is in no job's own ties, so go by the datasets' side.
    let mut inputs = HashMap::<Id, Vec<Id>>::default();
    for dataset in producers.keys().filter_map(|id| by_id.get(id.as_ref()?)) {
        dataset
            .usage
            .iter()
            .flat_map(|usage| &usage.jobs)
            .for_each(|job| inputs.entry(*job).or_default().push(dataset.id));
    }
    while let Some(job) = waiting.pop() {
        let is_unwanted = |tie: &Tie| {
            let dataset = tie.dataset.and_then(|id| by_id.get(&id));
            dataset.is_some_and(|one| {
                one.judge_without(&datasets.policy, &|job| idle.contains(&job)).verdict == Verdict::Unused
            })
        };
        if idle.contains(&job.id) && !outputs(job, by_id).all(is_unwanted) {
            idle.remove(&job.id);
            let read = inputs.get(&job.id).into_iter().flatten().map(|id| Some(*id));
            let used = job.ties.iter().map(|tie| tie.dataset).chain(read);
            waiting.extend(used.filter_map(|dataset| producers.get(&dataset)).flatten());
        }
    }
    idle
}

/// All of its effects must be known, and be outputs that can be judged.
fn could_be_idle(job: &Job, datasets: &Datasets, by_id: &HashMap<Id, &Dataset>) -> bool {
    let reaches_a_stranger = |tie: &Tie| {
        tie.kind == "endpoint"
            && datasets.consumers.hosts.resolve(tie.host, crate::hosts::server_of(&tie.name)).is_none()
    };
    let calls =
        |tie: &Tie| tie.how == Use::Calls || tie.dataset.is_some_and(|id| datasets.passes.has_effects(id, tie.how));
    !job.gone
        && !job.housekeeping
        && job.sends_outward() == Some(false)
        && !job.ties.iter().any(|tie| calls(tie) || reaches_a_stranger(tie))
        && outputs(job, by_id).any(|tie| tie.how == Use::Writes)
}

/// What it writes, but for its own log if nobody reads that.
fn outputs<'a>(job: &'a Job, by_id: &'a HashMap<Id, &Dataset>) -> impl Iterator<Item = &'a Tie> {
    let is_read = |tie: &Tie| {
        let dataset = tie.dataset.and_then(|id| by_id.get(&id));
        dataset.is_some_and(|dataset| dataset.usage.iter().any(|usage| usage.counts && usage.totals.reads > 0))
    };
    let is_log = |tie: &Tie| tie.kind == "file" && tie.name.starts_with("/var/log/");
    job.ties.iter().filter(move |tie| may_write(job, tie) && tie.kind != "endpoint" && (!is_log(tie) || is_read(tie)))
}

/// Until it has been seen at work, what its code merely names may be an output too.
fn may_write(job: &Job, tie: &Tie) -> bool {
    tie.how == Use::Writes || tie.how == Use::Names && !job.observed
}

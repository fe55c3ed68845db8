//! The lists of jobs, datasets and problems.

use dimout_model::Result;
use dimout_proto::inventory::{Dataset, Job, ListRequest, Listing, Problem};
use dimout_proto::values::Names;
use maud::html;

use crate::inventory::{list, pieces};
use crate::store::{containing, sql};
use crate::web::list::List;
use crate::web::{Cell, Page, Table, Visit};

/// The value of the field `also` that adds them to the list of jobs.
pub const HIDDEN_JOBS: &str = "hidden";
/// A limit that no list reaches. With none at all, every consumer of every dataset would be loaded.
const EVERY_ROW: u32 = u32::MAX;

/// In a large estate the store filters and sorts, by fewer columns. `first` is the key of the column of names.
async fn prepare<'v>(visit: &'v Visit, only: &'v str, first: &str) -> Result<(List<'v>, ListRequest)> {
    let shown = visit.estate_list(only).await?;
    let request = ListRequest { only: only.into(), all: !shown.field("also").is_empty(), ..ListRequest::default() };
    if !shown.is_large() {
        return Ok((shown, ListRequest { limit: EVERY_ROW, ..request }));
    }
    let db = &mut *visit.app.store.read().await?;
    let hosts = sql!("SELECT name FROM hosts WHERE name <> '' ORDER BY name").column::<String>(db).await?;
    let kinds = match only {
        "jobs" => sql!("SELECT DISTINCT kind FROM jobs ORDER BY kind").column::<String>(db).await?,
        _ => ["file", "table", "endpoint"].map(String::from).into(),
    };
    let shown = shown.sorted_by(&[first, "host", "kind"]).choice("Kind", kinds).choice("Host", hosts);
    let ((sort, descending), page) = (shown.sort(), shown.page().unwrap_or_default());
    let request = ListRequest {
        search: shown.search().into(),
        host: shown.field("host").into(),
        kind: shown.field("kind").into(),
        sort: if sort == first { "name" } else { sort }.into(),
        descending,
        limit: page.limit,
        offset: page.offset,
        ..request
    };
    Ok((shown, request))
}

pub async fn jobs(visit: Visit) -> Page {
    let (shown, request) = prepare(&visit, "jobs", "job").await?;
    if shown.is_large() && shown.wants_export() {
        let write = |piece: Listing, is_start| job_table(&piece.jobs).csv(is_start);
        return shown.export(pieces(&visit.app, &visit.caller, request).await?, write);
    }
    let listing = list(&visit.app, &visit.caller, request).await?;
    let totals = listing.totals.unwrap_or_default();
    let when_empty = "No jobs. An agent reports a host's jobs as soon as it has joined: see Hosts.";
    let rows = shown.choice("Also", ["", HIDDEN_JOBS]).show(job_table(&listing.jobs), totals.jobs, when_empty);
    let hidden = html! {
        @if totals.jobs == 0 && totals.hidden_jobs > 0 {
            p { a href=(visit.link_to_self(&[("also", HIDDEN_JOBS)])) { "Show " (totals.hidden_jobs) " " (HIDDEN_JOBS) " jobs" } ": housekeeping, removed ones, and workbooks and reports that only consume" }
        }
    };
    visit.page("Jobs", html! { (rows) (hidden) })
}

pub async fn datasets(visit: Visit) -> Page {
    let (shown, request) = prepare(&visit, "datasets", "dataset").await?;
    if shown.is_large() && shown.wants_export() {
        let write = |piece: Listing, is_start| dataset_table(&piece.datasets).csv(is_start);
        return shown.export(pieces(&visit.app, &visit.caller, request).await?, write);
    }
    let listing = list(&visit.app, &visit.caller, request).await?;
    let when_empty = "No datasets. They appear when a job names one, or a sensor sees one used.";
    let total = listing.totals.unwrap_or_default().datasets;
    visit.page("Datasets", shown.show(dataset_table(&listing.datasets), total, when_empty))
}

pub async fn problems(visit: Visit) -> Page {
    let (problems, files) = (visit.estate_list("problems").await?, visit.estate_list("files").await?);
    let ask = |shown: &List| {
        let (search, host) = (shown.search().into(), shown.field("host").into());
        let request = shown.page().map(|page| ListRequest {
            search,
            host,
            limit: page.limit,
            offset: page.offset,
            ..Default::default()
        });
        list(&visit.app, &visit.caller, ListRequest { only: "problems".into(), ..request.unwrap_or_default() })
    };
    let (listing, read) = (ask(&problems).await?, ask(&files).await?.sources);
    let count =
        sql!("SELECT COUNT(*) FROM sources WHERE lower(path) LIKE lower($1) ESCAPE '!'", containing(files.search()));
    let (file_count,): (i64,) = count.one(&mut *visit.app.store.read().await?).await?;
    let sources = Table::of(&read)
        .column("File", |source| Cell::name(&source.path))
        .filter("Host", |source| &source.host)
        .filter("Format", |source| &source.format)
        .column("Statements#", |source| source.statements)
        .column("Skipped#", |source| source.skipped);
    let body = html! {
        (problems.show(problem_table(&listing.problems), listing.totals.unwrap_or_default().problems, "Everything could be read."))
        h2 { "Files read" }
        (files.show(sources, file_count.unsigned_abs(), "No file has been read yet. `dimout import PATH` takes old logs."))
    };
    visit.page("Problems", body)
}

pub fn job_table(jobs: &[Job]) -> Table<'_, Job> {
    let count = |names: &Option<Names>| names.as_ref().map(|names| names.names.len());
    Table::of(jobs)
        .column("Job", |job| {
            Cell::drawn(&job.name, html! { (Cell::job(&job.id, &job.name)) (super::job::badges(job)) })
        })
        .filter("Host", |job| &job.host)
        .column("User", |job| &job.user)
        .column("Schedule", |job| Cell::name(&job.schedule))
        .filter("Kind", |job| &job.kind)
        .column("Reads#", move |job| count(&job.reads))
        .column("Writes#", move |job| count(&job.writes))
        .column("Undocumented#", move |job| count(&job.undocumented))
        .filter("Owner", |job| job.facts.get("owner"))
}

pub fn dataset_table(datasets: &[Dataset]) -> Table<'_, Dataset> {
    Table::of(datasets)
        .column("Dataset", |dataset| Cell::dataset(&dataset.id, &dataset.name))
        .filter("Kind", |dataset| &dataset.kind)
        .filter("Host", |dataset| &dataset.host)
        .column("Database", |dataset| dataset.database.as_deref().unwrap_or_default())
        .filter("Verdict", |dataset| Cell::badge(&dataset.verdict))
        .column("Consumers#", |dataset| dataset.consumers.len() as u64 + dataset.more_consumers)
        .column("Why", |dataset| &dataset.reason)
}

pub fn problem_table(problems: &[Problem]) -> Table<'_, Problem> {
    let place = |problem: &Problem| {
        problem.line.map_or_else(|| problem.path.clone(), |line| format!("{}:{line}", problem.path))
    };
    Table::of(problems)
        .column("Place", move |problem| Cell::name(place(problem)))
        .filter("Host", |problem| &problem.host)
        .column("Problem", |problem| &problem.message)
        .column("Next", |problem| problem.hint.as_deref().unwrap_or_default())
}

//! `inventory` and `scan`: jobs, datasets, the files read and their problems.

use dimout_model::{Failure, Result};
use dimout_proto::inventory::{Dataset, Job, ListRequest, Listing, Problem, Source, Totals};
use foldhash::HashMap;
use futures_util::{Stream, StreamExt, stream};

use super::datasets::{self, Depth};
use super::{Sort, find, jobs};
use crate::access::{Caller, Role};
use crate::store::{Db, Id, Pick, sql};
use crate::{App, known};

/// Jobs or datasets in one piece of an export.
const PIECE: usize = 2000;
/// Of each dataset in a listing that has a limit.
const MOST_CONSUMERS: usize = 20;
/// Those that readers have found, and calendars that are still missing.
const PROBLEMS: &str = "(SELECT host_id, path, line, message, hint FROM problems UNION ALL
    SELECT host_id, origin, line, who || ' needs the calendar ' || name || ', which is missing, so its days are not known',
    'export the scheduler''s calendars, and scan or import them too' FROM calendar_uses u
    WHERE NOT EXISTS (SELECT 1 FROM calendars c WHERE c.host_id = u.host_id AND c.name = u.name)) p";

pub async fn list(app: &App, caller: &Caller, request: ListRequest) -> Result<Listing> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let (job_ids, dataset_ids, rest) = choose(app, db, &request).await?;
    let most = (request.limit > 0).then_some(MOST_CONSUMERS);
    let (jobs, datasets) = (these_jobs(db, &job_ids).await?, these_datasets(app, db, &dataset_ids, most).await?);
    Ok(Listing { jobs, datasets, ..rest })
}

/// What [`list`] gives, with every consumer, a piece at a time: the jobs, the datasets, then the rest.
pub async fn pieces(
    app: &App,
    caller: &Caller,
    request: ListRequest,
) -> Result<impl Stream<Item = Result<Listing>> + Send + use<>> {
    caller.operator(Role::Viewer)?;
    let (jobs, datasets, rest) = choose(app, &mut *app.store.read().await?, &request).await?;
    let jobs = jobs.chunks(PIECE).map(|ids| (ids.to_vec(), Vec::new()));
    let parts: Vec<_> = jobs.chain(datasets.chunks(PIECE).map(|ids| (Vec::new(), ids.to_vec()))).collect();
    let app = app.clone();
    let pieces = stream::iter(parts).then(move |(jobs, datasets): (Vec<Id>, Vec<Id>)| {
        let app = app.clone();
        async move {
            let db = &mut *app.store.read().await?;
            let (jobs, datasets) = (these_jobs(db, &jobs).await?, these_datasets(&app, db, &datasets, None).await?);
            Ok(Listing { jobs, datasets, ..Listing::default() })
        }
    });
    Ok(pieces.chain(stream::iter([Ok(rest)])))
}

/// The first `limit` datasets, by name, of those whose names hold `text`, and how many do.
pub async fn search_datasets(app: &App, db: &mut Db, text: &str, limit: u32) -> Result<(Vec<Id>, u64)> {
    let request = ListRequest { search: text.into(), limit, ..ListRequest::default() };
    app.dataset_index.page(db, &Filter::new(&request, Pick::All)?).await
}

/// The jobs and the datasets that are asked for, in order, and the rest of the listing.
async fn choose(app: &App, db: &mut Db, request: &ListRequest) -> Result<(Vec<Id>, Vec<Id>, Listing)> {
    let hosts = match request.host.as_str() {
        "" => Pick::All,
        name => Pick::one(find(db, name, &[Sort::Host]).await?.id),
    };
    let filter = Filter::new(request, hosts)?;
    let wanted = |part| request.only.is_empty() || request.only == part;
    let (mut jobs, mut datasets, mut rest, mut totals) =
        (Vec::new(), Vec::new(), Listing::default(), Totals::default());
    if wanted("jobs") {
        (jobs, totals.jobs, totals.hidden_jobs) = filter.jobs(db, request.all).await?;
    }
    if wanted("datasets") {
        (datasets, totals.datasets) = app.dataset_index.page(db, &filter).await?;
    }
    if wanted("problems") {
        (rest.sources, rest.problems) = (sources(db, &filter).await?, problems(db, &filter).await?);
        let count = format!("SELECT COUNT(*) FROM {PROBLEMS} WHERE {}", filter.on("path"));
        totals.problems = sql!(count, &filter.pattern).one::<(i64,)>(db).await?.0.unsigned_abs();
    }
    Ok((jobs, datasets, Listing { totals: Some(totals), ..rest }))
}

async fn these_jobs(db: &mut Db, ids: &[Id]) -> Result<Vec<Job>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let jobs = jobs::load(db, &Pick::These(ids.to_vec())).await?;
    let jobs: HashMap<_, _> = jobs.iter().map(|job| (job.id, job)).collect();
    Ok(ids.iter().filter_map(|id| Some(jobs.get(id)?.reply())).collect())
}

async fn these_datasets(app: &App, db: &mut Db, ids: &[Id], most_consumers: Option<usize>) -> Result<Vec<Dataset>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let (pick, now) = (Pick::These(ids.to_vec()), app.clock.now());
    let all = match most_consumers {
        Some(most) => datasets::glance(db, &pick, Depth::Totals, now, most).await?,
        None => datasets::load(db, &pick, Depth::Totals, now).await?,
    };
    let by_id: HashMap<_, _> = all.list.iter().map(|dataset| (dataset.id, dataset)).collect();
    Ok(ids.iter().filter_map(|id| Some(all.reply(by_id.get(id)?, Depth::Totals))).collect())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Key {
    Name,
    Host,
    Kind,
}

pub(super) struct Filter {
    pub hosts: Pick,
    pub kind: String,
    pub text: String,
    /// `text`, for LIKE.
    pattern: String,
    pub key: Key,
    pub descending: bool,
    pub limit: i64,
    pub offset: i64,
}

impl Filter {
    fn new(request: &ListRequest, hosts: Pick) -> Result<Self> {
        let key = match request.sort.as_str() {
            "" | "name" => Key::Name,
            "host" => Key::Host,
            "kind" => Key::Kind,
            other => return Err(Failure::invalid(format!("cannot sort by \"{other}\"")).hint("use name, host or kind")),
        };
        let text = request.search.trim().to_owned();
        Ok(Self {
            hosts,
            kind: request.kind.trim().to_lowercase(),
            pattern: crate::store::containing(&text),
            text,
            key,
            descending: request.descending,
            limit: if request.limit == 0 { i64::MAX } else { request.limit.into() },
            offset: request.offset.into(),
        })
    }

    /// Takes the pattern as `$1`.
    fn on(&self, column: &str) -> String {
        let search = if self.text.is_empty() {
            "$1 <> ''".to_owned()
        } else {
            format!("lower({column}) LIKE lower($1) ESCAPE '!'")
        };
        format!("{} AND {search}", self.hosts.on("host_id"))
    }

    /// The page, how many fit, and how many more would with `all`.
    async fn jobs(&self, db: &mut Db, all: bool) -> Result<(Vec<Id>, u64, u64)> {
        let shown =
            if all { "1 = 1" } else { &format!("housekeeping = 0 AND gone IS NULL AND NOT {}", jobs::ONLY_CONSUMES) };
        let fitting = format!("FROM jobs j WHERE {} AND ($2 = '' OR kind = $2)", self.on("j.name"));
        let way = if self.descending { "DESC" } else { "ASC" };
        let first = match self.key {
            Key::Name => String::new(),
            Key::Host => format!("(SELECT h.name FROM hosts h WHERE h.id = j.host_id) {way},"),
            Key::Kind => format!("kind {way},"),
        };
        let page = format!("SELECT id {fitting} AND {shown} ORDER BY {first} name {way}, id {way} LIMIT $3 OFFSET $4");
        let page = sql!(page, &self.pattern, &self.kind, self.limit, self.offset).column(db).await?;
        let counts = format!("SELECT COUNT(CASE WHEN {shown} THEN 1 END), COUNT(*) {fitting}");
        let (shown, all): (i64, i64) = sql!(counts, &self.pattern, &self.kind).one(db).await?;
        Ok((page, shown.unsigned_abs(), all.abs_diff(shown)))
    }
}

async fn sources(db: &mut Db, filter: &Filter) -> Result<Vec<Source>> {
    let query = format!(
        "SELECT path, format, statements, skipped, h.name FROM sources JOIN hosts h ON h.id = host_id
         WHERE {} ORDER BY h.name, path LIMIT $2 OFFSET $3",
        filter.on("path")
    );
    let rows = sql!(query, &filter.pattern, filter.limit, filter.offset).all::<(_, _, i64, i64, _)>(db).await?;
    let source = |(path, format, statements, skipped, host): (_, _, i64, i64, _)| Source {
        path,
        format,
        statements: statements.unsigned_abs(),
        skipped: skipped.unsigned_abs(),
        host: known(host),
    };
    Ok(rows.into_iter().map(source).collect())
}

async fn problems(db: &mut Db, filter: &Filter) -> Result<Vec<Problem>> {
    let query = format!(
        "SELECT path, line, message, hint, h.name FROM {PROBLEMS} JOIN hosts h ON h.id = host_id
         WHERE {} ORDER BY h.name, path, line LIMIT $2 OFFSET $3",
        filter.on("path")
    );
    let rows = sql!(query, &filter.pattern, filter.limit, filter.offset).all(db).await?;
    let problem = |(path, line, message, hint, host): (_, i64, _, _, _)| Problem {
        path,
        line: (line > 0).then_some(line.unsigned_abs()),
        message,
        hint: known(hint),
        host: known(host),
    };
    Ok(rows.into_iter().map(problem).collect())
}

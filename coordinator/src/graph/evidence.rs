//! The page of one edge: what the code says, and what which sensor saw.

use axum::extract::Path;
use dimout_model::{Failure, Millis, Result};
use dimout_proto::inventory::Consumer;
use maud::{Markup, html};

use crate::inventory::Totals;
use crate::inventory::consumers::Consumers;
use crate::inventory::jobs::{self, Job, Use};
use crate::inventory::pages::{basis, who_columns};
use crate::store::{Db, Id, Pick, sql};
use crate::web::{Page, Table, Visit, parts};

struct Sighting {
    consumer: Consumer,
    sensor: String,
}

pub async fn page(visit: Visit, Path((from, to)): Path<(String, String)>) -> Page {
    let (from, to): (Id, Id) = (from.parse()?, to.parse()?);
    let db = &mut *visit.app.store.read().await?;
    let name_of = |id| sql!("SELECT name FROM datasets WHERE id = $1", id);
    let names: (Option<String>, Option<String>) =
        (name_of(from).column(db).await?.pop(), name_of(to).column(db).await?.pop());
    let (dataset, name, user, writes) = match names {
        (Some(source), Some(target)) => return in_catalog(&visit, db, (from, source), (to, target)).await,
        (Some(name), None) => (from, name, to, false),
        (None, Some(name)) => (to, name, from, true),
        (None, None) => return Err(no_edge().into()),
    };
    let job = jobs::load(db, &Pick::one(user)).await?.pop();
    let seen = sightings(db, dataset, user, writes).await?;
    let who = match (&job, seen.first()) {
        (Some(job), _) => job.name.clone(),
        (None, Some(one)) => one.consumer.to_string(),
        (None, None) => return Err(no_edge().into()),
    };
    let table = who_columns(Table::of(&seen), |one| &one.consumer)
        .column("Sensor", |one| &one.sensor)
        .column("Reads#", |one| one.consumer.reads)
        .column("Writes#", |one| one.consumer.writes)
        .column("Refused#", |one| one.consumer.refused)
        .column("First seen", |one| one.consumer.first_seen)
        .column("Last seen", |one| one.consumer.last_seen);
    let mut about = vec![("Dataset", parts::dataset_link(&dataset.to_string(), &name))];
    about.extend(job.iter().flat_map(|job| in_code(job, dataset, writes)));
    let body = html! {
        (parts::pairs(about))
        h2 { "What the sensors saw" }
        (visit.list("sightings").whole(table, "No sensor has seen it happen."))
    };
    visit.page(&if writes { format!("{who} → {name}") } else { format!("{name} → {who}") }, body)
}

fn no_edge() -> Failure {
    Failure::not_found("nothing is known to join these two").hint("open the graph again")
}

fn in_code(job: &Job, dataset: Id, writes: bool) -> [(&'static str, Markup); 4] {
    let ties = job.ties.iter().filter(|tie| tie.dataset == Some(dataset) && (tie.how == Use::Writes) == writes);
    let uses = html! {
        @for tie in ties {
            div { (tie.how.word()) ", known from: " (basis(&job.dependency(tie))) }
            @if tie.undocumented { div.quiet { "Nothing in its definition or in the code below names it." } }
        }
    };
    let code = job.declared().flat_map(|declared| &declared.code);
    [
        ("Job", parts::job_link(&job.id.to_string(), &job.name)),
        ("Use", uses),
        ("Defined at", html! { @for defined in &job.definitions { div.name { (defined.place()) } } }),
        ("Code read", html! { @for path in code { div.name { (path) } } }),
    ]
}

/// `user` is a job or a consumer.
async fn sightings(db: &mut Db, dataset: Id, user: Id, writes: bool) -> Result<Vec<Sighting>> {
    let its = "SELECT c.id FROM job_keys k JOIN consumers c ON c.key_id = k.key_id WHERE k.job_id = $1
               UNION SELECT t.consumer_id FROM traces t JOIN names n ON n.id = t.name_id WHERE t.job_id = $1 AND n.dataset_id = $2
               UNION SELECT consumer_id FROM consumer_notes WHERE merged_into = $1";
    let its: Pick = sql!(its, user, dataset).column(db).await?.into_iter().chain([user]).collect();
    let query = format!(
        "SELECT e.consumer_id, e.sensor, CAST(SUM(e.reads) AS BIGINT), CAST(SUM(e.writes) AS BIGINT),
         CAST(SUM(e.refused) AS BIGINT), MIN(e.first_seen), MAX(e.last_seen) FROM names n JOIN edges e ON e.name_id = n.id
         WHERE n.dataset_id = $1 AND {} AND {} GROUP BY e.consumer_id, e.sensor ORDER BY 7 DESC",
        its.on("e.consumer_id"),
        if writes { "e.writes > 0" } else { "e.last_wanted <> 0" }
    );
    let rows: Vec<(Id, String, i64, i64, i64, Millis, Millis)> = sql!(query, dataset).all(db).await?;
    let consumers = Consumers::load(db, &its, Vec::new()).await?;
    let sightings = rows.into_iter().filter_map(|(id, sensor, reads, writes, refused, first, last)| {
        let [reads, writes, refused] = [reads, writes, refused].map(i64::unsigned_abs);
        let (who, totals) = (consumers.get(id)?, Totals { reads, writes, refused, first, last, last_wanted: 0 });
        Some(Sighting { consumer: consumers.reply(who, who.job, &totals), sensor })
    });
    Ok(sightings.collect())
}

async fn in_catalog(visit: &Visit, db: &mut Db, from: (Id, String), to: (Id, String)) -> Page {
    let query = "SELECT p.db, p.writes, MAX(c.at) FROM names t JOIN passes p ON p.to_name_id = t.id JOIN names f ON f.id = p.from_name_id
                 LEFT JOIN catalogs c ON c.host_id = p.host_id AND c.db = p.db
                 WHERE t.dataset_id IN ($1, $2) AND f.dataset_id = CASE WHEN p.writes = 1 THEN $1 ELSE $2 END
                 AND t.dataset_id <> f.dataset_id GROUP BY p.db, p.writes";
    let found = sql!(query, from.0, to.0).optional::<(String, i64, Option<Millis>)>(db).await?;
    let (database, writes, at) = found.ok_or_else(no_edge)?;
    let link = |(id, name): &(Id, String)| parts::dataset_link(&id.to_string(), name);
    let (used, reached, how) = if writes == 1 { (&from, &to, "Writes") } else { (&to, &from, "Reads") };
    let catalog = html! { "the catalog of " (database) ", read at " (parts::time(at.map(Into::into))) };
    visit.page(
        &format!("{} → {}", from.1, to.1),
        parts::pairs([("Using", link(used)), (how, link(reached)), ("Known from", catalog)]),
    )
}

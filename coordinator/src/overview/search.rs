//! Search for anything by a part of its name.

use dimout_model::{Failure, Result};
use dimout_proto::discovery::ConsumersRequest;
use dimout_proto::inventory::ListRequest;
use dimout_proto::values::Page as Part;
use maud::{Markup, html};

use crate::inventory::pages::{dataset_table, job_table};
use crate::store::{Db, Id, containing, sql};
use crate::web::{Cell, Page, Table, Visit, parts};
use crate::{brownout, discovery, inventory};

const SHOWN: u32 = 10;
const LONGEST: usize = 500;

/// What else has a name and a page. Each query gives an id, a name and a remark, and takes a pattern as `$1`.
const OTHERS: &[(&str, &str, &str)] = &[
    ("host", "/hosts/", "SELECT id, name, '' FROM hosts WHERE lower(name) LIKE lower($1) ESCAPE '!'"),
    (
        "host",
        "/hosts/",
        "SELECT h.id, h.name, a.address FROM host_addresses a JOIN hosts h ON h.id = a.host_id
         WHERE a.address LIKE $1 ESCAPE '!' AND lower(h.name) NOT LIKE lower($1) ESCAPE '!'",
    ),
    (
        "item to remove",
        "/decommission/items/",
        "SELECT id, name, state FROM items WHERE lower(name) LIKE lower($1) ESCAPE '!'",
    ),
    ("wave", "/cutovers/", "SELECT id, name, '' FROM waves WHERE lower(name) LIKE lower($1) ESCAPE '!'"),
    (
        "rehearsal",
        "/rehearsals/",
        "SELECT r.id, j.name, r.state FROM rehearsal_jobs x CROSS JOIN rehearsals r CROSS JOIN jobs j
         WHERE x.rehearsal_id = r.id AND j.id = x.job_id AND lower(j.name) LIKE lower($1) ESCAPE '!'",
    ),
    (
        "job",
        "/jobs/",
        "SELECT j.id, j.name, f.name || ': ' || f.value FROM facts f CROSS JOIN jobs j WHERE j.id = f.subject_id
         AND f.name IN ('owner', 'domain', 'purpose') AND lower(f.value) LIKE lower($1) ESCAPE '!'",
    ),
    (
        "dataset",
        "/datasets/",
        "SELECT d.id, d.name, f.name || ': ' || f.value FROM facts f CROSS JOIN datasets d WHERE d.id = f.subject_id
         AND f.name IN ('owner', 'domain', 'purpose') AND lower(f.value) LIKE lower($1) ESCAPE '!'",
    ),
];
const MOST_OTHERS: u32 = 200;

struct Other {
    kind: &'static str,
    name: String,
    link: String,
    remark: String,
}

pub async fn page(visit: Visit) -> Page {
    let (app, caller, text) = (&visit.app, &visit.caller, visit.asked("for").trim());
    if text.is_empty() {
        return visit
            .page("Search", parts::empty("Type a part of any name into the search box. The key `/` takes you there."));
    }
    if text.len() > LONGEST {
        return Err(Failure::invalid(format!("a search takes at most {LONGEST} bytes")).into());
    }
    let request = |only: &str| ListRequest {
        all: true,
        search: text.into(),
        limit: SHOWN,
        only: only.into(),
        ..Default::default()
    };
    let consumers = ConsumersRequest { search: text.into(), page: Some(Part { limit: SHOWN, offset: 0 }) };
    let (jobs, datasets, consumers, others) = tokio::try_join!(
        inventory::list(app, caller, request("jobs")),
        inventory::list(app, caller, request("datasets")),
        discovery::consumers(app, caller, consumers),
        async { others(&mut *app.store.read().await?, text).await },
    )?;
    let totals = [
        jobs.totals.unwrap_or_default().jobs,
        datasets.totals.unwrap_or_default().datasets,
        consumers.extent.unwrap_or_default().total,
    ];
    let more = |path: &str, also: &str| parts::link_with(path, &[("search", text), ("also", also)]);
    let other_table = Table::of(&others)
        .column("Name", |one| Cell::link(one.link.clone(), &one.name))
        .filter("Kind", |one| one.kind)
        .column("Remark", |one| &one.remark);
    let body = html! {
        @if totals == [0; 3] && others.is_empty() { (parts::empty("Nothing has such a name, owner, domain or purpose. Try a shorter part of it.")) }
        (found("Jobs", totals[0], &more("/jobs", inventory::pages::HIDDEN_JOBS), job_table(&jobs.jobs)))
        (found("Datasets", totals[1], &more("/datasets", ""), dataset_table(&datasets.datasets)))
        (found("Consumers", totals[2], &more("/consumers", ""), discovery::pages::consumer_table(&consumers.consumers)))
        @if !others.is_empty() {
            h2 { "Everything else" }
            @if others.len() >= MOST_OTHERS as usize { p.quiet { "At most " (MOST_OTHERS) " of each kind are shown." } }
            (visit.list("others").whole(other_table, ""))
        }
    };
    visit.page(&format!("Search for “{text}”"), body)
}

fn found<T>(title: &str, total: u64, link: &str, table: Table<'_, T>) -> Markup {
    html! {
        @if total > 0 {
            h2 { (title) } (table.plain(""))
            @if total > SHOWN.into() { p { a href=(link) { "All " (parts::count(total)) " " (title.to_lowercase()) } } }
        }
    }
}

async fn others(db: &mut Db, text: &str) -> Result<Vec<Other>> {
    let mut others = Vec::new();
    if let Ok(id) = text.parse::<Id>() {
        for (kind, table) in [("job", "jobs"), ("dataset", "datasets"), ("host", "hosts")] {
            let names = sql!(format!("SELECT name FROM {table} WHERE id = $1"), id).column::<String>(db).await?;
            others.extend(names.into_iter().map(|name| Other {
                kind,
                name,
                link: format!("/{table}/{id}"),
                remark: text.into(),
            }));
        }
    }
    for (kind, path, query) in OTHERS {
        let rows =
            sql!(format!("{query} LIMIT {MOST_OTHERS}"), containing(text)).all::<(Id, String, String)>(db).await?;
        others.extend(rows.into_iter().map(|(id, name, remark)| Other {
            kind,
            name,
            link: format!("{path}{id}"),
            remark,
        }));
    }
    for window in brownout::windows_named(db, text).await?.into_iter().take(MOST_OTHERS as usize) {
        let (link, remark) =
            (format!("/brownouts/{}", window.id()), format!("{}, {}", window.state, window.starts.unwrap_or_default()));
        others.push(Other { kind: "brownout", name: window.name, link, remark });
    }
    Ok(others)
}

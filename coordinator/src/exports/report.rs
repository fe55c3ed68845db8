//! The report: one HTML file, with no script and no link, to mail or print.

use dimout_model::Result;
use dimout_proto::decommission::AuditRequest;
use dimout_proto::discovery::{AlertsRequest, UnusedRequest};
use dimout_proto::exports::{ReportRequest, Text};
use dimout_proto::inventory::{Dataset, ListRequest, Listing};
use dimout_proto::plan::{HeadlineRequest, OrderRequest, Ranked};
use dimout_proto::values::{Page, Time};
use maud::{Markup, PreEscaped, html};

use crate::access::{Caller, Role};
use crate::graph::{self, Graph, Kind};
use crate::inventory::pages::{dataset_table, job_table, problem_table, who_columns};
use crate::store::Pick;
use crate::web::{self, Cell, Table, parts};
use crate::{App, brownout, cutover, decommission, discovery, hosts, inventory, overview, plan, rehearsal, shadow};

/// By this a report is told from a file that must not be written over.
pub const REPORT_BEGINS: &str = "<!DOCTYPE html><!-- dimout report -->";
/// Of each table.
const MOST_ROWS: u32 = 1000;
const PAGE: Option<Page> = Some(Page { limit: MOST_ROWS, offset: 0 });
/// A larger graph cannot be read on a sheet of paper.
const MOST_NODES: usize = 90;

pub async fn report(app: &App, caller: &Caller, request: ReportRequest) -> Result<Text> {
    caller.operator(Role::Viewer)?;
    let listing =
        inventory::list(app, caller, ListRequest { all: request.all, limit: MOST_ROWS, ..Default::default() }).await?;
    // A scan has no pages, and nothing has been decided in it.
    let is_scan = app.site.is_empty();
    let (standing, migration) = match is_scan {
        true => Default::default(),
        false => (standing(app, caller).await?, migration(app, caller).await?),
    };
    let (picture, now) = (picture(app, &listing).await?, Time::from(app.clock.now()));
    let title = if is_scan { "Scan report" } else { "Migration report" };
    let page = html! {
        (PreEscaped(REPORT_BEGINS))
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                title { (title) " · dimout" }
                link rel="icon" href="data:,";
                style { (PreEscaped(web::STYLE)) }
            }
            body { main.report {
                h1 { (title) }
                p.lead { "Made by dimout at " (now) ". A dash stands for what is not known, which is not the same as none." }
                (totals(&listing)) (standing) (picture) (migration) (found(&listing))
            } }
        }
    };
    Ok(Text { text: page.into_string() })
}

/// Left out if it has no rows. There are `total` of them, of which `table` holds the first.
fn section<T>(title: &str, table: Table<'_, T>, total: u64) -> Markup {
    let table = table.first(MOST_ROWS as usize);
    let shown = table.row_count() as u64;
    html! {
        @if shown > 0 {
            h2 { (title) }
            @if total > shown { p.quiet { "The first " (parts::count(shown)) " of " (parts::count(total)) "." } }
            (table.printed())
        }
    }
}

fn whole_section<T>(title: &str, table: Table<'_, T>) -> Markup {
    let total = table.row_count() as u64;
    section(title, table, total)
}

fn totals(listing: &Listing) -> Markup {
    let totals = listing.totals.unwrap_or_default();
    html! {
        div.figures {
            @for (number, label) in [(totals.jobs, "jobs"), (totals.datasets, "datasets"), (totals.problems, "problems")] {
                div.figure { strong { (parts::count(number)) } (label) }
            }
        }
    }
}

async fn standing(app: &App, caller: &Caller) -> Result<Markup> {
    let figures = plan::headline(app, caller, HeadlineRequest { page: PAGE }).await?;
    let needs = overview::needs(app, caller).await?;
    let needs = Table::of(&needs)
        .column("What", |need| need.what)
        .column("How many#", |need| need.count)
        .column("Such as", |need| need.examples.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", "));
    let worries = figures.worries().map(|(worry, number, unknown)| {
        (worry, html! { (number) @if unknown > 0 { span.quiet { "; not known of " (unknown) " jobs" } } })
    });
    Ok(html! {
        h2 { "Where it stands" } (overview::stages(&figures)) (parts::as_of(figures.extent)) (parts::pairs(worries))
        (whole_section("What needs attention", needs))
    })
}

async fn picture(app: &App, listing: &Listing) -> Result<Markup> {
    let is_crowded = listing.datasets.iter().any(|dataset| dataset.more_consumers > 0);
    let (db, mut graph) = (&mut *app.store.read().await?, Graph::default());
    let could_fit = !is_crowded && listing.jobs.len() <= MOST_NODES;
    if could_fit {
        graph.add_jobs(db, &listing.jobs.iter().map(|job| job.id.parse()).collect::<Result<Pick>>()?).await?;
    }
    if graph.nodes.len() <= MOST_NODES {
        let used = graph.nodes.iter().filter(|node| node.kind == Kind::Dataset).map(|node| node.id).collect();
        graph.add_datasets(db, &used, app.clock.now()).await?;
    }
    Ok(html! {
        @if !could_fit || graph.nodes.len() > MOST_NODES {
            p.quiet { "The dependency graph is too large to draw here." }
        } @else if !graph.edges.is_empty() {
            h2 { "Dependencies" } (graph::picture(&graph, None))
        }
    })
}

async fn migration(app: &App, caller: &Caller) -> Result<Markup> {
    let order = plan::order(app, caller, OrderRequest { page: PAGE, ..Default::default() }).await?;
    let unused = discovery::unused(app, caller, UnusedRequest { page: PAGE }).await?;
    let alerts = discovery::alerts(app, caller, AlertsRequest { page: PAGE }).await?;
    let windows = brownout::list(app, caller, Default::default()).await?.brownouts;
    let shadows = shadow::pages::summaries(app, caller).await?;
    let readiness = cutover::pages::under_way(app, caller).await?;
    let runs =
        rehearsal::list(app, caller, dimout_proto::rehearsal::ListRequest { name: String::new(), page: PAGE }).await?;
    let audit = decommission::audit(app, caller, AuditRequest { limit: MOST_ROWS, ..Default::default() }).await?;
    let removal = audit.total.clone().unwrap_or_default();
    let diagnosis = hosts::doctor(app, caller, Default::default()).await?;
    let blind_spots = hosts::pages::blind_spots(&diagnosis.hosts);
    Ok(html! {
        (section("The plan, in order", plan_table(&order.jobs), order.extent.unwrap_or_default().total))
        (whole_section("Shadow runs", shadow::pages::table(&shadows.runs)))
        (whole_section("Readiness to cut over", cutover::pages::table(&readiness.jobs)))
        (section("Rehearsals", rehearsal::pages::table(&runs.rehearsals), runs.extent.unwrap_or_default().total))
        @if removal != Default::default() { h2 { "Decommissioning" } p { (removal) "." } }
        (section("Items still to remove", decommission::pages::with_owners(&audit.items), removal.open))
        (whole_section("Brownouts", brownout::pages::table(&windows)))
        (section("Unused datasets", dataset_table(&unused.unused), unused.unused_total))
        (section("Unused jobs", discovery::pages::unused_jobs(&unused.jobs), unused.jobs_total))
        (section("Alerts", discovery::pages::alert_table(&alerts.alerts), alerts.extent.unwrap_or_default().total))
        (whole_section("What cannot be seen", hosts::pages::blind_table(&blind_spots)))
    })
}

fn plan_table(jobs: &[Ranked]) -> Table<'_, Ranked> {
    Table::of(jobs)
        .column("Job", |job| Cell::name(&job.name))
        .column("Value#", |job| format!("{:.1}", job.value))
        .column("Stage", |job| Cell::badge(&job.stage))
        .column("Disposition", |job| &job.disposition)
        .column("Wave", |job| &job.wave)
}

fn found(listing: &Listing) -> Markup {
    let totals = listing.totals.unwrap_or_default();
    let ties = Table::of(&listing.jobs)
        .column("Job", |job| Cell::name(&job.name))
        .column("Reads", |job| Cell::name(job.reads.as_ref().map(|names| names.names.join(", "))))
        .column("Writes", |job| Cell::name(job.writes.as_ref().map(|names| names.names.join(", "))))
        .column("Undocumented", |job| Cell::name(job.undocumented.as_ref().map(|names| names.names.join(", "))));
    let uses: Vec<(&Dataset, _)> =
        listing.datasets.iter().flat_map(|dataset| dataset.consumers.iter().map(move |one| (dataset, one))).collect();
    let unlisted: u64 = listing.datasets.iter().map(|dataset| dataset.more_consumers).sum();
    let consumers =
        who_columns(Table::of(&uses).column("Dataset", |(dataset, _)| Cell::name(&dataset.name)), |(_, one)| one)
            .column("Reads#", |(_, one)| one.reads)
            .column("Writes#", |(_, one)| one.writes)
            .column("Last seen", |(_, one)| one.last_seen);
    html! {
        (section("Jobs", job_table(&listing.jobs), totals.jobs))
        (section("What each job uses", ties, totals.jobs))
        (section("Datasets", dataset_table(&listing.datasets), totals.datasets))
        (section("Who uses those datasets", consumers, uses.len() as u64 + unlisted))
        (section("What could not be read", problem_table(&listing.problems), totals.problems))
    }
}

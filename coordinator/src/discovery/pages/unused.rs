//! What can go, and what is not known.

use dimout_proto::discovery::{UnusedJob, UnusedRequest};
use dimout_proto::inventory::{ListRequest, Listing};
use maud::html;

use crate::inventory::pages::dataset_table;
use crate::web::{Cell, Page, Table, Visit, parts};
use crate::{discovery, inventory};

pub async fn page(visit: Visit) -> Page {
    let (list, shown) = (visit.estate_list("unused").await?.without_search(), visit.asked("show"));
    if list.is_large() && list.wants_export() && ["", "unknown"].contains(&shown) {
        let verdict = if shown.is_empty() { "unused" } else { "unknown" };
        let write = move |piece: Listing, is_start| {
            let wanted = piece.datasets.into_iter().filter(|one| one.verdict == verdict && one.present != Some(false));
            dataset_table(&wanted.collect::<Vec<_>>()).csv(is_start)
        };
        let request = ListRequest { only: "datasets".into(), ..ListRequest::default() };
        return list.export(inventory::pieces(&visit.app, &visit.caller, request).await?, write);
    }
    let report = discovery::unused(&visit.app, &visit.caller, UnusedRequest { page: list.page() }).await?;
    let (title, rows) = match shown {
        "jobs" => ("Jobs whose outputs nobody needs", list.show(unused_jobs(&report.jobs), report.jobs_total, "None.")),
        "upstream" => (
            "Datasets that only unused jobs read",
            list.show(dataset_table(&report.upstream), report.upstream_total, "None."),
        ),
        "unknown" => (
            "Datasets of which it is not known",
            list.show(dataset_table(&report.unknown), report.unknown_total, "Every dataset has a verdict."),
        ),
        _ => {
            let when_empty =
                "None has been silent for long enough under unbroken coverage. Each unknown one says what it lacks.";
            ("Datasets that nobody reads", list.show(dataset_table(&report.unused), report.unused_total, when_empty))
        }
    };
    let figures = [
        (report.unused_total, "unused datasets", ""),
        (report.jobs_total, "unused jobs", "jobs"),
        (report.upstream_total, "read only by those jobs", "upstream"),
        (report.unknown_total, "unknown", "unknown"),
    ];
    let figures = figures
        .map(|(number, label, part)| (number, label, parts::link_with("/unused", &[("show", part)]), part == shown));
    let in_use = (report.in_use, "in use", "/datasets?verdict=in-use".into(), false);
    let body = html! {
        (parts::choice_of_figures(figures.into_iter().chain([in_use])))
        (parts::as_of(report.extent))
        h2 { (title) } (rows)
    };
    visit.page("Unused", body)
}

pub fn unused_jobs(jobs: &[UnusedJob]) -> Table<'_, UnusedJob> {
    Table::of(jobs)
        .column("Job", |one| one.job.as_ref().map(|job| Cell::job(&job.id, &job.name)))
        .filter("Host", |one| one.job.as_ref().map(|job| &job.host))
        .column("Outputs", |one| Cell::name(one.outputs.join(", ")))
        .column("Read only by", |one| Cell::name(one.feeds.join(", ")))
}

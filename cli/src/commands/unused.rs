//! `dimout unused`.

use dimout_model::Result;
use dimout_proto::discovery::{UnusedReport, UnusedRequest, discovery_client::DiscoveryClient};
use dimout_proto::inventory::Dataset;

use crate::arguments::Paging;
use crate::output::Answer;
use crate::views::{self, count, dataset, section};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Arguments { paging }: Arguments, context: &Context) -> Result<Answer> {
    let page = paging.page(context);
    let report = call!(context, DiscoveryClient::unused, UnusedRequest { page })?;
    context.print_page(&report, (&report.extent, page), text)
}

fn text(report: &UnusedReport) -> String {
    let datasets = |title, heading, list: &[Dataset]| {
        section(
            title,
            ["dataset", "where", heading],
            list.iter().map(|one| [one.name.clone(), dataset::place(one), dataset::reason(one)]),
        )
    };
    let jobs = report.jobs.iter().filter_map(|one| {
        let job = one.job.as_ref()?;
        Some([job.name.clone(), views::job::runs_as(job), one.outputs.join("\n"), one.feeds.join("\n")])
    });
    let totals = format!(
        "Unused: {} and {}. Unknown: {}. In use: {}.",
        count(report.unused_total, "dataset"),
        count(report.jobs_total, "job"),
        report.unknown_total,
        report.in_use
    );
    datasets("Unused", "evidence", &report.unused)
        + &section("Jobs whose outputs nobody needs", ["job", "runs as", "outputs", "read only by"], jobs)
        + &datasets("Read only by those jobs", "evidence, but for them", &report.upstream)
        + &datasets("Unknown", "why", &report.unknown)
        + &totals
}

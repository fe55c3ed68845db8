//! `dimout impact`.

use dimout_model::Result;
use dimout_proto::discovery::{ImpactReport, ImpactRequest, discovery_client::DiscoveryClient};

use crate::output::{Answer, table};
use crate::views::{dataset, or_dash};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job or dataset: its id, name or path
    name: String,
    /// Every consumer, also of a dataset that has thousands; --json always lists them all
    #[arg(long)]
    all: bool,
}

pub fn run(Arguments { name, all }: Arguments, context: &Context) -> Result<Answer> {
    let most_consumers = if all || context.json { 0 } else { 200 };
    context.print(&call!(context, DiscoveryClient::impact, ImpactRequest { name, most_consumers })?, text)
}

fn text(report: &ImpactReport) -> String {
    let rows = report.affected.iter().map(|one| {
        let name = one.consumer.as_ref().map_or_else(|| one.name.clone(), dataset::who);
        let path = one.path.join(" → ") + if one.undocumented { " (undocumented)" } else { "" };
        let path = path + if one.unscheduled { " (no scheduler knows of this)" } else { "" };
        [name, one.what().to_owned(), or_dash(&one.host), or_dash(&one.critical), path]
    });
    let known = match report.affected.len() {
        0 => format!("Nothing is known to depend on {}.\n", report.name),
        _ => table(["breaks", "kind", "host", "critical", "by way of"], rows),
    };
    let known = match report.more_consumers {
        0 => known,
        more => format!("{known}At least {more} more consumers; --all lists them.\n"),
    };
    let known = match report.incomplete.len() {
        0 => known,
        _ => format!("{known}\nThese are not known in full:\n  {}\n", report.incomplete.join("\n  ")),
    };
    match report.unwatched.len() {
        0 => known,
        _ => format!(
            "{known}\nThere may be more, since these are not being watched:\n  {}",
            report.unwatched.join("\n  ")
        ),
    }
}

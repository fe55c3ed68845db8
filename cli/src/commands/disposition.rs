//! `dimout disposition`.

use dimout_model::Result;
use dimout_proto::lifecycle::{DisposeRequest, lifecycle_client::LifecycleClient};
use dimout_proto::plan::{ProposalList, ProposalsRequest, plan_client::PlanClient};

use crate::arguments::Paging;
use crate::output::Answer;
use crate::views::{self, section};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job or a wave. With none: list the proposals, and the jobs that have no owner
    #[arg(requires = "disposition")]
    name: Option<String>,
    /// What is to become of it
    #[arg(value_parser = ["rebuild", "absorb", "delete", "leave"], requires = "reason")]
    disposition: Option<String>,
    /// The job that absorbs it, or the name of its replacement
    #[arg(long, alias = "replacement", value_name = "JOB", requires = "name")]
    into: Option<String>,
    /// Decide the same for this one too; may be repeated
    #[arg(long, value_name = "NAME", requires = "name")]
    also: Vec<String>,
    /// Why; it is kept with your name and the date
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(
    Arguments { name, disposition, into, also, reason, paging }: Arguments,
    context: &Context,
) -> Result<Answer> {
    let Some(name) = name else {
        let page = paging.page(context);
        let list = call!(context, PlanClient::proposals, ProposalsRequest { page })?;
        return context.print_page(&list, (&list.extent, page), proposals);
    };
    let [disposition, replacement, reason] = [disposition, into, reason].map(Option::unwrap_or_default);
    let request = DisposeRequest { names: [vec![name], also].concat(), disposition, replacement, reason };
    context.print(&call!(context, LifecycleClient::dispose, request)?, views::life::text)
}

fn proposals(list: &ProposalList) -> String {
    let proposals = list.proposals.iter().map(|one| {
        let into = one.into.as_ref().map(|job| format!(" into {}", job.name)).unwrap_or_default();
        [one.name.clone(), format!("{}{into}", one.disposition), one.evidence.join("\n")]
    });
    let ownerless = list
        .ownerless
        .iter()
        .map(|job| [job.name.clone(), if job.confirmed { "none" } else { "unknown" }.to_owned(), job.hints.join(", ")]);
    let proposals = match list.proposals.len() {
        0 => "The evidence suggests no disposition.\n\n".to_owned(),
        _ => section("Proposals", ["job", "proposal", "evidence"], proposals),
    };
    proposals + &section("Without an owner", ["job", "owner", "perhaps"], ownerless)
}

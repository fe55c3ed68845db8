//! `dimout plan`.

use std::path::PathBuf;

use dimout_model::Result;
use dimout_proto::plan::{OrderRequest, Ranked, Ranking, plan_client::PlanClient};

use crate::arguments::Paging;
use crate::output::{Answer, table};
use crate::views::{pairs, section};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this job or wave, with each score opened up
    #[arg(conflicts_with = "from")]
    name: Option<String>,
    /// Order the jobs of this sheet (CSV or .xlsx), with no coordinator
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Highest value first, or lowest danger first
    #[arg(long, default_value = "learning", value_parser = ["learning", "safest"])]
    order: String,
    /// Try another weight, such as critical=10; may be repeated
    #[arg(long, value_name = "NAME=NUMBER")]
    weight: Vec<String>,
    /// Open up each score into its terms
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Arguments { name, from, order, weight, explain, paging }: Arguments, context: &Context) -> Result<Answer> {
    let explain = explain || name.is_some();
    let page = paging.page(context);
    let request = OrderRequest { order, weights: weight.join(","), name: name.unwrap_or_default(), page };
    let ranking = match from {
        Some(path) => {
            dimout_coordinator::plan::order_of_sheet(&path.to_string_lossy(), &super::sheet::content(&path)?, &request)?
        }
        None => call!(context, PlanClient::order, request)?,
    };
    context.print_page(&ranking, (&ranking.extent, page), |ranking| match &ranking.jobs[..] {
        [] => "There are no jobs to order. Agents find them, and `dimout sheet import` adds the rest.".to_owned(),
        jobs if explain => jobs.iter().map(explained).collect::<String>() + &footnotes(ranking),
        jobs => listed(jobs, &ranking.order) + &footnotes(ranking),
    })
}

fn listed(jobs: &[Ranked], order: &str) -> String {
    let state =
        |job: &Ranked| [&job.stage, &job.disposition].into_iter().flatten().cloned().collect::<Vec<_>>().join(", ");
    if order == "safest" {
        let row = |job: &Ranked| [job.name.clone(), job.safest.to_string(), state(job), job.unknown.join(", ")];
        return table(["job", "score", "stage", "unknown"], jobs.iter().map(row));
    }
    let row = |job: &Ranked| {
        let [difficulty, value] = [job.difficulty, job.value].map(|score| format!("{score:.1}"));
        [
            job.name.clone(),
            job.reach.to_string(),
            job.risk.to_string(),
            difficulty,
            value,
            state(job),
            job.unknown.join(", "),
        ]
    };
    table(["job", "reach", "risk", "difficulty", "value", "stage", "unknown"], jobs.iter().map(row))
}

fn explained(job: &Ranked) -> String {
    let more = [("unknown", job.unknown.join(", ")), ("wave", job.wave.clone().unwrap_or_default())];
    format!("{}\n{}", job.name, pairs(job.workings().into_iter().chain(more)))
}

fn footnotes(ranking: &Ranking) -> String {
    let disagreements =
        ranking.jobs.iter().flat_map(|job| job.disagreements.iter().map(|one| [job.name.clone(), one.to_string()]));
    let mut text =
        section("\nWhere people and sensors disagree, the person's word is scored", ["job", "fact"], disagreements);
    if ranking.jobs.iter().any(|job| !job.unknown.is_empty()) {
        text += "\nWhat is unknown is scored as the worse case.\n";
    }
    ranking.notes.iter().fold(text, |text, note| text + "Note: " + note + "\n")
}

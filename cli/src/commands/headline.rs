//! `dimout headline`.

use dimout_model::Result;
use dimout_proto::plan::{Figures, HeadlineRequest, plan_client::PlanClient};

use crate::arguments::Paging;
use crate::output::Answer;
use crate::views::{count, pairs};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Arguments { paging }: Arguments, context: &Context) -> Result<Answer> {
    let page = paging.page(context);
    let figures = call!(context, PlanClient::headline, HeadlineRequest { page })?;
    context.print_page(&figures, (&figures.extent, page), text)
}

fn text(figures: &Figures) -> String {
    let worries = figures.worries().map(|(worry, number, unknown)| match unknown {
        0 => format!("{number} {worry}\n"),
        _ => format!("{number} {worry} (not known of {})\n", count(unknown, "job")),
    });
    let kept: String = figures.personal_data_without_retention.iter().map(|name| format!("  {name}\n")).collect();
    format!("{}\n{}{}{kept}", count(figures.jobs, "job"), pairs(figures.breakdowns()), worries.concat())
}

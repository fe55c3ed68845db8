//! `dimout show`.

use dimout_model::Result;
use dimout_proto::inventory::{ShowRequest, inventory_client::InventoryClient};

use crate::arguments::Paging;
use crate::output::Answer;
use crate::{Context, client::call, views};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job or dataset: its id, name or path
    name: String,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Arguments { name, paging }: Arguments, context: &Context) -> Result<Answer> {
    let shown = call!(context, InventoryClient::show, ShowRequest { name, page: paging.page(context) })?;
    match shown.job {
        Some(job) => context.print(&job, views::job::text),
        None => context.print(&shown.dataset.unwrap_or_default(), views::dataset::text),
    }
}

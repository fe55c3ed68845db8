//! `dimout alerts`.

use dimout_model::Result;
use dimout_proto::discovery::{AlertsRequest, discovery_client::DiscoveryClient};

use crate::arguments::Paging;
use crate::output::Answer;
use crate::{Context, client::call, views};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Arguments { paging }: Arguments, context: &Context) -> Result<Answer> {
    let page = paging.page(context);
    let list = call!(context, DiscoveryClient::alerts, AlertsRequest { page })?;
    context.print_page(&list, (&list.extent, page), |list| match &list.alerts[..] {
        [] => "No run has been seen to go wrong.".to_owned(),
        alerts => views::job::alerts(alerts),
    })
}

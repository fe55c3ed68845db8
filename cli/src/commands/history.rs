//! `dimout history`.

use dimout_model::Result;
use dimout_proto::trail::{HistoryRequest, trail_client::TrailClient};

use crate::arguments::Paging;
use crate::output::{Answer, table};
use crate::views::or_dash;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only what concerns this job, dataset or host
    name: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Arguments { name, paging }: Arguments, context: &Context) -> Result<Answer> {
    let page = paging.page(context);
    // One more than is shown tells whether there are older ones.
    let limit = page.map_or(0, |page| page.offset.saturating_add(page.limit).saturating_add(1));
    let mut history = call!(context, TrailClient::history, HistoryRequest { name: name.unwrap_or_default(), limit })?;
    let has_more = limit > 0 && history.records.len() == limit as usize;
    history.records = dimout_coordinator::paging::cut(&history.records, page).to_vec();
    context.print(&history, |history| {
        let rows = history.records.iter().cloned().map(|record| {
            [
                or_dash(&record.at),
                record.who,
                record.action,
                record.subject,
                record.detail,
                record.reason.unwrap_or_default(),
            ]
        });
        table(["when", "who", "did", "to", "detail", "why"], rows)
            + if has_more { "There are older ones. --offset and --limit give them." } else { "" }
    })
}

//! `dimout inventory`.

use std::io::{self, BufWriter, Write};

use dimout_model::Result;
use dimout_proto::inventory::{ListRequest, Listing, inventory_client::InventoryClient};
use dimout_proto::status::to_failure;
use serde::Serialize;

use crate::arguments::Paging;
use crate::client::{block_on, call};
use crate::output::{Answer, unless_unread};
use crate::{Context, views};

#[derive(clap::Args)]
pub struct Arguments {
    /// Also the operating system's own jobs, removed jobs, and workbooks and reports that only consume
    #[arg(long)]
    all: bool,
    /// Only names that hold this text
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only this host
    #[arg(long)]
    host: Option<String>,
    /// Only this part of it
    #[arg(long, value_parser = ["jobs", "datasets", "problems"], value_name = "PART")]
    only: Option<String>,
    /// Only jobs and datasets of this kind, such as cron or table
    #[arg(long)]
    kind: Option<String>,
    /// What to sort by
    #[arg(long, default_value = "name", value_parser = ["name", "host", "kind"], value_name = "KEY")]
    sort: String,
    /// The last first
    #[arg(long)]
    descending: bool,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let page = arguments.paging.page(context);
    let request = ListRequest {
        all: arguments.all,
        search: arguments.search.unwrap_or_default(),
        host: arguments.host.unwrap_or_default(),
        only: arguments.only.unwrap_or_default(),
        kind: arguments.kind.unwrap_or_default(),
        sort: arguments.sort,
        descending: arguments.descending,
        limit: page.map_or(0, |page| page.limit),
        offset: page.map_or(0, |page| page.offset),
    };
    if context.json && page.is_none() {
        return block_on(export(request, context));
    }
    context.print(&call!(context, InventoryClient::list, request)?, views::listing::text)
}

/// Writes each piece as it comes, so that an estate of any size takes little memory at either end.
async fn export(request: ListRequest, context: &Context) -> Result<Answer> {
    let mut client = InventoryClient::new(context.connect().await?).max_decoding_message_size(usize::MAX);
    let mut pieces = client.export(request).await.map_err(to_failure)?.into_inner();
    let mut out = JsonListing { out: BufWriter::with_capacity(1 << 16, io::stdout().lock()), open: None };
    while let Some(piece) = pieces.message().await.map_err(to_failure)? {
        if let written @ Err(_) = out.add(&piece) {
            return unless_unread(written);
        }
    }
    Ok(Answer::Yes)
}

/// One JSON object from the pieces of a listing.
struct JsonListing<W> {
    out: W,
    /// The list that is being written, and whether it has an item yet.
    open: Option<(usize, bool)>,
}

impl<W: Write> JsonListing<W> {
    const LISTS: [&str; 4] = ["jobs", "datasets", "sources", "problems"];

    fn add(&mut self, piece: &Listing) -> io::Result<()> {
        self.items(0, &piece.jobs)?;
        self.items(1, &piece.datasets)?;
        self.items(2, &piece.sources)?;
        self.items(3, &piece.problems)?;
        if let Some(totals) = &piece.totals {
            self.go_to(3)?;
            writeln!(self.out, "],\"totals\":{}}}", serde_json::to_string(totals)?)?;
            self.out.flush()?;
        }
        Ok(())
    }

    fn items(&mut self, list: usize, items: &[impl Serialize]) -> io::Result<()> {
        for item in items {
            self.go_to(list)?;
            if self.open.replace((list, true)) == Some((list, true)) {
                self.out.write_all(b",")?;
            }
            serde_json::to_writer(&mut self.out, item)?;
        }
        Ok(())
    }

    fn go_to(&mut self, list: usize) -> io::Result<()> {
        for next in self.open.map_or(0, |(open, _)| open + 1)..=list {
            write!(self.out, "{}\"{}\":[", if next == 0 { "{" } else { "]," }, Self::LISTS[next])?;
            self.open = Some((next, false));
        }
        Ok(())
    }
}

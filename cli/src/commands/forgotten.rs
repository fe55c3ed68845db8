//! `dimout forgotten`.

use std::path::PathBuf;

use dimout_model::Result;
use dimout_proto::discovery::{
    ForgottenHosts, ForgottenRequest, NameAddressesRequest, discovery_client::DiscoveryClient,
};

use crate::arguments::Paging;
use crate::output::{Answer, table};
use crate::views::or_dash;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// First import the names of addresses, from a hosts file or a sheet saved as CSV
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    if let Some(path) = arguments.names {
        let request = NameAddressesRequest { names: dimout_readers::addresses::read(&path)? };
        eprintln!("Addresses named: {}", call!(context, DiscoveryClient::name_addresses, request)?.named);
    }
    let page = arguments.paging.page(context);
    let forgotten = call!(context, DiscoveryClient::forgotten, ForgottenRequest { page })?;
    context.print_page(&forgotten, (&forgotten.extent, page), text)
}

fn text(forgotten: &ForgottenHosts) -> String {
    let rows = forgotten.hosts.iter().map(|host| {
        let [datasets, accesses] = [host.datasets, host.accesses].map(|count| count.to_string());
        [
            host.address.clone(),
            or_dash(&host.name),
            datasets,
            accesses,
            or_dash(&host.last_seen),
            host.users.join(", "),
            host.programs.join(", "),
        ]
    });
    match forgotten.hosts.len() {
        0 => "Every address seen so far has an agent.".to_owned(),
        _ => table(["address", "name", "datasets#", "accesses#", "last seen", "accounts", "programs"], rows),
    }
}

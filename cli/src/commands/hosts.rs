//! `dimout hosts`.

use dimout_model::{Millis, Result};
use dimout_proto::decommission::{RetireRequest, decommission_client::DecommissionClient};
use dimout_proto::hosts::{
    Fleet, HostList, InviteRequest, ListRequest, ReadmitRequest, RevokeRequest, hosts_client::HostsClient,
};
use indicatif::{DecimalBytes, HumanCount};

use crate::output::{Answer, table};
use crate::views::{count, or_dash};
use crate::{Context, arguments, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
struct Which {
    /// Only the hosts in this state, or with this concern
    #[arg(long, value_name = "WORD", ignore_case = true, value_parser = ["reporting", "away", "revoked", "no-agent", "behind", "blind", "old"])]
    only: Option<String>,
    /// Only those with this in their name, address or release
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// The column to sort by
    #[arg(long, default_value = "host", value_name = "COLUMN", value_parser = ["host", "last-heard-from", "agent", "outbox"])]
    sort: String,
    /// The greatest first
    #[arg(long)]
    descending: bool,
    #[command(flatten)]
    paging: arguments::Paging,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the hosts (the default)
    List(Which),
    /// Print a token for `dimout-agent join`
    Invite {
        /// How many hosts may join with it
        #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        count: u32,
        /// How long it lasts
        #[arg(long = "for", alias = "expires", default_value = "1h", value_name = "DURATION", value_parser = arguments::duration)]
        valid_for: Millis,
    },
    /// Let a host that was off until its certificate expired renew it
    Readmit {
        /// Its name or id
        host: String,
        /// Why, for the audit trail
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// Stop accepting a host's agent; what it has reported stays
    Revoke {
        /// Its name or id
        host: String,
        /// Why, for the audit trail
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// Make a last check of what still runs on a host or talks to it; then attest that it was destroyed
    Retire {
        /// Its name or id
        host: String,
        /// Who is to see it gone [default: you]
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
        /// By when
        #[arg(long, value_name = "DATE")]
        by: Option<String>,
        /// It has been destroyed, on your word and this evidence: closes its items and revokes its agent
        #[arg(long, value_name = "EVIDENCE", conflicts_with_all = ["owner", "by"], value_parser = clap::builder::NonEmptyStringValueParser::new())]
        destroyed: Option<String>,
        /// Why that stands although something still depended on it
        #[arg(long = "override", value_name = "REASON", requires = "destroyed")]
        despite: Option<String>,
    },
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    match arguments.action.unwrap_or(Action::List(arguments.which)) {
        Action::List(Which { only, search, sort, descending, paging }) => {
            let (only, search) = (only.unwrap_or_default().to_lowercase(), search.unwrap_or_default());
            let page = paging.page(context);
            let hosts = call!(context, HostsClient::list, ListRequest { page, only, search, sort, descending })?;
            context.print_page(&hosts, (&hosts.extent, page), list)
        }
        Action::Invite { count: hosts, valid_for } => {
            let invitation =
                call!(context, HostsClient::invite, InviteRequest { count: hosts, valid_for: Some(valid_for) })?;
            context.print(&invitation, |invitation| {
                let (hosts, expires) = (count(hosts.into(), "host"), or_dash(&invitation.expires));
                eprintln!("For {hosts}, until {expires}. There, run: dimout-agent join TOKEN");
                invitation.token.clone()
            })
        }
        Action::Readmit { host, reason } => {
            let host = call!(context, HostsClient::readmit, ReadmitRequest { host, reason })?;
            context.print(&host, |host| {
                format!("{} can renew its certificate until {}.", host.name, or_dash(&host.certificate_expires))
            })
        }
        Action::Revoke { host, reason } => {
            let host = call!(context, HostsClient::revoke, RevokeRequest { host, reason })?;
            context.print(&host, |host| format!("{} is revoked.", host.name))
        }
        Action::Retire { host, owner, by, destroyed, despite } => {
            let [owner, due, destroyed, despite] = [owner, by, destroyed, despite].map(Option::unwrap_or_default);
            let retirement =
                call!(context, DecommissionClient::retire, RetireRequest { host, owner, due, destroyed, despite })?;
            context.print(&retirement, crate::views::decommission::retirement)?;
            Ok(if retirement.clear || retirement.destroyed.is_some() { Answer::Yes } else { Answer::No })
        }
    }
}

fn list(list: &HostList) -> String {
    let Some(fleet) = list.fleet.filter(|fleet| fleet.hosts > 0) else {
        return "No host has joined. Start with: dimout hosts invite".to_owned();
    };
    if list.extent.unwrap_or_default().total == 0 {
        return summary(&fleet) + "None of them fits.";
    }
    let rows = list.hosts.iter().map(|host| {
        [
            host.name.clone(),
            host.state.clone(),
            host.concerns.join(" "),
            or_dash(&host.last_seen),
            host.addresses.join(" "),
            or_dash(&host.agent_version),
            DecimalBytes(host.backlog_bytes).to_string(),
        ]
    });
    summary(&fleet) + &table(["host", "state", "concerns", "last heard from", "addresses", "agent", "outbox"], rows)
}

fn summary(fleet: &Fleet) -> String {
    let counts = [
        (fleet.reporting, "reporting"),
        (fleet.away, "away"),
        (fleet.revoked, "revoked"),
        (fleet.no_agent, "with no agent"),
        (fleet.behind, "behind"),
        (fleet.blind, "blind"),
        (fleet.old, "on an old release"),
    ];
    let counts = counts.iter().filter(|(hosts, _)| *hosts > 0);
    let counts: Vec<_> = counts.map(|(hosts, words)| format!("{} {words}", HumanCount(*hosts))).collect();
    let waiting = fleet.to_add_since.map(|since| {
        format!(
            "Batches still to be added to the totals: {}, the oldest from {since}.\n",
            HumanCount(fleet.batches_to_add)
        )
    });
    format!("{}: {}.\n{}\n", count(fleet.hosts, "host"), counts.join(", "), waiting.unwrap_or_default())
}

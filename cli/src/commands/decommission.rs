//! `dimout decommission`.

use std::path::PathBuf;

use dimout_model::{Millis, Result};
use dimout_proto::decommission::decommission_client::DecommissionClient as Client;
use dimout_proto::decommission::*;

use crate::output::Answer;
use crate::views::decommission as views;
use crate::{Context, arguments, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Args)]
struct Named {
    /// Items, by id or name. `job:NAME` stands for all of a job's
    #[arg(required = true, value_name = "ITEM")]
    items: Vec<String>,
}

#[derive(clap::Args)]
struct Reasoned {
    #[command(flatten)]
    named: Named,
    /// Why, for the audit trail
    #[arg(long)]
    reason: String,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Count what is left by kind, wave, owner and job, with the savings booked (the default)
    #[command(alias = "list")]
    BurnDown,
    /// Show a job's checklist, and the commands that would remove what is left; exits with 1 until it is complete
    Show {
        /// A job: its id, name or path
        job: String,
    },
    /// Show one item, with each change of its state
    Item {
        /// Its id or name
        item: String,
    },
    /// Add an item that the inventory does not know of
    Add(Box<Addition>),
    /// Say in your own name that something which no sensor sees is gone
    Attest {
        #[command(flatten)]
        named: Named,
        /// A ticket, a document, or what you saw
        #[arg(long, alias = "reason")]
        evidence: String,
    },
    /// Have one of a host's own actions check an item
    CheckWith {
        /// Its id or name
        item: String,
        /// An executable whose name begins with check-, and which prints present, disabled or gone
        action: String,
        /// Where it runs [default: the item's host]
        #[arg(long)]
        host: Option<String>,
    },
    /// Check the items of a host that has no agent, on its mounted disk
    Inspect {
        /// The host that the disk is of
        host: String,
        /// The folder that holds the host's etc
        #[arg(long, value_name = "DIR")]
        root: PathBuf,
    },
    /// Put an item or a whole job under a legal hold: no command is printed for it
    Hold(Reasoned),
    /// Lift a legal hold
    Release(Reasoned),
    /// Record where an output that must be kept has been archived
    Archive {
        #[command(flatten)]
        named: Named,
        /// Where the archive is
        #[arg(long, value_name = "PLACE")]
        to: String,
    },
    /// Decide that an item stays, so that it no longer keeps its job open
    Keep {
        #[command(flatten)]
        why: Reasoned,
        /// It falls due again after this day
        #[arg(long, value_name = "DATE")]
        until: Option<String>,
    },
    /// Take back a decision to keep an item
    Unkeep(Named),
    /// Give an item or a whole job another owner or date
    Assign {
        #[command(flatten)]
        named: Named,
        /// Who is to see it gone
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
        /// By when
        #[arg(long, value_name = "DATE")]
        by: Option<String>,
        /// Why; needed for a new date
        #[arg(long)]
        reason: Option<String>,
    },
    /// End a job's standby on your word, where its outputs cannot be watched
    EndStandby {
        /// A job: its id, name or path
        job: String,
        /// Why, for the audit trail
        #[arg(long)]
        reason: String,
    },
    /// Deny reads of a job's outputs for a cycle, reversibly, before they are deleted
    Quarantine {
        /// A job: its id, name or path
        job: String,
        /// How long [default: the cycle of its slowest consumer]
        #[arg(long = "for", value_name = "DURATION", value_parser = arguments::duration)]
        length: Option<Millis>,
        /// Rename them in place of denying reads
        #[arg(long)]
        rename: bool,
        /// Where and when people were told
        #[arg(long, value_name = "TEXT")]
        announced: String,
        /// A change board's reference
        #[arg(long, value_name = "REFERENCE")]
        change: Option<String>,
    },
    /// List the accounts, keys and outputs that belong to no job
    Leftovers,
    /// Print the open items as CSV, for a ticket system
    Export {
        /// Only this job or wave
        name: Option<String>,
        /// Only the items of this owner
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
        /// Also those that are done, shared or kept
        #[arg(long)]
        all: bool,
    },
}

#[derive(clap::Args)]
struct Addition {
    /// Its path, its account's or table's name, or a few words
    name: String,
    /// The job that it goes with. Without one, give --owner and --by
    #[arg(long)]
    job: Option<String>,
    /// Such as script, file, table, system-account, database-account, authorized-key, licence [default: other]
    #[arg(long, value_name = "SORT")]
    what: Option<String>,
    /// Where it is [default: the job's host]
    #[arg(long)]
    host: Option<String>,
    /// Its database, repository or password file; of a key, its fingerprint
    #[arg(long = "in", value_name = "PLACE")]
    place: Option<String>,
    /// For `other`: job, code, credential or infrastructure [default: infrastructure]
    #[arg(long)]
    kind: Option<String>,
    /// Who is to see it gone
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// By when
    #[arg(long, value_name = "DATE")]
    by: Option<String>,
    /// Why, for the audit trail
    #[arg(long)]
    reason: Option<String>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let of = |verb: &str, named: Named, text: String| ChangeRequest {
        names: named.items,
        verb: verb.into(),
        text,
        ..ChangeRequest::default()
    };
    let given = Option::<String>::unwrap_or_default;
    let change = match arguments.action.unwrap_or(Action::BurnDown) {
        Action::BurnDown => return context.print(&call!(context, Client::burn, BurnRequest {})?, views::burn_down),
        Action::Show { job } => {
            let checklist = call!(context, Client::show, ShowRequest { name: job })?;
            context.print(&checklist, views::checklist)?;
            return Ok(if checklist.complete { Answer::Yes } else { Answer::No });
        }
        Action::Item { item } => {
            return context.print(&call!(context, Client::show_item, ShowRequest { name: item })?, views::history);
        }
        Action::Add(addition) => {
            let Addition { name, job, what, host, place, kind, owner, by, reason } = *addition;
            let [job, what, host, place, kind, owner, due, reason] =
                [job, what, host, place, kind, owner, by, reason].map(given);
            let request = AddRequest { job, what, name, host, place, kind, owner, due, reason };
            return context.print(&call!(context, Client::add, request)?, views::changed);
        }
        Action::Inspect { host, root } => {
            let probes = call!(context, Client::sought, ShowRequest { name: host.clone() })?;
            let answers = Some(dimout_agent::checks::inspect(&root, &probes)?);
            let root = std::path::absolute(root)?.display().to_string();
            return context
                .print(&call!(context, Client::inspect, Inspection { host, root, answers })?, views::changed);
        }
        Action::EndStandby { job, reason } => {
            return context
                .print(&call!(context, Client::end_standby, EndStandbyRequest { job, reason })?, views::checklist);
        }
        Action::Quarantine { job, length, rename, announced, change } => {
            let request =
                QuarantineRequest { job, length: length.unwrap_or(0), rename, announced, change: given(change) };
            return context.print(&call!(context, Client::quarantine, request)?, views::checklist);
        }
        Action::Leftovers => {
            return context.print(&call!(context, Client::leftovers, LeftoversRequest {})?, views::leftovers);
        }
        Action::Export { name, owner, all } => {
            let request = AuditRequest { name: given(name), owner: given(owner), limit: 0, all };
            return context.print(&call!(context, Client::export, request)?, |csv| csv.text.clone());
        }
        Action::Attest { named, evidence } => of("attest", named, evidence),
        Action::CheckWith { item, action, host } => {
            ChangeRequest { host: given(host), ..of("check-with", Named { items: vec![item] }, action) }
        }
        Action::Hold(Reasoned { named, reason }) => of("hold", named, reason),
        Action::Release(Reasoned { named, reason }) => of("release", named, reason),
        Action::Archive { named, to } => of("archive", named, to),
        Action::Keep { why, until } => ChangeRequest { date: given(until), ..of("keep", why.named, why.reason) },
        Action::Unkeep(named) => of("unkeep", named, String::new()),
        Action::Assign { named, owner, by, reason } => {
            ChangeRequest { owner: given(owner), date: given(by), ..of("assign", named, given(reason)) }
        }
    };
    context.print(&call!(context, Client::change, change)?, views::changed)
}

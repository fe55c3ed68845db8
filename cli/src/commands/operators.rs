//! `dimout operators`.

use std::io::Write;
use std::path::{Path, PathBuf};

use dimout_model::{Failure, Result};
use dimout_proto::access::{access_client::AccessClient, *};

use crate::output::{Answer, table};
use crate::views::or_dash;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the operators (the default)
    List,
    /// Add a person, and print the link with which they sign in
    Add {
        /// The person
        name: String,
        /// A viewer looks; an operator also decides and starts work; an admin also admits hosts and people
        #[arg(long, value_parser = ["viewer", "operator", "admin"])]
        role: String,
        /// In place of the link, write an identity file for the CLI, which is a secret
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// They use single sign-on, and NAME is what the provider calls them, such as their mail address
        #[arg(long, conflicts_with = "out")]
        sso: bool,
    },
    /// Change a person's role; it holds at once
    Role {
        /// The person
        name: String,
        /// The new role
        #[arg(value_parser = ["viewer", "operator", "admin"])]
        role: String,
        /// Why, for the audit trail
        #[arg(long)]
        reason: Option<String>,
    },
    /// Remove a person; their identity, sessions and tokens stop working at once
    Remove {
        /// The person
        name: String,
    },
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    match arguments.action.unwrap_or(Action::List) {
        Action::List => {
            context.print(&call!(context, AccessClient::list_operators, ListOperatorsRequest {})?, |list| {
                let rows = list
                    .operators
                    .iter()
                    .map(|one| [one.name.clone(), one.role.clone(), one.way_in().into(), or_dash(&one.added)]);
                table(["operator", "role", "signs in by", "added"], rows)
            })
        }
        Action::Add { name, role, out: Some(out), .. } => add(context, AddOperatorRequest { name, role }, &out),
        Action::Add { name, role, out: None, sso } => admit(context, AdmitRequest { name, role, sso }),
        Action::Role { name, role, reason } => {
            let request = ChangeRoleRequest { name, role, reason: reason.unwrap_or_default() };
            context.print(&call!(context, AccessClient::change_role, request)?, |it| {
                format!("{} is now {}.", it.name, it.role)
            })
        }
        Action::Remove { name } => {
            let removed = call!(context, AccessClient::remove_operator, RemoveOperatorRequest { name })?;
            context.print(&removed, |removed| format!("{} is removed.", removed.name))
        }
    }
}

fn admit(context: &Context, request: AdmitRequest) -> Result<Answer> {
    let Operator { name, role, sso, .. } = call!(context, AccessClient::admit, request)?;
    let link = || call!(context, AccessClient::sign_in_link, SignInLinkRequest { person: name.clone() });
    let url = (!sso).then(link).transpose()?.map(|link| link.url);
    context.print(&serde_json::json!({ "name": name, "role": role, "url": url }), |_| match &url {
        Some(url) => format!("Give this link to {name} alone; it lasts an hour:\n{url}"),
        None => format!("{name} can now use single sign-on."),
    })
}

fn add(context: &Context, request: AddOperatorRequest, out: &Path) -> Result<Answer> {
    // Made first: the key is handed out only once.
    let mut file = dimout_os::create_private(out).map_err(|error| {
        Failure::unavailable(format!("cannot make {}: {error}", out.display())).hint("give --out a new file")
    })?;
    let identity =
        call!(context, AccessClient::add_operator, request.clone()).inspect_err(|_| _ = std::fs::remove_file(out))?;
    file.write_all(&serde_json::to_vec_pretty(&identity).map_err(Failure::internal)?)?;
    let added = serde_json::json!({ "name": request.name, "role": request.role, "identity": out.to_string_lossy() });
    context.print(&added, |_| {
        format!("Give {0} to {1}, who signs in with: dimout --identity {0} …", out.display(), request.name)
    })
}

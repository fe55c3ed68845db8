//! `dimout tokens`.

use dimout_model::{Millis, Result};
use dimout_proto::access::{AddTokenRequest, ListTokensRequest, RevokeTokenRequest, access_client::AccessClient};

use crate::output::{Answer, table};
use crate::views::or_dash;
use crate::{Context, arguments, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List your tokens and logins; for an admin, everybody's (the default)
    List,
    /// Print a new token, for DIMOUT_TOKEN or an `Authorization: Bearer` header. It acts in your name
    Add {
        /// What it is for
        name: String,
        /// The most that it may do
        #[arg(long, default_value = "viewer", value_parser = ["viewer", "operator", "admin"])]
        role: String,
        /// How long it lasts [default: 90d]
        #[arg(long = "for", value_name = "DURATION", value_parser = arguments::duration)]
        valid_for: Option<Millis>,
    },
    /// Revoke a token or a login; it stops working at once
    Revoke {
        /// Its id or name
        token: String,
    },
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    match arguments.action.unwrap_or(Action::List) {
        Action::List => context.print(&call!(context, AccessClient::list_tokens, ListTokensRequest {})?, |list| {
            let rows = list.tokens.iter().cloned();
            let rows = rows.map(|it| [it.id, it.name, it.owner, it.role, or_dash(&it.expires), or_dash(&it.last_used)]);
            table(["id", "for", "owner", "role", "expires", "last used"], rows)
        }),
        Action::Add { name, role, valid_for } => {
            let made = call!(context, AccessClient::add_token, AddTokenRequest { name, role, valid_for })?;
            context.print(&made, |made| made.token().into())
        }
        Action::Revoke { token } => {
            let revoked = call!(context, AccessClient::revoke_token, RevokeTokenRequest { token })?;
            context.print(&revoked, |revoked| format!("The token \"{}\" is revoked.", revoked.name))
        }
    }
}

//! `dimout link`.

use dimout_model::Result;
use dimout_proto::access::{SignInLinkRequest, access_client::AccessClient};

use crate::output::Answer;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// For this person and not for you; it takes an admin, and goes on record
    person: Option<String>,
    /// Print a code for `dimout login` on another machine, in place of a link
    #[arg(long)]
    cli: bool,
}

pub fn run(Arguments { person, cli }: Arguments, context: &Context) -> Result<Answer> {
    let request = SignInLinkRequest { person: person.unwrap_or_default() };
    if cli {
        return context.print(&call!(context, AccessClient::make_login_code, request)?, |made| made.code.clone());
    }
    context.print(&call!(context, AccessClient::sign_in_link, request)?, |link| link.url.clone())
}

//! `dimout login`.

use std::io::{IsTerminal, Write};

use dimout_model::{Failure, Result};
use dimout_proto::access::{ApiToken, LogInRequest, access_client::AccessClient};
use dimout_proto::{dial, status::to_failure, token::Token};

use super::serve::machine_name;
use crate::client::{Login, block_on};
use crate::{Context, output::Answer, views::or_dash};

#[derive(clap::Args)]
pub struct Arguments {
    /// From the page "Your access", or from `dimout link --cli` [default: read from standard input]
    code: Option<String>,
}

pub fn run(Arguments { code }: Arguments, context: &Context) -> Result<Answer> {
    let code: Token = code.map_or_else(ask, Ok)?.parse().map_err(|_| {
        Failure::invalid("this is not a login code, or it is cut short")
            .hint("open the coordinator's pages, go to \"Your access\", and copy the whole code")
    })?;
    // Made first, since a code works only once.
    let path = Login::path().ok_or_else(|| Failure::unavailable("there is no home folder to keep a login in"))?;
    fs_err::create_dir_all(path.with_file_name(""))?;
    let mut file = dimout_os::private_draft(&path.with_file_name(""))?;
    let made = block_on(async {
        let mut client = AccessClient::new(dial::connect(&code.address, &code.authority, None).await?);
        let request = LogInRequest { secret: code.secret.clone(), machine: machine_name() };
        Ok(client.log_in(request).await.map_err(to_failure)?.into_inner())
    })?;
    let login = Login { id: made.id.clone(), token: made.token().into() };
    file.write_all(&serde_json::to_vec_pretty(&login).map_err(Failure::internal)?)?;
    file.persist(&path).map_err(|error| error.error)?;
    context.print(&ApiToken { token: None, ..made }, |made| {
        format!("Signed in to {} as {} ({}), until {}.", code.address, made.owner, made.role, or_dash(&made.expires))
    })
}

fn ask() -> Result<String> {
    if std::io::stdin().is_terminal() {
        eprint!("Open the coordinator's pages, go to \"Your access\", and get a code.\nCode: ");
    }
    Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default())
}

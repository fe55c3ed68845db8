//! `dimout logout`.

use dimout_model::{Code, Failure, Result};
use dimout_proto::access::{RevokeTokenRequest, access_client::AccessClient};
use dimout_proto::status::to_failure;

use crate::client::{Login, block_on, with_token};
use crate::{Context, output::Answer};

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments, context: &Context) -> Result<Answer> {
    let (login, path) = Login::load()?.zip(Login::path()).ok_or_else(|| Failure::not_found("there is no login"))?;
    let revoked = block_on(async {
        let mut client = AccessClient::new(with_token(&login.token).await?);
        client.revoke_token(RevokeTokenRequest { token: login.id.clone() }).await.map_err(to_failure)
    });
    fs_err::remove_file(path)?;
    match revoked {
        Err(failure) if failure.code != Code::Unauthenticated => {
            let message = format!("the login is deleted here, but not revoked: {failure}");
            Err(Failure::new(failure.code, message).hint("revoke it on the page \"Your access\""))
        }
        _ => context.print(&serde_json::json!({ "id": login.id }), |_| "Signed out.".into()),
    }
}

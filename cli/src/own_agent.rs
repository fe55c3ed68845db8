//! An agent that is this program, run again.

use std::path::Path;
use std::process::Stdio;

use dimout_coordinator::{Running, hosts};
use dimout_model::{Failure, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::commands::serve::machine_name;

pub fn command(subcommand: &str, state: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    // Its coordinator is this process, whatever proxy the host's settings name.
    command.env(dimout_proto::proxy::VARIABLE, "");
    // In a group of its own, so that Ctrl-C reaches it only through this process.
    command.args(["agent", subcommand, "--state"]).arg(state).stdin(Stdio::piped());
    crate::os::set_apart(command.as_std_mut());
    Ok(command)
}

pub async fn join(running: &Running, state: &Path, root: &Path) -> Result<()> {
    let invitation = hosts::invite(&running.app, &running.admin, Default::default()).await?;
    let token = dimout_proto::token::Token { address: running.local_address.clone(), ..invitation.token.parse()? };
    // A mounted disk goes by its own name.
    let on_disk =
        std::fs::read_to_string(root.join("etc/hostname")).ok().filter(|_| root != Path::new(dimout_os::WHOLE_HOST));
    let name = on_disk.and_then(|text| text.split_whitespace().next().map(Into::into)).unwrap_or_else(machine_name);
    let mut join =
        command("join", state)?.args(["-", "--name", &name]).stdout(Stdio::null()).kill_on_drop(true).spawn()?;
    if let Some(mut input) = join.stdin.take() {
        input.write_all(token.to_string().as_bytes()).await?;
    }
    let joined = join.wait().await?.success();
    joined.then_some(()).ok_or_else(|| Failure::unavailable("the agent could not join").hint("its error is above"))
}

pub async fn ended(agent: &mut Child) -> Failure {
    match agent.wait().await {
        Ok(status) => Failure::unavailable(format!("the agent stopped ({status})")).hint("its error is above"),
        Err(error) => error.into(),
    }
}

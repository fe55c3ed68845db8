//! `dimout up`: the coordinator, and an agent for this host that reaches it over gRPC like any other.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use dimout_agent::config::Config;
use dimout_coordinator::{Running, hosts, inventory};
use dimout_model::{Failure, Result};
use dimout_proto::inventory::ListRequest;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::serve;
use crate::output::Answer;
use crate::{Context, views};

/// What follows the first survey of a host has arrived when its reports pause for this long.
const SETTLED_AFTER: Duration = Duration::from_millis(700);
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const ROWS_IN_SUMMARY: u32 = 20;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    serve: serve::Arguments,
    /// The agent's settings [default: /etc/dimout/agent.toml, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let state = context.data_folder().join("agent");
    let root = Config::load(arguments.config.as_deref());
    // The agent will not be started, and so cannot see to its open changes.
    let root = root.inspect_err(|_| dimout_agent::replace_lost_guards_within_dimout(&state))?.root;
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut stop = std::pin::pin!(serve::stop_signal()?);
        let (mut running, ready) = serve::start(arguments.serve, context).await?;
        if !dimout_agent::joined(&state) {
            join(&running, &state, &root).await?;
        }
        let mut command = agent_command("run", &state)?;
        command.args(["--exit-with-stdin", "--address", &running.local_address]);
        command.args(arguments.config.iter().flat_map(|path| [Path::new("--config"), path]));
        let changes = running.app.changes();
        let mut agent = command.stdout(Stdio::null()).spawn()?;
        // Held apart, since waiting for a child closes its input, and that is what stops the agent.
        let lifeline = agent.stdin.take();

        let serve = async {
            let summary = first_summary(&running, changes).await?;
            context
                .print(&ready, |ready| format!("{summary}\nStill watching; Ctrl-C stops it. Pages: {}", ready.url))?;
            Err(running.failure().await)
        };
        let outcome = tokio::select! {
            biased;
            () = &mut stop => Ok(Answer::Yes),
            failure = ended(&mut agent) => Err(failure),
            outcome = serve => outcome,
        };
        drop(lifeline);
        agent.wait().await?;
        outcome
    })
}

fn agent_command(subcommand: &str, state: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    // In a group of its own, so that Ctrl-C reaches it only through this process.
    command.args(["agent", subcommand, "--state"]).arg(state).stdin(Stdio::piped()).process_group(0);
    Ok(command)
}

async fn join(running: &Running, state: &Path, root: &Path) -> Result<()> {
    let invitation = hosts::invite(&running.app, &running.admin, Default::default()).await?;
    let token = dimout_proto::token::Token { address: running.local_address.clone(), ..invitation.token.parse()? };
    // A mounted disk goes by its own name.
    let on_disk = std::fs::read_to_string(root.join("etc/hostname")).ok().filter(|_| root != Path::new("/"));
    let name =
        on_disk.and_then(|text| text.split_whitespace().next().map(Into::into)).unwrap_or_else(serve::machine_name);
    let mut join = agent_command("join", state)?.args(["-", "--name", &name]).stdout(Stdio::null()).spawn()?;
    if let Some(mut input) = join.stdin.take() {
        input.write_all(token.to_string().as_bytes()).await?;
    }
    let joined = join.wait().await?.success();
    joined
        .then_some(())
        .ok_or_else(|| Failure::unavailable("this host's agent could not join").hint("its error is above"))
}

async fn ended(agent: &mut Child) -> Failure {
    match agent.wait().await {
        Ok(status) => Failure::unavailable(format!("this host's agent stopped ({status})")).hint("its error is above"),
        Err(error) => error.into(),
    }
}

async fn first_summary(running: &Running, mut changes: tokio::sync::watch::Receiver<()>) -> Result<String> {
    let started = Instant::now();
    while tokio::time::timeout(LONGEST_WAIT.saturating_sub(started.elapsed()), changes.changed()).await.is_ok() {
        // This sensor says what it sees once it has sent every job.
        let diagnosis = hosts::doctor(&running.app, &running.admin, Default::default()).await?;
        if diagnosis.hosts.iter().flat_map(|host| &host.sights).any(|sight| sight.sensor == "definitions") {
            break;
        }
    }
    let busy_until = started.elapsed() + 4 * SETTLED_AFTER;
    while started.elapsed() < busy_until && tokio::time::timeout(SETTLED_AFTER, changes.changed()).await.is_ok() {}

    let request = ListRequest { limit: ROWS_IN_SUMMARY, ..ListRequest::default() };
    let listing = inventory::list(&running.app, &running.admin, request).await?;
    let diagnosis = hosts::doctor(&running.app, &running.admin, Default::default()).await?;
    let blind = diagnosis.hosts.iter().flat_map(|host| &host.sights).filter(|sight| sight.misses.is_some()).count();
    let warning = match blind {
        0 => String::new(),
        blind => format!("{}: `dimout doctor` says what would mend them.\n", views::count(blind as u64, "blind spot")),
    };
    Ok(views::listing::text(&listing) + &warning)
}

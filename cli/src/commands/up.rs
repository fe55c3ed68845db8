//! `dimout up`: the coordinator, and an agent for this host that reaches it over gRPC like any other.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use dimout_agent::config::Config;
use dimout_coordinator::{Running, hosts, inventory};
use dimout_model::Result;
use dimout_proto::inventory::ListRequest;

use super::serve;
use crate::output::Answer;
use crate::{Context, own_agent, views};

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
            own_agent::join(&running, &state, &root).await?;
        }
        let mut command = own_agent::command("run", &state)?;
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
            failure = own_agent::ended(&mut agent) => Err(failure),
            outcome = serve => outcome,
        };
        drop(lifeline);
        agent.wait().await?;
        outcome
    })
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

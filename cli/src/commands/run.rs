//! `dimout run`: runs a command, and tells the coordinator when it started and how it ended.

pub mod unsent;

use std::ffi::OsString;
use std::io::{ErrorKind, IsTerminal};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use dimout_model::{Clock, Code, Failure, Result};
use dimout_proto::lineage::{RunReport, lineage_client::LineageClient};
use dimout_proto::status::to_failure;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal, Signal::*};
use nix::unistd::Pid;

use crate::{Context, client, output::Answer};

const PASSED_ON: [Signal; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// A job of the inventory, or the name of a new one
    #[arg(long, value_name = "NAME")]
    job: String,
    /// The command and its arguments, after --
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Ends as the command did, whatever becomes of the report.
pub fn run(Arguments { job, command }: Arguments, context: &Context) -> Result<Answer> {
    // Blocked and waited for, not handled, so that the command inherits what its caller ignored.
    let signals: SigSet = PASSED_ON.into_iter().chain([SIGCHLD]).collect();
    let callers_mask = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK).map_err(Failure::internal)?;
    let mut process = Command::new(&command[0]);
    // SAFETY: the default action runs no code of ours, and setting a mask is safe between fork and exec.
    unsafe {
        _ = signal::signal(SIGCHLD, SigHandler::SigDfl);
        process.args(&command[1..]).pre_exec(move || Ok(callers_mask.thread_set_mask()?));
    }
    let (clock, host) =
        (Clock::from_env(), nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned());
    let begun = RunReport { job, host, started: clock.now(), ended: None, exit_status: None };
    let (status, ended) = std::thread::scope(|scope| {
        let child = process.spawn();
        scope.spawn(|| tell(context, begun.clone()).map(|()| unsent::send(context)));
        (child.and_then(|child| wait(child, &signals)), clock.now())
    });
    let killed_by = status.as_ref().ok().and_then(ExitStatus::signal);
    let code = match status {
        Ok(status) => status.code().unwrap_or(128 + killed_by.unwrap_or_default()),
        Err(error) => {
            eprintln!("dimout run: {}: {error}", command[0].display());
            if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
        }
    };
    let report = RunReport { ended: Some(ended), exit_status: Some(code), ..begun };
    if let Err(failure) = tell(context, report.clone()) {
        // A name that was refused would be refused again.
        match (![Code::Invalid, Code::Ambiguous].contains(&failure.code)).then(|| unsent::keep(context, &report)) {
            Some(Ok(folder)) => {
                eprintln!("dimout run: {failure}; this run is kept in {} for the next time", folder.display())
            }
            Some(Err(why)) => eprintln!("dimout run: this run was not recorded: {failure}; nor was it kept: {why}"),
            None => eprintln!("dimout run: this run was not recorded: {failure}"),
        }
    }
    if let Some(signal) = killed_by.and_then(|number| Signal::try_from(number).ok()).filter(|it| *it != SIGSEGV) {
        _ = SigSet::from(signal).thread_unblock().and_then(|()| signal::raise(signal));
    }
    std::process::exit(code)
}

fn wait(mut child: Child, signals: &SigSet) -> std::io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        match signals.wait()? {
            SIGCHLD => {}
            // A terminal has sent these to the command as well.
            SIGINT | SIGQUIT if std::io::stdin().is_terminal() => {}
            signal => _ = signal::kill(Pid::from_raw(child.id() as i32), signal),
        }
    }
}

fn tell(context: &Context, report: RunReport) -> Result<()> {
    client::block_on(async {
        let telling = async {
            LineageClient::new(context.connect().await?).report_run(report).await.map(drop).map_err(to_failure)
        };
        tokio::time::timeout(PATIENCE, telling)
            .await
            .map_err(|_| Failure::unavailable("the coordinator did not answer"))?
    })
}

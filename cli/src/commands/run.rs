//! `dimout run`: runs a command, and tells the coordinator when it started and how it ended.

pub mod unsent;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;

use dimout_model::{Clock, Code, Failure, Result};
use dimout_proto::lineage::{RunReport, lineage_client::LineageClient};
use dimout_proto::status::to_failure;

use crate::os::Signals;
use crate::{Context, client, output::Answer};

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
    let mut process = Command::new(&command[0]);
    let signals = Signals::hold_for(process.args(&command[1..]))?;
    let (clock, host) = (Clock::from_env(), dimout_os::host_name());
    let begun = RunReport { job, host, started: clock.now(), ended: None, exit_status: None };
    let (status, ended) = std::thread::scope(|scope| {
        let child = process.spawn();
        scope.spawn(|| tell(context, begun.clone()).map(|()| unsent::send(context)));
        (child.and_then(|child| signals.wait(child)), clock.now())
    });
    let code = match &status {
        Ok(status) => Signals::code(*status),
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
    status.into_iter().for_each(Signals::end_alike);
    std::process::exit(code)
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

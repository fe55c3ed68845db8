//! `action:NAME` as a side: what one of the host's own executables prints.

use std::path::Path;
use std::process::Stdio;

use dimout_agent::os::programs;
use dimout_model::{Failure, Result};

use super::Reach;
pub use crate::os::Scratch as Printed;

pub const PREFIX: &str = "action";

/// The action has ended before its output is read, so one that breaks off cannot pass for a shorter table.
pub fn run(name: &str, reach: &Reach, temp: &Path) -> Result<Printed> {
    let folder =
        reach.actions.as_ref().filter(|_| Path::new(name).file_name() == Some(name.as_ref()) && !name.starts_with('.'));
    let program =
        folder.map(|folder| programs::named(folder, name)).filter(|program| program.is_file()).ok_or_else(|| {
            Failure::not_found(format!("there is no action called {name}"))
                .hint("it is an executable in the folder that `actions`, under [allow] in agent.toml, names")
        })?;
    let (output, mut command) = (Printed::new(temp)?, programs::command(&program));
    if let Some(period) = &reach.period {
        command.envs(["DIMOUT_FROM", "DIMOUT_TO"].into_iter().zip(&period.bounds));
    }
    match command.stdin(Stdio::null()).stdout(output.0.try_clone()?).status() {
        Ok(status) if status.success() => Ok(output),
        Ok(status) => Err(Failure::unavailable(format!("the action {name} ended with {status}"))),
        Err(error) => Err(Failure::unavailable(format!("the action {name} could not be run: {error}"))),
    }
}

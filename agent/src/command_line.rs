//! The agent's commands, what they print and how they exit.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::Parser;
use dimout_model::{Result, duration};
use dimout_proto::proxy::Proxy;

use crate::config::Config;
use crate::{changes, program, run, state};

/// For completions and man pages.
pub fn command() -> clap::Command {
    <Arguments as clap::CommandFactory>::command()
}

const SETTINGS: &str = if cfg!(windows) {
    r"[default: %ProgramData%\dimout-agent\agent.toml, if it is there]"
} else {
    "[default: /etc/dimout/agent.toml, if it is there]"
};

/// Watches this host for dimout, and reports to the coordinator.
#[derive(Parser)]
#[command(name = "dimout-agent", version)]
struct Arguments {
    /// Print one JSON value, and nothing else, on standard output
    #[arg(long, global = true)]
    json: bool,
    /// The agent's own folder [default: the system's or your state folder]
    #[arg(long, global = true, env = "DIMOUT_AGENT_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Join a coordinator, with a token from `dimout hosts invite`
    Join {
        /// The token, or - to read it from standard input
        token: String,
        /// What to call this host [default: its host name]
        #[arg(long, value_name = "HOST")]
        name: Option<String>,
        /// The settings that name the proxy, if there is one [default: those that `run` reads]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Watch this host and report, until stopped
    Run {
        #[arg(long, value_name = "FILE", help = SETTINGS)]
        config: Option<PathBuf>,
        /// Reach the coordinator here, and not where it was at joining
        #[arg(long, value_name = "HOST:PORT")]
        address: Option<String>,
        /// Stop when standard input closes
        #[arg(long, hide = true)]
        exit_with_stdin: bool,
    },
    /// Have Windows run the agent as a service
    #[cfg(windows)]
    #[command(subcommand)]
    Service(crate::service::Command),
    /// Undo every open change, with no coordinator
    Restore,
    /// Check an agent.toml, and do nothing with it
    CheckConfig {
        /// [default: /etc/dimout/agent.toml, if it is there]
        file: Option<PathBuf>,
    },
    /// Carry one hold through, or undo it
    #[command(hide = true)]
    Guard {
        id: String,
        #[arg(long)]
        begin: bool,
    },
    /// Be the guard that an agent asks for on standard input
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    AnswerCall,
    /// Make one check of a runbook's step
    #[command(hide = true)]
    Check,
    /// Parse the workbook or ETL file on standard input, with no rights
    #[command(hide = true)]
    #[cfg(unix)]
    ReadDocument { name: String },
    /// Print all that would leave this host, with no coordinator
    Preview {
        #[arg(long, value_name = "FILE", help = SETTINGS)]
        config: Option<PathBuf>,
        /// How long to watch
        #[arg(long = "for", default_value = "3s", value_name = "DURATION")]
        length: String,
    },
}

/// Whether this process is `dimout agent …` and not `dimout-agent …`.
static INSIDE_DIMOUT: AtomicBool = AtomicBool::new(false);

/// A command that runs this agent program again. Add a subcommand and its arguments.
pub fn again() -> Result<std::process::Command> {
    let mut command = std::process::Command::new(std::env::current_exe()?);
    if INSIDE_DIMOUT.load(Ordering::Relaxed) {
        command.arg("agent");
    }
    Ok(command)
}

/// For `dimout up`, when it cannot start its agent.
pub fn replace_lost_guards_within_dimout(state: &Path) {
    INSIDE_DIMOUT.store(true, Ordering::Relaxed);
    if dimout_os::check_not_planted(state).is_ok() {
        changes::replace_lost_guards(state);
    }
}

/// The whole program. The first argument is its name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments: Vec<_> = arguments.into_iter().collect();
    INSIDE_DIMOUT.store(std::env::args_os().count() > arguments.len(), Ordering::Relaxed);
    program::run(arguments, |arguments| perform(arguments).map(|()| ExitCode::SUCCESS))
}

fn perform(Arguments { json, state, command }: Arguments) -> Result<()> {
    program::start_log();
    #[cfg(unix)]
    if matches!(command, Command::Guard { .. } | Command::ReadDocument { .. }) {
        crate::os::kernel::close_inherited_files();
    }
    let state = state.unwrap_or_else(state::default_folder);
    dimout_os::check_not_planted(&state)?;
    match command {
        #[cfg(windows)]
        Command::Service(command) => crate::service::perform(command, &state, json),
        Command::Join { token, name, config } => join(&state, token, name, config.as_deref(), json),
        Command::Run { config, address, exit_with_stdin } => {
            changes::replace_lost_guards(&state);
            run::report(Config::load(config.as_deref())?, &state, address, exit_with_stdin)
        }
        Command::Restore => changes::restore(&state, json),
        #[cfg(target_os = "linux")]
        Command::AnswerCall => changes::apart::answer(),
        #[cfg(target_os = "linux")]
        Command::Guard { id, begin } if changes::apart::hand_over(&state, &id, begin) => Ok(()),
        Command::Guard { id, begin } => changes::guard(&state, &id, begin),
        Command::CheckConfig { file } => Config::load(file.as_deref())
            .map(|_| println!("{}", if json { r#"{"valid":true}"# } else { "The settings are valid." })),
        Command::Check => crate::steps::check(),
        #[cfg(unix)]
        Command::ReadDocument { name } => crate::sensors::documents::serve(&name),
        Command::Preview { config, length } => {
            let length = Duration::from_millis(duration::parse(&length)?.unsigned_abs());
            run::preview(Config::load(config.as_deref())?, length, json)
        }
    }
}

fn join(state: &Path, token: String, name: Option<String>, config: Option<&Path>, json: bool) -> Result<()> {
    let proxy = Proxy::of_environment().unwrap_or_else(|| Config::load(config)?.route())?;
    let token = if token == "-" { std::io::read_to_string(std::io::stdin())? } else { token };
    let joined = run::runtime()?.block_on(state::join(state, &token.parse()?, name, proxy))?;
    if json {
        println!("{}", serde_json::json!({ "host": joined.host, "address": joined.address }));
    } else {
        let next = if cfg!(windows) { "service install" } else { "run" };
        println!("Joined {} as {}. Next: dimout-agent {next}", joined.address, joined.host);
    }
    Ok(())
}

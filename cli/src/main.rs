//! The `dimout` command.

mod arguments;
mod bundle;
mod client;
mod commands;
mod comparing;
#[cfg(unix)]
mod demo;
mod following;
mod help;
#[cfg(test)]
mod manual_tests;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod output;
mod own_agent;
mod reading;
mod views;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// musl's own allocator has one lock for all threads.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Switch off a legacy data pipeline without breaking anybody.
#[derive(Parser)]
#[command(name = "dimout", version, help_template = help::template())]
struct Arguments {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: commands::Command,
}

/// What every command is given.
#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Context {
    /// Print one JSON value, and nothing else, on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// The coordinator's folder [default: the system's or your state folder]
    #[arg(long, global = true, env = "DIMOUT_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Sign in with this file from `dimout operators add`, from any machine
    #[arg(long, global = true, env = "DIMOUT_IDENTITY", value_name = "FILE")]
    pub identity: Option<PathBuf>,
}

fn main() -> ExitCode {
    // `up` and `demo` run this program again as an agent, so that one executable is all that they need.
    if std::env::args_os().nth(1).is_some_and(|first| first == "agent") {
        return dimout_agent::main(std::env::args_os().skip(1));
    }
    dimout_agent::program::run(std::env::args_os().collect(), |Arguments { context, command }| {
        command.run(&context).map(ExitCode::from)
    })
}

//! `dimout completions`.

use clap::CommandFactory;
use dimout_model::Result;

use crate::{Context, output::Answer};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell
    shell: clap_complete::Shell,
    /// For dimout-agent
    #[arg(long)]
    agent: bool,
}

pub fn run(Arguments { shell, agent }: Arguments, context: &Context) -> Result<Answer> {
    let mut command = if agent { dimout_agent::command() } else { crate::Arguments::command() };
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    let script = String::from_utf8_lossy(&script);
    context.print(&serde_json::json!({ "script": script }), |_| script.to_string())
}

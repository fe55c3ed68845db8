//! `dimout manual`.

use std::path::PathBuf;

use clap::CommandFactory;
use dimout_model::{Failure, Result};

use crate::{Context, output::Answer};

#[derive(clap::Args)]
pub struct Arguments {
    /// Such as /usr/local/share/man/man1
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments, context: &Context) -> Result<Answer> {
    fs_err::create_dir_all(&folder)?;
    for command in [crate::Arguments::command(), dimout_agent::command()] {
        clap_mangen::generate_to(command, &folder)
            .map_err(|error| Failure::unavailable(format!("cannot write to {}: {error}", folder.display())))?;
    }
    let written = serde_json::json!({ "folder": folder.to_string_lossy() });
    context.print(&written, |_| format!("The man pages of dimout and dimout-agent are in {}.", folder.display()))
}

//! `dimout demo`, whose made-up hosts need Linux.

use dimout_model::{Failure, Result};

use crate::{Context, output::Answer};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(allow_hyphen_values = true, hide = true)]
    _any: Vec<String>,
}

pub fn run(_: Arguments, _: &Context) -> Result<Answer> {
    Err(Failure::refused("the demo's made-up hosts run cron jobs and shell scripts, which Windows cannot")
        .hint("run it on Linux, or under WSL"))
}

//! `dimout store`.

use std::path::PathBuf;

use dimout_coordinator::backup::{self, Place};
use dimout_model::{Clock, Failure, Result};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::Context;
use crate::client::block_on;
use crate::output::Answer;
use crate::views::count;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// A PostgreSQL URL; its password can be in ~/.pgpass or PGPASSFILE [default: SQLite in the data folder]
    #[arg(long, global = true, env = "DIMOUT_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the whole store, the CA's key included, to a new file; coordinators can go on running
    Backup {
        /// The backup's file
        file: PathBuf,
    },
    /// Put the store back as a backup has it; coordinators can go on running
    Restore {
        /// The backup's file
        file: PathBuf,
        /// Even if the store is in use, and so loses what it has learnt since
        #[arg(long)]
        replace: bool,
    },
    /// Move the store from the data folder to the empty database that --database names; stop the coordinator first
    Move,
}

#[derive(Serialize)]
struct Copied {
    rows: u64,
}

pub fn run(Arguments { action, database }: Arguments, context: &Context) -> Result<Answer> {
    let (place, bar) = (Place { data: context.data_folder(), database }, ProgressBar::new_spinner());
    let progress = &|table: &str, rows| bar.set_message(format!("{rows} rows, now {table}"));
    let (rows, next) = match &action {
        Action::Backup { file } => {
            (block_on(backup::back_up(&place, file, progress)), "The file holds the CA's key: guard it.")
        }
        Action::Restore { file, replace } => (
            block_on(backup::restore(&place, file, *replace, &Clock::from_env(), progress)),
            "Each host has a gap since the backup. `dimout history` shows the last decision that was kept.",
        ),
        Action::Move => {
            let nowhere =
                || Failure::invalid("no database was named").hint("add --database postgres://USER@HOST/DATABASE");
            let url = place.database.as_ref().ok_or_else(nowhere)?;
            (
                block_on(backup::move_to_postgres(&place.data, url, progress)),
                "Now start `dimout serve` with --database.",
            )
        }
    };
    bar.finish_and_clear();
    context.print(&Copied { rows: rows? }, |copied| format!("Copied {}. {next}", count(copied.rows, "row")))
}

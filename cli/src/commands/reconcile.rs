//! `dimout reconcile`: compares two tables.

mod record;
mod report;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use dimout_agent::config::Config;
use dimout_model::Result;
use dimout_reconcile::{Options, Progress, Sided};
use indicatif::{HumanCount, ProgressBar};

use crate::comparing::{self, Reach, rules};
use crate::{Context, output::Answer};

#[derive(clap::Args)]
#[command(after_help = "Put old: or new: in front of a SIDE value to mean one side only, as in --dates old:day-first.")]
pub struct Arguments {
    /// Delimited text (also compressed), JSON Lines, Parquet or Excel; a folder or quoted pattern of parts; or a
    /// table or query, as in postgres://USER@HOST/DATABASE#SCHEMA.TABLE
    #[arg(required_unless_present = "record", requires = "new")]
    old: Option<PathBuf>,
    /// The same, for the replacement
    #[arg(required_unless_present = "record")]
    new: Option<PathBuf>,
    #[command(flatten)]
    rules: rules::Stated,
    /// Write every differing row, old beside new, to a .csv, .parquet or .xlsx file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The most memory to use; the rest spills to disk
    #[arg(long, value_name = "SIZE", default_value = "512MB", value_parser = size)]
    memory: usize,
    /// Where to spill [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    temp: Option<PathBuf>,
    /// A file that holds a database's password
    #[arg(long, value_name = "[SIDE:]FILE", value_parser = |text: &str| rules::sided(text, |file| Ok(PathBuf::from(file))))]
    password_file: Vec<Sided<PathBuf>>,
    /// The agent.toml whose databases and actions may be named, as in dwh:sales.orders
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Shadow runs")]
    recording: record::Recording,
}

impl Arguments {
    fn options(&self) -> Result<Options> {
        let temp = self.temp.clone().unwrap_or_else(std::env::temp_dir);
        Ok(Options { out: self.out.clone(), memory: self.memory, temp, ..rules::options(&self.rules.0)? })
    }

    fn reach(&self, sides: [&std::path::Path; 2]) -> Result<Reach> {
        let needs_config = sides.into_iter().any(comparing::needs_config);
        let config = if needs_config { Config::load(self.config.as_deref())? } else { Config::default() };
        Ok(Reach {
            databases: config.databases,
            actions: config.allow.and_then(|allow| allow.actions),
            password_files: [0, 1].map(|side| self.password_file.iter().rev().find_map(|files| files[side].clone())),
            period: None,
        })
    }
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    if let Some(job) = &arguments.recording.record {
        return record::run(job, &arguments, context);
    }
    let sides = [&arguments.old, &arguments.new].map(|side| side.as_deref().unwrap_or("".as_ref()));
    let (options, reach) = (arguments.options()?, arguments.reach(sides)?);
    let report = with_progress(|progress| comparing::compare(sides, &reach, &options, progress))?;
    context.print(&report, |report| report::for_people(report, options.out.as_deref()))?;
    Ok(if report.equal { Answer::Yes } else { Answer::No })
}

fn with_progress<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let (spinner, state) = (ProgressBar::new_spinner(), Mutex::new(("", 0, Instant::now())));
    // A log gets a line now and then.
    let on_terminal = std::io::stderr().is_terminal();
    let interval = if on_terminal { Duration::from_millis(250) } else { Duration::from_secs(10) };
    let progress = |step: &'static str, more: u64| {
        let Ok(mut state) = state.lock() else { return };
        *state = (step, more + if state.0 == step { state.1 } else { 0 }, state.2);
        if state.2.elapsed() >= interval {
            state.2 = Instant::now();
            let message = if state.1 == 0 { step.into() } else { format!("{step}: {} rows", HumanCount(state.1)) };
            if on_terminal {
                spinner.set_message(message)
            } else {
                eprintln!("{message}")
            }
            spinner.tick();
        }
    };
    let outcome = work(&progress);
    spinner.finish_and_clear();
    outcome
}

fn size(text: &str) -> Result<usize> {
    dimout_model::size::parse(text, 16_000).map(|bytes| bytes as usize)
}

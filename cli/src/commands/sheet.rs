//! `dimout sheet`.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use dimout_coordinator::plan::sheet::LARGEST;
use dimout_model::{Failure, Result};
use dimout_proto::plan::{
    AddJobRequest, ExportRequest, ImportRequest, Imported, RemoveJobRequest, plan_client::PlanClient,
};

use crate::output::Answer;
use crate::views::section;
use crate::{Context, arguments, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Why, for the audit trail
    #[arg(long, global = true, default_value = "", hide_default_value = true)]
    reason: String,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the jobs and their facts to FILE.csv or FILE.xlsx
    Export {
        /// The sheet, as .csv or .xlsx
        file: PathBuf,
        /// Write over a file that is there, with whatever has been filled in
        #[arg(long)]
        replace: bool,
    },
    /// Show what a sheet would change; with --apply, change it
    Import {
        /// The sheet, as .csv or .xlsx
        file: PathBuf,
        /// Record its facts and add its new jobs, all or none
        #[arg(long)]
        apply: bool,
    },
    /// Add one job that no agent can see
    Add {
        /// The job's name
        name: String,
        /// As for `dimout set`, such as kind=spreadsheet consumers=3
        #[arg(value_name = "FACT=VALUE", value_parser = arguments::assignment)]
        facts: Vec<(String, String)>,
    },
    /// Remove a job that was added by mistake
    Remove {
        /// The job's name
        name: String,
    },
}

pub fn run(Arguments { action, reason }: Arguments, context: &Context) -> Result<Answer> {
    match action {
        Action::Export { file, replace } => export(&file, replace, context),
        Action::Import { file, apply } => {
            let file_name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let request = ImportRequest { file_name, content: content(&file)?, apply, reason };
            context.print(&call!(context, PlanClient::import_sheet, request)?, changes)
        }
        Action::Add { name, facts } => {
            let request = AddJobRequest { name, facts: facts.into_iter().collect(), reason };
            context.print(&call!(context, PlanClient::add_job, request)?, |added| {
                format!("{} is added.", added.added[0].name)
            })
        }
        Action::Remove { name } => {
            let job = call!(context, PlanClient::remove_job, RemoveJobRequest { name, reason })?;
            context.print(&job, |job| format!("{} is removed.", job.name))
        }
    }
}

/// Reads just enough of a file that is too large for it to be refused.
pub fn content(path: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    fs_err::File::open(path)?.take(LARGEST as u64 + 1).read_to_end(&mut content)?;
    Ok(content)
}

fn export(file: &Path, replace: bool, context: &Context) -> Result<Answer> {
    if file.exists() && !replace {
        return Err(
            Failure::refused(format!("{} is there already", file.display())).hint("add --replace to write over it")
        );
    }
    let format = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let sheet = call!(context, PlanClient::export_sheet, ExportRequest { format })?;
    fs_err::File::create(file)?.write_all(&sheet.content)?;
    let written = serde_json::json!({ "path": file.to_string_lossy(), "jobs": sheet.jobs });
    context.print(&written, |_| {
        format!("Jobs written: {}. Fill it in, then: dimout sheet import {}", sheet.jobs, file.display())
    })
}

fn changes(imported: &Imported) -> String {
    let rows = imported.changes.iter().map(|change| {
        let [was, value] = [&change.was, &change.value].map(|value| value.as_deref().unwrap_or("unknown").to_owned());
        [change.name.clone(), change.fact.clone(), was, value]
    });
    let is_pending = !imported.applied && imported.added.len() + imported.changes.len() > 0;
    [
        section("New jobs", ["job"], imported.added.iter().map(|job| [job.name.clone()])),
        section("Facts", ["job", "fact", "from", "to"], rows),
        imported.notes.iter().map(|note| format!("Note: {note}\n")).collect(),
        imported.summary() + if is_pending { " Add --apply." } else { "" },
    ]
    .concat()
}

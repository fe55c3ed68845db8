//! `dimout report`.

use std::io::Read;
use std::path::{Path, PathBuf};

use dimout_coordinator::exports::REPORT_BEGINS;
use dimout_model::{Failure, Result};
use dimout_proto::exports::{ReportRequest, exports_client::ExportsClient};

use crate::output::Answer;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write it; only an earlier report is written over
    #[arg(default_value = "dimout-report.html")]
    file: PathBuf,
    /// Also the operating system's own jobs, removed jobs, and workbooks and reports that only consume
    #[arg(long)]
    all: bool,
}

pub fn run(Arguments { file, all }: Arguments, context: &Context) -> Result<Answer> {
    check_is_free(&file)?;
    fs_err::write(&file, call!(context, ExportsClient::report, ReportRequest { all })?.text)?;
    context.print(&serde_json::json!({ "path": file.to_string_lossy() }), |_| format!("Written: {}", file.display()))
}

/// One slip, such as `scan --report /etc/crontab`, must not cost a file.
pub fn check_is_free(file: &Path) -> Result<()> {
    let mut beginning = Vec::new();
    if file.is_file() {
        fs_err::File::open(file)?.take(REPORT_BEGINS.len() as u64).read_to_end(&mut beginning)?;
    }
    if file.is_dir() || !beginning.is_empty() && beginning != REPORT_BEGINS.as_bytes() {
        return Err(Failure::refused(format!("{} is there already, and is not a report", file.display()))
            .hint("name the file to write, such as report.html"));
    }
    Ok(())
}

//! `dimout scan`: the inventory of some files, or of a whole disk, with no coordinator.

use std::path::{Path, PathBuf};

use dimout_coordinator::Scan;
use dimout_model::findings::Findings;
use dimout_model::{Clock, Failure, Result};
use dimout_proto::inventory::ListRequest;
use dimout_readers::Grain;

use super::mentions::Scanned;
use crate::output::Answer;
use crate::reading::{self, Reading};
use crate::{Context, bundle, client};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files and folders; each file's format is told from its content
    #[arg(value_name = "PATH", required_unless_present = "root")]
    paths: Vec<PathBuf>,
    /// A host's whole file system: / or the mounted disk of a stopped machine
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// With --root, also the operating system's own jobs
    #[arg(long)]
    all: bool,
    /// Also write a bundle, which `dimout import` adds to a coordinator
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also write it as one HTML file; only an earlier report is written over
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let request = ListRequest { all: arguments.all || arguments.root.is_none(), ..ListRequest::default() };
    let (paths, report) = (arguments.paths.clone(), arguments.report.clone());
    report.as_deref().map(super::report::check_is_free).transpose()?;
    let (sender, mut found) = tokio::sync::mpsc::channel(32);
    // Reading and storing go on side by side.
    let reader = std::thread::spawn(move || read(&arguments, &mut |findings| _ = sender.blocking_send(findings)));
    let listing = client::block_on(async {
        let mut scan = Scan::new(Clock::from_env()).await?;
        while let Some(findings) = found.recv().await {
            scan.add(findings).await?;
        }
        reader.join().map_err(|_| Failure::internal("the reader crashed"))??;
        if let Some(file) = &report {
            fs_err::write(file, scan.report(request.all).await?)?;
            eprintln!("Written: {}", file.display());
        }
        scan.list(request).await
    })?;
    context.print(&Scanned::new(listing, &paths)?, Scanned::text)
}

/// A file that cannot be read is a problem among the findings, unless nothing could be.
fn read(Arguments { paths, root, out, reading, .. }: &Arguments, sink: &mut dyn FnMut(Findings)) -> Result<()> {
    let mut writer = out.as_deref().map(bundle::Writer::create).transpose()?;
    // A coordinator keeps use by the hour.
    let grain = if writer.is_some() { Grain::Hourly } else { Grain::Total };
    let mut written = Ok(());
    let mut keep = |writer: &mut Option<bundle::Writer>, path: &Path, findings: Findings| {
        if let Some(writer) = writer.as_mut().filter(|_| written.is_ok()) {
            written = writer.add(path, &findings);
        }
        sink(findings);
    };
    if let Some(root) = root {
        writer.iter_mut().for_each(bundle::Writer::begin_disk);
        let spinner = indicatif::ProgressBar::new_spinner().with_message(format!("Searching {}", root.display()));
        spinner.enable_steady_tick(std::time::Duration::from_millis(200));
        let surveyed = dimout_survey::survey(root, paths, grain, &mut |findings| keep(&mut writer, root, findings));
        spinner.finish_and_clear();
        surveyed?;
        // What was named beside the disk was not searched as a part of it.
        let is_within = |path: &PathBuf| {
            path.canonicalize().is_ok_and(|path| root.canonicalize().is_ok_and(|top| path.starts_with(top)))
        };
        let left_out = ["/", "C:\\"].into_iter().filter(|_| paths.iter().any(is_within)).map(str::to_owned);
        writer.as_mut().map(|writer| writer.end_disk(root, left_out)).transpose()?;
    }
    let (bundles, files): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| bundle::is_bundle(path));
    for path in &bundles {
        bundle::read(path, &mut |request, findings| keep(&mut writer, request.path.as_ref(), findings))?;
    }
    let mut each = |path: &Path, part: Result<_>| {
        keep(&mut writer, path, part.unwrap_or_else(|failure| reading::problem(path, failure)));
    };
    reading
        .read(&files, grain, &mut each)
        .or_else(|failure| if root.is_some() || !bundles.is_empty() { Ok(()) } else { Err(failure) })?;
    written?;
    writer.map_or(Ok(()), bundle::Writer::finish)
}

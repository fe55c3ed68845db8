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
use crate::{Context, client};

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
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let request = ListRequest { all: arguments.all || arguments.root.is_none(), ..ListRequest::default() };
    let paths = arguments.paths.clone();
    let (sender, mut found) = tokio::sync::mpsc::channel(4);
    // Reading and storing go on side by side.
    let reader = std::thread::spawn(move || read(&arguments, &mut |findings| _ = sender.blocking_send(findings)));
    let listing = client::block_on(async {
        let mut scan = Scan::new(Clock::from_env()).await?;
        while let Some(findings) = found.recv().await {
            scan.add(findings).await?;
        }
        reader.join().map_err(|_| Failure::internal("the reader crashed"))??;
        scan.list(request).await
    })?;
    context.print(&Scanned::new(listing, &paths)?, Scanned::text)
}

/// A file that cannot be read is a problem among the findings, unless nothing could be.
fn read(Arguments { paths, root, reading, .. }: &Arguments, sink: &mut dyn FnMut(Findings)) -> Result<()> {
    if let Some(root) = root {
        dimout_survey::survey(root, paths, Grain::Total, sink)?;
    }
    let mut sink = |path: &Path, part: Result<_>| sink(part.unwrap_or_else(|failure| reading::problem(path, failure)));
    reading.read(paths, Grain::Total, &mut sink).or_else(|failure| if root.is_some() { Ok(()) } else { Err(failure) })
}

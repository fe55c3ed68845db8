//! Runs that the coordinator has not heard of wait in files, so that a good day is not lost to an outage.

use std::io::Write;
use std::path::PathBuf;

use dimout_model::{Code, Result};
use dimout_proto::lineage::RunReport;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::tell;
use crate::Context;

#[derive(Serialize, Deserialize)]
struct Unsent {
    /// Tells which coordinator it is meant for.
    identity: Option<PathBuf>,
    /// In hexadecimal.
    report: String,
}

fn folder(context: &Context) -> PathBuf {
    context.data_folder().join("unsent-runs")
}

fn identity(context: &Context) -> Option<PathBuf> {
    context.identity.as_ref().and_then(|path| std::path::absolute(path).ok())
}

pub fn keep(context: &Context, report: &RunReport) -> Result<PathBuf> {
    let folder = folder(context);
    dimout_agent::state::private_folder(&folder)?;
    let unsent = Unsent { identity: identity(context), report: hex::encode(report.encode_to_vec()) };
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    write!(file, "{}", serde_json::json!(unsent))?;
    file.as_file().sync_all()?;
    let name = format!("{}-{}.json", report.started, std::process::id());
    file.persist(folder.join(name)).map_err(|it| it.error)?;
    Ok(folder)
}

/// Hearing of a run twice changes nothing, so a file goes only after the coordinator has answered.
pub fn send(context: &Context) {
    let files = std::fs::read_dir(folder(context)).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in files.filter(|path| path.extension().is_some_and(|it| it == "json")) {
        let unsent = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Unsent>(&bytes).ok());
        let bytes = unsent.filter(|it| it.identity == identity(context)).and_then(|it| hex::decode(it.report).ok());
        let Some(report) = bytes.and_then(|bytes| RunReport::decode(&bytes[..]).ok()) else { continue };
        match tell(context, report) {
            Ok(()) => _ = std::fs::remove_file(path),
            Err(failure) if failure.code == Code::Unavailable => return,
            Err(failure) => eprintln!("dimout: the run that is kept in {} was refused: {failure}", path.display()),
        }
    }
}

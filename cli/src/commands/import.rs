//! `dimout import`: adds old logs, exports and bundles to a coordinator.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use dimout_model::findings::Findings;
use dimout_model::{Failure, Result};
use dimout_proto::imports::{AddRequest, imports_client::ImportsClient};
use dimout_proto::status::to_failure;
use dimout_readers::Grain;
use prost::Message;
use serde::Serialize;

use crate::output::{Answer, table};
use crate::reading::{self, Reading};
use crate::{Context, bundle, client};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files and folders; each file's format is told from its content
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The host that they came from [default: the one known to have them, or this one]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Default, Serialize)]
struct Imported {
    sources: Vec<Source>,
    problems: Vec<Problem>,
}

#[derive(Default, Serialize)]
struct Source {
    path: String,
    host: String,
    format: String,
    statements: u64,
    skipped: u64,
    /// Of the statements, those that had been counted before.
    known: u64,
}

#[derive(Serialize)]
struct Problem {
    path: String,
    line: Option<u64>,
    message: String,
    hint: String,
}

pub fn run(Arguments { paths, host, reading }: Arguments, context: &Context) -> Result<Answer> {
    // The coordinator keeps the paths, and does not know where this was run.
    let paths = paths.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
    let imported = client::block_on(async {
        let mut coordinator = ImportsClient::new(context.connect().await?);
        let (sender, mut found) = tokio::sync::mpsc::channel(1);
        let reader = std::thread::spawn(move || {
            let (bundles, files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| bundle::is_bundle(path));
            for path in &bundles {
                bundle::read(path, &mut |request, findings| _ = sender.blocking_send((request, Ok(findings))))?;
            }
            let read_on = bundle::this_machine();
            let request = |path: &Path| AddRequest {
                read_on: read_on.clone(),
                path: path.display().to_string(),
                ..AddRequest::default()
            };
            let outcome =
                reading.read(&files, Grain::Hourly, &mut |path, part| _ = sender.blocking_send((request(path), part)));
            if bundles.is_empty() { outcome } else { Ok(()) }
        });
        let (mut imported, run) = (Imported::default(), RandomState::new());
        while let Some((request, part)) = found.recv().await {
            let path = request.path.clone();
            let mut findings = match part {
                Ok(findings) => findings,
                Err(failure) => {
                    imported.add_problems(&reading::problem(path.as_ref(), failure));
                    continue;
                }
            };
            // Each file is a reader of its own, since it may be a copy of another.
            findings
                .span
                .iter_mut()
                .for_each(|span| span.reader = format!("{:016x}", run.hash_one((&path, &span.reader))));
            imported.add_problems(&findings);
            if imported.sources.last().is_none_or(|last| last.path != path) {
                if host.is_none() && request.host.is_empty() && request.disk.is_some() {
                    return Err(Failure::invalid(format!("the disk at {path} did not give its host's name"))
                        .hint("add --host NAME"));
                }
                imported.sources.push(Source {
                    path: path.clone(),
                    host: host.clone().unwrap_or_else(|| request.host.clone()),
                    ..Source::default()
                });
            }
            let source = imported.sources.last_mut().expect("it was just added");
            let disk = request.disk.is_some();
            let request = AddRequest { host: source.host.clone(), findings: findings.encode_to_vec(), ..request };
            let added = coordinator.add(request).await.map_err(to_failure).map_err(|failure| match failure.hint {
                None => failure.hint("run it again: what has been imported will not count twice"),
                Some(_) => failure,
            });
            let added = added?.into_inner();
            (source.host, source.known) = (added.host, source.known + added.known);
            for part in findings.sources {
                (source.statements, source.skipped) =
                    (source.statements + part.statements, source.skipped + part.skipped);
                source.format = if disk { "disk".to_owned() } else { part.format };
            }
        }
        reader.join().map_err(|_| Failure::internal("the reader crashed"))??;
        Ok(imported)
    })?;
    context.print(&imported, text)
}

impl Imported {
    fn add_problems(&mut self, findings: &Findings) {
        for of_path in &findings.problems {
            self.problems.extend(of_path.problems.iter().cloned().map(|problem| Problem {
                path: of_path.path.clone(),
                line: (problem.line > 0).then_some(problem.line),
                message: problem.message,
                hint: problem.hint,
            }));
        }
    }
}

fn text(imported: &Imported) -> String {
    let rows = imported.sources.iter().map(|it| {
        let [new, known, skipped] =
            [it.statements.saturating_sub(it.known), it.known, it.skipped].map(|n| n.to_string());
        [it.path.clone(), it.host.clone(), it.format.clone(), new, known, skipped]
    });
    let problems = imported.problems.iter().map(|Problem { path, line, message, hint }| {
        format!("\n{path}{}: {message}\n  {hint}", line.map(|line| format!(":{line}")).unwrap_or_default())
    });
    table(["file", "host", "format", "new#", "counted before#", "skipped#"], rows) + &problems.collect::<String>()
}

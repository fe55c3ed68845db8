//! `dimout audit export`, `verify` and `fingerprint`.

use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use dimout_coordinator::pack;
use dimout_model::{Failure, Result};
use dimout_proto::pack::{ExportRequest, SignerRequest, Verdict, packs_client::PacksClient};
use dimout_proto::status::to_failure;
use indicatif::{ProgressBar, ProgressStyle};

use crate::client::{self, call};
use crate::{Context, output::Answer, views::count};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write a signed pack for an auditor: one file, with a page to read and all the data
    Export {
        /// A new file
        #[arg(default_value = "audit-pack.html")]
        file: PathBuf,
    },
    /// Check a pack, with no coordinator; exit 1 if it is not as it was signed
    Verify {
        /// The pack
        file: PathBuf,
        /// What `dimout audit fingerprint` prints on the signer's coordinator. Never take it from the pack
        #[arg(long, value_name = "HEX")]
        fingerprint: String,
    },
    /// Print the fingerprint of the key that signs this coordinator's packs
    Fingerprint,
}

pub fn run(action: Action, context: &Context) -> Result<Answer> {
    match action {
        Action::Export { file } => export(&file, context),
        Action::Fingerprint => {
            context.print(&call!(context, PacksClient::show_signer, SignerRequest {})?, |it| it.fingerprint.clone())
        }
        Action::Verify { file, fingerprint } => {
            let verdict = verify(&file, &fingerprint)?;
            context.print(&verdict, text)?;
            Ok(if verdict.valid { Answer::Yes } else { Answer::No })
        }
    }
}

fn verify(file: &Path, fingerprint: &str) -> Result<Verdict> {
    let file = fs_err::File::open(file)?;
    let progress = progress("verifying");
    pack::verify(BufReader::with_capacity(1 << 18, progress.wrap_read(file)), fingerprint)
}

fn text(verdict: &Verdict) -> String {
    if !verdict.valid {
        return format!("NOT VALID. Line {}: {}.", verdict.line(), verdict.problem());
    }
    let records = count(verdict.records, "record");
    format!("Valid: {records} and the page are as signed on {}, for {}.", verdict.made(), verdict.made_for())
}

/// The file appears only once it is whole, and has verified.
fn export(file: &Path, context: &Context) -> Result<Answer> {
    let cannot = |why: &dyn std::fmt::Display| {
        Failure::unavailable(format!("cannot make {}: {why}", file.display()))
            .hint("name a new file, in a folder of yours")
    };
    if file.exists() {
        return Err(cannot(&"it is there already"));
    }
    let fingerprint = call!(context, PacksClient::show_signer, SignerRequest {})?.fingerprint;
    let folder = std::path::absolute(file)?.with_file_name("");
    let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(|error| cannot(&error.kind()))?;
    client::block_on(async {
        let mut client = PacksClient::new(context.connect().await?).max_decoding_message_size(usize::MAX);
        let mut pieces = client.export(ExportRequest {}).await.map_err(to_failure)?.into_inner();
        let progress = progress("exporting");
        while let Some(piece) = pieces.message().await.map_err(to_failure)? {
            progress.wrap_write(&mut draft).write_all(&piece.bytes).map_err(|error| cannot(&error))?;
        }
        Ok(())
    })?;
    let Verdict { records, problem, .. } = verify(draft.path(), &fingerprint)?;
    if let Some(problem) = problem {
        return Err(Failure::unavailable(format!("the pack did not arrive whole: {problem}")).hint("try again"));
    }
    draft.as_file().sync_all()?;
    draft.persist_noclobber(file).map_err(|error| cannot(&error.error))?;
    let made = serde_json::json!({ "file": file.to_string_lossy(), "records": records, "fingerprint": fingerprint });
    context.print(&made, |_| {
        let (file, records) = (file.display(), count(records, "record"));
        format!("{file} holds {records}. To check it:\n  dimout audit verify {file} --fingerprint {fingerprint}")
    })
}

fn progress(what: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bytes}").expect("the template is fixed");
    ProgressBar::new_spinner().with_style(style).with_message(what).with_finish(indicatif::ProgressFinish::AndClear)
}

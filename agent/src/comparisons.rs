//! Makes the comparisons of shadow runs that the host allows, by running an installed `dimout`.
//! One that is lost on the way is simply due again.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use dimout_model::{Failure, Result};
use dimout_proto::shadow::{Comparison, Database, DueRequest, Errand, Task, shadow_client::ShadowClient};
use dimout_proto::status::to_failure;
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::config::{Allow, Config};
use crate::sensors::Context;

const ASK_EVERY: Duration = Duration::from_secs(10);
pub const ARGUMENTS: [&str; 2] = ["shadow", "errand"];
const LONGEST: Duration = Duration::from_secs(6 * 3600);

pub fn run(context: &Context) -> Result<()> {
    let Some(allow) = context.config.allow.as_ref().filter(|allow| !allow.compare.is_empty()) else { return Ok(()) };
    context.while_connected(ASK_EVERY, async |channel| {
        if let Err(failure) = make_those_due(ShadowClient::new(channel), &context.config, allow).await {
            tracing::warn!("comparisons wait: {failure}");
        }
    });
    Ok(())
}

async fn make_those_due(
    mut client: ShadowClient<tonic::transport::Channel>,
    config: &Config,
    allow: &Allow,
) -> Result<()> {
    // Asked anew after each, since a job may have started meanwhile.
    while let Some(task) = client.due(DueRequest {}).await.map_err(to_failure)?.into_inner().tasks.into_iter().next() {
        let (job_id, version, period) = (task.job_id.clone(), task.version, task.period.clone());
        let made = tokio::time::timeout(LONGEST, compare(task, config, allow)).await;
        let made = made.unwrap_or_else(|_| Err(Failure::unavailable("it took more than six hours")));
        let comparison = made.unwrap_or_else(|it| Comparison {
            job_id,
            version,
            period,
            failed: it.message,
            ..Comparison::default()
        });
        client.deliver(comparison).await.map_err(to_failure)?;
    }
    Ok(())
}

/// Beside this program, or else on the path.
pub fn installed() -> PathBuf {
    let beside =
        std::env::current_exe().map(|own| own.with_file_name("dimout").with_extension(std::env::consts::EXE_EXTENSION));
    beside.ok().filter(|program| program.is_file()).unwrap_or_else(|| "dimout".into())
}

/// What `dimout` is given, through a pipe, since a URL may hold a password.
pub fn errand(task: Task, config: &Config, allow: &Allow) -> Vec<u8> {
    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let databases = config.databases.iter().map(|it| Database {
        name: it.name.clone(),
        url: it.url.clone(),
        password_file: it.password_file.as_ref().map(text),
    });
    let (root, allowed, values) = (text(&config.root), allow.compare.clone(), allow.values);
    Errand {
        task: Some(task),
        root,
        allowed,
        databases: databases.collect(),
        values,
        actions: allow.actions.as_ref().map(text),
    }
    .encode_to_vec()
}

async fn compare(task: Task, config: &Config, allow: &Allow) -> Result<Comparison> {
    let mut command = Command::new(installed());
    command.args(ARGUMENTS).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| {
        Failure::unavailable(format!("dimout is not installed beside the agent or on its path: {}", error.kind()))
    })?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(&errand(task, config, allow)).await?;
    }
    let output = child.wait_with_output().await?;
    let comparison = Comparison::decode(&output.stdout[..]).ok().filter(|_| output.status.success());
    comparison.ok_or_else(|| Failure::unavailable(format!("dimout broke off, with {}", output.status)))
}

//! Follows a rehearsal or rollback, and tells of each step on standard error as it happens.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dimout_model::{Code, Failure, Result};
use dimout_proto::rehearsal::rehearsals_client::RehearsalsClient;
use dimout_proto::rehearsal::{Rehearsal, ShowRequest};
use dimout_proto::status::to_failure;

use crate::output::harmless;
use crate::views::rehearsal as views;
use crate::{Context, client};

/// A coordinator that is being restarted is waited for this long.
const PATIENCE: Duration = Duration::from_secs(30);
/// Keeps a run of many quick steps from being fetched after each.
const REST: Duration = Duration::from_millis(40);

/// Until it is over, or `is_enough` holds. Ending this program does not end the run.
pub fn follow(context: &Context, mut run: Rehearsal, is_enough: fn(&Rehearsal) -> bool) -> Result<Rehearsal> {
    let say = |text: &str| {
        if !context.json {
            eprintln!("{}", harmless(text));
        }
    };
    say(&format!("{} ({})", run.title(), run.id));
    client::block_on(async {
        let (mut told, mut heard, mut channel) = (BTreeMap::new(), Instant::now(), None);
        loop {
            for task in run.tasks().filter(|task| task.started.is_some()) {
                let (outcome, printed) =
                    told.insert(task.number, (task.outcome.clone(), task.output.clone())).unwrap_or_default();
                if task.outcome == "running" && outcome != task.outcome {
                    say(&views::progress(task));
                }
                let new = task.output.strip_prefix(&printed).unwrap_or(&task.output);
                new.lines().filter(|line| !line.is_empty()).for_each(|line| say(&format!("     | {line}")));
                if task.outcome != "running" && outcome != task.outcome {
                    say(&views::progress(task));
                }
                if outcome != task.outcome && task.outcome == "running" && !task.asks.is_empty() {
                    eprintln!("     waiting for a person: dimout rehearsal tick {} {}", run.id, task.number);
                }
            }
            if !run.is_open() || is_enough(&run) {
                say("");
                return Ok(run);
            }
            let request = ShowRequest { id: run.id.clone(), unlike: Some(run.version) };
            let asked = async {
                let connected = match channel.take() {
                    Some(channel) => channel,
                    None => context.connect().await?,
                };
                let mut client = RehearsalsClient::new(connected.clone()).max_decoding_message_size(usize::MAX);
                Result::<_>::Ok((client.show(request).await.map_err(to_failure)?.into_inner(), Some(connected)))
            };
            match asked.await {
                Ok(answer) => ((run, channel), heard) = (answer, Instant::now()),
                Err(failure)
                    if [Code::Unavailable, Code::Internal].contains(&failure.code) && heard.elapsed() < PATIENCE => {}
                Err(failure) => {
                    let hint = format!("`dimout rehearsal show {}` will say how it ended", run.id);
                    return Err(Failure::hint(failure, hint));
                }
            }
            if run.is_open() {
                tokio::time::sleep(REST).await;
            }
        }
    })
}

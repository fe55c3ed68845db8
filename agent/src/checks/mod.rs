//! Looks, again and again, for the things that the coordinator lists as to be removed. It changes nothing.

mod accounts;
mod actions;
mod databases;
mod entries;
mod files;
mod git;
mod looking;
mod passwords;
mod repeating;
mod repositories;

pub use entries::Scheduled;

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use dimout_model::findings::Findings;
use dimout_model::{Failure, Result};
use dimout_proto::checks::{Answer, Answers, Census, Probes, WaitRequest, checks_client::ChecksClient};
use dimout_proto::status::to_failure;
use dimout_survey::{Root, Survey};
use tonic::transport::Channel;

use crate::sensors::Context;
use looking::{Looking, Memory};

const SAVED: &str = "checks:";
/// Between two rounds. A slow round makes it longer, up to the heartbeat.
const PAUSE: Duration = Duration::from_secs(2);
/// The coordinator takes three of these without a word for silence.
const HEARTBEAT: Duration = Duration::from_secs(10);
const CENSUS_EVERY: Duration = Duration::from_secs(3600);

pub(crate) fn run(context: &Context) -> Result<()> {
    let mut memories = HashMap::new();
    for (key, value) in context.saved(SAVED)? {
        memories.extend(key[SAVED.len()..].parse::<i64>().ok().zip(serde_json::from_slice::<Memory>(&value).ok()));
    }
    let (servers, actions) = Default::default();
    let mut checker = Checker { context, root: Root::open(&context.config.root)?, memories, servers, actions };
    context.while_connected(PAUSE, async |channel| {
        let Err(failure) = checker.serve(ChecksClient::new(channel)).await;
        tracing::debug!("checks wait: {failure}");
    });
    Ok(())
}

/// One round on the mounted disk of a host with no agent. What a disk cannot tell is left out.
pub fn inspect(top: &Path, probes: &Probes) -> Result<Answers> {
    let root = Root::open(top)?;
    if root.look("/etc/passwd").is_err() {
        return Err(Failure::invalid(format!("{} holds no host's file system", top.display()))
            .hint("name the folder that holds the host's etc"));
    }
    let (top, scheduled) = (top.canonicalize()?, Scheduled::of(&Survey::of(&root)));
    let looking = Looking::new(&root, &top, &scheduled);
    let on_disk = probes.probes.iter().filter(|probe| probe.action.is_empty() && probe.database.is_empty());
    let answers = on_disk.filter_map(|probe| looking.answer(probe, &mut Memory::default())).collect();
    Ok(Answers { version: probes.version, answers, census: Some(Census { found: accounts::census(&looking) }) })
}

struct Checker<'a> {
    context: &'a Context,
    root: Root,
    memories: HashMap<i64, Memory>,
    servers: databases::Servers,
    actions: actions::Actions,
}

impl Checker<'_> {
    async fn serve(&mut self, client: ChecksClient<Channel>) -> Result<std::convert::Infallible> {
        let mut client = client.max_decoding_message_size(dimout_proto::LARGEST_MESSAGE);
        let waiter = client.clone();
        let wait = |version| {
            let mut client = waiter.clone();
            Box::pin(async move { client.wait(WaitRequest { version }).await.map_err(to_failure) })
        };
        let mut surveyed = self.context.shared.surveyed.subscribe();
        _ = surveyed.wait_for(Option::is_some).await.map(drop);
        let mut list = wait(None).await?.into_inner();
        let mut waiting = wait(Some(list.version));
        let (mut said, mut said_at, mut counted_at) = (HashMap::new(), None::<Instant>, None::<Instant>);
        loop {
            let started = Instant::now();
            let is_census_due = counted_at.is_none_or(|at| at.elapsed() > CENSUS_EVERY);
            let mut report = self.round(&list, is_census_due)?;
            let pause = (started.elapsed() * 20).clamp(PAUSE, HEARTBEAT);
            report.answers.retain(|answer| said.insert(answer.id, answer.clone()).as_ref() != Some(answer));
            let is_beat_due = said_at.is_none_or(|at| !list.probes.is_empty() && at.elapsed() + PAUSE > HEARTBEAT);
            if is_beat_due || is_census_due || !report.answers.is_empty() {
                client.report(report).await.map_err(to_failure)?;
                (said_at, counted_at) = (Some(started), if is_census_due { Some(started) } else { counted_at });
            }
            tokio::select! {
                new = &mut waiting => {
                    let new = new?.into_inner();
                    waiting = wait(Some(new.version));
                    if new.version != list.version {
                        (list, said, said_at) = (new, HashMap::new(), None);
                    }
                }
                _ = surveyed.changed(), if !list.probes.is_empty() => {}
                () = tokio::time::sleep(pause), if !list.probes.is_empty() => {}
            }
        }
    }

    fn round(&mut self, list: &Probes, with_census: bool) -> Result<Answers> {
        let context = self.context;
        let surveyed = context.shared.surveyed.borrow().clone().unwrap_or_default();
        let looking = Looking::new(&self.root, &context.config.root, &surveyed.scheduled);
        self.servers.keep_asking(context, &list.probes);
        self.actions.keep_running(context, &list.probes);
        let (mut answers, mut changes) = (Vec::<Answer>::new(), Vec::new());
        for probe in &list.probes {
            let memory = self.memories.entry(probe.id).or_default();
            let before = memory.clone();
            answers.extend(match probe {
                _ if !probe.action.is_empty() => self.actions.answer(probe),
                _ if databases::is_theirs(probe) => self.servers.answer(probe, memory),
                _ => looking.answer(probe, memory),
            });
            if *memory != before {
                changes.push((format!("{SAVED}{}", probe.id), serde_json::to_vec(memory).ok()));
            }
        }
        if !changes.is_empty() {
            context.send_and_save(Findings::default(), changes)?;
        }
        let census = with_census.then(|| Census { found: accounts::census(&looking) });
        Ok(Answers { version: list.version, answers, census })
    }
}

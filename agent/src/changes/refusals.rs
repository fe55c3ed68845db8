//! Who a guard refused: it writes them in its hold's folder, and the agent reports them from there.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;
use dimout_model::clock::SECOND;
use dimout_model::findings::{DatasetRef, Findings, Gap, Refusal};
use dimout_model::{Millis, Result};
use dimout_proto::changes::Hold;
use serde::{Deserialize, Serialize};

use super::journal;
use super::ward::Ward;
use crate::sensors::Context;
#[cfg(unix)]
use {
    super::targets::{deny, opener::Opener},
    crate::sensors::processes,
};

pub const FILE: &str = "refusals";
/// For this long the table of processes still knows one that has ended, and its pid is no other's.
const REMEMBERED: Millis = 5 * SECOND;

#[cfg(unix)]
#[derive(Serialize, Deserialize)]
pub struct Refused {
    pub opener: Opener,
    pub path: Vec<u8>,
    pub write: bool,
    pub count: u64,
    pub at: Millis,
}

fn key(id: &str) -> String {
    format!("refusals/{id}/")
}

/// How many bytes of a hold's file have been reported.
fn reported(context: &Context, id: &str) -> Result<u64> {
    let saved = context.saved(&key(id))?.pop().and_then(|(_, offset)| offset.try_into().ok());
    Ok(saved.map_or(0, u64::from_be_bytes))
}

pub fn are_reported(context: &Context, journal: &journal::Journal) -> bool {
    let written = journal.folder.join(FILE).metadata().map_or(0, |file| file.len());
    reported(context, &journal.id).is_ok_and(|reported| reported >= written)
}

/// Where refusals could not be seen, the window's silence proves nothing: it is a gap in coverage.
pub fn own_up(context: &Context, ward: &Ward) -> Result<()> {
    let Hold { tried: Some(from), ended: Some(to), refusals_missed, .. } = ward.report() else { return Ok(()) };
    let reason = "a brownout in which refusals could not be seen";
    let gap = |scope| Gap { sensor: "brownout".into(), scope: Some(scope), from, to, reason: reason.into() };
    let gaps = ward.journal.header.plan.blind_spots(refusals_missed).into_iter().map(gap).collect();
    context.try_send(Findings { gaps, ..Findings::default() })
}

/// It has a thread of its own, since a full outbox or a slow directory of users can hold it up.
#[cfg(unix)]
pub fn run(context: &Context) -> Result<()> {
    let Some(state) = &context.state else { return Ok(()) };
    let may_deny = context.config.allow.as_ref().is_some_and(|allow| !allow.brownout.is_empty());
    context.offer(Findings { sights: may_deny.then(deny::sight).into_iter().collect(), ..Findings::default() })?;
    loop {
        let (stopping, ids) = (context.stopping(), journal::ids(state)?);
        for id in &ids {
            while forward(context, &journal::folder_of(state, id)?, id)? {}
        }
        if stopping {
            return Ok(());
        }
        context.sleep(Duration::from_millis(if ids.is_empty() { 500 } else { 100 }));
    }
}

/// Reports some of those that are new, and says whether there were any.
#[cfg(unix)]
fn forward(context: &Context, folder: &Path, id: &str) -> Result<bool> {
    let Ok(mut file) = fs_err::File::open(folder.join(FILE)) else { return Ok(false) };
    let offset = file.seek(SeekFrom::Start(reported(context, id)?))?;
    let mut text = Vec::new();
    file.take(1 << 20).read_to_end(&mut text)?;
    let Some(end) = text.rfind_byte(b'\n') else { return Ok(false) };
    let mut accounts = processes::Accounts::new(&context.config.root);
    let refusal = |Refused { opener, path, write, count, at }| {
        let is_fresh = (0..REMEMBERED).contains(&(context.clock.now() - at));
        let known = is_fresh.then(|| processes::table(context).actor(opener.pid)).flatten().unwrap_or_default().0;
        let actor = processes::Actor { user: opener.user, program: String::into(opener.program), ..known };
        let path = context.config.on_host(&dimout_os::path_of(&path));
        Refusal {
            sensor: "brownout".into(),
            dataset: Some(DatasetRef::file(path.into_os_string().into_encoded_bytes())),
            consumer: Some(actor.consumer(context, &mut accounts)),
            at,
            count,
            write,
            reason: "denied".into(),
        }
    };
    let refusals = text[..end].lines().filter_map(|line| serde_json::from_slice(line).ok()).map(refusal).collect();
    let offset = (offset + end as u64 + 1).to_be_bytes().to_vec();
    context.send_and_save(Findings { refusals, ..Findings::default() }, vec![(key(id), Some(offset))])?;
    Ok(true)
}

//! Dispositions that the evidence suggests, and the jobs that have no owner. A person decides.

use dimout_model::{Millis, Result};
use dimout_proto::plan::{Ownerless, Proposal, ProposalList, ProposalsRequest};
use foldhash::{HashMap, HashSet};

use super::estate::{Entry, Estate};
use super::lifecycle::{Disposition, Stage};
use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::jobs::runs::{self, Runs};
use crate::paging::cut;
use crate::store::{Id, Pick};

struct Suggestion {
    disposition: Disposition,
    /// The job on which it relies, which must therefore stay.
    relies_on: Option<usize>,
    evidence: Vec<String>,
}

pub async fn proposals(
    app: &App,
    caller: &Caller,
    ProposalsRequest { page }: ProposalsRequest,
) -> Result<ProposalList> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("proposals", page, propose).await?;
    Ok(ProposalList {
        proposals: cut(&all.proposals, page).to_vec(),
        ownerless: cut(&all.ownerless, page).to_vec(),
        proposals_total: all.proposals.len() as u64,
        ownerless_total: all.ownerless.len() as u64,
        extent: all.extent(all.proposals.len().max(all.ownerless.len()), page),
    })
}

async fn propose(app: App) -> Result<ProposalList> {
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let (estate, runs) = (Estate::load(db, now).await?, runs::load(db, &Pick::All, now).await?);
    let (entries, twins) = (&estate.entries, twins(&estate));
    let places: HashMap<Id, usize> = entries.iter().enumerate().map(|(place, entry)| (entry.job.id, place)).collect();

    let is_leaving = |entry: &Entry| {
        entry.is_gone() || matches!(entry.life.disposition(), Some(Disposition::Delete | Disposition::Absorb))
    };
    let mut leaving: Vec<_> = entries.iter().map(is_leaving).collect();
    let mut relied_on: HashSet<_> =
        entries.iter().filter_map(|entry| places.get(&entry.life.replacement_id?).copied()).collect();
    let mut proposals = Vec::new();
    for (job, entry) in entries.iter().enumerate() {
        if entry.life.decided.is_some() || entry.life.stage() > Stage::Discovered {
            continue;
        }
        let suggestions = [
            unread(&estate, job),
            twins.get(&job).map(|first| duplicate(&estate, job, *first)),
            healthy(entry, &runs, now),
            feeder(&estate, job, &places),
        ];
        let is_consistent = |one: &Suggestion| {
            one.disposition == Disposition::Leave
                || !relied_on.contains(&job) && one.relies_on.is_none_or(|other| !leaving[other])
        };
        let Some(Suggestion { disposition, relies_on, evidence }) =
            suggestions.into_iter().flatten().find(is_consistent)
        else {
            continue;
        };
        leaving[job] = disposition != Disposition::Leave;
        relied_on.extend(relies_on);
        let into = relies_on.filter(|_| disposition == Disposition::Absorb).map(|other| entries[other].name());
        let (id, name) = (entry.job.id.to_string(), entry.job.name.clone());
        proposals.push(Proposal { id, name, disposition: disposition.to_string(), into, evidence });
    }
    Ok(ProposalList { proposals, ownerless: entries.iter().filter_map(ownerless).collect(), ..ProposalList::default() })
}

/// Never against a person's word that it is critical or has consumers, nor against a reader seen.
fn unread(estate: &Estate, job: usize) -> Option<Suggestion> {
    let entry = &estate.entries[job];
    if entry.fact("critical") == Some("yes") || entry.fact("consumers") != Some("0") {
        return None;
    }
    let evidence = match estate.silence(job, None) {
        Some(proofs) if estate.consumers(job).is_empty() => proofs,
        None if estate.consumers(job).is_empty() && entry.job.sends_outward() != Some(true) => {
            vec!["a person has recorded that it has no consumers; no sensor has proved that".to_owned()]
        }
        _ => return None,
    };
    Some(Suggestion { disposition: Disposition::Delete, relies_on: None, evidence })
}

/// For each job that reads and writes just what an earlier one does, that one.
fn twins(estate: &Estate) -> HashMap<usize, usize> {
    let mut read = vec![Vec::new(); estate.entries.len()];
    for flow in &estate.flows {
        flow.readers.iter().for_each(|reader| read[*reader].push(flow.id));
    }
    let (mut firsts, mut twins) = (HashMap::default(), HashMap::default());
    for (job, (entry, mut inputs)) in estate.entries.iter().zip(read).enumerate() {
        let is_off = entry.is_gone() || !entry.job.definitions.is_empty() && !entry.job.is_enabled();
        let tied = entry.job.ties.iter().filter(|tie| tie.how != crate::inventory::Use::Writes);
        // A pattern could stand for other files in each of them.
        let has_pattern = entry.job.ties.iter().any(|tie| tie.dataset.is_none());
        inputs.extend(tied.filter_map(|tie| tie.dataset));
        inputs.sort_unstable();
        inputs.dedup();
        let outputs: Vec<_> = estate.written_by(job).map(|flow| flow.id).collect();
        if is_off || has_pattern || inputs.is_empty() || outputs.is_empty() || entry.job.sends_outward() == Some(true) {
            continue;
        }
        let first = *firsts.entry((inputs, outputs)).or_insert(job);
        twins.extend((first != job).then_some((job, first)));
    }
    twins
}

fn duplicate(estate: &Estate, job: usize, first: usize) -> Suggestion {
    let outputs: Vec<_> = estate.written_by(job).map(|flow| flow.name.as_str()).collect();
    let evidence = vec![
        format!("{} writes the same ({}) from the same inputs", estate.entries[first].job.name, outputs.join(", ")),
        "the rows that each writes have not been compared".to_owned(),
    ];
    Suggestion { disposition: Disposition::Delete, relies_on: Some(first), evidence }
}

fn healthy(entry: &Entry, runs: &Runs, now: Millis) -> Option<Suggestion> {
    let owner = entry.fact("owner").filter(|owner| *owner != "none" && entry.fact("tests") == Some("yes"))?;
    let ended: Vec<_> = runs.of(entry.job.id).iter().filter_map(|run| run.exit_status).collect();
    let is_healthy =
        !ended.is_empty() && ended.iter().all(|status| *status == 0) && runs.alerts(&entry.job, now).is_empty();
    is_healthy.then(|| Suggestion {
        disposition: Disposition::Leave,
        relies_on: None,
        evidence: vec![
            format!("it is owned by {owner}, and has tests"),
            format!("each of its latest runs ({}) ended well, and it has no alerts", ended.len()),
        ],
    })
}

/// A job whose only consumer is another job is really a step of that one.
fn feeder(estate: &Estate, job: usize, places: &HashMap<Id, usize>) -> Option<Suggestion> {
    let (entry, consumers) = (&estate.entries[job], estate.consumers(job));
    let is_sole =
        consumers.len() == 1 && entry.fact("consumers") == Some("1") && entry.job.sends_outward() != Some(true);
    let other = *places.get(consumers.iter().next().filter(|_| is_sole)?)?;
    let reader = &estate.entries[other].job;
    let mut evidence = vec![format!("its only known consumer is {}", reader.name)];
    let unproved = || vec!["that nobody else reads its output has not been proved".to_owned()];
    evidence.extend(estate.silence(job, Some(reader.id)).unwrap_or_else(unproved));
    Some(Suggestion { disposition: Disposition::Absorb, relies_on: Some(other), evidence })
}

fn ownerless(entry: &Entry) -> Option<Ownerless> {
    let owner = entry.fact("owner");
    let hints = entry.job.declared().take(1).flat_map(|declared| &declared.owner_hints);
    (!entry.is_gone() && owner.is_none_or(|owner| owner == "none")).then(|| Ownerless {
        id: entry.job.id.to_string(),
        name: entry.job.name.clone(),
        confirmed: owner.is_some(),
        hints: hints.map(|hint| format!("{} ({})", hint.owner, hint.from)).collect(),
    })
}

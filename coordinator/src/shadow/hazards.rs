//! The three hazards of running two jobs side by side, from what each is known to use.

use dimout_model::Result;
use dimout_proto::shadow::Hazard;

use crate::inventory::Use;
use crate::inventory::jobs::{self, Job, Tie};
use crate::lineage;
use crate::store::{Db, Id};

/// Each job counts with all its tasks.
pub async fn of(db: &mut Db, old: Id, replacement: Option<Id>) -> Result<Vec<Hazard>> {
    let old = lineage::with_tasks(db, old).await?;
    let new = match replacement {
        Some(job) => lineage::with_tasks(db, job).await?,
        None => Default::default(),
    };
    let jobs = jobs::load(db, &old.union(&new).copied().collect()).await?;
    let [old, new] = [old, new].map(|ids| jobs.iter().filter(|job| ids.contains(&job.id)).collect::<Vec<_>>());
    Ok(between(&old, &new))
}

fn between(old: &[&Job], new: &[&Job]) -> Vec<Hazard> {
    let hazard = |kind: &str, message| Hazard { kind: kind.into(), message };
    let sends = |jobs: &[&Job]| jobs.iter().any(|job| job.sends_outward() == Some(true));
    for (jobs, which) in [(old, "the old job"), (new, "the replacement")] {
        if jobs.iter().all(|job| job.ties.is_empty()) && !sends(jobs) {
            return vec![hazard("unknown", format!("nothing is known of what {which} reads and writes"))];
        }
    }
    let mut hazards = Vec::new();
    for ours in old.iter().flat_map(|job| &job.ties) {
        let mut theirs = new.iter().flat_map(|job| &job.ties);
        let Some(theirs) = theirs.find(|tie| tie.how == ours.how && is_same(tie, ours)) else { continue };
        let basis = if ours.observed && theirs.observed { "were seen to" } else { "are set to" };
        let found = match ours.how {
            Use::Writes if ours.kind == "endpoint" => Some(("sent-twice", "send to")),
            Use::Writes => Some(("one-target", "write")),
            Use::Reads | Use::Calls => Some(("doubled-load", "read")),
            _ => None,
        }
        .map(|(kind, verb)| hazard(kind, format!("both {basis} {verb} {}", ours.name)))
        .filter(|hazard| !hazards.contains(hazard));
        hazards.extend(found);
    }
    if sends(old) && sends(new) && !hazards.iter().any(|it| it.kind == "sent-twice") {
        hazards.push(hazard("sent-twice", "both mail, upload or post something".into()));
    }
    hazards.sort_by_key(|hazard| hazard.kind == "doubled-load");
    hazards
}

/// A pattern has no dataset, and an endpoint is the same from whichever host it is reached.
fn is_same(a: &Tie, b: &Tie) -> bool {
    let by_name = a.kind == b.kind && a.name == b.name && (a.host == b.host || a.kind == "endpoint");
    by_name && (a.kind != "table" || a.dataset.is_none()) || (a.dataset.is_some() && a.dataset == b.dataset)
}

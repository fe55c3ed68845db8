//! After a cutover: which consumers have moved, and which still read the old output.

use dimout_model::{Failure, Millis, Result};
use dimout_proto::cutover::{Move, Mover, Moves, NameRequest, Output};
use dimout_rules::coverage::State;
use dimout_rules::readiness::moving::Reads;

use super::consumers::{self, Outputs, Side};
use super::{replaced, switching::USAGE};
use crate::access::{Caller, Role};
use crate::inventory::datasets::{Dataset, Depth};
use crate::plan::lifecycle::{self, Cutover, Life, Selection};
use crate::rehearsal::readers::Reader;
use crate::store::Db;
use crate::{App, shadow};

pub async fn show(app: &App, caller: &Caller, request: NameRequest) -> Result<Moves> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    let selection = lifecycle::select(db, &request.name).await?;
    Some(of_selection(app, db, &selection).await?).filter(|moves| !moves.jobs.is_empty()).ok_or_else(|| {
        let message =
            format!("{} is not cut over, and a cutover needs a decommission date and an owner", selection.name);
        Failure::refused(message).hint(USAGE)
    })
}

pub(super) async fn of_selection(app: &App, db: &mut Db, selection: &Selection) -> Result<Moves> {
    let mut jobs = Vec::new();
    for life in replaced(db, selection).await? {
        if let Some(cutover) = &life.cutover {
            jobs.push(of_job(db, &life, cutover, app.clock.now()).await?);
        }
    }
    Ok(Moves { name: selection.name.clone(), jobs })
}

async fn of_job(db: &mut Db, life: &Life, cutover: &Cutover, now: Millis) -> Result<Move> {
    let shadow = shadow::load(db, life.id, now).await?;
    let old = consumers::load(db, &shadow, Side::Old, Depth::Hours, now).await?;
    let new = consumers::load(db, &shadow, Side::New, Depth::Totals, now).await?;
    let mut movers: Vec<_> = (old.readers.iter())
        .map(|(key, reader)| {
            let last_read = |reader: &Reader| Some(reader.last_read).filter(|at| *at != 0);
            let (last_old, last_new) = (last_read(reader), new.readers.get(key).and_then(last_read));
            let reads = Reads { last_old, last_new, longest_pause: reader.longest_pause };
            let state = reads.state(cutover.at, now, |from| old.datasets.list.iter().all(|it| is_watched(it, from)));
            let mover = Mover {
                who: reader.who.clone(),
                job_id: reader.job.map(|job| job.to_string()),
                state: state.to_string(),
                last_read_old: last_old.map(Into::into),
                last_read_new: last_new.map(Into::into),
                names_old: reader.declared,
            };
            (state, mover)
        })
        .collect();
    movers.sort_by(|a, b| (a.0, &a.1.who).cmp(&(b.0, &b.1.who)));

    let unwatched = old.datasets.list.iter().filter(|dataset| !is_watched(dataset, cutover.at));
    let mut doubts: Vec<_> =
        unwatched.map(|it| format!("{} has not been watched all the time since the cutover", it.name)).collect();
    for (outputs, whose) in [(&old, "the old job"), (&new, "the replacement")] {
        let unknown = || format!("no output of {whose} is known, so its readers cannot be seen");
        doubts.extend(outputs.datasets.list.is_empty().then(unknown));
    }
    let names = |outputs: &Outputs| {
        outputs.datasets.list.iter().map(|it| Output { id: it.id.to_string(), name: it.name.clone() }).collect()
    };
    Ok(Move {
        id: life.id.to_string(),
        name: life.name.clone(),
        stage: life.stage().to_string(),
        cutover: Some(cutover.reply()),
        old: names(&old),
        new: names(&new),
        consumers: movers.into_iter().map(|(_, mover)| mover).collect(),
        doubts,
    })
}

fn is_watched(dataset: &Dataset, from: Millis) -> bool {
    let coverage = &dataset.coverage;
    coverage.span.is_some_and(|span| span.from <= from)
        && !coverage.gaps.iter().any(|gap| gap.state == State::Open && gap.span.to >= from)
}

//! Readiness, telling the consumers, the cutover, and who has moved since. The record of a cutover is part of
//! the job's life: see [`lifecycle::Cutover`].

mod consumers;
mod evidence;
mod moves;
pub(crate) mod pages;
mod readiness;
mod switching;
mod telling;

pub use moves::show;
pub use readiness::assess;
pub(crate) use readiness::start_tasks;
pub use switching::cut_over;
pub use telling::tell;

use dimout_model::{Failure, Result};
use dimout_proto::cutover::*;
use jiff::civil::Date;

use crate::plan::lifecycle::{self, Life, Selection, Stage};
use crate::store::Db;

crate::grpc::service!(cutovers_server::Cutovers, cutovers_server::CutoversServer {
    assess(NameRequest) -> Readiness = assess,
    tell(TellRequest) -> Readiness = tell,
    cut_over(CutOverRequest) -> Moves = cut_over,
    show(NameRequest) -> Moves = show,
});

/// The jobs whose road leads through a cutover. A wave may hold others too.
async fn replaced(db: &mut Db, selection: &Selection) -> Result<Vec<Life>> {
    let (lives, others): (Vec<_>, Vec<_>) = (lifecycle::load(db, &selection.pick()).await?.into_iter())
        .partition(|life| life.standing().road().contains(&Stage::CutOver));
    if !lives.is_empty() {
        return Ok(lives);
    }
    let message = match others.first().and_then(Life::disposition).filter(|_| selection.wave.is_none()) {
        Some(disposition) => format!("the disposition of {} is {disposition}, which has no cutover", selection.name),
        None => format!("the wave {} holds no job that is to be replaced", selection.name),
    };
    Err(Failure::refused(message).hint("only a job that is rebuilt or absorbed is cut over"))
}

fn date(typed: &str, flag: &str) -> Result<Date> {
    let moment = dimout_readers::dates::parse(typed.trim(), None);
    moment.map(|moment| moment.civil.date()).map_err(|error| {
        Failure::invalid(format!("{flag}: \"{typed}\" {error}")).hint("write the date like 2027-06-30")
    })
}

/// What a person wrote, if anything.
fn remark<'a>(typed: &'a str, flag: &str) -> Result<Option<&'a str>> {
    const LONGEST: usize = 2000;
    if typed.len() > LONGEST {
        return Err(Failure::invalid(format!("{flag} takes at most {LONGEST} bytes")));
    }
    Ok(Some(typed.trim()).filter(|text| !text.is_empty()))
}

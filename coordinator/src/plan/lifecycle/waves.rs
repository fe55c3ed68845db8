//! Waves as named sets of jobs, in order. A job is in at most one.

use dimout_model::{Code, Failure, Result};
use dimout_proto::lifecycle::{EditWaveRequest, Lives};

use super::{checked_name, lives};
use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::{Sort, find};
use crate::store::{Db, Id, Pick, insert_many, row, sql};
use crate::trail::Decision;

#[derive(Clone, Debug)]
pub struct Wave {
    pub id: Id,
    pub name: String,
}

/// What "a job or a wave" came to.
#[derive(Clone, Debug)]
pub struct Selection {
    pub name: String,
    pub wave: Option<Id>,
    /// Exactly one unless it is a wave.
    pub jobs: Vec<Id>,
}

impl Selection {
    pub fn pick(&self) -> Pick {
        Pick::These(self.jobs.clone())
    }
}

/// First to last.
pub async fn waves(db: &mut Db) -> Result<Vec<Wave>> {
    let rows = sql!("SELECT id, name FROM waves ORDER BY position").all(db).await?;
    Ok(rows.into_iter().map(|(id, name)| Wave { id, name }).collect())
}

fn place_of(waves: &[Wave], name: &str) -> Option<usize> {
    waves.iter().position(|wave| wave.name.to_lowercase() == name.to_lowercase() || wave.id.to_string() == name)
}

fn after_prefix(typed: &str) -> Option<&str> {
    typed.trim().split_once(':').filter(|(word, _)| word.eq_ignore_ascii_case("wave")).map(|(_, name)| name.trim())
}

async fn members(db: &mut Db, wave: Id) -> Result<Vec<Id>> {
    sql!("SELECT job_id FROM wave_jobs WHERE wave_id = $1 ORDER BY job_id", wave).column(db).await
}

/// The jobs that a name stands for. `wave:` or `job:` in front settles a name that fits both.
pub async fn select(db: &mut Db, typed: &str) -> Result<Selection> {
    let all = waves(db).await?;
    let wave = place_of(&all, after_prefix(typed).unwrap_or(typed.trim())).map(|place| &all[place]);
    let job = match after_prefix(typed) {
        Some(_) => Err(Failure::not_found("")),
        None => find(db, typed, &[Sort::Job]).await,
    };
    match (wave, job) {
        (None, Ok(job)) => Ok(Selection { name: job.name, wave: None, jobs: vec![job.id] }),
        (Some(wave), Err(failure)) if failure.code == Code::NotFound => {
            Ok(Selection { name: wave.name.clone(), wave: Some(wave.id), jobs: members(db, wave.id).await? })
        }
        (None, Err(failure)) if failure.code == Code::NotFound => {
            Err(Failure::not_found(format!("no job or wave is called \"{typed}\""))
                .hint("`dimout plan` lists the jobs, and `dimout waves` the waves"))
        }
        (Some(_), Ok(_) | Err(Failure { code: Code::Ambiguous, .. })) => {
            Err(Failure::new(Code::Ambiguous, format!("\"{typed}\" fits both a job and a wave"))
                .hint("put job: or wave: in front"))
        }
        (_, Err(failure)) => Err(failure),
    }
}

/// Takes the jobs out of whatever waves they were in.
pub(in crate::plan) async fn put_in(db: &mut Db, wave: Id, jobs: &[Id]) -> Result<()> {
    sql!(format!("DELETE FROM wave_jobs WHERE {}", Pick::These(jobs.to_vec()).on("job_id"))).run(db).await?;
    let rows = jobs.iter().map(|job| row![*job, wave]).collect();
    insert_many(db, "wave_jobs", "ON CONFLICT DO NOTHING", rows).await.map(drop)
}

/// Makes these the only waves, in this order.
pub(in crate::plan) async fn store(db: &mut Db, waves: &[Wave]) -> Result<()> {
    sql!("DELETE FROM waves").run(db).await?;
    let rows = waves.iter().enumerate().map(|(position, wave)| row![wave.id, &wave.name, position]).collect();
    insert_many(db, "waves", "", rows).await?;
    sql!("DELETE FROM wave_jobs WHERE wave_id NOT IN (SELECT id FROM waves)").run(db).await.map(drop)
}

pub async fn edit_wave(app: &App, caller: &Caller, request: EditWaveRequest) -> Result<Lives> {
    let who = caller.operator(Role::Operator)?;
    let name = checked_name(after_prefix(&request.wave).unwrap_or(&request.wave), "a wave")?;
    let mut db = app.store.write().await?;
    let mut all = waves(&mut db).await?;
    let (mut wave, mut place) = match place_of(&all, name) {
        Some(place) => (all.remove(place), place),
        None if !request.add.is_empty() => (Wave { id: Id::random(), name: name.to_owned() }, all.len()),
        None => {
            return Err(Failure::not_found(format!("no wave is called \"{name}\""))
                .hint("`dimout waves` lists them, and `dimout waves add` makes one"));
        }
    };
    let mut done = Vec::new();
    for typed in &request.add {
        let selection = select(&mut db, typed).await?;
        put_in(&mut db, wave.id, &selection.jobs).await?;
        done.push(format!("added {}", selection.name));
    }
    for typed in &request.remove {
        let job = find(&mut db, typed, &[Sort::Job]).await?;
        if sql!("DELETE FROM wave_jobs WHERE job_id = $1 AND wave_id = $2", job.id, wave.id).run(&mut db).await? == 0 {
            return Err(Failure::invalid(format!("{} is not in the wave {}", job.name, wave.name)));
        }
        done.push(format!("took out {}", job.name));
    }
    if !request.rename.is_empty() {
        let name = checked_name(&request.rename, "a wave")?;
        if place_of(&all, name).is_some() {
            return Err(Failure::refused(format!("there is a wave called {name} already")));
        }
        done.push(format!("renamed from {}", std::mem::replace(&mut wave.name, name.to_owned())));
    }
    if request.position != 0 {
        place = all.len().min(request.position as usize - 1);
        done.push(format!("put in place {}", place + 1));
    }
    if request.delete {
        done.push("deleted".to_owned());
    } else {
        all.insert(place, wave.clone());
    }
    store(&mut db, &all).await?;
    if !done.is_empty() {
        let decision = Decision::new(who, "edit wave").on(wave.id, &wave.name).detail(done.join("; "));
        decision.reason(&request.reason).record(app, &mut db).await?;
    }
    let jobs = Pick::These(members(&mut db, wave.id).await?);
    let reply = lives(&mut db, &jobs).await?;
    db.commit().await?;
    app.wake();
    Ok(reply)
}

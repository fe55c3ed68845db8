//! The waves as they are or as dimout would propose them, and the adopting of a proposal.

use dimout_model::{Code, Failure, Result};
use dimout_proto::plan::{self, AdoptWavesRequest, ProvideRequest, WavePlan, WavesRequest};
use dimout_proto::values::Page;
use dimout_rules::waves::{commonest, propose};
use foldhash::{HashMap, HashSet};

use super::bridges::{self, Grouping};
use super::estate::Estate;
use super::lifecycle::{self, Stage, Wave};
use crate::App;
use crate::access::{Caller, Role};
use crate::paging::cut;
use crate::store::{Db, Id, sql};
use crate::trail::Decision;

pub async fn waves(app: &App, caller: &Caller, WavesRequest { propose, page }: WavesRequest) -> Result<WavePlan> {
    caller.operator(Role::Viewer)?;
    let all = app.digest(&format!("waves {propose}"), page, move |app| whole_plan(app, propose)).await?;
    let first_jobs = page.map(|page| Page { offset: 0, ..page });
    let wave = |wave: &plan::Wave| {
        let jobs = cut(&wave.jobs, first_jobs).to_vec();
        let more_jobs = (wave.jobs.len() - jobs.len()) as u64;
        plan::Wave { name: wave.name.clone(), stage: wave.stage.clone(), jobs, more_jobs }
    };
    let lengths = [all.waves.len(), all.unplaced.len(), all.bridges.len(), all.records.len(), all.warnings.len()];
    let [waves_total, unplaced_total, bridges_total, records_total, _] = lengths.map(|length| length as u64);
    Ok(WavePlan {
        waves_total,
        unplaced_total,
        bridges_total,
        records_total,
        proposed: propose,
        waves: cut(&all.waves, page).iter().map(wave).collect(),
        unplaced: cut(&all.unplaced, page).to_vec(),
        bridges: cut(&all.bridges, page).to_vec(),
        records: cut(&all.records, page).to_vec(),
        warnings: cut(&all.warnings, page).to_vec(),
        extent: all.extent(lengths.into_iter().max().unwrap_or(0), page),
    })
}

async fn whole_plan(app: App, propose: bool) -> Result<WavePlan> {
    let db = &mut *app.store.read().await?;
    let estate = Estate::load(db, app.clock.now()).await?;
    let mut grouping = stored(db, &estate).await?;
    if propose {
        grouping = proposed(&estate, grouping);
    }
    Ok(bridges::report(&estate, &grouping, &provided(db).await?))
}

pub async fn adopt_waves(app: &App, caller: &Caller, request: AdoptWavesRequest) -> Result<WavePlan> {
    let who = caller.operator(Role::Operator)?;
    let estate = Estate::load(&mut *app.store.read().await?, app.clock.now()).await?;
    let mut db = app.store.write().await?;
    let before = lifecycle::waves(&mut db).await?;
    if !before.is_empty() && !request.replace {
        return Err(Failure::refused("there are waves already, and edits to them would be lost")
            .hint("add --replace; waves that are under way stay as they are"));
    }
    let grouping = proposed(&estate, stored(&mut db, &estate).await?);
    let mut waves = Vec::new();
    sql!("DELETE FROM wave_jobs").run(&mut db).await?;
    for (name, jobs) in &grouping {
        let id = before.iter().find(|wave| wave.name == *name).map_or_else(Id::random, |wave| wave.id);
        let jobs: Vec<_> = jobs.iter().map(|job| estate.entries[*job].job.id).collect();
        lifecycle::put_in(&mut db, id, &jobs).await?;
        waves.push(Wave { id, name: name.clone() });
    }
    lifecycle::store_waves(&mut db, &waves).await?;
    let sizes: Vec<_> = grouping.iter().map(|(name, jobs)| format!("{name} ({})", jobs.len())).collect();
    Decision::new(who, "adopt waves").detail(sizes.join(", ")).reason(&request.reason).record(app, &mut db).await?;
    let provided = provided(&mut db).await?;
    db.commit().await?;
    Ok(bridges::report(&estate, &grouping, &provided))
}

/// Records how a dataset's consumers are provided for while they and its producer are apart.
pub async fn provide(app: &App, caller: &Caller, request: ProvideRequest) -> Result<WavePlan> {
    let who = caller.operator(Role::Operator)?;
    let estate = Estate::load(&mut *app.store.read().await?, app.clock.now()).await?;
    let (typed, how) = (request.dataset.trim(), request.how.trim());
    let fitting =
        estate.flows.iter().filter(|flow| flow.name.eq_ignore_ascii_case(typed) || flow.id.to_string() == typed);
    let flow = match fitting.collect::<Vec<_>>()[..] {
        [flow] => flow,
        [] => {
            return Err(Failure::not_found(format!("no job writes anything called \"{typed}\""))
                .hint("`dimout waves` lists the bridges"));
        }
        ref several => {
            let ids: Vec<_> = several.iter().map(|flow| flow.id.to_string()).collect();
            return Err(
                Failure::new(Code::Ambiguous, format!("\"{typed}\" fits {}", ids.join(", "))).hint("give the id")
            );
        }
    };
    let mut db = app.store.write().await?;
    sql!("DELETE FROM bridges WHERE dataset_id = $1", flow.id).run(&mut db).await?;
    if !how.is_empty() {
        sql!("INSERT INTO bridges VALUES ($1, $2)", flow.id, how).run(&mut db).await?;
    }
    let detail = if how.is_empty() { "taken back" } else { how };
    Decision::new(who, "bridge").on(flow.id, &flow.name).detail(detail).record(app, &mut db).await?;
    let (grouping, provided) = (stored(&mut db, &estate).await?, provided(&mut db).await?);
    db.commit().await?;
    Ok(bridges::report(&estate, &grouping, &provided))
}

async fn provided(db: &mut Db) -> Result<HashMap<Id, String>> {
    Ok(sql!("SELECT dataset_id, how FROM bridges").all(db).await?.into_iter().collect())
}

async fn stored(db: &mut Db, estate: &Estate) -> Result<Grouping> {
    let mut members = HashMap::<&str, Vec<usize>>::default();
    for (job, entry) in estate.entries.iter().enumerate() {
        entry.life.wave.iter().for_each(|wave| members.entry(wave).or_default().push(job));
    }
    let waves = lifecycle::waves(db).await?.into_iter();
    Ok(waves.map(|wave| (wave.name.clone(), members.remove(&*wave.name).unwrap_or_default())).collect())
}

/// Waves that are under way stay, and come first. The other jobs are grouped anew.
fn proposed(estate: &Estate, mut grouping: Grouping) -> Grouping {
    let entries = &estate.entries;
    grouping.retain(|(_, jobs)| jobs.iter().any(|job| entries[*job].life.stage() > Stage::Planned));
    let placed: HashSet<_> = grouping.iter().flat_map(|(_, jobs)| jobs.clone()).collect();
    let jobs: Vec<_> = (0..entries.len()).filter(|job| entries[*job].is_to_move() && !placed.contains(job)).collect();
    let mut numbers = vec![None; entries.len()];
    jobs.iter().zip(0..).for_each(|(job, number)| numbers[*job] = Some(number));

    let mut known = HashMap::default();
    let mut number_of = |domain: &str| {
        let next = known.len() as u32;
        *known.entry(domain.to_lowercase()).or_insert(next)
    };
    let domains: Vec<_> = jobs.iter().map(|job| entries[*job].fact("domain").map(&mut number_of)).collect();
    let mut dependencies = Vec::new();
    for flow in &estate.flows {
        // Writers of one dataset are drawn together, so that its record passes over at one time.
        let fellows = flow.writers.windows(2).map(|pair| (pair[0], pair[1]));
        dependencies.extend(flow.dependencies().chain(fellows).filter_map(|(a, b)| numbers[a].zip(numbers[b])));
    }

    let mut taken: HashSet<_> = grouping.iter().map(|(name, _)| name.to_lowercase()).collect();
    for wave in propose(&domains, &dependencies) {
        let members: Vec<_> = wave.iter().map(|number| jobs[*number as usize]).collect();
        let domain = commonest(members.iter().filter_map(|job| entries[*job].fact("domain")));
        let numbered = (grouping.len() + 1..).map(|number| format!("{}-{number}", domain.unwrap_or("wave")));
        let name = domain.map(str::to_owned).into_iter().chain(numbered).find(|name| taken.insert(name.to_lowercase()));
        grouping.push((name.unwrap_or_default(), members));
    }
    grouping
}

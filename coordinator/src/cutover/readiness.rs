//! Readiness of a job or a wave. It is never stored, and the stage `ready` follows it.

use std::time::Duration;

use dimout_model::Result;
use dimout_proto::cutover::{self as reply, NameRequest, Readiness};
use dimout_rules::readiness::{Evidence, Item, some};

use super::{evidence, replaced, telling};
use crate::access::{Caller, Role};
use crate::inventory::facts;
use crate::plan::lifecycle::{self, Basis, Move, Selection, Stage};
use crate::store::{Db, Id, Pick, sql};
use crate::{App, settings, shadow};

pub async fn assess(app: &App, caller: &Caller, request: NameRequest) -> Result<Readiness> {
    caller.operator(Role::Viewer)?;
    if !request.name.is_empty() {
        crate::rehearsal::refresh(app, &request.name, crate::rehearsal::A_MOMENT).await?;
    }
    let db = &mut *app.store.read().await?;
    if request.name.is_empty() {
        let jobs = under_way(db, "stages").await?;
        return Ok(together("every job that is shadowing or ready", of_each(app, db, jobs).await?));
    }
    let selection = lifecycle::select(db, &request.name).await?;
    of_selection(app, db, &selection).await
}

/// Of a wave, only the jobs that are yet to be cut over count, while there are any.
pub(super) async fn of_selection(app: &App, db: &mut Db, selection: &Selection) -> Result<Readiness> {
    let mut lives = replaced(db, selection).await?;
    let Some(wave) = selection.wave else { return of_job(app, db, lives[0].id).await };
    if lives.iter().any(|life| life.cutover.is_none()) {
        lives.retain(|life| life.cutover.is_none());
    }
    let jobs = of_each(app, db, lives.iter().map(|life| life.id).collect()).await?;
    Ok(Readiness { id: Some(wave.to_string()), ..together(&selection.name, jobs) })
}

async fn of_each(app: &App, db: &mut Db, jobs: Vec<Id>) -> Result<Vec<Readiness>> {
    let mut all = Vec::new();
    for job in jobs {
        all.push(of_job(app, db, job).await?);
    }
    Ok(all)
}

pub(super) async fn of_job(app: &App, db: &mut Db, job: Id) -> Result<Readiness> {
    let (now, zone) = (app.clock.now(), settings::zone(db).await?);
    let shadow = shadow::load(db, job, now).await?;
    let facts = facts::values(db, &Pick::one(job)).await?.remove(&job).unwrap_or_default();
    let parallel = evidence::parallel(db, &shadow, facts.get("deadline"), &zone, now).await?;
    let (told, tellings) = telling::load(db, &shadow, now).await?;
    let (rollback, rehearsal) = evidence::rollback(db, job, &zone, now).await?;
    let evidence = Evidence { parallel, told, rollback, owner: facts.get("owner").cloned() };

    let in_shadow_run = |part| (!shadow.pairs.is_empty()).then(|| format!("/shadows/{job}{part}"));
    let link = |item| match item {
        Item::Differences | Item::Reasons => in_shadow_run("#entries"),
        Item::Green | Item::MonthEnd => in_shadow_run("#periods"),
        Item::Deadline => in_shadow_run("#runs"),
        Item::Told => Some(format!("/cutovers/{job}#told")),
        Item::Restart | Item::Rehearsed => {
            Some(rehearsal.map_or("/rehearsals".into(), |id| format!("/rehearsals/{id}")))
        }
        Item::Owner => Some(format!("/jobs/{job}")),
    };
    // What is to be done next can be pasted into a shell, so a name that would need quotes gives way to the id.
    let (name, id) = (&shadow.life.name, job.to_string());
    let typed = if name.chars().all(|c| c.is_alphanumeric() || "._/-".contains(c)) { name } else { &id };
    let items = Item::ALL.iter().map(|&item| {
        let finding = evidence.judge(item);
        reply::Item {
            met: finding.is_met(),
            evidence: finding.evidence,
            link: link(item).map(|path| format!("{}{path}", app.site)),
            next: finding.next.map(|next| next.replace("JOB", typed)),
            ..blank(item)
        }
    });
    let all = scored(name, items.collect());
    Ok(Readiness { id: Some(id), life: Some(shadow.life.reply()), tellings, ..all })
}

fn together(name: &str, jobs: Vec<Readiness>) -> Readiness {
    let items = Item::ALL.iter().enumerate().map(|(index, &item)| {
        let open: Vec<_> = jobs.iter().filter(|job| !job.items[index].met).map(|job| job.name.clone()).collect();
        let (met, evidence) = match (jobs.len(), open.len()) {
            (0, _) => (false, "there is no such job".to_owned()),
            (_, 0) => (true, "met by every job".to_owned()),
            _ => (false, format!("open for {}", some(&open))),
        };
        let next = (!open.is_empty()).then(|| "`dimout readiness JOB` says what each of them lacks".to_owned());
        reply::Item { met, evidence, next, ..blank(item) }
    });
    let all = scored(name, items.collect());
    Readiness { jobs, ..all }
}

fn blank(item: Item) -> reply::Item {
    reply::Item { name: item.to_string(), title: item.title().into(), weight: item.weight(), ..Default::default() }
}

fn scored(name: &str, items: Vec<reply::Item>) -> Readiness {
    let blocked_by: Vec<_> = items.iter().filter(|item| !item.met).map(|item| item.title.clone()).collect();
    Readiness {
        name: name.into(),
        score: items.iter().filter(|item| item.met).map(|item| item.weight).sum(),
        of: items.iter().map(|item| item.weight).sum(),
        ready: blocked_by.is_empty(),
        blocked_by,
        items,
        ..Readiness::default()
    }
}

/// By name: the jobs that are shadowing or ready, and have a row in `table`.
async fn under_way(db: &mut Db, table: &'static str) -> Result<Vec<Id>> {
    let query = format!(
        "SELECT id FROM jobs WHERE id IN (SELECT job_id FROM {table})
         AND id IN (SELECT job_id FROM stages WHERE stage = 'shadowing')
         AND id NOT IN (SELECT job_id FROM stages WHERE stage NOT IN ('planned', 'shadowing', 'ready')) ORDER BY name, id"
    );
    sql!(query).column(db).await
}

pub(crate) fn start_tasks(app: &App) {
    app.keep_running("following readiness", Duration::from_secs(60), |app| async move {
        // Only a job whose consumers have been told can be ready, or have been.
        let jobs = under_way(&mut *app.store.read().await?, "tellings").await?;
        for job in jobs {
            let readiness = of_job(&app, &mut *app.store.read().await?, job).await?;
            if due_stage(&readiness).is_some() {
                follow(&app, job).await?;
            }
        }
        Ok(())
    });
}

fn due_stage(readiness: &Readiness) -> Option<Stage> {
    match (readiness.life.as_ref()?.stage.parse().ok()?, readiness.ready) {
        (Stage::Shadowing, true) => Some(Stage::Ready),
        (Stage::Ready, false) => Some(Stage::Shadowing),
        _ => None,
    }
}

async fn follow(app: &App, job: Id) -> Result<()> {
    let mut db = app.store.write().await?;
    let readiness = of_job(app, &mut db, job).await?;
    let Some(to) = due_stage(&readiness) else { return Ok(()) };
    let reason = if readiness.ready { String::new() } else { format!("open: {}", readiness.blocked_by.join("; ")) };
    let step = Move { to, basis: Basis::Evidence, who: "dimout", reason: &reason, at: None };
    lifecycle::move_to(app, &mut db, job, step).await?;
    db.commit().await
}

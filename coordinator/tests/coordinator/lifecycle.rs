//! Dispositions, stages, replacements and waves.

use dimout_coordinator::plan::lifecycle::{self, Basis, Move, Stage};
use dimout_model::clock::DAY;
use dimout_model::{Code, Millis, Result};
use dimout_proto::lifecycle::*;

use crate::make::{crontab, job};
use crate::world::World;

on_both_stores!(a_job_goes_step_by_step, a_wave_moves_whole_or_not_at_all, a_wrapped_job_keeps_its_identity);

async fn three_jobs(world: &World) {
    world.add_host("etl01", "192.0.2.1").await;
    world.report("etl01", crontab("/etc/crontab", ["a", "b", "c"].map(|name| job(name, "0 2 * * *", &[], &[])))).await;
}

pub async fn dispose(world: &World, name: &str, disposition: &str, replacement: &str) -> Result<Life> {
    let [name, disposition, replacement, reason] = [name, disposition, replacement, "agreed"].map(String::from);
    let request = DisposeRequest { names: vec![name], disposition, replacement, reason };
    Ok(lifecycle::dispose(&world.app, &world.admin, request).await?.jobs.remove(0))
}

pub fn to(name: &str, stage: &str) -> StepRequest {
    StepRequest { name: name.into(), stage: stage.into(), reason: "it is time".into(), ..Default::default() }
}

pub async fn step(world: &World, request: StepRequest) -> Result<Vec<String>> {
    Ok(lifecycle::step(&world.app, &world.admin, request).await?.jobs.into_iter().map(|life| life.stage).collect())
}

/// By override.
pub async fn cut_over(world: &World, name: &str, at: Option<Millis>) {
    let [name, decommission_by, owner, override_reason] = [name, "2099-01-31", "finance", "agreed"].map(String::from);
    let request = dimout_proto::cutover::CutOverRequest { name, decommission_by, owner, override_reason, at };
    dimout_coordinator::cutover::cut_over(&world.app, &world.admin, request).await.unwrap();
}

async fn life(world: &World, name: &str) -> Life {
    lifecycle::show(&world.app, &world.admin, ShowRequest { name: name.into() }).await.unwrap().jobs.remove(0)
}

async fn a_job_goes_step_by_step(world: World) {
    three_jobs(&world).await;
    assert!(step(&world, to("a", "planned")).await.unwrap_err().message.ends_with("it has no disposition"));
    assert_eq!(dispose(&world, "a", "rebuild", "").await.unwrap().missing, ["no replacement is named"]);
    let named = StepRequest { replacement: "airflow/a".into(), ..to("a", "shadowing") };
    assert_eq!(step(&world, named).await.unwrap(), ["shadowing"]);
    assert!(step(&world, to("a", "ready")).await.unwrap_err().message.contains("rests on evidence"));
    assert_eq!(dispose(&world, "a", "delete", "").await.unwrap_err().code, Code::Refused);

    let mut db = world.app.store.write().await.unwrap();
    let id = lifecycle::select(&mut db, "a").await.unwrap().jobs[0];
    let ready = Move { to: Stage::Ready, basis: Basis::Evidence, who: "admin", reason: "", at: None };
    assert!(lifecycle::move_to(&world.app, &mut db, id, ready).await.unwrap());
    db.commit().await.unwrap();
    assert_eq!(step(&world, to("a", "shadowing")).await.unwrap(), ["shadowing"]);
    let a = life(&world, "a").await;
    assert_eq!((a.steps.len(), a.replacement.as_deref(), a.replacement_id), (2, Some("airflow/a"), None));

    assert!(dispose(&world, "b", "absorb", "c").await.unwrap().replacement_id.is_some());
    assert!(dispose(&world, "c", "absorb", "b").await.unwrap_err().message.contains("replace itself"));
    assert!(dispose(&world, "c", "delete", "").await.unwrap_err().message.contains("work of b"));

    let then = world.now() - 30 * DAY;
    for stage in ["ready", "cut-over", "standby"] {
        let attested = StepRequest { attested: true, at: Some(then), ..to("c", stage) };
        assert!(step(&world, attested).await.unwrap_err().hint.unwrap().contains("dimout cutover"));
    }
    cut_over(&world, "c", Some(then)).await;
    let entered = life(&world, "c").await.steps.remove(0);
    assert_eq!((&*entered.stage, &*entered.basis, entered.at), ("cut-over", "attested", Some(then.into())));
}

async fn a_wave_moves_whole_or_not_at_all(world: World) {
    three_jobs(&world).await;
    let edit = |request| lifecycle::edit_wave(&world.app, &world.admin, request);
    let add = ["a", "b", "c"].map(String::from).to_vec();
    edit(EditWaveRequest { wave: "Finance".into(), add, ..Default::default() }).await.unwrap();
    dispose(&world, "a", "rebuild", "new a").await.unwrap();
    dispose(&world, "c", "leave", "").await.unwrap();
    assert!(step(&world, to("finance", "shadowing")).await.unwrap_err().message.starts_with("b cannot go"));
    assert_eq!(life(&world, "a").await.stage, "planned");
    dispose(&world, "b", "rebuild", "new b").await.unwrap();
    assert_eq!(step(&world, to("finance", "shadowing")).await.unwrap(), ["shadowing", "shadowing", "discovered"]);

    let renamed = EditWaveRequest { wave: "finance".into(), rename: "a".into(), ..Default::default() };
    assert_eq!(edit(EditWaveRequest { remove: vec!["c".into()], ..renamed }).await.unwrap().jobs.len(), 2);
    assert_eq!(step(&world, to("a", "planned")).await.unwrap_err().code, Code::Ambiguous);
    assert_eq!(step(&world, to("wave:a", "planned")).await.unwrap(), ["planned", "planned"]);
    edit(EditWaveRequest { wave: "a".into(), delete: true, ..Default::default() }).await.unwrap();
    assert_eq!(life(&world, "a").await.wave, None);
}

async fn a_wrapped_job_keeps_its_identity(world: World) {
    three_jobs(&world).await;
    let id = dispose(&world, "a", "rebuild", "").await.unwrap().id;
    world.add_host("flow01", "192.0.2.2").await;
    let dag = || crontab("/dags", [job("run_a", "0 3 * * *", &["/in/a.csv"], &[])]);
    world.report("flow01", dag()).await;
    world.report("etl01", crontab("/etc/crontab", [])).await;
    let [job, orchestrator, seen_as, reason] = ["a", "Airflow", "run_a", ""].map(String::from);
    lifecycle::wrap(&world.app, &world.admin, WrapRequest { job, orchestrator, seen_as, reason }).await.unwrap();
    world.report("flow01", dag()).await;
    let jobs = world.list().await.jobs;
    assert_eq!(jobs.iter().map(|job| (&job.id, job.host.as_deref())).collect::<Vec<_>>(), [(&id, Some("flow01"))]);
    assert_eq!(jobs[0].reads.clone().unwrap().names, ["/in/a.csv"]);
    assert_eq!(life(&world, &id).await.stage, "planned");
}

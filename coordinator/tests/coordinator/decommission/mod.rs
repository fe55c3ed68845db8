//! Checklists, with agents that answer what they are told to.

mod items;
mod retiring;
mod standby;

use dimout_coordinator::access::Caller;
use dimout_coordinator::store::Id;
use dimout_coordinator::{decommission, notices};
use dimout_model::Result;
use dimout_model::findings::{Credential, Definition};
use dimout_proto::checks::{Answer, Answers, Probe};
use dimout_proto::decommission::*;

use crate::make::job;
use crate::world::World;

/// It has a script, and signs in to `dwh` as `loader`.
fn script(name: &str, writes: &[&str]) -> Definition {
    let mut definition = Definition { command: format!("/opt/{name}"), line: 1, ..job(name, "0 2 * * *", &[], writes) };
    let declared = definition.declared.as_mut().unwrap();
    declared.code.push(format!("/opt/{name}"));
    let [kind, account, target] = ["database", "loader", "db01/dwh"].map(String::from);
    declared.credentials.push(Credential { kind, account, target, ..Credential::default() });
    definition
}

async fn show(world: &World, job: &str) -> Checklist {
    decommission::review(&world.app).await.unwrap();
    decommission::show(&world.app, &world.admin, ShowRequest { name: job.into() }).await.unwrap()
}

async fn item(world: &World, name: &str) -> Item {
    decommission::review(&world.app).await.unwrap();
    decommission::show_item(&world.app, &world.admin, ShowRequest { name: name.into() }).await.unwrap().item.unwrap()
}

async fn audit(world: &World) -> Tally {
    decommission::review(&world.app).await.unwrap();
    decommission::audit(&world.app, &world.admin, AuditRequest::default()).await.unwrap().total.unwrap()
}

async fn change(world: &World, verb: &str, name: &str, text: &str) -> Result<Item> {
    let request =
        ChangeRequest { names: vec![name.into()], verb: verb.into(), text: text.into(), ..Default::default() };
    Ok(decommission::change(&world.app, &world.admin, request).await?.items.remove(0))
}

async fn end_standby(world: &World, job: &str) {
    let request = EndStandbyRequest { job: job.into(), reason: "nobody reads it".into() };
    decommission::end_standby(&world.app, &world.admin, request).await.unwrap();
}

/// The agent on `host` finds each thing in the state that `state` gives.
async fn answer(world: &World, host: &str, state: impl Fn(&Probe) -> &'static str) {
    decommission::review(&world.app).await.unwrap();
    let agent = Caller::Agent { host: Id::host(host) };
    let list = decommission::probes(&world.app, &agent).await.unwrap();
    let answer = |probe: &Probe| Answer {
        id: probe.id,
        state: state(probe).into(),
        command: "rm it".into(),
        ..Answer::default()
    };
    let answers = Answers { version: list.version, answers: list.probes.iter().map(answer).collect(), census: None };
    decommission::report(&world.app, &agent, answers).await.unwrap();
}

/// Notices are queued for the owner `finance`, and never leave, since nothing listens.
async fn listen(world: &World) {
    world.set("smtp", &format!("smtp://127.0.0.1:{}", dimout_tests::free_port())).await.unwrap();
    world.set("contacts", "finance=close@example.com").await.unwrap();
}

/// The occasions of the notices about something, without their numbers.
async fn told(world: &World, about: Id) -> Vec<String> {
    let deliveries = notices::deliveries(&mut world.app.store.read().await.unwrap(), about).await.unwrap();
    deliveries.iter().map(|one| one.occasion.split(' ').next().unwrap().to_owned()).collect()
}

async fn set(world: &World, name: &str, fact: &str, value: &str) {
    let request = dimout_proto::inventory::SetRequest {
        names: vec![name.into()],
        facts: [(fact.into(), value.into())].into(),
        reason: String::new(),
    };
    dimout_coordinator::inventory::set(&world.app, &world.admin, request).await.unwrap();
}

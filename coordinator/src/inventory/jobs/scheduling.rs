//! When a job runs, and what else its scheduler says of it.

use std::sync::Arc;

use dimout_model::Result;
use dimout_model::findings::trigger::On;
use dimout_model::findings::{Declared, Trigger};
use dimout_model::schedule::Schedule;
use dimout_proto::inventory::{Alert, Scheduled, Step};
use foldhash::HashMap;

use super::{Defined, Job};
use crate::known;
use crate::store::{Db, Id, Pick, sql};

/// The days of each of a host's calendars, by its name.
pub type Calendars = Arc<HashMap<String, String>>;

pub(super) async fn load_calendars(db: &mut Db, jobs: &mut [Job]) -> Result<()> {
    let names_one = |job: &&mut Job| job.definitions.iter().any(|one| one.definition.schedule.contains("calendar "));
    let jobs: Vec<_> = jobs.iter_mut().filter(names_one).collect();
    if jobs.is_empty() {
        return Ok(());
    }
    let hosts: Pick = jobs.iter().map(|job| job.host).collect();
    let mut by_host = HashMap::<Id, Calendars>::default();
    let query = format!("SELECT host_id, name, days FROM calendars WHERE {}", hosts.on("host_id"));
    for (host, name, days) in sql!(query).all(db).await? {
        Arc::make_mut(by_host.entry(host).or_default()).insert(name, days);
    }
    jobs.into_iter().for_each(|job| job.calendars = by_host.get(&job.host).cloned().unwrap_or_default());
    Ok(())
}

impl Job {
    /// With the calendars that its host has.
    pub(super) fn schedule_of(&self, one: &Defined) -> Option<Schedule> {
        let schedule = Schedule::parse(&one.definition.schedule).ok()?;
        Some(schedule.with_calendars(&|name| self.calendars.get(name).map(String::as_str)))
    }

    pub(super) fn triggers(&self) -> Vec<String> {
        self.definitions.first().iter().flat_map(|main| &main.definition.triggers).map(in_words).collect()
    }

    pub fn scheduled(&self) -> Vec<Scheduled> {
        let scheduled = |one: &Defined| {
            let (of, schedule) = (&one.definition, self.schedule_of(one));
            let declared = |list: fn(&Declared) -> &Vec<String>| of.declared.iter().flat_map(list).cloned().collect();
            let steps = of.declared.iter().flat_map(|declared| &declared.steps);
            Scheduled {
                defined_at: one.place(),
                scheduler: of.scheduler.clone(),
                enabled: of.enabled,
                schedule: schedule
                    .as_ref()
                    .map(|_| Schedule::parse(&of.schedule).map(|it| it.words()).unwrap_or_default()),
                zone: known(of.zone.clone()).or_else(|| known(self.zone.clone())),
                missing_calendars: schedule.iter().flat_map(Schedule::missing_calendars).collect(),
                triggers: of.triggers.iter().map(in_words).collect(),
                sets: of.sets.clone(),
                group: known(of.group.clone()),
                steps: steps
                    .map(|it| Step { name: it.name.clone(), kind: it.kind.clone(), enabled: it.enabled })
                    .collect(),
                connections: declared(|it| &it.connections),
                macros: declared(|it| &it.macros),
            }
        };
        self.definitions.iter().map(scheduled).collect()
    }

    /// Two schedulers both run it.
    pub(super) fn installed_twice(&self) -> Option<Alert> {
        let mut enabled = self.definitions.iter().filter(|one| one.definition.enabled);
        let first = enabled.next()?;
        let other = enabled.find(|other| other.definition.scheduler != first.definition.scheduler)?;
        let [first, other] = [first, other].map(|one| format!("by {} at {}", one.definition.scheduler, one.place()));
        Some(super::runs::alert(self, "installed-twice", None, format!("it is run {first}, and {other}")))
    }
}

fn in_words(trigger: &Trigger) -> String {
    match &trigger.on {
        Some(On::Job(name)) => format!("{name} {}", if trigger.outcome.is_empty() { "ends" } else { &trigger.outcome }),
        Some(On::Arrival(file)) => format!("{} arrives", String::from_utf8_lossy(&file.name)),
        Some(On::Condition(name)) => format!("the condition {name} is set"),
        Some(On::Event(words)) => words.clone(),
        None => String::new(),
    }
}

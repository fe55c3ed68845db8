//! What needs a person today. Nothing here loads the whole estate.

use dimout_model::Result;
use dimout_proto::brownout::Window;
use dimout_proto::discovery::AlertsRequest;
use dimout_proto::rehearsal::{Rehearsal, Runbook};
use dimout_proto::values::Page;

use crate::access::{Caller, Role};
use crate::store::{Id, sql};
use crate::{App, brownout, discovery, hosts, rehearsal, shadow};

const EXAMPLES: usize = 4;
const PAGE: Option<Page> = Some(Page { limit: EXAMPLES as u32, offset: 0 });

pub struct Need {
    pub what: &'static str,
    pub count: u64,
    /// The page that lists them all.
    pub link: &'static str,
    /// Names, with their pages.
    pub examples: Vec<(String, String)>,
    /// Somebody is being hurt while it waits.
    pub is_urgent: bool,
}

impl Need {
    fn of(what: &'static str, link: &'static str, all: impl Iterator<Item = (String, String)>) -> Self {
        let mut examples: Vec<_> = all.collect();
        let count = examples.len() as u64;
        let mut had = foldhash::HashSet::default();
        examples.retain(|example| had.insert(example.clone()));
        examples.truncate(EXAMPLES);
        Self { what, count, link, examples, is_urgent: false }
    }

    fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }
}

/// The most pressing first.
pub async fn needs(app: &App, caller: &Caller) -> Result<Vec<Need>> {
    caller.operator(Role::Viewer)?;
    let mut needs = of_brownouts(app).await?;
    needs.extend(of_rehearsals(app, caller).await?);
    needs.extend(of_migration(app, caller).await?);
    needs.extend(of_decommissioning(app).await?);
    needs.extend(of_discovery(app, caller).await?);
    needs.retain(|need| need.count > 0);
    needs.sort_by_key(|need| !need.is_urgent);
    Ok(needs)
}

async fn of_brownouts(app: &App) -> Result<Vec<Need>> {
    let db = &mut *app.store.read().await?;
    let (open, replies) = (brownout::open_windows(db).await?, brownout::replies::unsettled(db).await?);
    let named = |window: &Window| (window.name.clone(), format!("/brownouts/{}", window.id()));
    let in_state = |what, states: &[&str]| {
        Need::of(what, "/brownouts", open.iter().filter(|window| states.contains(&&*window.state)).map(named))
    };
    let said = |what, is_urgent| {
        let is_still_open = |id: &str| open.iter().any(|window| window.id() == id);
        let replies = replies.iter().filter(|(id, reply)| (reply.asks_abort && is_still_open(id)) == is_urgent);
        Need::of(what, "/brownouts", replies.map(|(id, reply)| (reply.who.clone(), format!("/brownouts/{id}"))))
    };
    Ok(vec![
        in_state("Brownouts that may not have ended", &["stuck", "unconfirmed"]).urgent(),
        said("Requests to abort a brownout", true).urgent(),
        in_state("Brownouts awaiting approval", &["awaiting-approval"]),
        said("People who say “I use this”", false),
    ])
}

async fn of_rehearsals(app: &App, caller: &Caller) -> Result<Vec<Need>> {
    let open = rehearsal::open(&mut *app.store.read().await?, app.clock.now()).await?;
    let runs = |what, holds: fn(&Rehearsal) -> bool| {
        Need::of(
            what,
            "/rehearsals",
            open.iter().filter(|run| holds(run)).map(|run| (run.name.clone(), format!("/rehearsals/{}", run.id))),
        )
    };
    let all = rehearsal::pages::runbooks(app, caller).await?;
    let runbooks = |what, holds: fn(&Runbook) -> bool| {
        let named = |runbook: &Runbook| Some((runbook.name.clone(), format!("/runbooks/{}", runbook.jobs.first()?.id)));
        Need::of(
            what,
            "/rehearsals#runbooks-list",
            all.runbooks.iter().filter(|runbook| holds(runbook)).filter_map(named),
        )
    };
    Ok(vec![
        runs("Rehearsals that are stuck", |run| run.state == "stuck").urgent(),
        runs("Steps waiting for a tick", |run| {
            run.state == "running" && run.tasks().any(|task| task.outcome == "running" && !task.asks.is_empty())
        })
        .urgent(),
        runs("Rehearsals awaiting approval", |run| run.state == "awaiting-approval"),
        runbooks("Stale rehearsals", |runbook| !runbook.stale.is_empty()),
        runbooks("Runbooks to mend", |runbook| runbook.findings.iter().any(|finding| !finding.is_note())),
    ])
}

async fn of_migration(app: &App, caller: &Caller) -> Result<Vec<Need>> {
    let shadows = shadow::pages::summaries(app, caller).await?;
    let differing = || shadows.runs.iter().filter(|run| run.unsettled > 0);
    let named = differing().map(|run| (run.job.clone(), format!("/shadows/{}#entries", run.job_id)));
    let count = differing().map(|run| u64::from(run.unsettled)).sum();
    let ready = "SELECT j.id, j.name FROM stages s JOIN jobs j ON j.id = s.job_id WHERE s.stage = 'ready'
                 AND NOT EXISTS (SELECT 1 FROM cutovers c WHERE c.job_id = j.id AND c.undone = 0) ORDER BY s.at";
    let ready = sql!(ready).all::<(Id, String)>(&mut *app.store.read().await?).await?.into_iter();
    Ok(vec![
        Need { count, ..Need::of("Open differences", "/shadows?sort=-unsettled", named) },
        Need::of("Jobs ready to cut over", "/cutovers", ready.map(|(id, name)| (name, format!("/cutovers/{id}")))),
    ])
}

async fn of_decommissioning(app: &App) -> Result<Vec<Need>> {
    let (db, mut needs) = (&mut *app.store.read().await?, Vec::new());
    let overdue = format!("late <= {}", app.clock.now());
    for (what, condition) in [("Removed items that came back", "reopened = 1"), ("Overdue items", &overdue)] {
        let fitting = format!("FROM items WHERE status = 'open' AND {condition}");
        let (count,): (i64,) = sql!(format!("SELECT COUNT(*) {fitting}")).one(db).await?;
        let first =
            sql!(format!("SELECT id, name {fitting} ORDER BY late LIMIT $1"), EXAMPLES).all::<(Id, String)>(db).await?;
        let first = first.into_iter().map(|(id, name)| (name, format!("/decommission/items/{id}")));
        needs.push(Need {
            count: count.unsigned_abs(),
            ..Need::of(what, "/decommission/items?status=open&sort=due", first)
        });
    }
    Ok(needs)
}

async fn of_discovery(app: &App, caller: &Caller) -> Result<Vec<Need>> {
    let newcomers = discovery::newcomers(app, caller, PAGE).await?;
    let consumers = newcomers.consumers.iter().filter_map(|summary| summary.consumer.as_ref());
    let consumers = consumers.map(|one| (one.to_string(), format!("/consumers/{}", one.id)));
    let alerts = discovery::alerts(app, caller, AlertsRequest { page: PAGE }).await?;
    let jobs = alerts.alerts.iter().map(|alert| (alert.job.clone(), format!("/jobs/{}", alert.job_id)));
    let (blind, count) = hosts::first_with_gaps(&mut *app.store.read().await?, PAGE, app.clock.now()).await?;
    let blind = blind.into_iter().map(|host| (host.name, format!("/hosts/{}", host.id)));
    let total = |extent: Option<dimout_proto::values::Extent>| extent.unwrap_or_default().total;
    Ok(vec![
        Need {
            count: total(newcomers.extent),
            ..Need::of("New consumers this week", "/consumers?show=new", consumers)
        },
        Need { count: total(alerts.extent), ..Need::of("Alerts about runs", "/alerts", jobs) },
        Need { count: count as u64, ..Need::of("Hosts with blind spots", "/hosts", blind) },
    ])
}

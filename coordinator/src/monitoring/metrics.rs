//! The metrics. All are gauges read from the store, so that several coordinators give the same.

use dimout_model::{Failure, Result};
use prometheus_client::metrics::{family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;

use crate::access::{Caller, Role};
use crate::plan::lifecycle::Stage;
use crate::store::{Db, sql};
use crate::{App, brownout, decommission, hosts, rehearsal};

struct Metrics(Registry);

impl Metrics {
    fn one(&mut self, name: &str, help: &str, value: i64) {
        let gauge = Gauge::<i64>::default();
        gauge.set(value);
        self.0.register(name, help, gauge);
    }

    /// Each of `always` is there even at 0, so that an alert on it has something to look at.
    fn by(&mut self, name: &str, help: &str, label: &'static str, always: &[&str], counts: Vec<(String, i64)>) {
        let family = Family::<[(&'static str, String); 1], Gauge>::default();
        for (value, count) in always.iter().map(|value| (value.to_string(), 0)).chain(counts) {
            family.get_or_create(&[(label, value)]).inc_by(count);
        }
        self.0.register(name, help, family);
    }
}

fn labelled(counts: &[(&str, u64)]) -> Vec<(String, i64)> {
    counts.iter().map(|(label, count)| (label.to_string(), *count as i64)).collect()
}

async fn number(db: &mut Db, query: &'static str) -> Result<i64> {
    Ok(sql!(query).one::<(i64,)>(db).await?.0)
}

pub async fn text(app: &App, caller: &Caller) -> Result<String> {
    caller.operator(Role::Viewer)?;
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let mut metrics = Metrics(Registry::with_prefix("dimout"));
    metrics.by("build_info", "The coordinator's release", "version", &[], vec![(env!("CARGO_PKG_VERSION").into(), 1)]);

    let fleet = hosts::count(db, now).await?;
    let states = [
        ("reporting", fleet.reporting),
        ("away", fleet.away),
        ("revoked", fleet.revoked),
        ("no-agent", fleet.no_agent),
    ];
    metrics.by("hosts", "Hosts, by their agents' state", "state", &[], labelled(&states));
    let concerns = [("behind", fleet.behind), ("blind", fleet.blind), ("old", fleet.old)];
    metrics.by(
        "host_concerns",
        "Hosts that are behind, blind or on an old release",
        "concern",
        &[],
        labelled(&concerns),
    );
    metrics.one(
        "inbox_batches",
        "Batches that are acknowledged and not yet in the totals",
        fleet.batches_to_add as i64,
    );
    let waited = fleet.to_add_since.map_or(0, |since| (now - since.millis).max(0) / 1000);
    metrics.one("inbox_age_seconds", "How long the oldest of them has waited", waited);
    let stages: Vec<_> = Stage::ALL.iter().map(|stage| stage.word()).collect();
    metrics.by("jobs", "Jobs, by stage, without the operating system's own", "stage", &stages, jobs(db).await?);
    let overridden = number(db, "SELECT COUNT(*) FROM cutovers WHERE undone = 0 AND overridden <> ''").await?;
    metrics.one("cutovers_overridden", "Jobs that were cut over though they were not ready", overridden);

    let states = ["awaiting-approval", "scheduled", "starting", "running", "ending", "unconfirmed", "stuck"];
    let open = brownout::open_states(db).await?.into_iter().map(|state| (state, 1)).collect();
    metrics.by("brownouts", "Brownouts that are not over", "state", &states, open);
    let open = rehearsal::open(db, now).await?.into_iter().map(|run| (run.state, 1)).collect();
    let states = ["awaiting-approval", "scheduled", "starting", "running", "stuck"];
    metrics.by("rehearsals", "Rehearsals and rollbacks that are not over", "state", &states, open);
    let all = decommission::counts(db, now).await?;
    let items = [
        ("open", all.open),
        ("gone", all.gone),
        ("attested", all.attested),
        ("shared", all.shared),
        ("kept", all.kept),
    ];
    metrics.by("decommission_items", "Things to remove", "state", &[], labelled(&items));
    metrics.one("decommission_overdue", "Things that are still to remove after their date", all.overdue as i64);
    let notices = sql!("SELECT state, COUNT(*) FROM notices GROUP BY state").all(db).await?;
    metrics.by("notices", "Mails and webhook calls", "state", &["waiting", "delivered", "failed"], notices);
    metrics.one("decisions", "Records in the audit trail", number(db, "SELECT number FROM trail_head").await?);

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &metrics.0).map_err(Failure::internal)?;
    Ok(text)
}

/// A job is at the furthest stage that it has reached.
async fn jobs(db: &mut Db) -> Result<Vec<(String, i64)>> {
    let ranks = Stage::ALL.iter().enumerate().map(|(rank, stage)| format!("WHEN '{stage}' THEN {rank} "));
    let query = format!(
        "SELECT CAST(furthest AS BIGINT), COUNT(*) FROM
         (SELECT MAX(CASE stage {} END) AS furthest FROM stages GROUP BY job_id) x GROUP BY furthest",
        ranks.collect::<String>()
    );
    let counts = sql!(query).all::<(i64, i64)>(db).await?.into_iter();
    let discovered = format!(
        "SELECT COUNT(*) FROM jobs j WHERE housekeeping = 0 AND gone IS NULL AND NOT {}
         AND NOT EXISTS (SELECT 1 FROM stages s WHERE s.job_id = j.id)",
        crate::inventory::jobs::ONLY_CONSUMES
    );
    let counts = counts.chain([(0, sql!(discovered).one::<(i64,)>(db).await?.0)]);
    Ok(counts.map(|(rank, count)| (Stage::ALL[rank as usize].to_string(), count)).collect())
}

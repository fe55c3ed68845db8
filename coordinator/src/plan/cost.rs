//! The cost of the overlap, for each job, each wave and the whole.

use dimout_model::{Millis, Result};
use dimout_proto::plan::{self as reply, CostLine, CostRequest, Costs};
use dimout_rules::cost::{Decimal, MOST_DAYS, Overlap, Rates, written};
use dimout_rules::rhythm::date_of;
use foldhash::HashMap;
use jiff::tz::TimeZone;

use super::lifecycle::{self, Disposition, Life, Stage};
use crate::access::{Caller, Role};
use crate::inventory::facts;
use crate::store::{Pick, sql};
use crate::{App, settings};

const NEEDED: [&str; 3] = ["planned_days", "compute_cost", "engineering_cost"];

pub async fn cost(app: &App, caller: &Caller, request: CostRequest) -> Result<Costs> {
    caller.operator(Role::Viewer)?;
    let db = &mut *app.store.read().await?;
    // No other job has a cost, or is expected to.
    let begun_or_priced = format!(
        "SELECT job_id FROM stages UNION SELECT job_id FROM dispositions UNION SELECT subject_id FROM facts WHERE name IN ('{}')",
        NEEDED.join("', '")
    );
    let pick = match request.name.as_str() {
        "" => Pick::These(sql!(begun_or_priced).column(db).await?),
        name => lifecycle::select(db, name).await?.pick(),
    };
    let (zone, mut all_facts) = (settings::zone(db).await?, facts::values(db, &pick).await?);
    let (mut costs, mut total, mut by_wave) = (Costs::default(), Overlap::default(), HashMap::default());
    for life in lifecycle::load(db, &pick).await? {
        if matches!(life.disposition(), Some(Disposition::Delete | Disposition::Leave)) {
            continue;
        }
        let facts = all_facts.remove(&life.id).unwrap_or_default();
        let lacking: Vec<_> = NEEDED.into_iter().filter(|fact| !facts.contains_key(*fact)).collect();
        let Some(planned_days) =
            facts.get("planned_days").and_then(|days| days.parse().ok()).filter(|_| lacking.is_empty())
        else {
            let is_expected =
                life.stage() > Stage::Discovered || lacking.len() < NEEDED.len() || !request.name.is_empty();
            costs.unpriced.extend(is_expected.then(|| format!("{} has no {}", life.name, lacking.join(", "))));
            continue;
        };
        let [compute, engineering, saving] = ["compute_cost", "engineering_cost", "saving"]
            .map(|fact| facts.get(fact).and_then(|amount| amount.parse::<Decimal>().ok()).unwrap_or_default());
        let (actual_days, has_ended) = days_of_overlap(&life, app.clock.now(), &zone);
        let overlap = Overlap::of(Rates { compute, engineering, saving }, planned_days, actual_days, has_ended);
        total = total + overlap;
        if let Some(wave) = life.wave {
            by_wave.entry(wave).and_modify(|sum| *sum = *sum + overlap).or_insert(overlap);
        }
        let (planned_days, actual_days) = (Some(planned_days), Some(actual_days));
        costs.jobs.push(CostLine { name: life.name, cost: Some(overlap_reply(overlap)), planned_days, actual_days });
    }
    for wave in lifecycle::waves(db).await? {
        let cost = by_wave.remove(&wave.name).map(overlap_reply);
        costs.waves.extend(cost.is_some().then(|| CostLine { name: wave.name, cost, ..CostLine::default() }));
    }
    Ok(Costs { total: Some(overlap_reply(total)), ..costs })
}

/// Both run from the start of shadowing until standby is over. Also says whether it is.
fn days_of_overlap(life: &Life, now: Millis, zone: &TimeZone) -> (u32, bool) {
    let (began, ended) = (life.reached(Stage::Shadowing).unwrap_or(now), life.reached(Stage::Decommissioning));
    let days = (date_of(ended.unwrap_or(now), zone) - date_of(began, zone)).get_days();
    (u32::try_from(days).unwrap_or(0).min(MOST_DAYS), ended.is_some())
}

pub fn overlap_reply(overlap: Overlap) -> reply::Overlap {
    reply::Overlap {
        planned: written(overlap.planned.total()),
        actual: written(overlap.actual.total()),
        overrun: written(overlap.overrun),
        repay_days: overlap.repay_days(),
        planned_compute: written(overlap.planned.compute),
        planned_engineering: written(overlap.planned.engineering),
        actual_compute: written(overlap.actual.compute),
        actual_engineering: written(overlap.actual.engineering),
        times_plan: overlap.times_plan().map(written),
        saving: written(overlap.saving),
    }
}

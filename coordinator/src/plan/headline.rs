//! The few figures that a sponsor asks for. What is unknown is counted apart from what is lacking.

use std::collections::BTreeMap;

use dimout_model::Result;
use dimout_proto::plan::{Count, Figures, HeadlineRequest};

use super::estate::{self, Entry};
use crate::App;
use crate::access::{Caller, Role};
use crate::paging::cut;
use crate::store::sql;

pub async fn headline(app: &App, caller: &Caller, HeadlineRequest { page }: HeadlineRequest) -> Result<Figures> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("headline", page, figures).await?;
    let kept = &all.personal_data_without_retention;
    let extent = all.extent(kept.len(), page);
    Ok(Figures { personal_data_without_retention: cut(kept, page).to_vec(), extent, ..all.clone() })
}

async fn figures(app: App) -> Result<Figures> {
    let db = &mut *app.store.read().await?;
    let entries = estate::entries(db).await?;
    let datasets = "SELECT d.name FROM facts f JOIN datasets d ON d.id = f.subject_id
                    WHERE f.name = 'personal_data' AND f.value = 'yes' AND NOT EXISTS
                    (SELECT 1 FROM facts r WHERE r.subject_id = d.id AND r.name = 'retention' AND r.value <> 'none')
                    ORDER BY d.name";
    let datasets: Vec<String> = sql!(datasets).column(db).await?;

    let live = || entries.iter().filter(|entry| !entry.is_gone());
    let with = |fact, value| live().filter(|entry| entry.fact(fact) == value).count() as u64;
    // What a job wrote outlives it, so those that are gone count here too.
    let keeps_personal_data = |entry: &&Entry| {
        entry.fact("personal_data") == Some("yes") && entry.fact("retention").is_none_or(|kept| kept == "none")
    };
    Ok(Figures {
        jobs: entries.len() as u64,
        by_kind: tally(entries.iter().map(|entry| entry.fact("kind")), "unknown"),
        by_stage: tally(entries.iter().map(|entry| Some(entry.life.stage())), ""),
        by_disposition: tally(entries.iter().map(|entry| entry.life.disposition()), "undecided"),
        without_owner: with("owner", Some("none")),
        owner_unknown: with("owner", None),
        without_tests: with("tests", Some("no")),
        tests_unknown: with("tests", None),
        undocumented: live().filter_map(|entry| entry.fact("undocumented")?.parse::<u64>().ok()).sum(),
        undocumented_unknown: with("undocumented", None),
        personal_data_without_retention: (entries.iter().filter(keeps_personal_data))
            .map(|entry| entry.job.name.clone())
            .chain(datasets)
            .collect(),
        personal_data_unknown: with("personal_data", None),
        extent: None,
    })
}

fn tally<T: Ord + ToString>(values: impl Iterator<Item = Option<T>>, absent: &str) -> Vec<Count> {
    let mut counts = BTreeMap::<_, u64>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    let name = |value: Option<T>| value.map_or_else(|| absent.to_owned(), |value| value.to_string());
    counts.into_iter().map(|(value, jobs)| Count { name: name(value), jobs }).collect()
}

//! `plan`: the jobs in order, from the inventory or from a sheet alone.

use dimout_model::{Failure, Result};
use dimout_proto::plan::{OrderRequest, Ranked, Ranking, Term};
use dimout_rules::scores::{self, Facts, Order, Weights};

use super::estate::{Entry, Estate};
use super::{WEIGHTS, lifecycle, sheet};
use crate::App;
use crate::access::{Caller, Role};
use crate::paging::{cut, extent};
use crate::store::Id;

/// A job, with the facts that it is scored by.
struct Scored {
    id: Id,
    is_gone: bool,
    ranked: Ranked,
    kind: Option<String>,
    /// With no kind.
    facts: Facts<'static>,
}

pub async fn order(app: &App, caller: &Caller, request: OrderRequest) -> Result<Ranking> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("order", request.page, scored).await?;
    let db = &mut *app.store.read().await?;
    let weights = Weights::of_the_method().with(&WEIGHTS.text(db).await?)?;
    let only = match request.name.as_str() {
        "" => None,
        name => Some(lifecycle::select(db, name).await?.jobs),
    };
    let wanted = |job: &&Scored| only.as_ref().map_or(!job.is_gone, |jobs| jobs.binary_search(&job.id).is_ok());
    let jobs = all.iter().filter(wanted).map(|job| (&job.ranked, Facts { kind: job.kind.as_deref(), ..job.facts }));
    let jobs: Vec<_> = jobs.collect();
    Ok(Ranking { extent: all.extent(jobs.len(), request.page), ..rank(&jobs, weights, &request)? })
}

async fn scored(app: App) -> Result<Vec<Scored>> {
    let estate = Estate::load(&mut *app.store.read().await?, app.clock.now()).await?;
    let scored = |entry: &Entry| Scored {
        id: entry.job.id,
        is_gone: entry.is_gone(),
        ranked: Ranked {
            id: Some(entry.job.id.to_string()),
            name: entry.job.name.clone(),
            disagreements: entry.disagreements(),
            stage: Some(entry.life.stage().to_string()),
            disposition: entry.life.disposition().map(|disposition| disposition.to_string()),
            wave: entry.life.wave.clone(),
            ..Ranked::default()
        },
        kind: entry.fact("kind").map(Into::into),
        facts: all_but_kind(|name| entry.fact(name)),
    };
    Ok(estate.entries.iter().map(scored).collect())
}

/// Needs no coordinator.
pub fn order_of_sheet(file_name: &str, content: &[u8], request: &OrderRequest) -> Result<Ranking> {
    let sheet = sheet::read(file_name, content)?;
    let mut rows: Vec<_> = sheet.rows.iter().collect();
    rows.sort_by_key(|row| &row.name);
    let named: Vec<_> = rows.iter().map(|row| Ranked { name: row.name.clone(), ..Ranked::default() }).collect();
    let facts = rows.iter().map(|row| Facts { kind: row.fact("kind"), ..all_but_kind(|name| row.fact(name)) });
    let jobs: Vec<_> = named.iter().zip(facts).collect();
    Ok(Ranking { notes: sheet.notes.clone(), ..rank(&jobs, Weights::of_the_method(), request)? })
}

fn all_but_kind<'a>(fact: impl Fn(&str) -> Option<&'a str>) -> Facts<'static> {
    let (count, flag) = (|name| fact(name)?.parse().ok(), |name| fact(name).map(|value| value == "yes"));
    Facts {
        kind: None,
        consumers: count("consumers"),
        undocumented: count("undocumented"),
        lines: count("lines"),
        critical: flag("critical"),
        has_owner: fact("owner").map(|owner| owner != "none"),
        tests: flag("tests"),
        reversible: flag("reversible"),
        understood: flag("understood"),
    }
}

fn rank(jobs: &[(&Ranked, Facts<'_>)], weights: Weights, request: &OrderRequest) -> Result<Ranking> {
    let (order, word) = match request.order.as_str() {
        "" | "learning" => (Order::Learning, "learning"),
        "safest" => (Order::Safest, "safest"),
        other => return Err(Failure::invalid(format!("\"{other}\" is not an order")).hint("use learning or safest")),
    };
    let weights = weights.with(&request.weights)?;
    let scores: Vec<_> = jobs.iter().map(|(_, facts)| scores::score(facts, &weights)).collect();
    let bears_on_order =
        |fact: &str| fact == "consumers" || matches!(fact, "reversible" | "understood") == (order == Order::Safest);
    let ranking = scores::ranking(&scores, order);
    let ranked = cut(&ranking, request.page).iter().map(|&place| {
        let score = &scores[place];
        let [reach, risk, difficulty, value, safest] =
            [score.reach, score.risk, score.difficulty, score.value, score.safest].map(|n| (n * 10.0).round() / 10.0);
        let terms = score.terms.iter().map(|term| Term {
            of: term.of.into(),
            label: term.label.into(),
            count: term.count,
            weight: term.weight,
            assumed: term.assumed,
        });
        let unknown = score.unknown.iter().filter(|fact| bears_on_order(fact)).map(ToString::to_string).collect();
        Ranked { reach, risk, difficulty, value, safest, unknown, terms: terms.collect(), ..jobs[place].0.clone() }
    });
    Ok(Ranking {
        order: word.into(),
        jobs: ranked.collect(),
        notes: Vec::new(),
        extent: extent(jobs.len(), request.page),
    })
}

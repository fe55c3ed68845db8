//! The pages of shadow runs.

mod charts;
mod ledger;

use axum::extract::Path;
use dimout_model::Result;
use dimout_proto::shadow::{ListRequest, ShadowRun, ShowRequest, Summaries, Summary};
use maud::{Markup, html};

use crate::App;
use crate::access::{Caller, Role};
use crate::paging::Digest;
use crate::web::{self, Cell, Page, Route, Table, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![
        web::get("/shadows", list),
        web::get("/shadows/{id}", run),
        web::post("/shadows/{id}/decide", ledger::decide),
        web::post("/shadows/{id}/explain", ledger::explain),
        web::post("/shadows/{id}/withdraw", ledger::withdraw),
    ]
}

async fn list(visit: Visit) -> Page {
    let all = summaries(&visit.app, &visit.caller).await?;
    let rows = visit.list("shadows").whole(table(&all.runs), "None yet. Start one with `dimout shadow start JOB`.");
    visit.page("Shadow runs", html! { (parts::as_of(all.extent(0, None))) (rows) })
}

/// Each run's ledger is worked out for it, so a large estate's is kept.
pub async fn summaries(app: &App, caller: &Caller) -> Result<Digest<Summaries>> {
    caller.operator(Role::Viewer)?;
    let caller = caller.clone();
    app.digest("shadow runs", Some(Default::default()), |app| async move {
        super::list(&app, &caller, ListRequest {}).await
    })
    .await
}

pub fn table(runs: &[Summary]) -> Table<'_, Summary> {
    Table::of(runs)
        .column("Job", |run| Cell::link(format!("/shadows/{}", run.job_id), &run.job))
        .column("Replacement", |run| Cell::name(&run.replacement))
        .column("Periods#", |run| run.periods)
        .column("Passed#", |run| run.passed)
        .column("Unsettled#", |run| run.unsettled)
        .filter("Month end", |run| if run.crossed_month_end { "crossed" } else { "not yet" })
}

async fn run(visit: Visit, Path(job): Path<String>) -> Page {
    let run = super::show(&visit.app, &visit.caller, ShowRequest { job: job.clone() }).await?;
    let ledger = super::show_ledger(&visit.app, &visit.caller, ShowRequest { job }).await?;
    let summary = run.summary.clone().unwrap_or_default();
    let share = ledger.irreducible_percent.map_or_else(|| "–".to_owned(), |percent| format!("{percent:.1}%"));
    let body = html! {
        p.lead { (parts::job_link(&summary.job_id, &summary.job)) " beside " span.name { (parts::text(&summary.replacement)) } }
        @for hazard in &run.hazards { p.warn { (parts::badge(&hazard.kind)) " " (hazard.message) } }
        div.figures {
            (parts::figure(format!("{} of {}", summary.passed, summary.periods), "periods passed", "#periods"))
            (parts::figure(ledger.differences, "differences", "#weeks"))
            (parts::figure(share, "irreducible", "#weeks"))
            (parts::figure(summary.unsettled, "entries to settle", "#entries"))
        }
        (charts::of(&ledger))
        (ledger::sections(&visit, &ledger))
        (history(&visit, &run))
    };
    visit.page(&format!("Shadow run of {}", summary.job), body)
}

fn history(visit: &Visit, run: &ShadowRun) -> Markup {
    let periods = Table::of(&run.periods)
        .column("Period", |period| Cell::name(&period.period))
        .filter("Pair", |period| &period.pair)
        .filter("Outcome", |period| Cell::badge(&period.outcome))
        .column("Verdict", |period| if period.passed { "passed" } else { "" })
        .column("What", |period| period.remark())
        .column("Compared", |period| period.at);
    let finishes = Table::of(&run.finishes)
        .column("Started", |finish| finish.started)
        .column("Ended", |finish| finish.ended)
        .column("How", |finish| finish.to_string());
    let terms = run.terms.iter().rev().filter_map(|version| {
        let terms = version.terms.as_ref()?;
        Some(html! {
            td { (terms.pair) } td.name.quiet[!version.in_force] { (terms) } td { (version.by) }
            td { (parts::time(version.at)) } td { (parts::text(&version.reason)) }
        })
    });
    html! {
        h2 #periods { "Periods" }
        (visit.list("periods").whole(periods, "The first has not begun."))
        h2 #runs { "The replacement's runs" }
        (visit.list("runs").whole(finishes, "None has been seen. Send OpenLineage events, or use `dimout run`."))
        h2 { "Terms" }
        (parts::table(&["Pair", "Terms", "By", "When", "Why"], terms, ""))
    }
}

//! The pages of shadow runs.

mod charts;
mod ledger;

use axum::extract::Path;
use dimout_proto::shadow::{ListRequest, ShadowRun, ShowRequest};
use maud::{Markup, html};

use crate::web::{self, Page, Route, Visit, parts};

const MOST_PERIODS: usize = 100;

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
    let runs = super::list(&visit.app, &visit.caller, ListRequest {}).await?.runs;
    let rows = runs.iter().map(|run| {
        html! {
            td { a.name href={ "/shadows/" (run.job_id) } { (run.job) } } td.name { (parts::text(&run.replacement)) }
            td.number { (run.periods) } td.number { (run.passed) } td.number { (run.unsettled) }
            td { @if run.crossed_month_end { "crossed" } @else { "not yet" } }
        }
    });
    let header = ["Job", "Replacement", "Periods#", "Passed#", "Unsettled#", "Month end"];
    visit.page("Shadow runs", parts::table(&header, rows, "None yet. Start one with `dimout shadow start JOB`."))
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
        (history(&run))
    };
    visit.page(&format!("Shadow run of {}", summary.job), body)
}

fn history(run: &ShadowRun) -> Markup {
    let periods = run.periods.iter().take(MOST_PERIODS).map(|period| {
        html! {
            td.tight { (period.period) } td { (period.pair) } td { (parts::badge(&period.outcome)) }
            td { @if period.passed { "passed" } } td { (period.remark()) } td { (parts::time(period.at)) }
        }
    });
    let finishes = run.finishes.iter().map(|finish| {
        html! { td { (parts::time(finish.started)) } td { (parts::time(finish.ended)) } td { (finish) } }
    });
    let terms = run.terms.iter().rev().filter_map(|version| {
        let terms = version.terms.as_ref()?;
        Some(html! {
            td { (terms.pair) } td.name.quiet[!version.in_force] { (terms) } td { (version.by) }
            td { (parts::time(version.at)) } td { (parts::text(&version.reason)) }
        })
    });
    html! {
        h2 #periods { "Periods" }
        (parts::table(&["Period", "Pair", "Outcome", "Verdict", "What", "Compared"], periods, "The first has not begun."))
        @if run.periods.len() > MOST_PERIODS { p.quiet { code { "dimout shadow show --json" } " has the earlier ones." } }
        h2 #runs { "The replacement's runs" }
        (parts::table(&["Started", "Ended", "How"], finishes, "None has been seen. Send OpenLineage events, or use `dimout run`."))
        h2 { "Terms" }
        (parts::table(&["Pair", "Terms", "By", "When", "Why"], terms, ""))
    }
}

//! What the overlap costs.

use dimout_proto::plan::{CostLine, CostRequest, Overlap};
use maud::html;

use crate::plan;
use crate::web::{Cell, Page, Table, Visit, parts};

pub(super) async fn page(visit: Visit) -> Page {
    let costs = plan::cost(&visit.app, &visit.caller, CostRequest::default()).await?;
    let total = costs.total.clone().unwrap_or_default();
    let body = html! {
        @if !costs.jobs.is_empty() {
            h2 { "The whole" }
            (parts::pairs([
                ("Planned", html! { (total.planned) span.quiet { " = compute " (total.planned_compute) " + engineering " (total.planned_engineering) } }),
                ("Actual", html! { (total.actual) span.quiet { " = compute " (total.actual_compute) " + engineering " (total.actual_engineering) } }),
                ("Overrun", html! { (total.overrun) }),
                ("Repaid in", html! { (total.repaid()) }),
            ]))
        }
        @if !costs.waves.is_empty() { h2 { "Waves" } (visit.list("waves").whole(table(&costs.waves), "")) }
        h2 { "Jobs" }
        (visit.list("cost").whole(table(&costs.jobs), "No job is priced. Each needs the facts planned days, compute cost and engineering cost."))
        @if !costs.unpriced.is_empty() {
            h2 { "Left out of the sums" }
            (visit.list("unpriced").whole(Table::of(&costs.unpriced).column("Why", Cell::from), ""))
        }
    };
    super::page(&visit, "Cost", body)
}

fn table(lines: &[CostLine]) -> Table<'_, CostLine> {
    let amount = |of: fn(&Overlap) -> &String| {
        move |line: &CostLine| {
            line.cost.as_ref().map(of).map(|amount| Cell::from(amount).ranked(amount.parse().unwrap_or(0.0)))
        }
    };
    Table::of(lines)
        .column("Name", |line| Cell::name(&line.name))
        .column("Days#", |line| line.actual_days)
        .column("Planned days#", |line| line.planned_days)
        .column("Planned#", amount(|cost| &cost.planned))
        .column("Compute#", amount(|cost| &cost.actual_compute))
        .column("Engineering#", amount(|cost| &cost.actual_engineering))
        .column("Actual#", amount(|cost| &cost.actual))
        .column("Overrun#", amount(|cost| &cost.overrun))
        .column("Days to repay#", |line| line.cost.as_ref().and_then(|cost| cost.repay_days))
}

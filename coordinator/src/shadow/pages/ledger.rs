//! The ledger's tables, and the forms that explain and decide.

use axum::Form;
use axum::extract::Path;
use dimout_model::Failure;
use dimout_proto::shadow::*;
use dimout_rules::shadow::ledger::{Choice, Kind, State};
use maud::{Markup, html};

use crate::access::Role;
use crate::web::{self, Cell, Fields, Page, Table, Visit, parts};
use crate::{known, shadow};

pub fn sections(visit: &Visit, ledger: &Ledger) -> Markup {
    let (may_write, path) = (visit.may(Role::Operator), format!("/shadows/{}", ledger.job_id));
    let mut entries: Vec<_> =
        ledger.entries.iter().filter_map(|entry| Some((entry, entry.pattern.as_ref()?))).collect();
    entries.sort_by_key(|(entry, _)| entry.state.parse().is_ok_and(State::is_settled));
    let examples =
        |pattern: &Pattern| html! { (pattern) @for example in &pattern.examples { div.name.quiet { (example) } } };
    let entries = Table::of(&entries)
        .column("No.#", |(entry, _)| entry.number)
        .column("Period", |(entry, _)| Cell::name(&entry.period))
        .filter("Pair", |(entry, _)| &entry.pair)
        .column("Rows#", |(_, pattern)| pattern.rows)
        .column("Pattern", |(_, pattern)| Cell::drawn(pattern.to_string(), examples(pattern)))
        .filter("State", |(entry, _)| Cell::badge(&entry.state))
        .column("Kind", |(entry, _)| entry.kind_in_words())
        .when(may_write, |table| table.control("Classify", |(entry, pattern)| explain_form(&path, entry, pattern)));
    let explanations = Table::of(&ledger.explanations)
        .column("No.#", |one| one.number)
        .filter("Kind", |one| Cell::name(&one.kind))
        .column("Rule", |one| one.rule.as_ref().map(ToString::to_string))
        .column("Entries#", |one| one.entries)
        .column("Reason", |one| {
            Cell::drawn(&one.reason, html! { (one.reason) div.quiet { (one.by) ", " (parts::time(one.at)) } })
        })
        .column("Decision", |one| one.wait.as_ref().map(ToString::to_string).unwrap_or_default())
        .when(may_write, |table| table.control("Change", |one| decision_forms(&path, one)));
    html! {
        h2 { "Explanations" } (visit.list("explanations").whole(explanations, "No difference has a kind yet."))
        h2 #entries { "Entries" } (visit.list("entries").whole(entries, "No difference has been found."))
    }
}

fn decision_forms(path: &str, explanation: &Explanation) -> Markup {
    html! {
        @if let Some(wait) = &explanation.wait {
            (form(path, "decide", "Decide", explanation.number, html! {
                select name="choice" aria-label="Decision" { @for choice in Choice::ALL { option { (choice) } } }
                input name="person" value=[&wait.owner] placeholder="Who decided" aria-label="Who decided";
            }))
        }
        (form(path, "withdraw", "Withdraw", explanation.number, html! {}))
    }
}

fn form(path: &str, action: &str, title: &str, number: u32, fields: Markup) -> Markup {
    html! {
        details {
            summary { (title) }
            form.row method="post" action={ (path) "/" (action) } {
                input type="hidden" name="number" value=(number);
                (fields)
                input name="reason" required placeholder="Why" aria-label="Why";
                button { "Save" }
            }
        }
    }
}

fn explain_form(path: &str, entry: &Entry, pattern: &Pattern) -> Markup {
    let chosen = entry.kind.as_deref().or(pattern.proposed.as_deref());
    let fields = html! {
        (web::fields::shown("kind", entry.kind())) (web::fields::replace_anyway())
        select name="choice" aria-label="Kind" { @for kind in Kind::ALL { option selected[chosen == Some(kind.word())] { (kind) } } }
        @if pattern.bound.is_some() { input name="within" placeholder="Also when it recurs within…" aria-label="Recurrences within"; }
        input name="most_rows" type="number" min="1" placeholder="…in at most so many rows" aria-label="Recurrences of at most so many rows";
    };
    form(path, "explain", "Explain", entry.number, fields)
}

fn number(form: &Fields) -> u32 {
    form.one("number").parse().unwrap_or(0)
}

/// With a bound, it makes a rule for patterns like the entry's.
pub async fn explain(visit: Visit, Path(job): Path<String>, Form(fields): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let ledger = shadow::show_ledger(&visit.app, &visit.caller, ShowRequest { job: job.clone() }).await?;
    let most_rows = known(fields.one("most_rows")).map(|text| text.parse()).transpose();
    let (most_rows, within) =
        (most_rows.map_err(|_| Failure::invalid("rows are a whole number"))?, known(fields.one("within")));
    let entry = ledger.entries.into_iter().find(|entry| entry.number == number(&fields));
    fields.check_unchanged("kind", entry.as_ref().map_or("", Entry::kind))?;
    let rule = entry.filter(|_| within.is_some() || most_rows.is_some()).map(|entry| {
        let Pattern { column, shape, .. } = entry.pattern.unwrap_or_default();
        Rule { pair: Some(entry.pair), column, shape: Some(shape), within, most_rows }
    });
    let (entries, [kind, reason, owner]) =
        (vec![number(&fields)], ["choice", "reason", "person"].map(|name| fields.one(name)));
    back(
        &visit,
        shadow::explain(&visit.app, &visit.caller, ExplainRequest { job, entries, rule, kind, reason, owner }).await?,
    )
}

pub async fn decide(visit: Visit, Path(job): Path<String>, Form(fields): Form<Fields>) -> Page {
    let (explanation, [decision, by, reason]) =
        (number(&fields), ["choice", "person", "reason"].map(|name| fields.one(name)));
    back(
        &visit,
        shadow::decide(&visit.app, &visit.caller, DecideRequest { job, explanation, decision, by, reason }).await?,
    )
}

pub async fn withdraw(visit: Visit, Path(job): Path<String>, Form(fields): Form<Fields>) -> Page {
    let request = WithdrawRequest { job, explanation: number(&fields), reason: fields.one("reason") };
    back(&visit, shadow::withdraw(&visit.app, &visit.caller, request).await?)
}

fn back(visit: &Visit, ledger: Ledger) -> Page {
    visit.go_to(&format!("/shadows/{}", ledger.job_id))
}

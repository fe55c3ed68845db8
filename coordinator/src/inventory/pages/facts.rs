//! The facts of a job or dataset, and the form that changes them.

use std::collections::BTreeMap;

use axum::extract::{Form, Path};
use dimout_proto::inventory::{Fact, SetRequest};
use maud::{Markup, html};

use crate::access::Role;
use crate::inventory::facts::{self, FACTS};
use crate::web::{Fields, Page, Table, Visit, fields};

pub fn section(visit: &Visit, id: &str, known: &[Fact]) -> Markup {
    let table = Table::of(known)
        .column("Fact", |fact| fact.name.replace('_', " "))
        .column("Value", |fact| &fact.value)
        .column("Said by", |fact| &fact.by)
        .column("When", |fact| fact.at)
        .column("Why", |fact| fact.reason());
    html! {
        h2 #facts { "Facts" }
        (table.plain("Nobody has recorded an owner, or whether it is critical."))
        @if visit.may(Role::Operator) { details { summary { "Change facts" } (form(id, known)) } }
    }
}

fn form(id: &str, known: &[Fact]) -> Markup {
    html! {
        form.grid method="post" action={ "/facts/" (id) } {
            @for (name, form) in FACTS {
                @let value = known.iter().find(|fact| fact.name == *name).map_or("", |fact| &fact.value);
                (fields::shown(name, value))
                label {
                    (name.replace('_', " "))
                    @match form {
                        facts::Form::YesOrNo => select name=(name) {
                            @for (choice, label) in [("", "unknown"), ("yes", "yes"), ("no", "no")] {
                                option value=(choice) selected[choice == value] { (label) }
                            }
                        },
                        facts::Form::Text => textarea name=(name) rows="1" { (value) },
                        _ => { input name=(name) value=(value); }
                    }
                }
            }
            label { "why" input name="reason"; }
            (fields::replace_anyway())
            button { "Save" }
        }
    }
}

/// Only what was edited is sent on, so that two people can change different facts at once.
pub async fn save(visit: Visit, Path(id): Path<String>, Form(form): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let edited = form.pairs().filter(|(name, value)| form.shown(name).is_some_and(|shown| shown != *value));
    let facts: BTreeMap<_, _> = edited.map(|(name, value)| (name.to_owned(), value.replace("\r\n", "\n"))).collect();
    let subject = super::subject(&visit, &id).await?;
    if !facts.is_empty() {
        let request = SetRequest { names: vec![id], facts, reason: form.one("reason") };
        facts::set_if(&visit.app, &visit.caller, request, |change| form.check_unchanged(&change.fact, change.was()))
            .await?;
    }
    visit.go_to(&super::page_of(&subject))
}

//! The facts of a job or dataset, and the form that changes them.

use std::collections::BTreeMap;

use axum::extract::{Form, Path};
use dimout_proto::inventory::{Fact, SetRequest};
use maud::{Markup, html};

use crate::access::Role;
use crate::inventory::facts::{self, FACTS};
use crate::inventory::{Sort, find};
use crate::web::parts::{self, SHOWN};
use crate::web::{Page, Visit};

pub fn section(visit: &Visit, id: &str, known: &[Fact]) -> Markup {
    let rows = known.iter().map(|fact| {
        html! {
            td { (fact.name.replace('_', " ")) } td { (fact.value) } td { (fact.by) } td { (parts::time(fact.at)) }
            td { (fact.reason.as_deref().unwrap_or_default()) }
        }
    });
    html! {
        h2 { "Facts" }
        (parts::table(&["Fact", "Value", "Said by", "When", "Why"], rows, "Nobody has recorded an owner, or whether it is critical."))
        @if visit.may(Role::Operator) { details { summary { "Change facts" } (form(id, known)) } }
        p { a href=(parts::link_with("/history", &[("of", id)])) { "History of decisions" } }
    }
}

fn form(id: &str, known: &[Fact]) -> Markup {
    html! {
        form.grid method="post" action={ "/facts/" (id) } {
            @for (name, form) in FACTS {
                @let value = known.iter().find(|fact| fact.name == *name).map_or("", |fact| &fact.value);
                input type="hidden" name={ (SHOWN) (name) } value=(value);
                label {
                    (name.replace('_', " "))
                    @if *form == facts::Form::YesOrNo {
                        select name=(name) {
                            @for (choice, label) in [("", "unknown"), ("yes", "yes"), ("no", "no")] {
                                option value=(choice) selected[choice == value] { (label) }
                            }
                        }
                    } @else {
                        input name=(name) value=(value);
                    }
                }
            }
            label { "why" input name="reason"; }
            button { "Save" }
        }
    }
}

pub async fn save(visit: Visit, Path(id): Path<String>, Form(mut fields): Form<BTreeMap<String, String>>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let reason = fields.remove("reason").unwrap_or_default();
    let edited = fields
        .iter()
        .filter(|(name, value)| !name.starts_with(SHOWN) && fields.get(&format!("{SHOWN}{name}")) != Some(value));
    let facts: BTreeMap<_, _> = edited.map(|(name, value)| (name.clone(), value.clone())).collect();
    let subject = find(&mut *visit.app.store.read().await?, &id, Sort::JOB_OR_DATASET).await?;
    if !facts.is_empty() {
        facts::set(&visit.app, &visit.caller, SetRequest { names: vec![id], facts, reason }).await?;
    }
    visit.go_to(&format!("/{}/{}", if subject.sort == Sort::Job { "jobs" } else { "datasets" }, subject.id))
}

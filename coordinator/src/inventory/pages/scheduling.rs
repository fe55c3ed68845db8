//! What each of a job's definitions says of when it runs and what it is made of.

use dimout_proto::inventory::JobDetail;
use maud::{Markup, html};

use crate::web::parts;

pub fn sections(detail: &JobDetail) -> Markup {
    html! {
        @for one in &detail.scheduled {
            @let facts = one.facts();
            @if !facts.is_empty() || !one.steps.is_empty() {
                h2 { "In " (one.scheduler) @if !one.enabled { " " (parts::badge("disabled")) } }
                (parts::pairs(facts.iter().map(|(label, lines)| (*label, html! { @for line in lines { div { (line) } } }))))
            }
            @if !one.steps.is_empty() {
                (parts::table(&["Step", "Kind"], one.steps.iter().map(|step| html! {
                    td { (step.name) @if !step.enabled { " " (parts::badge("disabled")) } } td { (step.kind) }
                }), ""))
            }
        }
    }
}

//! The part of a job's page about the jobs that it is linked with.

use dimout_proto::inventory::Link;
use maud::{Markup, html};

use crate::web::parts;

pub fn section(links: &[Link]) -> Markup {
    let rows = links.iter().map(|link| {
        html! {
            td { (link.how.replace('-', " ")) }
            td {
                @if let Some(id) = &link.job_id { (parts::job_link(id, &link.job)) }
                @else { span.name { (link.job) } " " span.quiet { "not in the inventory" } }
            }
            td { span.name { (link.through.join(" → ")) } @if link.unscheduled { " " (parts::badge("unscheduled")) } }
        }
    });
    html! { @if !links.is_empty() { h2 #links { "Linked jobs" } (parts::table(&["Link", "Job", "By way of"], rows, "")) } }
}

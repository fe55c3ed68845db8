//! After the cutover: its terms, and who has moved.

use dimout_proto::cutover::{Move, Output};
use maud::{Markup, html};

use super::MOST_ROWS;
use crate::web::parts;

pub fn section(one: &Move, in_wave: bool) -> Markup {
    let cutover = one.cutover.clone().unwrap_or_default();
    let outputs = |list: &[Output]| html! { @for it in list { div { (parts::dataset_link(&it.id, &it.name)) } } };
    let about = [
        ("Job", html! { (parts::job_link(&one.id, &one.name)) " " (parts::badge(&one.stage)) }),
        ("Cut over", html! { (parts::time(cutover.at)) " by " (cutover.by) }),
        ("Gone by", html! { (cutover.decommission_by) }),
        ("Owner", html! { (cutover.owner) }),
        ("Old output", outputs(&one.old)),
        ("New output", outputs(&one.new)),
    ];
    let rows = one.consumers.iter().take(MOST_ROWS).map(|mover| {
        html! {
            td.name { @if let Some(id) = &mover.job_id { (parts::job_link(id, &mover.who)) } @else { (mover.who) } }
            td { (parts::badge(&mover.state)) @if mover.names_old { " its code names the old output" } }
            td { (parts::time(mover.last_read_old)) } td { (parts::time(mover.last_read_new)) }
        }
    });
    html! {
        @if in_wave { h2 { (one.name) } }
        @if let Some(reason) = &cutover.overridden {
            p.warn { (parts::badge("overridden")) " " (reason) }
            @if !cutover.open.is_empty() { p.quiet { "Open at the time: " (cutover.open.join("; ")) "." } }
        }
        (parts::pairs(about))
        @if !in_wave { h2 { "Consumers" } } @else { h3 { "Consumers" } }
        @for doubt in &one.doubts { p.warn { (doubt) } }
        (parts::table(&["Consumer", "State", "Last read the old", "Last read the new"], rows, "No consumer of the old output is known."))
        @if one.consumers.len() > MOST_ROWS { p.quiet { code { "dimout cutover JOB" } " lists all " (one.consumers.len()) "." } }
    }
}

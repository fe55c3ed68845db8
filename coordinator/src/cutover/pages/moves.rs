//! After the cutover: its terms, and who has moved.

use dimout_proto::cutover::{Move, Output};
use maud::{Markup, html};

use crate::web::{Cell, Table, Visit, parts};

pub fn section(visit: &Visit, one: &Move, in_wave: bool) -> Markup {
    let cutover = one.cutover.clone().unwrap_or_default();
    let outputs = |list: &[Output]| html! { @for it in list { div { (parts::dataset_link(&it.id, &it.name)) } } };
    let about = [
        ("Job", html! { (parts::job_link(&one.id, &one.name)) " " (parts::badge(&one.stage)) }),
        ("Cut over", html! { (parts::time(cutover.at)) " by " (cutover.by) }),
        (
            "Gone by",
            html! { (cutover.decommission_by) " " a href={ "/decommission/jobs/" (one.id) } { "What is left to remove" } },
        ),
        ("Owner", html! { (cutover.owner) }),
        ("Old output", outputs(&one.old)),
        ("New output", outputs(&one.new)),
    ];
    let consumers = Table::of(&one.consumers)
        .column("Consumer", |mover| {
            mover.job_id.as_ref().map_or_else(|| Cell::name(&mover.who), |id| Cell::job(id, &mover.who))
        })
        .filter("State", |mover| Cell::badge(&mover.state))
        .column("Last read the old", |mover| mover.last_read_old)
        .column("Last read the new", |mover| mover.last_read_new)
        .column("Remark", |mover| if mover.names_old { "its code names the old output" } else { "" });
    let list = format!("consumers-of-{}", one.id);
    html! {
        @if in_wave { h2 { (one.name) } }
        @if let Some(reason) = &cutover.overridden {
            p.warn { (parts::badge("overridden")) " " (reason) }
            @if !cutover.open.is_empty() { p.quiet { "Open at the time: " (cutover.open.join("; ")) "." } }
        }
        (parts::pairs(about))
        @if !in_wave { h2 { "Consumers" } } @else { h3 { "Consumers" } }
        @for doubt in &one.doubts { p.warn { (doubt) } }
        (visit.list(&list).whole(consumers, "No consumer of the old output is known."))
    }
}

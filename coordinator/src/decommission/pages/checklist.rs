//! One job's checklist.

use axum::extract::{Form, Path};
use dimout_proto::decommission::{ChangeRequest, Checklist, EndStandbyRequest, QuarantineRequest, ShowRequest};
use maud::{Markup, html};

use super::Fields;
use crate::access::Role;
use crate::decommission;
use crate::store::{Id, Pick};
use crate::web::{Page, Visit, fields, parts};

pub(super) async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let list = decommission::show(&visit.app, &visit.caller, ShowRequest { name: format!("job:{id}") }).await?;
    let (standby, open) =
        (list.standby.clone().unwrap_or_default(), list.items.iter().filter(|item| item.status == "open").count());
    let progress = html! { @if list.complete { (parts::badge("done")) " complete" } @else { (open) " of " (list.items.len()) " items open" } };
    let clock = html! {
        (standby)
        @for late in &standby.late_readers {
            div.warn { (late.who) " wanted " (parts::dataset_link(&late.output_id, &late.output)) " at " (parts::time(late.at)) }
        }
        @for id in &standby.quarantines { div { a href={ "/brownouts/" (id) } { "An output is in quarantine" } } }
    };
    let stage = html! { a href={ "/plan/jobs/" (list.job_id) } { (list.stage) } };
    let about = [
        ("Checklist", progress),
        ("Stage", stage),
        ("Owner", html! { (list.owner) }),
        ("Due", html! { (list.due) }),
        ("Standby", clock),
    ];
    let body = html! {
        (parts::pairs(about))
        @for doubt in &list.doubts { p.warn { "Note that " (doubt) "." } }
        h2 { "Items" }
        p.quiet { "dimout removes nothing. It looks, and shows the command for you to run on the item's host." }
        (visit.list("items").whole(super::with_removal(super::items(&list.items)), "The inventory knows nothing of this job."))
        @if visit.may(Role::Operator) { (forms(&visit, &list, standby.over)) }
    };
    visit.live_page(&format!("Decommissioning {}", list.job), body, !list.complete)
}

fn forms(visit: &Visit, list: &Checklist, is_standby_over: bool) -> Markup {
    let form = |verb: &str, title: &str, fields: Markup| {
        html! {
            details {
                summary { (title) }
                form.grid method="post" action={ "/decommission/jobs/" (list.job_id) } {
                    input type="hidden" name="verb" value=(verb); (fields) (fields::drawn(visit))
                }
            }
        }
    };
    html! {
        details { summary { "Add an item" } (super::lists::add_form(&list.job_id)) }
        (form("assign", "Change the owner or the date", super::item::assignment(&list.owner)))
        (form("hold", "Put all of it under a legal hold", html! { label { "why" input name="text" required; } button { "Hold" } }))
        @if is_standby_over {
            (form("quarantine", "Put its outputs in quarantine for a cycle", html! {
                label { "where and when people were told" input name="text" required; }
                label { "change reference" input name="change"; }
                button.danger { "Deny reads" }
            }))
        } @else {
            (form("end-standby", "End the standby on my word", html! { label { "why" input name="text" required; } button { "End the standby" } }))
        }
    }
}

pub(super) async fn change(visit: Visit, Path(id): Path<String>, Form(form): Form<Fields>) -> Page {
    let (app, caller, job) = (&visit.app, &visit.caller, format!("job:{id}"));
    let [verb, text, owner, date, change] = form.take(["verb", "text", "owner", "date", "change"]);
    let id: Id = id.parse()?;
    form.check_undecided(&visit, &Pick::one(id).on("subject_id")).await?;
    match verb.as_str() {
        "end-standby" => _ = decommission::end_standby(app, caller, EndStandbyRequest { job, reason: text }).await?,
        "quarantine" => {
            decommission::quarantine(
                app,
                caller,
                QuarantineRequest { job, announced: text, change, ..Default::default() },
            )
            .await?;
        }
        _ => {
            _ = decommission::change(
                app,
                caller,
                ChangeRequest { names: vec![job], verb, text, owner, date, host: String::new() },
            )
            .await?
        }
    }
    visit.go_to(&format!("/decommission/jobs/{id}"))
}

//! Planning a brownout: a form, then its dry run, and only then the button that commits to that very plan.

use axum::extract::Form;
use dimout_model::clock::timestamp;
use dimout_model::{Result, duration};
use dimout_proto::brownout::{PlanRequest, StartRequest, Window};
use maud::{Markup, html};

use super::window;
use crate::access::Role;
use crate::web::{Cell, Fields, Page, Table, Visit};
use crate::{brownout, settings};

const TITLE: &str = "Plan a brownout";

pub async fn page(visit: Visit) -> Page {
    visit.caller.operator(Role::Operator)?;
    let fields = visit.fields();
    let body = html! { (form(&visit, fields).await?) (proposals(&visit, &fields.one("name")).await?) };
    visit.page(TITLE, body)
}

async fn form(visit: &Visit, fields: &Fields) -> Result<Markup> {
    let db = &mut *visit.app.store.read().await?;
    let zone = settings::zone(db).await?;
    let name = fields.one("name");
    // An id picks out one thing, but tells a person nothing.
    let known = crate::inventory::find(db, &name, crate::inventory::Sort::JOB_OR_DATASET).await.ok();
    let known = known.filter(|known| known.id.to_string() == name);
    let input = |name: &str, example: &str| html! { input name=(name) value=(fields.one(name)) placeholder=(example); };
    let tick = |name: &str, label: &str| html! { label.tick { input type="checkbox" name=(name) checked[fields.has(name)]; (label) } };
    Ok(html! {
        @if let Some(known) = &known { p { "Of the " (known.sort.word()) " " span.name { (known.name) } " on " (known.host_name) } }
        form.grid method="post" action="/brownouts/new" {
            @if known.is_some() { input type="hidden" name="name" value=(name); } @else {
                label.wide { "of a file, folder, table or job" input name="name" value=(name) required; }
            }
            label { "begins (" (zone.iana_name().unwrap_or("UTC")) "); empty for now" input type="datetime-local" name="at" value=(fields.one("at")); }
            label { "lasts" input name="length" required value=(if fields.has("length") { fields.one("length") } else { "4h".into() }); }
            label { "denies" select name="deny" { @for what in ["reads", "writes", "both"] { option selected[fields.one("deny") == what] { (what) } } } }
            label { "why" (input("reason", "")) }
            label { "also tell" (input("notify", "addresses, with commas")) }
            label { "or: I told them (where and when)" (input("announced", "")) }
            label { "change board's reference" (input("change", "")) }
            (tick("abort_on_new", "End it at the first consumer that was not known"))
            (tick("abort_when_lost", "End it if the host loses the coordinator"))
            button { "Preview" }
        }
    })
}

async fn proposals(visit: &Visit, name: &str) -> Result<Markup> {
    if name.is_empty() {
        return Ok(html! {});
    }
    let ladder = brownout::plan(&visit.app, &visit.caller, PlanRequest { name: name.into(), longest: 0 }).await?;
    let zone = settings::zone(&mut *visit.app.store.read().await?).await?;
    let length = |rung: &dimout_proto::brownout::Rung| {
        rung.ends.unwrap_or_default().millis - rung.starts.unwrap_or_default().millis
    };
    let table = Table::of(&ladder.windows)
        .column("Begins", |rung| rung.starts)
        .column("Lasts", |rung| Cell::duration(length(rung)))
        .column("Catches", |rung| rung.catches.join(", "))
        .control("Choose", |rung| {
            let at = zone.to_datetime(timestamp(rung.starts.unwrap_or_default().millis)).strftime("%Y-%m-%dT%H:%M").to_string();
            html! { a href=(visit.link_to_self(&[("at", &at), ("length", &duration::words(length(rung)))])) { "Take this time" } }
        });
    Ok(html! {
        h2 { "Times that would catch somebody" }
        (table.plain("No time can be proposed."))
        @for one in ladder.cannot_catch.iter().take(20) { p.quiet { "Not caught: " (one) } }
    })
}

pub async fn send(visit: Visit, Form(fields): Form<Fields>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let [name, at, deny, announced, change, plan, reason] =
        ["name", "at", "deny", "announced", "change", "plan", "reason"].map(|field| fields.one(field));
    let notify =
        fields.one("notify").split([',', ';']).map(str::trim).filter(|to| !to.is_empty()).map(Into::into).collect();
    let request = StartRequest {
        length: duration::parse(&fields.one("length"))?,
        abort_on_new: fields.has("abort_on_new"),
        abort_when_lost: fields.has("abort_when_lost"),
        dry_run: plan.is_empty(),
        name,
        at,
        deny,
        announced,
        notify,
        change,
        plan,
        reason,
        ..StartRequest::default()
    };
    let window = brownout::start(&visit.app, &visit.caller, request).await?;
    match &window.id {
        Some(id) => visit.go_to(&format!("/brownouts/{id}")),
        None => visit.page(TITLE, html! { (form(&visit, &fields).await?) (preview(&visit, &window, &fields)) }),
    }
}

fn preview(visit: &Visit, window: &Window, fields: &Fields) -> Markup {
    html! {
        h2 { "Nothing is changed yet" }
        (window::about(window))
        @for obstacle in &window.obstacles { p.problem role="alert" { "It would be refused: " (obstacle) } }
        @if window.obstacles.is_empty() {
            form.row method="post" action="/brownouts/new" {
                @for (name, value) in fields.pairs() { input type="hidden" name=(name) value=(value); }
                input type="hidden" name="plan" value=(window.plan);
                @if fields.has("at") { button { "Schedule this plan" } } @else { button.danger { "Deny access now" } }
                span.quiet {
                    @if window.recipients.is_empty() { "dimout has nobody to tell." } @else { "Notices go to " (window.recipients.join(", ")) "." }
                    @if !window.untold.is_empty() { " No address is known for " (window.untold.iter().take(20).cloned().collect::<Vec<_>>().join(", ")) "." }
                }
            }
        } @else {
            p { "Whether it is critical is among its facts: " (window::subject_link(window)) }
        }
        (window::plan(visit, window, false))
    }
}

//! Managing people and their roles.

use axum::extract::Form;
use dimout_proto::access::{AdmitRequest, ChangeRoleRequest, Operator, RemoveOperatorRequest, SignInLinkRequest};
use maud::{Markup, html};

use super::{Fields, secret};
use crate::access::{self, Role, sign_on::Provider};
use crate::web::{self, Cell, Page, Table, Visit};

pub async fn page(visit: Visit) -> Page {
    let people = access::list_operators(&visit.app, &visit.caller, Default::default()).await?.operators;
    let (me, has_sso) = (visit.caller.operator(Role::Admin)?, Provider::load(&visit.app).await?.is_some());
    let table = Table::of(&people)
        .column("Name", |person| &person.name)
        .filter("Role", |person| Cell::badge(&person.role))
        .filter("Signs in by", |person| person.way_in())
        .column("Added", |person| person.added)
        .control("Act", |person| {
            if person.name == me {
                html! { span.quiet { "you" } }
            } else {
                controls(&visit, person)
            }
        });
    let body = html! {
        p.lead { "A viewer looks. An operator also decides and starts work. An admin also admits hosts and people." }
        (visit.list("people").whole(table, ""))
        h2 { "Add a person" }
        form.grid method="post" action="/people" {
            label { "name" input name="name" required; }
            label { "role" (roles("viewer", "role")) }
            @if has_sso {
                label { "signs in by" select name="sso" { option value="yes" { "single sign-on" } option value="" { "a link" } } }
            }
            button { "Add" }
        }
    };
    visit.page("People", body)
}

fn roles(chosen: &str, label: &str) -> Markup {
    html! { select name="role" aria-label=(label) { @for role in Role::ALL { option selected[role.to_string() == chosen] { (role) } } } }
}

fn controls(visit: &Visit, person: &Operator) -> Markup {
    html! {
        form.row method="post" action="/people/role" {
            input type="hidden" name="name" value=(person.name); (web::fields::drawn(visit))
            (roles(&person.role, &format!("Role of {}", person.name)))
            button.plain { "Change role" }
            @if !person.sso { button.plain formaction="/people/link" { "New link" } }
            button.plain formaction="/people/remove" { "Remove" }
        }
    }
}

pub async fn add(visit: Visit, Form(Fields { name, role, sso, .. }): Form<Fields>) -> Page {
    let person = access::admit(&visit.app, &visit.caller, AdmitRequest { name, role, sso: !sso.is_empty() }).await?;
    if person.sso { visit.go_to("/people") } else { link_for(&visit, person.name).await }
}

pub async fn link(visit: Visit, Form(form): Form<Fields>) -> Page {
    visit.caller.operator(Role::Admin)?;
    link_for(&visit, form.name).await
}

async fn link_for(visit: &Visit, person: String) -> Page {
    let about = format!("Give this to {person} alone. For an hour, it signs in whoever opens it under that name.");
    let link = access::sign_in_link(&visit.app, &visit.caller, SignInLinkRequest { person }).await?;
    secret(visit, "A link to sign in", &about, &link.url, "/people")
}

pub async fn change_role(visit: Visit, Form(form): Form<web::Fields>) -> Page {
    form.check_undecided(&visit, "action = 'change role'").await?;
    let [name, role] = form.take(["name", "role"]);
    access::change_role(&visit.app, &visit.caller, ChangeRoleRequest { name, role, reason: String::new() }).await?;
    visit.go_to("/people")
}

pub async fn remove(visit: Visit, Form(form): Form<Fields>) -> Page {
    access::remove_operator(&visit.app, &visit.caller, RemoveOperatorRequest { name: form.name }).await?;
    visit.go_to("/people")
}
